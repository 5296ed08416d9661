//! A user's mirrors of a crate that forall knows nothing of.

use forall::prelude::*;

/// It has no mark, and its bodies are beyond a kernel.
mod elsewhere {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct Interval {
        pub low: f64,
        pub high: f64,
    }

    impl Interval {
        pub fn around(middle: f64) -> Self {
            *Box::new(Self { low: middle - 1.0, high: middle + 1.0 })
        }

        pub fn width(&self) -> f64 {
            *Box::new(self.high - self.low)
        }

        pub fn stretch(&mut self, factor: f64) {
            self.high *= *Box::new(factor);
        }
    }

    impl std::ops::Add for Interval {
        type Output = Self;

        fn add(self, other: Self) -> Self {
            *Box::new(Self { low: self.low + other.low, high: self.high + other.high })
        }
    }

    pub fn softsign(x: f64) -> f64 {
        *Box::new(x / (1.0 + x.abs()))
    }
}

#[derive(Clone, Copy, Value)]
#[value(mirrors = elsewhere::Interval)]
struct Interval {
    low: f64,
    high: f64,
}

#[kernel(mirrors)]
impl Interval {
    fn around(middle: f64) -> Self {
        Self { low: middle - 1.0, high: middle + 1.0 }
    }

    fn width(&self) -> f64 {
        self.high - self.low
    }

    fn stretch(&mut self, factor: f64) {
        self.high *= factor;
    }
}

#[kernel(mirrors)]
impl std::ops::Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + other.high }
    }
}

#[kernel(mirrors(elsewhere::softsign))]
fn softsign(x: f64) -> f64 {
    x / (1.0 + x.abs())
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Reading(#[value(as = Interval)] elsewhere::Interval);

#[kernel]
fn spread(readings: &mut [Reading], factor: f64) -> f64 {
    let mut total = 0.0;
    for reading in forall(readings) {
        reading.0 = reading.0 + elsewhere::Interval::around(factor);
        reading.0 = reading.0 + elsewhere::Interval { low: 0.5, high: factor };
        reading.0.stretch(factor);
        total += elsewhere::softsign(reading.0.width());
    }
    total
}

#[test]
fn they_run_on_every_device_and_differentiate() {
    let fresh = || [Reading(elsewhere::Interval { low: 1.0, high: 2.0 }); 2];
    let mut expected = fresh();
    let total = spread(&mut expected, 2.0);
    for device in crate::devices::devices() {
        let mut found = fresh();
        assert_eq!(
            (spread::call(&mut found, 2.0).on(&device).run().unwrap(), found),
            (total, expected)
        );
        let check = spread::diff(wrt(&mut found, &mut fresh()), wrt(2.0, &mut 0.0))
            .check_gradient()
            .unwrap();
        assert!(check.error() < 1e-6, "{check}");
    }
}

#[derive(Clone, Copy, Value)]
#[value(mirrors = colorous::Color)]
struct Color {
    r: u8,
    g: u8,
    b: u8,
}

#[kernel(mirrors)]
impl Color {
    fn as_array(&self) -> [u8; 3] {
        [self.r, self.g, self.b]
    }
}

#[derive(Value)]
struct Palette {
    #[value(as = [Color; 2])]
    colors: [colorous::Color; 2],
}

#[kernel]
fn brightness(palette: &Palette) -> u32 {
    forall(&palette.colors)
        .map(|color| color.as_array().into_iter().map(u32::from).sum::<u32>())
        .sum()
}

#[test]
fn the_orphan_rule_allows_them() {
    let palette = Palette { colors: [0.2, 0.9].map(|at| colorous::VIRIDIS.eval_continuous(at)) };
    for device in crate::devices::devices() {
        assert_eq!(brightness::call(&palette).on(&device).run().unwrap(), brightness(&palette));
    }
}
