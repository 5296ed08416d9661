//! Devices, and the code that each has compiled.

use std::fmt;
use std::sync::{LazyLock, OnceLock, RwLock};

use forall_cpu::{Cpu, Isa};
use forall_gpu::{GpuBackend, Limits, Simulator};
use forall_ir::{Fault, FaultKind, Function};
use forall_runtime::{Backend, Check, Executable, Memory};
use rustc_hash::FxHashMap;

use crate::program::ProgramId;
use crate::{Error, Result};

/// Where arrays live and kernels run.
///
/// Opening a name twice gives the same device. Its `Display` names the instruction set, the
/// threads and the code generator, or the GPU and its driver.
#[derive(Clone)]
pub struct Device(&'static State);

type Compiled = OnceLock<Result<Box<dyn Executable>, Fault>>;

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
static DEVICES: LazyLock<[State; 6]> = LazyLock::new(|| {
    static SIMULATOR: Simulator = Simulator { limits: Simulator::LIMITS };
    let cpu = |name, isa| State::new(name, Kind::Cpu(Cpu::new(isa)), Cpu::new(isa));
    let host = Isa::host();
    [
        cpu("cpu", host),
        State::new("check", Kind::Check, Check),
        State::new("check-gpu", Kind::CheckGpu(SIMULATOR.limits), GpuBackend::new(&SIMULATOR)),
        cpu("cpu-128", host.with_vector_bits(128)),
        cpu("cpu-256", host.with_vector_bits(256)),
        cpu("cpu-512", host.with_vector_bits(512)),
    ]
});

/// The adapter's number in a name of a wgpu device, and whether it is the minimal one.
fn wgpu_adapter(name: &str) -> Option<(usize, bool)> {
    let (family, number) = name.split_once(':').unwrap_or((name, "0"));
    let is_minimal = family == "wgpu-minimal";
    (is_minimal || family == "wgpu").then_some((number.parse().ok()?, is_minimal))
}

#[cfg(feature = "wgpu")]
fn open_wgpu(number: usize, is_minimal: bool) -> Result<Device> {
    static OPEN: std::sync::Mutex<Vec<((usize, bool), Device)>> = std::sync::Mutex::new(Vec::new());
    let mut open = OPEN.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    if let Some((_, device)) = open.iter().find(|each| each.0 == (number, is_minimal)) {
        return Ok(device.clone());
    }
    let gpu = Box::leak(Box::new(
        forall_wgpu::Wgpu::open(number, is_minimal).map_err(Error::from_fault)?,
    ));
    let device = Device(Box::leak(Box::new(State::new(
        gpu.name(),
        Kind::Wgpu(gpu.abilities()),
        GpuBackend::new(gpu),
    ))));
    open.push(((number, is_minimal), device.clone()));
    Ok(device)
}

#[cfg(not(feature = "wgpu"))]
fn open_wgpu(_: usize, _: bool) -> Result<Device> {
    Err(Error::new(
        FaultKind::Device,
        "the wgpu devices need forall's feature `wgpu`, which this program was built without",
    ))
}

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
    /// | `wgpu`, `wgpu:1`, … | with the feature `wgpu`: the GPUs that Vulkan, Metal or DirectX 12 has, the likely fastest first |
    /// | `wgpu-minimal`, `wgpu-minimal:1`, … | the same, without `f64` or anything else that some GPU lacks |
    /// | `check-gpu` | an interpreter, slow, that runs loops in workgroups as a GPU would |
    ///
    /// # Errors
    /// If there is no such device, or its driver cannot be trusted.
    pub fn open(name: &str) -> Result<Self> {
        if let Some((number, is_minimal)) = wgpu_adapter(name) {
            return open_wgpu(number, is_minimal);
        }
        DEVICES.iter().find(|state| state.name == name).map(Self).ok_or_else(|| {
            let known: Vec<&str> = DEVICES.iter().map(|state| &*state.name).collect();
            Error::new(
                FaultKind::Device,
                format!(
                    "unknown device {name:?}: the devices are {}, wgpu, wgpu:N and wgpu-minimal",
                    known.join(", ")
                ),
            )
        })
    }

    /// The processors that this machine has and that this build can use: the CPU, then each GPU that opens.
    pub fn all() -> Vec<Self> {
        #[cfg(feature = "wgpu")]
        let adapters = forall_wgpu::adapter_count();
        #[cfg(not(feature = "wgpu"))]
        let adapters = 0;
        std::iter::once(Self::cpu())
            .chain((0..adapters).filter_map(|number| open_wgpu(number, false).ok()))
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

    /// As overlays name it.
    pub(crate) fn overlay_name(&self) -> &'static str {
        match self.0.kind {
            Kind::Cpu(_) => "cpu",
            Kind::Check | Kind::CheckGpu(_) => "check",
            #[cfg(feature = "wgpu")]
            Kind::Wgpu(_) => "wgpu",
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
        prepare: &dyn Fn() -> Result<Function, Fault>,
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
        let compiled = entry.get_or_init(|| self.0.backend.compile(prepare()?));
        compiled.as_deref().map_err(|fault| Error::from_fault(fault.clone()))
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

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
