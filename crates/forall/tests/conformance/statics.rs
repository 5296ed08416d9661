//! Large constants, which lowering passes on as bytes and not value by value.

use forall::prelude::*;

const LEN: usize = 5000;

#[derive(Clone, Copy, Debug, Value)]
struct Sample {
    weight: f32,
    is_known: bool,
    counts: [u16; 2],
}

#[derive(Clone, Copy, Debug, Value)]
enum Rule {
    Skip,
    Scale(u8),
    Shift { by: i32 },
}

macro_rules! table {
    ($name:ident: $ty:ty = |$k:ident| $entry:expr) => {
        static $name: [$ty; LEN] = {
            const fn entry($k: usize) -> $ty {
                $entry
            }
            let mut table = [entry(0); LEN];
            let mut k = 0;
            while k < LEN {
                table[k] = entry(k);
                k += 1;
            }
            table
        };
    };
}

table!(SAMPLES: Sample = |k| Sample { weight: k as f32, is_known: k % 3 == 0, counts: [k as u16, 7] });
table!(RULES: Rule = |k| [Rule::Skip, Rule::Scale(k as u8), Rule::Shift { by: -(k as i32) }][k % 3]);
table!(PAIRS: [u32; 2] = |k| [k as u32, !(k as u32)]);
static SLICE: &[[u32; 2]] = &PAIRS;

#[kernel]
fn look_up(out: &mut [(f32, i32, u32)], at: &[usize]) -> (Sample, u32) {
    for i in forall(0..out.len()) {
        let sample = SAMPLES[at[i]];
        let count = i32::from(sample.counts[i % 2]);
        let ruled = match RULES[at[i]] {
            Rule::Skip => count,
            Rule::Scale(factor) => count * i32::from(factor),
            Rule::Shift { by } => count + by,
        };
        out[i] = (if sample.is_known { sample.weight } else { -1.0 }, ruled, SLICE[at[i]][i % 2]);
    }
    (SAMPLES[LEN - 1], PAIRS[17][1] ^ SLICE.len() as u32)
}

fn entries_of_every_shape(device: &Device) {
    let at: Vec<usize> = (0..70).map(|k| k * 71).chain([LEN - 1]).collect();
    agree!(device, look_up(&mut out, &at), out = vec![(0.0, 0, 0); at.len()]);
    both_panic!(device, look_up(&mut out, &[LEN]), out = [(0.0, 0, 0)]);
}

cases! { entries_of_every_shape }
