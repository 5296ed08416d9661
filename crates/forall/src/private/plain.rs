//! Plain calls: runs a function that is not marked, on arguments that it decodes.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

use forall_lower::{Literal, NEVER, Plain, PlainSignature, Returned, Ty};

use super::{Holder, Slot, conjure, dead};
use crate::Value;
use crate::value::{Decoder, returned};

/// What the probe for a plain call gives.
pub trait PlainSource {
    const PLAIN: Option<Plain>;
}

/// Something that the call takes or returns is not known to be a `Value`.
pub struct NoPlain;

impl PlainSource for NoPlain {
    const PLAIN: Option<Plain> = None;
}

pub struct Runs<C>(C);

impl<C: Call> PlainSource for Runs<C> {
    const PLAIN: Option<Plain> =
        if C::CAN_CROSS { Some(Plain { signature: C::signature, run: run::<C> }) } else { None };
}

pub trait Call {
    /// Unless this holds, the functions would not compile.
    const CAN_CROSS: bool;

    fn signature() -> PlainSignature;

    /// # Safety
    /// The decoder has the arguments of this signature.
    unsafe fn call(decoder: &mut Decoder) -> Literal;
}

fn run<C: Call>(addresses: &[u64], words: &[u64]) -> Returned {
    // SAFETY: only lowering gets this function, and passes what the signature says.
    unsafe { Decoder::lending(addresses, words, C::call) }
}

/// Writes the decoder's next value to a place for it.
type Decode = unsafe fn(&mut Decoder, *mut ());

/// # Safety
/// As `Value::decode`, and `place` is valid for a `T`.
unsafe fn decode_into<T: Value>(decoder: &mut Decoder, place: *mut ()) {
    // SAFETY: the caller's promise.
    unsafe { place.cast::<T>().write(T::decode(decoder)) }
}

/// # Safety
/// `place` has a `T`, which is not used again.
unsafe fn take_result<T: Value>(place: *mut ()) -> Literal {
    // SAFETY: the caller's promise.
    returned(unsafe { place.cast::<T>().read() })
}

/// A tuple of the slots of values.
pub trait Params {
    const CAN_CROSS: bool;
    const DECODERS: &[Decode];

    fn types() -> Vec<Ty>;
}

/// A function that takes these.
pub trait Apply<P> {
    type Output;

    /// # Safety
    /// The decoder has the arguments.
    unsafe fn apply(self, decoder: &mut Decoder) -> Self::Output;
}

macro_rules! arities {
    (@ $($param:ident)*) => {
        impl<$($param: Value),*> Params for ($(Slot<$param>,)*) {
            const CAN_CROSS: bool = true $(&& $param::CONTENTS.can_cross)*;
            const DECODERS: &[Decode] = &[$(decode_into::<$param>),*];

            fn types() -> Vec<Ty> {
                vec![$($param::ty()),*]
            }
        }

        #[allow(unused_variables, unused_unsafe)]
        impl<Function: FnOnce($($param),*) -> R, $($param: Value,)* R> Apply<($(Slot<$param>,)*)> for Function {
            type Output = R;

            unsafe fn apply(self, decoder: &mut Decoder) -> R {
                // SAFETY: the caller's promise.
                unsafe { self($($param::decode(decoder)),*) }
            }
        }
    };
    () => { arities!(@); };
    ($first:ident $($rest:ident)*) => {
        arities!(@ $first $($rest)*);
        arities!($($rest)*);
    };
}

arities!(A B C D E F G H I J K L M N O P Q S T U V W X Y);

/// A call of the function item `F`.
pub struct ByPath<F, P>(PhantomData<(F, P)>);

pub fn by_path<F, P>(_: Slot<F>, _: Slot<P>) -> ByPath<F, P> {
    dead()
}

impl<F: Apply<P, Output = R>, P: Params, R: Value> Call for ByPath<F, P> {
    const CAN_CROSS: bool = P::CAN_CROSS && R::CONTENTS.can_cross;

    fn signature() -> PlainSignature {
        PlainSignature { params: P::types(), result: R::ty(), keeps_receiver: false }
    }

    unsafe fn call(decoder: &mut Decoder) -> Literal {
        // SAFETY: the caller's promise.
        returned(unsafe { conjure::<F>().apply(decoder) })
    }
}

pub trait Returns {
    type Output;
}

impl<R> Returns for fn() -> R {
    type Output = R;
}

/// `!`, which stable Rust cannot name here.
type Never = <fn() -> ! as Returns>::Output;

/// A call of the function item `F`, which never returns.
pub struct Diverging<F, P>(PhantomData<(F, P)>);

impl<F: Apply<P, Output = Never>, P: Params> Call for Diverging<F, P> {
    const CAN_CROSS: bool = P::CAN_CROSS;

    fn signature() -> PlainSignature {
        let result = Ty::Record { adt: Some(&NEVER), bytes: 0, fields: Vec::new() };
        PlainSignature { params: P::types(), result, keeps_receiver: false }
    }

    unsafe fn call(decoder: &mut Decoder) -> Literal {
        // SAFETY: the caller's promise.
        unsafe { conjure::<F>().apply(decoder) }
    }
}

probe!(PlainFunction::__plain {
    [F: Apply<P, Output: Value>, P: Params] &ByPath<F, P> => Runs<ByPath<F, P>>;
    [F: Apply<P, Output = Never>, P: Params] &&ByPath<F, P> => Runs<Diverging<F, P>>;
    [F, P] ByPath<F, P> => NoPlain;
});

/// A call of a method, by the closure `F`, on a receiver that it holds as an `H`.
pub struct ByClosure<F, H, P, R>(PhantomData<(F, Slot<H>, P, Slot<R>)>);

pub fn by_closure<F, H, P, R>(_: Slot<H>, _: P, _: Slot<R>, _: F) -> ByClosure<F, H, P, R>
where
    F: Fn(&mut Invocation),
{
    dead()
}

/// Hands values to that closure, and takes its result. The closure must compile whether or not they
/// are `Value`s, so only this side knows how.
pub struct Invocation<'d, 'w> {
    decoder: &'d mut Decoder<'w>,
    receiver: Option<Decode>,
    others: std::slice::Iter<'static, Decode>,
    literal: unsafe fn(*mut ()) -> Literal,
    result: Option<Literal>,
}

impl Invocation<'_, '_> {
    /// The receiver, then each argument.
    pub fn take<T>(&mut self) -> T {
        let decode = self.receiver.take().or_else(|| self.others.next().copied());
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the macro ties each value to the slot whose type chose its decoder.
        unsafe {
            decode.expect("a decoder for each value")(self.decoder, value.as_mut_ptr().cast());
            value.assume_init()
        }
    }

    pub fn finish<T>(&mut self, result: T) {
        let mut result = ManuallyDrop::new(result);
        // SAFETY: the macro ties it to the slot whose type chose this function.
        self.result = Some(unsafe { (self.literal)((&raw mut result).cast()) });
    }
}

impl<F: Fn(&mut Invocation), H: Holder<Param: Value>, P: Params, R: Value> Call
    for ByClosure<F, H, P, R>
{
    const CAN_CROSS: bool = P::CAN_CROSS && <(Slot<H::Param>, Slot<R>)>::CAN_CROSS;

    fn signature() -> PlainSignature {
        let mut params = P::types();
        params.insert(0, H::Param::ty());
        PlainSignature { params, result: R::ty(), keeps_receiver: !H::IS_CHANGED }
    }

    unsafe fn call(decoder: &mut Decoder) -> Literal {
        let mut invocation = Invocation {
            decoder,
            receiver: Some(decode_into::<H::Param>),
            others: P::DECODERS.iter(),
            literal: take_result::<R>,
            result: None,
        };
        conjure::<F>()(&mut invocation);
        invocation.result.expect("the closure finishes")
    }
}

probe!(PlainMethod::__plain {
    [F, H: Holder<Param: Value>, P: Params, R: Value] &ByClosure<F, H, P, R> => Runs<ByClosure<F, H, P, R>>;
    [F, H, P, R] ByClosure<F, H, P, R> => NoPlain;
});
