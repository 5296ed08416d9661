//! A kernel with its arguments.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use forall_cpu::Listing;
use forall_ir::{Fault, FaultKind, Function, passes};
use forall_lower::{Access, Definition, Kernel, Ty};

use crate::library::library;
use crate::private::kernel_of;
use crate::value::Arguments;
use crate::{Device, Error, Result, Value, math};

/// A kernel with its arguments, from `f::call(…)`. It borrows them for `'a`, and returns an `R`.
#[must_use = "a call does nothing until it is run"]
pub struct Call<'a, R> {
    kernel: Kernel,
    /// The types of the arguments, as a list of pairs.
    arguments_type: fn() -> Ty,
    arguments: Arguments,
    placed: Option<Device>,
    marker: PhantomData<(&'a mut (), R)>,
}

/// A form in which [`Call::code`] can show a kernel. The text is for reading, and may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// forall's own IR, simplified, as every device gets it.
    Ir,
    /// LLVM IR for the CPU: the host program, then each version of each parallel loop.
    Llvm,
    /// The same as assembly.
    Asm,
}

/// `arguments` is a list of pairs, `(a, (b, ()))`, so that there can be any number.
#[inline]
pub fn prepare_call<'a, A: Value + 'a, R>(
    define: impl Fn() -> Definition,
    arguments: A,
) -> Call<'a, R> {
    let mut call = Call {
        kernel: kernel_of(define),
        arguments_type: A::ty,
        arguments: Arguments::default(),
        placed: None,
        marker: PhantomData,
    };
    // SAFETY: the call takes over the value, and what that borrows outlives `'a`.
    unsafe { A::pass(&raw mut *ManuallyDrop::new(arguments), Access::Owned, &mut call.arguments) };
    call
}

impl<R: Value> Call<'_, R> {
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
    pub fn run(mut self) -> Result<R> {
        let device = self.device()?;
        let executable =
            device.compiled(self.kernel.id, || math::expand(self.prepared(&device)?))?;
        // SAFETY: the function was lowered for the types of these arguments and of `R`, and the
        // arguments are borrowed for as long as the call lives.
        unsafe {
            let outcome = executable.run(&mut self.arguments.frame);
            self.arguments.write_back();
            if !self.arguments.frame.output.is_empty() {
                print!("{}", self.arguments.frame.output);
            }
            outcome.map_err(Error::from_fault)?;
            Ok(self.arguments.result(&device))
        }
    }

    /// The kernel's code, without running it.
    ///
    /// # Errors
    /// If the kernel cannot be compiled.
    pub fn code(self, target: Target) -> Result<String> {
        let device = self.device()?;
        let cpu = device.listing_cpu();
        let listing = self.prepared(&device).and_then(|function| match target {
            Target::Ir => Ok(function.to_string()),
            Target::Llvm => cpu.listing(math::expand(function)?, Listing::Llvm, None),
            Target::Asm => cpu.listing(math::expand(function)?, Listing::Assembly, None),
        });
        listing.map_err(Error::from_fault)
    }

    #[inline]
    fn device(&self) -> Result<Device> {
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
            (None, [None, _]) => return Ok(Device::cpu()),
        };
        Err(Error::from_fault(
            Fault::new(FaultKind::Device, message)
                .note("`Array::to` copies an array to another device"),
        ))
    }

    fn prepared(&self, device: &Device) -> Result<Function, Fault> {
        let (mut params, mut list) = (Vec::new(), (self.arguments_type)());
        while let Ty::Record { fields, .. } = list
            && let Ok([(_, first), (_, rest)]) = <[_; 2]>::try_from(fields)
        {
            params.push(first);
            list = rest;
        }
        passes::prepare(&forall_lower::lower(
            self.kernel,
            &params,
            &R::ty(),
            &library(device.kind()),
        )?)
    }
}

impl<R> fmt::Debug for Call<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("kernel", &(self.kernel.define)().body.name)
            .finish_non_exhaustive()
    }
}
