//! Plain calls, and what they borrow.

use std::ops::Range;

use forall_ir::{Borrowed, Inst, PlainFunction};

use super::machine::{Machine, Step, internal};
use super::races::Touch;
use super::view::View;
use crate::{Words, call_rust, take_scalar, with_room_for_plain_calls, word_count};

impl<'f> Machine<'f> {
    /// Or anything else that `calls_rust`.
    pub fn plain_call(&mut self, inst: &'f Inst) -> Step {
        // Its effects must not come after a launch that has failed.
        self.settle()?;
        let mut arguments: Words =
            inst.borrows().map(|borrowed| self.lend(inst, &borrowed)).collect::<Step<_>>()?;
        arguments.extend(self.words(inst.unborrowed_args()));
        let values = &self.function.values;
        let count = inst.results.iter().map(|&result| word_count(values.ty(result))).sum();
        let mut results = Words::from_elem(0, count);
        let call = || call_rust(&inst.op, &self.frame.tape, &arguments, &mut results);
        with_room_for_plain_calls(call).and_then(|outcome| outcome).map_err(|fault| {
            PlainFunction::blame(fault, &inst.loc, self.nest.current().indices.clone())
        })?;
        let mut words = &results[..];
        for &result in &inst.results {
            self.put(result, take_scalar(&mut words, values.scalar(result)));
        }
        Ok(())
    }

    /// Makes the elements ready for the host, and gives the address of the first.
    fn lend(&self, inst: &'f Inst, borrowed: &Borrowed) -> Step<u64> {
        let Some(view) = self.view(borrowed.array) else {
            return Ok(0);
        };
        let count = view.element_count();
        let [first, len] = borrowed
            .window
            .map_or([0, count], |window| window.map(|part| self.scalar(part).bits() as usize));
        let end = first.checked_add(len).filter(|&end| end <= count);
        let end = end.ok_or_else(|| internal("lacks its check", inst))?;
        if self.is_watched(inst) {
            self.watch_elements(view, first..end, &Touch::of_borrow(inst, borrowed, &self.nest))?;
        }
        let size = view.ty.element_bytes;
        if let Some(mirror) = &view.mirror {
            (mirror.lend_bytes(first * size..end * size, borrowed.is_mutable))
                .map_err(|fault| fault.at(&inst.loc))?;
        }
        Ok(view.words().address + (first * size) as u64)
    }

    fn watch_elements(&self, view: &View<'f>, elements: Range<usize>, touch: &Touch<'f>) -> Step {
        let offsets: Vec<usize> = view.ty.fields.iter().flat_map(|field| field.offsets()).collect();
        for element in elements.take_while(|_| !offsets.is_empty()) {
            for offset in &offsets {
                let offset = element * view.ty.element_bytes + offset;
                self.watch(view, offset, touch.clone(), || view.indices_of(element))?;
            }
        }
        Ok(())
    }
}
