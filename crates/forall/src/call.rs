//! A kernel with its arguments.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use forall_autodiff::classify;
use forall_cpu::{Cpu, Isa, Listing};
use forall_ir::passes::explain_races;
use forall_ir::{Fault, FaultKind};
use forall_lower::{Access, Kernel, Platform, Ty};
use forall_runtime::with_deep_stack;

use crate::device::Kind;
use crate::program::Program;
use crate::value::Arguments;
use crate::{Device, Error, Result, Value, math};

/// A kernel with its arguments, from `f::call(…)`. It borrows them for `'a`, and returns an `R`.
///
/// ```
/// use forall::prelude::*;
///
/// #[kernel]
/// fn scale(x: &mut [f32], factor: f32) {
///     for x in forall(x) {
///         *x *= factor;
///     }
/// }
///
/// let mut x = [1.0, 2.0];
/// scale::call(&mut x, 3.0).on(&Device::from_env()?).run()?;
/// assert_eq!(x, [3.0, 6.0]);
/// println!("{}", scale::call(&mut x, 3.0).code(Target::Ir)?);
/// # Ok::<(), forall::Error>(())
/// ```
#[must_use = "a call does nothing until it is run"]
pub struct Call<'a, R> {
    pub(crate) program: Program,
    pub(crate) arguments: Arguments,
    pub(crate) placed: Option<Device>,
    /// Makes the result, once the program has run.
    pub(crate) finish: Finish<R>,
    pub(crate) marker: PhantomData<&'a mut ()>,
}

pub(crate) type Finish<R> = unsafe fn(&mut Arguments, &Program, &Device) -> R;

/// A form in which [`Call::code`] can show a kernel. The text may change, and but for
/// `StableHlo` it is only for reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// forall's own IR, simplified, as every device gets it.
    Ir,
    /// LLVM IR for the CPU: the host program, then each version of each parallel loop.
    Llvm,
    /// The same as assembly.
    Asm,
    /// A module of StableHLO that XLA runs, for the shapes and the integers of this call. Its `@main`
    /// keeps to a convention, which the comments at its top spell out.
    StableHlo,
    /// The kernels of the `cuda` device: a module for each form of each parallel loop. They are for the
    /// call's device if that is one, and else for `sm_75`.
    #[cfg(feature = "cuda")]
    Ptx,
    /// The shaders of the `wgpu` device: a module for each form of each parallel loop. They are for
    /// the call's device if that is one, and else for an adapter that lacks nothing.
    #[cfg(feature = "wgpu")]
    Wgsl,
    /// The same in the Metal Shading Language, which has no `f64`.
    #[cfg(feature = "wgpu")]
    Msl,
}

/// A `Value` that lives as long as a call.
///
/// A kernel that only other kernels call may take any type. rustc checks a bound where it is written
/// unless it mentions a lifetime, so this trait has one, and no supertrait without.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot cross between the host and a kernel",
    note = "for a struct or an enum of yours, add `#[derive(Value)]`. In generic code, add the bound `T: Value`",
    note = "another crate's type cannot derive it: give it a mirror with `#[value(mirrors = Type)]`, or pass it in an `Arc` for plain calls to use",
    note = "those of glam, nalgebra, half and ndarray need the feature of that name, and `Complex` needs `complex`"
)]
pub trait Argument<'call>: Sized {
    #[doc(hidden)]
    fn ty() -> Ty;

    /// # Safety
    /// `arguments` are used only within `'call`.
    #[doc(hidden)]
    unsafe fn add_to(self, arguments: &mut Arguments);

    /// # Safety
    /// The program has returned a `Self`.
    #[doc(hidden)]
    unsafe fn finish(arguments: &mut Arguments, program: &Program, device: &Device) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'call, T: Value + 'call> Argument<'call> for T {
    fn ty() -> Ty {
        <T as Value>::ty()
    }

    #[inline]
    unsafe fn add_to(self, arguments: &mut Arguments) {
        // SAFETY: the call takes over the value, and what that borrows outlives `'call`.
        unsafe { T::pass(&raw mut *ManuallyDrop::new(self), Access::Owned, arguments) };
    }

    #[inline]
    unsafe fn finish(arguments: &mut Arguments, _: &Program, device: &Device) -> Self {
        // SAFETY: the caller's promise.
        unsafe { arguments.result(device) }
    }
}

/// A list of pairs, `(a, (b, ()))`, so that there can be any number of arguments.
#[doc(hidden)]
pub trait ArgumentList<'call> {
    fn add_types(types: &mut Vec<Ty>);
    fn add_all_to<R>(self, call: &mut Call<'call, R>);
}

impl<'call> ArgumentList<'call> for () {
    fn add_types(_: &mut Vec<Ty>) {}
    fn add_all_to<R>(self, _: &mut Call<'call, R>) {}
}

impl<'call, First: Argument<'call>, Rest: ArgumentList<'call>> ArgumentList<'call>
    for (First, Rest)
{
    fn add_types(types: &mut Vec<Ty>) {
        types.push(First::ty());
        Rest::add_types(types);
    }

    #[inline]
    fn add_all_to<R>(self, call: &mut Call<'call, R>) {
        // SAFETY: the call does not outlive `'call`.
        unsafe { self.0.add_to(&mut call.arguments) };
        self.1.add_all_to(call);
    }
}

#[doc(hidden)]
#[inline]
pub fn prepare_call<'call, A: ArgumentList<'call>, R: Argument<'call>>(
    kernel: Kernel,
    arguments: A,
) -> Call<'call, R> {
    let program = Program {
        kernel,
        add_types: A::add_types,
        result: R::ty,
        derivative: None,
        short_form: None,
        strided: Vec::new(),
    };
    let mut call = Call {
        program,
        arguments: Arguments::default(),
        placed: None,
        finish: R::finish,
        marker: PhantomData,
    };
    arguments.add_all_to(&mut call);
    call
}

impl<R> Call<'_, R> {
    /// Places the call on `device`, which must be that of its arrays, if it has any.
    /// Slices and other host data can go to any device.
    pub fn on(mut self, device: &Device) -> Self {
        self.placed = Some(device.clone());
        self
    }

    /// Runs the kernel and waits for it. The first call of an instantiation on a device compiles it.
    ///
    /// # Errors
    /// If the kernel panics, races, or cannot run on the device. Writes from before the failing
    /// loop have happened, those of its other iterations may have, and nothing after it has.
    #[inline]
    pub fn run(mut self) -> Result<R> {
        self.run_in_place()
    }

    /// A call is large, and moving it would take much of a short kernel's time.
    fn run_in_place(&mut self) -> Result<R> {
        self.arguments.objects.is_running = true;
        let device = self.device()?;
        #[cfg(feature = "ndarray")]
        if !self.arguments.strided.is_empty() {
            self.pass_strided_arrays(&device)?;
        }
        let executable = self.program.compiled(&device)?;
        // SAFETY: the arguments are borrowed for as long as the call lives.
        unsafe { self.arguments.pass_halos_on(&self.program) }?;
        let _span = tracing::debug_span!(
            target: "forall",
            "launch",
            kernel = self.program.name(),
            device = device.name()
        )
        .entered();
        let _visits = self.arguments.has_loans().then(|| self.arguments.visit_lenders());
        // SAFETY: the function was lowered for the types of these arguments and of the result, and the
        // arguments are borrowed for as long as the call lives. No loan ends during its visit.
        unsafe {
            let frame = &mut self.arguments.frame;
            let outcome = match device.kind() {
                #[cfg(feature = "__record")]
                Kind::Check if let Some(outcome) = self.program.run_recorded(executable, frame) => {
                    outcome.map_err(Error::from_fault)
                }
                _ if self.program.derivative.is_some() => {
                    self.program.run_derivative(&device, frame)
                }
                _ => executable.run(frame).map_err(|fault| Error::from_fault(classify(fault))),
            };
            if outcome.is_err() {
                // It may share an array that goes back to the caller.
                self.arguments.frame.tape = Default::default();
            }
            self.arguments.write_back(&device);
            if !self.arguments.frame.output.is_empty() {
                print!("{}", self.arguments.frame.output);
            }
            outcome?;
            let result = (self.finish)(&mut self.arguments, &self.program, &device);
            self.arguments.failure.take().map_or(Ok(result), |fault| Err(Error::from_fault(fault)))
        }
    }

    /// Passes them in place if the device and the kernel allow it, and else as copies.
    #[cfg(feature = "ndarray")]
    #[cold]
    fn pass_strided_arrays(&mut self, device: &Device) -> Result<()> {
        self.program.strided = self.arguments.strided_descriptions();
        if matches!(device.kind(), Kind::Cpu(_)) && self.program.compiled(device).is_ok() {
            self.arguments.pass_strides();
            return Ok(());
        }
        self.program.strided.clear();
        // SAFETY: the arguments are borrowed for as long as the call lives.
        unsafe { self.arguments.pass_row_major_copies() }.map_err(Error::from_fault)
    }

    /// The kernel's code, without running it.
    ///
    /// # Errors
    /// If the kernel cannot be compiled.
    pub fn code(&self, target: Target) -> Result<String> {
        let device = self.device()?;
        let cpu = if let Kind::Cpu(cpu) = device.kind() { cpu } else { Cpu::new(Isa::host()) };
        let expanded =
            |platform| math::expand(self.program.prepared(Some(platform))?, Some(platform));
        let listing = with_deep_stack(|| match target {
            Target::Ir => {
                self.program.prepared(device.platform()).map(|function| function.to_string())
            }
            Target::Llvm => expanded(Platform::Cpu)
                .and_then(|function| cpu.listing(function, Listing::Llvm, None)),
            Target::Asm => expanded(Platform::Cpu)
                .and_then(|function| cpu.listing(function, Listing::Assembly, None)),
            Target::StableHlo => self.program.export(&self.arguments.frame.arguments),
            #[cfg(feature = "cuda")]
            Target::Ptx => {
                let card = if let Kind::Cuda(cuda) = device.kind() {
                    cuda.card()
                } else {
                    forall_cuda::Card::COMMON
                };
                expanded(Platform::Cuda)
                    .and_then(|function| forall_cuda::ptx_listing(function, card))
            }
            #[cfg(feature = "wgpu")]
            Target::Wgsl => {
                let abilities = if let Kind::Wgpu(abilities) = device.kind() {
                    abilities
                } else {
                    forall_wgpu::Abilities::FULL
                };
                expanded(Platform::Wgpu)
                    .and_then(|function| forall_wgpu::wgsl_listing(function, &abilities))
            }
            #[cfg(feature = "wgpu")]
            Target::Msl => expanded(Platform::Wgpu).and_then(forall_wgpu::msl_listing),
        });
        listing.map_err(Error::from_fault)
    }

    /// Says how each loop runs on the call's device, without running it: its line, its vectors or
    /// workgroups, the checks that remain in it, its gathers and atomics, how each array is
    /// kept free of races, and the plain calls. The text is for reading, and may change.
    ///
    /// It describes the version of a loop that runs when its arrays are large and cover its indices.
    ///
    /// ```
    /// # use forall::prelude::*;
    /// #[kernel]
    /// fn pick(out: &mut [f32], table: &[f32], at: &[usize]) {
    ///     for i in forall(0..out.len()) {
    ///         out[i] = table[at[i]];
    ///     }
    /// }
    ///
    /// let text = pick::call(&mut [], &[], &[]).explain()?;
    /// assert!(text.contains("gather") && text.contains("index out of bounds"));
    /// # Ok::<(), forall::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the kernel cannot be compiled.
    pub fn explain(&self) -> Result<String> {
        let device = self.device()?;
        let describe = |function| match device.kind() {
            Kind::Cpu(cpu) => cpu.explain(function),
            Kind::Check => {
                Ok("every loop is interpreted, on one thread, with all its checks\n".to_owned())
            }
            Kind::CheckGpu(limits) => forall_gpu::explain(function, &limits),
            #[cfg(feature = "cuda")]
            Kind::Cuda(cuda) => forall_gpu::explain(function, &cuda.card().limits()),
            #[cfg(feature = "wgpu")]
            Kind::Wgpu(abilities) => forall_gpu::explain(function, &abilities.limits),
        };
        with_deep_stack(|| {
            let function =
                math::expand(self.program.prepared(device.platform())?, device.platform())?;
            let rest = explain_races(&function) + &function.list_plain_calls();
            Ok(describe(function)? + &rest)
        })
        .map_err(Error::from_fault)
    }

    #[inline]
    pub(crate) fn device(&self) -> Result<Device> {
        if let Some(fault) = &self.arguments.failure {
            return Err(Error::from_fault(fault.clone()));
        }
        let device = self.chosen_device();
        self.program
            .derivative
            .as_ref()
            .map_or(Ok(()), |derivative| derivative.admit(device.as_ref().ok()))?;
        device
    }

    #[inline]
    fn chosen_device(&self) -> Result<Device> {
        let message = match (&self.placed, &self.arguments.devices) {
            (_, [Some(a), Some(b)]) => format!(
                "the arrays of a call are on different devices, `{}` and `{}`",
                a.name(),
                b.name()
            ),
            (Some(placed), [Some(own), _]) if placed != own => {
                format!(
                    "the call is placed on the device `{}`, but its arrays are on `{}`",
                    placed.name(),
                    own.name()
                )
            }
            (Some(device), _) | (_, [Some(device), _]) => return Ok(device.clone()),
            #[cfg(feature = "__record")]
            (None, [None, _]) if let Ok(name) = std::env::var("FORALL_PLACE") => {
                return Device::open(&name);
            }
            (None, [None, _]) => return Ok(Device::cpu()),
        };
        Err(Error::from_fault(
            Fault::new(FaultKind::Device, message)
                .note("`Array::to` copies an array to another device"),
        ))
    }
}

impl<R> fmt::Debug for Call<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("kernel", &self.program.name()).finish_non_exhaustive()
    }
}
