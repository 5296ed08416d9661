//! Sorts of a million elements, beside rayon's. Both times include a copy of the input.

use forall::Result;
use forall::prelude::*;
use rayon::prelude::*;

use crate::compare;

#[kernel]
fn sort_u32(keys: &mut [u32]) {
    keys.sort();
}

#[kernel]
fn sort_u64(keys: &mut [u64]) {
    keys.sort();
}

#[kernel]
fn sort_floats(keys: &mut [f64]) {
    keys.sort_by(f64::total_cmp);
}

#[kernel]
fn sort_pairs(pairs: &mut [(u32, u32)]) {
    pairs.sort_by_key(|pair| pair.0);
}

fn race<T: Clone + PartialEq>(
    name: &str,
    mut make: impl FnMut() -> T,
    own: fn(&mut [T]) -> Result<()>,
    peer: fn(&mut [T]),
) -> Result<()> {
    let input: Vec<T> = (0..1_000_000).map(|_| make()).collect();
    let mut outputs = [input.clone(), input.clone()];
    compare(name, "rayon's par_sort", |is_measured| {
        let output = &mut outputs[usize::from(is_measured)];
        output.clone_from(&input);
        if is_measured {
            own(output)?
        } else {
            peer(output)
        }
        Ok(())
    })?;
    assert!(outputs[0] == outputs[1]);
    Ok(())
}

pub fn measure() -> Result<()> {
    let mut rng = Rng::new(1, 0);
    race("sort of u32", || rng.next_u32(), |keys| sort_u32::run(keys), |keys| keys.par_sort())?;
    race("sort of u64", || rng.next_u64(), |keys| sort_u64::run(keys), |keys| keys.par_sort())?;
    race(
        "sort of f64",
        || rng.normal(),
        |keys| sort_floats::run(keys),
        |keys| keys.par_sort_by(f64::total_cmp),
    )?;
    let pair = || (rng.next_u32() % 50_000, rng.next_u32());
    race(
        "sort of pairs by key",
        pair,
        |pairs| sort_pairs::run(pairs),
        |pairs| pairs.par_sort_by_key(|pair| pair.0),
    )?;
    let mut next = 0;
    let nearly = || {
        next += 1;
        next + rng.next_u32() % 64
    };
    race("sort of nearly sorted u32", nearly, |keys| sort_u32::run(keys), |keys| keys.par_sort())
}
