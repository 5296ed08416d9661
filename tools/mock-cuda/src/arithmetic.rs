//! What each instruction computes, as the PTX manual has it. Approximate ones are exact here.

use std::cmp::Ordering;

use half::f16;

use crate::memory::Space;

pub type Formula = Box<dyn Fn([u64; 4]) -> u64 + Send + Sync>;

#[derive(Clone, Copy)]
pub struct Ty {
    /// `b`, `u`, `s` or `f`.
    kind: u8,
    pub bits: u32,
}

impl Ty {
    pub fn parse(word: &str) -> Option<Self> {
        if word == "pred" {
            return Some(Self { kind: b'b', bits: 1 });
        }
        let (kind, bits) = (*word.as_bytes().first()?, word.get(1..)?.parse().ok()?);
        (b"busf".contains(&kind) && [8, 16, 32, 64].contains(&bits)).then_some(Self { kind, bits })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    pub fn unsigned(self, cell: u64) -> u64 {
        cell & u64::MAX >> (64 - self.bits)
    }

    pub fn integer(self, cell: u64) -> i128 {
        let unused = 64 - self.bits;
        if self.kind == b's' {
            ((cell << unused) as i64 >> unused).into()
        } else {
            self.unsigned(cell).into()
        }
    }

    fn float(self, cell: u64) -> f64 {
        if self.bits == 32 { f32::from_bits(cell as u32).into() } else { f64::from_bits(cell) }
    }

    /// Rounding twice is harmless for one of the basic operations on `f32`s.
    fn float_bits(self, value: f64) -> u64 {
        if self.bits == 32 { (value as f32).to_bits().into() } else { value.to_bits() }
    }
}

fn boxed(formula: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Option<Formula> {
    Some(Box::new(formula))
}

/// The bits of an `f32`, with zero for a subnormal number.
pub fn flushed(bits: u64) -> u64 {
    if f32::from_bits(bits as u32).is_subnormal() { bits & 1 << 31 } else { bits }
}

/// `words` are the parts of an opcode.
pub fn formula(words: &[&str]) -> Option<Formula> {
    let space = words.iter().find_map(|word| Space::parse(word));
    if words[0] == "isspacep" {
        return boxed(move |[a, ..]| u64::from(Some(Space::of(a).0) == space));
    }
    let (last, modifiers) = words[1..].split_last()?;
    let ty = Ty::parse(last)?;
    match (words[0], modifiers) {
        ("mov", []) => boxed(move |[a, ..]| ty.unsigned(a)),
        ("selp", []) => boxed(|[a, b, c, _]| if c & 1 == 1 { a } else { b }),
        ("cvta", ["to", _]) => {
            space.and_then(|space| boxed(move |[a, ..]| a.wrapping_sub(space.window())))
        }
        ("cvta", [_]) => {
            space.and_then(|space| boxed(move |[a, ..]| a.wrapping_add(space.window())))
        }
        // A card has a NaN of its own for both.
        ("cvt", ["f32"]) if *last == "f16" => boxed(|[a, ..]| match f16::from_bits(a as u16) {
            half if half.is_nan() => 0x7fff_ffff,
            half => half.to_f32().to_bits().into(),
        }),
        ("cvt", ["rn", "f16"]) if *last == "f32" => {
            boxed(|[a, ..]| match f32::from_bits(a as u32) {
                single if single.is_nan() => 0x7fff,
                single => f16::from_f32(single).to_bits().into(),
            })
        }
        ("cvt", [rounding @ .., to]) => conversion(rounding, Ty::parse(to)?, ty),
        ("setp", [test] | [test, "ftz"]) => comparison(test, ty),
        (name, [.., "sat"]) if ty.kind == b'f' => {
            let exact = on_floats(name, ty)?;
            // A NaN becomes 0.
            let held = |x: f64| if x > 0.0 { x.min(1.0) } else { 0.0 };
            boxed(move |cells| ty.float_bits(held(ty.float(exact(cells)))))
        }
        (name, [.., "ftz"]) if ty.bits == 32 => {
            let exact = on_floats(name, ty)?;
            boxed(move |cells| flushed(exact(cells.map(flushed))))
        }
        (name, _) if ty.kind == b'f' => on_floats(name, ty),
        (name, _) => on_integers(name, modifiers, ty).or_else(|| on_bits(name, modifiers, ty)),
    }
}

fn comparison(test: &str, ty: Ty) -> Option<Formula> {
    use Ordering::{Equal, Greater, Less};
    let (test, if_unordered) =
        test.strip_suffix('u').map_or((test, test == "nan"), |test| (test, true));
    let orders: &[Ordering] = match test {
        "eq" => &[Equal],
        "ne" => &[Less, Greater],
        "lt" | "lo" => &[Less],
        "le" | "ls" => &[Less, Equal],
        "gt" | "hi" => &[Greater],
        "ge" | "hs" => &[Greater, Equal],
        "num" => &[Less, Equal, Greater],
        "nan" => &[],
        _ => return None,
    };
    boxed(move |[a, b, ..]| {
        let order = if ty.kind == b'f' {
            ty.float(a).partial_cmp(&ty.float(b))
        } else {
            Some(ty.integer(a).cmp(&ty.integer(b)))
        };
        order.map_or(if_unordered, |order| orders.contains(&order)).into()
    })
}

fn conversion(rounding: &[&str], to: Ty, from: Ty) -> Option<Formula> {
    let round = match rounding {
        [] | ["rn"] => std::convert::identity,
        ["rzi", ..] => f64::trunc,
        ["rni", ..] => f64::round_ties_even,
        ["rmi", ..] => f64::floor,
        ["rpi", ..] => f64::ceil,
        _ => return None,
    };
    let top = 1_u64 << (to.bits - 1);
    let (least, most) =
        if to.kind == b's' { (to.integer(top), to.integer(top - 1)) } else { (0, to.integer(!0)) };
    boxed(move |[a, ..]| match (from.kind, to.kind) {
        (b'f', b'f') => to.float_bits(round(from.float(a))),
        (b'f', _) if from.float(a).is_nan() && from.bits.max(to.bits) == 64 => top,
        (b'f', _) => (round(from.float(a)) as i128).clamp(least, most) as u64,
        (_, b'f') if to.bits == 32 => (from.integer(a) as f32).to_bits().into(),
        (_, b'f') => (from.integer(a) as f64).to_bits(),
        _ => to.integer(from.integer(a) as u64) as u64,
    })
}

fn on_floats(name: &str, ty: Ty) -> Option<Formula> {
    let op: fn(f64, f64) -> f64 = match name {
        "fma" if ty.bits == 32 => {
            return boxed(|cells| {
                let [a, b, c, _] = cells.map(|cell| f32::from_bits(cell as u32));
                a.mul_add(b, c).to_bits().into()
            });
        }
        "fma" => {
            return boxed(move |[a, b, c, _]| {
                ty.float(a).mul_add(ty.float(b), ty.float(c)).to_bits()
            });
        }
        "add" => |a, b| a + b,
        "sub" => |a, b| a - b,
        "mul" => |a, b| a * b,
        "div" => |a, b| a / b,
        "min" => f64::min,
        "max" => f64::max,
        "copysign" => |a, b| b.copysign(a),
        "neg" => |a, _| -a,
        "abs" => |a, _| a.abs(),
        "sqrt" => |a, _| a.sqrt(),
        "rcp" => |a, _| a.recip(),
        "rsqrt" => |a, _| a.sqrt().recip(),
        "ex2" => |a, _| a.exp2(),
        "lg2" => |a, _| a.log2(),
        _ => return None,
    };
    boxed(move |[a, b, ..]| ty.float_bits(op(ty.float(a), ty.float(b))))
}

fn on_integers(name: &str, modifiers: &[&str], ty: Ty) -> Option<Formula> {
    let op: fn(i128, i128) -> i128 = match (name, modifiers) {
        ("mul" | "mad", [part]) => {
            let shift = if *part == "hi" { ty.bits } else { 0 };
            return boxed(move |[a, b, c, _]| {
                ((ty.integer(a).wrapping_mul(ty.integer(b)) >> shift) as u64).wrapping_add(c)
            });
        }
        ("sad", []) => {
            return boxed(move |[a, b, c, _]| {
                (ty.integer(a).abs_diff(ty.integer(b)) as u64).wrapping_add(c)
            });
        }
        ("add", []) => |a, b| a + b,
        ("sub", []) => |a, b| a - b,
        ("div", []) => |a, b| a.checked_div(b).unwrap_or(-1),
        ("rem", []) => |a, b| a.checked_rem(b).unwrap_or(-1),
        ("min", []) => i128::min,
        ("max", []) => i128::max,
        // The real assembler gets `abs` and `neg.s16` of `MIN` wrong, so no test may pass with them.
        ("neg", []) if ty.bits > 16 => |a, _| -a,
        ("and", []) => |a, b| a & b,
        ("or", []) => |a, b| a | b,
        ("xor", []) => |a, b| a ^ b,
        ("not", []) => |a, _| !a,
        _ => return None,
    };
    boxed(move |[a, b, ..]| op(ty.integer(a), ty.integer(b)) as u64)
}

fn on_bits(name: &str, modifiers: &[&str], ty: Ty) -> Option<Formula> {
    let amount = move |cell: u64| (cell as u32).min(ty.bits);
    let joined = move |low: u64, high: u64| high << 32 | ty.unsigned(low);
    match (name, modifiers) {
        ("cas", []) => boxed(
            move |[old, expected, new, _]| if ty.unsigned(old ^ expected) == 0 { new } else { old },
        ),
        ("exch", []) => boxed(|[_, new, ..]| new),
        ("shl", []) => boxed(move |[a, b, ..]| (ty.integer(a) << amount(b)) as u64),
        ("shr", []) => boxed(move |[a, b, ..]| (ty.integer(a) >> amount(b)) as u64),
        ("shf", &[direction, mode]) => {
            let (is_left, wraps) = (direction == "l", mode == "wrap");
            boxed(move |[a, b, c, _]| {
                let by = amount(if wraps { c & 31 } else { c });
                if is_left { joined(a, b) << by >> 32 } else { joined(a, b) >> by }
            })
        }
        ("popc", []) => boxed(move |[a, ..]| ty.unsigned(a).count_ones().into()),
        ("clz", []) => boxed(move |[a, ..]| (ty.unsigned(a).leading_zeros() + ty.bits - 64).into()),
        ("brev", []) => boxed(move |[a, ..]| a.reverse_bits() >> (64 - ty.bits)),
        ("bfe", []) => boxed(move |[a, start, len, _]| match amount(len & 255) {
            0 => 0,
            bits => Ty { bits, ..ty }.integer((ty.integer(a) >> amount(start & 255)) as u64) as u64,
        }),
        ("bfi", []) => boxed(move |[field, into, start, len]| {
            let mask = (((1_u128 << amount(len & 255)) - 1) << amount(start & 255)) as u64;
            into & !mask | field.unbounded_shl(amount(start & 255)) & mask
        }),
        ("prmt", []) => boxed(move |[a, b, picks, _]| {
            let byte = |pick: u64| {
                let byte = (joined(a, b) >> (8 * (pick & 7))) as i8;
                u64::from((if pick & 8 == 0 { byte } else { byte >> 7 }) as u8)
            };
            (0..4).map(|k| byte(picks >> (4 * k)) << (8 * k)).sum()
        }),
        _ => None,
    }
}
