//! Compiles a shader, and enqueues its dispatches.
//!
//! If a kernel uses more arrays than the adapter can bind, several are packed into one buffer
//! before each dispatch, and those that it writes are copied back afterwards.

use std::borrow::Cow;
use std::num::NonZero;
use std::sync::Arc;

use forall_gpu::{Dispatch, Input, Kernel, Pipeline, Usage};
use forall_ir::{Fault, FaultKind};
use forall_runtime::{Memory, Remote};
use wgpu::{BindGroupEntry, BindingResource, BindingType, Buffer, BufferBindingType, ShaderStages};

use super::keep::keep;
use super::receipts::groups_to_run;
use super::transfers::buffer;
use super::{ARGUMENT_BYTES, BATCH, Wgpu, locked};
use crate::legalize::pack_arguments;
use crate::wgsl::{Binding, Shader, shader};

pub struct Compiled {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    argument_bytes: usize,
}

/// An array that is copied into a buffer with others for one dispatch.
pub struct PackedArray<'a> {
    param: usize,
    own: &'a Buffer,
    pool: Remote,
    offset: u64,
    is_written: bool,
}

impl Wgpu {
    pub(super) fn compile_shader(&self, shader: &Shader) -> Result<Arc<Compiled>, Fault> {
        if let Some(known) = locked(&self.pipelines).get(&shader.source) {
            return Ok(known.clone());
        }
        let most = self.device.limits().max_uniform_buffer_binding_size.min(ARGUMENT_BYTES as u64);
        if shader.bytes as u64 > most {
            return Err(Fault::new(
                FaultKind::Unsupported,
                format!(
                    "a parallel loop uses {} bytes of values from outside it, and {self} takes {most}",
                    shader.bytes
                ),
            ));
        }
        keep(&shader.source)?;
        // The counter of finished groups comes last.
        let are_written = shader.buffers.iter().map(|each| each.is_written).chain([true]);
        let kinds = std::iter::once(BufferBindingType::Uniform).chain(
            are_written.map(|is_written| BufferBindingType::Storage { read_only: !is_written }),
        );
        let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: ShaderStages::COMPUTE,
            ty: BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
            count: None,
        };
        let entries: Vec<_> = (0..).zip(kinds).map(entry).collect();
        let source = wgpu::ShaderSource::Naga(Cow::Owned(shader.parsed()?.0));
        let compiled = Arc::new(self.guarded(|| {
            let module = self
                .device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
            let layout = self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries: &entries,
            });
            let groups = wgpu::PipelineLayoutDescriptor {
                bind_group_layouts: &[Some(&layout)],
                ..Default::default()
            };
            let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&self.device.create_pipeline_layout(&groups)),
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            });
            Compiled { pipeline, layout, argument_bytes: shader.bytes }
        })?);
        locked(&self.pipelines).insert(shader.source.clone(), compiled.clone());
        Ok(compiled)
    }

    pub(super) fn enqueue(
        &self,
        compiled: &Compiled,
        groups: u32,
        words: &[u32],
        buffers: &[Remote],
        packed_arrays: &[PackedArray],
    ) -> Result<(), Fault> {
        let mut batch = locked(&self.batch);
        let alignment = self.device.limits().min_uniform_buffer_offset_alignment as usize;
        if batch.dispatches >= BATCH
            || batch.arguments.len().next_multiple_of(alignment) + compiled.argument_bytes
                > ARGUMENT_BYTES
        {
            self.submit(&mut batch)?;
        }
        let offset = batch.arguments.len().next_multiple_of(alignment);
        let arguments = wgpu::BufferBinding {
            buffer: &self.arguments,
            offset: offset as u64,
            size: NonZero::new(compiled.argument_bytes as u64),
        };
        let resources = std::iter::once(BindingResource::Buffer(arguments))
            .chain(buffers.iter().map(|each| buffer(each).as_entire_binding()))
            .chain([self.receipts.counter.as_entire_binding()]);
        let entries: Vec<_> = (0..)
            .zip(resources)
            .map(|(binding, resource)| BindGroupEntry { binding, resource })
            .collect();
        // Create the bind group before touching the batch, so that an invalid one cannot spoil it.
        let group = self.guarded(|| {
            self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &compiled.layout,
                entries: &entries,
            })
        })?;
        batch.arguments.resize(offset, 0);
        batch.arguments.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        batch.arguments.resize(offset + compiled.argument_bytes, 0);
        batch.dispatches += 1;

        for packed in packed_arrays {
            self.copier(&mut batch).copy_buffer_to_buffer(
                packed.own,
                0,
                buffer(&packed.pool),
                packed.offset,
                packed.own.size(),
            );
        }
        let mut pass = self.begin_pass(&mut batch);
        pass.set_pipeline(&compiled.pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(groups_to_run(groups), 1, 1);
        drop(pass);
        batch.ledger.groups += groups;
        for packed in packed_arrays.iter().filter(|packed| packed.is_written) {
            self.copier(&mut batch).copy_buffer_to_buffer(
                buffer(&packed.pool),
                packed.offset,
                packed.own,
                0,
                packed.own.size(),
            );
        }
        Ok(())
    }
}

pub struct ShaderPipeline {
    gpu: &'static Wgpu,
    compiled: Arc<Compiled>,
    bindings: Vec<Binding>,
    usage: Vec<Usage>,
}

impl ShaderPipeline {
    pub fn new(gpu: &'static Wgpu, kernel: &Kernel) -> Result<Self, Fault> {
        let shader = shader(kernel, &gpu.abilities)?;
        Ok(Self {
            gpu,
            compiled: gpu.compile_shader(&shader)?,
            bindings: shader.buffers,
            usage: kernel.usage.clone(),
        })
    }

    /// Allocates a buffer that holds `arrays` end to end, and appends the copies to make to
    /// `packed_arrays`. An array that is passed twice gets one place.
    fn pool<'a>(
        &self,
        arrays: &[(usize, &'a Buffer)],
        packed_arrays: &mut Vec<PackedArray<'a>>,
    ) -> Result<Remote, Fault> {
        let mut offsets = Vec::new();
        let mut end = 0;
        for (k, (_, own)) in arrays.iter().enumerate() {
            let earlier = arrays[..k].iter().position(|other| other.1 == *own);
            offsets.push(earlier.map_or(end, |earlier| offsets[earlier]));
            end += if earlier.is_none() { own.size() } else { 0 };
        }
        let note = || {
            format!(
                "the loop uses more arrays than the {} that can be bound, so {} of them must fit into one",
                self.gpu.abilities.bindings,
                arrays.len()
            )
        };
        let pool = self.gpu.allocate(end as usize).map_err(|fault| fault.note(note()))?;
        let packed = |(&(param, own), offset): (&(usize, &'a Buffer), u64)| PackedArray {
            param,
            own,
            pool: pool.clone(),
            offset,
            is_written: self.usage[param] == Usage::Written,
        };
        packed_arrays.extend(arrays.iter().zip(offsets).map(packed));
        Ok(pool)
    }
}

impl Pipeline for ShaderPipeline {
    unsafe fn dispatch(&self, Dispatch { groups, inputs }: Dispatch) -> Result<(), Fault> {
        let remote = |param: usize| match &inputs[param] {
            Input::Array { remote, .. } => remote.as_ref(),
            Input::Scalar(_) => None,
        };
        let mut buffers = Vec::new();
        let mut packed_arrays = Vec::new();
        for Binding { params, .. } in &self.bindings {
            buffers.push(match (remote(params[0]), params.len()) {
                (Some(own), 1) => own.clone(),
                _ => {
                    let arrays: Vec<_> = params
                        .iter()
                        .filter_map(|&param| Some((param, buffer(remote(param)?))))
                        .collect();
                    self.pool(&arrays, &mut packed_arrays)?
                }
            });
        }
        let base = |param: usize| {
            packed_arrays
                .iter()
                .find(|packed| packed.param == param)
                .map_or(0, |packed| packed.offset as u32)
        };
        self.gpu.enqueue(
            &self.compiled,
            groups,
            &pack_arguments(inputs, base),
            &buffers,
            &packed_arrays,
        )
    }
}
