//! `String`, and the bytes of a `&str`.

use std::collections::HashMap;

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::assert_refused;

#[derive(Clone, Debug, Value)]
struct Body {
    name: String,
    mass: i32,
}

fn bodies() -> Vec<Body> {
    ["Sun", "", "a rather long name of a moon", "Gäa", "Sun"]
        .iter()
        .zip(1..)
        .map(|(name, mass)| Body { name: name.to_string(), mass })
        .collect()
}

#[kernel]
fn vowels(text: &str) -> usize {
    text.bytes().filter(|byte| matches!(byte, b'a' | b'e' | b'o' | b'u')).count() + text.len()
}

#[kernel]
fn weigh(bodies: &mut [Body], sought: &str) -> (Option<Body>, usize, usize) {
    for body in forall(&mut *bodies) {
        body.mass += match body.name.as_str() {
            "Sun" => 100,
            name if name == sought => vowels(sought) as i32,
            _ => vowels(&body.name) as i32,
        };
    }
    bodies[1].name = bodies[2].name.clone();
    bodies[3].name = sought.to_owned();
    let mut counts = HashMap::new();
    bodies.iter().for_each(|body| *counts.entry(body.name.clone()).or_insert(0) += 1);
    (bodies.iter().max_by_key(|body| body.mass).cloned(), counts["Sun"], counts.len())
}

fn words(text: &str) -> usize {
    text.split(' ').count()
}

#[kernel]
fn inverse(body: &Body, title: &mut String) -> Result<i32, String> {
    *title = body.name.to_uppercase();
    match body.mass {
        1 => Err("too light".to_string()),
        2 => Err(format!("mass {:>3} is {}", body.mass, "even")),
        3 => Err(if words(&body.name) > 2 { String::from("long") } else { "short".into() }),
        _ => Ok(60 / body.mass),
    }
}

#[kernel]
fn trimmed(body: &Body) -> usize {
    body.name.trim().len()
}

fn as_text(bytes: &[u8; 2]) -> &str {
    str::from_utf8(bytes).unwrap()
}

#[kernel]
fn symbol(bytes: &[u8; 2]) -> &str {
    as_text(bytes)
}

#[kernel]
fn complement(base: char) -> char {
    match base {
        'A' => 'T',
        'T' | 'U' => 'A',
        'a'..='z' => (base as u8 - 32) as char,
        '€' | '🦀' => base,
        _ => panic!("no base: {base:?}"),
    }
}

#[kernel]
fn strand(text: &str, marks: &mut [char]) -> (Vec<(usize, char)>, Option<char>, u32, u8) {
    for mark in forall(marks) {
        *mark = if *mark < 'b' {
            complement(*mark)
        } else {
            char::from_u32(*mark as u32 + 1).unwrap_or('?')
        };
    }
    let pairs = text.char_indices().rev().map(|(at, base)| (at, complement(base))).collect();
    (pairs, text.chars().max(), text.chars().map(|base| base as u32).sum(), b"ACGT"[text.len() % 4])
}

fn characters_are_values(device: &Device) {
    let marks = ['A', 'a', 'é', '\u{D7FF}', char::MAX];
    for text in ["", "ATU", "a€T🦀z"] {
        agree!(device, strand(text, &mut all), all = marks);
    }
    both_panic!(device, strand("Aé", &mut all), all = marks);
}

fn strings_are_fields_keys_and_errors(device: &Device) {
    for sought in ["Gäa", "a rather long name of a moon", ""] {
        agree!(device, weigh(&mut all, sought), all = bodies());
    }
    for body in bodies() {
        agree!(device, inverse(&body, &mut title), title = "none".to_owned());
    }
    assert_refused(
        trimmed::call(&bodies()[0]).on(device).run(),
        ErrorKind::Unsupported,
        &["`trim`", "return a `String`"],
    );
    assert_refused(
        symbol::call(b"He").on(device).run(),
        ErrorKind::Unsupported,
        &["as_text", "return a `String`"],
    );
}

cases! { characters_are_values, strings_are_fields_keys_and_errors }
