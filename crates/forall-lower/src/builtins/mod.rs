//! The functions and methods of std, num-traits and forall that a kernel can call.

mod arrays;
mod domains;
mod floats;
mod integers;
mod numbers;
mod options;
mod slices;

use crate::lowerer::{Lowered, Lowerer};
use crate::tree::Expr;
use crate::val::{Kind, Place, Val};
use crate::{Info, OPTION, RESULT, Ty};

macro_rules! builtins {
    ($($name:ident)*) => {
        /// Named as in Rust.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Builtin {
            $($name,)*
        }

        const NAMES: &[&str] = &[$(stringify!($name)),*];

        impl Builtin {
            fn named(name: &str) -> Option<Self> {
                NAMES.iter().position(|known| *known == name).map(|at| [$(Self::$name),*][at])
            }

            fn name(self) -> &'static str {
                NAMES[self as usize]
            }
        }
    };
}

builtins! {
    len shape domain min max abs sqrt clone swap replace is_empty zeros_like full as_slice as_mut_slice
    new start end shrink grow contains wrap clamp
    zero one default epsilon infinity neg_infinity nan neg_zero min_value max_value min_positive_value
    of from into exact try_from try_into to_f32 to_f64 cmp partial_cmp total_cmp then then_some
    recip floor ceil trunc round round_ties_even fract signum copysign mul_add powi to_bits from_bits to_degrees to_radians
    is_nan is_finite is_infinite is_normal is_sign_negative is_sign_positive
    exp exp2 exp_m1 ln log log2 log10 ln_1p powf sin cos sin_cos tan asin acos atan atan2 sinh cosh tanh cbrt hypot erf
    div_ceil div_euclid rem_euclid abs_diff unsigned_abs pow isqrt ilog2 midpoint is_positive is_negative cast_signed cast_unsigned
    is_power_of_two next_power_of_two is_multiple_of next_multiple_of
    count_ones count_zeros leading_zeros leading_ones trailing_zeros trailing_ones rotate_left rotate_right swap_bytes reverse_bits
    wrapping_add wrapping_sub wrapping_mul wrapping_div wrapping_rem wrapping_neg wrapping_abs wrapping_pow wrapping_shl wrapping_shr wrapping_add_signed
    checked_add checked_sub checked_mul checked_div checked_rem checked_neg checked_abs checked_pow checked_shl checked_shr checked_add_signed
    saturating_add saturating_sub saturating_mul saturating_div saturating_neg saturating_abs saturating_pow saturating_add_signed
    overflowing_add overflowing_sub overflowing_mul overflowing_div overflowing_rem overflowing_neg overflowing_abs overflowing_pow
    overflowing_shl overflowing_shr overflowing_add_signed
    fetch_add fetch_min fetch_max compare_exchange
    is_some is_none is_ok is_err is_some_and is_none_or is_ok_and unwrap expect unwrap_or unwrap_or_else unwrap_or_default
    map map_or map_or_else map_err and_then or or_else ok err ok_or ok_or_else as_ref as_mut
    from_fn iter iter_mut into_iter get get_mut first last fill copy_from_slice split_at split_at_mut
    windows chunks chunks_mut chunks_exact chunks_exact_mut
    rev enumerate copied cloned skip take step_by zip chain filter filter_map flat_map take_while
    for_each fold count sum product reduce any all find position next
}

/// So that rustc can refuse a method that is neither a kernel nor one of these.
pub const fn is_builtin(name: &str) -> bool {
    let mut at = 0;
    while at < NAMES.len()
        && !(NAMES[at].len() == name.len() && NAMES[at].eq_ignore_ascii_case(name))
    {
        at += 1;
    }
    at < NAMES.len()
}

/// A type's name without its generic arguments.
pub fn without_generics(path: &str) -> String {
    let mut depth = 0;
    let is_outside = |&character: &char| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth == 0 && character != '>'
    };
    let outside: String = path.replace("->", "").chars().filter(is_outside).collect();
    outside.replace("::::", "::").trim_end_matches(':').to_owned()
}

/// The name of the function whose item has the type name `path`, if one of the crates that
/// kernels know declares it. A function of the same name from elsewhere may do anything.
pub fn library_function(path: &str) -> Option<&str> {
    let mut depth = 0;
    // The owner is the trait in `<Type as Trait>::name`, and else the start of the path.
    let (mut owner, mut name) = (usize::from(path.starts_with('<')), 0);
    for (at, character) in path.char_indices() {
        depth +=
            i32::from(character == '<') - i32::from(character == '>' && !path[..at].ends_with('-'));
        if depth == 1 && path.starts_with('<') && name == 0 && path[at..].starts_with(" as ") {
            owner = at + " as ".len();
        } else if depth == 0 && path[at..].starts_with("::") && !path[at..].starts_with("::<") {
            name = at + "::".len();
        }
    }
    let first = path[owner..].split([':', '>']).next()?;
    let is_known = ["core", "std", "num_traits", "forall"].contains(&first)
        || path[owner + first.len()..].starts_with('>');
    is_known.then(|| path[name..].split(['<', ':']).next())?
}

impl Builtin {
    /// Whether it takes `&mut self`.
    fn mutates(self) -> bool {
        use Builtin as B;
        matches!(
            self,
            B::iter_mut
                | B::get_mut
                | B::as_mut
                | B::as_mut_slice
                | B::split_at_mut
                | B::chunks_mut
                | B::chunks_exact_mut
        ) || matches!(
            self,
            B::fill
                | B::copy_from_slice
                | B::swap
                | B::fetch_add
                | B::fetch_min
                | B::fetch_max
                | B::compare_exchange
        )
    }

    /// Whether it would leave an iterator part of the way through.
    fn advances(self) -> bool {
        matches!(self, Self::next | Self::any | Self::all | Self::find | Self::position)
    }
}

impl Lowerer<'_, '_> {
    pub fn builtin_method(&mut self, name: &str, args: &[Expr], detail: &Info) -> Lowered {
        let builtin = Builtin::named(name)
            .ok_or_else(|| self.refusal(format!("a kernel cannot call `{name}`")))?;
        let mut receiver = self.place_for(&args[0], builtin.mutates())?;
        if builtin.advances() && (args[0].is_place() || self.referent(&receiver)?.is_some()) {
            return self.refuse(format!("a kernel can call `{name}` only on an iterator that it has just made, not on one in a variable"));
        }
        // The receiver is evaluated before the arguments, which may change it.
        if let (Place::Cell(_), false) = (self.resolved(receiver.clone())?, builtin.mutates()) {
            receiver = Place::Value(self.read(&receiver)?);
        } else if let Place::Memory(memory) = &receiver
            && matches!(*memory.ty, Ty::Scalar(_))
            && !builtin.mutates()
        {
            receiver = Place::Value(self.read(&receiver)?);
        }
        if args.len() > 1 && !builtin.mutates() {
            let target = self.autoderef(receiver.clone())?;
            let is_by_value = match self.aggregate(&target) {
                Some((Kind::Enum(_), _)) => true,
                Some((Kind::List, _)) => builtin == Builtin::map,
                _ => false,
            };
            if is_by_value {
                receiver = Place::Value(self.read(&target)?);
            }
        }
        let args = self.exprs(&args[1..])?;
        self.apply(builtin, receiver, args, detail)
    }

    pub fn builtin_function(&mut self, path: &str, mut args: Vec<Val>, detail: &Info) -> Lowered {
        let unknown = |this: &Self| {
            this.refusal(format!("a kernel cannot call `{path}`, which is not marked `#[kernel]`"))
        };
        let builtin =
            library_function(path).and_then(Builtin::named).ok_or_else(|| unknown(self))?;
        match (builtin, &args[..], detail) {
            (_, [], Info::Nullary(value)) => {
                let (ty, literal) = value();
                self.constant(&ty, &literal)
            }
            (Builtin::swap, [Val::Ref { place: a, .. }, Val::Ref { place: b, .. }], _) => {
                self.swap(a, b).map(|()| Val::UNIT)
            }
            (Builtin::replace, [Val::Ref { place, .. }, new], _)
                if path.starts_with("core::mem::") =>
            {
                self.read(place).and_then(|old| self.write(place, new.clone()).map(|()| old))
            }
            (Builtin::full, [domain, value], Info::Type(ty, _)) => {
                self.full(domain.clone(), value.clone(), ty)
            }
            (Builtin::new, [space], Info::Type(Ty::Domain(_), _)) => self.domain(space.clone()),
            (Builtin::from_fn, [function], Info::Type(Ty::List(_, len), _)) => self
                .tabulate(*len, &mut |this, index| this.call(function, vec![Val::Scalar(index)])),
            (_, [], _) => Err(unknown(self)),
            _ => {
                let receiver = Place::Value(args.remove(0));
                self.apply(builtin, receiver, args, detail)
            }
        }
    }

    fn swap(&mut self, a: &Place, b: &Place) -> Lowered<()> {
        let (x, y) = (self.read(a)?, self.read(b)?);
        self.write(a, y).and_then(|()| self.write(b, x))
    }

    /// Each receiver has just the built-ins that Rust gives it, so that a user's method of the
    /// same name on another type is not mistaken for one.
    fn apply(
        &mut self,
        builtin: Builtin,
        receiver: Place,
        args: Vec<Val>,
        detail: &Info,
    ) -> Lowered {
        if builtin == Builtin::clone {
            return self.clone_method(receiver, detail);
        }
        let by_ref = self.referent(&receiver)?.map(|(_, mutable)| mutable);
        let place = self.autoderef(receiver)?;
        let value = match self.aggregate(&place) {
            _ if self.sequence_len(&place).is_some() => {
                if let (Builtin::fill, [value]) = (builtin, &args[..]) {
                    self.require_structural(value, detail, "clone", "derive `Clone`")?;
                }
                self.sequence_method(builtin, &place, by_ref, args)?
            }
            Some((Kind::Enum(adt), _)) if [&OPTION, &RESULT].contains(&adt) => {
                self.option_method(builtin, adt, &place, args, detail)?
            }
            None if builtin.mutates() && builtin != Builtin::as_mut_slice => {
                self.atomic_method(builtin, &place, args)?
            }
            _ => match self.read(&place)? {
                Val::Scalar(number) => self.number_method(builtin, number, args, detail)?,
                Val::Array(handle) => self.array_method(builtin, &handle)?,
                domain @ Val::Group(Kind::Domain, _) => {
                    self.domain_method(builtin, &domain, args)?
                }
                Val::Group(Kind::Range { inclusive }, bounds)
                    if matches!(builtin, Builtin::contains | Builtin::is_empty) =>
                {
                    self.range_method(builtin, &bounds, inclusive, args)?
                }
                items @ (Val::Iterator(_) | Val::Group(Kind::Range { .. }, _))
                    if by_ref.is_none() || builtin == Builtin::len =>
                {
                    self.iterator(items)
                        .and_then(|items| self.iterator_method(builtin, items, args, detail))?
                }
                _ => None,
            },
        };
        value.ok_or_else(|| {
            let receiver = self.describe(&place);
            self.refusal(format!("a kernel cannot call `{}` on {receiver}: it is no built-in there, and is not marked `#[kernel]`", builtin.name()))
        })
    }

    fn describe(&mut self, place: &Place) -> String {
        match (self.aggregate(place), self.read(place)) {
            (Some((Kind::Struct(adt) | Kind::Enum(adt), _)), _) => format!("`{}`", adt.name),
            (Some((kind, _)), _) => format!(
                "a {}",
                format!("{kind:?}")
                    .split(' ')
                    .next()
                    .unwrap_or_default()
                    .replace("List", "fixed-size array")
                    .to_lowercase()
            ),
            (_, Ok(Val::Scalar(value))) => format!("`{}`", self.scalar_of(value)),
            (_, Ok(Val::Array(_))) => "an `Array`".to_owned(),
            (_, Ok(Val::Slice(_))) => "a slice".to_owned(),
            _ => "this value".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::any::type_name_of_val;

    use super::library_function;

    trait Mine {
        fn max(self) -> Self;
    }

    impl Mine for f32 {
        fn max(self) -> Self {
            self
        }
    }

    fn swap<T>(_: &mut T, _: &mut T) {}

    #[test]
    fn only_the_known_crates_declare_built_ins() {
        assert_eq!(library_function(type_name_of_val(&std::mem::swap::<Vec<u8>>)), Some("swap"));
        assert_eq!(library_function(type_name_of_val(&f32::max)), Some("max"));
        assert_eq!(library_function(type_name_of_val(&<u8 as Ord>::max)), Some("max"));
        assert_eq!(library_function(type_name_of_val(&<f64 as From<u8>>::from)), Some("from"));
        assert_eq!(library_function(type_name_of_val(&<f32 as Mine>::max)), None);
        assert_eq!(library_function(type_name_of_val(&swap::<Vec<u8>>)), None);
    }
}
