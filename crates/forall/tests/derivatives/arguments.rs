//! What can have a shadow, and what happens to it.

use forall::prelude::*;

use crate::oracle::*;

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Particle {
    position: [f32; 2],
    kind: u8,
    mass: f64,
}

#[derive(Value)]
struct Model {
    particles: Array<Particle, 1>,
    gravity: (f64, [f64; 2]),
    steps: usize,
}

#[kernel]
fn advance(model: &mut Model, wind: [f64; 2], table: &[f64; 40], work: &mut f64) -> (f64, usize) {
    for step in 0..model.steps {
        for p in forall(&mut model.particles) {
            let axis = p.kind as usize;
            p.mass *= 1.0 + model.gravity.0 * model.gravity.1[axis] * wind[axis] * table[step];
            *work += p.mass;
        }
        model.gravity.0 = model.gravity.0.sin();
    }
    (*work * wind[0], model.steps)
}

fn model(device: &Device, value: f64) -> Model {
    let particle = |[i]: [usize; 1]| Particle {
        position: [value as f32; 2],
        kind: i as u8 % 2,
        mass: value * (i + 1) as f64,
    };
    Model {
        particles: Array::from_fn(device, [5], particle).unwrap(),
        gravity: (value, [value, 0.5 * value]),
        steps: 3,
    }
}

fn structs_have_shadows_part_by_part(device: &Device) {
    let (mut primal, mut shadow) = (model(device, 0.3), model(device, 1.0));
    let (mut d_wind, mut d_table, mut work, mut d_work) = ([0.0; 2], [0.0; 40], 0.5, 0.0);
    macro_rules! diff {
        () => {
            advance::diff(
                wrt(&mut primal, &mut shadow),
                wrt([0.2, 0.4], &mut d_wind),
                wrt(&[0.7; 40], &mut d_table),
                wrt(&mut work, &mut d_work),
            )
        };
    }
    let check = diff!().check_gradient().unwrap();
    assert!(check.error() < 1e-4, "{check}");
    let (_, tape) = diff!().record().run().unwrap();
    diff!().reverse(tape, (1.0, 0)).run().unwrap();
    assert_eq!(
        (shadow.steps, at(&shadow.particles, 1).kind, at(&shadow.particles, 1).position),
        (3, 1, [1.0; 2])
    );
    assert!(d_work == 0.2 && d_wind[1] > 0.0 && d_table[2] > 0.0 && d_table[3] == 0.0);
}

#[kernel]
fn exchange(a: &mut Vector, b: &mut Vector, mut owned: Vector, workspace: &mut [f64]) -> Vector {
    for i in forall(0..a.len()) {
        workspace[i] = a[i] * owned[i];
        owned[i] = workspace[i] * b[i];
        b[i] = b[i].exp();
    }
    std::mem::swap(a, b);
    *b = a.zeros_like();
    owned
}

fn arrays_may_move(device: &Device) {
    let of = |value: f64| vector(device, &[value; 2]);
    let (mut a, mut b, mut shadows) = (of(2.0), of(0.0), [of(10.0), of(100.0), of(1000.0)]);
    macro_rules! diff {
        () => {{
            let [da, db, d_owned] = &mut shadows;
            exchange::diff(
                wrt(&mut a, da),
                wrt(&mut b, db),
                wrt(of(3.0), d_owned),
                Box::leak(Box::new([0.0; 2])),
            )
        }};
    }
    assert_checks(diff!());
    let (result, tape) = diff!().record().run().unwrap();
    assert_eq!((at(&result, 0), at(&a, 0), at(&b, 0), at(&shadows[0], 0)), (0.0, 1.0, 0.0, 10.0));
    diff!().reverse(tape, of(1.0)).run().unwrap();
    assert_eq!(shadows.each_ref().map(|shadow| at(shadow, 1)), [0.0, 16.0, 1000.0]);

    b = of(0.0);
    let (_, tangent) = diff!().jvp().run().unwrap();
    assert_eq!(
        (at(&tangent, 0), shadows.each_ref().map(|shadow| at(shadow, 1))),
        (48.0, [16.0, 0.0, 1000.0])
    );
}

#[kernel]
fn generic<T: Float>(x: &[T], out: &mut [T], unused: T, choose: bool) -> Option<(T, Array<u8, 1>)> {
    out[0] = x[0] * x[1];
    if choose && unused > T::zero() { Some((out[0] * x[0], Array::full([1], 7))) } else { None }
}

fn results_may_be_any_value(device: &Device) {
    let (mut x, mut dx, mut out, mut d_out, mut d_unused) =
        (vec![2.0_f32, 3.0], vec![1.0, 0.0], [0.0], vec![9.0], 5.0);
    let (value, slope) = generic::diff(
        wrt(&mut x, &mut dx),
        wrt(&mut out, &mut d_out),
        wrt(1.0, &mut d_unused),
        true,
    )
    .jvp()
    .on(device)
    .run()
    .unwrap();
    let ((value, _), (slope, bytes)) = (value.unwrap(), slope.unwrap());
    assert_eq!((value, slope, at(&bytes, 0), d_out[0], d_unused), (12.0, 12.0, 7, 3.0, 5.0));
    let (value, slope) =
        generic::diff(wrt(&x, &mut dx), &mut out, 1.0, false).jvp().on(device).run().unwrap();
    assert!(value.is_none() && slope.is_none());
    let (value, tape) = generic::diff(wrt(&x, &mut dx), wrt(&mut out, &mut d_out), 1.0, false)
        .record()
        .on(device)
        .run()
        .unwrap();
    generic::diff(wrt(&x, &mut dx), wrt(&mut out, &mut d_out), 1.0, false)
        .reverse(tape, value)
        .run()
        .unwrap();
    assert_eq!((dx, d_out), (vec![10.0, 6.0], vec![0.0]));
}

#[derive(Clone, Copy, Value)]
struct Body {
    mass: f64,
    velocity: [f64; 2],
}

#[kernel]
fn by_parts(a: &Array<Body, 2>, rest: &[Body], one: &Body, mass: &f64, velocity: &[f64; 2]) -> f64 {
    let whole = a[[0, 0]].mass + 2.0 * rest[1].velocity[0];
    whole + 3.0 * one.velocity[1] + 4.0 * *mass + 5.0 * velocity[1]
}

#[test]
fn wrt_reaches_the_parts_of_its_array() {
    let body = Body { mass: 0.0, velocity: [0.0; 2] };
    for first in [0, 2] {
        let [a, mut da] = [(); 2].map(|()| Array::full([2, 2], body));
        let all = a.as_slice();
        let call = by_parts::diff(&a, &all[first..], &all[1], &all[2].mass, &all[3].velocity);
        call.wrt(&a, &mut da).grad().run().unwrap();
        let mut expected = [[1.0, 0.0, 0.0], [0.0, 0.0, 3.0], [4.0, 0.0, 0.0], [0.0, 0.0, 5.0]];
        expected[first + 1][1] = 2.0;
        let found =
            da.as_slice().iter().map(|body| [body.mass, body.velocity[0], body.velocity[1]]);
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn wrt_refuses_a_part_that_it_cannot_follow() {
    #[kernel]
    fn first(x: &[f64]) -> f64 {
        x[0]
    }
    let [a, mut da] = [(); 2].map(|()| Array::full([2], [1.0; 2]));
    let refusal = first::diff(a.as_slice().as_flattened()).wrt(&a, &mut da).grad().run();
    assert_refused(refusal, forall::ErrorKind::Unsupported, &["`x`", "another type"]);
}

cases! { structs_have_shadows_part_by_part, arrays_may_move, results_may_be_any_value }
