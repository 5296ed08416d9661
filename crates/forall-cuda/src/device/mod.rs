//! An opened CUDA card. The work of all host threads goes into one stream, and runs in order.

mod driver;
mod memory;
mod pipeline;

use std::ffi::c_void;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use forall_gpu::{Gpu, Kernel, Limits, Pipeline};
use forall_ir::{Fault, FaultKind};
use rustc_hash::FxHashMap;

pub use driver::card_count;
pub use memory::address;

use crate::Card;
use driver::{Context, queried};
use memory::Pool;
use pipeline::{Entry, KernelPipeline};

pub struct Cuda {
    context: &'static Context,
    pool: &'static Pool,
    name: String,
    card: Card,
    multiprocessors: u32,
    /// Loaded kernels by their PTX, so that identical loops are loaded only once.
    entries: Mutex<FxHashMap<String, Entry>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cuda {
    /// Opens the card with this number. Its context and its memory pool are never released.
    pub fn open(number: usize) -> Result<Self, Fault> {
        let count = card_count()?;
        if number >= count {
            let last = if count == 1 { String::new() } else { format!(" to `cuda:{}`", count - 1) };
            return Err(Fault::new(
                FaultKind::Device,
                format!("CUDA has no card {number}, only `cuda:0`{last}"),
            ));
        }
        let name = if number == 0 { "cuda".to_owned() } else { format!("cuda:{number}") };
        let refusal =
            |problem| Fault::new(FaultKind::Device, format!("cannot open {name}: {problem}"));
        // SAFETY: the driver is there, and each query gets a place of the type and size that it writes.
        let (device, model, total_bytes) = unsafe {
            let device =
                queried(|place| sys::cuDeviceGet(place, number as i32)).map_err(refusal)?;
            let model: [u8; 128] =
                queried(|place: *mut [u8; 128]| sys::cuDeviceGetName(place.cast(), 128, device))
                    .map_err(refusal)?;
            (
                device,
                model,
                queried(|place| sys::cuDeviceTotalMem_v2(place, device)).map_err(refusal)?,
            )
        };
        let attribute = |which| {
            // SAFETY: as above.
            let value = unsafe { queried(|place| sys::cuDeviceGetAttribute(place, which, device)) };
            value.map(|value| value as u32).map_err(refusal)
        };
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let model =
            String::from_utf8_lossy(model.split(|&byte| byte == 0).next().unwrap_or_default());
        let description = format!("{name} ({model}, compute capability {major}.{minor})");
        let card = Card::new(
            10 * major + minor,
            multiprocessors
                * attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            total_bytes,
        )
        .ok_or_else(|| {
            Fault::new(
                FaultKind::Device,
                format!("{description} is too old: forall needs compute capability 6.0"),
            )
        })?;
        let context = Box::leak(Box::new(Context::open(device, description)?));
        let pool = Box::leak(Box::new(Pool::new(context, total_bytes)));
        Ok(Self { context, pool, name, card, multiprocessors, entries: Mutex::default() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn card(&self) -> Card {
        self.card
    }

    pub fn stream(&self) -> *mut c_void {
        self.context.stream().cast()
    }
}

impl Gpu for Cuda {
    fn limits(&self) -> Limits {
        self.card.limits()
    }

    fn compile(&'static self, kernel: &Kernel) -> Result<Box<dyn Pipeline>, Fault> {
        Ok(Box::new(KernelPipeline::new(self, kernel)?))
    }

    fn finish(&self) -> Result<(), Fault> {
        self.context.wait()
    }
}

impl fmt::Display for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.context.description)
    }
}
