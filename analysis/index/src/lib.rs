//! What a Python project defines, and what its names stand for.
//!
//! There is no I/O here. Each file is summarised alone, so summaries can be made on all cores and cached:
//!
//! ```text
//! each file -> Summary -> Index -> Facts, for each file that is reviewed
//! ```
//!
//! A review reads nothing of the project but its file's [`Facts`]. Where a name cannot be resolved, they say
//! nothing of it.

mod facts;
mod function;
mod index;
mod modules;
mod names;
mod resolve;
mod standard;
mod summary;

pub use self::facts::{Breadth, Callee, Facts, FunctionFacts, Inheritance, Place};
pub use self::index::{INSTALLED, Index, Summariser};
pub use self::summary::Summary;
