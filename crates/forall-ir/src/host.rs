//! What a kernel asks the user's Rust code to do on the host: format a message, or compute a value.

use std::fmt;

use crate::{Constant, Fault, Shared};

type Formatter = dyn Fn(&[Constant]) -> String + Send + Sync;

/// The text of a panic or of a `print!`. A device stores only the arguments, and the host renders them.
pub struct Message {
    /// For listings. Without a formatter, it is the whole text.
    pub template: String,
    pub(crate) formatter: Option<Box<Formatter>>,
}

impl Message {
    pub fn new(
        template: impl Into<String>,
        formatter: impl Fn(&[Constant]) -> String + Send + Sync + 'static,
    ) -> Shared<Self> {
        Shared::new(Self { template: template.into(), formatter: Some(Box::new(formatter)) })
    }

    pub fn fixed(text: &'static str) -> Shared<Self> {
        Self::owned(text.to_owned())
    }

    pub fn owned(text: String) -> Shared<Self> {
        Shared::new(Self { template: text, formatter: None })
    }

    pub fn render(&self, arguments: &[Constant]) -> String {
        self.formatter.as_ref().map_or_else(|| self.template.clone(), |format| format(arguments))
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.template.fmt(f)
    }
}

type HostCode = dyn Fn(&[Constant]) -> Result<Vec<Constant>, Fault> + Send + Sync;

/// A function that the user has marked `#[kernel(host)]`.
pub struct HostFunction {
    pub name: &'static str,
    pub run: Box<HostCode>,
}

impl fmt::Debug for HostFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
