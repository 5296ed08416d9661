//! `f64`, against the values that `tools/math_references.py` writes. It describes the format.

use std::cell::Cell;

use crate::{report, run, worse};

#[test]
fn f64_is_within_its_bounds() {
    let file = match std::env::var_os("FORALL_MATH_REFERENCES") {
        Some(path) => std::fs::read(path).unwrap(),
        None => include_bytes!("references.bin").to_vec(),
    };
    let unread = Cell::new(&file[..]);
    let float = || f64::from_le_bytes(take(&unread));
    report::<f64>(|function| {
        assert_eq!(take::<8>(&unread).trim_ascii(), function.name.as_bytes());
        let case = |_| {
            let arguments = (float(), if function.arity == 2 { float() } else { 0.0 });
            (arguments, (float(), f64::from(i16::from_le_bytes(take(&unread))) / 32768.0))
        };
        let (arguments, exact): (Vec<_>, Vec<_>) =
            (0..u32::from_le_bytes(take(&unread))).map(case).unzip();
        let errors = run(function, &arguments).into_iter().zip(exact).map(error);
        errors.zip(arguments).reduce(worse).unwrap()
    });
}

fn take<const N: usize>(unread: &Cell<&[u8]>) -> [u8; N] {
    let (bytes, rest) = unread.get().split_first_chunk().unwrap();
    unread.set(rest);
    *bytes
}

fn error((result, (nearest, lack)): (f64, (f64, f64))) -> f64 {
    let size = nearest.abs();
    let above = size.next_up() - size;
    // Just below a power of two, the last place is half as large.
    let ulp = if lack * nearest < 0.0 { size - size.next_down() } else { above };
    ((result - nearest) / above - lack).abs() * (above / ulp)
}
