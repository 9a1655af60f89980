//! Builds the encoder's input tensors from a batch of graphs.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use tocopo_manifest::Encoder;

use super::{Batch, Feed, NetworkInput, POSITION_FEATURES, SparseBias};
use crate::Array;

/// A GGNN's edges come in blocks of this many, each of one relation.
const BLOCK: usize = 64;

impl Batch<'_> {
    pub fn encoder_feed(&self) -> Feed {
        let batch = self.graphs.len();
        let nodes = self.nodes;
        let bag_size = self
            .graphs
            .iter()
            .flat_map(|graph| &graph.symbols)
            .map(Vec::len)
            .max()
            .unwrap_or(0)
            .max(1);
        let mut symbols = Array::filled(&[batch, nodes, bag_size], 0);
        for (b, graph) in self.graphs.iter().enumerate() {
            for (row, own) in symbols.data[b * nodes * bag_size..]
                .chunks_mut(bag_size)
                .zip(&graph.symbols)
            {
                row.iter_mut()
                    .zip(own)
                    .for_each(|(slot, &symbol)| *slot = symbol.into());
            }
        }
        let encodings: Vec<f32> = (0..nodes).flat_map(position_encoding).collect();
        let positions = Array {
            shape: vec![batch, nodes, POSITION_FEATURES],
            data: encodings.repeat(batch),
        };
        let mut feed = Feed {
            floats: [(NetworkInput::Positions, positions)].into(),
            integers: [(NetworkInput::Symbols, symbols)].into(),
        };
        match self.architecture.encoder {
            Encoder::Great => {
                self.edge_biases()
                    .store(&mut feed, NetworkInput::EdgeCells, NetworkInput::EdgeSlots);
            }
            Encoder::Transformer => {}
            Encoder::Ggnn => self.store_messages(&mut feed),
        }
        if self.architecture.encoder != Encoder::Ggnn {
            feed.floats.insert(NetworkInput::NodeMask, self.node_mask());
        }
        feed
    }

    fn edge_biases(&self) -> SparseBias {
        let nodes = self.nodes;
        let heads = self.architecture.heads;
        let count: usize = self.graphs.iter().map(|graph| graph.edges.len()).sum();
        let mut edges = SparseBias::with_capacity(heads * count);
        for (b, graph) in self.graphs.iter().enumerate() {
            for head in 0..heads {
                for &[src, dst, relation] in &graph.edges {
                    let cell = ((b * heads + head) * nodes + src as usize) * nodes + dst as usize;
                    edges.push(cell, relation as usize * heads + head);
                }
            }
        }
        edges
    }

    fn store_messages(&self, feed: &mut Feed) {
        // The first relation always has a block, so that no tensor is empty.
        let mut by_relation = BTreeMap::from([(0, vec![([0, 0], 0.0)])]);
        for (b, graph) in self.graphs.iter().enumerate() {
            let place = |node: u32| (b * self.nodes) as i64 + i64::from(node);
            let mut edges = graph.edges.clone();
            edges.sort_by_key(|&[receiver, _, relation]| (receiver, relation));
            for same_relation in edges.chunk_by(|a, b| (a[0], a[2]) == (b[0], b[2])) {
                let message = |&[receiver, sender, _]: &[u32; 3]| {
                    (
                        [place(sender), place(receiver)],
                        (same_relation.len() as f32).recip(),
                    )
                };
                by_relation
                    .entry(i64::from(same_relation[0][2]))
                    .or_default()
                    .extend(same_relation.iter().map(message));
            }
        }
        let mut messages = Vec::new();
        let mut relations = Vec::new();
        for (relation, own) in by_relation {
            messages.extend(own);
            relations.resize(messages.len().div_ceil(BLOCK), relation);
            messages.resize(relations.len() * BLOCK, ([0, 0], 0.0));
        }
        let ends = |end: usize| messages.iter().map(|(ends, _)| ends[end]).collect();
        let shares = messages.iter().map(|(_, share)| *share).collect();
        feed.floats.insert(
            NetworkInput::Shares,
            Array {
                shape: vec![relations.len(), BLOCK, 1],
                data: shares,
            },
        );
        feed.integers.extend([
            (
                NetworkInput::Senders,
                Array {
                    shape: vec![relations.len(), BLOCK],
                    data: ends(0),
                },
            ),
            (NetworkInput::Receivers, Array::vector(ends(1))),
            (NetworkInput::BlockRelations, Array::vector(relations)),
        ]);
    }
}

/// Sines and cosines of a position, with periods from 6 to about 2,000 nodes.
fn position_encoding(position: usize) -> impl Iterator<Item = f32> {
    static RATES: LazyLock<[f32; POSITION_FEATURES / 2]> =
        LazyLock::new(|| std::array::from_fn(|i| 2.3f32.powi(-(i as i32))));
    RATES
        .iter()
        .flat_map(move |rate| <[f32; 2]>::from((position as f32 * rate).sin_cos()))
}
