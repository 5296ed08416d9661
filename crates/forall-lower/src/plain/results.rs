//! The vectors and arrays that a plain call returns.
//!
//! A call can give only scalars. So its result stays alive on the host's thread, and in each container's place comes a
//! tuple: a float, the address of its elements, and its length or its domain. The kernel makes room for the elements, and
//! a second call copies them. That one takes the float, so that a derivative sees the elements depend on the arguments.

use forall_ir::{Borrow, Constant, Op, PlainFunction, Scalar, Shared, Value};

use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Handle, Val};
use crate::{Literal, Ty, parts_of};

/// The type with that tuple for each container.
pub(super) fn stand_in(ty: &Ty) -> Ty {
    let tuple = |shape_words: usize| {
        let words = std::iter::repeat_n(Scalar::U64, 1 + shape_words);
        Ty::record(None, [Scalar::F32].into_iter().chain(words).map(Ty::Scalar).collect())
    };
    match ty {
        Ty::Vector(_) => tuple(1),
        Ty::Array { rank, .. } => tuple(2 * rank),
        _ => ty.with_children(&stand_in),
    }
}

/// A value of the type `ty`, as one of its `stand_in`.
pub(super) fn described(ty: &Ty, value: Literal) -> Literal {
    let each = |types: Vec<&Ty>, parts: Vec<Literal>| {
        types.into_iter().zip(parts).map(|(ty, part)| described(ty, part)).collect()
    };
    match value {
        _ if !ty.has_containers() => value,
        Literal::Array { address, domain } => {
            let words = [address]
                .into_iter()
                .chain(domain)
                .map(|word| Constant::of(Scalar::U64, word as i128));
            Literal::Parts([0_f32.into()].into_iter().chain(words).map(Literal::Scalar).collect())
        }
        Literal::Variant(number, fields) => {
            Literal::Variant(number, each(ty.children()[number].children(), fields))
        }
        Literal::Parts(parts) => Literal::Parts(each(parts_of(ty).expect("an aggregate").1, parts)),
        _ => unreachable!("no other value has containers"),
    }
}

/// The arguments of the second call.
#[derive(Default)]
struct Copies {
    arrays: Vec<Value>,
    /// For each array, where its elements are and how many bytes they have.
    sources: Vec<Value>,
    floats: Vec<Value>,
}

impl Lowerer<'_, '_> {
    pub(super) fn require_layout_of_contents(&self, ty: &Ty) -> Lowered<()> {
        match ty {
            Ty::Vector(element) | Ty::Array { element, .. } => self.require_layout(element),
            _ => ty
                .children()
                .into_iter()
                .try_for_each(|child| self.require_layout_of_contents(child)),
        }
    }

    /// Makes a value of the type `ty` from one of its `stand_in`, which the call of this name has just given.
    pub fn fetch_containers(&mut self, name: &str, ty: &Ty, value: Val) -> Lowered {
        let mut copies = Copies::default();
        let value = self.with_room(ty, value, &mut copies);
        let (count, fetch) = (copies.arrays.len(), self.session.library.fetch_returned);
        let run = move |words: &[u64], _: &mut [u64]| {
            fetch(&words[..count], &words[count..3 * count]);
            Ok(())
        };
        let borrows = (0..count).map(|_| Borrow { is_window: false, is_mutable: true }).collect();
        let function = PlainFunction { name: name.to_owned(), borrows, run: Box::new(run) };
        self.builder.effect(
            Op::Plain(Shared::new(function)),
            &[copies.arrays, copies.sources, copies.floats].concat(),
        );
        Ok(value)
    }

    fn with_room(&mut self, ty: &Ty, value: Val, copies: &mut Copies) -> Val {
        let (Ty::Vector(element) | Ty::Array { element, .. }) = ty else {
            let (Val::Group(kind, parts), Some((_, types))) = (&value, parts_of(ty)) else {
                return value;
            };
            let parts = types
                .into_iter()
                .zip(parts)
                .map(|(ty, part)| self.with_room(ty, part.clone(), copies));
            return Val::Group(*kind, parts.collect());
        };
        let words = value.leaves().expect("it is a tuple of scalars");
        let is_vector = matches!(ty, Ty::Vector(_));
        let domain =
            if is_vector { vec![self.builder.index(0), words[2]] } else { words[2..].to_vec() };
        let array =
            self.builder.value(Op::Allocate, &domain, element.array(domain.len() / 2).into());
        let handle = Handle::new(array, Ty::clone(element).into());
        let size = self.builder.index(element.bytes());
        let bytes = self.builder.product(&[&[size], &domain[domain.len() / 2..]].concat());
        copies.arrays.push(array);
        copies.sources.extend([words[1], bytes]);
        copies.floats.extend(element.has_floats().then_some(words[0]));
        if is_vector { Val::Slice(self.flattened(&handle)) } else { Val::Array(handle) }
    }
}
