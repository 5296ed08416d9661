//! Swizzles, such as `zxy` and `with_xz`. They are the methods of a trait for each size, which must be in scope.

use forall_lower::MirrorSource;
use glam::ISizeVec2;

use super::Vector;
use crate::crates::glam::types::{AnyVector, Size};
use crate::kernel;
use crate::mirror::{CalledName, Rest, parts_mut, tabulate, unrolled};
use crate::private::takes::ByValue;
use crate::private::{HasMirror, Name, Swizzle};

#[kernel(polymorphic)]
pub fn axis(letter: u8) -> usize {
    if letter == b'w' { 3 } else { (letter - b'x') as usize }
}

#[kernel(polymorphic, mirrors(Vector))]
impl Vector {
    fn swizzle(self, name: CalledName, source: Rest<Self>) -> Self {
        if source.is_empty() {
            return tabulate(name.len(), |k| self.at(axis(name[k])));
        }
        let mut changed = self;
        for k in unrolled(0..source[0].len()) {
            parts_mut(&mut changed)[axis(name["with_".len() + k])] = source[0].at(k);
        }
        changed
    }
}

macro_rules! swizzles {
    ($($size:literal: $witnesses:ty;)*) => {$(
        impl<N, A, B, V: AnyVector + Size<$size>, R> HasMirror<Name<$size>, V, R> for Swizzle<N, $witnesses> {
            type Takes = ByValue;
            const SOURCE: MirrorSource = MirrorSource { body: Vector::__mirror_swizzle, result: || None };
        }
    )*};
}

swizzles! {
    2: (ISizeVec2, A, B);
    3: (A, ISizeVec2, B);
    4: (A, B, ISizeVec2);
}
