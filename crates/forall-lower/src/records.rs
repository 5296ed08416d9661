//! Structs, enums and constants.

use forall_ir::{CompareOp, Constant, Scalar, Value};

use crate::builtins::without_generics;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Handle, Kind, Place, Val};
use crate::{Adt, Info, Literal, OPTION, RESULT, Ty, text};
use forall_tree::{Expr, FUNCTION, InfoId, Name};

/// The parts of an aggregate type that is held part by part.
pub fn parts_of(ty: &Ty) -> Option<(Kind, Vec<&Ty>)> {
    const INDEX: &Ty = &Ty::Scalar(Scalar::U64);
    const VARIANT: &Ty = &Ty::Scalar(Scalar::U32);
    Some(match ty {
        Ty::Record { adt, .. } => (adt.map_or(Kind::Tuple, Kind::Struct), ty.children()),
        Ty::Enum(each) => {
            (Kind::Enum(each.adt), std::iter::once(VARIANT).chain(&each.variants).collect())
        }
        Ty::List(element, len) => (Kind::List, vec![element; *len]),
        Ty::Range(bound) => (Kind::Range { inclusive: false }, vec![bound; 2]),
        Ty::Domain(rank) => (Kind::Domain, vec![INDEX; 2 * rank]),
        Ty::Hosted(adt, inner) => (Kind::Struct(adt), vec![inner]),
        Ty::Text => (Kind::Text, vec![INDEX; text::WORDS]),
        _ => return None,
    })
}

impl Adt {
    pub fn variant_named(&self, name: &str) -> Option<usize> {
        self.variants.iter().position(|variant| variant.name == name)
    }
}

impl Info {
    fn ty(&self) -> Option<&Ty> {
        if let Self::Type(ty, _) = self { Some(ty) } else { None }
    }

    /// Of a struct or an enum, with its name in Rust and whether it is an enum.
    fn adt(&self) -> Option<(&'static Adt, &'static str, bool)> {
        match *self {
            Self::Type(ref ty, name) => Some((ty.adt()?, name, matches!(ty, Ty::Enum(_)))),
            Self::Adt(adt, name, is_enum) => Some((adt, name, is_enum)),
            _ => None,
        }
    }
}

impl Lowerer<'_, '_> {
    /// Zeros, first variants and no arrays. It is absent if it would need a reference.
    pub fn zero_of(&mut self, ty: &Ty) -> Val {
        match (ty, parts_of(ty)) {
            (&Ty::Scalar(scalar), _) => Val::Scalar(self.builder.zero(&scalar.into())),
            (Ty::Array { element, rank, .. }, _) => Val::Array(Handle::new(
                self.builder.zero(&element.array(*rank).into()),
                Ty::clone(element).into(),
            )),
            _ if ty.is_view() => Val::Absent,
            (Ty::Vector(element), _) if self.require_storable(element, true).is_err() => {
                Val::Absent
            }
            (Ty::Vector(element), _) => {
                let none = self.builder.index(0);
                self.empty_vector(element, none)
            }
            (Ty::List(element, len), _) if ty.is_plain() && !ty.is_small() => {
                Val::Repeat(Box::new(self.zero_of(element)), *len)
            }
            (_, Some((kind, parts))) => {
                let parts: Vec<Val> = parts.into_iter().map(|part| self.zero_of(part)).collect();
                if parts.contains(&Val::Absent) && !matches!(kind, Kind::Enum(_)) {
                    Val::Absent
                } else {
                    Val::Group(kind, parts)
                }
            }
            (_, None) => Val::Absent,
        }
    }

    /// A value of an enum. Without its type, the other variants' payloads are absent.
    pub fn variant(
        &mut self,
        adt: &'static Adt,
        ty: Option<&Ty>,
        number: usize,
        fields: Vec<Val>,
    ) -> Val {
        let mut parts = vec![Val::Scalar(self.variant_number(number))];
        let ty = ty.filter(|_| !self.is_polymorphic());
        parts.extend(adt.variants.iter().enumerate().map(|(k, variant)| match ty {
            Some(ty) => self.zero_of(ty.children()[k]),
            None if variant.fields.is_empty() => Val::UNIT,
            None => Val::Absent,
        }));
        parts[1 + number] = Val::Group(Kind::Tuple, fields);
        Val::Group(Kind::Enum(adt), parts)
    }

    pub fn some(&mut self, value: Val) -> Val {
        self.variant(&OPTION, None, 1, vec![value])
    }

    pub fn none(&mut self) -> Val {
        self.variant(&OPTION, None, 0, Vec::new())
    }

    /// `condition.then_some(value)`.
    pub fn some_if(&mut self, condition: Value, value: Val) -> Val {
        let variant = Val::Scalar(self.builder.cast(condition, Scalar::U32));
        Val::Group(
            Kind::Enum(&OPTION),
            vec![variant, Val::UNIT, Val::Group(Kind::Tuple, vec![value])],
        )
    }

    pub fn is_variant(&mut self, place: &Place, number: usize) -> Lowered<Value> {
        let payload =
            self.part(place.clone(), 1 + number).and_then(|payload| self.resolved(payload))?;
        if payload == Place::Value(Val::Absent) {
            return Ok(self.builder.constant(false));
        }
        let variant = self.read_part(place, 0).and_then(|variant| self.as_scalar(variant))?;
        Ok(self.builder.compare_with(CompareOp::Eq, variant, number as i128))
    }

    /// The one field of a variant such as `Some`.
    pub fn payload(&mut self, place: &Place, number: usize) -> Lowered<Place> {
        self.part(place.clone(), 1 + number).and_then(|fields| self.part(fields, 0))
    }

    pub fn read_payload(&mut self, place: &Place, number: usize) -> Lowered {
        self.payload(place, number).and_then(|payload| self.read(&payload))
    }

    /// `value as integer`.
    pub fn discriminant(&mut self, adt: &Adt, variant: Value, to: Scalar) -> Value {
        if adt.variants.iter().zip(0..).all(|(variant, number)| variant.discriminant == number) {
            return self.builder.cast(variant, to);
        }
        let mut value = self.builder.zero(&to.into());
        for (each, number) in adt.variants.iter().zip(0..) {
            let is_this = self.builder.compare_with(CompareOp::Eq, variant, number);
            let this = self.builder.constant(Constant::of(to, each.discriminant));
            value = self.builder.select(is_this, this, value);
        }
        value
    }

    /// The function's own name tells the variant, whatever it was imported as.
    pub fn construct_tuple(
        &mut self,
        function: Option<InfoId>,
        ty: InfoId,
        args: &'static [Expr],
    ) -> Lowered {
        let fields = self.exprs(args)?;
        let definition = self.activation.definition.clone();
        let path = match function.map(|id| &definition.infos[id]) {
            Some(Info::Function { path, .. }) => path,
            _ => "core::option::Option::None",
        };
        self.constructed(path, &definition.infos[ty], fields)
    }

    pub fn constructed(&mut self, function: &str, ty: &Info, fields: Vec<Val>) -> Lowered {
        let path = without_generics(function.trim_end_matches("::{{constructor}}"));
        let (owner, name) = path.rsplit_once("::").unwrap_or_default();
        let adt = match (ty.adt(), owner) {
            (Some((adt, name, false)), _) if path == without_generics(name) => {
                return Ok(Val::Group(Kind::Struct(adt), fields));
            }
            (Some((adt, name, true)), _) if owner == without_generics(name) => Some(adt),
            (None, "core::option::Option") => Some(&OPTION),
            (None, "core::result::Result") => Some(&RESULT),
            _ => None,
        };
        match adt.and_then(|adt| Some((adt, adt.variant_named(name)?))) {
            Some((adt, number)) => Ok(self.variant(adt, ty.ty(), number, fields)),
            None => self.refuse(format!("`{path}` is taken for a tuple struct or a variant, as its name starts with a capital, but is none that derives `Value`")),
        }
    }

    /// The number of the variant with this name.
    pub fn variant_meant(&self, adt: &Adt, name: &Name) -> Option<usize> {
        match name.variant.map(|id| self.info(id)) {
            Some(Info::IsVariant(is_named)) => {
                (0..adt.variants.len()).find(|&number| is_named(number))
            }
            _ => adt.variant_named(&name.text),
        }
    }

    pub fn construct_struct(
        &mut self,
        name: &Name,
        ty: InfoId,
        fields: &'static [(String, Expr)],
        rest: Option<&'static Expr>,
    ) -> Lowered {
        let definition = self.activation.definition.clone();
        let ty = &definition.infos[ty];
        let Some((adt, number, is_enum)) = (ty.adt()).and_then(|(adt, _, is_enum)| {
            Some((adt, if is_enum { self.variant_meant(adt, name)? } else { 0 }, is_enum))
        }) else {
            return self.refuse(format!(
                "a kernel needs `{}` to go by its own name, and to derive `Value`",
                name.text
            ));
        };
        let mut given = fields
            .iter()
            .map(|(name, value)| Ok((name, self.expr(value)?)))
            .collect::<Lowered<Vec<_>>>()?;
        let rest = rest.map(|rest| self.place(rest)).transpose()?;
        let field =
            |(k, name): (usize, &&str)| match given.iter().position(|field| field.0 == *name) {
                Some(at) => Ok(given.swap_remove(at).1),
                None => self.read_part(rest.as_ref().expect("rustc has seen every field"), k),
            };
        let parts =
            adt.variants[number].fields.iter().enumerate().map(field).collect::<Lowered<_>>()?;
        Ok(if is_enum {
            self.variant(adt, ty.ty(), number, parts)
        } else {
            Val::Group(Kind::Struct(adt), parts)
        })
    }

    /// `value?`. rustc has made sure that the error needs no conversion.
    pub fn question_mark(&mut self, value: &'static Expr) -> Lowered {
        let value = Place::Value(self.expr(value)?);
        let is_option = self.aggregate(&value).is_some_and(|(kind, _)| kind == Kind::Enum(&OPTION));
        let (success, failure) = if is_option { (1, 0) } else { (0, 1) };
        let has_failed = self.is_variant(&value, failure)?;
        self.when(has_failed, |this| {
            let residual = if is_option {
                this.none()
            } else {
                let error = this.read_payload(&value, failure)?;
                this.variant(&RESULT, None, failure, vec![error])
            };
            this.jump(FUNCTION, residual)
        })?;
        self.read_payload(&value, success)
    }

    pub fn constant(&mut self, ty: &Ty, literal: &Literal) -> Lowered {
        let value = self.literal(ty, literal)?;
        match value.plain_type(&self.builder.values) {
            Some(ty @ Ty::List(..)) if !ty.is_small() && !matches!(value, Val::Stored(_)) => {
                self.spill(value).map(Val::Stored)
            }
            _ => Ok(value),
        }
    }

    fn literal(&mut self, ty: &Ty, literal: &Literal) -> Lowered {
        let mut each = |types: Vec<&Ty>, parts: &[Literal]| -> Lowered<Vec<Val>> {
            types.into_iter().zip(parts).map(|(ty, part)| self.literal(ty, part)).collect()
        };
        Ok(match (ty, literal, parts_of(ty)) {
            (Ty::Ref { target, .. }, ..) => self.literal(target, literal)?.borrowed(),
            (_, Literal::Scalar(constant), _) => {
                Val::Scalar(self.builder.constant(self.meant_constant(*constant)))
            }
            (_, Literal::Packed(ty, table), _) => {
                Val::Stored(self.table(table.clone(), Ty::clone(ty)))
            }
            (Ty::Vector(_), Literal::Array { domain, .. }, _) if *domain == [0] => self.zero_of(ty),
            (Ty::Slice(element), Literal::Parts(parts), _) => {
                Val::Group(Kind::List, each(vec![element; parts.len()], parts)?)
            }
            (Ty::Enum(enumeration), Literal::Variant(number, fields), _) => {
                let fields = each(enumeration.variants[*number].children(), fields)?;
                self.variant(enumeration.adt, Some(ty), *number, fields)
            }
            (_, Literal::Parts(parts), Some((kind, types))) => {
                Val::Group(kind, each(types, parts)?)
            }
            _ => {
                return self.refuse(
                    "an `Array` or a `Vec` with elements cannot be a constant of a kernel",
                );
            }
        })
    }
}
