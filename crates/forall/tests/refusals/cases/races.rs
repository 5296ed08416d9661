use forall::prelude::*;

#[kernel(no_races)]
fn not_unsafe() {}

#[kernel(unsafe(no_checks))]
fn unknown() {}

fn main() {}
