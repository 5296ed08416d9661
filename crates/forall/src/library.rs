//! What lowering gets from this crate.

use forall_lower::{Library, Platform};

use crate::domain::{clamp_axis, grow_axis, shrink_axis};
use crate::ordering::{IsLess, bisect, sort_in_parallel, sort_serially};
use crate::private::{Slot, kernel_of, registered_mirrors, registered_overlays};

pub(crate) fn library(platform: Option<Platform>) -> Library {
    Library {
        platform,
        tests_claims: false,
        overlays: registered_overlays,
        mirrors: registered_mirrors,
        differentiate: forall_autodiff::differentiate_inner,
        show_text: crate::value::texts::shown,
        fetch_returned: crate::value::fetch_returned,
        method: crate::standard::method,
        keep_text: crate::value::keep_text,
        shrink: kernel_of(
            shrink_axis::__Kernel.__kernel((Slot::NEW, Slot::NEW, Slot::NEW), Slot::NEW),
        ),
        grow: kernel_of(grow_axis::__Kernel.__kernel((Slot::NEW, Slot::NEW, Slot::NEW), Slot::NEW)),
        clamp: kernel_of(
            clamp_axis::__Kernel.__kernel((Slot::NEW, Slot::NEW, Slot::NEW, Slot::NEW), Slot::NEW),
        ),
        bisect: kernel_of(
            bisect::__Kernel.__kernel((Slot::NEW, Slot::<fn(usize) -> bool>::NEW), Slot::NEW),
        ),
        sort_serially: kernel_of(
            sort_serially::__Kernel
                .__kernel((Slot::NEW, Slot::NEW, Slot::<IsLess>::NEW), Slot::NEW),
        ),
        sort_in_parallel: kernel_of(
            sort_in_parallel::__Kernel
                .__kernel((Slot::NEW, Slot::NEW, Slot::<IsLess>::NEW), Slot::NEW),
        ),
    }
}
