//! Stores data sets in PLUR's unified format, converts its source formats to it, and finds
//! near-duplicates and nearest neighbours among the examples.

mod convert;
pub mod duplicates;
mod formats;
mod graph_ext;
pub mod input;
mod json_array;
mod lex;
mod parallel;
mod paths;
mod retrieve;
mod select;
mod source_record;
mod store;

pub use self::convert::ConvertArguments;
pub use self::retrieve::RetrieveArguments;
pub use self::store::{
    Dataset, DatasetWriter, RecordLocation, Split, SplitCounts, StoredExample, read_unified,
};
