//! The arithmetic that a network spends its time in, on plain slices.
//!
//! It is a crate of its own so that it can be fully optimised even in the tests' profile.

#[cfg(target_arch = "aarch64")]
mod arm;
mod attention;
mod linear;
mod norm;
mod pairs;
mod sparse;
mod split;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use self::attention::Attention;
pub use self::linear::{COLUMN_MULTIPLE, Epilogue, Products, QuantizedMatMul, pack_columns};
pub use self::norm::normalise;
pub use self::sparse::SparseMatMul;
