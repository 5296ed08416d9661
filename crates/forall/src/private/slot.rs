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

pub fn constant<T, F: Fn() -> T>(_: Slot<F>, value: F) -> T {
    value()
}

/// `peel` takes a reference off a slot's type, and this is what it does to any other type.
pub trait Peel: Sized {
    fn peel(self) -> Self {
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
