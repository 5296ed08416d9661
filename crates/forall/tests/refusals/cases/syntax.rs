use forall::prelude::*;

#[kernel]
fn unsafe_block(x: &f32) -> f32 {
    unsafe { std::ptr::read(x) }
}

#[kernel]
fn async_block() {
    let _future = async { 1 };
}

#[kernel]
fn raw_pointer(x: f32) {
    let _pointer = &raw const x;
}

#[kernel]
fn c_string() {
    let _ = c"x";
}

#[kernel]
fn configured(x: &mut f32) {
    #[cfg(unix)]
    let _step = 1.0;
    *x += 1.0;
}

#[kernel]
fn other_macros(x: f32) {
    dbg!(x);
}

fn main() {
    // A refused kernel causes no further errors where it is used.
    c_string::run().unwrap();
}
