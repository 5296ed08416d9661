use forall::prelude::*;

#[kernel(fastmath)]
fn bad_option() {}

#[kernel]
async fn asynchronous() {}

#[kernel]
unsafe fn not_safe() {}

#[kernel]
const NOT_A_FUNCTION: u32 = 1;

#[kernel]
fn takes_a_box(_name: Box<u8>) {}

#[kernel]
trait Div {}

#[kernel]
trait Norm {}

#[kernel]
impl Norm for [f32] {}

fn main() {
    takes_a_box::run(Box::new(0)).unwrap();
}
