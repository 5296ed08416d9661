//! Loads a kernel's PTX into the driver, and launches it.
//!
//! A kernel is first compiled with 32-bit address arithmetic. A 64-bit version is compiled only if
//! an array turns out to need it.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUjit_option};
use forall_gpu::{Dispatch, Kernel, Pipeline};
use forall_ir::Fault;
use forall_runtime::with_deep_stack;
use smallvec::SmallVec;

use super::driver::{Handle, queried};
use super::{Cuda, address, locked};
use crate::lower::{Indices, Signature};
use crate::ptx::{Module, module};

/// A loaded kernel. Its module is never unloaded.
#[derive(Clone, Copy)]
pub struct Entry {
    function: Handle<sys::CUfunc_st>,
    resident_groups: u32,
}

impl Cuda {
    fn load(&self, kernel: &Kernel, indices: Indices) -> Result<(Entry, Signature), Fault> {
        let Module { ptx, name, signature } = module(kernel, self.card, indices)?;
        if let Some(&known) = locked(&self.entries).get(&ptx) {
            return Ok((known, signature));
        }
        let [text, name] =
            [&ptx, &name].map(|text| CString::new(&**text).expect("LLVM writes no NUL"));
        let mut log = vec![0_u8; 4096];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len())];
        // SAFETY: the texts and the log outlive the calls, which write a pointer or an integer.
        let loaded = self.context.enter(|| unsafe {
            let module = queried(|place| {
                sys::cuModuleLoadDataEx(
                    place,
                    text.as_ptr().cast(),
                    2,
                    options.as_mut_ptr(),
                    values.as_mut_ptr(),
                )
            })?;
            let function = queried(|place| sys::cuModuleGetFunction(place, module, name.as_ptr()))?;
            let groups = queried(|place| {
                sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    place,
                    function,
                    kernel.group_size as i32,
                    0,
                )
            })?;
            Ok(Entry {
                function: Handle(function),
                resident_groups: groups.max(1) as u32 * self.multiprocessors,
            })
        });
        let entry =
            loaded.map_err(|fault| match String::from_utf8_lossy(&log).trim_end_matches('\0') {
                "" => fault,
                log => fault.note(log),
            })?;
        locked(&self.entries).insert(ptx, entry);
        Ok((entry, signature))
    }
}

pub struct KernelPipeline {
    gpu: &'static Cuda,
    kernel: Kernel,
    narrow: (Entry, Signature),
    /// The version with 64-bit indices, compiled on first use.
    wide: OnceLock<(Entry, Signature)>,
}

impl KernelPipeline {
    pub fn new(gpu: &'static Cuda, kernel: &Kernel) -> Result<Self, Fault> {
        Ok(Self {
            gpu,
            kernel: kernel.clone(),
            narrow: gpu.load(kernel, Indices::Narrow)?,
            wide: OnceLock::new(),
        })
    }
}

impl Pipeline for KernelPipeline {
    fn resident_groups(&self) -> Option<u32> {
        Some(self.narrow.0.resident_groups)
    }

    unsafe fn dispatch(&self, Dispatch { groups, inputs }: Dispatch) -> Result<(), Fault> {
        let (entry, signature) = match (Indices::reaching(&self.kernel, inputs), self.wide.get()) {
            (Indices::Narrow, _) => &self.narrow,
            (Indices::Wide, Some(wide)) => wide,
            (Indices::Wide, None) => {
                let wide = with_deep_stack(|| self.gpu.load(&self.kernel, Indices::Wide))?;
                self.wide.get_or_init(|| wide)
            }
        };
        let (mut words, mut arguments) =
            (SmallVec::<[u64; 64]>::new(), SmallVec::<[*mut c_void; 64]>::new());
        signature.pack(inputs, address, &mut words);
        arguments.extend(words.iter_mut().map(|word| std::ptr::from_mut(word).cast()));
        let function = entry.function.0;
        let size = self.kernel.group_size;
        // SAFETY: the caller's promise. There is a word for each parameter, and the driver copies them.
        let launch = |stream| unsafe {
            sys::cuLaunchKernel(
                function,
                groups,
                1,
                1,
                size,
                1,
                1,
                0,
                stream,
                arguments.as_mut_ptr(),
                null_mut(),
            )
        };
        self.gpu.context.enqueue(launch)
    }
}
