//! nalgebra's types of fixed size, with numbers for elements.

mod decompositions;
mod derivatives;
mod geometry;
mod matrices;
mod scalars;
mod types;

pub use matrices::matrix_of;
