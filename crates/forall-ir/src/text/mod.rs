//! The text form of the IR. Parsing what was printed gives the same function again.
//!
//! ```text
//! fn "scale" #0 |%0: array<f32, 1>, %1: f32| {
//!   %2: u64 = extent(0) %0
//!   forall(1) 0, %2 #1 |%3: u64| {
//!     %4: f32 = load %0, %3
//!     %5: f32 = mul %4, %1
//!     store %0, %3, %5
//!   }
//! }
//! #0 = ("scale", "src/main.rs", 3, 4)
//! #1 = ("scale", "src/main.rs", 4, 5)
//! ```
//!
//! - `%n` is a value. A constant stands in its place, with its type unless that is `u64` or `bool`.
//! - An operation's fields follow its name in parentheses. One that has its usual value is left out.
//! - `#n` is a source location. An instruction without one has that of the instruction before it.
//! - `$n` is something that several instructions may share, such as a callee or a table.
//! - `@n` is an [`Import`]: Rust code of the user's, which text can name but cannot hold.
//!
//! `#n` and `$n` are defined at the end, each from the start of a line. `//` starts a comment.
//!
//! [`syntax!`](crate::syntax) makes a type's printer and parser from one description, so that the two
//! cannot drift apart, and a new field or variant does not compile until it has a spelling.

mod containers;
mod functions;
mod imports;
mod operations;
mod parser;
mod printer;
mod values;

pub use imports::{Import, Imports};
pub use parser::{FieldParser, Parsed, Parser, SyntaxError};
pub use printer::{FieldPrinter, Printer};

/// A type that has a text form.
pub trait Syntax: Sized {
    fn print(&self, printer: &mut Printer);

    fn parse(parser: &mut Parser) -> Parsed<Self>;
}

/// An enum, whose text starts with the name of a variant.
pub trait Variants: Sized {
    /// Reads what follows `name`. `None` if no variant has that name.
    fn parse_variant(name: &str, parser: &mut Parser) -> Parsed<Option<Self>>;
}

/// Reads a whole text. An import that `imports` lacks becomes one that fails when it is called.
pub fn parse<T: Syntax>(text: &str, imports: &Imports) -> Parsed<T> {
    let mut parser = Parser::new(text, imports);
    let parsed = T::parse(&mut parser)?;
    parser.finish().map(|()| parsed)
}

/// Implements [`Syntax`] from a list of fields, or of variants with their names and fields.
///
/// A field with a default is printed as `name: value`, and only if it differs from the default.
/// A variant marked `..` holds another enum, whose names stand alone. One last variant may name the
/// functions that print and parse it.
#[macro_export]
macro_rules! syntax {
    (struct $ty:ty { $($field:ident $(= $default:expr)?),* $(,)? }) => {
        impl $crate::text::Syntax for $ty {
            fn print(&self, printer: &mut $crate::text::Printer) {
                let Self { $($field),* } = self;
                $crate::syntax!(@print printer $($field $(= $default)?),*);
            }

            fn parse(parser: &mut $crate::text::Parser) -> $crate::text::Parsed<Self> {
                $crate::syntax!(@parse parser $($field $(= $default)?),*);
                Ok(Self { $($field),* })
            }
        }
    };
    (enum $ty:ty {
        $($name:literal $(($($field:ident $(= $default:expr)?),*))? => [$($shape:tt)*],)*
        $(.. $nested:ident,)*
        $([$special:ident($($part:ident),*)] by $print:ident, $parse:ident,)?
    }) => {
        impl $crate::text::Syntax for $ty {
            fn print(&self, printer: &mut $crate::text::Printer) {
                match self {
                    $(Self::$($shape)* => {
                        printer.text($name);
                        $($crate::syntax!(@print printer $($field $(= $default)?),*);)?
                    })*
                    $(Self::$nested(inner) => $crate::text::Syntax::print(inner, printer),)*
                    $(Self::$special($($part),*) => $print(printer, $($part),*),)?
                }
            }

            fn parse(parser: &mut $crate::text::Parser) -> $crate::text::Parsed<Self> {
                parser.variant()
            }
        }

        impl $crate::text::Variants for $ty {
            #[allow(unused_variables)]
            fn parse_variant(
                name: &str,
                parser: &mut $crate::text::Parser,
            ) -> $crate::text::Parsed<Option<Self>> {
                Ok(Some(match name {
                    $($name => {
                        $($crate::syntax!(@parse parser $($field $(= $default)?),*);)?
                        Self::$($shape)*
                    })*
                    _ => {
                        $(if let Some(inner) = $crate::text::Variants::parse_variant(name, parser)? {
                            return Ok(Some(Self::$nested(inner)));
                        })*
                        $(if let Some(special) = $parse(name, parser)? {
                            return Ok(Some(special));
                        })?
                        return Ok(None);
                    }
                }))
            }
        }
    };
    (@print $printer:ident $($field:ident $(= $default:expr)?),*) => {
        let mut fields = $printer.fields();
        $($crate::syntax!(@print_field fields $field $($default)?);)*
        fields.finish();
    };
    (@print_field $fields:ident $field:ident) => { $fields.required($field) };
    (@print_field $fields:ident $field:ident $default:expr) => {
        $fields.optional(stringify!($field), $field, &$default)
    };
    (@parse $parser:ident $($field:ident $(= $default:expr)?),*) => {
        let mut fields = $parser.fields();
        $(let $field = $crate::syntax!(@parse_field fields $field $($default)?);)*
        fields.finish()?;
    };
    (@parse_field $fields:ident $field:ident) => { $fields.required()? };
    (@parse_field $fields:ident $field:ident $default:expr) => {
        $fields.optional(stringify!($field), $default)?
    };
}
