//! Turns slots into the infos that lowering reads.

use std::any::type_name;
use std::fmt::Debug;

use forall_lower::tree::Body;
use forall_lower::{Definition, Info, Kernel, Overlay};

use super::Slot;
use crate::Value;
use crate::value::{Decoder, samples};

/// The value of a function's or a closure's type. The macro's closures capture only slots.
pub fn conjure<F>() -> F {
    const { assert!(size_of::<F>() == 0, "a closure that `#[kernel]` made has captured a variable") };
    // SAFETY: it has no bytes, and slots have no invariant.
    unsafe { std::mem::zeroed() }
}

pub fn definition<F, G, const N: usize>(
    body: &'static Body,
    _: Slot<F>,
    _namesake: Slot<G>,
    infos: [Info; N],
    overlays: &[Option<Overlay>],
) -> Definition {
    let (item, overlays) = (typeid::of::<F>(), overlays.iter().flatten().copied().collect());
    Definition { body, item, is_shadowed: item != typeid::of::<G>(), infos: infos.into(), overlays }
}

#[inline]
pub fn kernel_of<F: Fn() -> Definition>(_: F) -> Kernel {
    Kernel { id: typeid::of::<F>(), define: || conjure::<F>()() }
}

pub fn type_of<T: Value>(_: Slot<T>) -> Info {
    Info::Type(T::ty(), type_name::<T>())
}

pub fn len_of<T, const N: usize>(_: Slot<[T; N]>) -> Info {
    Info::Len(N)
}

pub fn value_of<T: Value, F: Fn() -> T>(_: Slot<F>) -> Info {
    Info::Constant(T::ty(), conjure::<F>()().literal())
}

pub fn format_of<F: Fn(&mut Decoder) -> String>(_: Slot<F>) -> Info {
    Info::Format(|values| Decoder::with(values, conjure::<F>()))
}

pub fn host<R: Value, F: Fn(&mut Decoder) -> R>(_: F) -> Info {
    Info::Host { run: |values| Decoder::with(values, conjure::<F>()).literal(), result: R::ty() }
}

/// A probe that gives an info if the slot's type has the bounds, and else `Info::None`.
macro_rules! optional_infos {
    ($($probe:ident :: $method:ident for [$($generics:tt)*] $subject:ty => $info:expr;)*) => {$(
        pub trait $probe {
            fn $method(&self) -> Info {
                Info::None
            }
        }

        impl<T: ?Sized> $probe for Slot<T> {}

        impl<$($generics)*> $probe for &Slot<$subject> {
            fn $method(&self) -> Info {
                $info
            }
        }
    )*};
}

optional_infos! {
    OptionalType::optional_type for [T: Value] T => type_of(Slot::<T>::NEW);
    Nullary::nullary for [R: Value, F: Fn() -> R] F => Info::Nullary(|| (R::ty(), conjure::<F>()().literal()));
    DefaultValue::default_value for [T: Value + Default] T => Info::Nullary(|| (T::ty(), T::default().literal()));
    CloneVerdict::clone_verdict for [T: Value + Clone] T => Info::IsStructural(samples::clones_part_by_part::<T>);
    ErrorFormat::error_format for [T, E: Value + Debug] Result<T, E> => {
        Info::Format(|values| Decoder::with(values, |decoder| format!("{:?}", decoder.take(Slot::<E>::NEW))))
    };
}
