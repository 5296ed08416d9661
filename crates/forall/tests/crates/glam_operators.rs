use glam::*;

#[test]
fn vectors() {
    all_same! {
        |a: DVec3, b: DVec3, x: f64| [a + b, a - x, x * b, a / b, x / a, a % b, a % x, x % b, -a, &a + &b, &x * b];
        |a: Vec3A, b: Vec4, x: f32| (a % x, b % b.wzyx(), x % b, -a * a);
        |mut a: DVec2, b: DVec2| { a += b; a *= 2.0; a -= &b; a /= b; a %= 1.5; a.x += 1.0; a[1] -= 2.0 };
        |a: IVec3, b: IVec3| (a + b, a & b, a | 3, a ^ b, !a);
        |a: IVec2, b: IVec2| (a / b, a % b);
        |a: U8Vec4, b: UVec4, k: i8| (a << b, a >> k);
        |a: DVec4, k: usize| a[k];
        |mut a: Vec3A, k: usize| a[k] = 7.0;
        |a: I16Vec2, b: I16Vec2| (a == b, a != b.yx(), a.clone(), I16Vec2::default());
        |all: [DVec3; 3]| (all.iter().sum::<DVec3>(), all.into_iter().product::<DVec3>(), all.map(DVec3::length));
        |a: Vec3| { let Vec3 { x, y, .. } = a; (Vec2 { x, y }, vec3(x, y, 1.0), dvec2(1.0, 2.0), ivec2(3, 4)) };
    }
}

#[test]
fn masks() {
    all_same! {
        |a: BVec3, b: BVec3| (a & b, a | b, a ^ b, !a, a == b);
        |mut a: BVec4A, b: BVec4A| { a ^= b; (a & !b, a == b, <[bool; 4]>::from(a), Vec4::from(b)) };
        |a: [bool; 3]| (BVec3A::from(a), IVec3::from(BVec3::from(a)));
    }
}

#[test]
fn conversions() {
    all_same! {
        |a: [f32; 3], x: f32| (Vec3::from(a), Vec3A::from((x, x, 1.0)), Vec4::from((x, Vec3::from(a))), Vec3A::from(Vec3::from(a)));
        |a: DVec2| (<[f64; 2]>::from(a), <(f64, f64)>::from(a), DVec4::from((a, a)), DVec3::from((a, 1.0)));
        |a: U8Vec3, b: Vec3| { let wide: IVec3 = a.into(); let double: DVec3 = b.into(); (wide, double) };
        |q: DQuat| (DVec4::from(q), <[f64; 4]>::from(q), <(f64, f64, f64, f64)>::from(q));
        |a: Affine3A, m: Mat3| (Mat4::from(a), Affine3::from(a), Mat3A::from(m));
    }
}

#[test]
fn transforms() {
    all_same! {
        |a: DMat3, b: DMat3, v: DVec3, x: f64| ([a + b, a - b, a * b, -a, x * a, a * x, a / x, x / a], a * v, a == b);
        |mut a: Mat2, b: Mat2| { a *= b; a += b; a.x_axis.y = 1.0; a.y_axis *= 2.0 };
        |a: DAffine3, b: DAffine3, m: DMat4| (a * b, a * m, m * a, a.w_axis, a.x_axis, a.translation);
        |mut a: Affine2, m: Mat3A| { a.z_axis.x = 5.0; a *= a; (a * m, m * a) };
        |p: DQuat, q: DQuat, v: DVec3| ([p * q, p + q, p - q, -p, p * 2.0, p / 2.0], p * v, p.w);
        |all: [DMat2; 3], qs: [DQuat; 2]| (all.iter().sum::<DMat2>(), all.iter().product::<DMat2>(), qs.iter().sum::<DQuat>(), qs.iter().product::<DQuat>());
        |x: f32| (Mat4::default(), Quat::default(), Affine3A::IDENTITY, Mat3::IDENTITY * x, quat(x, 0.0, 0.0, 1.0));
    }
}
