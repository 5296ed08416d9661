//! What the caller has made and a kernel can only use: closures, functions and `Arc`s.
//!
//! A marked function and a `closure!` are compiled in. For anything else the kernel gets a *handle*: the address of
//! a cell that points to it. A tape keeps the cells. It owns the `Arc`s, and its reverse sweep points the
//! other cells to its own arguments.

use std::any::TypeId;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use forall_ir::Scalar;
use forall_lower::{
    Access, Adt, Definition, Hosted, Impls, Kernel, Literal, PlainSignature, Ty, Variant,
};
use rustc_hash::FxHashMap;

use super::{Arguments, Contents, Decoder, Value, returned};
use crate::private::{Call, Params, PlainSource, Runs, Slot, Target};

/// A handle, with its place among the arguments.
pub struct Handle {
    at: usize,
    cell: Box<AtomicPtr<()>>,
    /// What the cell points to, if that is an `Arc`.
    own: Option<Arc<dyn Send + Sync>>,
}

/// A `Box` of what was passed by value.
struct Kept {
    value: *mut (),
    /// With false, it frees the memory and forgets the value.
    free: unsafe fn(*mut (), bool),
    /// Whether its `drop` may use what it borrows.
    may_borrow: bool,
}

#[derive(Default)]
pub struct Objects {
    pub(crate) handles: Vec<Handle>,
    kept: Vec<Kept>,
    /// A call that never runs may be dropped after its borrows have ended.
    pub(crate) is_running: bool,
}

impl Drop for Objects {
    fn drop(&mut self) {
        for kept in &self.kept {
            // SAFETY: `keep` has paired them. What a running call borrows is still there.
            unsafe { (kept.free)(kept.value, self.is_running || !kept.may_borrow) };
        }
    }
}

impl Objects {
    /// Points a tape's handles to this call's objects, and says whether there is one for each.
    pub(crate) fn adopt(&mut self, recorded: Vec<Handle>) -> bool {
        let is_alike = recorded.iter().map(|old| old.at).eq(self.handles.iter().map(|new| new.at));
        for (old, new) in recorded.iter().zip(&self.handles).filter(|(old, _)| old.own.is_none()) {
            old.cell.store(new.cell.load(Relaxed), Relaxed);
        }
        self.handles.extend(recorded);
        is_alike
    }
}

impl Arguments {
    /// Where the value will be for as long as the call lasts.
    ///
    /// # Safety
    /// As `Value::pass`.
    pub(super) unsafe fn keep<T>(
        &mut self,
        this: *mut T,
        access: Access,
        may_borrow: bool,
    ) -> *mut T {
        if access != Access::Owned {
            return this;
        }
        // SAFETY: an owned value is not dropped, so it can move.
        let value = Box::into_raw(Box::new(unsafe { this.read() }));
        let free = |value: *mut (), drops: bool| {
            // SAFETY: it is that box, and a `ManuallyDrop<T>` has the layout of a `T`.
            let mut boxed = unsafe { Box::from_raw(value.cast::<std::mem::ManuallyDrop<T>>()) };
            if drops {
                // SAFETY: nothing uses it again.
                unsafe { std::mem::ManuallyDrop::drop(&mut boxed) };
            }
        };
        self.objects.kept.push(Kept { value: value.cast(), free, may_borrow });
        value
    }

    fn handle<T>(&mut self, object: *mut T, own: Option<Arc<dyn Send + Sync>>) {
        let cell = Box::new(AtomicPtr::new(object.cast()));
        let at = self.frame.arguments.len();
        self.frame.arguments.push(std::ptr::from_ref(&*cell).expose_provenance() as u64);
        self.objects.handles.push(Handle { at, cell, own });
    }
}

/// # Safety
/// The decoder's next word is a handle of the running call.
unsafe fn object<T>(decoder: &mut Decoder) -> *mut T {
    let cell = std::ptr::with_exposed_provenance::<AtomicPtr<()>>(
        decoder.scalar(Scalar::U64).bits() as usize,
    );
    assert!(
        !cell.is_null(),
        "a kernel cannot tell this variant from one that holds an `Arc`: name it by its enum"
    );
    // SAFETY: the caller's promise.
    unsafe { &*cell }.load(Relaxed).cast()
}

const fn adt(name: &'static str, can_clone: bool, hosted: fn() -> Hosted) -> Adt {
    let impls = Impls {
        origin: Some(name),
        derived: [can_clone, false, false, false, false],
        hosted: Some(hosted),
        ..Impls::STD
    };
    Adt {
        name,
        impls,
        is_u128: false,
        variants: &[Variant { name: "", discriminant: 0, fields: &["0"] }],
    }
}

const HANDLE: Ty = Ty::Scalar(Scalar::U64);

// SAFETY: it is not plain, and goes as a handle.
unsafe impl<T: ?Sized + Send + Sync + 'static> Value for Arc<T> {
    const CONTENTS: Contents = Contents::NOT_PLAIN;

    fn ty() -> Ty {
        Ty::Hosted(const { &adt("Arc", true, || Hosted::Object) }, Box::new(HANDLE))
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        // SAFETY: the same contract.
        let own = Arc::new(unsafe {
            if access == Access::Owned { this.read() } else { (*this).clone() }
        });
        arguments.handle(Arc::as_ptr(&own).cast_mut(), Some(own));
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        // SAFETY: the caller's promise.
        unsafe { &*object::<Self>(decoder) }.clone()
    }

    fn literal(&self) -> Literal {
        Literal::Parts(vec![0_u64.literal()])
    }
}

/// A marked function, with the type of its item.
pub struct MarkedFunction(pub fn() -> (TypeId, Kernel));

inventory::collect!(MarkedFunction);

/// A function that can be compiled in, and what it has captured.
#[derive(Clone, Copy)]
struct Compiled {
    hosted: Hosted,
    captures: fn() -> Ty,
    pass: unsafe fn(*mut (), &mut Arguments),
}

impl Compiled {
    fn new<Captures: Value>(hosted: Hosted) -> Self {
        // SAFETY: the caller has the captures, and only reads them.
        let pass = |this: *mut (), arguments: &mut Arguments| unsafe {
            Captures::pass(this.cast(), Access::Shared, arguments)
        };
        Self { hosted, captures: Captures::ty, pass }
    }

    fn of<F>() -> Option<Self> {
        COMPILED.read().unwrap_or_else(PoisonError::into_inner).get(&typeid::of::<F>()).copied()
    }
}

static COMPILED: LazyLock<RwLock<FxHashMap<TypeId, Compiled>>> = LazyLock::new(|| {
    let functions = inventory::iter::<MarkedFunction>().map(|function| function.0());
    RwLock::new(
        functions
            .map(|(item, kernel)| (item, Compiled::new::<()>(Hosted::Function(kernel))))
            .collect(),
    )
});

/// The closure `F` has captured nothing with a size but the one tuple.
pub fn register_closure<F, Captures: Value, D: Fn() -> Definition>(
    _: Slot<F>,
    _: &Captures,
    _: Slot<D>,
) {
    const {
        assert!(
            size_of::<F>() == size_of::<Captures>(),
            "`closure!` cannot find a variable that this closure uses"
        )
    };
    if Compiled::of::<F>().is_none() {
        let compiled =
            Compiled::new::<Captures>(Hosted::Closure(D::kernel().expect("it is a definition")));
        COMPILED
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(typeid::of::<F>(), compiled);
    }
}

/// A function that takes the values in the slots `P`. It has a lifetime for the reason that `Argument` has.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot call `{Self}`",
    note = "a function from the host takes and returns `Value`s",
    note = "an `Fn` must be `Sync`, since any thread may call it, and an `FnMut` must be `Send`: add the bound, as in `&(dyn Fn(f64) -> f64 + Sync)`"
)]
pub trait Invoke<'call, P, const IS_EXCLUSIVE: bool> {
    #[doc(hidden)]
    const CAN_CROSS: bool;

    #[doc(hidden)]
    fn signature() -> PlainSignature;

    /// # Safety
    /// The decoder has the arguments, and `this` may be used as the kind of function says.
    #[doc(hidden)]
    unsafe fn invoke(this: *mut Self, decoder: &mut Decoder) -> Literal;
}

macro_rules! invocations {
    (@impl $kind:ident $marker:ident $is_exclusive:literal [$($borrow:tt)*] $($param:ident)*) => {
        #[diagnostic::do_not_recommend]
        #[allow(unused_variables)]
        impl<Function: $kind($($param),*) -> R + $marker, $($param: Value,)* R: Value> Invoke<'_, ($(Slot<$param>,)*), $is_exclusive> for Function {
            const CAN_CROSS: bool = <($(Slot<$param>,)* Slot<R>,)>::CAN_CROSS;

            fn signature() -> PlainSignature {
                PlainSignature { params: vec![HANDLE, $($param::ty()),*], result: R::ty(), keeps_receiver: false }
            }

            unsafe fn invoke(this: *mut Self, decoder: &mut Decoder) -> Literal {
                // SAFETY: the caller's promise.
                returned(unsafe { ($($borrow)* *this)($($param::decode(decoder)),*) })
            }
        }
    };
    (@both $($param:ident)*) => {
        invocations!(@impl Fn Sync false [&] $($param)*);
        invocations!(@impl FnMut Send true [&mut] $($param)*);
    };
    () => { invocations!(@both); };
    ($first:ident $($rest:ident)*) => {
        invocations!(@both $first $($rest)*);
        invocations!($($rest)*);
    };
}

invocations!(A B C D E F G H I J K L);

/// The macros wrap each parameter and field in this whose type is written as a function's.
#[repr(transparent)]
pub struct HostFunction<'call, F, P, const IS_EXCLUSIVE: bool>(F, PhantomData<fn(&'call ()) -> P>);

impl<F, P, const IS_EXCLUSIVE: bool> HostFunction<'_, F, P, IS_EXCLUSIVE> {
    pub fn new(function: F) -> Self {
        Self(function, PhantomData)
    }

    pub fn from_ref(function: &F) -> &Self {
        // SAFETY: the wrapper is transparent.
        unsafe { &*std::ptr::from_ref(function).cast() }
    }

    pub fn from_mut(function: &mut F) -> &mut Self {
        // SAFETY: as above.
        unsafe { &mut *std::ptr::from_mut(function).cast() }
    }
}

impl<'call, F: Invoke<'call, P, IS_EXCLUSIVE>, P, const IS_EXCLUSIVE: bool> Call
    for HostFunction<'call, F, P, IS_EXCLUSIVE>
{
    const CAN_CROSS: bool = F::CAN_CROSS;

    fn signature() -> PlainSignature {
        F::signature()
    }

    unsafe fn call(decoder: &mut Decoder) -> Literal {
        // SAFETY: the caller's promise. Lowering keeps the calls of an `FnMut` apart.
        unsafe { F::invoke(object(decoder), decoder) }
    }
}

// SAFETY: it is not plain, and goes as its captures or as a handle.
unsafe impl<'call, F: Invoke<'call, P, IS_EXCLUSIVE>, P, const IS_EXCLUSIVE: bool> Value
    for HostFunction<'call, F, P, IS_EXCLUSIVE>
{
    const CONTENTS: Contents = Contents { can_cross: false, ..Contents::NOT_PLAIN };

    fn ty() -> Ty {
        let adt = const {
            // A clone of an `FnMut` would need a state of its own.
            &adt("a closure", !IS_EXCLUSIVE, || match (Compiled::of::<F>(), Runs::<Self>::PLAIN) {
                (Some(compiled), _) => compiled.hosted,
                (None, Some(call)) => Hosted::Plain { call, is_exclusive: IS_EXCLUSIVE },
                (None, None) => Hosted::Object,
            })
        };
        Ty::Hosted(
            adt,
            Box::new(Compiled::of::<F>().map_or(HANDLE, |compiled| (compiled.captures)())),
        )
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        let compiled = Compiled::of::<F>();
        // SAFETY: the same contract. A `closure!` is its captures, and no `Value` has a `drop` that uses a borrow.
        unsafe {
            let this = arguments.keep(this, access, compiled.is_none());
            match compiled {
                Some(compiled) => (compiled.pass)(this.cast(), arguments),
                None => arguments.handle(this, None),
            }
        }
    }

    unsafe fn decode(_: &mut Decoder) -> Self {
        no_function()
    }

    fn literal(&self) -> Literal {
        no_function()
    }
}

/// Lowering lets no function back to the host.
pub fn no_function<T>() -> T {
    unreachable!("a function cannot leave a kernel")
}
