//! One layer of the encoder: attention and then a feed-forward network, each with a residual connection.

use tocopo_models::network::EDGE_GAIN;
use tocopo_models::{Architecture, Array, Encoded, Weights};

use crate::attention::{Attended, Attention, Projections};
use crate::layers::{Linear, Norm, Normed};
use crate::vector::vectorised;
use crate::{Arithmetic, Loader, Matrix};

pub struct Block {
    arithmetic: Arithmetic,
    attention_norm: Norm,
    query: Linear,
    key: Linear,
    value: Linear,
    edges_name: String,
    /// By head and relation.
    biases: Matrix,
    output: Linear,
    feed_forward_norm: Norm,
    up: Linear,
    down: Linear,
}

/// What the backward pass needs of the forward one.
pub struct Activations {
    before_attention: Normed,
    projections: Projections,
    attended: Attended,
    before_feed_forward: Normed,
    hidden: Matrix,
}

impl Block {
    pub fn new(loader: &Loader, architecture: Architecture, layer: usize) -> Self {
        let Architecture { width, heads, .. } = architecture;
        let [attention, feed_forward] =
            ["attention", "feed_forward"].map(|part| format!("encoder.{layer}.{part}"));
        let edges_name = format!("{attention}.edges");
        Self {
            arithmetic: loader.arithmetic,
            attention_norm: loader.norm(&attention),
            query: loader.scaled(format!("{attention}.query"), ((width / heads) as f32).powf(-0.5)),
            key: loader.linear(format!("{attention}.key")),
            value: loader.linear(format!("{attention}.value")),
            biases: with_edge_gain(&Matrix::of((loader.weight)(&edges_name).data, heads)),
            edges_name,
            output: loader.linear(format!("{attention}.output")),
            feed_forward_norm: loader.norm(&feed_forward),
            up: loader.linear(format!("{feed_forward}.up")),
            down: loader.linear(format!("{feed_forward}.down")),
        }
    }

    fn attention<'a>(&'a self, graphs: &'a [&Encoded], of: &'a Projections) -> Attention<'a> {
        Attention { arithmetic: self.arithmetic, graphs, biases: &self.biases, of }
    }

    pub fn forward(&self, graphs: &[&Encoded], nodes: &mut Matrix) -> Activations {
        let before_attention = self.attention_norm.forward(nodes);
        let [queries, keys, values] =
            [&self.query, &self.key, &self.value].map(|linear| linear.forward(&before_attention.output));
        let projections = Projections { queries, keys, values };
        let attended = self.attention(graphs, &projections).forward();
        self.output.add_to(nodes, &attended.mixed);

        let before_feed_forward = self.feed_forward_norm.forward(nodes);
        let mut hidden = self.up.forward(&before_feed_forward.output);
        (0..hidden.rows)
            .for_each(|row| hidden.row_mut(row).iter_mut().for_each(|cell| *cell = cell.max(0.0)));
        self.down.add_to(nodes, &hidden);
        Activations { before_attention, projections, attended, before_feed_forward, hidden }
    }

    /// Turns `nodes` from the gradient of the output into that of the input.
    pub fn backward(
        &self,
        graphs: &[&Encoded],
        kept: Activations,
        nodes: &mut Matrix,
        gradients: &mut Weights,
    ) {
        let mut hidden = self.down.backward(&kept.hidden, nodes, gradients);
        vectorised(
            #[inline(always)]
            || {
                for row in 0..hidden.rows {
                    let cells = hidden.row_mut(row).iter_mut().zip(kept.hidden.row(row));
                    cells.for_each(|(cell, &active)| *cell = if active > 0.0 { *cell } else { 0.0 });
                }
            },
        );
        let normed = self.up.backward(&kept.before_feed_forward.output, &hidden, gradients);
        self.feed_forward_norm.backward_into(nodes, &kept.before_feed_forward, normed, gradients);

        let mixed = self.output.backward(&kept.attended.mixed, nodes, gradients);
        let (projections, biases) =
            self.attention(graphs, &kept.projections).backward(&kept.attended, &mixed);
        gradients.insert(self.edges_name.clone(), Array::vector(with_edge_gain(&biases).into_values()));
        let input = &kept.before_attention.output;
        let mut normed = self.query.backward(input, &projections.queries, gradients);
        self.key.backward_into(&mut normed, input, &projections.keys, gradients);
        self.value.backward_into(&mut normed, input, &projections.values, gradients);
        self.attention_norm.backward_into(nodes, &kept.before_attention, normed, gradients);
    }
}

/// Also transposed, since biases are stored by relation and used by head.
fn with_edge_gain(table: &Matrix) -> Matrix {
    let column = |column| (0..table.rows).map(move |row| EDGE_GAIN * table.row(row)[column]);
    Matrix::of((0..table.columns).flat_map(column).collect(), table.rows)
}
