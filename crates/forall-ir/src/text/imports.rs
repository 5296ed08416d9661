//! What text refers to and does not hold: the user's Rust code, and large tables.
//!
//! They play the part of a linker's undefined symbols. The text declares each one and gives it a
//! number, and whoever parses the text supplies the list that the numbers index.

use rustc_hash::FxHashMap;

use super::{Parsed, Parser, Printer, Syntax};
use crate::host::Failure;
use crate::{
    Borrow, Fault, FaultKind, HostFunction, Message, PlainFunction, Shared, Table, syntax,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Import {
    /// One that formats its arguments.
    Message(Shared<Message>),
    Host(Shared<HostFunction>),
    Plain(Shared<PlainFunction>),
    Table(Shared<Table>),
}

#[derive(Clone, Debug, Default)]
pub struct Imports {
    list: Vec<Import>,
    numbers: FxHashMap<Import, usize>,
}

impl Imports {
    /// In the order of their numbers.
    pub fn all(&self) -> &[Import] {
        &self.list
    }

    /// Text that can be parsed with these imports. `None` if `root` has others too.
    pub fn text_of(&self, root: &impl Syntax) -> Option<String> {
        let (text, all) = Printer::with_imports(self.clone()).print(root);
        (all.list.len() == self.list.len()).then_some(text)
    }

    pub(super) fn get(&self, number: usize) -> Option<&Import> {
        self.list.get(number)
    }

    pub(super) fn contains(&self, import: &Import) -> bool {
        self.numbers.contains_key(import)
    }

    /// Adds it if it is new.
    pub(super) fn number(&mut self, import: Import) -> usize {
        *self.numbers.entry(import).or_insert_with_key(|import| {
            self.list.push(import.clone());
            self.list.len() - 1
        })
    }
}

/// One text may hold another as a string, and pass on some of its own imports to it.
impl Syntax for Imports {
    fn print(&self, printer: &mut Printer) {
        self.list.print(printer);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        let mut imports = Self::default();
        for import in Vec::parse(parser)? {
            imports.number(import);
        }
        Ok(imports)
    }
}

impl Syntax for Import {
    fn print(&self, printer: &mut Printer) {
        printer.import(self.clone());
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        parser.import()?.cloned().map_or_else(|| parser.fail("an unknown import"), Ok)
    }
}

fn unlinked(name: &str) -> Fault {
    Fault::new(FaultKind::Internal, format!("`{name}` was parsed without its code"))
}

impl Syntax for Shared<Message> {
    fn print(&self, printer: &mut Printer) {
        let Message { template, formatter, failure } = &**self;
        template.print(printer);
        if *failure != Failure::Panic {
            printer.text(" as ");
            failure.print(printer);
        }
        if formatter.is_some() {
            printer.text(" ");
            printer.import(Import::Message(self.clone()));
        }
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        let template = parser.string()?;
        let failure = if parser.eat("as ") { Failure::parse(parser)? } else { Failure::Panic };
        if parser.peek() != Some('@') {
            return Ok(Message::failing(template, failure));
        }
        match parser.import()? {
            Some(Import::Message(message)) if message.template == template => Ok(message.clone()),
            Some(_) => parser.fail("the import is not this message"),
            None => Ok(Shared::new(Message {
                template: template.clone(),
                formatter: Some(Box::new(move |_| template.clone())),
                failure,
            })),
        }
    }
}

impl Syntax for Shared<HostFunction> {
    fn print(&self, printer: &mut Printer) {
        let HostFunction { name, run: _ } = &**self;
        name.print(printer);
        printer.text(" ");
        printer.import(Import::Host(self.clone()));
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        let name: &'static str = Syntax::parse(parser)?;
        match parser.import()? {
            Some(Import::Host(function)) if function.name == name => Ok(function.clone()),
            Some(_) => parser.fail("the import is not this host function"),
            None => Ok(Self::new(HostFunction { name, run: Box::new(|_| Err(unlinked(name))) })),
        }
    }
}

syntax!(struct Borrow { is_mutable, is_window = false });

impl Syntax for Shared<PlainFunction> {
    fn print(&self, printer: &mut Printer) {
        let PlainFunction { name, borrows, run: _ } = &**self;
        name.print(printer);
        printer.text(" ");
        borrows.print(printer);
        printer.text(" ");
        printer.import(Import::Plain(self.clone()));
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        let name = parser.string()?;
        let borrows = Vec::parse(parser)?;
        match parser.import()? {
            Some(Import::Plain(function)) if function.name == name => Ok(function.clone()),
            Some(_) => parser.fail("the import is not this plain function"),
            None => {
                let fault = unlinked(&name);
                let run = Box::new(move |_: &[u64], _: &mut [u64]| Err(fault.clone()));
                Ok(Self::new(PlainFunction { name, borrows, run }))
            }
        }
    }
}

impl Syntax for Table {
    fn print(&self, printer: &mut Printer) {
        printer.display(format_args!("\"{}\"", hex::encode(self.bytes())));
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        hex::decode(parser.string()?).map(|bytes| Self::of(&bytes)).or_else(|bad| parser.fail(bad))
    }
}

impl Syntax for Shared<Table> {
    fn print(&self, printer: &mut Printer) {
        printer.table(self);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        if parser.peek() != Some('@') {
            return parser.reference("$", |parser| Table::parse(parser).map(Self::new));
        }
        match parser.import()? {
            Some(Import::Table(table)) => Ok(table.clone()),
            _ => parser.fail("the import is not a table"),
        }
    }
}
