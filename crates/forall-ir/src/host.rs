//! What a kernel asks the user's Rust code to do on the host: format a message, or compute a value.

use std::fmt;

use crate::{Constant, Fault, FaultKind, Loc, RaceReport, Shared, syntax};

type Formatter = dyn Fn(&[Constant]) -> String + Send + Sync;

/// The text of a panic or of a `print!`. A device stores only the arguments, and the host renders them.
pub struct Message {
    /// For listings. Without a formatter, it is the whole text.
    pub template: String,
    pub(crate) formatter: Option<Box<Formatter>>,
    pub(crate) failure: Failure,
}

/// What a check that fails with a message means.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Failure {
    Panic,
    /// A limit of the device has been passed.
    Refusal,
    Memory,
    Shape,
    Race(Shared<RaceReport>),
}

syntax!(enum Failure { "panic" => [Panic], "refusal" => [Refusal], "memory" => [Memory], "shape" => [Shape], "race"(report) => [Race(report)], });

impl Message {
    pub fn new(
        template: impl Into<String>,
        formatter: impl Fn(&[Constant]) -> String + Send + Sync + 'static,
    ) -> Shared<Self> {
        let formatter: Option<Box<Formatter>> = Some(Box::new(formatter));
        Shared::new(Self { template: template.into(), formatter, failure: Failure::Panic })
    }

    pub fn fixed(text: &'static str) -> Shared<Self> {
        Self::owned(text.to_owned())
    }

    pub fn owned(text: String) -> Shared<Self> {
        Self::failing(text, Failure::Panic)
    }

    pub(crate) fn failing(template: String, failure: Failure) -> Shared<Self> {
        Shared::new(Self { template, formatter: None, failure })
    }

    pub fn refusal(text: String) -> Shared<Self> {
        Self::failing(text, Failure::Refusal)
    }

    /// As `new`, for a refusal.
    pub fn refusal_with(
        template: &str,
        formatter: impl Fn(&[Constant]) -> String + Send + Sync + 'static,
    ) -> Shared<Self> {
        Shared::new(Self {
            template: template.to_owned(),
            formatter: Some(Box::new(formatter)),
            failure: Failure::Refusal,
        })
    }

    pub fn wrong_shape(text: String) -> Shared<Self> {
        Self::failing(text, Failure::Shape)
    }

    pub fn lack_of_memory(text: String) -> Shared<Self> {
        Self::failing(text, Failure::Memory)
    }

    pub fn race(report: Shared<RaceReport>) -> Shared<Self> {
        Self::failing("two iterations race on an element".to_owned(), Failure::Race(report))
    }

    /// The error of a check at `loc` that has failed with this message.
    pub fn fault(&self, arguments: &[Constant], loc: &Loc, iteration: Vec<usize>) -> Fault {
        match &self.failure {
            Failure::Panic => Fault::panic(self.render(arguments), loc, iteration),
            Failure::Refusal => Fault::unsupported(self.render(arguments), loc),
            Failure::Memory => Fault::new(FaultKind::Memory, self.render(arguments)).at(loc),
            Failure::Shape => Fault::new(FaultKind::Shape, self.render(arguments)).at(loc),
            Failure::Race(report) => report.fault(arguments, &iteration),
        }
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
