//! What a call does to the [halos](crate::array::halo) of its arrays.
//!
//! A reverse sweep opens its shadows. Any other call may take an open array only if all that it gives
//! are arrays over the same domain, which are then open too. So shadows can be added up before one last
//! `reverse_exchange`, but no number that lacks the halo's part gets out.

use std::ops::Range;

use forall_autodiff::Derivative;
use forall_lower::Ty;

use super::arguments::Arguments;
use crate::array::halo::{Halo, Widths, open_shadow};
use crate::program::Program;
use crate::{Array, Error, Result, Value};

/// An array among the arguments that has a halo.
pub struct Block {
    /// Its place in the frame's arguments.
    at: usize,
    starts: Vec<usize>,
    extents: Vec<usize>,
    widths: Widths,
    /// A shadow's is not looked for.
    is_open: Result<bool, Error>,
}

#[derive(Default)]
pub struct Halos {
    blocks: Vec<Block>,
    /// The places of each argument that has a shadow, and those of the shadow.
    pairs: Vec<[Range<usize>; 2]>,
    /// Whether what is being passed is a shadow or a seed.
    is_shadow: bool,
}

impl Halos {
    #[inline]
    pub(super) fn note<T: Value + Copy, const N: usize>(&mut self, at: usize, array: &Array<T, N>) {
        if array.halo.exists() {
            let is_open = if self.is_shadow { Ok(false) } else { array.is_open() };
            self.add(at, &array.domain.start, &array.domain.shape, array.halo.widths, is_open);
        }
    }

    #[cold]
    fn add(
        &mut self,
        at: usize,
        starts: &[usize],
        extents: &[usize],
        widths: Widths,
        is_open: Result<bool>,
    ) {
        let starts = starts.to_vec();
        let extents = extents.to_vec();
        self.blocks.push(Block { at, starts, extents, widths, is_open });
    }
}

impl Arguments {
    /// Has `add` pass the shadow of the argument that starts at the place `primal`.
    pub(crate) fn add_shadow(&mut self, primal: usize, add: impl FnOnce(&mut Self)) {
        let start = self.frame.arguments.len();
        self.halos.is_shadow = true;
        add(self);
        self.halos.is_shadow = false;
        if !self.halos.blocks.is_empty() {
            let end = self.frame.arguments.len();
            self.halos.pairs.push([primal..end, start..end]);
        }
    }

    /// Marks the arrays that `program` is about to write, or refuses it.
    ///
    /// # Safety
    /// The arguments are still borrowed.
    #[inline]
    pub(crate) unsafe fn pass_halos_on(&mut self, program: &Program) -> Result<()> {
        // SAFETY: the same contract.
        if self.halos.blocks.is_empty() { Ok(()) } else { unsafe { self.mark_halos(program) } }
    }

    /// # Safety
    /// As `pass_halos_on`.
    #[cold]
    unsafe fn mark_halos(&mut self, program: &Program) -> Result<()> {
        let Halos { blocks, pairs, .. } = &self.halos;
        let mut open = Vec::new();
        for block in blocks {
            open.extend(block.is_open.clone()?.then_some(block));
        }
        // SAFETY: the caller's promise.
        let written: Vec<_> = unsafe { self.lent_arrays() }.collect();
        let covers =
            |block: &Block, domain: [&[usize]; 2]| domain == [&block.starts, &block.extents];
        if let Some(first) = open.first()
            && !(gives_only_arrays(program) && written.iter().all(|each| covers(first, each.1)))
        {
            return Err(open_shadow());
        }
        let reverses = program.derivative.as_ref().is_some_and(|derivative| {
            matches!(derivative.kind, Derivative::Grad | Derivative::Reverse | Derivative::Hvp)
        });
        for (at, domain, halo) in written {
            // SAFETY: the call has borrowed the array mutably, and nothing else refers to this field.
            let halo = unsafe { &mut *halo };
            let pair = pairs.iter().find(|[_, shadow]| shadow.contains(&at));
            let mut alike = blocks.iter().filter(|block| covers(block, domain));
            match (pair, open.first()) {
                (Some([both, _]), _) if reverses => {
                    if let Some(block) = alike.find(|block| both.contains(&block.at)) {
                        *halo = Halo::open(block.widths);
                    }
                }
                (_, Some(block)) => *halo = Halo::open(block.widths),
                _ if halo.exists() || program.derivative.is_some() => {}
                _ => halo.widths = alike.next().map_or(halo.widths, |block| block.widths),
            }
        }
        Ok(())
    }
}

/// Whether it returns nothing, and has nothing else behind a `&mut` than `Array`s.
fn gives_only_arrays(program: &Program) -> bool {
    fn writes_only_arrays(ty: &Ty, is_mutable: bool) -> bool {
        match ty {
            Ty::Array { .. } => true,
            Ty::Ref { target, mutable } => writes_only_arrays(target, *mutable),
            Ty::Scalar(_) | Ty::Domain(_) | Ty::Text | Ty::Vector(_) => !is_mutable,
            _ => ty.children().into_iter().all(|part| writes_only_arrays(part, is_mutable)),
        }
    }
    let mut types = Vec::new();
    (program.add_types)(&mut types);
    program.derivative.is_none()
        && matches!((program.result)(), Ty::Record { bytes: 0, .. })
        && types.iter().all(|ty| writes_only_arrays(ty, false))
}
