//! The cases on `wgpu-minimal`, which lacks `f64`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use forall::Device;

/// These run up to their first parallel loop with an `f64`, which must be refused.
const WITH_F64: &[&str] = &[];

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
