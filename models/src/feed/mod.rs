//! Packs graphs and decoder steps into the network's padded input tensors.

mod encoder;
mod input;

use std::collections::BTreeMap;

use tocopo_graph::{Element, NodeIndex};
use tocopo_manifest::{Architecture, Encoder};

pub use self::input::NetworkInput;
use crate::{Array, Choice, Encoded, Vocabulary};

pub const POSITION_FEATURES: usize = 16;

/// Added to an attention score or logit to rule it out. Finite, so that nothing becomes NaN.
pub const MASKED: f32 = -1e9;

// A step reads one of these special ids when the element before it is not in the vocabulary.
const START: i64 = 0;
const POINTER: i64 = 1;
const UNKNOWN_TOKEN: i64 = 2;
pub(crate) const SPECIAL_INPUTS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Feed {
    pub floats: BTreeMap<NetworkInput, Array<f32>>,
    pub integers: BTreeMap<NetworkInput, Array<i64>>,
}

/// One prefix of an output, whose next element the decoder scores.
///
/// The steps of a graph form a tree, in which each attends to its ancestors. So one pass serves all
/// the hypotheses of a beam, or all the outputs of a dense example.
#[derive(Clone, Debug)]
pub struct DecoderStep {
    /// The step for the prefix that is one shorter, and the element that extends it.
    pub after: Option<(usize, Element)>,
    /// The choices whose logits are wanted.
    pub choices: Vec<Choice>,
}

/// Graphs that go through the network together.
pub struct Batch<'a> {
    pub graphs: Vec<&'a Encoded>,
    vocabulary: &'a Vocabulary,
    architecture: Architecture,
    /// The number of nodes that every graph is padded to.
    nodes: usize,
}

/// Finds a choice among the decoder's logits.
pub struct LogitIndex {
    /// The tokens that have a column, in ascending order.
    tokens: Vec<u32>,
    pub steps: usize,
    nodes: usize,
}

impl LogitIndex {
    pub fn columns(&self) -> usize {
        self.tokens.len() + 2 * self.nodes
    }

    /// The index in the flattened logits.
    pub fn of(&self, graph: usize, step: usize, choice: Choice) -> usize {
        let column = match choice {
            Choice::Token(token) => self.tokens.partition_point(|&other| other < token),
            Choice::Copy(node) => self.tokens.len() + node as usize,
            Choice::Pointer(node) => self.tokens.len() + self.nodes + node as usize,
        };
        (graph * self.steps + step) * self.columns() + column
    }
}

impl<'a> Batch<'a> {
    pub fn new(graphs: Vec<&'a Encoded>, vocabulary: &'a Vocabulary, architecture: Architecture) -> Self {
        let nodes = graphs.iter().map(|graph| graph.nodes()).max().unwrap_or(0);
        Self {
            graphs,
            vocabulary,
            architecture,
            nodes,
        }
    }

    /// `steps` has a tree of steps for each graph, with parents before their children.
    pub fn decoder_feed(&self, steps: &[Vec<DecoderStep>]) -> (Feed, LogitIndex) {
        let index = self.logit_index(steps);
        let batch = self.graphs.len();
        let length = index.steps;
        let nodes = self.nodes;
        let Architecture {
            encoder,
            heads,
            max_output,
            ..
        } = self.architecture;
        let [mut tokens, mut sources, mut depths] = [(); 3].map(|()| Array::filled(&[batch, length], 0));
        let mut mask = Array::filled(&[batch, 1, length, length], MASKED);
        let mut cross = SparseBias::default();
        let mut logits = SparseBias::default();
        for (b, (graph, steps)) in self.graphs.iter().zip(steps).enumerate() {
            for (t, step) in steps.iter().enumerate() {
                let row = b * length + t;
                let (token, node) = match &step.after {
                    None => (START, None),
                    Some((_, element)) => self.read(graph, element),
                };
                let node = node.unwrap_or(graph.start) as usize;
                tokens.data[row] = token;
                sources.data[row] = (b * nodes + node) as i64;
                let parent_of = |&t: &usize| steps[t].after.as_ref().map(|(parent, _)| *parent);
                let ancestry = std::iter::successors(Some(t), parent_of);
                for (depth, ancestor) in ancestry.enumerate() {
                    mask.data[row * length + ancestor] = 0.0;
                    depths.data[row] = depth.min(max_output - 1) as i64;
                }
                let edges = if token == POINTER {
                    graph.edges_from(node as u32..node as u32 + 1)
                } else {
                    &[]
                };
                for &[_, dst, relation] in edges {
                    let relation = relation as usize;
                    for head in 0..heads {
                        cross.push(
                            ((b * heads + head) * length + t) * nodes + dst as usize,
                            relation * heads + head,
                        );
                    }
                    logits.push(index.of(b, t, Choice::Copy(dst)), 2 * relation);
                    logits.push(index.of(b, t, Choice::Pointer(dst)), 2 * relation + 1);
                }
            }
        }
        let wanted = Array::vector(index.tokens.iter().map(|&token| token.into()).collect());
        let mut feed = Feed {
            floats: [
                (NetworkInput::StepMask, mask),
                (NetworkInput::NodeMask, self.node_mask()),
            ]
            .into(),
            integers: [
                (NetworkInput::StepTokens, tokens),
                (NetworkInput::StepNodes, sources),
                (NetworkInput::StepDepths, depths),
                (NetworkInput::OutputTokens, wanted),
            ]
            .into(),
        };
        if encoder != Encoder::Transformer {
            cross.store(&mut feed, NetworkInput::CrossCells, NetworkInput::CrossSlots);
            logits.store(&mut feed, NetworkInput::LogitCells, NetworkInput::LogitSlots);
        }
        (feed, index)
    }

    /// The token that a step reads after `element`, and the node that it was pointed at or can be copied from.
    fn read(&self, graph: &Encoded, element: &Element) -> (i64, Option<NodeIndex>) {
        let mechanisms = self.vocabulary.mechanisms();
        let token = self
            .vocabulary
            .token_of(element)
            .map_or(UNKNOWN_TOKEN, |token| i64::from(token) + SPECIAL_INPUTS as i64);
        match element {
            Element::Pointer(node) if mechanisms.pointers => (POINTER, Some(*node)),
            Element::Token(text) if mechanisms.copies => (
                token,
                graph
                    .labels
                    .iter()
                    .rposition(|label| label == text)
                    .map(|node| node as NodeIndex),
            ),
            _ => (token, None),
        }
    }

    fn logit_index(&self, steps: &[Vec<DecoderStep>]) -> LogitIndex {
        // Token 0 is always wanted, so that no tensor is empty.
        let mut wanted = vec![false; self.vocabulary.tokens()];
        for choice in steps
            .iter()
            .flatten()
            .flat_map(|step| &step.choices)
            .chain([&Choice::Token(0)])
        {
            if let Choice::Token(token) = choice {
                wanted[*token as usize] = true;
            }
        }
        let tokens = (0..)
            .zip(wanted)
            .filter_map(|(token, wanted)| wanted.then_some(token))
            .collect();
        LogitIndex {
            tokens,
            steps: steps.iter().map(Vec::len).max().unwrap_or(0).max(1),
            nodes: self.nodes,
        }
    }

    fn node_mask(&self) -> Array<f32> {
        let mut mask = Array::filled(&[self.graphs.len(), 1, 1, self.nodes], MASKED);
        for (row, graph) in mask.data.chunks_mut(self.nodes.max(1)).zip(&self.graphs) {
            row[..graph.nodes()].fill(0.0);
        }
        mask
    }
}

/// Says where to add learned edge biases: entry `slots[i]` of the bias table goes to element `cells[i]`.
#[derive(Default)]
struct SparseBias {
    cells: Vec<i64>,
    slots: Vec<i64>,
}

impl SparseBias {
    fn with_capacity(capacity: usize) -> Self {
        Self {
            cells: Vec::with_capacity(capacity),
            slots: Vec::with_capacity(capacity),
        }
    }

    fn push(&mut self, cell: usize, slot: usize) {
        self.cells.push(cell as i64);
        self.slots.push(slot as i64);
    }

    fn store(self, feed: &mut Feed, cells: NetworkInput, slots: NetworkInput) {
        feed.integers.extend([
            (cells, Array::vector(self.cells)),
            (slots, Array::vector(self.slots)),
        ]);
    }
}
