//! The text of types and constants.
//!
//! `array<f32, 2>` has two axes of `f32`. `array<f64[3 by 8], u32@24, 1; 32>` has one axis of elements
//! of 32 bytes, each with three `f64` that lie 8 bytes apart, and a `u32` at byte 24.

use std::fmt;

use super::{Parsed, Parser, Printer, Syntax, Variants};
use crate::{ArrayType, Constant, Field, Growth, InnerAxis, Scalar, Type, syntax};

syntax!(enum Scalar {
    "bool" => [Bool],
    "i8" => [I8],
    "i16" => [I16],
    "i32" => [I32],
    "i64" => [I64],
    "i128" => [I128],
    "u8" => [U8],
    "u16" => [U16],
    "u32" => [U32],
    "u64" => [U64],
    "u128" => [U128],
    "f32" => [F32],
    "f64" => [F64],
});

/// A scalar such as `f32`, or a vector such as `f32x8`.
fn number_type(word: &str, parser: &mut Parser) -> Option<Type> {
    let mut named = |name: &str| Scalar::parse_variant(name, parser).ok()?;
    Some(match word.split_once('x') {
        Some((name, lanes)) => Type::Vector(named(name)?, lanes.parse().ok()?),
        None => named(word)?.into(),
    })
}

impl Syntax for Type {
    fn print(&self, printer: &mut Printer) {
        match self {
            Self::Scalar(scalar) => scalar.print(printer),
            Self::Vector(scalar, lanes) => printer.display(format_args!("{scalar}x{lanes}")),
            Self::Variable(content) => printer.display(format_args!("var<{content}>")),
            Self::Pointer => printer.text("ptr"),
            Self::Array(array) => array.print(printer),
        }
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        if parser.eat("var<") {
            let content = Self::parse(parser)?;
            return parser.expect(">").map(|()| Self::variable(content));
        }
        match parser.peek() {
            Some('a') => ArrayType::parse(parser).map(Self::from),
            Some('p') => parser.expect("ptr").map(|()| Self::Pointer),
            _ => number_type(parser.word()?, parser)
                .map_or_else(|| parser.fail("expected a type"), Ok),
        }
    }
}

/// The size of an element that the text need not state.
fn implied_bytes(fields: &[Field]) -> Option<usize> {
    match fields {
        [Field { scalar, offset: 0, inner }] => {
            Some(inner.first().map_or(scalar.bytes(), |axis| axis.len.wrapping_mul(axis.stride)))
        }
        _ => None,
    }
}

impl Syntax for ArrayType {
    fn print(&self, printer: &mut Printer) {
        let Self { rank, element_bytes, fields, growth, is_directory } = self;
        printer.text("array<");
        for Field { scalar, offset, inner } in fields {
            scalar.print(printer);
            for InnerAxis { len, stride } in inner {
                printer.display(format_args!("[{len} by {stride}]"));
            }
            if *offset != 0 {
                printer.display(format_args!("@{offset}"));
            }
            printer.text(", ");
        }
        printer.display(rank);
        if implied_bytes(fields) != Some(*element_bytes) {
            printer.display(format_args!("; {element_bytes}"));
        }
        if *growth != Growth::None {
            printer.text(" + ");
            growth.print(printer);
        }
        printer.text(if *is_directory { " directory>" } else { ">" });
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        parser.expect("array<")?;
        let mut fields = Vec::new();
        while parser.peek().is_some_and(char::is_alphabetic) {
            let mut field = Field { scalar: Scalar::parse(parser)?, offset: 0, inner: Vec::new() };
            while parser.eat("[") {
                let len = parser.literal()?;
                parser.expect("by")?;
                field.inner.push(InnerAxis { len, stride: parser.literal()? });
                parser.expect("]")?;
            }
            if parser.eat("@") {
                field.offset = parser.literal()?;
            }
            parser.expect(",")?;
            fields.push(field);
        }
        let rank = parser.literal()?;
        let bytes = if parser.eat(";") { Some(parser.literal()?) } else { implied_bytes(&fields) };
        let Some(element_bytes) = bytes else {
            return parser.fail("expected the size of an element");
        };
        let growth = if parser.eat("+") { Growth::parse(parser)? } else { Growth::None };
        let is_directory = parser.eat("directory");
        parser.expect(">").map(|()| Self { rank, element_bytes, fields, growth, is_directory })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printer::fragment(self))
    }
}

pub(super) fn print_constant(printer: &mut Printer, ty: &Type, constant: Constant) {
    match ty {
        Type::Array(_) | Type::Pointer | Type::Variable(_) => {
            return printer.display(format_args!("null<{ty}>"));
        }
        Type::Scalar(Scalar::Bool | Scalar::U64) => return printer.display(constant),
        // No decimal text tells one NaN from another.
        _ if constant.scalar().is_float() && constant.as_f64().is_nan() => {
            printer.display(format_args!("{:#x}_", constant.bits()));
        }
        Type::Scalar(_) | Type::Vector(..) => printer.display(format_args!("{constant}_")),
    }
    ty.print(printer);
}

pub(super) fn parse_constant(parser: &mut Parser) -> Parsed<(Type, Constant)> {
    if parser.eat("null<") {
        let ty = Type::parse(parser)?;
        return parser.expect(">").map(|()| (ty, Constant::of(Scalar::U64, 0)));
    }
    let word = parser.word()?;
    constant(word, parser)
        .map_or_else(|| parser.fail(format_args!("`{word}` is not a constant")), Ok)
}

fn constant(word: &str, parser: &mut Parser) -> Option<(Type, Constant)> {
    let (digits, ty) = match word.split_once('_') {
        Some((digits, ty)) => (digits, number_type(ty, parser)?),
        None => (word, if matches!(word, "true" | "false") { Type::BOOL } else { Type::INDEX }),
    };
    let constant = match ty.scalar()? {
        scalar if let Some(bits) = digits.strip_prefix("0x") => {
            Constant::from_bits(scalar, u128::from_str_radix(bits, 16).ok()?)
        }
        Scalar::Bool => digits.parse::<bool>().ok()?.into(),
        Scalar::F32 => digits.parse::<f32>().ok()?.into(),
        scalar if scalar.is_float() => Constant::float(scalar, digits.parse().ok()?),
        scalar if scalar.is_signed() => Constant::of(scalar, digits.parse().ok()?),
        scalar => Constant::from_bits(scalar, digits.parse().ok()?),
    };
    Some((ty, constant))
}
