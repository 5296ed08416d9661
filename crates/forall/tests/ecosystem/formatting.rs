//! `Display` and `Debug` of arrays.

use forall::Result;
use forall::prelude::*;

use crate::devices::devices;
use crate::double;

#[test]
fn a_small_array_shows_everything_on_any_device() -> Result<()> {
    for device in devices() {
        let mut a = Array::from_fn(&device, [2, 3], |[i, j]| (3 * i + j) as f32)?;
        double::run(&mut a)?;
        assert_eq!(format!("{a:4.1}"), "[[ 0.0,  2.0,  4.0],\n [ 6.0,  8.0, 10.0]]");
        let debug = format!("{a:?}");
        assert!(debug.contains("[[0.0, 2.0, 4.0], [6.0, 8.0, 10.0]]"), "{debug}");
        assert!(debug.contains(device.name()), "{debug}");
    }
    Ok(())
}

#[test]
fn a_large_array_shows_its_edges() -> Result<()> {
    let cpu = Device::cpu();
    let line = Array::from_fn(&cpu, [1_000_000], |[i]| i)?;
    assert_eq!(line.to_string(), "[0, 1, 2, ..., 999997, 999998, 999999]");
    let block = Array::from_fn(&cpu, [9; 5], |index| index[4])?;
    for shown in [format!("{block}"), format!("{block:?}")] {
        assert!(shown.len() < 2500 && shown.contains("[0, 1, 2, ..., 6, 7, 8]"), "{shown}");
    }
    Ok(())
}

#[test]
fn an_empty_array_shows_its_rank() -> Result<()> {
    assert_eq!(Array::<u8, 2>::zeros(&Device::cpu(), [usize::MAX / 4, 0])?.to_string(), "[[]]");
    Ok(())
}
