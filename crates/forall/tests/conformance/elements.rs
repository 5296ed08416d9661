//! Elements of slices and vectors that hold texts, ranges, or enums with containers.

use std::ops::Range;

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::assert_refused;

#[derive(Clone, Debug, Value)]
struct Species {
    flag: bool,
    name: &'static str,
    span: Range<u32>,
    aliases: [Option<&'static str>; 2],
    charge: i16,
}

fn species() -> Vec<Species> {
    let names = ["ion", "", "a name of more than sixteen bytes", "électron", "ion"];
    let each = |(k, name): (usize, &&'static str)| Species {
        flag: k % 2 == 0,
        name,
        span: k as u32..2 * k as u32,
        aliases: [None, names.get(k + 1).copied()],
        charge: k as i16 - 2,
    };
    names.iter().enumerate().map(each).collect()
}

#[kernel]
fn tally(all: &mut [Species], table: &[i32], sought: &str) -> i32 {
    let mut total = 0;
    for each in forall(&mut *all) {
        if each.name == sought || each.aliases[1] == Some(sought) {
            each.charge *= 3;
            each.aliases[0] = Some("found");
        }
        for k in each.span.clone() {
            total += table[k as usize];
        }
        each.span.end += 1;
    }
    all.swap(0, 2);
    all[1].name = all[3].name;
    total
}

#[kernel]
fn positive(all: &[Species]) -> (Vec<&'static str>, Vec<Species>) {
    let names = all.iter().filter(|each| each.charge >= 0).map(|each| each.name).collect();
    let mut sorted = all.to_vec();
    sorted.sort_by_key(|each| (each.flag, -each.charge));
    (names, sorted)
}

#[kernel]
fn check_charges(all: &[Species]) {
    for each in forall(all) {
        assert!(each.charge < 1, "{} has {}", each.name, each.charge);
    }
}

fn elements_hold_texts_and_ranges(device: &Device) {
    let table = [1, 2, 4, 8, 16, 32, 64, 128];
    for sought in ["ion", "", "a name of more than sixteen bytes", "none"] {
        agree!(device, tally(&mut all, &table, sought), all = species());
    }
    agree!(device, positive(&species()));
    agree!(device, positive(&[]));
    both_panic!(device, check_charges(&species()));
}

#[derive(Clone, Debug, PartialEq, Value)]
enum Gate {
    Basic(u8),
    And(Vec<u32>),
    Vote { least: usize, inputs: Vec<u32>, label: String },
    Groups(Vec<Option<Vec<u32>>>),
    Off,
}

fn gates() -> Vec<Gate> {
    vec![
        Gate::And(vec![3, 1, 4]),
        Gate::Basic(7),
        Gate::Vote { least: 2, inputs: vec![1, 5, 9, 2], label: "most".to_owned() },
        Gate::Groups(vec![None, Some(vec![6, 5]), Some(vec![])]),
        Gate::Off,
        Gate::And(vec![]),
    ]
}

#[kernel]
fn weight(gate: &Gate) -> u32 {
    match gate {
        Gate::Basic(own) => *own as u32,
        Gate::And(inputs) => inputs.iter().product(),
        Gate::Vote { least, inputs, label } => inputs[*least] + label.len() as u32,
        Gate::Groups(groups) => groups.iter().flatten().flatten().sum(),
        Gate::Off => 0,
    }
}

#[kernel]
fn weights(gates: &[Gate]) -> Vec<u32> {
    forall(gates).map(weight).collect()
}

#[kernel]
fn doubled(gates: &mut [Gate]) {
    for gate in forall(gates) {
        if let Gate::And(inputs) | Gate::Vote { inputs, .. } = gate {
            inputs.iter_mut().for_each(|input| *input *= 2);
        }
    }
}

/// Each step leaves descriptors behind in variants that an element is not, and a later one writes to those.
#[kernel]
fn rewired(gates: &mut Vec<Gate>, steps: usize) -> Option<Gate> {
    for step in 0..steps {
        let at = step * 5 % gates.len();
        match step % 6 {
            0 => gates.swap(at, 0),
            1 => gates[at] = Gate::And(vec![step as u32; step % 4]),
            2 => gates.insert(at, gates[0].clone()),
            3 => gates.sort_by_key(|gate| weight(gate) % 7),
            4 => match &mut gates[at] {
                Gate::And(inputs) => inputs.push(2),
                other => *other = Gate::Groups(vec![Some(vec![step as u32]), None]),
            },
            _ => {
                gates.remove(at);
            }
        }
    }
    gates.retain(|gate| *gate != Gate::Off);
    gates.pop()
}

#[kernel]
fn divisors(numbers: &[u32]) -> Vec<Result<Vec<u32>, &'static str>> {
    let of =
        |&n: &u32| if n == 0 { Err("zero") } else { Ok((1..=n).filter(|d| n % d == 0).collect()) };
    forall(numbers).map(of).collect()
}

fn elements_hold_enums_with_containers(device: &Device) {
    agree!(device, weights(&gates()));
    agree!(device, doubled(&mut all), all = gates());
    for steps in [0, 1, 5, 11, 40] {
        agree!(device, rewired(&mut all, steps), all = gates());
    }
    agree!(device, divisors(&[6, 0, 1, 12]));
}

#[kernel]
fn first_lengths(rows: &[&[i32]]) -> usize {
    rows[0].len()
}

fn references_are_no_elements(device: &Device) {
    let outcome = first_lengths::call(&[&[1]]).on(device).run();
    assert_refused(
        outcome,
        ErrorKind::Unsupported,
        &["reference", "an index or a copy", "elements.rs"],
    );
}

cases! {
    elements_hold_texts_and_ranges,
    elements_hold_enums_with_containers,
    references_are_no_elements,
}
