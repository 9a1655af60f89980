//! Data sets in PLUR's unified format, and readers for its source formats.

mod convert;
pub mod duplicates;
mod entry;
mod formats;
pub mod input;
mod json_array;
mod lex;
mod parallel;
mod paths;
mod retrieve;
mod select;
mod shapes;
mod store;

pub use convert::Convert;
pub use retrieve::Retrieve;
pub use store::{Counts, Dataset, DatasetWriter, Place, Split, Stored, read_unified};
