//! Finds what is attached to a kernel: its overlays and its rules.

use std::any::TypeId;

use forall_lower::Overlay;

/// A generic overlay hides one of these with a function of its target's companion.
pub trait NoOverlay {
    fn __overlay_all<Params>(_: Params) -> Option<Overlay> {
        None
    }

    fn __overlay_derivative<Params>(_: Params) -> Option<Overlay> {
        None
    }

    fn __overlay_adjoint<Params>(_: Params) -> Option<Overlay> {
        None
    }

    fn __overlay_cpu<Params>(_: Params) -> Option<Overlay> {
        None
    }

    fn __overlay_cuda<Params>(_: Params) -> Option<Overlay> {
        None
    }

    fn __overlay_wgpu<Params>(_: Params) -> Option<Overlay> {
        None
    }
}

impl<T> NoOverlay for T {}

/// Any other overlay, with its target's kernel. A rule has its target's item instead, which need not be marked.
pub struct Registration(pub fn() -> (TypeId, Overlay));

inventory::collect!(Registration);

pub(crate) fn registered_overlays(target: TypeId) -> Vec<Overlay> {
    let all = inventory::iter::<Registration>().map(|registration| registration.0());
    all.filter(|(own, _)| *own == target).map(|(_, overlay)| overlay).collect()
}
