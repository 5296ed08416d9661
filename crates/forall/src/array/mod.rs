//! Arrays on a device.

mod format;
pub(crate) mod halo;
#[cfg(feature = "ndarray")]
mod ndarray;

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::panic::{RefUnwindSafe, UnwindSafe};

use forall_ir::{Fault, FaultKind};
use forall_lower::messages;
use forall_runtime::{Buffer, byte_size, copying};

use self::halo::Halo;
#[cfg(feature = "ndarray")]
pub use self::ndarray::BorrowedArray;
use crate::value::blank;
use crate::{Device, Domain, Error, IntoDomain, Result, Value};

/// Elements over a [`Domain`] of `N` axes, in row-major order, on a [`Device`].
///
/// An element is a number, a `bool`, or a tuple, fixed-size array, struct or enum of those.
///
/// ```
/// use forall::prelude::*;
///
/// let a = Array::from_fn(&Device::cpu(), [1..=2, 1..=3], |[i, j]| 10 * i + j)?;
/// assert_eq!((a.shape(), a[[2, 1]]), ([2, 3], 21));
/// assert_eq!(a.to_vec()?, [11, 12, 13, 21, 22, 23]);
/// # Ok::<(), forall::Error>(())
/// ```
pub struct Array<T, const N: usize> {
    /// An initialized `T` for each index of the domain, here or where its mirror or its loan says.
    pub(crate) buffer: Buffer,
    pub(crate) domain: Domain<N>,
    pub(crate) device: Device,
    pub(crate) halo: Halo,
    /// Whether the device has memory of its own. Indexing asks, and a plain loop could not hoist a load from the device.
    is_remote: bool,
    element: PhantomData<T>,
}

/// A domain, and the size in bytes of an array of `T` over it.
fn measure<T: Value, const N: usize>(domain: impl IntoDomain<N>) -> Result<(Domain<N>, usize)> {
    const {
        assert!(
            T::CONTENTS.is_plain,
            "the elements of an `Array` cannot be references, arrays, ranges or domains"
        )
    };
    let domain = Domain::try_new(domain)
        .ok_or_else(|| Error::new(FaultKind::Memory, messages::AXIS_TOO_LONG))?;
    Ok((domain, byte_size(size_of::<T>(), &domain.shape).map_err(Error::from_fault)?))
}

/// For the functions that kernels share with plain Rust, which cannot return an error.
#[inline]
#[track_caller]
fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

impl<T: Value + Copy, const N: usize> Array<T, N> {
    /// # Safety
    /// `buffer` holds an initialized `T` for each index of `domain`.
    pub(crate) unsafe fn from_parts(buffer: Buffer, domain: Domain<N>, device: &Device) -> Self {
        Self {
            buffer,
            domain,
            device: device.clone(),
            halo: Halo::default(),
            is_remote: device.memory().is_some(),
            element: PhantomData,
        }
    }

    /// An array of zeros. A `bool` is `false`, and an enum has its first variant.
    ///
    /// # Errors
    /// If the memory cannot be had.
    pub fn zeros(device: &Device, domain: impl IntoDomain<N>) -> Result<Self> {
        let (domain, bytes) = measure::<T, N>(domain)?;
        if device.memory().is_some() && T::CONTENTS.has_enum {
            return Self::zeros(&Device::cpu(), domain)?.moved_to(device);
        }
        let buffer = device
            .memory()
            .map_or_else(
                || Buffer::zeroed_for(align_of::<T>(), bytes),
                |memory| Buffer::resident(memory, bytes),
            )
            .map_err(Error::from_fault)?;
        if T::CONTENTS.has_enum {
            let zero: T = blank(0);
            // SAFETY: the buffer has room for these elements.
            (0..count(domain))
                .for_each(|k| unsafe { buffer.data().cast::<T>().add(k).write(zero) });
        }
        // SAFETY: all zeros are a value of every other plain type.
        Ok(unsafe { Self::from_parts(buffer, domain, device) })
    }

    /// An array of `elements`, in row-major order. On the CPU it keeps their memory.
    ///
    /// # Errors
    /// If the domain does not have as many indices as there are elements.
    pub fn from_vec(device: &Device, domain: impl IntoDomain<N>, elements: Vec<T>) -> Result<Self> {
        let (domain, _) = measure::<T, N>(domain)?;
        let wanted = count(domain);
        let given = elements.len();
        if wanted != given {
            return Err(Error::new(
                FaultKind::Shape,
                format!("the domain {domain:?} has {wanted} elements, but the vector has {given}"),
            ));
        }
        // SAFETY: the lengths agree.
        unsafe { Self::from_parts(Buffer::from_vec(elements), domain, &Device::cpu()) }
            .moved_to(device)
    }

    /// For an array on the CPU.
    fn moved_to(self, device: &Device) -> Result<Self> {
        if device.memory().is_some() {
            self.to(device)
        } else {
            Ok(Self { device: device.clone(), ..self })
        }
    }

    /// An array of what `element` gives for each index. It is called on the host, in row-major order.
    ///
    /// # Errors
    /// If the memory cannot be had.
    pub fn from_fn(
        device: &Device,
        domain: impl IntoDomain<N>,
        mut element: impl FnMut([usize; N]) -> T,
    ) -> Result<Self> {
        let mut array = Self::zeros(&Device::cpu(), domain)?;
        array
            .domain
            .indices()
            .zip(array.as_mut_slice())
            .for_each(|(index, place)| *place = element(index));
        array.moved_to(device)
    }

    /// An array with `value` everywhere: in a kernel on the kernel's device, and else on the CPU.
    ///
    /// # Panics
    /// If the memory cannot be had. A kernel gives [`ErrorKind::Memory`](crate::ErrorKind::Memory) instead.
    #[track_caller]
    pub fn full(domain: impl IntoDomain<N>, value: T) -> Self {
        or_panic(Self::from_fn(&Device::cpu(), Domain::new(domain), |_| value))
    }

    /// An array of zeros with the same domain and device. It works in kernels too. Its enums have their first variant, so
    /// the shadow of an array of enums comes from [`ZerosLike::zeros_like`](crate::ZerosLike::zeros_like).
    ///
    /// # Panics
    /// As [`Array::full`].
    #[must_use]
    #[track_caller]
    pub fn zeros_like(&self) -> Self {
        Self {
            halo: Halo::closed(self.halo.widths),
            ..or_panic(Self::zeros(&self.device, self.domain))
        }
    }

    /// A copy on `device`.
    ///
    /// # Errors
    /// If the memory cannot be had.
    pub fn to(&self, device: &Device) -> Result<Self> {
        Ok(Self { halo: self.halo.clone(), ..self.elements_to(device)? })
    }

    fn elements_to(&self, device: &Device) -> Result<Self> {
        let data = self.buffer.data();
        let bytes = self.len() * size_of::<T>();
        let buffer = match (self.buffer.mirror(), device.memory()) {
            // SAFETY: without a mirror, the bytes are those of the elements.
            (None, None) => unsafe { Buffer::copy_for(align_of::<T>(), data, bytes) },
            // SAFETY: as above.
            (None, Some(memory)) => unsafe { Buffer::uploaded(memory, data, bytes) },
            (Some(mirror), Some(memory)) if *device == self.device => {
                Buffer::mirrored_copy(memory, mirror, bytes)
            }
            (Some(_), _) => return Self::from_vec(device, self.domain, self.copy_out()?),
        };
        // SAFETY: it is a copy of the elements.
        Ok(unsafe { Self::from_parts(buffer.map_err(Error::from_fault)?, self.domain, device) })
    }

    /// A copy of the elements on the host, in row-major order.
    ///
    /// # Errors
    /// If the memory cannot be had.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.require_closed()?;
        self.copy_out()
    }

    fn copy_out(&self) -> Result<Vec<T>> {
        let mut elements = Vec::<T>::new();
        elements
            .try_reserve_exact(self.len())
            .map_err(|error| Error::from_fault(Fault::new(FaultKind::Memory, error.to_string())))?;
        // SAFETY: the vector has room for the elements, and gets them all.
        unsafe {
            self.copy_to(elements.as_mut_ptr()).map_err(Error::from_fault)?;
            elements.set_len(self.len());
        }
        Ok(elements)
    }

    /// # Safety
    /// `target` has room for the elements.
    pub(crate) unsafe fn copy_to(&self, target: *mut T) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(mirror) = self.buffer.mirror() {
                return mirror.read(target.cast());
            }
            let _span = copying("host", "host", self.len() * size_of::<T>());
            target.copy_from_nonoverlapping(self.buffer.data().cast(), self.len());
        }
        Ok(())
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        count(self.domain)
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.domain.shape
    }

    /// The indices.
    pub fn domain(&self) -> Domain<N> {
        self.domain
    }

    /// Where the elements are.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The elements in row-major order. It works in kernels too, on any device.
    ///
    /// # Panics
    /// In plain Rust, if the array is on a GPU, or is a shadow on a cluster that awaits its
    /// `reverse_exchange`. So does indexing.
    #[inline]
    #[track_caller]
    pub fn as_slice(&self) -> &[T] {
        or_panic(self.require_closed());
        // SAFETY: the buffer's invariant.
        unsafe { std::slice::from_raw_parts(self.host_data(), self.len()) }
    }

    /// The elements in row-major order. It works in kernels too, on any device.
    ///
    /// # Panics
    /// In plain Rust, if the array is on a GPU.
    #[inline]
    #[track_caller]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.buffer.end_edition();
        // SAFETY: as in `as_slice`, and the array owns the buffer.
        unsafe { std::slice::from_raw_parts_mut(self.host_data(), self.len()) }
    }

    #[inline]
    #[track_caller]
    fn host_data(&self) -> *mut T {
        if self.is_remote {
            // A reference would let the array's address escape, and a plain loop would load its fields after each store.
            out_of_reach(self.device.clone());
        }
        self.buffer.data().cast()
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn prepare_read(&self) {
        or_panic(self.require_closed());
        self.host_data();
    }

    /// Its position among the elements.
    #[inline]
    #[track_caller]
    fn position(&self, index: [usize; N]) -> usize {
        let Domain { start, shape } = self.domain;
        let mut position = 0;
        for k in 0..N {
            let offset = index[k].wrapping_sub(start[k]);
            if offset >= shape[k] {
                // Fresh copies, or they would be stored on the stack at every access.
                out_of_bounds(
                    [start, shape, index].map(|list| std::array::from_fn::<_, N, _>(|k| list[k])),
                );
            }
            position = position * shape[k] + offset;
        }
        position
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn out_of_reach(device: Device) -> ! {
    panic!(
        "this array is on the device `{}`, where plain Rust cannot reach its elements: run the kernel with `f::run(…)`, or copy the array with `to_vec()` or `to(&Device::cpu())`",
        device.name()
    )
}

#[cold]
#[inline(never)]
#[track_caller]
fn out_of_bounds<const N: usize>([start, shape, index]: [[usize; N]; 3]) -> ! {
    panic!("{}", messages::out_of_bounds(&start, &shape, &index))
}

/// Of a domain that has been measured. Only an empty one can overflow on the way.
fn count<const N: usize>(domain: Domain<N>) -> usize {
    domain.shape.into_iter().fold(1, usize::wrapping_mul)
}

impl<T: Value + Copy, const N: usize> Index<[usize; N]> for Array<T, N> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &T {
        // With one test for all the rare cases, LLVM moves it out of a plain loop, which can then have vectors.
        if self.is_remote | self.halo.may_be_open() | self.buffer.loan().is_some() {
            self.prepare_read();
        }
        // SAFETY: it is one of the buffer's elements, on the host.
        unsafe { &*self.buffer.unsettled_data().cast::<T>().add(self.position(index)) }
    }
}

impl<T: Value + Copy, const N: usize> IndexMut<[usize; N]> for Array<T, N> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        self.buffer.end_edition();
        // SAFETY: as in `index`, and the array owns the buffer.
        unsafe { &mut *self.host_data().add(self.position(index)) }
    }
}

impl<T: Value + Copy> Index<usize> for Array<T, 1> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: usize) -> &T {
        &self[[index]]
    }
}

impl<T: Value + Copy> IndexMut<usize> for Array<T, 1> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self[[index]]
    }
}

// As for a `Vec`.
impl<T: UnwindSafe, const N: usize> UnwindSafe for Array<T, N> {}
impl<T: RefUnwindSafe, const N: usize> RefUnwindSafe for Array<T, N> {}

/// A copy on the same device. It works in kernels too.
impl<T: Value + Copy, const N: usize> Clone for Array<T, N> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.to(&self.device))
    }
}
