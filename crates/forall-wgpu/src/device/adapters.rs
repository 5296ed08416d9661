//! Enumerates the adapters, opens one, and translates its features into `Abilities`.

use std::sync::{Arc, LazyLock, OnceLock};

use forall_gpu::Limits;
use forall_ir::{Fault, FaultKind};
use wgpu::{Adapter, Backends, BufferUsages, DeviceType, Features, Instance};

use super::{ARGUMENT_BYTES, Receipts, Wgpu, instance};
use crate::Abilities;

/// Metal has 31 buffer bindings, which must also hold the arguments and the lengths of the buffers.
const MOST_BINDINGS: usize = 28;
/// The largest buffer, since a shader computes byte offsets in a `u32`.
const MOST_BYTES: u64 = u32::MAX as u64 - 15;

/// All adapters, with the kind that is likely to be fastest first.
static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
    let mut adapters = pollster::block_on(
        Instance::new(instance::descriptor()).enumerate_adapters(Backends::all()),
    );
    let order = [
        DeviceType::DiscreteGpu,
        DeviceType::IntegratedGpu,
        DeviceType::VirtualGpu,
        DeviceType::Other,
        DeviceType::Cpu,
    ];
    adapters.sort_by_key(|adapter| {
        order.iter().position(|&kind| kind == adapter.get_info().device_type)
    });
    adapters
});

pub fn adapter_count() -> usize {
    ADAPTERS.len()
}

fn describe(adapter: &Adapter) -> String {
    let info = adapter.get_info();
    let driver = [info.driver, info.driver_info].join(" ");
    [info.name, info.backend.to_string(), driver.trim().to_owned()]
        .join(", ")
        .trim_end_matches(", ")
        .to_owned()
}

fn no_such_adapter(number: usize) -> Fault {
    let known: Vec<String> = ADAPTERS
        .iter()
        .enumerate()
        .map(|(k, adapter)| format!("`wgpu:{k}` ({})", describe(adapter)))
        .collect();
    let message = match known.is_empty() {
        true => {
            "wgpu finds no adapter: it needs a driver for Vulkan, Metal or DirectX 12".to_owned()
        }
        false => format!("wgpu has no adapter {number}, only {}", known.join(" and ")),
    };
    let found: Vec<_> = ADAPTERS.iter().map(|adapter| adapter.get_info().backend).collect();
    instance::advice(&found).into_iter().fold(Fault::new(FaultKind::Device, message), Fault::note)
}

impl Wgpu {
    /// Opens the adapter with this number. With `is_minimal`, it uses no optional feature and only
    /// WebGPU's default limits.
    pub fn open(number: usize, is_minimal: bool) -> Result<Self, Fault> {
        let adapter = ADAPTERS.get(number).ok_or_else(|| no_such_adapter(number))?;
        let family = if is_minimal { "wgpu-minimal" } else { "wgpu" };
        let name = if number == 0 { family.to_owned() } else { format!("{family}:{number}") };
        let description = format!("{name} ({})", describe(adapter));
        let wanted = Features::SHADER_F64
            | Features::SHADER_INT64
            | Features::SHADER_INT64_ATOMIC_ALL_OPS
            | Features::SHADER_FLOAT32_ATOMIC
            | Features::SUBGROUP;
        let (required_features, required_limits) = match is_minimal {
            true => {
                (Features::empty(), wgpu::Limits::default().or_worse_values_from(&adapter.limits()))
            }
            false => (adapter.features() & wanted, adapter.limits()),
        };
        let request = adapter.request_device(&wgpu::DeviceDescriptor {
            required_features,
            required_limits,
            ..Default::default()
        });
        let (device, queue) = pollster::block_on(request).map_err(|error| {
            Fault::new(FaultKind::Device, format!("cannot open {description}: {error}"))
        })?;

        let loss = Arc::new(OnceLock::new());
        let [on_loss, on_error] = [(); 2].map(|()| loss.clone());
        device.set_device_lost_callback(move |reason, message| {
            drop(on_loss.set(format!("{reason:?} {message}").trim().to_owned()))
        });
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            drop(on_error.set(error.to_string()))
        }));
        let usage = BufferUsages::UNIFORM | BufferUsages::COPY_DST;
        let mut this = Self {
            arguments: device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: ARGUMENT_BYTES as u64,
                usage,
                mapped_at_creation: false,
            }),
            abilities: abilities(&device, adapter.get_info().subgroup_max_size),
            receipts: Receipts::new(&device),
            device,
            queue,
            name,
            description,
            batch: Default::default(),
            pipelines: Default::default(),
            loss,
        };
        this.probe()?;
        Ok(this)
    }

    /// The size of the largest array that can be bound.
    pub(super) fn most_bytes(&self) -> u64 {
        let limits = self.device.limits();
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(MOST_BYTES)
    }
}

fn abilities(device: &wgpu::Device, largest_subgroup: u32) -> Abilities {
    let limits = device.limits();
    let base = Abilities::MINIMAL;
    let has = |feature| device.features().contains(feature);
    let most_threads = 1
        << limits
            .max_compute_invocations_per_workgroup
            .min(limits.max_compute_workgroup_size_x)
            .ilog2();
    let group_size = base.limits.group_size.min(most_threads);
    let has_int64 = has(Features::SHADER_INT64);
    let has_subgroups = has(Features::SUBGROUP) && largest_subgroup <= group_size;
    Abilities {
        limits: Limits {
            group_size,
            team_size: base
                .limits
                .team_size
                .max(if has_subgroups { largest_subgroup } else { 0 })
                .min(group_size),
            most_groups: base.limits.most_groups.min(limits.max_compute_workgroups_per_dimension),
            shared_bytes: limits.max_compute_workgroup_storage_size as usize,
            has_subgroups,
            atomic_bits: if has_int64 && has(Features::SHADER_INT64_ATOMIC_ALL_OPS) {
                64
            } else {
                32
            },
            has_f64: has_int64 && has(Features::SHADER_F64),
            ..base.limits
        },
        has_int64,
        has_f32_atomics: has(Features::SHADER_FLOAT32_ATOMIC),
        bindings: MOST_BINDINGS.min(limits.max_storage_buffers_per_shader_stage as usize) - 1,
        ..base
    }
}
