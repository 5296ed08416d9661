//! The text of numbers, strings, lists and locations.

use std::sync::Arc;

use super::{Parsed, Parser, Printer, Syntax};
use crate::{Loc, Location, interned};

macro_rules! literals {
    ($($ty:ty),*) => {$(
        impl Syntax for $ty {
            fn print(&self, printer: &mut Printer) {
                printer.display(self);
            }

            fn parse(parser: &mut Parser) -> Parsed<Self> {
                parser.literal()
            }
        }
    )*};
}

literals!(bool, u32, u64, usize, i128);

macro_rules! strings {
    ($($ty:ty: $convert:expr),*) => {$(
        impl Syntax for $ty {
            fn print(&self, printer: &mut Printer) {
                printer.display(format_args!("{self:?}"));
            }

            fn parse(parser: &mut Parser) -> Parsed<Self> {
                parser.string().map($convert)
            }
        }
    )*};
}

strings!(String: |text| text, Arc<str>: Arc::from, &'static str: |text| interned(&text));

fn print_slice<T: Syntax>(items: &[T], printer: &mut Printer) {
    printer.text("[");
    printer.list(items, |printer, item| item.print(printer));
    printer.text("]");
}

impl<T: Syntax> Syntax for Vec<T> {
    fn print(&self, printer: &mut Printer) {
        print_slice(self, printer);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        parser.expect("[")?;
        let items = if parser.peek() == Some(']') { Self::new() } else { parser.list(T::parse)? };
        parser.expect("]").map(|()| items)
    }
}

impl<T: Syntax> Syntax for Arc<[T]> {
    fn print(&self, printer: &mut Printer) {
        print_slice(self, printer);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        Vec::parse(parser).map(Self::from)
    }
}

impl<T: Syntax, const N: usize> Syntax for [T; N] {
    fn print(&self, printer: &mut Printer) {
        print_slice(self, printer);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        Vec::parse(parser)?.try_into().or_else(|_| parser.fail(format_args!("expected {N} items")))
    }
}

impl<A: Syntax, B: Syntax> Syntax for (A, B) {
    fn print(&self, printer: &mut Printer) {
        let (first, second) = self;
        crate::syntax!(@print printer first, second);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        crate::syntax!(@parse parser first, second);
        Ok((first, second))
    }
}

impl<T: Syntax> Syntax for Option<T> {
    fn print(&self, printer: &mut Printer) {
        match self {
            Some(value) => value.print(printer),
            None => printer.text("none"),
        }
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        if parser.eat("none") { Ok(None) } else { T::parse(parser).map(Some) }
    }
}

impl Syntax for Loc {
    fn print(&self, printer: &mut Printer) {
        if printer.shows_locations() {
            let number = printer.location_number(self);
            printer.display(format_args!("#{number}"));
        } else {
            printer.text("#_");
        }
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        if parser.eat("#_") {
            return Ok(Self::default());
        }
        parser.reference("#", |parser| {
            crate::syntax!(@parse parser function, file, line, column, array = "", caller = None);
            Ok(Self::new(Location { function, file, line, column, array, caller }))
        })
    }
}
