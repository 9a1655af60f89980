//! The GREAT encoder's forward and backward passes, fused for training on a CPU.
//!
//! [`Encoder`] computes what `Network::encode` defines, without padding and without keeping attention
//! scores. The trainer runs the decoder and the loss on libtorch, and hands their gradients back here.
//! Its tests hold every gradient to that of libtorch's autograd.

mod attention;
mod block;
mod layers;
mod matrix;
mod product;
mod vector;

use std::collections::BTreeMap;
use std::ops::Range;

use tocopo_models::feed::{POSITION_FEATURES, waves};
use tocopo_models::{Architecture, Array, Encoded, Weights};

use self::block::{Activations, Block};
use self::layers::{Linear, Norm, Normed};
use self::matrix::Matrix;
pub use self::product::Arithmetic;
use self::vector::vectorised;

/// The name of the embedding table.
pub const SYMBOLS: &str = "encoder.symbols";

/// The weights of one step, packed. Any number of batches can go through them at once.
pub struct Encoder {
    symbols: Matrix,
    positions: Linear,
    blocks: Vec<Block>,
    norm: Norm,
    /// To the keys and then the values of each decoder layer.
    projections: Vec<Linear>,
}

/// A forward pass, with what its backward pass needs.
pub struct Pass<'a> {
    encoder: &'a Encoder,
    graphs: &'a [&'a Encoded],
    waves: Matrix,
    blocks: Vec<Activations>,
    normed: Normed,
}

pub struct Gradients {
    /// Of every weight but the embeddings.
    pub weights: Weights,
    /// Of the rows of [`SYMBOLS`] that the batch used.
    pub symbols: BTreeMap<u32, Vec<f32>>,
}

struct Loader<'a> {
    weight: &'a dyn Fn(&str) -> Array<f32>,
    arithmetic: Arithmetic,
}

impl Loader<'_> {
    fn linear(&self, name: String) -> Linear {
        self.scaled(name, 1.0)
    }

    fn scaled(&self, name: String, gain: f32) -> Linear {
        let stored = (self.weight)(&name);
        Linear::new(name, stored, gain, self.arithmetic)
    }

    fn norm(&self, name: &str) -> Norm {
        let [gain, bias] = ["gain", "bias"].map(|part| (self.weight)(&format!("{name}.norm.{part}")).data);
        Norm { name: format!("{name}.norm"), gain, bias }
    }
}

impl Encoder {
    /// `weight` gives each of a GREAT network's weights by its name.
    pub fn new(
        architecture: Architecture,
        arithmetic: Arithmetic,
        weight: &dyn Fn(&str) -> Array<f32>,
    ) -> Self {
        let loader = Loader { weight, arithmetic };
        let cross =
            |layer| ["key", "value"].map(|part| loader.linear(format!("decoder.{layer}.cross.{part}")));
        Self {
            symbols: Matrix::of(weight(SYMBOLS).data, architecture.width),
            positions: loader.linear("encoder.positions".into()),
            blocks: (0..architecture.encoder_layers)
                .map(|layer| Block::new(&loader, architecture, layer))
                .collect(),
            norm: loader.norm("encoder.output"),
            projections: (0..architecture.decoder_layers).flat_map(cross).collect(),
        }
    }

    /// The outputs are the nodes, and then the keys and the values of each decoder layer. Each is
    /// `[B, N, D]`, and zero at padding.
    pub fn forward<'a>(&'a self, graphs: &'a [&'a Encoded]) -> (Vec<Array<f32>>, Pass<'a>) {
        let waves = graphs.iter().flat_map(|graph| (0..graph.nodes()).flat_map(waves));
        let waves = Matrix::of(waves.collect(), POSITION_FEATURES);
        let mut nodes = self.positions.forward(&waves);
        vectorised(
            #[inline(always)]
            || {
                for (node, symbol) in symbols_of(graphs) {
                    vector::add(nodes.row_mut(node), self.symbols.row(symbol as usize));
                }
            },
        );
        let blocks = self.blocks.iter().map(|block| block.forward(graphs, &mut nodes)).collect();
        let normed = self.norm.forward(&nodes);
        let projected = self.projections.iter().map(|linear| padded(graphs, &linear.forward(&normed.output)));
        let outputs = [padded(graphs, &normed.output)].into_iter().chain(projected).collect();
        (outputs, Pass { encoder: self, graphs, waves, blocks, normed })
    }
}

impl Pass<'_> {
    /// From the gradient of each output.
    pub fn backward(self, outputs: &[Array<f32>]) -> Gradients {
        let Self { encoder, graphs, waves, blocks, normed } = self;
        let (mut weights, mut symbols) = (Weights::new(), BTreeMap::new());
        let mut gradient = unpadded(graphs, &outputs[0]);
        for (linear, output) in encoder.projections.iter().zip(&outputs[1..]) {
            linear.backward_into(&mut gradient, &normed.output, &unpadded(graphs, output), &mut weights);
        }
        let mut nodes = Matrix::zeros(gradient.rows, gradient.columns);
        encoder.norm.backward_into(&mut nodes, &normed, gradient, &mut weights);
        for (block, kept) in encoder.blocks.iter().zip(blocks).rev() {
            block.backward(graphs, kept, &mut nodes, &mut weights);
        }
        encoder.positions.file(&waves, &nodes, &mut weights);
        for (node, symbol) in symbols_of(graphs) {
            vector::add(symbols.entry(symbol).or_insert_with(|| vec![0.0; nodes.columns]), nodes.row(node));
        }
        Gradients { weights, symbols }
    }
}

/// Where each graph's nodes are among the batch's.
fn rows_of(graphs: &[&Encoded]) -> impl Iterator<Item = Range<usize>> {
    graphs.iter().scan(0, |end, graph| Some(std::mem::replace(end, *end + graph.nodes())..*end))
}

/// Each node of the batch, with each of its symbols.
fn symbols_of(graphs: &[&Encoded]) -> impl Iterator<Item = (usize, u32)> {
    let nodes = graphs.iter().flat_map(|graph| graph.symbols()).enumerate();
    nodes.flat_map(|(node, symbols)| symbols.iter().map(move |&symbol| (node, symbol)))
}

fn padded(graphs: &[&Encoded], matrix: &Matrix) -> Array<f32> {
    let longest = graphs.iter().map(|graph| graph.nodes()).max().unwrap_or(0);
    let mut array = Array::filled(&[graphs.len(), longest, matrix.columns], 0.0);
    for (own, rows) in array.data.chunks_mut(longest * matrix.columns).zip(rows_of(graphs)) {
        own.chunks_mut(matrix.columns).zip(rows).for_each(|(to, row)| to.copy_from_slice(matrix.row(row)));
    }
    array
}

fn unpadded(graphs: &[&Encoded], array: &Array<f32>) -> Matrix {
    let (longest, width) = (array.shape[1], array.shape[2]);
    let parts =
        array.data.chunks(longest * width).zip(graphs).map(|(own, graph)| &own[..graph.nodes() * width]);
    Matrix::of(Vec::from_iter(parts).concat(), width)
}
