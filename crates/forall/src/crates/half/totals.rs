//! Sums and products, which the crate takes in `f32`.

use super::number::Half;
use crate::kernel;
use crate::mirror::Like;

#[kernel(polymorphic, mirrors(std::iter::Sum::sum))]
fn sum(_like: Like<Half>, terms: impl Iterator<Item = Half>) -> Half {
    Half::from_f32(terms.map(|term| term.to_f32()).sum::<f32>())
}

#[kernel(polymorphic, mirrors(std::iter::Product::product))]
fn product(_like: Like<Half>, factors: impl Iterator<Item = Half>) -> Half {
    Half::from_f32(factors.map(|factor| factor.to_f32()).product::<f32>())
}
