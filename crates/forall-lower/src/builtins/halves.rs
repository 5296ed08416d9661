//! The conversions that the mirrors of `half`'s types are made of, and where a derivative cannot follow those types.
//!
//! A 16-bit float is a struct of its bits. `forall-ir`'s `passes::half_slopes` follows those inside a kernel, so they are
//! refused where they would leave it, or have a shadow that it does not reach.

use forall_ir::{HalfFormat, HalfOp};

use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{Adt, Ty};

/// Where `forall` has the mirrors.
const MODULE: &str = "forall::crates::half::";

impl Adt {
    pub(crate) fn half_format(&self) -> Option<HalfFormat> {
        match self.impls.origin?.strip_prefix(MODULE)?.split("::").next()? {
            "binary16" => Some(HalfFormat::F16),
            "bfloat16" => Some(HalfFormat::Bf16),
            _ => None,
        }
    }
}

impl Ty {
    pub(crate) fn has_halves(&self) -> bool {
        self.any(&|ty| ty.adt().is_some_and(|adt| adt.half_format().is_some()))
    }

    /// For each format that this element has, the numbers of those of its `fields`.
    pub(crate) fn half_fields(&self) -> Vec<(HalfFormat, Vec<usize>)> {
        let formats = self.field_formats();
        let of_format = |format| {
            let fields = Vec::from_iter((0..formats.len()).filter(|&k| formats[k] == Some(format)));
            (!fields.is_empty()).then_some((format, fields))
        };
        [HalfFormat::F16, HalfFormat::Bf16].into_iter().filter_map(of_format).collect()
    }

    fn field_formats(&self) -> Vec<Option<HalfFormat>> {
        match self {
            _ if let Some(format) = self.adt().and_then(Adt::half_format) => vec![Some(format)],
            Self::Record { .. } | Self::List(..) => {
                self.children().into_iter().flat_map(Self::field_formats).collect()
            }
            _ => vec![None; self.fields().len()],
        }
    }
}

impl Kind {
    fn is_half(self) -> bool {
        matches!(self, Self::Struct(adt) if adt.half_format().is_some())
    }
}

impl Val {
    /// It looks behind references, and at the elements of arrays.
    pub(crate) fn has_halves(&self) -> bool {
        match self {
            Self::Group(kind, parts) => kind.is_half() || parts.iter().any(Self::has_halves),
            Self::Repeat(element, _) => element.has_halves(),
            Self::Array(handle) => handle.element.has_halves(),
            Self::Slice(slice) => slice.row.ty.has_halves(),
            Self::Stored(memory) => memory.ty.has_halves(),
            Self::Ref { place, .. } => place.has_halves(),
            Self::Scalar(_) | Self::Callable(_) | Self::Iterator(_) | Self::Absent => false,
        }
    }
}

impl Place {
    fn has_halves(&self) -> bool {
        match self {
            Self::Value(value) => value.has_halves(),
            Self::Cell(cell) => cell.element.as_ref().is_some_and(|element| element.has_halves()),
            Self::Vector(vector) => Self::Cell(vector.array.clone()).has_halves(),
            Self::Memory(memory) => memory.ty.has_halves(),
            Self::Group(kind, places) => kind.is_half() || places.iter().any(Self::has_halves),
            Self::Choice(_, places) => places.iter().any(Self::has_halves),
            Self::Deferred(deferred) => deferred.0.place.get().is_some_and(Self::has_halves),
            // Neither a rule nor a host function can take a reference to a reference.
            Self::Pointer(_) => false,
        }
    }
}

impl Lowerer<'_, '_> {
    /// `None` unless the path is that of a conversion.
    pub(super) fn half_function(&mut self, path: &str, args: &[Val]) -> Option<Val> {
        let op = match path.strip_prefix(MODULE)? {
            "primitives::widen_f16" => HalfOp::Widen(HalfFormat::F16),
            "primitives::widen_bf16" => HalfOp::Widen(HalfFormat::Bf16),
            "primitives::narrow_f16" => HalfOp::Narrow(HalfFormat::F16),
            "primitives::narrow_bf16" => HalfOp::Narrow(HalfFormat::Bf16),
            _ => return None,
        };
        let &[Val::Scalar(value)] = args else { return None };
        Some(Val::Scalar(self.builder.half(op, value)))
    }

    /// `with_slopes` for a 16-bit float, by way of an `f32`.
    pub(super) fn half_with_slopes(
        &mut self,
        (kind, format): (Kind, HalfFormat),
        value: &Val,
        model: Option<&Val>,
    ) -> Lowered {
        let mut widened = |half: &Val| {
            let bits = *half.leaves()?.first()?;
            Some(Val::Scalar(self.builder.half(HalfOp::Widen(format), bits)))
        };
        let (value, model) = (widened(value).expect("its bits"), model.and_then(widened));
        let wide =
            self.with_slopes(&value, model.as_ref()).and_then(|wide| self.as_scalar(wide))?;
        Ok(Val::scalars(kind, [self.builder.half(HalfOp::Narrow(format), wide)]))
    }

    /// For the argument with this number, which has a shadow.
    pub fn require_followed_halves(&self, ty: &Ty, number: usize, name: &str) -> Lowered<()> {
        let hides = |part: &Ty| match part {
            Ty::Enum(_) | Ty::Hosted(..) => part.has_halves(),
            Ty::Slice(element) | Ty::Vector(element) | Ty::Array { element, .. } => {
                element.pools().into_iter().any(Ty::has_halves)
            }
            _ => part.is_collection() && part.has_halves(),
        };
        if number >= self.activation.definition.body.params.len() && ty.has_halves() {
            self.refuse("`Diff::wrt` cannot take an array of `f16` or `bf16`: make it an argument, and use `wrt`")
        } else if ty.any(&hides) {
            self.refuse(format!(
                "a derivative cannot be taken with respect to `{name}`: an `f16` or a `bf16` has no shadow in an enum, a closure, nested vectors or a collection other than a `Vec`"
            ))
        } else {
            Ok(())
        }
    }

    pub fn refuse_halves_in_result(&self, result: &Ty) -> Lowered<()> {
        if self.session.directions.is_empty() || !result.has_halves() {
            return Ok(());
        }
        self.refuse("a differentiated kernel cannot return an `f16` or a `bf16`: return an `f32`, or write it to a `&mut` argument")
    }

    /// For a call that a derivative does not look into. `has_halves` tells of its arguments or its result.
    pub fn refuse_hidden_halves(
        &self,
        name: &str,
        has_halves: impl FnOnce() -> bool,
    ) -> Lowered<()> {
        if self.session.directions.is_empty() || !has_halves() {
            return Ok(());
        }
        self.refuse(format!(
            "a derivative cannot follow an `f16` or a `bf16` into or out of `{name}`, which it does not look into: pass `f32`s, or make it a `#[kernel]` with no rule"
        ))
    }
}
