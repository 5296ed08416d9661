//! Finds the `impl` behind an operator, or of another of std's traits. The types here are named after std's traits.

use std::marker::PhantomData;
use std::{cmp, ops};

use forall_lower::{Info, Kernel, Literal, PlainSignature, Shadowing};

use super::{Apply, Call, NoPlain, Params, Peel, PlainSource, Runs, Slot, Source, UserType};
use crate::Value;
use crate::value::{Decoder, returned};

/// The mirror of std's trait `Kind`, with the right operand `R`.
#[diagnostic::on_unimplemented(
    message = "a generic kernel cannot use this operator on `{Self}`",
    note = "put `#[kernel]` on its `impl` block, or move that block next to the type's `#[derive(Value)]`"
)]
pub trait Operator<Kind, R: ?Sized> {
    fn overload() -> Info;
}

/// What Rust's own operators take.
pub trait Operand {}

impl Operand for () {}

impl<T: Operand> Operand for &T {}

#[diagnostic::do_not_recommend]
impl<Kind, L: Operand, R: Operand> Operator<Kind, R> for L {
    fn overload() -> Info {
        Info::None
    }
}

/// A number, or a type of another crate's that has a mirror here.
pub trait LibraryOperand {}

impl<T: Operand> LibraryOperand for T {}

/// For such a type, so that it meets the bounds of generic kernels. Lowering finds the mirror from the values. Each of
/// the generic parameters ends in a comma.
#[allow(unused_macros)]
macro_rules! library_operand {
    ([$($generics:tt)*] $ty:ty) => {
        $crate::private::operators::library_operand!(@ [$($generics)*] $ty);
        $crate::private::operators::library_operand!(@ ['r, $($generics)*] &'r $ty);

        impl<$($generics)*> $crate::private::LibraryType for $ty {}
    };
    (@ [$($generics:tt)*] $ty:ty) => {
        const _: () = {
            use $crate::private::operators::{LibraryOperand, Operand, Operands, Operator, unmarked};

            impl<$($generics)*> LibraryOperand for $ty {}

            #[diagnostic::do_not_recommend]
            impl<$($generics)* Kind, Right: LibraryOperand> Operator<Kind, Right> for $ty
            where
                Operands<Kind, Self, Right>: $crate::private::Call,
            {
                fn overload() -> forall_lower::Info {
                    unmarked::<Kind, Self, Right>()
                }
            }

            #[diagnostic::do_not_recommend]
            impl<$($generics)* Kind, Left: Operand> Operator<Kind, $ty> for Left
            where
                Operands<Kind, Self, $ty>: $crate::private::Call,
            {
                fn overload() -> forall_lower::Info {
                    unmarked::<Kind, Self, $ty>()
                }
            }
        };
    };
}

#[allow(unused_imports)]
pub(crate) use library_operand;

pub fn unmarked<Kind, L, R>() -> Info
where
    Operands<Kind, L, R>: Call,
{
    Unknown::<Runs<Operands<Kind, L, R>>, L, R>::info()
}

pub struct Operands<Kind, L: ?Sized, R: ?Sized>(PhantomData<(Kind, Slot<L>, Slot<R>)>);

pub fn operands<Kind, L: ?Sized, R: ?Sized>(
    _: Kind,
    _: Slot<L>,
    _: Slot<R>,
) -> Operands<Kind, L, R> {
    Operands(PhantomData)
}

/// Two references compare as what they point to. With a reference on one side only, it is another `impl`.
macro_rules! peels {
    ($($left:ty, $right:ty;)*) => {$(
        impl<Kind, L: ?Sized, R: ?Sized> Operands<Kind, $left, $right> {
            pub fn peel(self) -> Operands<Kind, L, R> {
                Operands(PhantomData)
            }
        }
    )*};
}

peels! {
    &L, &R;
    &L, &mut R;
    &mut L, &R;
    &mut L, &mut R;
}

impl<Kind, L: ?Sized, R: ?Sized> Peel for Operands<Kind, L, R> {}

/// A kind of operator, with the bounds, the parameters and the result of a plain call of it.
macro_rules! kind {
    ($kind:ident [$($bounds:tt)*] ($($param:ty),*) -> $result:ty = $function:path) => {
        pub struct $kind;

        impl<'a, L: ?Sized + 'a, R: ?Sized + 'a> Call for Operands<$kind, L, R>
        where
            $($bounds)*,
            $($param: Value,)*
            $result: Value,
        {
            const CAN_CROSS: bool = <($(Slot<$param>,)* Slot<$result>,)>::CAN_CROSS;

            fn signature() -> PlainSignature {
                let params = <($(Slot<$param>,)*)>::types();
                PlainSignature { params, result: <$result>::ty(), keeps_receiver: false }
            }

            unsafe fn call(decoder: &mut Decoder) -> Literal {
                // SAFETY: the caller's promise.
                returned(unsafe { Apply::<($(Slot<$param>,)*)>::apply($function, decoder) })
            }
        }
    };
}

macro_rules! arithmetic {
    ($($kind:ident $name:ident, $assign:ident $assign_name:ident;)*) => {$(
        kind!($kind [L: Sized + ops::$kind<R>, R: Sized] (L, R) -> L::Output = ops::$kind::$name);
        kind!($assign [L: Sized + ops::$assign<R>, R: Sized] (&'a mut L, R) -> () = ops::$assign::$assign_name);
    )*};
}

arithmetic! {
    Add add, AddAssign add_assign;
    Sub sub, SubAssign sub_assign;
    Mul mul, MulAssign mul_assign;
    Div div, DivAssign div_assign;
    Rem rem, RemAssign rem_assign;
    BitAnd bitand, BitAndAssign bitand_assign;
    BitOr bitor, BitOrAssign bitor_assign;
    BitXor bitxor, BitXorAssign bitxor_assign;
    Shl shl, ShlAssign shl_assign;
    Shr shr, ShrAssign shr_assign;
}

kind!(Neg [L: Sized + ops::Neg] (L) -> L::Output = ops::Neg::neg);
kind!(Not [L: Sized + ops::Not] (L) -> L::Output = ops::Not::not);
kind!(Index [L: ops::Index<R, Output: 'a>, R: Sized] (&'a L, R) -> &'a L::Output = ops::Index::index);
kind!(IndexMut [L: ops::IndexMut<R, Output: 'a>, R: Sized] (&'a mut L, R) -> &'a mut L::Output = ops::IndexMut::index_mut);
kind!(Clone [L: Sized + std::clone::Clone] (&'a L) -> L = std::clone::Clone::clone);

pub struct Default;
pub struct PartialEq;
pub struct PartialOrd;
pub struct Ord;
pub struct Iterator;
pub struct From;
pub struct Sum;
pub struct Product;

/// One of the six comparisons.
pub trait Compares {
    type Trait;
}

macro_rules! comparisons {
    ($($owner:ident: $($kind:ident $name:ident),*;)*) => {$($(
        kind!($kind [L: cmp::$owner<R>] (&'a L, &'a R) -> bool = cmp::$owner::$name);

        impl Compares for $kind {
            type Trait = $owner;
        }
    )*)*};
}

comparisons! {
    PartialEq: Eq eq, Ne ne;
    PartialOrd: Lt lt, Le le, Gt gt, Ge ge;
}

/// The mirror of an operator that `L` has.
pub struct Mirror<Kind, L: ?Sized, R: ?Sized>(Operands<Kind, L, R>);

/// An operator that is not known to be marked. Lowering sees the values, and decides.
pub struct Unknown<P, L: ?Sized, R: ?Sized>(Operands<P, L, R>);

/// There is nothing to find.
pub struct Unneeded;

probe!(Overload::__overload {
    [Kind, L: Operator<Kind, R> + ?Sized, R] &&Operands<Kind, L, R> => Mirror<Kind, L, R>;
    [Kind, L: ?Sized, R] &Operands<Kind, L, R> where [Operands<Kind, L, R>: Call] => Unknown<Runs<Operands<Kind, L, R>>, L, R>;
    [Kind, L: ?Sized, R] Operands<Kind, L, R> => Unneeded;
});

probe!(Comparison::__comparison {
    [Kind: Compares, L: Operator<Kind::Trait, R> + ?Sized, R: ?Sized] &&Operands<Kind, L, R> => Mirror<Kind::Trait, L, R>;
    [Kind, L: ?Sized, R: ?Sized] &Operands<Kind, L, R> where [Operands<Kind, L, R>: Call] => Unknown<Runs<Operands<Kind, L, R>>, L, R>;
    [Kind, L: ?Sized, R: ?Sized] Operands<Kind, L, R> => Unknown<NoPlain, L, R>;
});

impl Source for Unneeded {
    fn info() -> Info {
        Info::None
    }
}

impl<P: PlainSource, L: ?Sized, R: ?Sized> Source for Unknown<P, L, R> {
    fn info() -> Info {
        Info::Unmarked { plain: P::PLAIN, is_one_type: typeid::of::<L>() == typeid::of::<R>() }
    }
}

impl<Kind, L: Operator<Kind, R> + ?Sized, R: ?Sized> Source for Mirror<Kind, L, R> {
    fn info() -> Info {
        L::overload()
    }
}

// Where only a marked `impl` is of use, and no plain call.
probe!(Marking::__marking {
    [Kind, L: Operator<Kind, R>, R: ?Sized] &Operands<Kind, L, R> => Mirror<Kind, L, R>;
    [Kind, L, R: ?Sized] Operands<Kind, L, R> => Unneeded;
});

// For the mirror that the derive gives an operator that is not marked.
probe!(Unmarking::__unmarked {
    [Kind, L, R] &Operands<Kind, L, R> where [Operands<Kind, L, R>: Call] => Unknown<Runs<Operands<Kind, L, R>>, L, R>;
    [Kind, L, R] Operands<Kind, L, R> => Unneeded;
});

/// The first info if it is a marked `impl`, and else the second.
pub struct MarkedOr<A, B>(pub A, pub B);

impl<A: Source, B: Source> Source for MarkedOr<A, B> {
    fn info() -> Info {
        Some(A::info()).filter(|info| matches!(info, Info::Overload(_))).unwrap_or_else(B::info)
    }
}

/// That of a function's one parameter.
pub fn only<T>(_: Slot<(Slot<T>,)>) -> Slot<T> {
    Slot::NEW
}

probe!(ItemType::__item_type {
    [T: std::iter::Iterator] &Slot<T> => Slot<T::Item>;
    [T: ?Sized] Slot<T> => Slot<()>;
});

/// `probe` is not called.
pub fn info_of<S: Source>(_probe: impl FnOnce() -> S) -> Info {
    S::info()
}

pub fn marked<S: Source>(probe: impl FnOnce() -> S) -> Option<Kernel> {
    if let Info::Overload(kernel) = info_of(probe) { Some(kernel) } else { None }
}

/// A type that derives `Clone`.
pub trait DerivedClone {
    /// Whether it has a method `clone` of its own too.
    fn shadowing() -> Shadowing;
}

pub struct OwnClone<T>(T);

impl<T: DerivedClone> Source for OwnClone<T> {
    fn info() -> Info {
        Info::Flag(T::shadowing() == Shadowing::Yes)
    }
}

probe!(CloneImpl::__clone_impl {
    [T: Operator<Clone, ()>] &&Slot<T> => Mirror<Clone, T, ()>;
    [T: DerivedClone] &Slot<T> => OwnClone<T>;
    [T: ?Sized] Slot<T> => Unneeded;
});

pub struct RealDefault<T>(T);

impl<T: Value + std::default::Default> Source for RealDefault<T> {
    fn info() -> Info {
        Info::Nullary(T::ty(), || T::default().literal())
    }
}

pub struct NumberDefault<T>(T);

impl<T: std::default::Default> Source for NumberDefault<T> {
    fn info() -> Info {
        super::numbers::nullary(T::default)
    }
}

probe!(DefaultImpl::__default_impl {
    [T: UserType + Operator<Default, ()>] &&&Slot<T> => Mirror<Default, T, ()>;
    [T: Value + std::default::Default] &&Slot<T> => RealDefault<T>;
    [T: std::default::Default] &Slot<T> => NumberDefault<T>;
    [T: ?Sized] Slot<T> => Unneeded;
});
