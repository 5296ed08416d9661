//! The transcendental functions, which stay primitives until a device needs their code.

use crate::{Constant, Precision};

/// A call of std's method, for a row that says that there is one.
macro_rules! by_std {
    (std $name:ident($first:ident $(, $second:ident)?)) => {
        Some(match $first.scalar().precision() {
            Precision::Single => ($first.as_f64() as f32).$name($($second.as_f64() as f32)?).into(),
            Precision::Double => $first.as_f64().$name($($second.as_f64())?).into(),
        })
    };
    (own $name:ident($($arg:ident),+)) => {{
        let _ = [$($arg),+];
        None
    }};
}

macro_rules! math_ops {
    ($($(#[$doc:meta])* $op:ident: $origin:ident $name:ident($($arg:ident),+) -> $result:ident in $file:ident $formulas:tt)*) => {
        /// A row of the table in `forall-math`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum MathOp {
            $($op,)*
        }

        impl MathOp {
            pub const ALL: &[Self] = &[$(Self::$op),*];

            /// That of Rust's method.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$op => stringify!($name),)*
                }
            }

            pub fn arity(self) -> usize {
                match self {
                    $(Self::$op => [$(stringify!($arg)),+].len(),)*
                }
            }

            /// What plain Rust gives, if std has the function.
            pub(crate) fn fold(self, args: &[Constant]) -> Option<Constant> {
                match self {
                    $(Self::$op => {
                        let &[$($arg),+] = args else { return None };
                        by_std!($origin $name($($arg),+))
                    })*
                }
            }
        }
    };
}

forall_math::math_functions!(math_ops);

impl MathOp {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.name() == name)
    }
}
