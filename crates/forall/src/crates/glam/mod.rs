//! glam. One polymorphic type stands for all its vectors, one for its masks, one for its matrices and affine transforms,
//! and one for its quaternions.

mod derivatives;
mod euler;
mod masks;
mod matrices;
mod quaternions;
mod types;
mod vectors;
