//! A path tracer, with a `Vec` as its stack and recursion for its bounces.

use forall::prelude::*;

use crate::assert_slope;
use crate::la::V;

type Vec3 = V<f32, 3>;

#[derive(Clone, Copy, Value)]
enum Material {
    Diffuse(Vec3),
    Metal { albedo: Vec3, fuzz: f32 },
    Light(Vec3),
}

#[derive(Clone, Copy, Value)]
struct Sphere {
    centre: Vec3,
    radius: f32,
    material: Material,
}

#[derive(Clone, Copy, Value)]
enum Node {
    Leaf(u32),
    Inner { lo: Vec3, hi: Vec3, left: u32, right: u32 },
}

#[derive(Value)]
struct Scene {
    spheres: Vec<Sphere>,
    nodes: Vec<Node>,
}

#[kernel]
impl Scene {
    fn hit(&self, o: Vec3, d: Vec3) -> Option<(f32, &Sphere)> {
        let mut best: Option<(f32, &Sphere)> = None;
        let mut stack = vec![0];
        while let Some(k) = stack.pop() {
            let far = best.map_or(f32::INFINITY, |b| b.0);
            match self.nodes[k as usize] {
                Node::Inner { lo, hi, left, right } => {
                    let slabs = (0..3).map(|k| ((lo[k] - o[k]) / d[k], (hi[k] - o[k]) / d[k]));
                    let (enters, leaves) = slabs
                        .fold((0.0_f32, far), |(enters, leaves), (a, b)| {
                            (enters.max(a.min(b)), leaves.min(a.max(b)))
                        });
                    if enters <= leaves {
                        stack.extend([left, right])
                    }
                }
                Node::Leaf(s) => {
                    let s = &self.spheres[s as usize];
                    let b = (o - s.centre).dot(d);
                    let t = -b
                        - (b * b - (o - s.centre).dot(o - s.centre) + s.radius * s.radius).sqrt();
                    if (1e-3..far).contains(&t) {
                        best = Some((t, s))
                    }
                }
            }
        }
        best
    }

    fn radiance(&self, o: Vec3, d: Vec3, rng: &mut Rng, depth: u32) -> Vec3 {
        let Some((t, s)) = self.hit(o, d).filter(|_| depth > 0) else { return Vec3::splat(0.5) };
        let p = o + d * t;
        let n = (p - s.centre) * s.radius.recip();
        let r = V([rng.normal(), rng.normal(), rng.normal()]).unit();
        match s.material {
            Material::Light(e) => e,
            Material::Diffuse(a) => a.times(self.radiance(p, (n + r).unit(), rng, depth - 1)),
            Material::Metal { albedo, fuzz } => albedo.times(self.radiance(
                p,
                (d - n * (2.0 * d.dot(n)) + r * fuzz).unit(),
                rng,
                depth - 1,
            )),
        }
    }
}

#[kernel]
fn render(scene: &Scene, image: &mut [Vec3], w: usize) {
    for (k, pixel) in forall(image.iter_mut().enumerate()) {
        let mut rng = Rng::new(1, k as u64);
        let d = V([(k % w) as f32 / w as f32 - 0.5, (k / w) as f32 / w as f32 - 0.5, 1.0]).unit();
        *pixel = (0..4).map(|_| scene.radiance(V::zero(), d, &mut rng, 6)).sum::<Vec3>() * 0.25;
    }
}

#[kernel]
fn scene(albedo: f32) -> Scene {
    let ball = |x, material| Sphere { centre: V([x, 0.0, 4.0]), radius: 0.9, material };
    let spheres = vec![
        ball(-1.0, Material::Diffuse(Vec3::splat(albedo))),
        ball(1.0, Material::Metal { albedo: V::splat(1.0), fuzz: 0.1 }),
        ball(3.0, Material::Light(V::splat(1.0))),
    ];
    let inner =
        |left, right| Node::Inner { lo: V([-2.0, -1.0, 3.0]), hi: V([4.0, 1.0, 5.0]), left, right };
    Scene {
        spheres,
        nodes: vec![inner(1, 2), Node::Leaf(0), inner(3, 4), Node::Leaf(1), Node::Leaf(2)],
    }
}

#[kernel]
fn brightness(albedo: f32) -> f32 {
    let mut image = vec![V::zero(); 36];
    render(&scene(albedo), &mut image, 6);
    forall(&image).map(|pixel| pixel.dot(*pixel)).sum()
}

fn same_as_plain(device: &Device) {
    let (mut a, mut b) = (vec![V::zero(); 256], vec![V::zero(); 256]);
    render(&scene(0.7), &mut a, 16);
    render::call(&scene(0.7), &mut b, 16).on(device).run().unwrap();
    assert!(a.iter().zip(&b).all(|(&a, &b)| (a - b).norm() < 1e-4));
}

fn gradient_agrees_with_differences(device: &Device) {
    let mut slope = 0.0;
    brightness::diff(wrt(0.7, &mut slope)).grad().on(device).run().unwrap();
    assert_slope(slope.into(), 1e-2, 1e-2, |step| brightness(0.7 + step as f32).into());
}

cases! { same_as_plain, gradient_agrees_with_differences }
