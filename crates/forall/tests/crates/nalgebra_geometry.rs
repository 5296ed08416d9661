use nalgebra::*;

type V2 = Vector2<f64>;
type V3 = Vector3<f64>;
type P3 = Point3<f64>;
type Q = UnitQuaternion<f64>;
type R3 = Rotation3<f64>;
type R2 = Rotation2<f64>;
type U = UnitComplex<f64>;
type I3 = Isometry3<f64>;

#[test]
fn points() {
    all_same! {
        |p: P3, q: P3, v: V3| (p - q, p + v, p - v, -p, p * 2.0, 2.0 * p, p / 3.0, p.x, p[1], p.coords, p == q);
        |mut p: P3, v: V3| { p += v; p -= v * 2.0; p *= 2.0; p.y = 1.0; p[2] += 1.0 };
        |p: P3, q: P3| (distance(&p, &q), distance_squared(&p, &q), center(&p, &q), p.lerp(&q, 0.2), p.inf(&q), p.sup(&q), p.xz());
        |v: V3, m: Matrix3<f64>| (P3::new(v.z, 1.0, 2.0), P3::origin(), P3::from(v).to_homogeneous(), Point2::from_homogeneous(v), m * P3::from([v.x; 3]));
    }
}

#[test]
fn quaternions() {
    all_same! {
        |p: Quaternion<f64>, q: Quaternion<f64>| (p * q, p + q, p - q, -p, p * 2.0, p / 2.0, p.conjugate(), p.try_inverse(), p.lerp(&q, 0.2));
        |p: Quaternion<f64>| (p.norm(), p.dot(&p), p.normalize(), p.exp(), p.ln(), p.powf(0.3), p.imag(), p.scalar(), [p.i, p.k, p.w, p[1]], p.coords);
        |v: V3, x: f64| (Quaternion::new(x, v.x, v.y, v.z), Quaternion::from_parts(x, v), Quaternion::from_imag(v), Q::new_normalize(Quaternion::from_real(x)));
    }
}

macro_rules! spatial {
    ($rotation:ty) => {
        all_same! {
            |v: V3, axis: Unit<V3>| (<$rotation>::identity(), <$rotation>::new(v), <$rotation>::from_axis_angle(&axis, v.x), <$rotation>::from_euler_angles(v.x, v.y, v.z));
            |a: V3, b: V3| (<$rotation>::rotation_between(&a, &b), <$rotation>::scaled_rotation_between(&a, &b, 0.3));
            |a: V3, b: V3| (<$rotation>::face_towards(&a, &b), <$rotation>::look_at_rh(&a, &b), <$rotation>::look_at_lh(&a, &b));
            |a: $rotation, b: $rotation, v: V3| (a * b, a / b, a * v, a * P3::from(v), a * Unit::new_normalize(v), a.inverse(), a.inverse_transform_vector(&v));
            |a: $rotation| (a.angle(), a.axis(), a.scaled_axis(), a.axis_angle(), a.euler_angles(), a.powf(0.4), a.to_homogeneous());
            |mut a: $rotation, b: $rotation| { a *= b; a.inverse_mut(); (a.rotation_to(&b), a.angle_to(&b), a.slerp(&b, 0.3)) };
        }
    };
}

#[test]
fn unit_quaternions() {
    spatial!(Q);
    all_same! {
        |q: Q, r: R3| (q * r, r * q, q.to_rotation_matrix(), Q::from_rotation_matrix(&r), Q::from(r), Matrix3::from(q), Matrix4::from(q));
        |p: Q, q: Q, v: V3| (p.nlerp(&q, 0.3), p.ln(), p.w, p.coords, p.norm(), p.dot(&q), *p.quaternion(), p.append_axisangle_linearized(&v));
    }
}

#[test]
fn rotation_matrices() {
    spatial!(R3);
    all_same! {
        |r: R3, m: Matrix3<f64>| (r * m, m * r, r[(0, 2)], *r.matrix(), r.into_inner(), r.transpose(), R3::from_matrix_unchecked(m));
    }
}

macro_rules! planar {
    ($rotation:ty) => {
        all_same! {
            |a: V2, b: V2| (<$rotation>::identity(), <$rotation>::new(a.x), <$rotation>::rotation_between(&a, &b));
            |a: $rotation, b: $rotation, v: V2| (a * b, a / b, a * v, a.inverse(), a.angle(), a.angle_to(&b), a.powf(0.3), a.slerp(&b, 0.3), a.to_homogeneous());
        }
    };
}

#[test]
fn planar_rotations() {
    planar!(U);
    planar!(R2);
    all_same! {
        |u: U, r: R2| (u * r, r * u, u.re, u.sin_angle(), u.to_rotation_matrix(), U::from(r));
    }
}

#[test]
fn isometries() {
    all_same! {
        |a: V3, b: V3| (I3::new(a, b), I3::identity(), I3::translation(a.x, a.y, 1.0), I3::rotation(b), IsometryMatrix3::new(a, b), Isometry2::new(a.xy(), b.x));
        |a: I3, b: I3, p: P3| (a * b, a / b, a * p, a * p.coords, a.inverse(), a.inv_mul(&b), a.inverse_transform_point(&p), a.to_homogeneous(), a.lerp_slerp(&b, 0.3));
        |a: I3, q: Q, t: Translation3<f64>| (a * q, q * a, a * t, t * a, t * q, q * t, t * t.inverse(), t.y, I3::from_parts(t, q), a.rotation.angle());
        |mut a: I3, q: Q, p: P3| { a.append_rotation_mut(&q); a.append_translation_mut(&p.coords.into()); a.append_rotation_wrt_center_mut(&q); a.append_rotation_wrt_point_mut(&q, &p) };
        |a: Isometry2<f64>, b: IsometryMatrix2<f64>, p: Point2<f64>| (a * a, a * p, b * b.inverse() * p, b.to_homogeneous());
        |eye: P3, target: P3, up: V3| (I3::face_towards(&eye, &target, &up), I3::look_at_rh(&eye, &target, &up), I3::look_at_lh(&eye, &target, &up));
    }
}

#[test]
fn cameras_and_powers() {
    all_same! {
        |eye: Point3<f64>, target: Point3<f64>, up: Vector3<f64>| (Matrix4::look_at_rh(&eye, &target, &up), Matrix4::look_at_lh(&eye, &target, &up), Matrix4::face_towards(&eye, &target, &up));
        |aspect: f64, view: f64, near: f64, far: f64| Matrix4::new_perspective(aspect, view, near, far);
        |a: Matrix2<f64>, exponent: u32| a.pow(exponent % 7);
    }
}
