//! The decompositions. Those that end after a fixed number of steps are differentiated step by step. The iterative ones
//! run on constants, and get their slopes from `slopes`.

mod cholesky;
mod eigen;
mod jacobi;
mod lu;
mod qr;
mod slopes;
mod svd;
mod triangular;

pub use eigen::SymmetricEigen;
pub use svd::Svd;
