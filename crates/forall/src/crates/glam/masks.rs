//! Masks. A lane is a `bool`, or in the `A` forms a `u32` whose bits are all the same.

use super::types::AnyMask;
use crate::crates::algebra::{combined, holds_for_all, size};
use crate::mirror::{CalledName, Like, Rest, parts, parts_mut, reinterpret, tabulate, type_name};
use crate::{Value, kernel};

#[derive(Clone, Copy, Default, PartialEq, Value)]
#[value(mirrors)]
pub struct Mask {
    x: u32,
}

#[kernel(polymorphic)]
impl Mask {
    fn lane(self, is_set: bool) -> u32 {
        if type_name(&parts::<_, u32>(&self)[0]) == "bool" {
            reinterpret(is_set)
        } else {
            0_u32.wrapping_sub(is_set as u32)
        }
    }

    /// One of the same type, with these lanes.
    pub fn with(self, is_set: &dyn Fn(usize) -> bool) -> Self {
        tabulate(size(&self), |k| self.lane(is_set(k)))
    }
}

#[kernel(polymorphic, mirrors(for<M: AnyMask> M))]
impl Mask {
    fn new(like: Like<Self>, lanes: Rest<bool>) -> Self {
        like.with(&|k| lanes[k])
    }

    fn from_array(like: Like<Self>, lanes: [bool; 1]) -> Self {
        Self::new(like, lanes)
    }

    fn splat(like: Like<Self>, is_set: bool) -> Self {
        like.with(&|_| is_set)
    }

    pub fn test(self, index: usize) -> bool {
        assert!(index < size(&self), "index out of bounds");
        let lane = parts::<_, u32>(&self)[index];
        if type_name(&lane) == "bool" { reinterpret(lane) } else { lane != 0 }
    }

    fn set(&mut self, index: usize, is_set: bool) {
        assert!(index < size(self), "index out of bounds");
        parts_mut(self)[index] = self.lane(is_set);
    }

    fn bitmask(self) -> u32 {
        combined(size(&self), &|k| (self.test(k) as u32) << k, &|a, b| a | b)
    }

    fn all(self) -> bool {
        holds_for_all(size(&self), &|k| self.test(k))
    }

    fn any(self) -> bool {
        !holds_for_all(size(&self), &|k| !self.test(k))
    }
}

#[kernel(polymorphic, mirrors(std::ops::Not::not))]
fn not(mask: Mask) -> Mask {
    mask.with(&|k| !mask.test(k))
}

#[kernel(
    polymorphic,
    mirrors(std::ops::BitAnd::bitand, std::ops::BitOr::bitor, std::ops::BitXor::bitxor)
)]
fn combine(name: CalledName, a: Mask, b: Mask) -> Mask {
    a.with(&|k| match name["Bit".len()] {
        b'A' => a.test(k) & b.test(k),
        b'O' => a.test(k) | b.test(k),
        _ => a.test(k) ^ b.test(k),
    })
}

#[kernel(polymorphic, mirrors(std::convert::From::from))]
fn from_array(like: Like<Mask>, lanes: [bool; 1]) -> Mask {
    Mask::new(like, lanes)
}

#[kernel(polymorphic, mirrors(std::convert::From::from))]
fn into_array(like: Like<[bool; 1]>, mask: Mask) -> [bool; 1] {
    reinterpret(reinterpret::<_, Mask>(like).with(&|k| mask.test(k)))
}
