//! `Target::StableHlo`: the form of a module, and what has none. python/tests runs modules on XLA.

use forall::prelude::*;
use forall::{ErrorKind, Result};

type Grid<const N: usize> = Array<f32, N>;

fn zeros<const N: usize>(shape: [usize; N]) -> Grid<N> {
    Array::zeros(&Device::cpu(), shape).unwrap()
}

#[track_caller]
fn assert_has(module: &str, wanted: &[&str], unwanted: &[&str]) {
    assert!(
        wanted.iter().all(|word| module.contains(word))
            && !unwanted.iter().any(|word| module.contains(word)),
        "{module}"
    );
}

#[kernel]
fn matmul(out: &mut Grid<2>, a: &Grid<2>, b: &Grid<2>) {
    for [i, j] in forall(out.domain()) {
        let mut sum = 0.0;
        for k in 0..a.shape()[1] {
            sum += a[[i, k]] * b[[k, j]];
        }
        out[[i, j]] = sum;
    }
}

#[test]
fn a_sum_of_products_is_a_dot_whatever_its_size() -> Result<()> {
    for n in [3, 1000] {
        let (a, b) = (zeros([n, 2 * n]), zeros([2 * n, n + 1]));
        let module = matmul::call(&mut zeros([n, n + 1]), &a, &b).code(Target::StableHlo)?;
        assert!(module.lines().count() < 40, "{module}");
        assert_has(&module, &["dot_general"], &["while", "gather", "// site"]);
        let [mut out, mut seed] = [(); 2].map(|()| zeros([n, n + 1]));
        let gradient = matmul::diff(
            wrt(&mut out, &mut seed),
            wrt(&a, &mut a.clone()),
            wrt(&b, &mut b.clone()),
        )
        .grad()
        .code(Target::StableHlo)?;
        assert_has(&gradient, &["dot_general"], &["while", "gather", "stablehlo.add across"]);
    }
    Ok(())
}

#[kernel]
fn diffuse(u: &mut Grid<3>, steps: usize) {
    let mut next = u.clone();
    for _ in 0..steps {
        for [i, j, k] in forall(u.domain().shrink(1)) {
            next[[i, j, k]] =
                0.25 * (u[[i - 1, j, k]] + u[[i, j + 1, k]] + u[[k, j, i]] + u[[i, 9 - j, k - 1]]);
        }
        std::mem::swap(u, &mut next);
    }
}

#[kernel]
fn pooled(out: &mut [f32], x: &[f32], width: usize) {
    for [i, j] in forall([4, 3]) {
        out[i * 3 + j] = x[2 * i * width + 2 * j + 1] + if j > 0 { x[j - 1] } else { 0.0 };
    }
}

#[test]
fn affine_accesses_need_no_gather_and_time_loops_stay_loops() -> Result<()> {
    let [short, long] = [10, 1_000_000]
        .map(|steps| diffuse::call(&mut zeros([10; 3]), steps).code(Target::StableHlo).unwrap());
    assert_has(
        &long,
        &["while", "slice", "transpose", "reverse"],
        &["gather", "scatter", "dynamic_slice", "// site"],
    );
    assert_eq!(short.lines().count(), long.lines().count());
    assert_has(
        &pooled::call(&mut [0.0; 12], &[0.0; 64], 8).code(Target::StableHlo)?,
        &["pad"],
        &["gather", "scatter"],
    );
    Ok(())
}

#[derive(Clone, Copy, Value)]
struct Body {
    mass: f32,
    at: [f64; 3],
}

#[derive(Value)]
struct Model {
    bodies: Array<Body, 1>,
    count: u8,
    drag: f32,
}

#[kernel]
fn weigh(model: &mut Model, picks: &[usize], scale: f32, limit: Option<f32>) -> f32 {
    assert!(scale > 0.0, "one line\n}} and \"another\": {scale}");
    model.bodies[picks[0]].mass * model.drag * scale + f32::from(model.count) + limit.unwrap_or(0.0)
}

#[test]
fn the_header_spells_out_the_convention() -> Result<()> {
    let mut model = Model { bodies: Array::zeros(&Device::cpu(), [5])?, count: 7, drag: 0.5 };
    let module = weigh::diff(&mut model, &[0, 1], wrt(2.0, &mut 0.0), Some(2.5))
        .grad()
        .code(Target::StableHlo)?;
    let (header, code) = module.split_once("module {").unwrap();
    let lines: Vec<&str> = header.lines().map(|line| line.strip_prefix("// ").unwrap()).collect();
    let expected = [
        "derivative: Grad",
        "argument 0: tensor<5xf32> `model.bodies.mass`",
        "argument 1: tensor<5x3xf64> `model.bodies.at`",
        "fixed: `model.count` = 7",
        "argument 2: tensor<f32> `model.drag`",
        "argument 3: tensor<2xui64> `picks`",
        "argument 4: tensor<f32> `scale`",
        "argument 5: tensor<f32> shadow of `scale`",
        "fixed: `limit.variant` = 1",
        "fixed: `limit.Some.0` = 2.5",
        "result 0: tensor<f32> returned",
        "result 1: tensor<5xf32> `model.bodies.mass`",
        "result 2: tensor<5x3xf64> `model.bodies.at`",
        "result 3: tensor<ui8> `model.count`",
        "result 4: tensor<f32> `model.drag`",
        "result 5: tensor<f32> shadow of `scale`",
        "result 6: tensor<i32> status: 0, or the number of a site that has failed",
    ];
    assert_eq!(lines[1..=expected.len()], expected);
    assert_has(
        header,
        &[r#"site 1: "one line\n"#, "exports.rs:", r#"site 2: "index out of bounds""#],
        &["site 3"],
    );
    assert_has(code, &["@main", "@seeded", "dense<2.5>"], &["another"]);
    Ok(())
}

#[kernel(host)]
fn digits(n: u32) -> usize {
    n.to_string().len()
}

#[kernel]
fn unexportable(x: &mut [f32], counts: &[u32], which: u32) -> f32 {
    match which {
        0 => println!("{}", x[0]),
        1 => x[0] = digits(counts[0]) as f32,
        2 => x[0] = vec![1.0; counts[0] as usize][0],
        3 => x[0] = (u128::from(counts[0]) << 100) as f32,
        4 => {
            while x[0] < 9.0 {
                x[0] *= x[0];
            }
        }
        _ => x[0] = digits(which) as f32,
    }
    x[0]
}
const FIRST_ARM: u32 = line!() - 13;

#[test]
fn what_cannot_be_raised_is_refused_with_its_line() {
    let assert_refused = |result: Result<String>, arm: u32, cause: &str| {
        let error = result.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert_has(&error.to_string(), &[cause, &format!("exports.rs:{}:", FIRST_ARM + arm)], &[]);
    };
    let export = |which| unexportable::call(&mut [2.0], &[1], which).code(Target::StableHlo);
    for (which, cause) in (0..).zip(["printing", "`digits`", "not known at export", "128 bits"]) {
        assert_refused(export(which), which, cause);
    }
    assert!(export(4).is_ok() && export(1234).unwrap().contains("dense<4.0>"));

    let (mut x, mut dx) = ([2.0], [0.0]);
    assert_refused(
        unexportable::diff(wrt(&mut x, &mut dx), &[1], 4).grad().code(Target::StableHlo),
        6,
        "no static bound",
    );
    let error = unexportable::diff(wrt(&mut x, &mut dx), &[1], 9)
        .record()
        .code(Target::StableHlo)
        .unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("`grad`"));
}

#[kernel]
fn shift(x: &mut [f32]) {
    for i in forall(1..x.len()) {
        x[i] = x[i - 1];
    }
}

#[test]
fn a_race_or_a_shadow_of_another_shape_is_an_error_at_export() {
    assert_eq!(
        shift::call(&mut [0.0; 9]).code(Target::StableHlo).unwrap_err().kind(),
        ErrorKind::Race
    );
    let (mut x, mut dx) = (vec![0.0; 2], vec![0.0; 3]);
    assert_eq!(
        shift::diff(wrt(&mut x, &mut dx)).grad().code(Target::StableHlo).unwrap_err().kind(),
        ErrorKind::Shape
    );
}

#[kernel]
fn scale(y: &mut [f32], work: &mut [f32], weights: [f32; 2], at: &[u32]) -> f32 {
    let mut total = 0.0;
    for i in forall(0..y.len()) {
        work[i] = y[i];
        total += work[i] * work[i];
        y[i] = y[i].sin() * weights[at[i] as usize];
    }
    total
}

#[test]
#[ignore = "it only writes into the folder FORALL_RECORD, for python/tests"]
fn write_modules() -> Result<()> {
    let folder = std::path::PathBuf::from(std::env::var_os("FORALL_RECORD").unwrap());
    let write = |name: &str, module: String| {
        std::fs::write(folder.join(name).with_extension("mlir"), module).unwrap()
    };
    let ([mut y, mut dy, mut work], mut dw, at) = ([[0.0; 3]; 3], [0.0; 2], [0; 3]);
    write("scale", scale::call(&mut y, &mut work, dw, &at).code(Target::StableHlo)?);
    write(
        "scale_gradient",
        scale::diff(wrt(&mut y, &mut dy), &mut work, wrt(dw, &mut dw), &at)
            .grad()
            .code(Target::StableHlo)?,
    );
    write(
        "scale_tangent",
        scale::diff(wrt(&mut y, &mut dy), &mut work, dw, &at).jvp().code(Target::StableHlo)?,
    );
    write("pairs", pairs::call(&[0.0; 9001], 150_000_003).code(Target::StableHlo)?);
    write("blow_up", blow_up::call(&mut [0.0], 1_000_000).code(Target::StableHlo)?);
    let [near, far] = [0..4, 10..14].map(|domain| Array::full(domain, 0.0));
    write("ramp", ramp::call::<2>(&near).code(Target::StableHlo)?);
    write("far_ramp", ramp::diff::<2>(wrt(&far, &mut far.clone())).grad().code(Target::StableHlo)?);
    write(
        "steep_ramp",
        ramp::diff::<5>(wrt(&near, &mut near.clone())).grad().code(Target::StableHlo)?,
    );
    let x = [0.0; 1000];
    write(
        "traps_f32",
        traps::call(&mut [[0.0_f32; 9]; 1000], &x, &x, 0.0).code(Target::StableHlo)?,
    );
    let x = [0.0; 1000];
    write(
        "traps_f64",
        traps::call(&mut [[0.0_f64; 9]; 1000], &x, &x, 0.0).code(Target::StableHlo)?,
    );
    let [mut out, mut seed, a, mut da, b] = [(); 5].map(|()| zeros([2, 2]));
    write("matmul", matmul::call(&mut out, &a, &b).code(Target::StableHlo)?);
    write(
        "matmul_gradient",
        matmul::diff(wrt(&mut out, &mut seed), wrt(&a, &mut da), &b)
            .grad()
            .code(Target::StableHlo)?,
    );
    Ok(())
}

/// XLA would round each of these in another way.
#[kernel]
fn traps<T: Float>(out: &mut [[T; 9]], x: &[T], y: &[T], s: T) {
    let (large, three, seven) = (T::of(1e16), T::of(3.0), T::of(7.0));
    for i in forall(0..out.len()) {
        let (a, b) = (x[i], y[i]);
        out[i] = [
            (a + large) - large,
            (a + s) + s,
            a * three * seven,
            a * s * s,
            a * b + a,
            a / b / a,
            a / three,
            a / s,
            a / (b * b).sqrt(),
        ];
    }
}

#[kernel]
fn filter(out: &mut [f32], x: &[f32], taps: &[f32]) {
    for i in forall(0..out.len()) {
        let mut sum = 0.0;
        for j in 0..taps.len() {
            sum += x[i + j] * taps[j];
        }
        out[i] = sum;
    }
}

#[kernel]
fn pairs(x: &[f32], samples: usize) -> (f32, u64) {
    let (mut total, mut odd) = (0.0, 0_u64);
    for i in forall(0..x.len()) {
        for j in forall(0..x.len()) {
            total += (x[i] - x[j]).abs();
        }
    }
    for k in forall(0..samples) {
        odd = odd.wrapping_add(k as u64 & 1);
    }
    (total, odd)
}

#[test]
fn a_large_nest_goes_in_strips() -> Result<()> {
    let x = vec![0.0; 1_004_096];
    let modules = [
        filter::call(&mut vec![0.0; 1_000_000], &x, &x[..4096]).code(Target::StableHlo)?,
        pairs::call(&x[..100_000], 10_000_000_000).code(Target::StableHlo)?,
    ];
    for ty in modules.iter().flat_map(|module| module.split("tensor<").skip(1)) {
        assert!(
            ty.split('x').map_while(|extent| extent.parse::<u64>().ok()).product::<u64>()
                <= 1 << 26,
            "{ty}"
        );
    }
    Ok(())
}

#[kernel]
fn ramp<const SLOPE: usize>(u: &Grid<1>) -> f32 {
    let mut total = 0.0;
    for [i] in forall(u.domain()) {
        total += u[i] * (SLOPE * i) as f32;
    }
    total
}

#[kernel]
fn blow_up(x: &mut [f32], steps: usize) {
    for _ in 0..steps {
        assert!(x[0] < 1e3, "it has blown up");
        for _ in 0..steps {
            x[0] = x[0] * 1.001 + 0.1;
        }
    }
}
