//! Keeps the listings in ARCHITECTURE.md true. `FORALL_REFRESH=1` writes them anew.

use std::path::Path;

use forall_cpu::{Cpu, Isa};
use forall_ir::{Function, Op};

use crate::prelude::*;

#[kernel]
fn total(x: &[f32], n: usize) -> f32 {
    let mut sum = 0.0;
    for i in forall(0..n) {
        sum += x[i];
    }
    sum
}

/// The first serial loop in a function's text, without its indentation.
fn first_loop(function: &Function) -> String {
    assert!(function.body.any(&|inst| matches!(inst.op, Op::For { .. })));
    let text = format!("{function:#}");
    let lines: Vec<&str> = text.lines().skip_while(|line| !line.contains(" for ")).collect();
    let indent = lines[0].len() - lines[0].trim_start().len();
    let end = lines.iter().position(|line| &line[indent..] == "}").unwrap();
    lines[..=end].iter().map(|line| &line[indent..]).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_listings_are_real() {
    let program = total::call(&[], 0).program;
    let entry = program.lowered(None).unwrap();
    let prepared = program.prepare(&entry).unwrap();
    let (planned, tasks) = Cpu::new(Isa::SSE2).stages(prepared.clone()).unwrap();
    let listings = [
        ("lowered", format!("{:#}", entry.function)),
        ("prepared", format!("{prepared:#}")),
        ("planned", format!("{planned:#}")),
        ("vectorized", first_loop(&tasks[0])),
    ];

    let path = Path::new("../../ARCHITECTURE.md");
    let old = std::fs::read_to_string(path).unwrap();
    let new = listings.iter().fold(old.clone(), |text, (stage, listing)| {
        let opening = format!("<!-- {stage} -->\n```text\n");
        let (before, rest) = text.split_once(&opening).unwrap();
        format!("{before}{opening}{}\n{}", listing.trim_end(), &rest[rest.find("```").unwrap()..])
    });
    assert!(filetest::is_current(path, &old, &new), "see what differs with FORALL_REFRESH=1");
}
