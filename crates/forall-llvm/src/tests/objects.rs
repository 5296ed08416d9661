//! Objects for every system, whichever this one is, must need no symbol but those that the JIT supplies.

use std::collections::BTreeSet;

use object::{BinaryFormat, Object, ObjectSymbol};

use super::functions::{CALLBACK, NUMBERS, arithmetic, atomics, fills, halves, large_frame};
use crate::helpers::{STACK_PROBE, on_every_system};
use crate::jit::NAMELESS;
use crate::{Effort, Machine};

/// The names of the functions that the objects call and that are no helpers on every system.
fn further_callees(triple: &str, cpu: &str, format: BinaryFormat) -> BTreeSet<String> {
    let is_x86 = triple.starts_with("x86_64");
    // The first x86-64 processors alone lack `cx16`, without which 128-bit atomics need a library.
    let features = if is_x86 { "+cx16" } else { "" };
    let machine = Machine { triple: triple.into(), cpu: cpu.into(), features: features.into() };

    // A host program is scalar and quick, and a task has vectors and passes.
    let mut functions = Vec::new();
    for (lanes, effort) in [(1, Effort::Quick), (2, Effort::Full)] {
        let arithmetic = NUMBERS.map(|scalar| arithmetic(scalar, lanes));
        let halves = (!is_x86).then(|| halves(lanes));
        let all = [atomics(), fills(), large_frame()].into_iter().chain(arithmetic).chain(halves);
        functions.extend(all.map(|function| (function, effort)));
    }

    let prefix = if format == BinaryFormat::MachO { "_" } else { "" };
    let mut callees = BTreeSet::new();
    for (function, effort) in functions {
        let bytes = super::object(&function, &machine, effort);
        let file = object::File::parse(&*bytes).unwrap();
        assert_eq!(file.format(), format);
        let mut exports = Vec::new();
        for symbol in file.symbols().filter(ObjectSymbol::is_global) {
            let name = symbol.name().unwrap().strip_prefix(prefix).unwrap().to_owned();
            if symbol.is_undefined() {
                callees.insert(name);
            } else {
                exports.push(name);
            }
        }
        // All objects share one namespace, and each may be unloaded alone.
        assert_eq!(exports, [NAMELESS]);
    }
    assert!(callees.contains("fmod") && callees.contains("__divti3"), "{callees:?}");
    let helpers = on_every_system();
    callees.retain(|name| !helpers.iter().any(|helper| helper.name == name));
    callees
}

#[test]
fn linux_needs_only_the_helpers() {
    for (triple, cpu) in
        [("x86_64-unknown-linux-gnu", "x86-64"), ("aarch64-unknown-linux-gnu", "generic")]
    {
        assert_eq!(further_callees(triple, cpu, BinaryFormat::Elf), [CALLBACK.to_owned()].into());
    }
}

#[test]
fn macos_needs_only_the_helpers() {
    for (triple, cpu) in [("arm64-apple-darwin24", "apple-m1"), ("x86_64-apple-darwin24", "x86-64")]
    {
        assert_eq!(further_callees(triple, cpu, BinaryFormat::MachO), [CALLBACK.to_owned()].into());
    }
}

#[test]
fn windows_needs_its_stack_probe_too() {
    let callees = further_callees(Machine::WINDOWS_TRIPLE, "x86-64", BinaryFormat::Elf);
    assert_eq!(callees, [CALLBACK, STACK_PROBE].map(str::to_owned).into());
}
