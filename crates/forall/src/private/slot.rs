//! Slots: values of no size that stand for a type.

use std::marker::PhantomData;

pub struct Slot<T: ?Sized>(PhantomData<fn(&T) -> &T>);

impl<T: ?Sized> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Slot<T> {}

/// Starts code that is there only to be type-checked.
pub fn dead() -> ! {
    unreachable!("the copy of a kernel's body never runs")
}

impl<T: ?Sized> Slot<T> {
    pub const NEW: Self = Self(PhantomData);

    pub fn same(self, _: Self) -> Self {
        self
    }

    /// Methods are looked up on this.
    pub fn probe<'a>(self) -> &'a mut T {
        dead()
    }

    #[inline]
    pub fn of(_: &T) -> Self {
        Self::NEW
    }
}

impl<T> Slot<T> {
    pub fn get(self) -> T {
        dead()
    }

    pub fn put(self, _: T) {}

    pub fn returned_by(self, _: impl FnOnce() -> T) {}
}

pub fn tie<T>(_: Slot<T>, value: T) -> T {
    value
}

pub fn tie_place<T: ?Sized>(_: Slot<T>, place: &T) -> &T {
    place
}

pub fn first<T>(value: T, (): ()) -> T {
    value
}

pub fn constant<T, F: Fn() -> T>(_: Slot<F>, value: F) -> T {
    value()
}

/// `peel` takes a reference off a slot's type, and this is what it does to any other type.
pub trait Peel: Sized {
    fn peel(self) -> Self {
        self
    }

    fn shown(self) -> Self {
        self
    }
}

impl<T: ?Sized> Peel for Slot<T> {}

impl<T: ?Sized> Slot<&T> {
    pub fn peel(self) -> Slot<T> {
        Slot::NEW
    }
}

impl<T: ?Sized> Slot<&mut T> {
    pub fn peel(self) -> Slot<T> {
        Slot::NEW
    }
}

/// As `peel`, but a `&str` or a slice stays.
impl<T> Slot<&T> {
    pub fn shown(self) -> Slot<T> {
        Slot::NEW
    }
}

impl<T> Slot<&mut T> {
    pub fn shown(self) -> Slot<T> {
        Slot::NEW
    }
}

/// The two sides of `?`, without the conversion of errors, which a kernel cannot see.
pub trait Try {
    type Output;
    type Residual;

    fn branch(self) -> Result<Self::Output, Self::Residual>
    where
        Self: Sized,
    {
        dead()
    }
}

impl<T> Try for Option<T> {
    type Output = T;
    type Residual = Option<()>;
}

impl<T, E> Try for Result<T, E> {
    type Output = T;
    type Residual = Result<(), E>;
}

#[diagnostic::on_unimplemented(
    message = "in a kernel, `?` does not convert errors",
    note = "use `map_err` before it"
)]
pub trait FromResidual<R>: Sized {
    fn from_residual(_: R) -> Self {
        dead()
    }
}

#[diagnostic::do_not_recommend]
impl<T> FromResidual<Option<()>> for Option<T> {}

#[diagnostic::do_not_recommend]
impl<T, E> FromResidual<Result<(), E>> for Result<T, E> {}
