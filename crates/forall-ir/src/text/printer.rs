//! Writes the text form, and numbers the locations, shared payloads and imports that it meets.

use std::fmt::{self, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Import, Imports, Syntax};
use crate::{Loc, Shared, Table};

/// A location's own fields, and the number of its caller.
type Place = (&'static str, &'static str, u32, u32, &'static str, Option<usize>);

#[derive(Default)]
pub struct Printer {
    out: String,
    hides_locations: bool,
    imports_tables: bool,
    imports: Imports,
    /// The text of each `$n`, and the numbers by address.
    shared: Vec<String>,
    shared_numbers: FxHashMap<usize, usize>,
    /// Equal locations get one number, however many copies inlining has made of them.
    places: Vec<Place>,
    place_numbers: FxHashMap<Place, usize>,
    location_numbers: FxHashMap<usize, usize>,
}

impl Printer {
    /// For text that is parsed again with `imports`. Those keep their numbers.
    pub fn with_imports(imports: Imports) -> Self {
        Self { imports, ..Self::default() }
    }

    /// Makes each large table an import, and so keeps its bytes out of the text.
    pub fn importing_tables(self) -> Self {
        Self { imports_tables: true, ..self }
    }

    pub fn without_locations(self) -> Self {
        Self { hides_locations: true, ..self }
    }

    /// The whole text of `root`, and all the imports that are now known.
    pub fn print(mut self, root: &impl Syntax) -> (String, Imports) {
        root.print(&mut self);
        self.text("\n");
        for (number, text) in std::mem::take(&mut self.shared).into_iter().enumerate() {
            self.display(format_args!("${number} = {text}\n"));
        }
        for (number, place) in std::mem::take(&mut self.places).into_iter().enumerate() {
            let (function, file, line, column, array, caller) = place;
            self.display(format_args!("#{number} = ({function:?}, {file:?}, {line}, {column}"));
            if !array.is_empty() {
                self.display(format_args!(", array: {array:?}"));
            }
            if let Some(caller) = caller {
                self.display(format_args!(", caller: #{caller}"));
            }
            self.text(")\n");
        }
        (self.out, self.imports)
    }

    /// The text of `part` alone, without the definitions of what it refers to.
    pub(super) fn fragment(part: &impl Syntax) -> String {
        let mut printer = Self::default();
        part.print(&mut printer);
        printer.out
    }

    pub fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    pub fn display(&mut self, text: impl fmt::Display) {
        write!(self.out, "{text}").expect("writing to a string");
    }

    /// Separates the items with commas.
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) {
        for (position, item) in items.into_iter().enumerate() {
            self.text(if position == 0 { "" } else { ", " });
            print(self, item);
        }
    }

    pub fn fields(&mut self) -> FieldPrinter<'_> {
        FieldPrinter { printer: self, is_open: false }
    }

    pub(super) fn shows_locations(&self) -> bool {
        !self.hides_locations
    }

    pub(super) fn location_number(&mut self, loc: &Loc) -> usize {
        let address = Arc::as_ptr(loc).addr();
        if let Some(&number) = self.location_numbers.get(&address) {
            return number;
        }
        let caller = loc.caller.as_ref().map(|caller| self.location_number(caller));
        let place = (loc.function, loc.file, loc.line, loc.column, loc.array, caller);
        let number = *self.place_numbers.entry(place).or_insert_with(|| {
            self.places.push(place);
            self.places.len() - 1
        });
        self.location_numbers.insert(address, number);
        number
    }

    /// Writes `$n`, and the first time also its definition.
    pub fn shared<T: Syntax>(&mut self, payload: &Shared<T>) {
        let known = self.shared.len();
        let number = *self.shared_numbers.entry(payload.address()).or_insert(known);
        if number == known {
            self.shared.push(String::new());
            let outer = std::mem::take(&mut self.out);
            T::print(payload, self);
            self.shared[number] = std::mem::replace(&mut self.out, outer);
        }
        self.display(format_args!("${number}"));
    }

    pub(super) fn import(&mut self, import: Import) {
        let number = self.imports.number(import);
        self.display(format_args!("@{number}"));
    }

    pub(super) fn table(&mut self, table: &Shared<Table>) {
        let import = Import::Table(table.clone());

        if self.imports.contains(&import) || self.imports_tables && table.is_large() {
            self.import(import);
        } else {
            self.shared(table);
        }
    }
}

/// Writes `(a, b, name: c)`, or nothing if there is no field to show.
pub struct FieldPrinter<'p> {
    printer: &'p mut Printer,
    is_open: bool,
}

impl FieldPrinter<'_> {
    fn separate(&mut self) {
        let was_open = std::mem::replace(&mut self.is_open, true);
        self.printer.text(if was_open { ", " } else { "(" });
    }

    pub fn required(&mut self, value: &impl Syntax) {
        self.separate();
        value.print(self.printer);
    }

    pub fn optional<T: Syntax + PartialEq>(&mut self, name: &str, value: &T, default: &T) {
        if value != default {
            self.separate();
            self.printer.display(format_args!("{name}: "));
            value.print(self.printer);
        }
    }

    pub fn finish(self) {
        self.printer.text(if self.is_open { ")" } else { "" });
    }
}
