//! What a program needs to hand forall's arrays to CUDA's libraries.

use std::ffi::c_void;

use forall_ir::FaultKind;

use super::{Device, Kind};
use crate::{Array, Error, Result, Value};

impl Device {
    /// The `CUstream` on which all its work runs, in the card's primary context. Work that you put on it
    /// comes after forall's earlier calls and before its later ones.
    ///
    /// # Errors
    /// If this is no `cuda` device.
    pub fn cuda_stream(&self) -> Result<*mut c_void> {
        match self.kind() {
            Kind::Cuda(cuda) => Ok(cuda.stream()),
            _ => Err(Error::new(FaultKind::Device, format!("`{}` is no CUDA device", self.name()))),
        }
    }
}

impl<T: Value + Copy, const N: usize> Array<T, N> {
    /// Where the elements lie on the card, in row-major order, for work on [`Device::cuda_stream`] that
    /// reads them. It holds until the array is next written or dropped.
    ///
    /// # Errors
    /// If the array is on no `cuda` device, or the device has failed.
    pub fn cuda_ptr(&self) -> Result<*const T> {
        self.cuda_address(false).map(<*mut T>::cast_const)
    }

    /// As [`Array::cuda_ptr`], for work that may write the elements. It holds until the array is next used.
    ///
    /// # Errors
    /// As [`Array::cuda_ptr`].
    pub fn cuda_mut_ptr(&mut self) -> Result<*mut T> {
        self.cuda_address(true)
    }

    fn cuda_address(&self, writes: bool) -> Result<*mut T> {
        self.device.cuda_stream()?;
        let remote = self
            .buffer
            .mirror()
            .expect("it is on a GPU")
            .on_device(writes)
            .map_err(Error::from_fault)?;
        Ok(std::ptr::without_provenance_mut(forall_cuda::address(&remote) as usize))
    }
}
