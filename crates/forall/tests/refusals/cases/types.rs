use forall::prelude::*;

#[derive(Value)]
struct Named {
    name: std::path::PathBuf,
}

#[derive(Value)]
#[repr(C, packed)]
struct Packed(u8, f32);

struct Plain {
    x: f32,
}

#[kernel]
fn builds_a_struct_that_is_no_value(x: f32) -> f32 {
    Plain { x }.x
}

#[kernel]
trait Scheme {
    fn order(&self) -> u32;
}

impl Scheme for Plain {
    fn order(&self) -> u32 {
        1
    }
}

#[kernel]
fn converts_an_error(x: Result<u8, u8>) -> Result<u8, u32> {
    Ok(x? + 1)
}

#[overlay(converts_an_error, on = "abacus")]
fn elsewhere(_: Result<u8, u8>) -> Result<u8, u32> {
    Ok(0)
}

#[derive(Value)]
struct Guard(u8);

impl Drop for Guard {
    fn drop(&mut self) {}
}

#[derive(Value)]
struct Metres(f32);

impl std::ops::Deref for Metres {
    type Target = f32;

    fn deref(&self) -> &f32 {
        &self.0
    }
}

fn main() {}
