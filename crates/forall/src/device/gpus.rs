//! Opens each GPU once, if this build has its feature.

use std::sync::{Mutex, PoisonError};

use forall_ir::Fault;

use super::{Device, State};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Cuda,
    Wgpu,
    /// A wgpu adapter without its optional features.
    WgpuMinimal,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Gpu {
    family: Family,
    number: usize,
}

impl Gpu {
    pub fn named(name: &str) -> Option<Self> {
        let (family, number) = name.split_once(':').unwrap_or((name, "0"));
        let family = match family {
            "cuda" => Family::Cuda,
            "wgpu" => Family::Wgpu,
            "wgpu-minimal" => Family::WgpuMinimal,
            _ => return None,
        };
        Some(Self { family, number: number.parse().ok()? })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let counts = vec![
            #[cfg(feature = "cuda")]
            (Family::Cuda, forall_cuda::card_count().unwrap_or(0)),
            #[cfg(feature = "wgpu")]
            (Family::Wgpu, forall_wgpu::adapter_count()),
        ];
        counts
            .into_iter()
            .flat_map(|(family, count)| (0..count).map(move |number| Self { family, number }))
    }

    pub fn open(self) -> Result<Device> {
        static OPEN: Mutex<Vec<(Gpu, Device)>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, device)) = open.iter().find(|each| each.0 == self) {
            return Ok(device.clone());
        }
        let device = Device(Box::leak(Box::new(self.state().map_err(Error::from_fault)?)));
        open.push((self, device.clone()));
        Ok(device)
    }

    fn state(self) -> Result<State, Fault> {
        match self.family {
            #[cfg(feature = "cuda")]
            Family::Cuda => {
                let gpu: &forall_cuda::Cuda =
                    Box::leak(Box::new(forall_cuda::Cuda::open(self.number)?));
                Ok(State::new(gpu.name(), super::Kind::Cuda(gpu), super::GpuBackend::new(gpu)))
            }
            #[cfg(not(feature = "cuda"))]
            Family::Cuda => Err(missing_feature("cuda")),
            #[cfg(feature = "wgpu")]
            Family::Wgpu | Family::WgpuMinimal => {
                let is_minimal = self.family == Family::WgpuMinimal;
                let gpu = Box::leak(Box::new(forall_wgpu::Wgpu::open(self.number, is_minimal)?));
                Ok(State::new(
                    gpu.name(),
                    super::Kind::Wgpu(gpu.abilities()),
                    super::GpuBackend::new(gpu),
                ))
            }
            #[cfg(not(feature = "wgpu"))]
            Family::Wgpu | Family::WgpuMinimal => Err(missing_feature("wgpu")),
        }
    }
}

#[cfg(not(all(feature = "cuda", feature = "wgpu")))]
fn missing_feature(feature: &str) -> Fault {
    Fault::new(
        forall_ir::FaultKind::Device,
        format!(
            "the {feature} devices need forall's feature `{feature}`, which this program was built without"
        ),
    )
}
