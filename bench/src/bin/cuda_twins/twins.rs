//! Launches the kernels of twins.cu on forall's stream, with forall's arrays.

use std::ffi::{CString, c_void};

use cudarc::driver::{result, sys};
use forall::prelude::*;

use crate::Outcome;

pub const BLOCK: usize = 256;

pub struct Twins {
    module: sys::CUmodule,
    stream: sys::CUstream,
}

pub fn read<T: Value + Copy, const N: usize>(array: &Array<T, N>) -> Outcome<usize> {
    Ok(array.cuda_ptr()?.addr())
}

pub fn written<T: Value + Copy, const N: usize>(array: &mut Array<T, N>) -> Outcome<usize> {
    Ok(array.cuda_mut_ptr()?.addr())
}

impl Twins {
    /// `image` is PTX or a cubin, and `device` is `cuda:0`.
    pub fn load(device: &Device, mut image: Vec<u8>) -> Outcome<Self> {
        let mut module = std::ptr::null_mut();
        image.push(0);
        // SAFETY: forall has started the driver, and the image ends with a NUL.
        unsafe {
            sys::cuCtxPushCurrent_v2(result::primary_ctx::retain(result::device::get(0)?)?)
                .result()?;
            let none = std::ptr::null_mut::<c_void>();
            sys::cuModuleLoadDataEx(
                &raw mut module,
                image.as_ptr().cast(),
                0,
                none.cast(),
                none.cast(),
            )
            .result()?;
        }
        Ok(Self { module, stream: device.cuda_stream()?.cast() })
    }

    /// The first size of `grid` counts threads, and the others blocks. An argument is an address, an `int`,
    /// or the bits of a `double`.
    pub fn launch(&self, name: &str, grid: [usize; 3], arguments: &[usize]) -> Outcome {
        let mut places: Vec<*mut c_void> =
            arguments.iter().map(|each| std::ptr::from_ref(each).cast_mut().cast()).collect();
        let grid = (grid[0].div_ceil(BLOCK) as u32, grid[1] as u32, grid[2] as u32);
        // SAFETY: the callers pass what twins.cu declares. An `int` is the first bytes of its `usize`.
        unsafe {
            let function = result::module::get_function(self.module, CString::new(name)?)?;
            Ok(result::launch_kernel(
                function,
                grid,
                (BLOCK as u32, 1, 1),
                0,
                self.stream,
                &mut places,
            )?)
        }
    }

    pub fn clear(&self, address: usize, bytes: usize) -> Outcome {
        // SAFETY: the callers' arrays have these bytes.
        Ok(unsafe { sys::cuMemsetD8Async(address as u64, 0, bytes, self.stream) }.result()?)
    }

    pub fn copy(&self, to: usize, from: usize, bytes: usize) -> Outcome {
        // SAFETY: as above.
        Ok(unsafe { sys::cuMemcpyDtoDAsync_v2(to as u64, from as u64, bytes, self.stream) }
            .result()?)
    }

    pub fn wait(&self) -> Outcome {
        // SAFETY: forall keeps its stream.
        Ok(unsafe { sys::cuStreamSynchronize(self.stream) }.result()?)
    }
}
