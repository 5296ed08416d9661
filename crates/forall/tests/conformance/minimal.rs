//! The cases on `wgpu-minimal`, which lacks `f64`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use forall::Device;

/// These run up to their first parallel loop with an `f64`, which must be refused.
const WITH_F64: &[&str] = &[
    "f64s",
    "host_functions_fold_or_run_before_the_launch",
    "kernels_allocate_and_return_arrays",
    "a_users_add_assign_reduces",
    "enums_keep_rusts_layout",
    "structs_go_everywhere",
    "derived_comparisons_agree",
    "floats_reduce_through_fields_and_calls",
    "elements_may_be_tuples",
];

macro_rules! cases_without_f64 {
    ($($case:ident)*) => {
        mod wgpu_minimal {$(
            #[test]
            fn $case() {
                $crate::minimal::run(stringify!($case), super::$case);
            }
        )*}
    };
}

pub fn run(name: &str, case: fn(&Device)) {
    let device = Device::open("wgpu-minimal").unwrap();
    if !WITH_F64.contains(&name) {
        return case(&device);
    }
    let panic = catch_unwind(AssertUnwindSafe(|| case(&device))).expect_err("it needs no f64");
    assert!(panic.downcast_ref::<String>().unwrap().contains("has no `f64`"));
}
