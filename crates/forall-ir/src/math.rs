//! The transcendental functions, which stay primitives until a device needs their code.

use crate::{Constant, Scalar};

macro_rules! math_ops {
    ($($op:ident $name:ident($($second:ident)?)),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum MathOp {
            $($op,)*
            Erf,
        }

        impl MathOp {
            pub const ALL: &[Self] = &[$(Self::$op,)* Self::Erf];

            /// That of Rust's method.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$op => stringify!($name),)*
                    Self::Erf => "erf",
                }
            }

            /// What plain Rust gives, if std has the function.
            pub(crate) fn fold(self, args: &[Constant]) -> Option<Constant> {
                Some(match (self, args) {
                    $((Self::$op, [a $(, $second)?]) if a.scalar() == Scalar::F32 => {
                        (a.as_f64() as f32).$name($($second.as_f64() as f32)?).into()
                    })*
                    $((Self::$op, [a $(, $second)?]) => a.as_f64().$name($($second.as_f64())?).into(),)*
                    _ => return None,
                })
            }
        }
    };
}

math_ops! {
    Exp exp(), Exp2 exp2(), ExpM1 exp_m1(), Ln ln(), Log2 log2(), Log10 log10(), Ln1p ln_1p(), Powf powf(b),
    Sin sin(), Cos cos(), Tan tan(), Asin asin(), Acos acos(), Atan atan(), Atan2 atan2(b),
    Sinh sinh(), Cosh cosh(), Tanh tanh(), Cbrt cbrt(), Hypot hypot(b)
}

impl MathOp {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.name() == name)
    }

    pub fn arity(self) -> usize {
        if matches!(self, Self::Powf | Self::Atan2 | Self::Hypot) { 2 } else { 1 }
    }
}
