//! What a checkpoint and a bundle both say about their model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tocopo_graph::GraphTask;

/// The most steps in one beam search. Each pass of the decoder takes all the steps so far, so they
/// must be bounded.
pub const MAX_TREE_STEPS: usize = 1600;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub licence: String,
    /// The tasks that take Python source.
    pub tasks: Vec<String>,
    /// The rules that the bug tasks were trained for. A model that names none has the first four.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    /// The tasks that were learned from data sets, and take graphs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub graph_tasks: BTreeMap<String, GraphTask>,
    pub architecture: Architecture,
    pub graph: GraphSchema,
    /// The text of the recipe that it was trained with.
    pub recipe: String,
    pub steps: u64,
}

/// The graphs that a model was trained on. It ignores features and edge types that are not listed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphSchema {
    pub schema: u32,
    pub grammar: String,
    pub features: Vec<String>,
    pub edge_types: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Architecture {
    pub encoder: Encoder,
    pub width: usize,
    pub heads: usize,
    pub feed_forward: usize,
    /// For a GGNN, the steps of propagation, which share their weights.
    pub encoder_layers: usize,
    pub decoder_layers: usize,
    /// The most steps that an output may take.
    #[serde(default = "default_max_output")]
    pub max_output: usize,
}

fn default_max_output() -> usize {
    16
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoder {
    /// A Transformer whose attention is biased along the graph's edges.
    Great,
    /// Reads the nodes in order, and no edges.
    Transformer,
    /// A gated graph neural network: messages along the edges, and no attention.
    Ggnn,
}

impl Architecture {
    /// Says what is wrong with sizes that no network can have.
    pub fn check(&self) -> Result<(), String> {
        const MAX_SIZE: usize = 1 << 16;
        let sizes = [
            self.width,
            self.heads,
            self.feed_forward,
            self.encoder_layers,
            self.decoder_layers,
        ];
        if sizes.contains(&0) {
            Err("every size of the architecture must be at least 1".into())
        } else if sizes.iter().any(|&size| size > MAX_SIZE) {
            Err(format!("no size of the architecture may be over {MAX_SIZE}"))
        } else if !(1..=MAX_TREE_STEPS).contains(&self.max_output) {
            Err(format!("`max_output` must be from 1 to {MAX_TREE_STEPS}"))
        } else if !self.width.is_multiple_of(self.heads) {
            Err(format!(
                "the width, {}, must be a multiple of the number of heads, {}",
                self.width, self.heads
            ))
        } else {
            Ok(())
        }
    }
}
