//! Graph2ToCoPo: one of three encoders, and a decoder over tokens, copies and pointers.
//!
//! In shapes, B is the batch, N the nodes, T the decoder's steps, D the width and H the heads.

mod encoders;
pub mod infiller;
mod layers;

use tocopo_manifest::{Architecture, Encoder};

use self::layers::Layers;
use crate::feed::{NetworkInput, POSITION_FEATURES};
use crate::{Ops, ParameterKind, Vocabulary};

const EMBEDDING_DEVIATION: f64 = 0.2;

#[derive(Clone, Copy, Debug)]
pub struct Network {
    pub architecture: Architecture,
    symbols: usize,
    relations: usize,
    tokens: usize,
}

/// The encoder's output, which the decoder attends to.
pub struct Memory<T> {
    /// `[B, N, D]`
    pub nodes: T,
    /// Each decoder layer's keys and values, projected here once so that a search does not repeat it.
    pub layers: Vec<KeysAndValues<T>>,
}

pub struct KeysAndValues<T> {
    /// `[B, H, D/H, N]`
    pub keys: T,
    /// `[B, H, N, D/H]`
    pub values: T,
}

impl Network {
    pub fn new(architecture: Architecture, vocabulary: &Vocabulary) -> Self {
        Self {
            architecture,
            symbols: vocabulary.symbols(),
            relations: vocabulary.relations(),
            tokens: vocabulary.tokens(),
        }
    }

    pub fn encode<O: Ops>(&self, ops: &mut O) -> Memory<O::Tensor> {
        let Architecture {
            encoder,
            width,
            decoder_layers,
            ..
        } = self.architecture;
        let mut net = Layers {
            ops,
            architecture: self.architecture,
            relations: self.relations,
        };
        let table = net.parameter(
            "encoder.symbols",
            ParameterKind::PaddedTable,
            &[self.symbols, width],
            0.0,
            EMBEDDING_DEVIATION,
        );
        let symbols = net.ops.input(NetworkInput::Symbols);
        let positions = net.ops.input(NetworkInput::Positions);
        let embedded = net.ops.bag(&table, &symbols);
        let position_weights = net.parameter(
            "encoder.positions",
            ParameterKind::Table,
            &[POSITION_FEATURES, width],
            0.0,
            0.05,
        );
        let placed = net.ops.matmul(&positions, &position_weights);
        let x = net.ops.add(placed, &embedded);
        let x = match encoder {
            Encoder::Great | Encoder::Transformer => net.self_attention(x),
            Encoder::Ggnn => net.propagation(x),
        };
        let nodes = net.norm("encoder.output", &x);
        let layers = (0..decoder_layers)
            .map(|layer| net.keys_and_values(&format!("decoder.{layer}.cross"), &nodes))
            .collect();
        Memory { nodes, layers }
    }

    /// The logits `[B, T, V + N + N]` of every step: `V` tokens, then copies, then pointers.
    pub fn decode<O: Ops>(&self, ops: &mut O, memory: &Memory<O::Tensor>) -> O::Tensor {
        let width = self.architecture.width;
        let mut net = Layers {
            ops,
            architecture: self.architecture,
            relations: self.relations,
        };
        let node_mask = net.ops.input(NetworkInput::NodeMask);
        let step_mask = net.ops.input(NetworkInput::StepMask);
        let edges = net.edges(NetworkInput::CrossCells, NetworkInput::CrossSlots);

        // A step reads the element before it: its token, its node and its depth.
        let all_nodes = net.ops.reshape(&memory.nodes, &[-1, width as i64]);
        let step_nodes = net.ops.input(NetworkInput::StepNodes);
        let pointed = net.ops.rows(&all_nodes, &step_nodes);
        let pointed = net.linear("decoder.node", &pointed, [width, width], 1.0);
        let token = net.embed(
            "decoder.tokens",
            self.tokens + crate::feed::SPECIAL_INPUTS,
            NetworkInput::StepTokens,
        );
        let depth = net.embed(
            "decoder.depths",
            self.architecture.max_output,
            NetworkInput::StepDepths,
        );
        let mut y = net.ops.add(pointed, &token);
        y = net.ops.add(y, &depth);

        for (layer, encoded) in memory.layers.iter().enumerate() {
            let name = format!("decoder.{layer}.attention");
            let normed = net.norm(&name, &y);
            let own = net.keys_and_values(&name, &normed);
            let attended = net.attend(&name, &normed, &own, &step_mask, None);
            y = net.ops.add(attended, &y);

            let name = format!("decoder.{layer}.cross");
            let normed = net.norm(&name, &y);
            let attended = net.attend(&name, &normed, encoded, &node_mask, edges.as_ref());
            y = net.ops.add(attended, &y);
            y = net.feed_forward(&format!("decoder.{layer}.feed_forward"), &y);
        }
        let y = net.norm("decoder.output", &y);
        let y = net.ops.scale(&y, (width as f32).powf(-0.5));

        let vocabulary = net.embed("output.tokens", self.tokens, NetworkInput::OutputTokens);
        let vocabulary = net.ops.permute(&vocabulary, &[1, 0]);
        let tokens = net.ops.matmul(&y, &vocabulary);
        let nodes = net.ops.permute(&memory.nodes, &[0, 2, 1]);
        let [copies, pointers] = ["output.copy", "output.pointer"].map(|name| {
            let query = net.linear(name, &y, [width, width], 0.5);
            net.ops.matmul(&query, &nodes)
        });
        let logits = net.ops.concat(&[&tokens, &copies, &pointers]);
        match net.edges(NetworkInput::LogitCells, NetworkInput::LogitSlots) {
            Some(edges) => net.add_edge_bias("output", logits, &edges, 2, 0.0),
            None => logits,
        }
    }
}
