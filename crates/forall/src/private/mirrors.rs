//! Finds the mirror of another crate's function: the kernel that stands for it.
//!
//! A block of methods declares a `HasMirror` for each name. Its `Marker` is a type of the block's own, which satisfies the
//! orphan rule in any crate, and which rustc infers at the call. Free functions and operators are registered by their paths.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use forall_lower::{
    Adt, Candidate as Found, Definition, Info, Kernel, MirrorBody, MirrorSource, Ty, mirror_key,
};

use super::{
    Callable, Candidate, NoPlain, Slot, Source, Target, Unmarked, conjure, dead, kernel_of,
};
use crate::Value;

/// The name of a function, by its hash.
pub struct Name<const HASH: u64>;

/// Of a `Name`: the type `Owner` has a function of that name itself, and it has a mirror. `R` is the call's result.
pub trait HasMirror<Marker, Owner: ?Sized, R> {
    type Takes;
    const SOURCE: MirrorSource;
}

/// Of a `Name`: some free function of that name has a mirror.
pub trait MayHaveMirror<Marker> {}

/// A result that a mirror can be shown the shape of, though it may not be known to be a `Value`.
#[diagnostic::on_unimplemented(message = "a mirror's `Like` cannot stand for a `{Self}`")]
pub trait Outlined {
    fn outline() -> Option<Ty>;
}

impl<T: Value> Outlined for T {
    fn outline() -> Option<Ty> {
        Some(T::ty())
    }
}

/// A type with `#[value(mirrors …)]`.
pub trait Declared {
    const ADT: &'static Adt;
}

/// A type that stands for one of another crate's, which cannot be a `Value` itself.
///
/// # Safety
/// Each value of either type is one of the other, bit for bit.
#[diagnostic::on_unimplemented(
    message = "`{Self}` stands for no other type",
    note = "put `#[value(mirrors = Type)]` on it, after its `#[derive(Value)]`"
)]
pub unsafe trait Mirror: Value {
    type Real;
}

// SAFETY: the elements lie side by side in both.
unsafe impl<M: Mirror, const N: usize> Mirror for [M; N] {
    type Real = [M::Real; N];
}

/// Of the real type, which has methods of its own.
pub trait MirroredBy<M> {}

pub fn as_mirror<M: Mirror>(real: &M::Real) -> &M {
    // SAFETY: the promise of `Mirror`.
    unsafe { &*std::ptr::from_ref(real).cast() }
}

pub fn into_real<M: Mirror>(mirror: M) -> M::Real {
    // SAFETY: as above.
    unsafe { std::mem::transmute_copy(&ManuallyDrop::new(mirror)) }
}

pub struct RegisteredMirror {
    /// That of the function, or of the trait if that is std's.
    pub name: &'static str,
    /// The type name of the function's item. It has none if it is of a trait of std's.
    pub path: fn() -> Option<&'static str>,
    pub body: fn() -> MirrorBody,
}

inventory::collect!(RegisteredMirror);

pub(crate) fn registered_mirrors(key: &str) -> Vec<MirrorBody> {
    let name = key.rsplit("::").next();
    let named = inventory::iter::<RegisteredMirror>().filter(|each| Some(each.name) == name);
    let has_key = |each: &&RegisteredMirror| {
        (each.path)().map_or(each.name == key, |path| mirror_key(path) == key)
    };
    named.filter(has_key).map(|each| (each.body)()).collect()
}

/// `sibling` is not called.
pub fn kernel_from<F: Fn() -> Definition>(_sibling: impl FnOnce() -> F) -> Kernel {
    kernel_of(conjure::<F>())
}

pub fn overload_of(info: Info) -> Kernel {
    let Info::Overload(kernel) = info else { unreachable!("the `impl` is marked") };
    kernel
}

/// `probe` is not called.
pub fn type_of<S: Source>(_probe: impl FnOnce() -> S) -> Option<Ty> {
    if let Info::Type(ty, _) = S::info() { Some(ty) } else { None }
}

/// A candidate: the mirror of the function `N` of `Owner`, for a receiver that reaches that type as `Takes` says.
pub struct Mirrored<Takes, N, Marker, Owner: ?Sized, R>(
    PhantomData<(Takes, N, Marker, R, Slot<Owner>)>,
);

impl<Takes, N: HasMirror<M, T, R>, M, T: ?Sized, R> Candidate for Mirrored<Takes, N, M, T, R> {
    type Takes = Takes;

    fn found() -> Option<Found> {
        Some(Found::Mirror(N::SOURCE))
    }
}

impl<Takes, N: HasMirror<M, T, R>, M, T: ?Sized, R> Target for Mirrored<Takes, N, M, T, R> {
    const MIRROR: Option<MirrorSource> = Some(N::SOURCE);
}

#[diagnostic::do_not_recommend]
impl<const IS_BUILTIN: bool, Takes, N, M, T: ?Sized, R> Callable<IS_BUILTIN>
    for (Mirrored<Takes, N, M, T, R>, NoPlain)
{
}

/// What a path leads through if that is no type.
pub struct Module;

/// A free function that lowering will look up.
pub struct Registered;

impl Target for Registered {}

#[diagnostic::do_not_recommend]
impl<const IS_BUILTIN: bool> Callable<IS_BUILTIN> for (Registered, NoPlain) {}

pub struct PathQuestion<N, Ways, Owner: ?Sized, R>(PhantomData<(N, Ways, R, Slot<Owner>)>);

pub fn path_question<N, Ways, Owner: ?Sized, R>(
    _: Slot<Ways>,
    _: Slot<Owner>,
    _: Slot<R>,
) -> PathQuestion<N, Ways, Owner, R> {
    dead()
}

// Adds any mirror to the ways of making a call by a path.
probe!(OwnersMirror<M>::__ways {
    [M, N: HasMirror<M, T, R>, P, T: ?Sized, R] &PathQuestion<N, (Unmarked, P), T, R> => Slot<(Mirrored<(), N, M, T, R>, P)>;
});

probe!(FreeMirror<M>::__ways {
    [M, N: MayHaveMirror<M>, R] &PathQuestion<N, (Unmarked, NoPlain), Module, R> => Slot<(Registered, NoPlain)>;
});

probe!(NoMirror::__ways {
    [N, Ways, T: ?Sized, R] PathQuestion<N, Ways, T, R> => Slot<Ways>;
});

/// A name that may be that of one of glam's swizzles, which are the methods of a trait for each size of vector. Each
/// witness is what `xx` gives on a vector of that size, which shows whether the trait is in scope.
pub struct Swizzle<N, Witnesses>(pub N, pub Witnesses);

impl<N: HasMirror<M, T, R>, Witnesses, M, T: ?Sized, R> HasMirror<(M,), T, R>
    for Swizzle<N, Witnesses>
{
    type Takes = N::Takes;
    const SOURCE: MirrorSource = N::SOURCE;
}

#[cfg(feature = "glam")]
type Witnesses = (glam::ISizeVec2, glam::ISizeVec3, glam::ISizeVec4);
#[cfg(not(feature = "glam"))]
type Witnesses = (Name<2>, Name<3>, Name<4>);

pub fn swizzle_witnesses() -> Witnesses {
    dead()
}

/// Answers where the trait of swizzles does not.
pub trait NoSwizzles {
    fn xx(&self) {}
}

#[cfg(feature = "glam")]
const _: () = {
    impl NoSwizzles for glam::ISizeVec2 {}
    impl NoSwizzles for glam::ISizeVec3 {}
    impl NoSwizzles for glam::ISizeVec4 {}
};

impl<const SIZE: u64> NoSwizzles for Name<SIZE> {}
