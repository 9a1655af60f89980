//! Data sets in PLUR's unified format, and readers for its source formats.

pub mod duplicates;
mod input;
mod store;

pub use store::{Counts, Dataset, DatasetWriter, Place, Split, Stored, read_unified};
