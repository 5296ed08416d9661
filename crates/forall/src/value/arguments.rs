//! Collects a call's arguments, and hands back what the kernel has changed and returned.

use std::sync::Arc;

use forall_ir::{Constant, Fault, Scalar};
use forall_lower::{Access, Ty, lies_in_memory, parts_of, text};
use forall_runtime::{ArrayWords, Buffer, Frame, Loan, Visit, push_scalar};
use smallvec::SmallVec;

use super::Decoder;
use super::halos::Halos;
use super::hosted::Objects;
use super::pools::Findings;
use super::texts::{Departed, Recorded};
use super::vectors::LentVector;
use crate::array::halo::Halo;
use crate::{Array, Device, Value};

#[derive(Default)]
pub struct Arguments {
    pub(crate) frame: Frame,
    /// The device of the first array, and another if there is one.
    pub(crate) devices: [Option<Device>; 2],
    /// What the kernel may replace, with its place in the frame's arguments.
    lent: SmallVec<[(usize, Lent); 2]>,
    pub(super) vectors: Vec<LentVector>,
    #[cfg(feature = "ndarray")]
    pub(super) ndarrays: Vec<super::ndarray::LentNdarray>,
    #[cfg(feature = "ndarray")]
    pub(crate) strided: Vec<super::strides::StridedArray>,
    pub(super) collections: Vec<super::collections::LentCollection>,
    pub(crate) findings: Findings,
    /// The memory of the vectors that have been replaced.
    retired: Vec<Buffer>,
    /// Why a vector could not be copied in or out.
    pub(crate) failure: Option<Fault>,
    /// Those of borrowed arrays, each with the place of the array's address in the frame's arguments.
    loans: Vec<(usize, Arc<Loan>)>,
    /// The texts on the tape that are not among the arguments.
    departed: Vec<Departed>,
    pub(super) halos: Halos,
    pub(crate) objects: Objects,
    /// For a derivative: the position and the address of each float that is behind a `&`.
    pub(crate) borrowed_floats: Option<Vec<(usize, usize)>>,
}

enum Lent {
    Scalar {
        place: *mut u8,
        bytes: usize,
    },
    Array {
        slot: u64,
        buffer: *mut Buffer,
        starts: *mut usize,
        extents: *mut usize,
        rank: usize,
        halo: *mut Halo,
    },
}

impl Arguments {
    #[inline]
    pub(super) fn scalar(&mut self, value: Constant, place: *mut u8, access: Access) {
        if access == Access::Mutable {
            self.lent.push((
                self.frame.arguments.len(),
                Lent::Scalar { place, bytes: value.scalar().bytes() },
            ));
        } else if access == Access::Shared
            && value.scalar().is_float()
            && let Some(floats) = &mut self.borrowed_floats
        {
            floats.push((self.frame.arguments.len(), place.addr()));
        }
        push_scalar(&mut self.frame.arguments, value);
    }

    pub(super) fn text(&mut self, text: &str) {
        self.frame.arguments.extend(text::words_of(text));
        self.findings.texts.push(text);
    }

    /// What a tape must keep of the texts.
    ///
    /// # Safety
    /// The arguments are still borrowed.
    pub(crate) unsafe fn record_texts(&self) -> Vec<Recorded> {
        // SAFETY: the caller's promise.
        self.findings.texts.iter().map(|&text| Recorded::new(unsafe { &*text })).collect()
    }

    /// Takes over the texts of a tape.
    ///
    /// # Safety
    /// The arguments are still borrowed.
    pub(crate) unsafe fn adopt_texts(&mut self, mut recorded: Vec<Recorded>) {
        // SAFETY: the caller's promise.
        recorded
            .retain(|old| !self.findings.texts.iter().any(|&text| old.is_still(unsafe { &*text })));
        self.departed.extend(recorded.into_iter().map(Recorded::depart));
    }

    /// # Safety
    /// As `Value::pass`.
    #[inline]
    pub(super) unsafe fn array<T: Value + Copy, const N: usize>(
        &mut self,
        this: *mut Array<T, N>,
        access: Access,
    ) {
        // SAFETY: the caller's promise. The reference ends before the pointers below are made.
        let array @ Array { buffer, domain, device, .. } = unsafe { &*this };
        self.note_device(device);
        let at = self.frame.arguments.len();
        self.halos.note(at, array);
        let slot = self.frame.push_array(buffer.unsettled_data(), &domain.start, &domain.shape);
        if let Some(loan) = buffer.loan() {
            self.note_loan(at, loan, access);
        }
        if let Some(mirror) = buffer.mirror().filter(|_| access != Access::Owned) {
            self.frame.lend_mirror(slot, mirror);
        }
        // SAFETY: the caller's promise. An owned array is not dropped, so its buffer can move.
        unsafe {
            let buffer = &raw mut (*this).buffer;
            let (starts, extents) =
                ((&raw mut (*this).domain.start).cast(), (&raw mut (*this).domain.shape).cast());
            match access {
                Access::Owned => {
                    let mut buffer = buffer.read();
                    (&raw mut (*this).halo).drop_in_place();
                    buffer.end_edition();
                    self.frame.own(slot, buffer);
                }
                Access::Shared => self.frame.note_edition(&*buffer),
                Access::Mutable => {
                    (*buffer).end_edition();
                    let halo = &raw mut (*this).halo;
                    self.lent
                        .push((at, Lent::Array { slot, buffer, starts, extents, rank: N, halo }))
                }
            }
        }
    }

    /// The place, the starts and extents, and the halo of each array that is borrowed mutably.
    ///
    /// # Safety
    /// The arguments are still borrowed.
    pub(super) unsafe fn lent_arrays(
        &self,
    ) -> impl Iterator<Item = (usize, [&[usize]; 2], *mut Halo)> {
        self.lent.iter().filter_map(|(at, lent)| {
            let &Lent::Array { starts, extents, rank, halo, .. } = lent else { return None };
            // SAFETY: the caller's promise.
            Some((
                *at,
                [starts, extents].map(|axes| unsafe { std::slice::from_raw_parts(axes, rank) }),
                halo,
            ))
        })
    }

    #[cold]
    fn note_loan(&mut self, at: usize, loan: &Arc<Loan>, access: Access) {
        match access {
            // A tape may keep it, with its address.
            Access::Owned => loan.settle(),
            Access::Shared | Access::Mutable => self.loans.push((at + 1, loan.clone())),
        }
    }

    #[inline]
    pub(crate) fn has_loans(&self) -> bool {
        !self.loans.is_empty()
    }

    /// Points the frame to where the arrays that are on loan have their contents, while the visits last.
    #[cold]
    pub(crate) fn visit_lenders(&mut self) -> Vec<Visit> {
        let visit = |(at, loan): &(usize, Arc<Loan>)| {
            loan.visit().inspect(|visit| self.frame.arguments[*at] = visit.address())
        };
        self.loans.iter().filter_map(visit).collect()
    }

    #[inline]
    pub(super) fn note_device(&mut self, device: &Device) {
        match &mut self.devices {
            [Some(first), _] if first == device => {}
            [Some(_), free] | [free, _] => *free = Some(device.clone()),
        }
    }

    /// The device of the first array that `add` passes.
    pub(crate) fn device_of(&mut self, add: impl FnOnce(&mut Self)) -> Option<Device> {
        let earlier = std::mem::take(&mut self.devices);
        add(self);
        let own = std::mem::replace(&mut self.devices, earlier);
        own.iter().flatten().for_each(|device| self.note_device(device));
        own[0].clone()
    }

    /// Passes an enum as it lies in memory, if it `lies_in_memory`, and says whether it has.
    pub fn enum_in_place<T: Value>(&mut self, this: *mut T, access: Access) -> bool {
        // Only the second test needs the type, which takes time to build.
        let is_in_place = T::CONTENTS.is_plain
            && (access == Access::Mutable
                || T::CONTENTS.has_list && lies_in_memory(&T::ty(), access));
        if is_in_place {
            self.frame.push_array(this.cast(), &[], &[]);
        }
        is_in_place
    }

    pub fn variant(&mut self, number: usize) {
        push_scalar(&mut self.frame.arguments, Constant::of(Scalar::U32, number as i128));
    }

    /// Passes zeros for a field of a variant that the value is not.
    pub fn absent<T: Value>(&mut self, access: Access) {
        self.zeros(&T::ty(), access);
    }

    fn zeros(&mut self, ty: &Ty, access: Access) {
        match ty {
            &Ty::Scalar(scalar) => push_scalar(&mut self.frame.arguments, Constant::of(scalar, 0)),
            &Ty::Array { rank, .. } => {
                self.owned(Buffer::from_vec(Vec::<u128>::new()), &vec![0; rank])
            }
            Ty::Slice(element) | Ty::Vector(element) => {
                self.owned(Buffer::from_vec(Vec::<u128>::new()), &[0]);
                self.frame.arguments.extend(matches!(ty, Ty::Vector(_)).then_some(0));
                element
                    .pools()
                    .into_iter()
                    .for_each(|pool| self.zeros(&Ty::Vector(Box::new(pool.clone())), access));
            }
            _ if lies_in_memory(ty, access) => {
                self.owned(Buffer::from_vec(vec![0_u128; ty.bytes().div_ceil(16)]), &[])
            }
            Ty::Hosted(_, inner) => self.zeros(inner, Access::Shared),
            Ty::Ref { target, mutable } => self.zeros(target, access.through(*mutable)),
            _ => parts_of(ty)
                .expect("an aggregate")
                .1
                .into_iter()
                .for_each(|part| self.zeros(part, access)),
        }
    }

    /// Passes an array that starts at 0, and lives only for the call.
    pub(super) fn owned(&mut self, buffer: Buffer, extents: &[usize]) {
        let slot = self.frame.push_array(buffer.data(), &vec![0; extents.len()], extents);
        self.frame.own(slot, buffer);
    }

    /// Gives each `&mut` argument what the kernel has last published for it.
    ///
    /// # Safety
    /// The arguments are still borrowed.
    #[inline]
    pub(crate) unsafe fn write_back(&mut self, device: &Device) {
        let frame = &mut self.frame;
        for vector in &self.vectors {
            // SAFETY: the caller's promise, and no old memory is freed yet.
            match unsafe { vector.write_back(frame, device) } {
                Ok(old) => self.retired.extend(old),
                Err(fault) => self.failure = Some(fault),
            }
        }
        #[cfg(feature = "ndarray")]
        // SAFETY: the caller's promise, and each has the functions for its type.
        unsafe {
            self.ndarrays.iter().for_each(|lent| (lent.give_up)(lent, frame));
            let faults =
                self.ndarrays.iter().filter_map(|lent| (lent.write_back)(lent, frame).err());
            self.failure = faults.last().or(self.failure.take());
        }
        // Arrays may have changed places, so all that have moved go to the frame before any comes back.
        for &(at, ref lent) in &self.lent {
            match *lent {
                // SAFETY: the words start with the scalar's bytes, since hosts are little-endian.
                Lent::Scalar { place, bytes } => unsafe {
                    place.copy_from_nonoverlapping(frame.arguments[at..].as_ptr().cast(), bytes)
                },
                Lent::Array { slot, buffer, .. } if frame.arguments[at] != slot => {
                    // SAFETY: the next loop fills the hole, and nothing between can fail.
                    frame.own(slot, unsafe { buffer.read() });
                }
                Lent::Array { .. } => {}
            }
        }
        for &(at, ref lent) in &self.lent {
            if let Lent::Array { slot, buffer, starts, extents, rank, .. } = *lent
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
        // SAFETY: the caller's promise.
        self.collections.iter().for_each(|collection| unsafe { collection.write_back() });
    }

    /// # Safety
    /// The kernel has returned an `R`.
    #[inline]
    pub(crate) unsafe fn result<R: Value>(&mut self, device: &Device) -> R {
        let words = std::mem::take(&mut self.frame.results);
        // SAFETY: the caller's promise.
        unsafe {
            R::decode(&mut Decoder::of_results(&words, &mut self.frame, device, &mut self.failure))
        }
    }
}
