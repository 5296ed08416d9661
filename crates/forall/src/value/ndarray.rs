//! ndarray's arrays and views as arguments, fields, elements and results. `forall_lower`'s `ndarray` is the other side.
//!
//! Each goes as a row-major array and the number of a `Layout`. One that is row-major is used in place, and
//! [`strides`](super::strides) decides for any other. A copy goes back if it may have been written.

use std::mem::ManuallyDrop;

use forall_ir::{Fault, FaultKind, Scalar};
use forall_lower::ndarray::{DIM, Layout, OWNED, VIEW};
use forall_lower::{Access, Literal, Ty};
use forall_macros::foreign_value;
use forall_runtime::{ArrayWords, Buffer, Frame, byte_size, copying};
use ndarray::{
    Array, ArrayRef, ArrayView, ArrayViewMut, Axis, Dim, Dimension, ErrorKind, RawArrayView,
    ShapeError,
};

use super::pools::address_of;
use super::referents::keep_for_the_kernel;
use super::strides::StridedArray;
use super::vectors::copied;
use super::{Arguments, Container, Contents, Decoder, Value};

type Ix<const N: usize> = Dim<[usize; N]>;

/// An ndarray among the arguments that the kernel may write, or replace.
pub struct LentNdarray {
    /// The array itself if it is `is_owned`, and else a kept view of it.
    target: *mut (),
    /// Of its words among the arguments.
    pub(super) at: usize,
    slot: u64,
    /// These two run for all arguments in turn, since arrays may have changed places.
    pub(super) give_up: unsafe fn(&Self, &mut Frame),
    pub(super) write_back: unsafe fn(&Self, &mut Frame) -> Result<(), Fault>,
}

fn dim_of<const N: usize>(shape: impl IntoIterator<Item = usize>) -> Ix<N>
where
    Ix<N>: Dimension,
{
    let mut dim = <Ix<N>>::zeros(N);
    shape.into_iter().enumerate().for_each(|(axis, len)| dim[axis] = len);
    dim
}

fn array_of<T, const N: usize>(
    shape: impl IntoIterator<Item = usize>,
    elements: Vec<T>,
) -> Result<Array<T, Ix<N>>, Fault>
where
    Ix<N>: Dimension,
{
    Array::from_shape_vec(dim_of(shape), elements).map_err(|error| {
        Fault::new(FaultKind::Shape, format!("an ndarray cannot have this shape: {error}"))
    })
}

fn layout_of<T, D: Dimension>(array: &ArrayRef<T, D>) -> Layout {
    if array.is_standard_layout() { Layout::Exact } else { Layout::Copied }
}

/// Writes the elements in row-major order.
///
/// # Safety
/// `target` has room for them.
unsafe fn copy_out<T: Copy, D: Dimension>(source: &ArrayRef<T, D>, target: *mut T) {
    let _span = copying("host", "host", source.len() * size_of::<T>());
    if !source.is_empty() {
        // SAFETY: the caller's promise.
        source.assign_to(unsafe {
            ArrayViewMut::from_shape_ptr(
                source.raw_dim(),
                target.cast::<std::mem::MaybeUninit<T>>(),
            )
        });
    }
}

/// # Safety
/// `view` points to a `RawArrayView` of these types, whose elements are still borrowed.
unsafe fn row_major_copy<T: Copy, D: Dimension>(view: *const ()) -> Result<Buffer, Fault> {
    // SAFETY: the caller's promise, and the buffer has room for the elements.
    unsafe {
        let view = (*view.cast::<RawArrayView<T, D>>()).clone().deref_into_view();
        let buffer =
            Buffer::uninitialized_for(align_of::<T>(), byte_size(size_of::<T>(), view.shape())?)?;
        copy_out(&view, buffer.data().cast());
        Ok(buffer)
    }
}

/// The array that a kernel has made or moved to a slot. It takes over the memory if it can.
///
/// # Safety
/// The words are those of an array of `T`s that the frame owns.
unsafe fn taken<T: Copy, const N: usize>(
    words: ArrayWords,
    frame: &mut Frame,
) -> Result<Array<T, Ix<N>>, Fault>
where
    Ix<N>: Dimension,
{
    let shape = words.extents.iter().map(|&len| len as usize);
    let len = shape.clone().fold(1, usize::wrapping_mul);
    frame.fetch(words.slot)?;
    // SAFETY: the caller's promise.
    let elements = match unsafe { frame.take(words.slot).into_vec(len) } {
        // Users take the vector of an array that they have made for its elements.
        Ok((mut elements, first)) => {
            elements.drain(..first);
            elements
        }
        // SAFETY: as above.
        Err(buffer) => unsafe { copied(buffer.data().cast(), len) }?,
    };
    array_of(shape, elements)
}

impl Arguments {
    /// Returns the place of its words, and its slot.
    fn ndarray<T: Copy, D: Dimension>(
        &mut self,
        array: &ArrayRef<T, D>,
        first: *const T,
        is_borrowed: bool,
    ) -> (usize, u64) {
        let (at, layout) = (self.frame.arguments.len(), layout_of(array));
        self.frame.push_array(first.cast(), &[0; 6][..array.ndim()], array.shape());
        if let Layout::Copied = layout {
            // SAFETY: a view has nothing to drop, so this is as if it were moved.
            let view = unsafe {
                self.keep(&raw mut *ManuallyDrop::new(array.raw_view()), Access::Owned, false)
            };
            self.strided.push(StridedArray {
                at,
                first: first.cast(),
                element_bytes: size_of::<T>(),
                axes: array.shape().iter().copied().zip(array.strides().iter().copied()).collect(),
                view: view.cast(),
                copy: row_major_copy::<T, D>,
            });
            // A derivative's tape and its stages need whole arrays.
            if !is_borrowed || self.borrowed_floats.is_some() {
                // SAFETY: the array is still there, and those before it are borrowed.
                self.failure =
                    unsafe { self.pass_row_major_copies() }.err().or(self.failure.take());
            }
        }
        self.frame.arguments.push(layout as u64);
        (at, self.frame.arguments[at])
    }

    fn mutable_view<T: Copy, const N: usize>(&mut self, mut view: ArrayViewMut<T, Ix<N>>)
    where
        Ix<N>: Dimension,
    {
        let first = view.as_mut_ptr();
        let (at, slot) = self.ndarray(&view, first, true);
        if !view.is_standard_layout() {
            // SAFETY: a view has nothing to drop, so this is as if it were moved.
            let target = unsafe { self.keep(&raw mut view, Access::Owned, false) }.cast();
            // SAFETY: the target is that view, whose elements are still borrowed.
            let write_back = |lent: &LentNdarray, frame: &mut Frame| unsafe {
                copy_back(lent, frame, &mut *lent.target.cast::<ArrayViewMut<T, Ix<N>>>())
            };
            self.ndarrays.push(LentNdarray { target, at, slot, give_up: |_, _| (), write_back });
        }
    }
}

/// # Safety
/// The argument's slot still has the copy of `original`.
unsafe fn copy_back<T: Copy, D: Dimension>(
    lent: &LentNdarray,
    frame: &Frame,
    original: &mut ArrayRef<T, D>,
) -> Result<(), Fault> {
    frame.fetch(lent.slot)?;
    let copy = address_of(ArrayWords::take(&mut &frame.arguments[lent.at..], original.ndim()));
    let _span = copying("host", "host", original.len() * size_of::<T>());
    // SAFETY: the caller's promise.
    original.assign(&unsafe { ArrayView::from_shape_ptr(original.raw_dim(), copy.cast::<T>()) });
    Ok(())
}

/// Hands the memory of an array that has been replaced to the frame, for whatever has taken it over.
///
/// # Safety
/// The target is such an array, and is still borrowed.
unsafe fn give_up<T, const N: usize>(lent: &LentNdarray, frame: &mut Frame)
where
    Ix<N>: Dimension,
{
    // SAFETY: the caller's promise.
    let array = unsafe { &mut *lent.target.cast::<Array<T, Ix<N>>>() };
    if frame.arguments[lent.at] != lent.slot && array.is_standard_layout() {
        // SAFETY: `restore` fills the hole, and nothing between can fail.
        let (elements, first) = unsafe { std::ptr::read(array) }.into_raw_vec_and_offset();
        frame.own(lent.slot, Buffer::from_vec_at(elements, first.unwrap_or(0)));
    } else if frame.arguments[lent.at] != lent.slot {
        // SAFETY: as above, and the frame has a copy.
        unsafe { std::ptr::drop_in_place(array) };
    }
}

/// # Safety
/// As `give_up`, which has run for all arguments.
unsafe fn restore<T: Value + Copy, const N: usize>(
    lent: &LentNdarray,
    frame: &mut Frame,
) -> Result<(), Fault>
where
    Ix<N>: Dimension,
{
    let array = lent.target.cast::<Array<T, Ix<N>>>();
    // SAFETY: the caller's promise. Only an array that has been replaced is a hole.
    unsafe {
        if frame.arguments[lent.at] == lent.slot {
            return if (*array).is_standard_layout() {
                Ok(())
            } else {
                copy_back(lent, frame, &mut *array)
            };
        }
        let words = frame.arguments[lent.at..][..2 + 2 * N].to_vec();
        let (new, outcome) = match taken(ArrayWords::take(&mut &words[..], N), frame) {
            Ok(new) => (new, Ok(())),
            Err(fault) => (empty(), Err(fault)),
        };
        array.write(new);
        outcome
    }
}

/// It has one element if it has no axis.
fn empty<T: Value + Copy, const N: usize>() -> Array<T, Ix<N>>
where
    Ix<N>: Dimension,
{
    Array::from_shape_simple_fn(dim_of([0; N]), || super::blank(0))
}

/// For a view, `is_mutable` says what kind.
pub fn type_of(element: Ty, rank: usize, is_mutable: Option<bool>, bytes: usize) -> Ty {
    let elements = Ty::Array { element: Box::new(element), rank, bytes: 16 * (1 + rank) };
    let (adt, elements) = match is_mutable {
        Some(mutable) => (&VIEW, Ty::Ref { target: Box::new(elements), mutable }),
        None => (&OWNED, elements),
    };
    Ty::Record {
        adt: Some(adt),
        bytes,
        fields: vec![(0, elements), (16 * (1 + rank), Ty::Scalar(Scalar::U64))],
    }
}

const fn contents_of<T: Value>() -> Contents {
    Contents { can_cross: T::CONTENTS.is_plain, ..Contents::NOT_PLAIN }
}

impl Decoder<'_> {
    /// The elements that a kernel lends to a plain call, and how it may use them.
    ///
    /// # Safety
    /// The next words are those of an ndarray of `T`s, in a plain call.
    unsafe fn lent_view<'a, T, const N: usize>(&mut self) -> (ArrayViewMut<'a, T, Ix<N>>, Access)
    where
        Ix<N>: Dimension,
    {
        let (first, shape, access) = self.lent_array::<T, N>();
        self.scalar(Scalar::U64);
        // SAFETY: the caller's promise.
        (unsafe { ArrayViewMut::from_shape_ptr(dim_of(shape), first) }, access)
    }
}

// SAFETY: it is not plain, and goes as a row-major array and a layout.
unsafe impl<T: Value + Copy, const N: usize> Value for Array<T, Ix<N>>
where
    Ix<N>: Dimension,
{
    const CONTENTS: Contents = contents_of::<T>();

    fn ty() -> Ty {
        type_of(T::ty(), N, None, size_of::<Self>())
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        // SAFETY: the caller's promise. An owned array is not dropped, so its memory can move.
        unsafe {
            let first =
                if access == Access::Shared { (*this).as_ptr() } else { (*this).as_mut_ptr() };
            let (at, slot) = arguments.ndarray(&*this, first, access != Access::Owned);
            match access {
                Access::Shared => {}
                Access::Mutable => arguments.ndarrays.push(LentNdarray {
                    target: this.cast(),
                    at,
                    slot,
                    give_up: give_up::<T, N>,
                    write_back: restore::<T, N>,
                }),
                Access::Owned if (*this).is_standard_layout() => {
                    let (elements, first) = this.read().into_raw_vec_and_offset();
                    arguments.frame.own(slot, Buffer::from_vec_at(elements, first.unwrap_or(0)));
                }
                Access::Owned => this.drop_in_place(),
            }
        }
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        if decoder.is_blank() {
            return empty();
        }
        // SAFETY: the kernel has returned or lent an array of this type.
        unsafe {
            if let Some(array) = decoder.result(N, 1, |words, frame| taken(words, frame)) {
                return array.unwrap_or_else(empty);
            }
            let (mut view, access) = decoder.lent_view::<T, N>();
            if access == Access::Mutable {
                let domain = [&[0; N], view.shape()].concat();
                decoder.referents().add_array(
                    view.as_mut_ptr().cast(),
                    view.len() * size_of::<T>(),
                    domain,
                );
            }
            view.to_owned()
        }
    }

    unsafe fn lend(decoder: &mut Decoder) -> *mut Self {
        // SAFETY: the caller's promise. The vector only stands for the elements: it is neither changed nor dropped.
        let array = unsafe {
            let (mut view, _) = decoder.lent_view::<T, N>();
            Self::from_shape_vec_unchecked(
                view.raw_dim(),
                Vec::from_raw_parts(view.as_mut_ptr(), view.len(), view.len()),
            )
        };
        decoder.referents().keep(ManuallyDrop::new(array)).cast()
    }

    fn literal(&self) -> Literal {
        let elements = self.as_slice().map_or_else(
            || keep_for_the_kernel(Vec::from_iter(self.iter().copied())),
            <[T]>::as_ptr,
        );
        let elements = Literal::Array {
            address: elements.expose_provenance(),
            domain: [&[0; N], self.shape()].concat(),
        };
        let layout = if self.is_standard_layout() { Layout::Exact } else { Layout::Unknown };
        Literal::Parts(vec![elements, (layout as u64).literal()])
    }

    fn add_containers(found: &mut Vec<Container>) {
        const { assert!(size_of::<Self>() >= 16 * (1 + N) + 8) };
        // SAFETY: in each of these, the caller has such an array, or room for one, and room for its elements.
        found.push(Container::new::<T>(
            [2 * N, 1],
            |this, words| unsafe {
                let array = &*this.cast::<Self>();
                words.copy_from_slice(
                    &[&[0; N], array.shape(), &[layout_of(array) as usize]].concat(),
                );
                array.len()
            },
            |this, target, _| unsafe {
                copy_out(&*this.cast::<Self>(), target.cast());
                Ok(())
            },
            |this, words, first, _| unsafe {
                let shape = &words[N..2 * N];
                let array = array_of::<T, N>(
                    shape.iter().copied(),
                    copied(
                        first.cast(),
                        shape.iter().fold(1, |len: usize, &extent| len.wrapping_mul(extent)),
                    )?,
                )?;
                this.cast::<Self>().write(array);
                Ok(())
            },
        ));
    }
}

// SAFETY: it is not plain, and goes as a row-major array and a layout.
unsafe impl<T: Value + Copy, const N: usize> Value for ArrayView<'_, T, Ix<N>>
where
    Ix<N>: Dimension,
{
    const CONTENTS: Contents = Contents { is_view: true, ..contents_of::<T>() };

    fn ty() -> Ty {
        type_of(T::ty(), N, Some(false), size_of::<Self>())
    }

    unsafe fn pass(this: *mut Self, _: Access, arguments: &mut Arguments) {
        // SAFETY: the caller's promise.
        let view = unsafe { &*this };
        arguments.ndarray(view, view.as_ptr(), true);
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        // SAFETY: only a plain call gets views, and their elements last until it has returned.
        unsafe { decoder.lent_view::<T, N>().0.raw_view().deref_into_view() }
    }

    fn literal(&self) -> Literal {
        Literal::Parts(Vec::new())
    }
}

// SAFETY: as above.
unsafe impl<T: Value + Copy, const N: usize> Value for ArrayViewMut<'_, T, Ix<N>>
where
    Ix<N>: Dimension,
{
    const CONTENTS: Contents = Contents { is_view: true, ..contents_of::<T>() };

    fn ty() -> Ty {
        type_of(T::ty(), N, Some(true), size_of::<Self>())
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        // SAFETY: the caller's promise.
        unsafe {
            match access {
                Access::Shared => ArrayView::pass(&mut (*this).view(), access, arguments),
                _ => arguments.mutable_view((*this).view_mut()),
            }
        }
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        // SAFETY: as for a shared view.
        unsafe { decoder.lent_view::<T, N>().0 }
    }

    fn literal(&self) -> Literal {
        Literal::Parts(Vec::new())
    }
}

/// A reference to an `ArrayRef` goes as one to a view.
macro_rules! array_references {
    ($($reference:ty => $view:ident, $make:ident, [$($borrow:tt)*];)*) => {$(
        // SAFETY: it goes as that.
        unsafe impl<'a, T: Value + Copy, const N: usize> Value for $reference
        where
            Ix<N>: Dimension,
        {
            const CONTENTS: Contents = Contents { is_reference: true, ..contents_of::<T>() };

            fn ty() -> Ty {
                <$($borrow)* $view<T, Ix<N>>>::ty()
            }

            unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
                // SAFETY: the caller's promise. It is borrowed mutably only if it may be written.
                unsafe {
                    match access {
                        Access::Shared => ArrayView::pass(&mut (*this).view(), access, arguments),
                        _ => $view::pass(&mut (*this).$make(), access, arguments),
                    }
                }
            }

            unsafe fn decode(decoder: &mut Decoder) -> Self {
                // SAFETY: the same contract.
                unsafe { <$($borrow)* $view<'a, T, Ix<N>>>::decode(decoder) }
            }

            fn literal(&self) -> Literal {
                Literal::Parts(Vec::new())
            }
        }
    )*};
}

array_references! {
    &'a ArrayRef<T, Ix<N>> => ArrayView, view, [&];
    &'a mut ArrayRef<T, Ix<N>> => ArrayViewMut, view_mut, [&mut];
}

// SAFETY: it is nothing but its lengths.
unsafe impl<const N: usize> Value for Ix<N>
where
    Self: Dimension,
{
    const CONTENTS: Contents = <[usize; N]>::CONTENTS;

    fn ty() -> Ty {
        const { assert!(size_of::<Self>() == size_of::<[usize; N]>()) };
        Ty::Record {
            adt: Some(&DIM),
            bytes: size_of::<Self>(),
            fields: vec![(0, <[usize; N]>::ty())],
        }
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        // SAFETY: the caller's promise, and it is nothing but the lengths.
        unsafe { <[usize; N]>::pass(this.cast(), access, arguments) }
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        // SAFETY: the caller's promise.
        dim_of(unsafe { <[usize; N]>::decode(decoder) })
    }

    fn literal(&self) -> Literal {
        (std::array::from_fn::<usize, N, _>(|axis| self[axis]),).literal()
    }
}

// SAFETY: it is not plain, and goes as the number of its kind and a text, which keeps it out of an `Array`.
unsafe impl Value for ShapeError {
    const CONTENTS: Contents = Contents::NOT_PLAIN;

    fn ty() -> Ty {
        Ty::of_fields(None, 0, vec![(0, u8::ty()), (0, Ty::Text)])
    }

    unsafe fn pass(this: *mut Self, _: Access, arguments: &mut Arguments) {
        // SAFETY: the caller's promise.
        arguments.frame.arguments.push(unsafe { &*this }.kind() as u64);
        arguments.absent::<&str>(Access::Shared);
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        use ErrorKind::{
            IncompatibleLayout, IncompatibleShape, OutOfBounds, Overflow, RangeLimited, Unsupported,
        };
        let number = decoder.scalar(Scalar::U8).bits();
        decoder.skip::<&str>();
        let kind = [IncompatibleShape, IncompatibleLayout, RangeLimited, OutOfBounds, Overflow]
            .into_iter()
            .find(|&kind| kind as u128 == number);
        Self::from_kind(kind.unwrap_or(Unsupported))
    }

    fn literal(&self) -> Literal {
        (self.kind() as u8, "").literal()
    }
}

foreign_value! {
    struct Axis(usize);
}
