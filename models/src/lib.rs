//! The Graph2ToCoPo network and the small infilling model, their decoding, and their file formats.
//!
//! The network is written once, in [`network`], against the operations of [`Ops`]. The trainer runs
//! them with libtorch and the exporter records them as ONNX. Nothing here knows about Python.

mod array;
pub mod bundle;
pub mod checkpoint;
pub mod feed;
pub mod infiller;
pub mod network;
pub mod onnx;
mod ops;
pub mod probe;
mod search;
mod vocabulary;

pub use self::array::{Array, Weights};
pub use self::ops::{LAYER_NORM_EPSILON, Ops, Parameter, ParameterKind, check_weights, parameters};
pub use self::search::{Backend, SearchInput, search};
pub use self::vocabulary::{
    Choice, Encoded, Mechanisms, PIECE_LENGTH, Vocabulary, VocabularyCounts, VocabularyLimits,
};
