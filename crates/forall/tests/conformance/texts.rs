//! `&str`, which a kernel compares, shows and hands back.

use std::sync::Mutex;

use forall::prelude::*;

const LONG: &str = "a text that is too long to be its own digest";

#[kernel]
fn classify(kinds: &mut [u32], a: &str, b: &str) {
    for i in forall(0..kinds.len()) {
        let own = [a, b, "", "ab"][i % 4];
        kinds[i] = u32::from(own == a) + 2 * u32::from(own != LONG);
        kinds[i] += match own {
            "" => 10,
            "ab" => 20,
            _ => 30,
        };
    }
}

fn texts_are_equal_if_their_bytes_are(device: &Device) {
    let other = LONG.replace("digest", "digesT");
    let texts = ["", "\0", "ab", "ab\0", &LONG[..16], &LONG[..17], LONG, &other];
    for a in texts {
        for b in texts.map(String::from) {
            agree!(device, classify(&mut kinds, a, &b), kinds = [0; 5]);
        }
    }
}

#[derive(Clone, Copy, Debug, Value)]
struct Label<'a> {
    text: &'a str,
    note: Option<&'a str>,
}

#[kernel(host)]
fn last_word(text: &str) -> &str {
    text.rsplit(' ').next().unwrap()
}

#[kernel]
fn pick<'a>(label: Label<'a>) -> (&'a str, bool) {
    let word = last_word(label.note.unwrap_or(label.text));
    (word, word == "digest")
}

#[kernel]
fn complain(x: &[u32], all: [&str; 12], why: &str) {
    for i in forall(0..x.len()) {
        assert!(x[i] != 1, "{} of {all:?}", all[i]);
        x[i].checked_sub(1).expect(why);
    }
}

fn texts_come_back_as_they_went_in(device: &Device) {
    let text = String::from(LONG);
    for note in [None, Some(""), Some("a note")] {
        agree!(device, pick(Label { text: &text, note }));
    }
    let (word, _) = pick::call(Label { text: &text, note: None }).on(device).run().unwrap();
    assert!(std::ptr::eq(word, last_word(&text)));
    let all = std::array::from_fn(|k| &text[k..]);
    both_panic!(device, complain(&[2, 2, 1], all, "no"));
    both_panic!(device, complain(&[2, 0], all, &text));
}

static SEEN: Mutex<Vec<&str>> = Mutex::new(Vec::new());

#[kernel(host)]
fn rate(unit: &'static str, step: usize) -> f32 {
    SEEN.lock().unwrap().push(unit);
    (unit.len() + step) as f32
}

#[kernel(host)]
fn share(name: &str, step: usize) -> f32 {
    (name.matches('a').count() + step) as f32
}

#[kernel]
fn grown(mut x: f32, unit: &'static str, name: (&str,)) -> f32 {
    for step in forall::checkpointed(0..4, 2) {
        x *= rate(unit, step) + share(name.0, step);
    }
    x
}

fn a_tape_outlives_its_texts(device: &Device) {
    let (mut name, mut slope) = (String::from("banana"), 0.0);
    let record = grown::diff(wrt(1.0, &mut slope), "metre", (&*name,)).record();
    let (value, tape) = record.on(device).run().unwrap();
    name.make_ascii_uppercase();
    let reverse = grown::diff(wrt(1.0, &mut slope), "", (&*name,)).reverse(tape, 1.0);
    reverse.on(device).run().unwrap();
    assert_eq!([value, slope], [grown(1.0, "metre", ("banana",)); 2]);
    assert!(SEEN.lock().unwrap().iter().all(|&unit| unit == "metre"));
}

cases!(
    texts_are_equal_if_their_bytes_are,
    texts_come_back_as_they_went_in,
    a_tape_outlives_its_texts
);
