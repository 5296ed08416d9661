//! Arrays from those of `ndarray`, and back.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use forall_ir::FaultKind;
use forall_runtime::{Buffer, Loan, copying};
use ndarray::{ArrayRef, ArrayView, ArrayViewMut, Axis, Dim, Dimension, ShapeError, Slice};

use super::{Array, measure};
use crate::{Device, Domain, Error, Result, Value};

/// An [`Array`] that can only be read, from [`Array::borrow_ndarray`]. Pass it as `&borrowed`.
pub struct BorrowedArray<'a, T, const N: usize> {
    /// Its buffer may be the lender's, so it must never be moved out or borrowed mutably.
    array: Array<T, N>,
    lender: PhantomData<&'a [T]>,
}

/// Ends a loan, also in a panic. Nothing can forget it, as it never leaves this module.
struct Lending(Arc<Loan>);

impl Drop for Lending {
    fn drop(&mut self) {
        self.0.end();
    }
}

/// With the feature `ndarray`. An ndarray's first element is at the start of the domain.
///
/// None of these copies the elements on the CPU, if the ndarray is contiguous and in row-major order.
/// For any other layout, and for a GPU, those that take an ndarray copy it.
impl<T: Value + Copy, const N: usize> Array<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// An array on `device` with the elements of `source`, over a domain that starts at 0.
    ///
    /// ```
    /// # use forall::prelude::*;
    /// let a = Array::from_ndarray(&Device::cpu(), ndarray::array![[1, 2], [3, 4]])?;
    /// assert_eq!(a[[1, 0]], 3);
    /// assert_eq!(a.into_ndarray()?.sum(), 10);
    /// # Ok::<(), forall::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the memory cannot be had.
    pub fn from_ndarray(
        device: &Device,
        source: ndarray::Array<T, Dim<[usize; N]>>,
    ) -> Result<Self> {
        if !source.is_standard_layout() {
            return Self::copy_of_ndarray(device, &source);
        }
        let domain = Self::domain_of(&source)?;
        let (elements, first) = source.into_raw_vec_and_offset();
        let buffer = Buffer::from_vec_at(elements, first.unwrap_or(0));
        // SAFETY: in the standard layout, the elements follow the first in row-major order.
        unsafe { Self::from_parts(buffer, domain, &Device::cpu()) }.moved_to(device)
    }

    /// The elements as an ndarray in row-major order, from any device.
    ///
    /// On the CPU it keeps the memory of an array of numbers of up to 64 bits, and of any that came from a
    /// vector or an ndarray. Like a sliced ndarray, the result need not start at the start of its vector.
    ///
    /// # Errors
    /// If the memory cannot be had, or the array is empty and has an axis too long for `ndarray`.
    pub fn into_ndarray(self) -> Result<ndarray::Array<T, Dim<[usize; N]>>> {
        self.require_closed()?;
        let (dim, len) = (self.dim(), self.len());
        // SAFETY: the array owns the buffer, which has its elements.
        let (elements, first) = match unsafe { self.buffer.into_vec(len) } {
            Ok(parts) => parts,
            Err(buffer) => (Self { buffer, ..self }.to_vec()?, 0),
        };
        let flat = ndarray::Array1::from(elements).slice_axis_move(Axis(0), Slice::from(first..));
        flat.into_shape_with_order(dim).map_err(shape_error)
    }

    /// A view of the elements.
    ///
    /// # Errors
    /// If the array is on a GPU, or is empty and has an axis too long for `ndarray`.
    pub fn as_ndarray(&self) -> Result<ArrayView<'_, T, Dim<[usize; N]>>> {
        self.require_host()?;
        ArrayView::from_shape(self.dim(), self.as_slice()).map_err(shape_error)
    }

    /// A mutable view of the elements.
    ///
    /// # Errors
    /// As [`Array::as_ndarray`].
    pub fn as_ndarray_mut(&mut self) -> Result<ArrayViewMut<'_, T, Dim<[usize; N]>>> {
        self.require_host()?;
        ArrayViewMut::from_shape(self.dim(), self.as_mut_slice()).map_err(shape_error)
    }

    /// Makes an ndarray or a view of one serve as a `&Array` on `device`.
    ///
    /// ```
    /// # use forall::prelude::*;
    /// let table = ndarray::array![[1.0, 2.0], [3.0, 4.0]];
    /// let row = table.row(1);
    /// assert_eq!(Array::borrow_ndarray(&Device::cpu(), &row)?.sum()?, 7.0);
    /// # Ok::<(), forall::Error>(())
    /// ```
    ///
    /// The ndarray stays borrowed:
    ///
    /// ```compile_fail,E0505
    /// # use forall::prelude::*;
    /// let source = ndarray::array![1.0, 2.0];
    /// let borrowed = Array::borrow_ndarray(&Device::cpu(), &source).unwrap();
    /// drop(source);
    /// borrowed.to_vec();
    /// ```
    ///
    /// # Errors
    /// If the memory cannot be had.
    pub fn borrow_ndarray<'a>(
        device: &Device,
        source: &'a ArrayRef<T, Dim<[usize; N]>>,
    ) -> Result<BorrowedArray<'a, T, N>> {
        let domain = Self::domain_of(source)?;
        let array = match source.as_slice() {
            // SAFETY: these are the elements. The result keeps them borrowed, and gives out only a `&Array`.
            Some(elements) => unsafe {
                Self::from_parts(Buffer::borrowing(elements), domain, &Device::cpu())
                    .moved_to(device)
            },
            None => Self::copy_of_ndarray(device, source),
        }?;
        Ok(BorrowedArray { array, lender: PhantomData })
    }

    /// Makes an ndarray or a mutable view of one serve as a `&mut Array` on `device`, during `work`.
    /// Afterwards it has what that array then holds, even if `work` has returned an error.
    ///
    /// Kernels use the ndarray's own memory. `work` may also swap the array, replace it or keep it, and
    /// read its elements in plain Rust. That costs a copy each way, since the array may then outlive the borrow.
    ///
    /// ```
    /// # use forall::prelude::*;
    /// #[kernel]
    /// fn double(a: &mut Array<f32, 1>) {
    ///     for x in forall(a) {
    ///         *x *= 2.0;
    ///     }
    /// }
    ///
    /// let mut table = ndarray::array![[1.0, 2.0], [3.0, 4.0]];
    /// Array::with_ndarray_mut(&Device::cpu(), &mut table.row_mut(1), |a| double::run(a))?;
    /// assert_eq!(table, ndarray::array![[1.0, 2.0], [6.0, 8.0]]);
    /// # Ok::<(), forall::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `work` fails or leaves an array of another shape, or if the memory cannot be had.
    pub fn with_ndarray_mut<R>(
        device: &Device,
        target: &mut ArrayRef<T, Dim<[usize; N]>>,
        work: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        let domain = Self::domain_of(target)?;
        // The array is dropped first, so that in a panic the loan ends with nothing to copy.
        let (lending, mut array) = match target.as_slice_mut().filter(|_| device.memory().is_none())
        {
            // SAFETY: these are the elements, and `lending` ends the loan before `target` is used again.
            Some(elements) => unsafe {
                let (buffer, loan) = Buffer::on_loan(elements).map_err(Error::from_fault)?;
                (Some(Lending(loan)), Self::from_parts(buffer, domain, device))
            },
            None => (None, Self::copy_of_ndarray(device, target)?),
        };
        let outcome = work(&mut array);
        if let (Some(Lending(lent)), Some(held)) = (&lending, array.buffer.loan())
            && Arc::ptr_eq(lent, held)
            && held.is_open()
        {
            return outcome;
        }
        drop(lending);
        let copied = array.copy_to_ndarray(target);
        outcome.and_then(|result| copied.map(|()| result))
    }

    fn copy_of_ndarray(device: &Device, source: &ArrayRef<T, Dim<[usize; N]>>) -> Result<Self> {
        if source.is_standard_layout() {
            let borrowed = Self::borrow_ndarray(&Device::cpu(), source)?;
            return borrowed.to(device);
        }
        let mut array = Self::zeros(&Device::cpu(), Self::domain_of(source)?)?;
        copy(source, &mut array.as_ndarray_mut()?);
        array.moved_to(device)
    }

    fn copy_to_ndarray(self, target: &mut ArrayRef<T, Dim<[usize; N]>>) -> Result<()> {
        if self.shape() != target.shape() {
            let (left, wanted) = (self.shape(), target.shape());
            return Err(Error::new(
                FaultKind::Shape,
                format!(
                    "an array of shape {left:?} cannot take the place of an ndarray of shape {wanted:?}"
                ),
            ));
        }
        match self.device.memory() {
            Some(_) => copy(&self.into_ndarray()?, target),
            None => copy(&self.as_ndarray()?, target),
        }
        Ok(())
    }

    fn domain_of(source: &ArrayRef<T, Dim<[usize; N]>>) -> Result<Domain<N>> {
        Ok(measure::<T, N>(std::array::from_fn(|axis| source.shape()[axis]))?.0)
    }

    fn dim(&self) -> Dim<[usize; N]> {
        let mut dim = <Dim<[usize; N]>>::zeros(N);
        self.shape().into_iter().enumerate().for_each(|(axis, len)| dim[axis] = len);
        dim
    }

    fn require_host(&self) -> Result<()> {
        if self.device.memory().is_none() {
            return Ok(());
        }
        let message = format!(
            "this array is on the device `{}`, where an ndarray cannot view it: copy it with `into_ndarray()` or `to(&Device::cpu())`",
            self.device.name()
        );
        Err(Error::new(FaultKind::Device, message))
    }
}

fn copy<T: Copy, D: Dimension>(from: &ArrayRef<T, D>, to: &mut ArrayRef<T, D>) {
    let _span = copying("host", "host", from.len() * size_of::<T>());
    to.assign(from);
}

fn shape_error(error: ShapeError) -> Error {
    Error::new(FaultKind::Shape, format!("an ndarray cannot have this shape: {error}"))
}

impl<T, const N: usize> Deref for BorrowedArray<'_, T, N> {
    type Target = Array<T, N>;

    fn deref(&self) -> &Array<T, N> {
        &self.array
    }
}

impl<T: fmt::Debug, const N: usize> fmt::Debug for BorrowedArray<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.array.fmt(f)
    }
}

impl<T: fmt::Display, const N: usize> fmt::Display for BorrowedArray<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.array.fmt(f)
    }
}
