//! A long `match`, and branches that nest deeply.

use forall::prelude::*;

use crate::oracle::noise;

macro_rules! long_kernels {
    ($($k:literal)*) => {
        #[kernel]
        fn matched(out: &mut [i32], table: &[i32]) {
            for i in forall(0..out.len()) {
                out[i] = match i {
                    $($k => table[$k],)*
                    _ => 7,
                };
            }
        }

        #[kernel]
        fn guarded(out: &mut [i32], keys: &[i32]) {
            for i in forall(0..out.len()) {
                let mut passed = 0_i32;
                $(
                    // It keeps the guards from being merged.
                    let key = keys[i];
                    if key == $k {
                        out[i] = passed;
                        continue;
                    }
                    passed ^= key & $k;
                )*
                for _ in 0..i {
                    out[i] += passed;
                }
            }
        }
    };
}

long_kernels!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129);

/// Mesa drops what lies below 80 branches, and naga refuses 127.
fn every_arm_is_reached(device: &Device) {
    agree!(device, matched(&mut out, &noise(130)), out = [0; 140]);
    let error = matched::call(&mut [0; 140], &noise(129)).on(device).run().unwrap_err();
    assert_eq!(error.panic().unwrap().index(), [129]);
    agree!(device, guarded(&mut out, &[3, 82, 129, 130, 200, -1]), out = [0; 6]);
}

cases! { every_arm_is_reached }
