use forall::prelude::*;

#[kernel]
fn copy(to: &mut [f32], from: &[f32]) {
    for i in forall(0..to.len()) {
        to[i] = from[i];
    }
}

fn main() {
    let (mut a, mut b) = ([0.0; 4], [1.0; 4]);
    copy::run(&mut a, &a).unwrap();

    let call = copy::call(&mut a, &b);
    b[0] = 2.0;
    call.run().unwrap();
    assert_eq!(a, b);
}
