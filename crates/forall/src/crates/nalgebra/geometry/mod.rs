//! Points, rotations, translations and isometries.

mod isometries;
mod points;
mod quaternions;
mod rotations;

pub use isometries::{Isometry, Translation};
pub use points::Point;
pub use rotations::Rotation;

/// Mirrors of std's functions, each with a name of its own.
macro_rules! operators {
    ($($function:ident $($path:path),+: |$($operand:ident: $ty:ty),*| -> $result:ty $value:block)*) => {$(
        #[crate::kernel(polymorphic, mirrors($($path),+))]
        fn $function($($operand: $ty),*) -> $result $value
    )*};
}

use operators;
