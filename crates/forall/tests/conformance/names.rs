//! Names that mean something else than they seem to, and guards that run more than once.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::assert_refused;

mod tools {
    use forall::prelude::*;

    #[kernel]
    pub fn triple(x: i32) -> i32 {
        3 * x
    }
}

#[kernel]
#[allow(non_upper_case_globals, unused_variables, non_snake_case)]
fn hidden_by_items(a: i32) -> i32 {
    let (f, STEP) = (|x: i32| x + 1, 5);
    let b = f(a) + STEP;
    let c = {
        fn f(x: i32) -> i32 {
            -x
        }
        const STEP: i32 = 100;
        use std::f32::consts as a;
        use tools::*;
        f(triple(b)) + STEP + a + a::PI as i32
    };
    f(c)
}

#[kernel]
#[allow(unused_variables)]
fn hidden_by_a_glob(a: i32) -> i32 {
    let triple = |x: i32| x + 1;
    {
        use tools::*;
        triple(a)
    }
}

#[kernel]
fn hidden_by_a_rename(a: i32) -> i32 {
    let f = |x: i32| x + 1;
    let b = f(a);
    {
        use tools::triple as f;
        f(b)
    }
}

fn an_item_hides_a_local(device: &Device) {
    agree!(device, hidden_by_items(3));
    for call in [hidden_by_a_glob::call(3), hidden_by_a_rename::call(3)] {
        assert_refused(call.on(device).run(), ErrorKind::Unsupported, &["`use` hides"]);
    }
}

#[derive(Clone, Copy, Debug, Value)]
enum Side<T> {
    Left,
    Right,
    Up(T),
    Down(T),
    In { by: T },
    Out { by: T },
}

use Side::{Down as Up, In as Out, Left as Right, Out as In, Right as Left, Up as Down};

#[kernel]
fn mirrored(side: &(u8, Option<Side<i32>>), x: Result<i32, i32>) -> (i32, Side<i32>) {
    use Result::Err as Ok;
    let number = match side {
        (_, Some(Left)) => 1,
        (0, Some(Right | Out { by: 0 })) => 2,
        (_, Some(Up(by))) => 10 + by,
        (_, Some(self::In { by })) => 20 + by,
        _ => 0,
    };
    let Ok(x) = x else { return (number, Down(0)) };
    (number + x + i32::from(matches!(side.1, Some(Down(_)))), In { by: x })
}

fn a_variant_may_be_renamed(device: &Device) {
    for side in [Left, Right, Up(1), Down(2), In { by: 3 }, Out { by: 0 }] {
        agree!(device, mirrored(&(0, Some(side)), Ok(100)));
        agree!(device, mirrored(&(1, Some(side)), Err(100)));
    }
}

#[kernel]
#[allow(unreachable_patterns, overlapping_range_endpoints)]
fn guards(x: u32, y: u32) -> u32 {
    let mut tries = 0;
    let mut fails = || {
        tries += 1;
        false
    };
    match (x, Some(y)) {
        (1 | _, Some(0..=2 | 2..9 | 20)) | (1, _) if fails() => {}
        (0 | 1 | 2, _) if fails() => {}
        _ => {}
    }
    tries
}

fn a_guard_runs_for_each_alternative_that_matches(device: &Device) {
    for (x, y) in [(1, 2), (1, 9), (0, 2), (5, 20), (5, 30)] {
        agree!(device, guards(x, y));
    }
}

cases!(
    an_item_hides_a_local,
    a_variant_may_be_renamed,
    a_guard_runs_for_each_alternative_that_matches
);
