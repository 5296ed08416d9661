//! Plain calls: the real Rust runs, on values that it rebuilds from the kernel's.

mod arguments;
mod pointers;
mod results;

use forall_ir::{Constant, Message, Op, PlainFunction, Scalar, Shared, Type, interned};

use crate::host::{assemble, flatten};
use crate::lowerer::{Lowered, Lowerer};
use crate::panics::located;
use crate::val::{Place, Val};
use crate::{Access, NEVER, Plain, PlainSignature, Ty, parts_of};
use arguments::{Passed, admit};

impl Lowerer<'_, '_> {
    /// `name` is for messages.
    pub fn plain_call(&mut self, name: &str, plain: Plain, args: Vec<Val>) -> Lowered {
        let signature = (plain.signature)();
        let mut types = signature.params.iter().chain([&signature.result]);
        self.refuse_hidden_halves(name, || types.any(Ty::has_halves))?;
        let mut passed = Passed::default();
        let refusal = |this: &Self, what: &str| {
            this.refusal(format!("`{name}` is no built-in and is not marked `#[kernel]`, so it is a plain call, which cannot {what}"))
        };
        let pointee = pointee(&signature).map_err(|what| refusal(self, what))?;
        let first = args.first().cloned();
        for (number, (ty, arg)) in signature.params.iter().zip(args).enumerate() {
            let is_kept = number == 0 && signature.keeps_receiver;
            // A receiver that comes borrowed is surely not moved, whatever its type says.
            let is_borrowed =
                is_kept && matches!(arg, Val::Ref { .. }) && !ty.any(&is_mutable_reference);
            let access = if is_borrowed { Access::Shared } else { Access::Owned };
            admit(ty, access, is_kept).map_err(|what| refusal(self, what))?;
            self.pass(ty, Place::Value(arg), access, is_kept, &mut passed)?;
        }

        // The kernel has no place for a text that lies in its own memory, or in a copy that ends with the call.
        let mut given =
            std::iter::once(&signature.result).chain(passed.changed.iter().map(|each| &each.1));
        if (passed.has_string || lends_bytes(&signature))
            && given.any(|ty| ty.any(&|ty| *ty == Ty::Text))
        {
            return Err(refusal(
                self,
                "give a `&str` where it borrows a `String` or bytes: return a `String`, or mark it",
            ));
        }
        let Passed { borrows, borrowed, words, changed, copies, ndarrays, .. } = passed;
        let result =
            if pointee.is_some() { Ty::Scalar(Scalar::U64) } else { signature.result.clone() };
        let (returned, result) = (result.clone(), results::stand_in(&result));
        let has_containers = returned.has_containers();
        if has_containers {
            self.require_serial()?;
            self.require_layout_of_contents(&returned)?;
        }
        let shape = returned.clone();
        let types: Vec<Ty> =
            std::iter::once(&result).chain(changed.iter().map(|each| &each.1)).cloned().collect();
        let mut scalars: Vec<Type> = Vec::new();
        types
            .iter()
            .for_each(|ty| flatten(ty, None, &mut |zero| scalars.push(zero.scalar().into())));
        let borrow_count = borrows.len();
        let function = interned(name);
        let run = move |words: &[u64], results: &mut [u64]| {
            let (addresses, words) = words.split_at(borrow_count);
            let mut returned = located(function, || (plain.run)(addresses, words))?;
            if has_containers {
                returned.value = results::described(&shape, returned.value);
            }
            let mut results = results.iter_mut();
            let mut write = |value: Constant| {
                let own = results.by_ref().take(value.scalar().bytes().div_ceil(8));
                own.zip([0, 64]).for_each(|(word, shift)| *word = (value.bits() >> shift) as u64);
            };
            let literals = std::iter::once(&returned.value).chain(&returned.changed);
            types
                .iter()
                .zip(literals)
                .for_each(|(ty, literal)| flatten(ty, Some(literal), &mut write));
            Ok(())
        };
        let starts = borrows.iter().scan(0, |next, borrow| {
            Some((borrow, std::mem::replace(next, *next + borrow.argument_count())))
        });
        let changed_arrays: Vec<_> =
            starts.filter(|each| each.0.is_mutable).map(|each| borrowed[each.1]).collect();
        let function = PlainFunction { name: name.to_owned(), borrows, run: Box::new(run) };
        let (op, args) = (Op::Plain(Shared::new(function)), [borrowed, words].concat());
        // A location has room for one name.
        let results = match changed_arrays[..] {
            [array] => self.writing(array, |builder| builder.emit(op, &args, &scalars)),
            _ => self.builder.emit(op, &args, &scalars),
        };

        if result.adt() == Some(&NEVER) {
            return self.fail(Message::fixed("a function has returned that cannot"), &[]);
        }
        let mut results = results.into_iter();
        let value = assemble(&result, &mut results);
        let value =
            if has_containers { self.fetch_containers(name, &returned, value)? } else { value };
        for (place, ty) in changed {
            self.write_back(&place, &ty, &mut results)?;
        }
        for (copy, original, len) in copies {
            match len {
                Some(len) => self.copy_items(&copy, &original, len)?,
                None => self.read(&copy).and_then(|value| self.write(&original, value))?,
            }
        }
        ndarrays.iter().try_for_each(|[original, copy]| self.assign_ndarray(original, copy))?;
        match pointee.zip(first) {
            Some(([whole, part], first)) => self.pointer_into(first, whole, part, value),
            None => Ok(value),
        }
    }

    /// The call has written any `Array`s and `Vec`s in the place itself.
    fn write_back(
        &mut self,
        place: &Place,
        ty: &Ty,
        results: &mut impl Iterator<Item = forall_ir::Value>,
    ) -> Lowered<()> {
        match parts_of(ty) {
            _ if !ty.has_containers() => self.write(place, assemble(ty, results)),
            Some((_, parts)) => parts.into_iter().enumerate().try_for_each(|(number, part)| {
                self.part(place.clone(), number)
                    .and_then(|place| self.write_back(&place, part, results))
            }),
            None => Ok(()),
        }
    }
}

/// A receiver may be borrowed, whatever its type says.
fn lends_bytes(signature: &PlainSignature) -> bool {
    let has_bytes = |ty: &Ty| ty.any(&|ty| matches!(ty, Ty::Scalar(Scalar::U8 | Scalar::I8)));
    let lends = |ty: &Ty| ty.any(&|ty| matches!(ty, Ty::Ref { target, .. } if has_bytes(target)));
    signature.keeps_receiver && has_bytes(&signature.params[0])
        || signature.params.iter().any(lends)
}

fn is_mutable_reference(ty: &Ty) -> bool {
    matches!(ty, Ty::Ref { mutable: true, .. })
}

/// If the result is a `&mut`, the types that the first parameter and the result point to. It fails with
/// what the call would need to do.
fn pointee(signature: &PlainSignature) -> Result<Option<[&Ty; 2]>, &'static str> {
    let mut first = signature.params.first().filter(|&ty| is_mutable_reference(ty));
    while let Some(Ty::Ref { target, .. }) = first {
        first = Some(target);
    }
    match (&signature.result, first) {
        (Ty::Ref { target, mutable: true }, Some(whole))
            if whole.is_plain() && target.is_plain() =>
        {
            Ok(Some([whole, target]))
        }
        (result, _) if result.any(&is_mutable_reference) => {
            Err("return a `&mut`, but to a part of its first argument, where that holds no `Array`")
        }
        (result, _)
            if result.has_hosted()
                || result.any(&|ty| {
                    matches!(ty, Ty::Slice(_))
                        || matches!(ty, Ty::Ref { .. }) && ty.has_containers()
                }) =>
        {
            Err("return a slice, a view, an `Arc`, or a reference to an array or a `Vec`")
        }
        _ => Ok(None),
    }
}
