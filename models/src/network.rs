//! Graph2ToCoPo: a GREAT encoder, and a decoder over tokens, copies and pointers.
//!
//! In shapes, B is the batch, N the nodes, T the decoder's steps, D the width and H the heads.

use crate::feed::{Input, MAX_STEPS, POSITION_FEATURES};
use crate::{Architecture, Ops, Parameter, ParameterKind, Vocabulary, Weights};

/// Edge biases must grow large to matter, so they are stored smaller than they act, and learn faster.
const EDGE_GAIN: f32 = 4.0;
const EMBEDDING_DEVIATION: f64 = 0.2;

#[derive(Clone, Copy, Debug)]
pub struct Network {
    pub architecture: Architecture,
    symbols: usize,
    relations: usize,
    tokens: usize,
}

/// What the encoder leaves for the decoder.
pub struct Memory<T> {
    /// `[B, N, D]`
    pub nodes: T,
    /// For each decoder layer, projected once.
    pub layers: Vec<KeysAndValues<T>>,
}

pub struct KeysAndValues<T> {
    /// `[B, H, D/H, N]`
    pub keys: T,
    /// `[B, H, N, D/H]`
    pub values: T,
}

/// Where edges fall among attention scores or logits, and which bias each takes.
struct Edges<T> {
    cells: T,
    slots: T,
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

    /// Says what is wrong with `weights` that do not fit this network.
    pub fn check(&self, weights: &Weights) -> Result<(), String> {
        crate::parameters(self).into_iter().try_for_each(|Parameter { name, shape, .. }| {
            match weights.get(&name) {
                None => Err(format!("the weights lack `{name}`")),
                Some(array)
                    if array.shape != shape || array.data.len() != shape.iter().product::<usize>() =>
                {
                    Err(format!(
                        "`{name}` has shape {:?} and {} values, not shape {shape:?}",
                        array.shape,
                        array.data.len()
                    ))
                }
                Some(_) => Ok(()),
            }
        })
    }

    pub fn encode<O: Ops>(&self, ops: &mut O) -> Memory<O::Tensor> {
        let Architecture { width, encoder_layers, decoder_layers, .. } = self.architecture;
        let mut net = Layers { ops, network: self };
        let mask = net.ops.input(Input::NodeMask);
        let edges = net.edges(Input::EdgeCells, Input::EdgeSlots);

        let table = net.parameter(
            "encoder.symbols",
            ParameterKind::PaddedTable,
            &[self.symbols, width],
            0.0,
            EMBEDDING_DEVIATION,
        );
        let (symbols, positions) = (net.ops.input(Input::Symbols), net.ops.input(Input::Positions));
        let embedded = net.ops.bag(&table, &symbols);
        let waves =
            net.parameter("encoder.positions", ParameterKind::Table, &[POSITION_FEATURES, width], 0.0, 0.05);
        let placed = net.ops.matmul(&positions, &waves);
        let mut x = net.ops.add(placed, &embedded);

        for layer in 0..encoder_layers {
            let name = format!("encoder.{layer}.attention");
            let normed = net.norm(&name, &x);
            let own = net.keys_and_values(&name, &normed);
            let attended = net.attend(&name, &normed, &own, &mask, Some(&edges));
            x = net.ops.add(attended, &x);
            x = net.feed_forward(&format!("encoder.{layer}.feed_forward"), &x);
        }
        let nodes = net.norm("encoder.output", &x);
        let layers = (0..decoder_layers)
            .map(|layer| net.keys_and_values(&format!("decoder.{layer}.cross"), &nodes))
            .collect();
        Memory { nodes, layers }
    }

    /// The logits `[B, T, V + N + N]` of every step: `V` tokens, then copies, then pointers.
    pub fn decode<O: Ops>(&self, ops: &mut O, memory: &Memory<O::Tensor>) -> O::Tensor {
        let width = self.architecture.width;
        let mut net = Layers { ops, network: self };
        let (node_mask, step_mask) = (net.ops.input(Input::NodeMask), net.ops.input(Input::StepMask));
        let edges = net.edges(Input::CrossCells, Input::CrossSlots);

        // A step reads the element before it: its token, its node and its depth.
        let all_nodes = net.ops.reshape(&memory.nodes, &[-1, width as i64]);
        let step_nodes = net.ops.input(Input::StepNodes);
        let pointed = net.ops.rows(&all_nodes, &step_nodes);
        let pointed = net.linear("decoder.node", &pointed, [width, width], 1.0);
        let token = net.embed("decoder.tokens", self.tokens + crate::feed::SPECIAL_INPUTS, Input::StepTokens);
        let depth = net.embed("decoder.depths", MAX_STEPS, Input::StepDepths);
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
            let attended = net.attend(&name, &normed, encoded, &node_mask, Some(&edges));
            y = net.ops.add(attended, &y);
            y = net.feed_forward(&format!("decoder.{layer}.feed_forward"), &y);
        }
        let y = net.norm("decoder.output", &y);
        let y = net.ops.scale(&y, (width as f32).powf(-0.5));

        let vocabulary = net.embed("output.tokens", self.tokens, Input::OutputTokens);
        let vocabulary = net.ops.permute(&vocabulary, &[1, 0]);
        let tokens = net.ops.matmul(&y, &vocabulary);
        let nodes = net.ops.permute(&memory.nodes, &[0, 2, 1]);
        let [copies, pointers] = ["output.copy", "output.pointer"].map(|name| {
            let query = net.linear(name, &y, [width, width], 0.5);
            net.ops.matmul(&query, &nodes)
        });
        let logits = net.ops.concat(&[&tokens, &copies, &pointers]);
        let edges = net.edges(Input::LogitCells, Input::LogitSlots);
        net.bias_along("output", logits, &edges, 2, 0.0)
    }
}

/// The building blocks. Each finds its parameters by name.
struct Layers<'a, O> {
    ops: &'a mut O,
    network: &'a Network,
}

impl<O: Ops> Layers<'_, O> {
    fn parameter(
        &mut self,
        name: &str,
        kind: ParameterKind,
        shape: &[usize],
        mean: f64,
        deviation: f64,
    ) -> O::Tensor {
        self.ops.parameter(Parameter { name: name.into(), shape: shape.to_vec(), kind, mean, deviation })
    }

    fn edges(&mut self, cells: Input, slots: Input) -> Edges<O::Tensor> {
        Edges { cells: self.ops.input(cells), slots: self.ops.input(slots) }
    }

    fn embed(&mut self, name: &str, rows: usize, ids: Input) -> O::Tensor {
        let shape = [rows, self.network.architecture.width];
        let (table, ids) = (
            self.parameter(name, ParameterKind::Table, &shape, 0.0, EMBEDDING_DEVIATION),
            self.ops.input(ids),
        );
        self.ops.rows(&table, &ids)
    }

    /// With a `gain` of 1, it starts out keeping the variance of its input.
    fn matrix(&mut self, name: &str, shape: [usize; 2], gain: f64) -> O::Tensor {
        self.parameter(name, ParameterKind::Matrix, &shape, 0.0, gain / (shape[0] as f64).sqrt())
    }

    fn linear(&mut self, name: &str, x: &O::Tensor, shape: [usize; 2], gain: f64) -> O::Tensor {
        let matrix = self.matrix(name, shape, gain);
        self.ops.matmul(x, &matrix)
    }

    fn norm(&mut self, name: &str, x: &O::Tensor) -> O::Tensor {
        let shape = [self.network.architecture.width];
        let gain = self.parameter(&format!("{name}.norm.gain"), ParameterKind::Vector, &shape, 1.0, 0.0);
        let bias = self.parameter(&format!("{name}.norm.bias"), ParameterKind::Vector, &shape, 0.0, 0.0);
        self.ops.layer_norm(x, &gain, &bias)
    }

    /// With its residual connection.
    fn feed_forward(&mut self, name: &str, x: &O::Tensor) -> O::Tensor {
        let Architecture { width, feed_forward, .. } = self.network.architecture;
        let normed = self.norm(name, x);
        let hidden = self.linear(&format!("{name}.up"), &normed, [width, feed_forward], 1.0);
        let hidden = self.ops.relu(hidden);
        let output = self.linear(&format!("{name}.down"), &hidden, [feed_forward, width], 0.2);
        self.ops.add(output, x)
    }

    /// `[B, N, D]` to `[B, N, H, D/H]`, and then to the order of `axes`.
    fn split_heads(&mut self, x: &O::Tensor, axes: [i64; 4]) -> O::Tensor {
        let Architecture { width, heads, .. } = self.network.architecture;
        let split = self.ops.reshape(x, &[0, 0, heads as i64, (width / heads) as i64]);
        self.ops.permute(&split, &axes)
    }

    fn keys_and_values(&mut self, name: &str, x: &O::Tensor) -> KeysAndValues<O::Tensor> {
        let width = self.network.architecture.width;
        let keys = self.linear(&format!("{name}.key"), x, [width, width], 0.7);
        let values = self.linear(&format!("{name}.value"), x, [width, width], 1.0);
        KeysAndValues {
            keys: self.split_heads(&keys, [0, 2, 3, 1]),
            values: self.split_heads(&values, [0, 2, 1, 3]),
        }
    }

    fn attend(
        &mut self,
        name: &str,
        x: &O::Tensor,
        over: &KeysAndValues<O::Tensor>,
        mask: &O::Tensor,
        edges: Option<&Edges<O::Tensor>>,
    ) -> O::Tensor {
        let Architecture { width, heads, .. } = self.network.architecture;
        // Scaling the matrix costs less than scaling the scores.
        let to_query = self.matrix(&format!("{name}.query"), [width, width], 0.7);
        let to_query = self.ops.scale(&to_query, ((width / heads) as f32).powf(-0.5));
        let queries = self.ops.matmul(x, &to_query);
        let queries = self.split_heads(&queries, [0, 2, 1, 3]);

        let scores = self.ops.matmul(&queries, &over.keys);
        let mut scores = self.ops.add(scores, mask);
        if let Some(edges) = edges {
            scores = self.bias_along(name, scores, edges, heads, 0.3);
        }
        let weights = self.ops.softmax(&scores);
        let mixed = self.ops.matmul(&weights, &over.values);
        let mixed = self.ops.permute(&mixed, &[0, 2, 1, 3]);
        let mixed = self.ops.reshape(&mixed, &[0, 0, width as i64]);
        self.linear(&format!("{name}.output"), &mixed, [width, width], 0.2)
    }

    /// Adds a learned bias, by relation and head, wherever an edge joins a query to a key.
    fn bias_along(
        &mut self,
        name: &str,
        scores: O::Tensor,
        edges: &Edges<O::Tensor>,
        heads: usize,
        spread: f64,
    ) -> O::Tensor {
        let shape = [self.network.relations * heads];
        let table =
            self.parameter(&format!("{name}.edges"), ParameterKind::Table, &shape, spread * 0.7, spread);
        let table = self.ops.scale(&table, EDGE_GAIN);
        self.ops.add_sparse(scores, &edges.cells, &table, &edges.slots)
    }
}
