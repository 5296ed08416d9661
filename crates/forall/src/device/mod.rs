//! Devices, and the code that each has compiled.

#[cfg(feature = "cuda")]
mod cuda;
mod gpus;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;
use std::sync::{LazyLock, RwLock};

use forall_cpu::{Cpu, Isa};
use forall_gpu::{GpuBackend, Limits, Simulator};
use forall_ir::{Fault, FaultKind};
use forall_lower::Platform;
use forall_runtime::{Backend, Check, Executable, Memo, Memory, with_deep_stack};
use rustc_hash::FxHashMap;

use crate::program::ProgramId;
use crate::{Error, Result};

/// Makes a program for a device's back end.
type Compile<'a> = &'a dyn Fn(&dyn Backend) -> Result<Box<dyn Executable>, Fault>;

/// Where arrays live and kernels run.
///
/// Opening a name twice gives the same device. Its `Display` names the instruction set, the
/// threads and the code generator, or the GPU and its driver.
///
/// ```
/// use forall::prelude::*;
///
/// let device: Device = "check".parse()?;
/// let a = Array::full([3], 2.0).to(&device)?;
/// assert_eq!((a.device(), a.sum()?), (&device, 6.0));
/// assert_eq!(std::collections::HashSet::from([device, Device::open("check")?]).len(), 1);
/// # Ok::<(), forall::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(&'static State);

type Compiled = Memo<Box<dyn Executable>>;

struct State {
    name: String,
    kind: Kind,
    backend: Box<dyn Backend>,
    /// `None` if its arrays are in the host's memory.
    memory: Option<&'static dyn Memory>,
    /// By instantiation. A program has only so many, so they are never freed.
    compiled: RwLock<FxHashMap<ProgramId, &'static Compiled>>,
}

/// With what its plans are made for.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Cpu(Cpu),
    Check,
    CheckGpu(Limits),
    #[cfg(feature = "cuda")]
    Cuda(&'static forall_cuda::Cuda),
    #[cfg(feature = "wgpu")]
    Wgpu(forall_wgpu::Abilities),
}

impl State {
    fn new(name: &str, kind: Kind, backend: impl Backend + 'static) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            memory: backend.memory(),
            backend: Box::new(backend),
            compiled: RwLock::default(),
        }
    }
}

/// Those that every machine has. The first is the default.
static DEVICES: LazyLock<Vec<State>> = LazyLock::new(|| {
    let simulated = |gpu: &'static Simulator| {
        State::new(gpu.name, Kind::CheckGpu(gpu.limits), GpuBackend::new(gpu))
    };
    let cpu = |name, isa| State::new(name, Kind::Cpu(Cpu::new(isa)), Cpu::new(isa));
    let host = Isa::host();
    vec![
        cpu("cpu", host),
        State::new("check", Kind::Check, Check),
        simulated(&Simulator::TINY),
        #[cfg(feature = "cuda")]
        simulated(&forall_cuda::Card::SIMULATOR),
        cpu("cpu-128", host.with_vector_bits(128)),
        cpu("cpu-256", host.with_vector_bits(256)),
        cpu("cpu-512", host.with_vector_bits(512)),
    ]
});

impl Device {
    /// This machine's processor, with its widest vectors and the threads of rayon's current pool.
    pub fn cpu() -> Self {
        Self(&DEVICES[0])
    }

    /// Opens a device by name.
    ///
    /// | Name | Device |
    /// |---|---|
    /// | `cpu` | [`Device::cpu`] |
    /// | `check` | an interpreter, slow, that reports races with both accesses |
    /// | `cpu-128`, `cpu-256`, `cpu-512` | the processor, with vectors of that many bits |
    /// | `cuda`, `cuda:1`, … | with the feature `cuda`: NVIDIA's GPUs, as its driver numbers them |
    /// | `wgpu`, `wgpu:1`, … | with the feature `wgpu`: the GPUs that Vulkan, Metal or DirectX 12 has, the likely fastest first |
    /// | `wgpu-minimal`, `wgpu-minimal:1`, … | the same, without `f64` or anything else that some GPU lacks |
    /// | `check-gpu` | an interpreter, slow, that runs loops in workgroups as a GPU would |
    /// | `check-cuda` | with the feature `cuda`: the same, with the sizes of an NVIDIA GPU |
    ///
    /// # Errors
    /// If there is no such device, or its driver cannot be trusted.
    pub fn open(name: &str) -> Result<Self> {
        if let Some(gpu) = gpus::Gpu::named(name) {
            return gpu.open();
        }
        DEVICES.iter().find(|state| state.name == name).map(Self).ok_or_else(|| {
            let known: Vec<&str> = DEVICES.iter().map(|state| &*state.name).collect();
            Error::new(
                FaultKind::Device,
                format!(
                    "unknown device {name:?}: the devices are {}, cuda, cuda:N, wgpu, wgpu:N and wgpu-minimal",
                    known.join(", ")
                ),
            )
        })
    }

    /// The processors that this machine has and that this build can use: the CPU, then each GPU that
    /// opens. A card that both CUDA and wgpu reach comes twice, first as `cuda`.
    pub fn all() -> Vec<Self> {
        std::iter::once(Self::cpu())
            .chain(gpus::Gpu::all().filter_map(|gpu| gpu.open().ok()))
            .collect()
    }

    /// Opens the device that the environment variable `FORALL_DEVICE` names, or else the CPU.
    ///
    /// # Errors
    /// As [`Device::open`].
    pub fn from_env() -> Result<Self> {
        match std::env::var_os("FORALL_DEVICE").filter(|name| !name.is_empty()) {
            Some(name) => Self::open(&name.to_string_lossy())
                .map_err(|error| Error::new(FaultKind::Device, format!("FORALL_DEVICE: {error}"))),
            None => Ok(Self::cpu()),
        }
    }

    /// What [`Device::open`] takes for it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn kind(&self) -> Kind {
        self.0.kind
    }

    /// It chooses overlays. The checking devices take only those that are for every device.
    pub(crate) fn platform(&self) -> Option<Platform> {
        match self.0.kind {
            Kind::Cpu(_) => Some(Platform::Cpu),
            Kind::Check | Kind::CheckGpu(_) => None,
            #[cfg(feature = "cuda")]
            Kind::Cuda(_) => Some(Platform::Cuda),
            #[cfg(feature = "wgpu")]
            Kind::Wgpu(_) => Some(Platform::Wgpu),
        }
    }

    /// `None` if its arrays are in the host's memory.
    #[inline]
    pub(crate) fn memory(&self) -> Option<&'static dyn Memory> {
        self.0.memory
    }

    /// Compiles an instantiation once, however many threads ask for it.
    #[inline]
    pub(crate) fn compiled(
        &self,
        id: ProgramId,
        compile: Compile,
    ) -> Result<&'static dyn Executable> {
        const UNPOISONED: &str = "nothing panics under this lock";
        let known = self.0.compiled.read().expect(UNPOISONED).get(&id).copied();
        let entry = known.unwrap_or_else(|| {
            *self
                .0
                .compiled
                .write()
                .expect(UNPOISONED)
                .entry(id)
                .or_insert_with(|| Box::leak(Box::default()))
        });
        let compiled = entry.get_or_make(|| {
            let kernel = tracing::field::Empty;
            let device = self.name();
            let _span = tracing::info_span!(target: "forall", "compile", kernel, device).entered();
            with_deep_stack(|| compile(&*self.0.backend))
        });
        compiled.map(Box::as_ref).map_err(Error::from_fault)
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

// A panic leaves nothing of a device half changed.
impl UnwindSafe for Device {}
impl RefUnwindSafe for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

/// As [`Device::open`], for parsers of command lines and settings.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::open(name)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.backend.fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.0.name).finish()
    }
}
