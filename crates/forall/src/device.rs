//! Devices, and the code that each has compiled.

use std::fmt;
use std::sync::{LazyLock, OnceLock, RwLock};

use forall_cpu::{Cpu, Isa};
use forall_ir::{Fault, FaultKind, Function};
use forall_runtime::{Backend, Check, Executable};
use rustc_hash::FxHashMap;

use crate::program::ProgramId;
use crate::{Error, Result};

/// Where arrays live and kernels run.
///
/// Opening a name twice gives the same device. Its `Display` names the instruction set, the
/// threads and the code generator.
#[derive(Clone)]
pub struct Device(&'static State);

type Compiled = OnceLock<Result<Box<dyn Executable>, Fault>>;

struct State {
    name: &'static str,
    backend: Box<dyn Backend>,
    /// What a listing is made for.
    cpu: Cpu,
    /// By instantiation. A program has only so many, so they are never freed.
    compiled: RwLock<FxHashMap<ProgramId, &'static Compiled>>,
}

/// The first is the default.
static DEVICES: LazyLock<[State; 5]> = LazyLock::new(|| {
    let state = |name, cpu, backend| State { name, backend, cpu, compiled: RwLock::default() };
    let cpu = |name, isa| state(name, Cpu::new(isa), Box::new(Cpu::new(isa)));
    let host = Isa::host();
    [
        cpu("cpu", host),
        state("check", Cpu::new(host), Box::new(Check)),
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
    ///
    /// # Errors
    /// If there is no such device.
    pub fn open(name: &str) -> Result<Self> {
        DEVICES.iter().find(|state| state.name == name).map(Self).ok_or_else(|| {
            let known: Vec<&str> = DEVICES.iter().map(|state| state.name).collect();
            Error::new(
                FaultKind::Device,
                format!("unknown device {name:?}: the devices are {}", known.join(", ")),
            )
        })
    }

    /// Opens the device that the environment variable `FORALL_DEVICE` names, or else the CPU.
    ///
    /// # Errors
    /// If there is no such device.
    pub fn from_env() -> Result<Self> {
        match std::env::var_os("FORALL_DEVICE").filter(|name| !name.is_empty()) {
            Some(name) => Self::open(&name.to_string_lossy()).map_err(|error| {
                Error::new(FaultKind::Device, format!("FORALL_DEVICE names an {error}"))
            }),
            None => Ok(Self::cpu()),
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.0.name
    }

    /// As overlays name it.
    pub(crate) fn kind(&self) -> &'static str {
        self.0.name.split('-').next().unwrap_or_default()
    }

    pub(crate) fn listing_cpu(&self) -> Cpu {
        self.0.cpu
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
