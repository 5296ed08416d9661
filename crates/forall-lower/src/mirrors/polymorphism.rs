//! Polymorphic kernels, whose types only satisfy rustc: one body serves values of many sizes and number types.
//!
//! Lowering runs any tree on the values that it is given, so only the types of literals and casts need another
//! meaning. `forall::mirror` describes the functions that take values apart and build them without naming their types.

use forall_ir::{Constant, Scalar, Value};

use crate::iterators::Iter;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{SMALL_AGGREGATE, text};

/// The place whose parts are those that the references in `value` point to.
fn gathered(value: &Val) -> Place {
    match value {
        Val::Group(kind, parts) => Place::Group(*kind, parts.iter().map(gathered).collect()),
        Val::Ref { place, .. } => Place::clone(place),
        _ => Place::Value(value.clone()),
    }
}

impl Lowerer<'_, '_> {
    pub fn is_polymorphic(&self) -> bool {
        self.activation.definition.body.is_polymorphic
    }

    pub fn meant_scalar(&self, written: Scalar) -> Scalar {
        let stands_in = matches!(written, Scalar::F64 | Scalar::I64);
        self.activation.number.filter(|_| stands_in).unwrap_or(written)
    }

    /// The limits of `f64` stand for those of the number type.
    pub fn meant_constant(&self, written: Constant) -> Constant {
        const LIMITS: [(f64, f32); 4] = [
            (f64::EPSILON, f32::EPSILON),
            (f64::MIN_POSITIVE, f32::MIN_POSITIVE),
            (f64::MAX, f32::MAX),
            (f64::MIN, f32::MIN),
        ];
        if (written.scalar(), self.activation.number) != (Scalar::F64, Some(Scalar::F32)) {
            return written;
        }
        let limit = LIMITS.iter().find(|limit| limit.0 == written.as_f64());
        limit.map_or(written.as_f64() as f32, |limit| limit.1).into()
    }

    /// That of the caller if it is polymorphic too. Else the first float among the arguments, or else the first
    /// number in a mirrored one, or else the first of all.
    pub fn number_for(&mut self, args: &[Val]) -> Lowered<Option<Scalar>> {
        if self.activation.number.is_some() {
            return Ok(self.activation.number);
        }
        let mut found = Vec::new();
        for arg in args {
            let place = self.autoderef(Place::Value(arg.clone()))?;
            let is_mirrored = self.is_mirrored(&place);
            found.extend(self.first_scalar(place)?.map(|scalar| (scalar, is_mirrored)));
        }
        let rank = |&(scalar, is_mirrored): &(Scalar, bool)| {
            (!scalar.is_float(), !scalar.is_integer(), !is_mirrored)
        };
        Ok(found.into_iter().min_by_key(rank).map(|first| first.0))
    }

    fn first_scalar(&mut self, place: Place) -> Lowered<Option<Scalar>> {
        let place = self.autoderef(place)?;
        match (self.aggregate(&place), &place) {
            (Some((Kind::Enum(_), _)), _) => Ok(None),
            (Some((kind, len)), _) => {
                for number in 0..if kind == Kind::List { len.min(1) } else { len } {
                    let found = self
                        .part(place.clone(), number)
                        .and_then(|part| self.first_scalar(part))?;
                    if found.is_some() {
                        return Ok(found);
                    }
                }
                Ok(None)
            }
            (None, Place::Memory(memory)) => {
                Ok(memory.ty.fields().first().map(|field| field.scalar))
            }
            (None, _) => Ok(match self.read(&place)? {
                Val::Scalar(number) => Some(self.scalar_of(number)),
                _ => None,
            }),
        }
    }

    /// A function of `forall::mirror`.
    pub fn shape_function(&mut self, name: &str, args: &[Val]) -> Lowered<Option<Val>> {
        Ok(Some(match (name, args) {
            ("reinterpret", [value]) => value.clone(),
            ("view", [value]) => Val::reference(gathered(value), true),
            ("parts" | "parts_mut", [whole]) => {
                Val::reference(self.as_list(whole)?, name == "parts_mut")
            }
            ("type_name", [value]) => {
                let place = self.autoderef(Place::Value(value.clone()))?;
                let name = self.describe(&place);
                let words = text::words_of(forall_ir::interned(name.trim_matches('`')));
                Val::scalars(Kind::Text, words.map(|word| self.builder.index(word as usize)))
            }
            ("tabulate" | "tabulate_in_loop", [Val::Scalar(len), item]) => {
                let Some(len) = self.known_index(*len) else {
                    return self.refuse("the length of this list must be known while compiling");
                };
                let item = &mut |this: &mut Self, index| this.call(item, vec![Val::Scalar(index)]);
                if name == "tabulate" {
                    self.tabulate(len, item)
                } else {
                    self.tabulate_in_loop(len, item)
                }?
            }
            ("without_fast_math", []) => {
                self.activation.fast_math = false;
                Val::UNIT
            }
            ("unrolled", [range]) => self.unrolled(range),
            _ => return Ok(None),
        }))
    }

    fn known_index(&self, value: Value) -> Option<usize> {
        self.builder.values.constant(value).map(|constant| constant.bits() as usize)
    }

    fn as_list(&mut self, whole: &Val) -> Lowered<Place> {
        let place = self.autoderef(Place::Value(whole.clone()))?;
        match (self.aggregate(&place), &place) {
            (
                Some((Kind::List, _)),
                Place::Memory(_) | Place::Value(Val::Stored(_) | Val::Repeat(..)),
            ) => Ok(place),
            (Some((Kind::List | Kind::Tuple | Kind::Struct(_) | Kind::Enum(_), len)), _) => {
                let parts = (0..len).map(|number| self.part(place.clone(), number));
                Ok(Place::Group(Kind::List, parts.collect::<Lowered<_>>()?))
            }
            // A number has no parts.
            _ => Ok(Place::Group(Kind::List, Vec::new())),
        }
    }

    fn unrolled(&mut self, range: &Val) -> Val {
        let bounds = range.leaves().unwrap_or_default();
        let bounds: Vec<usize> = bounds.iter().filter_map(|&end| self.known_index(end)).collect();
        match bounds[..] {
            [start, end] if end.saturating_sub(start) <= SMALL_AGGREGATE => {
                let indices =
                    Vec::from_iter((start..end).map(|k| Val::Scalar(self.builder.index(k))));
                Iter::of_each(&indices).map_or_else(|| range.clone(), Iter::into_val)
            }
            _ => range.clone(),
        }
    }
}
