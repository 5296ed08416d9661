//! The `cuda` device: its code, its memory, and the drivers that it refuses.

use cudarc::driver::sys;
use forall::ErrorKind;
use forall::prelude::*;

use crate::{add, assert_fails, sum};

fn cuda() -> Device {
    Device::open("cuda").unwrap()
}

macro_rules! formula {
    ($name:ident $(, $option:ident)?) => {
        #[kernel($($option)?)]
        fn $name(out: &mut [f32], x: &[f32]) {
            for i in forall(0..out.len()) {
                out[i] = (x[i] * x[i] + out[i]) / x[i] - 1.0 / x[i].sqrt();
            }
        }
    };
}

formula!(exact);
formula!(fast, fast_math);

/// The assembler may fuse a multiplication and an addition unless they name a rounding.
#[test]
fn only_fast_math_fuses_or_approximates() {
    let ptx = exact::call(&mut [], &[]).code(Target::Ptx).unwrap();
    let on_floats: Vec<&str> =
        ptx.split_whitespace().filter(|word| word.ends_with(".f32")).collect();
    let is_exact = |word: &&str| match word.split('.').next().unwrap() {
        "add" | "sub" | "mul" | "div" | "rcp" | "sqrt" => word.contains(".rn."),
        name => !["fma", "mad", "rsqrt"].contains(&name),
    };
    assert!(on_floats.contains(&"mul.rn.f32") && on_floats.iter().all(is_exact), "{ptx}");
    let ptx = fast::call(&mut [], &[]).code(Target::Ptx).unwrap();
    assert!(
        ["fma.rn.f32", "rcp.approx", "rsqrt.approx"].iter().all(|word| ptx.contains(word)),
        "{ptx}"
    );
}

#[test]
fn fast_math_stays_within_its_function() {
    #[kernel(fast_math)]
    fn twice(x: f32) -> f32 {
        x * 2.0
    }

    #[kernel]
    fn strict(x: &mut [f32]) {
        for i in forall(0..x.len()) {
            x[i] = twice(x[i]).sqrt().max(twice(x[i]).exp());
        }
    }
    let ptx = strict::call(&mut []).code(Target::Ptx).unwrap();
    assert!(ptx.contains("sqrt.rn") && !ptx.contains("approx"), "{ptx}");
}

#[test]
fn a_quotient_that_becomes_a_whole_number_is_exact() {
    #[kernel(fast_math)]
    fn cells(out: &mut [[i32; 2]], x: &[f32], h: f32) {
        for i in forall(0..out.len()) {
            out[i] = [(x[i] / h) as i32, (h / x[i]).floor() as i32];
        }
    }
    let mut out = [[0; 2]; 3];
    cells::call(&mut out, &[41.0, 82.0, 164.0], 41.0).on(&cuda()).run().unwrap();
    assert_eq!(out, [[1, 1], [2, 0], [4, 0]]);

    #[kernel(fast_math)]
    fn floors(x: &mut [f32]) {
        for i in forall(0..x.len()) {
            x[i] = (x[i] / 41.0).floor();
        }
    }
    let multiples = (-300..300).map(|k| 41.0 * k as f32);
    let mut plain: Vec<f32> = multiples.flat_map(|x| [x, x - 0.01]).collect();
    plain.extend([-0.0, f32::INFINITY, f32::MIN, -1e-40]);
    let mut x = plain.clone();
    floors(&mut plain);
    floors::call(&mut x).on(&cuda()).run().unwrap();
    assert_eq!(format!("{x:?}"), format!("{plain:?}"));
}

#[test]
fn a_sum_reads_wide_through_the_read_only_cache_and_shuffles() {
    let ptx = sum::call(&[]).code(Target::Ptx).unwrap();
    for word in ["ld.global.nc.v4", "shfl.sync.bfly", "mul.wide.s32", ".reqntid 256"] {
        assert!(ptx.contains(word), "no {word} in {ptx}");
    }
    assert!(!exact::call(&mut [], &[]).code(Target::Ptx).unwrap().contains("trap"));
}

#[kernel(fast_math)]
fn approximations(out: &mut [[f32; 5]], x: &[[f32; 2]], one: f32) {
    for i in forall(0..out.len()) {
        let (a, b) = (x[i][0] * one, x[i][1] * one);
        out[i] = [a.exp(), a.sqrt(), a / b, 1.0 / (1.0 + a.abs()), a / (3.0 * b.sqrt())];
    }
}

/// On the mock, whose approximate instructions are exact, this tests the scaling around them.
#[test]
fn approximations_hold_over_the_whole_range() {
    let edges = [
        0.0,
        1e-45,
        1e-39,
        f32::MIN_POSITIVE,
        0.3,
        87.4,
        88.72,
        88.73,
        103.9,
        104.0,
        9e37,
        f32::MAX,
        f32::INFINITY,
        f32::NAN,
    ];
    let edges: Vec<f32> = edges.into_iter().flat_map(|x| [x, -x]).collect();
    let mut x: Vec<[f32; 2]> =
        edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b])).collect();
    x.extend(
        (0..4000_u32)
            .map(|k| [0.05 * k as f32 - 108.0, f32::from_bits(k.wrapping_mul(0x9e37_79b9))]),
    );
    let (mut plain, mut found) = (vec![[0.0; 5]; x.len()], vec![[0.0; 5]; x.len()]);
    approximations(&mut plain, &x, 1.0);
    approximations::call(&mut found, &x, 1.0).on(&cuda()).run().unwrap();
    for ((x, plain), found) in x.iter().zip(plain).zip(found) {
        let is_near =
            |(a, b): (f32, f32)| a.is_nan() && b.is_nan() || a.to_bits().abs_diff(b.to_bits()) <= 4;
        assert!(plain.into_iter().zip(found).all(is_near), "{x:?}: {found:?}, not {plain:?}");
    }
    let ptx = approximations::call(&mut [], &[], 1.0).code(Target::Ptx).unwrap();
    assert!(ptx.contains("ex2.approx") && ptx.contains("sqrt.approx"), "{ptx}");
}

#[kernel]
fn shift_points(points: &mut [[f32; 4]], sums: &mut [f64], n: usize) {
    for i in forall(0..n) {
        let [x, y, z, w] = points[i];
        points[i] = [y, z, w, x];
        sums[(i + 1) % n] += f64::from(x);
    }
}

#[test]
fn a_struct_moves_whole_and_a_wide_sum_has_a_shared_copy() {
    let ptx = shift_points::call(&mut [], &mut [], 0).code(Target::Ptx).unwrap();
    let likeliest = ptx.split("// The loop at").nth(1).unwrap();
    for word in ["ld.global.v4", "st.global.v4", ".shared.add.f64"] {
        assert!(likeliest.contains(word), "no {word} in {likeliest}");
    }
    assert!(!likeliest.contains("rem."), "{likeliest}");
}

#[kernel]
fn scatter(sums: &mut [f32], terms: &[(usize, f32)]) {
    for i in forall(0..terms.len()) {
        sums[terms[i].0] += terms[i].1;
    }
}

/// LLVM 23 makes a compare-and-swap loop of its own atomic sum.
#[test]
fn an_atomic_sum_is_one_instruction() {
    let ptx = scatter::call(&mut [], &[]).code(Target::Ptx).unwrap();
    assert!(
        ptx.split("// The loop at")
            .filter(|part| part.contains(".cas."))
            .all(|part| part.contains("atom.global.add.f32")),
        "{ptx}"
    );
    assert!(ptx.contains("atom.global.add.f32") && ptx.contains(".shared.add.f32"), "{ptx}");
}

/// The hardware's atomic sum takes them for zero.
#[test]
fn accumulations_keep_subnormal_numbers() {
    let (tiny, least) = (f32::from_bits(1), f32::MIN_POSITIVE);
    let terms = [(0, tiny), (0, tiny), (1, 0.0), (2, -least), (3, 1.0), (4, least)];
    let mut sums = [[0.0, tiny, 1.5 * least, tiny, tiny]; 2];
    scatter(&mut sums[0], &terms);
    scatter::call(&mut sums[1], &terms).on(&cuda()).run().unwrap();
    assert_eq!(sums[0], sums[1]);
}

#[kernel]
fn far_corner(a: &mut Array<u8, 2>) -> [u8; 3] {
    let [rows, columns] = a.shape();
    for [i, j] in forall([rows - 1..rows, columns - 3..columns]) {
        a[[i, j]] = j as u8;
    }
    [a[[rows - 1, columns - 1]], a[[rows - 1, columns - 3]], a[[rows - 1, columns - 4]]]
}

#[test]
fn an_array_may_have_more_elements_than_32_bits_count() {
    let mut a = Array::zeros(&cuda(), [32_769, 65_536]).unwrap();
    assert_eq!(far_corner::run(&mut a).unwrap(), [255, 253, 0]);
}

#[test]
fn other_libraries_reach_an_array_from_any_thread() -> forall::Result<()> {
    let (device, from) = (cuda(), Array::from_vec(&cuda(), [3], vec![1.0_f32, 2.0, 3.0])?);
    let mut to = from.zeros_like();
    let (source, target, stream) = (from.cuda_ptr()?, to.cuda_mut_ptr()?, device.cuda_stream()?);
    let mut context = std::ptr::null_mut();
    // SAFETY: the driver is there, and both arrays have these bytes.
    unsafe {
        // forall has left none current.
        assert!(sys::cuCtxPopCurrent_v2(&raw mut context).result().is_err() || context.is_null());
        sys::cuDevicePrimaryCtxRetain(&raw mut context, 0).result().unwrap();
        sys::cuCtxPushCurrent_v2(context).result().unwrap();
        sys::cuMemcpyDtoDAsync_v2(target.addr() as u64, source.addr() as u64, 8, stream.cast())
            .result()
            .unwrap();
    }
    let elsewhere = std::thread::spawn(move || add::run(&mut to, &from).and_then(|()| to.to_vec()));
    assert_eq!(elsewhere.join().unwrap()?, [2.0, 4.0, 3.0]);
    assert_fails(Array::full([1], 0).cuda_ptr(), ErrorKind::Device, &["`cpu` is no CUDA device"]);
    Ok(())
}

#[test]
fn no_such_card_or_memory() {
    assert_fails(Device::open("cuda:99"), ErrorKind::Device, &["no card 99", "`cuda:0`"]);
    assert_fails(Array::<u8, 1>::zeros(&cuda(), [1 << 42]), ErrorKind::Memory, &["out of memory"]);
    assert_eq!(sum::call(&[1.0, 2.0]).on(&cuda()).run().unwrap(), 3.0);
}

/// These need tools/mock-cuda for the driver, and a machine with no other.
mod with_the_mock {
    use super::*;
    use crate::environment::in_child;

    fn assert_refused(variables: &[(&str, &str)], words: &[&str]) {
        in_child(variables, || {
            assert_fails(Device::open("cuda"), ErrorKind::Device, words);
            assert!(Device::all().iter().all(|device| device.name() != "cuda"));
            assert!(sum::call(&[]).code(Target::Ptx)?.contains(".target sm_75"));
            Ok(())
        });
    }

    #[test]
    fn no_driver() {
        assert_refused(&[("LD_LIBRARY_PATH", "")], &["NVIDIA's driver", "libcuda.so"]);
    }

    #[test]
    fn an_old_driver() {
        assert_refused(&[("MOCK_CUDA_VERSION", "11040")], &["too old", "CUDA 11.4", "11.8"]);
    }

    #[test]
    fn no_card() {
        assert_refused(&[("MOCK_CUDA_CARDS", "0")], &["no card"]);
    }

    #[test]
    fn an_old_card() {
        assert_refused(&[("MOCK_CUDA_CAPABILITY", "52")], &["mock card", "5.2", "too old"]);
    }

    #[test]
    fn a_second_and_later_card() {
        in_child(&[("MOCK_CUDA_CARDS", "2"), ("MOCK_CUDA_CAPABILITY", "120")], || {
            let (first, second) =
                (Array::from_vec(&cuda(), [1], vec![2.0])?, Device::open("cuda:1")?);
            let mut moved = first.to(&second)?;
            assert_fails(add::run(&mut moved, &first), ErrorKind::Device, &["`cuda:1`", "`cuda`"]);
            add::run(&mut moved, &first.to(&second)?)?;
            assert_eq!(moved.to_vec()?, [4.0]);
            assert!(sum::call(&[]).on(&second).code(Target::Ptx)?.contains(".target sm_90"));
            Ok(())
        });
    }

    #[kernel]
    fn decay(u: &Array<f32, 1>, steps: usize) -> f32 {
        let (mut u, mut total) = (u.clone(), 0.0);
        for _ in 0..steps {
            let mut next = u.zeros_like();
            for at in forall(u.domain()) {
                next[at] = 0.5 * u[at];
                total += next[at];
            }
            u = next;
            u[0] += 0.0;
        }
        total
    }

    #[test]
    fn a_time_loop_waits_only_at_its_end_and_clears_nothing_that_it_overwrites() {
        let log = std::env::temp_dir().join(format!("forall-mock-{}", std::process::id()));
        in_child(&[("MOCK_CUDA_LOG", log.to_str().unwrap())], || {
            let (log, u) =
                (std::env::var("MOCK_CUDA_LOG").unwrap(), Array::full([9000], 1.0).to(&cuda())?);
            decay::run(&u, 1)?;
            std::fs::write(&log, "").unwrap();
            assert_eq!(decay::run(&u, 8)?, 9000.0 * 255.0 / 256.0);
            let lines = std::fs::read_to_string(&log).unwrap();
            let count = |word| lines.lines().filter(|line| line.starts_with(word)).count();
            assert_eq!(["launch", "wait", "memset"].map(count), [16, 2, 0]);
            std::fs::remove_file(log).unwrap();
            Ok(())
        });
    }

    #[kernel]
    fn listen(u: &mut Array<f32, 1>, trace: &mut [f32]) {
        for step in 0..3 {
            for at in forall(u.domain()) {
                u[at] += 1.0;
            }
            trace[2 * step] = u[0];
        }
    }

    #[test]
    fn a_large_array_that_no_launch_uses_stays_on_the_host() {
        in_child(&[("MOCK_CUDA_BYTES", "8000000")], || {
            let mut trace = vec![0.0; 4_000_000];
            listen::run(&mut Array::zeros(&cuda(), [9])?, &mut trace)?;
            assert_eq!(trace[..5], [1.0, 0.0, 2.0, 0.0, 3.0]);
            Ok(())
        });
    }

    #[test]
    fn the_pool_gives_way_when_memory_runs_out() {
        in_child(&[("MOCK_CUDA_BYTES", "8000000")], || {
            let bytes = |len| Array::<u8, 1>::zeros(&cuda(), [len]);
            let first = bytes(900_000)?.cuda_ptr()?;
            assert_eq!(bytes(890_000)?.cuda_ptr()?, first);
            let large = bytes(7_500_000)?;
            assert_fails(
                bytes(900_000),
                ErrorKind::Memory,
                &["mock card", "out of memory", "900000"],
            );
            drop(large);
            assert!(bytes(7_900_000)?.to_vec()?.iter().all(|&byte| byte == 0));
            Ok(())
        });
    }
}
