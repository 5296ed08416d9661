//! What a call compiles: a kernel, or a derivative of one.

use std::any::TypeId;

use forall_autodiff::{Borrow, Derivative, Stage, differentiate, read_through_lenders};
use forall_ir::passes::Strided;
use forall_ir::text::Import;
use forall_ir::{Fault, FaultKind, Function, passes};
use forall_lower::{Derivatives, Direction, Entry, Kernel, Library, Platform, ShortForm, Ty};
use forall_runtime::cache::{Cache, Key, Source};
use forall_runtime::{Backend, Executable, word_count};

use crate::device::Kind;
use crate::library::library;
use crate::{Device, Error, Result, math};

#[derive(Clone)]
pub struct Program {
    pub(crate) kernel: Kernel,
    /// Lists the types of the arguments, unless a derivative has them.
    pub(crate) add_types: fn(&mut Vec<Ty>),
    pub(crate) result: fn() -> Ty,
    pub(crate) derivative: Option<Box<Differentiation>>,
    /// With this, it gives that derivative of the kernel, and takes no shadows.
    pub(crate) short_form: Option<ShortForm>,
    /// The arrays that it uses in place though they are not row-major, each by the position of its first word.
    pub(crate) strided: Vec<Strided>,
}

#[derive(Clone)]
pub(crate) struct Differentiation {
    pub kind: Derivative,
    pub stage: Stage,
    pub types: Vec<fn() -> Ty>,
    pub inputs: Inputs,
    /// The first thing found wrong while the call was put together.
    pub refusal: Option<Error>,
    pub tape_device: Option<Device>,
}

/// What a derivative is taken with respect to.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Inputs {
    /// The numbers of the arguments that have shadows.
    pub wrt: Vec<usize>,
    /// What borrows from an array given to `Diff::wrt`. In place of the number of a parameter, each has the
    /// position of its first word.
    pub borrows: Vec<Borrow>,
}

impl Inputs {
    /// The `borrows`, with the numbers of the parameters of `function`.
    pub fn borrows_in(&self, function: &Function) -> Vec<Borrow> {
        let param = |word: usize| param_at(function, word);
        let numbered = |&Borrow { borrower, lender, first, offset }: &Borrow| Borrow {
            borrower: param(borrower),
            lender: param(lender),
            first: first.map(param),
            offset,
        };
        self.borrows.iter().map(numbered).collect()
    }
}

/// The number of the parameter that has the word at this position.
fn param_at(function: &Function, word: usize) -> usize {
    let ends = function.body.params.iter().scan(0, |end, &param| {
        *end += word_count(function.values.ty(param));
        Some(*end)
    });
    ends.take_while(|&end| end <= word).count()
}

/// What tells one program from another.
pub(crate) type ProgramId =
    (TypeId, Option<(Derivative, Stage, Inputs)>, Option<ShortForm>, Vec<Strided>);

impl Differentiation {
    pub fn admit(&self, device: Option<&Device>) -> Result<()> {
        match (&self.refusal, self.tape_device.as_ref().zip(device)) {
            (Some(refusal), _) => Err(refusal.clone()),
            (_, Some((recorded, device))) if recorded != device => {
                let message = format!(
                    "the tape was recorded on the device `{}`, but this call is on `{}`",
                    recorded.name(),
                    device.name()
                );
                Err(Error::new(FaultKind::Device, message))
            }
            _ => Ok(()),
        }
    }
}

impl Program {
    pub(crate) fn name(&self) -> &'static str {
        &(self.kernel.define)().body.name
    }

    pub(crate) fn argument_name(&self, number: usize) -> &'static str {
        (self.kernel.define)().body.param_name(number)
    }

    #[inline]
    pub(crate) fn id(&self) -> ProgramId {
        let derivative = self.derivative.as_ref();
        (
            self.kernel.id,
            derivative.map(|each| (each.kind, each.stage, each.inputs.clone())),
            self.short_form,
            self.strided.clone(),
        )
    }

    #[inline]
    pub(crate) fn compiled(&self, device: &Device) -> Result<&'static dyn Executable> {
        device.compiled(self.id(), &|backend| {
            let tests_claims = matches!(device.kind(), Kind::Check);
            self.compile(
                self.lowered_with(&Library { tests_claims, ..library(device.platform()) })?,
                backend,
                device.platform(),
            )
        })
    }

    /// Lowering always runs, so the cache's key has the helpers, overlays and constants of this very build.
    fn compile(
        &self,
        entry: Entry,
        backend: &dyn Backend,
        platform: Option<Platform>,
    ) -> Result<Box<dyn Executable>, Fault> {
        tracing::Span::current().record("kernel", entry.function.name());
        let numbered =
            |array: &Strided| Strided { param: param_at(&entry.function, array.param), ..*array };
        let strided: Vec<Strided> = self.strided.iter().map(numbered).collect();
        let prepare = || {
            let function = math::expand(self.prepare(&entry)?, platform)?;
            if strided.is_empty() {
                Ok(function)
            } else {
                passes::address_by_strides(function, &strided)
            }
        };
        let Some(cache) = Cache::get() else {
            return backend.compile(prepare()?);
        };
        let kind = self.derivative.as_ref().map(|derivative| (derivative.kind, derivative.stage));
        let is_cuda = platform == Some(Platform::Cuda);
        let settings = (kind, is_cuda, &entry.wrt, &entry.half_shadows, &entry.names, &strided);
        let source = Source::new(cache, compiler_key(), &entry.function, Some(settings), &prepare);
        if !source.imports.all().iter().any(|import| matches!(import, Import::Host(_))) {
            return backend.compile_cached(&source);
        }
        // Preparing folds the calls of host functions, so only its result says what they gave.
        let prepared = prepare()?;
        let copy = || Ok(prepared.clone());
        backend.compile_cached(&Source::new(cache, compiler_key(), &prepared, None::<()>, &copy))
    }

    pub(crate) fn argument_types(&self) -> Vec<Ty> {
        let mut types = Vec::new();
        (self.add_types)(&mut types);
        types
            .extend(self.derivative.iter().flat_map(|derivative| &derivative.types).map(|ty| ty()));
        types
    }

    /// `platform` chooses overlays.
    pub(crate) fn lowered(&self, platform: Option<Platform>) -> Result<Entry, Fault> {
        self.lowered_with(&library(platform))
    }

    fn lowered_with(&self, library: &Library) -> Result<Entry, Fault> {
        let params = self.argument_types();
        let mut derivatives = Derivatives { short_form: self.short_form, ..Derivatives::default() };
        if let Some(derivative) = &self.derivative {
            derivatives.wrt = &derivative.inputs.wrt;
            derivatives.order = 1 + usize::from(derivative.kind == Derivative::Hvp);
            derivatives.directions = match derivative.kind {
                Derivative::Jvp => &[Direction::Forward],
                // Breaking ties takes forward mode too.
                _ if matches!(derivative.stage, Stage::Trial | Stage::Leaning) => {
                    &[Direction::Reverse, Direction::Forward]
                }
                Derivative::Grad | Derivative::Vjp | Derivative::Record | Derivative::Reverse => {
                    &[Direction::Reverse]
                }
                Derivative::Hvp => &[Direction::Reverse, Direction::Forward],
            };
        }
        let mut entry =
            forall_lower::lower(self.kernel, &params, &(self.result)(), library, derivatives)?;
        if let Some(derivative) =
            self.derivative.as_ref().filter(|derivative| !derivative.inputs.borrows.is_empty())
        {
            let borrows = derivative.inputs.borrows_in(&entry.function);
            entry.function =
                read_through_lenders(&entry.function, &entry.wrt, &entry.names, &borrows)?;
        }
        Ok(entry)
    }

    pub(crate) fn prepared(&self, platform: Option<Platform>) -> Result<Function, Fault> {
        self.prepare(&self.lowered(platform)?)
    }

    pub(crate) fn prepare(
        &self,
        Entry { function, wrt, half_shadows, enum_shadows, names }: &Entry,
    ) -> Result<Function, Fault> {
        match &self.derivative {
            Some(each) => {
                let enum_shadows =
                    Vec::from_iter(enum_shadows.iter().map(|shadow| shadow.0.clone()));
                passes::differentiate_with_halves(
                    function,
                    (wrt, half_shadows),
                    names,
                    |function, wrt, names| {
                        differentiate(function, wrt, &enum_shadows, names, each.kind, each.stage)
                    },
                )
            }
            None => passes::prepare(function),
        }
    }
}

/// This build of forall. The math library is kernel code, and so depends on the profile too.
fn compiler_key() -> Key {
    let version = (env!("CARGO_PKG_VERSION"), env!("FORALL_SOURCE_DIGEST"), cfg!(debug_assertions));
    Key::of((version, forall_runtime::cache::c_library_version()))
}
