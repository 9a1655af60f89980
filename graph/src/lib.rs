//! Python source to functions, functions to graphs, and the edits that repair them.
//!
//! There is no I/O here and there are no tensors. Positions are byte offsets; [`LineIndex`] turns
//! them into lines and columns. The stages, in order:
//!
//! 1. [`decode`] and [`cells`]: bytes to Python text.
//! 2. [`Module::split`]: text to outermost functions, by layout alone.
//! 3. [`Function::parse`]: one function's text to its tree, scopes and flow.
//! 4. [`Function::graph`] and [`Function::changes`]: what the model reads, and what it may propose.

mod build;
mod change;
mod context;
mod decode;
mod error;
mod flow;
mod function;
mod layout;
mod lower;
mod margin;
mod module;
mod notebook;
mod operator;
mod outline;
mod parse;
mod scope;
mod slips;
mod text;
mod tree;
mod twins;

pub use change::{Change, Edit, Rule};
pub use context::{Context, Signatures};
pub use decode::{DecodeError, decode, edit_bytes};
pub use error::{Problem, Unanalysed};
pub use function::Function;
pub use margin::top_level;
pub use module::{Definition, Module};
pub use notebook::{Cell, NotebookError, cells, edit_in_json, is_notebook};
pub use operator::OperatorClass;
pub use parse::Deadline;
pub use slips::Trait;
pub use text::{LineIndex, Position, Span};
pub use tree::{Kind, Node, NodeId, Role, Tree};

/// The grammar that graphs are built with. Bundles record it.
pub const GRAMMAR: &str = "tree-sitter-python 0.25.0";

/// Raised when an existing node type, feature or edge type changes its meaning. Adding one does not
/// raise it: a bundle ignores those that it was not trained with.
pub const SCHEMA: u32 = 1;

/// The most syntax nodes in a function that is analysed.
pub const MAX_NODES: usize = 2048;

/// The most bytes in a function that is parsed.
pub const MAX_FUNCTION_BYTES: usize = 512 << 10;

/// The deepest nesting of brackets or syntax. It bounds every recursion in this crate.
pub const MAX_DEPTH: usize = 200;
