//! The settings that wgpu starts with.
//!
//! On DirectX 12, wgpu would fall to the old shader compiler FXC if it found no DXC. FXC refuses a
//! barrier under a branch that depends on memory, which a team's kernel has. So forall asks for DXC,
//! and without it wgpu has only its other backends.

use wgpu::{Backend, Backends, Dx12Compiler, InstanceDescriptor, InstanceFlags};

const GET_DXC: &str = "DirectX 12 needs Microsoft's shader compiler DXC, version 1.8.2502 or later: \
    put its dxcompiler.dll beside the program or on the PATH. It is in the releases of \
    github.com/microsoft/DirectXShaderCompiler";

pub fn descriptor() -> InstanceDescriptor {
    let quiet = InstanceDescriptor {
        flags: InstanceFlags::empty(),
        ..InstanceDescriptor::new_without_display_handle()
    };
    without_fallback(quiet.with_env())
}

/// A compiler that the user has named stays.
fn without_fallback(mut descriptor: InstanceDescriptor) -> InstanceDescriptor {
    let compiler = &mut descriptor.backend_options.dx12.shader_compiler;
    if *compiler == Dx12Compiler::Auto {
        *compiler = Dx12Compiler::default_dynamic_dxc();
    }
    descriptor
}

/// What to install for more adapters than those of the backends `found`.
pub fn advice(found: &[Backend]) -> Option<&'static str> {
    let built = wgpu::Instance::enabled_backend_features();
    lacks_dxc(descriptor().backends & built, found).then_some(GET_DXC)
}

/// Windows has an adapter in software, so DirectX 12 has none only if it has not started.
fn lacks_dxc(tried: Backends, found: &[Backend]) -> bool {
    tried.contains(Backends::DX12) && !found.contains(&Backend::Dx12)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fxc_is_used_only_if_it_is_named() {
        let chosen = |setting: Dx12Compiler| {
            let mut descriptor = InstanceDescriptor::new_without_display_handle();
            descriptor.backend_options.dx12.shader_compiler = setting;
            without_fallback(descriptor).backend_options.dx12.shader_compiler
        };
        assert_eq!(chosen(Default::default()), Dx12Compiler::default_dynamic_dxc());
        assert_eq!(chosen(Dx12Compiler::Fxc), Dx12Compiler::Fxc);
    }

    #[test]
    fn dxc_is_advised_only_where_directx_was_tried_in_vain() {
        assert!(lacks_dxc(Backends::all(), &[]) && lacks_dxc(Backends::all(), &[Backend::Vulkan]));
        assert!(!lacks_dxc(Backends::all(), &[Backend::Dx12]) && !lacks_dxc(Backends::VULKAN, &[]));
        assert_eq!(advice(&[]).is_some(), cfg!(windows));
    }
}
