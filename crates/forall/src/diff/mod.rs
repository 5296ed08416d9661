//! Derivatives of kernels.

mod check;
mod short_forms;
pub(crate) mod slopes;
mod solvers;
pub(crate) mod stages;
mod wrt;
mod zeros;

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;

use forall_autodiff::{Borrow, Derivative, Stage};
use forall_ir::FaultKind;
use forall_lower::{Kernel, messages};

pub use check::GradientCheck;
pub use short_forms::{GradOf, HessianOf, Jacobian, JacobianOf, grad, hessian, jacobian};
pub use slopes::{detached, with_slopes_of};
pub use solvers::{Unknowns, find_root, fixed_point};
pub use wrt::{MaybeWrt, Wrt, wrt};
pub use zeros::{Part, ZerosLike};

use crate::call::{Argument, Finish};
use crate::private::Slot;
use crate::program::{Differentiation, Inputs, Program};
use crate::value::{Arguments, add_float_variants};
use crate::{Array, Call, Device, Error, Float, Value};

/// A kernel with its arguments and their shadows, from `f::diff(…)`. Each method gives a [`Call`].
///
/// ```
/// use forall::prelude::*;
///
/// #[kernel]
/// fn energy(x: &[f64], stiffness: f64) -> f64 {
///     let mut total = 0.0;
///     for i in forall(1..x.len()) {
///         total += 0.5 * stiffness * (x[i] - x[i - 1]).powi(2);
///     }
///     total
/// }
///
/// let (x, mut dx) = ([0.0, 1.0, 3.0], [0.0; 3]);
/// let value = energy::diff(wrt(&x, &mut dx), 2.0).grad().run()?;
/// assert_eq!((value, dx), (5.0, [-2.0, -2.0, 4.0]));
/// # Ok::<(), forall::Error>(())
/// ```
#[must_use = "a derivative does nothing until it is made a call and run"]
pub struct Diff<'a, R> {
    call: Call<'a, ()>,
    result: PhantomData<R>,
}

/// What [`Diff::record`] leaves for [`Diff::reverse`]. It owns all that the reverse sweep reads.
///
/// ```
/// # use forall::prelude::*;
/// #[kernel]
/// fn powers(x: f64) -> [f64; 2] {
///     [x * x, x * x * x]
/// }
///
/// let mut slope = 0.0;
/// let (values, tape) = powers::diff(wrt(2.0, &mut slope)).record().run()?;
/// powers::diff(wrt(2.0, &mut slope)).reverse(tape, [0.0, 1.0]).run()?;
/// assert_eq!((values, slope), ([4.0, 8.0], 12.0));
/// # Ok::<(), forall::Error>(())
/// ```
pub struct Tape {
    records: forall_runtime::Tape,
    texts: Vec<crate::value::texts::Recorded>,
    handles: Vec<crate::value::hosted::Handle>,
    /// What a seed must have of the result's words.
    variants: Vec<(usize, u64)>,
    kernel: TypeId,
    name: &'static str,
    inputs: Inputs,
    device: Device,
}

/// A result that needs no seed.
#[diagnostic::on_unimplemented(
    message = "`grad` needs a kernel that returns a float or nothing, not `{Self}`",
    note = "for any other result, use `record`, and give `reverse` a seed"
)]
pub trait Loss: Value {}

#[diagnostic::do_not_recommend]
impl<T: Float> Loss for T {}

impl Loss for () {}

#[doc(hidden)]
pub fn prepare_diff<'a, R: Argument<'a>>(kernel: Kernel) -> Diff<'a, R> {
    let derivative = Differentiation {
        kind: Derivative::Grad,
        stage: Stage::Usual,
        types: Vec::new(),
        inputs: Inputs::default(),
        refusal: None,
        tape_device: None,
    };
    let program = Program {
        kernel,
        add_types: |_| (),
        result: R::ty,
        derivative: Some(Box::new(derivative)),
        short_form: None,
        strided: Vec::new(),
    };
    let mut arguments = Arguments::default();
    arguments.borrowed_floats = Some(Vec::new());
    let call = Call { program, arguments, placed: None, finish: |_, _, _| (), marker: PhantomData };
    Diff { call, result: PhantomData }
}

impl<'a, R> Diff<'a, R> {
    #[doc(hidden)]
    pub fn __add<P: Argument<'a>>(mut self, _: Slot<P>, argument: impl MaybeWrt<'a, P>) -> Self {
        let (primal, shadow) = argument.split();
        let number = self.details().types.len();
        self.details().types.push(P::ty);
        let place = self.call.arguments.frame.arguments.len();
        self.call.arguments.findings.shapes.clear();
        // SAFETY: the call does not outlive `'a`.
        let own = self.call.arguments.device_of(|arguments| unsafe { primal.add_to(arguments) });
        if let Some(shadow) = shadow {
            let shapes = std::mem::take(&mut self.call.arguments.findings.shapes);
            // SAFETY: as above. It is a `&mut` of the argument's type, which is what lowering expects.
            let add = |arguments: &mut Arguments| unsafe { shadow.add_to(arguments) };
            let other = self.call.arguments.device_of(|arguments| arguments.add_shadow(place, add));
            self.add_shadow(number, own.zip(other));
            if shapes != self.call.arguments.findings.shapes {
                let name = self.call.program.argument_name(number);
                self.refuse(FaultKind::Shape, format!("the vectors or arrays in the shadow of `{name}` have other sizes than those in `{name}`"));
            }
        }
        self
    }

    #[doc(hidden)]
    pub fn __add_constant<P: Argument<'a>>(self, argument: P) -> Self {
        self.__add(Slot::<P>::NEW, argument)
    }

    fn add_shadow(&mut self, number: usize, devices: Option<(Device, Device)>) {
        self.details().inputs.wrt.push(number);
        if let Some((own, other)) = devices.filter(|(own, other)| own != other) {
            let name = self.call.program.argument_name(number);
            self.refuse(
                FaultKind::Device,
                format!(
                    "the shadow of `{name}` is on the device `{}`, but `{name}` is on `{}`",
                    other.name(),
                    own.name()
                ),
            );
        }
    }

    fn details(&mut self) -> &mut Differentiation {
        self.call.program.derivative.as_mut().expect("it is a derivative")
    }

    fn refuse(&mut self, kind: FaultKind, message: String) {
        self.details().refusal.get_or_insert(Error::new(kind, message));
    }

    fn into_call<T>(mut self, kind: Derivative, finish: Finish<T>) -> Call<'a, T> {
        self.details().kind = kind;
        let Call { program, arguments, placed, marker, .. } = self.call;
        Call { program, arguments, placed, finish, marker }
    }

    /// Also differentiates with respect to `array`, wherever the arguments borrow it or a part of it. This reaches
    /// the operands of an [expression](crate::expr::Expression::diff_sum), a `&Array` in a struct, and a subslice.
    ///
    /// The call fails if they borrow it nowhere.
    pub fn wrt<T: Value + Copy, const N: usize>(
        self,
        array: &'a Array<T, N>,
        shadow: &'a mut Array<T, N>,
    ) -> Self {
        let lender = self.call.arguments.frame.arguments.len();
        let mut this = self.__add(Slot::<&Array<T, N>>::NEW, wrt(array, shadow));
        // Empty arrays have no address of their own, and no derivative.
        if array.is_empty() || size_of::<T>() == 0 {
            return this;
        }
        let Arguments { frame, borrowed_floats, .. } = &this.call.arguments;
        let words = |at: usize| &frame.arguments[at + 1..at + 2 + 2 * N];
        let start = words(lender)[0] as usize;
        let memory = start..start + array.len() * size_of::<T>();
        let arrays = frame.array_addresses().filter(|&(at, _)| at < lender);
        let arrays = arrays.map(|(at, address)| (at, address, words(at) == words(lender)));
        let floats = borrowed_floats.iter().flatten().map(|&(at, address)| (at, address, false));
        let borrowers: Vec<_> =
            arrays.chain(floats).filter(|each| memory.contains(&each.1)).collect();
        if borrowers.is_empty() {
            this.refuse(
                FaultKind::Unsupported,
                format!(
                    "the array over {:?} that is given to `Diff::wrt` is in none of the arguments",
                    array.domain()
                ),
            );
        }
        for (borrower, address, is_whole) in borrowers {
            let (element, offset) =
                ((address - start) / size_of::<T>(), (address - start) % size_of::<T>());
            // The element is an argument, so that another subslice needs no other program.
            let first = (!is_whole).then_some(this.call.arguments.frame.arguments.len());
            if !is_whole {
                this = this.__add(Slot::<usize>::NEW, element);
            }
            this.details().inputs.borrows.push(Borrow { borrower, lender, first, offset });
        }
        this
    }

    /// Makes the call fail with [`ErrorKind::Memory`](crate::ErrorKind::Memory) if its tape would
    /// have more than this many bytes. Without a limit, it fails when the machine runs short.
    pub fn tape_limit(mut self, bytes: usize) -> Self {
        self.call.arguments.frame.tape.limit = Some(bytes);
        self
    }
}

impl<'a, R: Value + 'a> Diff<'a, R> {
    /// Reverse mode: runs the kernel, and *adds* the gradient of its result into the shadows.
    ///
    /// The shadow of a `&mut` argument enters as the seed of its final contents, and leaves as the
    /// gradient with respect to its first contents. If the kernel fails, no shadow has changed.
    pub fn grad(self) -> Call<'a, R>
    where
        R: Loss,
    {
        self.into_call(Derivative::Grad, R::finish)
    }

    /// Forward mode: gives the result, and its derivative along the direction in the shadows.
    ///
    /// The shadow of a `&mut` argument leaves as the derivative of its final contents.
    pub fn jvp(self) -> Call<'a, (R, R)> {
        self.into_call(Derivative::Jvp, <(R, R)>::finish)
    }

    /// The Hessian's product with a vector. Each shadow enters as its part of the vector, and leaves
    /// as its part of the product. The call gives what [`jvp`](Self::jvp) does.
    pub fn hvp(self) -> Call<'a, (R, R)>
    where
        R: Float,
    {
        self.into_call(Derivative::Hvp, <(R, R)>::finish)
    }

    /// The first half of [`grad`](Self::grad), for a result of any type. It touches no shadow.
    pub fn record(self) -> Call<'a, (R, Tape)> {
        self.into_call(Derivative::Record, |arguments, program, device| {
            let inputs = program.derivative.as_ref().expect("it is a derivative").inputs.clone();
            let records = std::mem::take(&mut arguments.frame.tape);
            let mut variants = Vec::new();
            add_float_variants(&<R as Value>::ty(), &arguments.frame.results, 0, &mut variants);
            let tape = Tape {
                variants,
                records,
                // SAFETY: the call has not ended.
                texts: unsafe { arguments.record_texts() },
                handles: std::mem::take(&mut arguments.objects.handles),
                kernel: program.kernel.id,
                name: program.name(),
                inputs,
                device: device.clone(),
            };
            // SAFETY: a recording returns what the kernel does.
            (unsafe { arguments.result(device) }, tape)
        })
    }

    /// The second half, with the `seed` of the result. It changes only the shadows.
    ///
    /// The kernel, the device, the shapes and the arguments that have shadows must be those of
    /// [`record`](Self::record). The values of the arguments do not matter.
    pub fn reverse(mut self, tape: Tape, seed: R) -> Call<'a, ()> {
        let (name, inputs) = (self.call.program.name(), self.details().inputs.clone());
        if tape.kernel != self.call.program.kernel.id {
            let other =
                if tape.name == name { "another instantiation or namesake of " } else { "" };
            self.refuse(
                FaultKind::Tape,
                format!(
                    "the tape was recorded by {other}`{}`, and cannot reverse `{name}`",
                    tape.name
                ),
            );
        } else if tape.inputs != inputs {
            let names = |numbers: &[usize]| {
                numbers
                    .iter()
                    .map(|&number| self.call.program.argument_name(number))
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let message = format!(
                "the tape of `{name}` was recorded with respect to ({}), not ({})",
                names(&tape.inputs.wrt),
                names(&inputs.wrt)
            );
            self.refuse(FaultKind::Tape, message);
        }
        if !self.call.arguments.objects.adopt(tape.handles) {
            self.refuse(
                FaultKind::Tape,
                format!("the tape of `{name}` was recorded with other closures or `Arc`s"),
            );
        }
        let limit = self.call.arguments.frame.tape.limit.or(tape.records.limit);
        self.call.arguments.frame.tape = tape.records;
        self.call.arguments.frame.tape.limit = limit;
        let place = self.call.arguments.frame.arguments.len();
        // SAFETY: the call does not outlive `'a`.
        unsafe {
            self.call.arguments.add_shadow(place, |arguments| seed.add_to(arguments));
            self.call.arguments.adopt_texts(tape.texts);
        }
        if tape.variants.iter().any(|&(at, variant)| {
            self.call.arguments.frame.arguments.get(place + at) != Some(&variant)
        }) {
            self.refuse(
                FaultKind::Shape,
                format!("an enum in the seed has another variant than in the result of `{name}`"),
            );
        }
        self.call.placed = self.call.arguments.devices[0].is_none().then(|| tape.device.clone());
        self.details().tape_device = Some(tape.device);
        self.into_call(Derivative::Reverse, |_, _, _| ())
    }
}

impl Tape {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.records.bytes()
    }
}

impl fmt::Debug for Tape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tape")
            .field("kernel", &self.name)
            .field("bytes", &self.bytes())
            .finish_non_exhaustive()
    }
}

impl<R> fmt::Debug for Diff<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Diff").field("kernel", &self.call.program.name()).finish_non_exhaustive()
    }
}

/// The steps of a long loop, of which reverse mode keeps no more than `snapshots` at a time.
///
/// It runs the others again when it needs them: with 32 snapshots, each of 10,000 steps runs about
/// five times. Anywhere else, and inside a `forall`, the loop is a plain one.
///
/// # Panics
/// If `snapshots` is 0.
#[track_caller]
pub fn checkpointed<I: IntoIterator>(steps: I, snapshots: usize) -> impl Iterator<Item = I::Item> {
    assert!(snapshots > 0, "{}", messages::NO_SNAPSHOTS);
    steps.into_iter()
}
