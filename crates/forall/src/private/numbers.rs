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
        #[cfg(feature = "ndarray")]
        const NDARRAYS: &[fn(TypeId) -> Option<forall_lower::Ty>] = &[$(ndarray_of::<$number>),*];
    };
}

numbers!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);

fn find(id: TypeId) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.id == id)
}

/// If it is an ndarray of `T`s, of up to four axes.
#[cfg(feature = "ndarray")]
fn ndarray_of<T: Value + Copy + 'static>(id: TypeId) -> Option<forall_lower::Ty> {
    use ndarray::{Array1, Array2, Array3, Array4};
    let ids = [
        TypeId::of::<Array1<T>>(),
        TypeId::of::<Array2<T>>(),
        TypeId::of::<Array3<T>>(),
        TypeId::of::<Array4<T>>(),
    ];
    ids.iter()
        .position(|&known| known == id)
        .map(|k| crate::value::ndarray::type_of(T::ty(), k + 1, None, 32 + 16 * (k + 1)))
}

/// Of a number, or of an `Option`, a `Vec` or an ndarray of numbers.
pub fn type_of(id: TypeId) -> Info {
    #[cfg(feature = "ndarray")]
    if let Some(ty) = NDARRAYS.iter().find_map(|find| find(id)) {
        return Info::Type(ty, "an ndarray");
    }
    find(id).map_or(Info::None, |known| (known.info)())
}

pub fn nullary<R, F: Fn() -> R>(_: F) -> Info {
    let Some(Info::Type(ty, _)) = find(typeid::of::<R>()).map(|known| (known.info)()) else {
        return Info::None;
    };
    Info::Nullary(ty, || {
        let (known, value) =
            (find(typeid::of::<R>()).expect("it has been found"), conjure::<F>()());
        // SAFETY: it is that very type, which has no lifetimes.
        unsafe { (known.literal)((&raw const value).cast()) }
    })
}
