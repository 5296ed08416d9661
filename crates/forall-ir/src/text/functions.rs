//! The text of functions, regions and instructions.

use std::fmt;

use rustc_hash::FxHashMap;

use super::values::{parse_constant, print_constant};
use super::{Parsed, Parser, Printer, Syntax};
use crate::{Function, Inst, Loc, Location, Op, Region, Type, Value, ValueList, ValueTable};

/// With `{:#}`, the locations are left out.
impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let printer = Printer::default();
        let printer = if f.alternate() { printer.without_locations() } else { printer };
        f.write_str(&printer.print(self).0)
    }
}

impl Syntax for Function {
    fn print(&self, printer: &mut Printer) {
        let Self { loc, values, body, has_implicit_updates, has_guards } = self;
        printer.text(if *has_guards { "guarded " } else { "" });
        printer.text(if *has_implicit_updates { "source fn " } else { "fn " });
        loc.function.print(printer);
        let numbers = vec![None; values.count()];
        let mut writer = Writer { printer, values, numbers, count: 0, location: None };
        writer.location(loc);
        writer.region(body, 0);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        parser.skip_lines();
        let (has_guards, has_implicit_updates) = (parser.eat("guarded"), parser.eat("source"));
        parser.expect("fn")?;
        let loc = Loc::new(Location { function: Syntax::parse(parser)?, ..Location::default() });
        let mut reader =
            Reader { parser, values: ValueTable::default(), names: FxHashMap::default(), loc };
        let loc = reader.location()?;
        let body = reader.region()?;
        Ok(Self { loc, values: reader.values, body, has_implicit_updates, has_guards })
    }
}

struct Writer<'a> {
    printer: &'a mut Printer,
    values: &'a ValueTable,
    /// Values are numbered afresh, so that the text does not show what passes have deleted.
    numbers: Vec<Option<u32>>,
    count: u32,
    /// The number of the last one written.
    location: Option<usize>,
}

impl Writer<'_> {
    fn value(&mut self, value: Value) {
        if let Some(constant) = self.values.constant(value) {
            return print_constant(self.printer, self.values.ty(value), constant);
        }
        let number = *self.numbers[value.index()].get_or_insert_with(|| {
            self.count += 1;
            self.count - 1
        });
        self.printer.display(format_args!("%{number}"));
    }

    fn uses(&mut self, values: &[Value]) {
        for (position, &value) in values.iter().enumerate() {
            self.printer.text(if position == 0 { " " } else { ", " });
            self.value(value);
        }
    }

    fn definitions(&mut self, values: &[Value]) {
        for (position, &value) in values.iter().enumerate() {
            self.printer.text(if position == 0 { "" } else { ", " });
            self.value(value);
            self.printer.text(": ");
            self.values.ty(value).print(self.printer);
        }
    }

    fn location(&mut self, loc: &Loc) {
        if self.printer.shows_locations() {
            let number = self.printer.location_number(loc);
            if self.location.replace(number) != Some(number) {
                self.printer.display(format_args!(" #{number}"));
            }
        }
    }

    fn new_line(&mut self, depth: usize) {
        self.printer.text("\n");
        (0..depth).for_each(|_| self.printer.text("  "));
    }

    fn region(&mut self, Region { params, body, yields }: &Region, depth: usize) {
        if !params.is_empty() {
            self.printer.text(" |");
            self.definitions(params);
            self.printer.text("|");
        }
        self.printer.text(" {");
        for inst in body {
            self.new_line(depth + 1);
            self.inst(inst, depth + 1);
        }
        if !yields.is_empty() {
            self.new_line(depth + 1);
            self.printer.text("yield");
            self.uses(yields);
        }
        if !body.is_empty() || !yields.is_empty() {
            self.new_line(depth);
        }
        self.printer.text("}");
    }

    fn inst(&mut self, Inst { op, args, results, regions, loc }: &Inst, depth: usize) {
        if !results.is_empty() {
            self.definitions(results);
            self.printer.text(" = ");
        }
        op.print(self.printer);
        self.uses(args);
        self.location(loc);
        regions.iter().for_each(|region| self.region(region, depth));
    }
}

struct Reader<'a, 't> {
    parser: &'a mut Parser<'t>,
    values: ValueTable,
    /// Any word may name a value, so that a test can use telling ones.
    names: FxHashMap<&'t str, Value>,
    /// The last one read.
    loc: Loc,
}

impl<'t> Reader<'_, 't> {
    fn value(&mut self) -> Parsed<Value> {
        if !self.parser.eat("%") {
            let (ty, constant) = parse_constant(self.parser)?;
            return Ok(self.values.intern(ty, constant));
        }
        let name = self.parser.word()?;
        match self.names.get(name) {
            Some(&value) => Ok(value),
            None => self.parser.fail(format_args!("`%{name}` is not defined")),
        }
    }

    fn uses(&mut self) -> Parsed<ValueList> {
        let mut values = ValueList::new();
        let mut has_more = !matches!(self.parser.peek(), None | Some('\n' | '#' | '|' | '{' | '}'));
        while has_more {
            values.push(self.value()?);
            has_more = self.parser.eat(",");
        }
        Ok(values)
    }

    fn declarations(&mut self, end: &str) -> Parsed<Vec<(&'t str, Type)>> {
        let declared = self.parser.list(|parser| {
            parser.expect("%")?;
            let name = parser.word()?;
            parser.expect(":")?;
            Ok((name, Type::parse(parser)?))
        })?;
        self.parser.expect(end).map(|()| declared)
    }

    fn define(&mut self, declared: Vec<(&'t str, Type)>) -> ValueList {
        let define = |(name, ty)| {
            let value = self.values.fresh(ty);
            self.names.insert(name, value);
            value
        };
        declared.into_iter().map(define).collect()
    }

    fn location(&mut self) -> Parsed<Loc> {
        if self.parser.peek() == Some('#') {
            self.loc = Loc::parse(self.parser)?;
        }
        Ok(self.loc.clone())
    }

    fn region(&mut self) -> Parsed<Region> {
        let params = if self.parser.eat("|") { self.declarations("|")? } else { Vec::new() };
        let mut region = Region { params: self.define(params), ..Region::default() };
        self.parser.expect("{")?;
        loop {
            self.parser.skip_lines();
            if self.parser.eat("}") {
                return Ok(region);
            } else if self.parser.eat("yield") {
                region.yields = self.uses()?;
            } else {
                region.body.push(self.inst()?);
            }
        }
    }

    fn inst(&mut self) -> Parsed<Inst> {
        let has_results = self.parser.peek() == Some('%');
        let results = if has_results { self.declarations("=")? } else { Vec::new() };
        let op = Op::parse(self.parser)?;
        let args = self.uses()?;
        let loc = self.location()?;
        let mut regions = Vec::new();
        while matches!(self.parser.peek(), Some('|' | '{')) {
            regions.push(self.region()?);
        }
        // As in the builder, results are numbered after the values inside the regions.
        Ok(Inst { op, args, results: self.define(results), regions, loc })
    }
}
