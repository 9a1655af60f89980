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

pub use self::convert::Convert;
pub use self::retrieve::Retrieve;
pub use self::store::{Counts, Dataset, DatasetWriter, Place, Split, Stored, read_unified};
