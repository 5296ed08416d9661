//! Opens each GPU once, if this build has its feature.

use std::sync::{Mutex, PoisonError};

use forall_ir::{Fault, FaultKind};

use super::{Device, State};
use crate::{Error, Result};

const FAMILIES: [&str; 3] = ["cuda", "wgpu", "wgpu-minimal"];

#[derive(Clone, Copy, PartialEq)]
pub struct Gpu {
    family: &'static str,
    number: usize,
}

impl Gpu {
    pub fn named(name: &str) -> Option<Self> {
        let (family, number) = name.split_once(':').unwrap_or((name, "0"));
        Some(Self {
            family: FAMILIES.into_iter().find(|&each| each == family)?,
            number: number.parse().ok()?,
        })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let counts = vec![
            #[cfg(feature = "cuda")]
            ("cuda", forall_cuda::card_count().unwrap_or(0)),
            #[cfg(feature = "wgpu")]
            ("wgpu", forall_wgpu::adapter_count()),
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
        #[cfg(feature = "cuda")]
        if self.family == "cuda" {
            let gpu: &forall_cuda::Cuda =
                Box::leak(Box::new(forall_cuda::Cuda::open(self.number)?));
            return Ok(State::new(gpu.name(), super::Kind::Cuda(gpu), super::GpuBackend::new(gpu)));
        }
        #[cfg(feature = "wgpu")]
        if self.family != "cuda" {
            let gpu =
                Box::leak(Box::new(forall_wgpu::Wgpu::open(self.number, self.family != "wgpu")?));
            return Ok(State::new(
                gpu.name(),
                super::Kind::Wgpu(gpu.abilities()),
                super::GpuBackend::new(gpu),
            ));
        }
        let feature = self.family.trim_end_matches("-minimal");
        Err(Fault::new(
            FaultKind::Device,
            format!(
                "the {feature} devices need forall's feature `{feature}`, which this program was built without"
            ),
        ))
    }
}
