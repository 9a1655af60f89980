//! The Graph2ToCoPo network, its decoding, and the formats that it is stored in.
//!
//! The network is written once, in [`network`], against the operations of [`Ops`]. The trainer runs
//! them with libtorch and the exporter records them as ONNX. Nothing here knows about Python.

mod array;
pub mod bundle;
pub mod checkpoint;
mod description;
pub mod feed;
pub mod infiller;
pub mod network;
pub mod onnx;
mod ops;
pub mod probe;
mod search;
mod stored;
mod vocabulary;

pub use array::{Array, Weights};
pub use description::{Architecture, Description, Encoder, GraphSchema};
pub use ops::{LAYER_NORM_EPSILON, Ops, Parameter, ParameterKind, check_weights, parameters};
pub use search::{Backend, Query, search};
pub use stored::{StoreError, parse_versioned, write_atomically};
pub use vocabulary::{
    Choice, Encoded, Mechanisms, PIECE_LENGTH, Vocabulary, VocabularyCounts, VocabularyLimits,
};
