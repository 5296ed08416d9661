//! Reads tokens of the text form, and follows references to the definitions at its end.

use std::any::Any;
use std::fmt;
use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::{Import, Imports, Syntax, Variants};

#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
    pub problem: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.problem)
    }
}

pub type Parsed<T> = Result<T, Box<SyntaxError>>;

enum Definition<'t> {
    /// The text from just after its `=`.
    Unread(&'t str),
    BeingRead,
    Read(Box<dyn Any>),
}

pub struct Parser<'t> {
    whole: &'t str,
    rest: &'t str,
    imports: &'t Imports,
    /// By their names, such as `#3` and `$0`.
    definitions: FxHashMap<&'t str, Definition<'t>>,
}

impl<'t> Parser<'t> {
    pub(super) fn new(whole: &'t str, imports: &'t Imports) -> Self {
        let starts = whole.match_indices('\n').map(|(at, _)| &whole[at + 1..]);
        let definitions = starts
            .filter(|line| line.starts_with(['#', '$']))
            .filter_map(|line| line.split_once(" ="))
            .map(|(name, text)| (name, Definition::Unread(text)));
        Self { whole, rest: whole, imports, definitions: definitions.collect() }
    }

    /// Only definitions may be left.
    pub(super) fn finish(mut self) -> Parsed<()> {
        self.skip_lines();
        if self.rest.is_empty() || self.rest.starts_with(['#', '$']) {
            return Ok(());
        }
        self.fail("expected the end of the text")
    }

    pub fn fail<T>(&self, problem: impl fmt::Display) -> Parsed<T> {
        Err(self.error(&problem))
    }

    #[cold]
    fn error(&self, problem: &dyn fmt::Display) -> Box<SyntaxError> {
        let line = 1 + self.whole[..self.whole.len() - self.rest.len()].matches('\n').count();
        let found = self.rest.lines().next().unwrap_or_default();
        Box::new(SyntaxError { line, problem: format!("{problem}, at `{found:.40}`") })
    }

    /// The end of a line is a token, so this stops there.
    fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\r']);
        if self.rest.starts_with("//") {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        }
    }

    pub(super) fn skip_lines(&mut self) {
        while self.eat("\n") {}
    }

    pub fn peek(&mut self) -> Option<char> {
        self.skip_spaces();
        self.rest.chars().next()
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.skip_spaces();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.fail(format_args!("expected {token:?}")) }
    }

    /// A name or a number.
    pub fn word(&mut self) -> Parsed<&'t str> {
        self.skip_spaces();
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
        let (word, rest) = self.rest.split_at(self.rest.bytes().take_while(is_part).count());
        self.rest = rest;
        if word.is_empty() { self.fail("expected a name or a number") } else { Ok(word) }
    }

    pub fn literal<T: FromStr>(&mut self) -> Parsed<T> {
        let word = self.word()?;
        word.parse().or_else(|_| self.fail(format_args!("`{word}` does not fit here")))
    }

    /// Undoes what `{:?}` does to a string.
    pub fn string(&mut self) -> Parsed<String> {
        self.expect("\"")?;
        let mut text = String::new();
        loop {
            let Some(stop) = self.rest.find(['"', '\\']) else {
                return self.fail("a string has no end");
            };
            text.push_str(&self.rest[..stop]);
            let mut rest = self.rest[stop..].chars();
            if rest.next() == Some('"') {
                self.rest = rest.as_str();
                return Ok(text);
            }
            let escaped = match rest.next() {
                Some('n') => Some('\n'),
                Some('r') => Some('\r'),
                Some('t') => Some('\t'),
                Some('0') => Some('\0'),
                Some('u') => {
                    let digits: String = rest.by_ref().skip(1).take_while(|&c| c != '}').collect();
                    u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
                }
                other => other,
            };
            text.push(escaped.map_or_else(|| self.fail("a bad escape"), Ok)?);
            self.rest = rest.as_str();
        }
    }

    /// One item or more, with commas between them.
    pub fn list<T, L: Default + Extend<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<L> {
        let mut items = L::default();
        loop {
            items.extend([item(self)?]);
            if !self.eat(",") {
                return Ok(items);
            }
        }
    }

    pub fn variant<T: Variants>(&mut self) -> Parsed<T> {
        let name = self.word()?;
        T::parse_variant(name, self)?
            .map_or_else(|| self.fail(format_args!("unknown name `{name}`")), Ok)
    }

    pub fn fields(&mut self) -> FieldParser<'_, 't> {
        FieldParser { is_open: self.eat("("), parser: self }
    }

    /// Reads a name that starts with `sigil`. The first time, `define` reads its definition.
    pub fn reference<T: Clone + 'static>(
        &mut self,
        sigil: &str,
        define: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        self.skip_spaces();
        let start = self.rest;
        self.expect(sigil)?;
        self.word()?;
        let name = &start[..start.len() - self.rest.len()];
        let text = match self.definitions.get(name) {
            Some(Definition::Read(known)) if let Some(known) = known.downcast_ref::<T>() => {
                return Ok(known.clone());
            }
            Some(&Definition::Unread(text)) => text,
            _ => return self.fail(format_args!("`{name}` has no definition that fits here")),
        };
        self.definitions.insert(name, Definition::BeingRead);
        let after = std::mem::replace(&mut self.rest, text);
        let defined = define(self)?;
        self.rest = after;
        self.definitions.insert(name, Definition::Read(Box::new(defined.clone())));
        Ok(defined)
    }

    /// Reads `@n`. `None` if nothing has been given for it.
    pub(super) fn import(&mut self) -> Parsed<Option<&'t Import>> {
        self.expect("@")?;
        Ok(self.imports.get(self.literal()?))
    }
}

/// Reads what a [`FieldPrinter`](super::FieldPrinter) writes.
pub struct FieldParser<'p, 't> {
    parser: &'p mut Parser<'t>,
    is_open: bool,
}

impl FieldParser<'_, '_> {
    pub fn required<T: Syntax>(&mut self) -> Parsed<T> {
        if !self.is_open {
            return self.parser.fail("expected fields in parentheses");
        }
        let value = T::parse(self.parser)?;
        self.parser.eat(",");
        Ok(value)
    }

    pub fn optional<T: Syntax>(&mut self, name: &str, default: T) -> Parsed<T> {
        let before = self.parser.rest;
        if self.is_open && self.parser.eat(name) && self.parser.eat(":") {
            return self.required();
        }
        self.parser.rest = before;
        Ok(default)
    }

    pub fn finish(self) -> Parsed<()> {
        if self.is_open { self.parser.expect(")") } else { Ok(()) }
    }
}
