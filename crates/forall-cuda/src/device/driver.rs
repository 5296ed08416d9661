//! Loads NVIDIA's driver, and wraps calls to it: their error codes, their out-parameters, and the
//! context that must be current.

use std::ffi::CStr;
use std::fmt;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUresult};
use forall_ir::{Fault, FaultKind};

use crate::ptx::OLDEST_DRIVER;

/// A pointer to one of the driver's objects.
#[derive(Debug)]
pub struct Handle<T>(pub *mut T);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

// SAFETY: the driver's objects serve any thread on which their context is current.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

/// An error code from the driver.
#[derive(Clone, Copy, PartialEq)]
pub struct DriverError(CUresult);

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the driver is loaded, since it returned this code, and on success it gives a
        // static string.
        let text = unsafe {
            queried(|place| sys::cuGetErrorString(self.0, place)).map(|text| CStr::from_ptr(text))
        };
        write!(f, "{} (error {})", text.unwrap_or(c"unknown").to_string_lossy(), self.0 as u32)
    }
}

pub fn checked(result: CUresult) -> Result<(), DriverError> {
    if result == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(DriverError(result)) }
}

/// Calls a driver function that has one out-parameter, and returns what it writes.
///
/// # Safety
///
/// All-zero bytes must be a valid `T`, and so must whatever `query` writes.
pub unsafe fn queried<T>(query: impl FnOnce(*mut T) -> CUresult) -> Result<T, DriverError> {
    let mut place = MaybeUninit::zeroed();
    // SAFETY: the caller's promise.
    checked(query(place.as_mut_ptr())).map(|()| unsafe { place.assume_init() })
}

/// The number of cards, which is at least 1. Nothing else may call the driver before this has
/// succeeded, because cudarc panics if the library is missing.
pub fn card_count() -> Result<usize, Fault> {
    static COUNT: OnceLock<Result<usize, String>> = OnceLock::new();
    const NO_CARD: &str = "CUDA finds no card: see that the machine has one, and that CUDA_VISIBLE_DEVICES does not hide it";
    // SAFETY: this loads NVIDIA's library, by its name, and the queries write integers.
    let count = || unsafe {
        if !sys::is_culib_present() {
            return Err(
                "CUDA needs NVIDIA's driver, whose library (libcuda.so or nvcuda.dll) is not found"
                    .to_owned(),
            );
        }
        let refusal = |refusal| match refusal {
            DriverError(CUresult::CUDA_ERROR_NO_DEVICE) => NO_CARD.to_owned(),
            _ => format!("NVIDIA's driver does not start: {refusal}"),
        };
        let version = queried(|place| sys::cuDriverGetVersion(place)).map_err(refusal)?;
        if version < OLDEST_DRIVER {
            let [found, needed] = [version, OLDEST_DRIVER]
                .map(|version| format!("{}.{}", version / 1000, version % 1000 / 10));
            return Err(format!(
                "NVIDIA's driver is too old: it has CUDA {found}, and forall needs {needed}"
            ));
        }
        checked(sys::cuInit(0)).map_err(refusal)?;
        let count = queried(|place| sys::cuDeviceGetCount(place)).map_err(refusal)?;
        if count > 0 { Ok(count as usize) } else { Err(NO_CARD.to_owned()) }
    };
    COUNT.get_or_init(count).clone().map_err(|message| Fault::new(FaultKind::Device, message))
}

/// A card's primary context, which CUDA's libraries use too, and a stream in it.
pub struct Context {
    context: Handle<sys::CUctx_st>,
    stream: Handle<sys::CUstream_st>,
    pub description: String,
}

impl Context {
    pub fn open(device: sys::CUdevice, description: String) -> Result<Self, Fault> {
        let mut this = Self {
            context: Handle(std::ptr::null_mut()),
            stream: Handle(std::ptr::null_mut()),
            description,
        };
        // SAFETY: the driver is there, and each call writes a pointer.
        unsafe {
            this.context.0 = queried(|place| sys::cuDevicePrimaryCtxRetain(place, device))
                .map_err(|refusal| this.fault(refusal))?;
            // With no flags, the stream synchronizes with the default stream, which other CUDA
            // libraries may use.
            this.stream.0 = this.enter(|| queried(|place| sys::cuStreamCreate(place, 0)))?;
        }
        Ok(this)
    }

    pub fn stream(&self) -> sys::CUstream {
        self.stream.0
    }

    fn fault(&self, refusal: DriverError) -> Fault {
        match refusal.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Fault::new(
                FaultKind::Memory,
                format!("the device {} is out of memory", self.description),
            ),
            _ => Fault::new(
                FaultKind::Device,
                format!("the device {} has failed: {refusal}", self.description),
            ),
        }
    }

    /// Runs `work` with this context current, and then restores the calling thread's previous
    /// context.
    pub fn enter<T>(&self, work: impl FnOnce() -> Result<T, DriverError>) -> Result<T, Fault> {
        // SAFETY: the context is never released, and popping writes a pointer.
        let outcome =
            checked(unsafe { sys::cuCtxPushCurrent_v2(self.context.0) }).and_then(|()| unsafe {
                let outcome = work();
                let popped = queried(|place| sys::cuCtxPopCurrent_v2(place));
                outcome.and_then(|value| popped.map(|_| value))
            });
        outcome.map_err(|refusal| self.fault(refusal))
    }

    /// Makes a driver call that takes the stream as an argument.
    pub fn enqueue(&self, call: impl FnOnce(sys::CUstream) -> CUresult) -> Result<(), Fault> {
        self.enter(|| checked(call(self.stream.0)))
    }

    pub fn wait(&self) -> Result<(), Fault> {
        // SAFETY: the stream is never destroyed.
        self.enqueue(|stream| unsafe { sys::cuStreamSynchronize(stream) })
    }
}
