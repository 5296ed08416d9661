//! Collects a call's arguments, and hands back what the kernel has changed and returned.

use forall_ir::{Constant, Scalar};
use forall_runtime::{ArrayWords, Buffer, Frame, push_scalar, take_scalar};
use smallvec::SmallVec;

use crate::private::Slot;
use crate::{Array, Device, Domain, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Owned,
    Shared,
    Mutable,
}

#[derive(Default)]
pub struct Arguments {
    pub(crate) frame: Frame,
    /// The device of the first array, and another if there is one.
    pub(crate) devices: [Option<Device>; 2],
    /// What the kernel may replace, with its place in the frame's arguments.
    lent: SmallVec<[(usize, Lent); 2]>,
}

enum Lent {
    Scalar { place: *mut u8, bytes: usize },
    Array { slot: u64, buffer: *mut Buffer, starts: *mut usize, extents: *mut usize, rank: usize },
}

impl Arguments {
    #[inline]
    pub(super) fn scalar(&mut self, value: Constant, place: *mut u8, access: Access) {
        if access == Access::Mutable {
            self.lent.push((
                self.frame.arguments.len(),
                Lent::Scalar { place, bytes: value.scalar().bytes() },
            ));
        }
        push_scalar(&mut self.frame.arguments, value);
    }

    /// # Safety
    /// As `Value::pass`.
    #[inline]
    pub(super) unsafe fn array<T, const N: usize>(
        &mut self,
        this: *mut Array<T, N>,
        access: Access,
    ) {
        // SAFETY: the caller's promise. The reference ends before the pointers below are made.
        let Array { buffer, domain, device, .. } = unsafe { &*this };
        match &mut self.devices {
            [Some(first), _] if first == device => {}
            [Some(_), free] | [free, _] => *free = Some(device.clone()),
        }
        let at = self.frame.arguments.len();
        let slot = self.frame.push_array(buffer.data(), &domain.start, &domain.shape);
        // SAFETY: the caller's promise. An owned array is not dropped, so its buffer can move.
        unsafe {
            let buffer = &raw mut (*this).buffer;
            let (starts, extents) =
                ((&raw mut (*this).domain.start).cast(), (&raw mut (*this).domain.shape).cast());
            match access {
                Access::Owned => self.frame.own(slot, buffer.read()),
                Access::Shared => {}
                Access::Mutable => {
                    self.lent.push((at, Lent::Array { slot, buffer, starts, extents, rank: N }))
                }
            }
        }
    }

    /// Gives each `&mut` argument what the kernel has last published for it.
    ///
    /// # Safety
    /// The arguments are still borrowed.
    #[inline]
    pub(crate) unsafe fn write_back(&mut self) {
        let frame = &mut self.frame;
        // Arrays may have changed places, so all that have moved go to the frame before any comes back.
        for &(at, ref lent) in &self.lent {
            match *lent {
                // SAFETY: the words start with the scalar's bytes, since hosts are little-endian.
                Lent::Scalar { place, bytes } => unsafe {
                    place.copy_from_nonoverlapping(frame.arguments[at..].as_ptr().cast(), bytes)
                },
                // SAFETY: the next loop fills the hole, and nothing between can fail.
                Lent::Array { slot, buffer, .. } if frame.arguments[at] != slot => {
                    frame.own(slot, unsafe { buffer.read() })
                }
                Lent::Array { .. } => {}
            }
        }
        for &(at, ref lent) in &self.lent {
            if let Lent::Array { slot, buffer, starts, extents, rank } = *lent
                && frame.arguments[at] != slot
            {
                let now = frame.take(frame.arguments[at]);
                let words = ArrayWords::take(&mut &frame.arguments[at..], rank);
                // SAFETY: the kernel has published an array of this type and domain.
                unsafe {
                    buffer.write(now);
                    starts.copy_from_nonoverlapping(words.starts.as_ptr().cast(), rank);
                    extents.copy_from_nonoverlapping(words.extents.as_ptr().cast(), rank);
                }
            }
        }
    }

    /// # Safety
    /// The kernel has returned an `R`.
    #[inline]
    pub(crate) unsafe fn result<R: Value>(&mut self, device: &Device) -> R {
        let words = std::mem::take(&mut self.frame.results);
        // SAFETY: the caller's promise.
        unsafe { R::decode(&mut Decoder { words: &words, owner: Some((&mut self.frame, device)) }) }
    }
}

/// Reads values off the front of some words.
pub struct Decoder<'a> {
    words: &'a [u64],
    /// Where arrays come from. A panic's message has none.
    owner: Option<(&'a mut Frame, &'a Device)>,
}

impl Decoder<'_> {
    /// Decodes the values of a panic's message with `render`.
    pub(crate) fn render(values: &[Constant], render: impl Fn(&mut Decoder) -> String) -> String {
        let mut words = SmallVec::new();
        values.iter().for_each(|&value| push_scalar(&mut words, value));
        render(&mut Decoder { words: &words, owner: None })
    }

    /// The next value of a panic's message.
    pub fn take<T: Value>(&mut self, _: Slot<T>) -> T {
        // SAFETY: the macro takes the values in the order, and of the types, in which it recorded them.
        unsafe { T::decode(self) }
    }

    #[inline]
    pub(super) fn scalar(&mut self, scalar: Scalar) -> Constant {
        take_scalar(&mut self.words, scalar)
    }

    pub(super) fn array<const N: usize>(&mut self) -> (Buffer, Domain<N>, &Device) {
        let words = ArrayWords::take(&mut self.words, N);
        let [start, shape] =
            [words.starts, words.extents].map(|list| std::array::from_fn(|k| list[k] as usize));
        let (frame, device) = self.owner.as_mut().expect("only results have arrays");
        (frame.take(words.slot), Domain { start, shape }, device)
    }
}
