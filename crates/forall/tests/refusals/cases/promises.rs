#![forbid(unsafe_code)]

use forall::prelude::*;

#[kernel(unsafe(no_races))]
fn forbidden() {}

fn main() {}
