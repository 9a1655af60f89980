//! Faster operators for the encoder on a CPU, put into its graph as it loads.
//!
//! A bundle holds only standard ONNX. Here, each run of nodes that the exporter writes for attention,
//! a layer norm or a bag of embeddings becomes one node of ours.

mod attention;
mod norm;
mod operators;
mod rewrite;

pub(crate) use self::operators::domain;
pub(crate) use self::rewrite::fuse;

const DOMAIN: &str = "tocopo";
const ATTENTION: &str = "GraphAttention";
const BAG: &str = "Bag";
const NORM: &str = "Norm";
