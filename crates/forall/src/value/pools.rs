//! Elements that hold `Vec`s, `Array`s or ndarrays cross as copies, with the contents of those in pools.
//!
//! `forall_lower`'s `vectors::nested` has the format. A packed element has the layout of its `Ty`, which is Rust's unless
//! that `is_spread`. Each descriptor takes the first bytes of its container.

use std::alloc::Layout;

use forall_ir::{Fault, FaultKind};
use forall_lower::Ty;
use forall_runtime::{ArrayWords, Buffer, Frame, byte_size};
use smallvec::SmallVec;

use super::vectors::copied;
use crate::{Array, Device, Domain, Value};

/// What packing needs to know of a type.
pub struct Element {
    bytes: usize,
    align: usize,
    has_floats: bool,
    containers: Vec<Container>,
    spreading: Option<Spreading>,
}

/// For a type that `is_spread`.
struct Spreading {
    ty: Ty,
    /// The size and the alignment that it has in Rust.
    layout: Layout,
    spread: unsafe fn(*const u8, &Ty, *mut u8, &mut Findings),
    gather: unsafe fn(*mut u8, &Ty, *const u8),
}

/// Where a container lies in an element.
#[derive(Clone, Default)]
struct Site {
    offset: usize,
    /// The offset of each enum around it, and the variant that has it.
    variants: Vec<(usize, u32)>,
}

/// By `Ty::pools`, for a part at this site. A container has several if it is inside a fixed-size array.
fn sites(ty: &Ty, site: &Site) -> Vec<Vec<Site>> {
    let shifted = |distance: usize| Site { offset: site.offset + distance, ..site.clone() };
    match ty {
        Ty::Vector(_) | Ty::Array { .. } => vec![vec![site.clone()]],
        _ if !ty.has_containers() => Vec::new(),
        Ty::Record { fields, .. } => {
            fields.iter().flat_map(|(offset, field)| sites(field, &shifted(*offset))).collect()
        }
        Ty::Enum(each) => {
            let within = |number: u32| Site {
                variants: [&site.variants[..], &[(site.offset, number)]].concat(),
                ..*site
            };
            (0..)
                .zip(&each.variants)
                .flat_map(|(number, variant)| sites(variant, &within(number)))
                .collect()
        }
        Ty::List(element, len) => {
            let mut all = vec![Vec::new(); element.pools().len()];
            for k in 0..*len {
                all.iter_mut()
                    .zip(sites(element, &shifted(k * element.bytes())))
                    .for_each(|(all, own)| all.extend(own));
            }
            all
        }
        _ => Vec::new(),
    }
}

/// A field of a type that is a `Vec` or an `Array`.
pub struct Container {
    sites: Vec<Site>,
    element: Element,
    /// How many words of a descriptor follow the offset and the capacity: its shape, and then others.
    words: [usize; 2],
    measure: Measure,
    copy_out: CopyOut,
    build: Build,
}

/// Writes those words, and gives the number of elements.
type Measure = unsafe fn(*const u8, &mut [usize]) -> usize;
type CopyOut = unsafe fn(*const u8, *mut u8, &mut Findings) -> Result<(), Fault>;
/// Writes a container with those words, which takes over the elements.
type Build = unsafe fn(*mut u8, &[usize], *const u8, &Device) -> Result<(), Fault>;

/// What packing has met.
#[derive(Default)]
pub struct Findings {
    pub devices: Vec<Device>,
    /// Those of the containers with floats, in which a shadow must agree with its argument.
    pub shapes: Vec<usize>,
    /// All among the arguments, in elements or not.
    pub texts: SmallVec<[*const str; 2]>,
}

/// Elements as a kernel takes them.
pub struct Pool {
    pub buffer: Buffer,
    pub len: usize,
}

impl Container {
    #[cfg(feature = "ndarray")]
    pub(super) fn new<T: Value>(
        words: [usize; 2],
        measure: Measure,
        copy_out: CopyOut,
        build: Build,
    ) -> Self {
        Self { sites: Vec::new(), element: Element::of::<T>(), words, measure, copy_out, build }
    }

    fn blank_descriptor(&self) -> Vec<usize> {
        vec![0; 2 + self.words[0] + self.words[1]]
    }

    pub(super) fn vector<T: Value>() -> Self {
        Self {
            sites: Vec::new(),
            element: Element::of::<T>(),
            words: [1, 0],
            measure: |this, shape| {
                // SAFETY: here and below, the caller has a `Vec<T>`, or room for one, and room for its elements.
                shape[0] = unsafe { &*this.cast::<Vec<T>>() }.len();
                shape[0]
            },
            // SAFETY: as above.
            copy_out: |this, target, _| unsafe {
                let vector = &*this.cast::<Vec<T>>();
                target.cast::<T>().copy_from_nonoverlapping(vector.as_ptr(), vector.len());
                Ok(())
            },
            // SAFETY: as above.
            build: |this, shape, first, _| unsafe {
                copied(first.cast::<T>(), shape[0])
                    .map(|vector| this.cast::<Vec<T>>().write(vector))
            },
        }
    }

    pub(super) fn array<T: Value + Copy, const N: usize>() -> Self {
        const { assert!(size_of::<Array<T, N>>() >= 16 * (1 + N)) };
        Self {
            sites: Vec::new(),
            element: Element::of::<T>(),
            words: [2 * N, 0],
            measure: |this, shape| {
                // SAFETY: here and below, the caller has an `Array<T, N>`, or room for one, and room for its elements.
                let array = unsafe { &*this.cast::<Array<T, N>>() };
                shape.copy_from_slice([array.domain.start, array.domain.shape].as_flattened());
                array.len()
            },
            // SAFETY: as above.
            copy_out: |this, target, findings| unsafe {
                let array = &*this.cast::<Array<T, N>>();
                if array.halo.exists() || array.buffer.loan().is_some() {
                    let message = "an `Array` in a slice or a `Vec` cannot have a halo or borrow its memory: pass it by itself";
                    return Err(Fault::new(FaultKind::Unsupported, message));
                }
                if findings.devices.last() != Some(&array.device) {
                    findings.devices.push(array.device.clone());
                }
                array.copy_to(target.cast())
            },
            // SAFETY: as above.
            build: |this, shape, first, device| unsafe {
                let [start, shape] =
                    [0, N].map(|from| std::array::from_fn(|axis| shape[from + axis]));
                let bytes = byte_size(size_of::<T>(), &shape)?;
                let buffer = match device.memory() {
                    Some(memory) => Buffer::uploaded(memory, first, bytes)?,
                    None => Buffer::copy_for(align_of::<T>(), first, bytes)?,
                };
                this.cast::<Array<T, N>>().write(Array::from_parts(
                    buffer,
                    Domain { start, shape },
                    device,
                ));
                Ok(())
            },
        }
    }
}

impl Element {
    pub(super) fn of<T: Value>() -> Self {
        let mut containers = Vec::new();
        T::add_containers(&mut containers);
        let ty = T::ty();
        // Lowering refuses a type without a size, so its containers need no place.
        let sites = if ty.has_size() { sites(&ty, &Site::default()) } else { Vec::new() };
        containers.iter_mut().zip(sites).for_each(|(container, sites)| container.sites = sites);
        let has_floats = ty.has_floats();
        let (bytes, align) = if ty.is_spread() {
            (ty.bytes(), align_of::<u128>())
        } else {
            (size_of::<T>(), align_of::<T>())
        };
        let spreading = ty.is_spread().then(|| Spreading {
            ty,
            layout: Layout::new::<T>(),
            // SAFETY: here and below, the caller has a `T`, or room for one, and the same in the other layout.
            spread: |this, ty, target, findings| unsafe {
                (*this.cast::<T>()).spread(ty, target, findings)
            },
            // SAFETY: as above.
            gather: |this, ty, source| unsafe { this.cast::<T>().write(T::gather(ty, source)) },
        });
        Self { bytes, align, has_floats, containers, spreading }
    }

    /// The size and the alignment of one in Rust.
    fn in_rust(&self) -> (usize, usize) {
        self.spreading
            .as_ref()
            .map_or((self.bytes, self.align), |each| (each.layout.size(), each.layout.align()))
    }

    /// The pools that follow a table of these.
    pub(super) fn pool_count(&self) -> usize {
        self.containers.iter().map(|container| 1 + container.element.pool_count()).sum()
    }

    /// The places of one field's containers, but for those in variants that the values are not.
    ///
    /// # Safety
    /// There are `len` values at `first`, in the layout of the `Ty`.
    unsafe fn places(
        &self,
        container: &Container,
        first: *mut u8,
        len: usize,
    ) -> impl Iterator<Item = *mut u8> {
        (0..len).flat_map(move |k| {
            let element = first.wrapping_add(k * self.bytes);
            // SAFETY: the caller's promise.
            let has = move |&(tag, variant): &(usize, u32)| unsafe { element.add(tag).cast::<u32>().read() } == variant;
            let sites = container.sites.iter().filter(move |site| site.variants.iter().all(has));
            sites.map(move |site| element.wrapping_add(site.offset))
        })
    }

    /// Gives a copy of the elements, and then their pools.
    ///
    /// # Safety
    /// There are `len` values of this type at `first`.
    pub(super) unsafe fn pack(
        &self,
        first: *const u8,
        len: usize,
        findings: &mut Findings,
    ) -> Result<Vec<Pool>, Fault> {
        let mut pools = Vec::new();
        // SAFETY: the caller's promise.
        unsafe {
            let buffer = Buffer::copy_for(self.in_rust().1, first, len * self.in_rust().0)?;
            self.pack_copy(Pool { buffer, len }, &mut pools, findings).map(|()| pools)
        }
    }

    /// # Safety
    /// `table` has the bytes of values of this type, which are still alive.
    unsafe fn pack_copy(
        &self,
        mut table: Pool,
        pools: &mut Vec<Pool>,
        findings: &mut Findings,
    ) -> Result<(), Fault> {
        if let Some(Spreading { ty, layout, spread, .. }) = &self.spreading {
            let buffer = Buffer::zeroed_for(self.align, byte_size(self.bytes, &[table.len])?)?;
            for k in 0..table.len {
                // SAFETY: the caller's promise, and the buffer has room.
                unsafe {
                    spread(
                        table.buffer.data().add(k * layout.size()),
                        ty,
                        buffer.data().add(k * self.bytes),
                        findings,
                    )
                };
            }
            table.buffer = buffer;
        }
        let (first, count) = (table.buffer.data(), table.len);
        pools.push(table);
        for container in &self.containers {
            let (element, mut words) = (&container.element, container.blank_descriptor());
            // SAFETY: each place has a container until its descriptor, which is no larger, is written. The pool has room for all.
            unsafe {
                let lens = self
                    .places(container, first, count)
                    .map(|place| (container.measure)(place, &mut words[2..]));
                let (len, (bytes, align)) =
                    (lens.fold(0, usize::saturating_add), element.in_rust());
                let buffer = Buffer::uninitialized_for(align, byte_size(bytes, &[len])?)?;
                for place in self.places(container, first, count) {
                    (words[0], words[1]) =
                        (words[0] + words[1], (container.measure)(place, &mut words[2..]));
                    (container.copy_out)(place, buffer.data().add(words[0] * bytes), findings)?;
                    place.cast::<usize>().copy_from_nonoverlapping(words.as_ptr(), words.len());
                    findings.shapes.extend(
                        words[2..][..container.words[0]].iter().filter(|_| element.has_floats),
                    );
                }
                element.pack_copy(Pool { buffer, len }, pools, findings)?;
            }
        }
        Ok(())
    }

    /// The values that a table stands for, whose pools are the next of the `words`.
    ///
    /// # Safety
    /// This is the element of `T`, and the arrays are the frame's, as a kernel has left them.
    pub(super) unsafe fn unpack<T>(
        &self,
        (table, len): (ArrayWords, usize),
        words: &mut &[u64],
        frame: &Frame,
        device: &Device,
    ) -> Result<Vec<T>, Fault> {
        let (mut own, rest) = words.split_at(self.pool_count() * WORDS_OF_A_POOL);
        *words = rest;
        frame.fetch(table.slot)?;
        let mut addresses = Vec::new();
        while !own.is_empty() {
            let pool = take_vector(&mut own).0;
            addresses.push(frame.fetch(pool.slot).map(|()| address_of(pool))?);
        }
        // SAFETY: the caller's promise. What is built before a failure is only leaked.
        unsafe {
            let buffer = self.rebuilt(address_of(table), len, &addresses, device)?;
            copied(buffer.data().cast(), len)
        }
    }

    /// A copy in Rust's layout, in which containers have taken the places of the descriptors.
    ///
    /// # Safety
    /// There are `len` packed values at `first`, with their pools at these addresses.
    unsafe fn rebuilt(
        &self,
        first: *const u8,
        len: usize,
        mut pools: &[*const u8],
        device: &Device,
    ) -> Result<Buffer, Fault> {
        // SAFETY: the caller's promise. Each descriptor names elements of its pool that the kernel has written.
        unsafe {
            let buffer = Buffer::copy_for(self.align, first, len * self.bytes)?;
            for container in &self.containers {
                let (element, mut words) = (&container.element, container.blank_descriptor());
                let own = pools.split_off(..1 + element.pool_count()).expect("each has its pools");
                for place in self.places(container, buffer.data(), len) {
                    words.as_mut_ptr().copy_from_nonoverlapping(place.cast::<usize>(), words.len());
                    let contents = own[0].wrapping_add(words[0] * element.bytes);
                    let inner = (own.len() > 1 || element.spreading.is_some())
                        .then(|| element.rebuilt(contents, words[2], &own[1..], device))
                        .transpose()?;
                    (container.build)(
                        place,
                        &words[2..],
                        inner.as_ref().map_or(contents, |inner| inner.data()),
                        device,
                    )?;
                }
            }
            let Some(Spreading { ty, layout, gather, .. }) = &self.spreading else {
                return Ok(buffer);
            };
            let values = Buffer::uninitialized_for(layout.align(), len * layout.size())?;
            (0..len).for_each(|k| {
                gather(values.data().add(k * layout.size()), ty, buffer.data().add(k * self.bytes))
            });
            Ok(values)
        }
    }
}

pub const WORDS_OF_A_POOL: usize = 5;

/// Reads an array and a length off the front of `words`.
pub fn take_vector<'w>(words: &mut &'w [u64]) -> (ArrayWords<'w>, usize) {
    (ArrayWords::take(words, 1), *words.split_off_first().expect("a length") as usize)
}

pub fn address_of(array: ArrayWords) -> *const u8 {
    std::ptr::with_exposed_provenance(array.address as usize)
}
