//! The building blocks of the encoders and the decoder.

use tocopo_manifest::{Architecture, Encoder};

use super::{EMBEDDING_DEVIATION, KeysAndValues};
use crate::feed::NetworkInput;
use crate::{Ops, Parameter, ParameterKind};

/// Edge biases must grow large to matter, so they are stored smaller than they act, and learn faster.
const EDGE_GAIN: f32 = 4.0;

/// Where edges fall among attention scores or logits, and which bias each takes.
pub(super) struct EdgeIndices<T> {
    cells: T,
    slots: T,
}

/// Each block finds its parameters by name.
pub(super) struct Layers<'a, O> {
    pub ops: &'a mut O,
    pub architecture: Architecture,
    pub relations: usize,
}

impl<O: Ops> Layers<'_, O> {
    pub fn parameter(
        &mut self,
        name: &str,
        kind: ParameterKind,
        shape: &[usize],
        mean: f64,
        deviation: f64,
    ) -> O::Tensor {
        self.ops.parameter(Parameter {
            name: name.into(),
            shape: shape.to_vec(),
            kind,
            mean,
            deviation,
        })
    }

    /// `None` in a network that reads no edges.
    pub fn edges(&mut self, cells: NetworkInput, slots: NetworkInput) -> Option<EdgeIndices<O::Tensor>> {
        let reads_edges = self.architecture.encoder != Encoder::Transformer;
        reads_edges.then(|| EdgeIndices {
            cells: self.ops.input(cells),
            slots: self.ops.input(slots),
        })
    }

    pub fn embed(&mut self, name: &str, rows: usize, ids: NetworkInput) -> O::Tensor {
        let shape = [rows, self.architecture.width];
        let table = self.parameter(name, ParameterKind::Table, &shape, 0.0, EMBEDDING_DEVIATION);
        let ids = self.ops.input(ids);
        self.ops.rows(&table, &ids)
    }

    /// With a `gain` of 1, it starts out keeping the variance of its input.
    pub fn matrix(&mut self, name: &str, shape: [usize; 2], gain: f64) -> O::Tensor {
        self.parameter(
            name,
            ParameterKind::Matrix,
            &shape,
            0.0,
            gain / (shape[0] as f64).sqrt(),
        )
    }

    pub fn linear(&mut self, name: &str, x: &O::Tensor, shape: [usize; 2], gain: f64) -> O::Tensor {
        let matrix = self.matrix(name, shape, gain);
        self.ops.matmul(x, &matrix)
    }

    pub fn norm(&mut self, name: &str, x: &O::Tensor) -> O::Tensor {
        let shape = [self.architecture.width];
        let gain = self.parameter(
            &format!("{name}.norm.gain"),
            ParameterKind::Vector,
            &shape,
            1.0,
            0.0,
        );
        let bias = self.parameter(
            &format!("{name}.norm.bias"),
            ParameterKind::Vector,
            &shape,
            0.0,
            0.0,
        );
        self.ops.layer_norm(x, &gain, &bias)
    }

    /// The feed-forward block, including its layer norm and its residual connection.
    pub fn feed_forward(&mut self, name: &str, x: &O::Tensor) -> O::Tensor {
        let Architecture {
            width, feed_forward, ..
        } = self.architecture;
        let normed = self.norm(name, x);
        let hidden = self.linear(&format!("{name}.up"), &normed, [width, feed_forward], 1.0);
        let hidden = self.ops.relu(hidden);
        let output = self.linear(&format!("{name}.down"), &hidden, [feed_forward, width], 0.2);
        self.ops.add(output, x)
    }

    /// `[B, N, D]` to `[B, N, H, D/H]`, and then to the order of `axes`.
    pub fn split_heads(&mut self, x: &O::Tensor, axes: [i64; 4]) -> O::Tensor {
        let Architecture { width, heads, .. } = self.architecture;
        let split = self.ops.reshape(x, &[0, 0, heads as i64, (width / heads) as i64]);
        self.ops.permute(&split, &axes)
    }

    pub fn keys_and_values(&mut self, name: &str, x: &O::Tensor) -> KeysAndValues<O::Tensor> {
        let width = self.architecture.width;
        let keys = self.linear(&format!("{name}.key"), x, [width, width], 0.7);
        let values = self.linear(&format!("{name}.value"), x, [width, width], 1.0);
        KeysAndValues {
            keys: self.split_heads(&keys, [0, 2, 3, 1]),
            values: self.split_heads(&values, [0, 2, 1, 3]),
        }
    }

    pub fn attend(
        &mut self,
        name: &str,
        x: &O::Tensor,
        over: &KeysAndValues<O::Tensor>,
        mask: &O::Tensor,
        edges: Option<&EdgeIndices<O::Tensor>>,
    ) -> O::Tensor {
        let Architecture { width, heads, .. } = self.architecture;
        // Scaling the matrix costs less than scaling the scores.
        let to_query = self.matrix(&format!("{name}.query"), [width, width], 0.7);
        let to_query = self.ops.scale(&to_query, ((width / heads) as f32).powf(-0.5));
        let queries = self.ops.matmul(x, &to_query);
        let queries = self.split_heads(&queries, [0, 2, 1, 3]);

        let scores = self.ops.matmul(&queries, &over.keys);
        let mut scores = self.ops.add(scores, mask);
        if let Some(edges) = edges {
            scores = self.add_edge_bias(name, scores, edges, heads, 0.3);
        }
        self.mix(name, &scores, &over.values)
    }

    /// From attention scores `[B, H, T, N]` and values `[B, H, N, D/H]` to `[B, T, D]`.
    pub fn mix(&mut self, name: &str, scores: &O::Tensor, values: &O::Tensor) -> O::Tensor {
        let width = self.architecture.width;
        let weights = self.ops.softmax(scores);
        let mixed = self.ops.matmul(&weights, values);
        let mixed = self.ops.permute(&mixed, &[0, 2, 1, 3]);
        let mixed = self.ops.reshape(&mixed, &[0, 0, width as i64]);
        self.linear(&format!("{name}.output"), &mixed, [width, width], 0.2)
    }

    /// Adds a learned bias, by relation and head, wherever an edge joins a query to a key.
    pub fn add_edge_bias(
        &mut self,
        name: &str,
        scores: O::Tensor,
        edges: &EdgeIndices<O::Tensor>,
        heads: usize,
        spread: f64,
    ) -> O::Tensor {
        let shape = [self.relations * heads];
        let table = self.parameter(
            &format!("{name}.edges"),
            ParameterKind::Table,
            &shape,
            spread * 0.7,
            spread,
        );
        let table = self.ops.scale(&table, EDGE_GAIN);
        self.ops.add_sparse(scores, &edges.cells, &table, &edges.slots)
    }
}
