//! A program before any pass has run on it, by which the cache knows what the passes make of it.

use std::hash::Hash;

use forall_ir::text::{self, Imports, Printer};
use forall_ir::{Fault, Function};

use super::{Cache, Key};

pub struct Source<'a> {
    pub cache: &'static Cache,
    /// Covers the code of the compiler itself.
    pub compiler: Key,
    /// Covers the compiler, and all that `prepare` reads.
    pub key: Key,
    /// This process's own code and large tables, which a cached program is linked to.
    pub imports: Imports,
    /// Gives what [`Backend::compile`](crate::Backend::compile) takes.
    pub prepare: &'a dyn Fn() -> Result<Function, Fault>,
}

impl<'a> Source<'a> {
    /// `prepare` must depend on nothing but `function` and `settings`. So it must not run a host
    /// function, of which the key has only the name.
    pub fn new(
        cache: &'static Cache,
        compiler: Key,
        function: &Function,
        settings: impl Hash,
        prepare: &'a dyn Fn() -> Result<Function, Fault>,
    ) -> Self {
        let (text, imports) = Printer::default().importing_tables().print(function);
        let key = Key::of((compiler, Key::of_text(&text, &imports), settings));
        Self { cache, compiler, key, imports, prepare }
    }

    /// As `prepare`, but from the cache if it is there.
    pub fn prepared(&self) -> Result<Function, Fault> {
        let key = Key::of(("prepared", self.key));
        let entry = self.cache.read(key);
        if let Some(function) =
            entry.and_then(|entry| text::parse(entry.text(0)?, &self.imports).ok())
        {
            return Ok(function);
        }
        let function = (self.prepare)()?;
        if let Some(text) = self.imports.text_of(&function) {
            self.cache.write(key, &[text.as_bytes()]);
        }
        Ok(function)
    }
}
