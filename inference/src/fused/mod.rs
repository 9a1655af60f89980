//! Faster operators for a CPU, put into a network's graphs as they load.
//!
//! A bundle holds only standard ONNX. Here, each run of nodes that the exporter writes for attention,
//! a layer norm, a bag of embeddings or a product with weights becomes one node of ours. The encoder's
//! layers then run on a batch's graphs end to end, with no padding.

mod operators;
mod rewrite;

pub(crate) use self::operators::domain;
pub(crate) use self::rewrite::fuse;

const DOMAIN: &str = "tocopo";
const ATTENTION: &str = "GraphAttention";
const BAG: &str = "Bag";
const LINEAR: &str = "Linear";
const LINEAR_ADD: &str = "LinearAdd";
const LINEAR_RELU: &str = "LinearRelu";
const NORM: &str = "Norm";
const PACK: &str = "Pack";
const SPARSE_LINEAR_ADD: &str = "SparseLinearAdd";
const UNPACK: &str = "Unpack";
