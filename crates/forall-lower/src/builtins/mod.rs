//! The functions and methods of std, num-traits and forall that a kernel can call.

mod arrays;
mod domains;
mod numbers;

use crate::Info;
use crate::lowerer::{Lowered, Lowerer};
use crate::tree::{Expr, InfoId};
use crate::val::{Kind, Place, Val};

macro_rules! builtins {
    ($($name:ident)*) => {
        /// Named as in Rust, so that rustc can refuse a method that is not here.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Builtin {
            $($name,)*
        }

        impl Builtin {
            fn named(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($name) => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

builtins! {
    clone swap
    len is_empty shape domain zeros_like full
    new start end shrink grow contains wrap clamp
    zero one from into exact min max abs
    sqrt recip floor ceil trunc round mul_add is_nan is_finite is_infinite
    to_bits from_bits copysign round_ties_even leading_zeros trailing_zeros count_ones
    exp exp2 exp_m1 ln log2 log10 ln_1p powf sin cos tan asin acos atan atan2 sinh cosh tanh cbrt hypot erf
    div_ceil div_euclid rem_euclid abs_diff saturating_sub
    wrapping_add wrapping_sub wrapping_mul wrapping_neg
}

/// The name of the function whose item has the type name `path`, if one of the crates that
/// kernels know declares it. A function of the same name from elsewhere may do anything.
pub fn library_function(path: &str) -> Option<&str> {
    let mut depth = 0;
    // The owner is the trait in `<Type as Trait>::name`, and else the start of the path.
    let (mut owner, mut name) = (usize::from(path.starts_with('<')), 0);
    for (at, character) in path.char_indices() {
        depth += i32::from(character == '<') - i32::from(character == '>');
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

impl Lowerer<'_, '_> {
    pub fn method(&mut self, name: &str, args: &[Expr], result: Option<InfoId>) -> Lowered {
        let builtin = Builtin::named(name).expect("rustc has found the name");
        let mut receiver = self.place(&args[0])?;
        if builtin != Builtin::clone {
            receiver = self.autoderef(receiver)?;
            // The receiver is evaluated first, but a fixed-size array need not be copied.
            if !matches!(self.aggregate(&receiver), Some((Kind::List, _))) {
                receiver = Place::Value(self.read(&receiver)?);
            }
        }
        let args = self.exprs(&args[1..])?;
        let definition = self.activation.definition.clone();
        self.apply(builtin, receiver, args, result.map(|id| &definition.infos[id]))
    }

    pub fn builtin_function(&mut self, path: &str, mut args: Vec<Val>, result: &Info) -> Lowered {
        let unknown = |this: &Self| {
            this.refusal(format!("a kernel cannot call `{path}`, which is not marked `#[kernel]`"))
        };
        let builtin =
            library_function(path).and_then(Builtin::named).ok_or_else(|| unknown(self))?;
        match (builtin, &args[..], result) {
            (Builtin::zero | Builtin::one, [], _) => {
                let constant = forall_ir::Constant::of(
                    self.scalar_type(result)?,
                    (builtin == Builtin::one).into(),
                );
                Ok(Val::Scalar(self.builder.constant(constant)))
            }
            (Builtin::swap, [Val::Ref { place: a, .. }, Val::Ref { place: b, .. }], _) => {
                let (x, y) = (self.read(a)?, self.read(b)?);
                self.write(a, y).and_then(|()| self.write(b, x)).map(|()| Val::UNIT)
            }
            (Builtin::full, [domain, value], Info::Type(ty, _)) => {
                self.full(domain.clone(), value.clone(), ty)
            }
            (Builtin::new, [space], Info::Type(crate::Ty::Domain(_), _)) => {
                self.domain(space.clone())
            }
            (_, [], _) => Err(unknown(self)),
            _ => {
                let mut receiver = Place::Value(args.remove(0));
                if builtin != Builtin::clone {
                    receiver = self.autoderef(receiver)?;
                }
                self.apply(builtin, receiver, args, Some(result))
            }
        }
    }

    /// Each receiver has just the built-ins that Rust gives it, so that a user's method of the
    /// same name on another type is not mistaken for one.
    fn apply(
        &mut self,
        builtin: Builtin,
        receiver: Place,
        args: Vec<Val>,
        result: Option<&Info>,
    ) -> Lowered {
        let value = match &receiver {
            _ if builtin == Builtin::clone => Some(self.clone_method(receiver)?),
            &Place::Value(Val::Scalar(number)) => {
                self.number_method(builtin, number, args, result)?
            }
            Place::Value(Val::Array(handle)) => self.array_method(builtin, handle)?,
            Place::Value(domain @ Val::Group(Kind::Domain, _)) => {
                self.domain_method(builtin, domain, args)?
            }
            Place::Value(Val::Group(Kind::Range { inclusive }, bounds)) => {
                self.range_method(builtin, bounds, *inclusive, args)?
            }
            _ => match (builtin, self.aggregate(&receiver)) {
                (Builtin::len, Some((Kind::List, len))) => {
                    Some(Val::Scalar(self.builder.index(len)))
                }
                (Builtin::is_empty, Some((Kind::List, len))) => {
                    Some(Val::Scalar(self.builder.constant(len == 0)))
                }
                _ => None,
            },
        };
        value.ok_or_else(|| {
            self.refusal(format!("a kernel cannot call `{builtin:?}` on a value of this type"))
        })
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
