//! Tells numbers by their types' identity, for generic code whose bounds do not say that they are `Value`s.

use std::any::TypeId;

use forall_lower::{Info, Literal};

use super::{Slot, Source, conjure};
use crate::Value;
use crate::value::literal_at;

struct Known {
    id: TypeId,
    info: fn() -> Info,
    literal: unsafe fn(*const ()) -> Literal,
}

const fn known<T: Value + 'static>() -> Known {
    Known { id: TypeId::of::<T>(), info: Slot::<T>::info, literal: literal_at::<T> }
}

macro_rules! numbers {
    ($($number:ty)*) => {
        const KNOWN: &[Known] = &[$(known::<$number>(), known::<Option<$number>>(), known::<Vec<$number>>()),*];
    };
}

numbers!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

fn find(id: TypeId) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.id == id)
}

/// Of a number, or of an `Option` or a `Vec` of numbers.
pub fn type_of(id: TypeId) -> Info {
    find(id).map_or(Info::None, |known| (known.info)())
}

pub fn nullary<R, F: Fn() -> R>(_: F) -> Info {
    let Info::Type(ty, _) = type_of(typeid::of::<R>()) else {
        return Info::None;
    };
    Info::Nullary(ty, || {
        let (known, value) =
            (find(typeid::of::<R>()).expect("it has been found"), conjure::<F>()());
        // SAFETY: it is that very type, which has no lifetimes.
        unsafe { (known.literal)((&raw const value).cast()) }
    })
}
