//! LLVM ends the process on what it cannot select, so try the targets that this machine is not.

use forall_cpu::{Cpu, Isa, Listing};
use forall_ir::passes;
use forall_llvm::Machine;

use crate::generate::Purpose;
use crate::outcome::describe_fault;
use crate::{for_each_program, seeds};

/// The first x86-64 processors alone lack `cx16`, without which 128-bit atomics need a library.
const TARGETS: [(Isa, &str, &str, &str); 5] = [
    (Isa::AVX512, "x86_64-unknown-linux-gnu", "skylake-avx512", ""),
    (Isa::SSE2, "x86_64-unknown-linux-gnu", "x86-64", "+cx16"),
    (Isa::NEON, "aarch64-unknown-linux-gnu", "generic", ""),
    (Isa::NEON, "arm64-apple-darwin24", "apple-m1", ""),
    (Isa::AVX2, Machine::WINDOWS_TRIPLE, "haswell", ""),
];

/// The list is private to its crate.
const HELPERS: &str = include_str!("../../../forall-llvm/src/helpers.rs");

/// The functions that the listing names in calls, or takes the address of to call.
fn callees(listing: &str) -> impl Iterator<Item = &str> {
    listing.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        let is_call = matches!(words.next()?, "call" | "callq" | "jmp" | "bl" | "b");
        let operand = line.split_whitespace().find(|word| word.contains("@GOTPCREL"));
        let operand = operand.or(words.next().filter(|_| is_call))?.trim_start_matches('*');
        let name = operand.split('@').next()?;
        name.starts_with(|first: char| first.is_alphabetic() || first == '_').then_some(name)
    })
}

#[test]
fn programs_compile_for_other_targets() {
    let (_, helpers) = HELPERS.split_once("helpers! {").expect("the list of helpers");
    let helpers: Vec<&str> = helpers.split_whitespace().collect();
    for_each_program(seeds(4), Purpose::Values, |program, _| {
        let function = passes::prepare(&program.function).map_err(|f| describe_fault(&f))?;
        for (isa, triple, cpu, features) in TARGETS {
            let machine =
                Machine { triple: triple.into(), cpu: cpu.into(), features: features.into() };
            let listing = Cpu { isa, eager: true }
                .listing(function.clone(), Listing::Assembly, Some(&machine))
                .map_err(|fault| format!("{isa}: {}", describe_fault(&fault)))?;
            let is_known = |name: &&str| {
                let is_probe = *name == "__chkstk" && triple == Machine::WINDOWS_TRIPLE;
                helpers.contains(name) || name.starts_with("forall_") || is_probe
            };
            // In Mach-O, an underscore tells a function from a label.
            let prefix = if triple.contains("apple") { "_" } else { "" };
            let mut names = callees(&listing).filter_map(|name| name.strip_prefix(prefix));
            if let Some(name) = names.find(|name| !is_known(name)) {
                return Err(format!("{triple}: the JIT would not find `{name}`"));
            }
        }
        Ok(())
    });
}
