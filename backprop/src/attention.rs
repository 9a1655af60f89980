//! Self-attention within each graph, with a bias along edges.
//!
//! It takes a strip of queries at a time, so that the scores stay in cache. They are not kept: the
//! backward pass computes them again.

use std::ops::Range;

use tocopo_models::Encoded;
use tocopo_models::feed::MASKED;

use crate::Matrix;
use crate::matrix::ViewMut;
use crate::product::Operand::{Plain, Transposed};
use crate::product::{Arithmetic, Factor, Store};
use crate::vector::{self, vectorised};

const STRIP: usize = 64;

/// Rows of scores are padded to a multiple of this, which suits both products and vectors.
const PADDING: usize = 2 * vector::LANES;

/// A row for each node of each graph in turn.
pub struct Projections {
    pub queries: Matrix,
    pub keys: Matrix,
    pub values: Matrix,
}

pub struct Attended {
    pub mixed: Matrix,
    /// The log of each softmax's divisor, by node and head.
    divisors: Matrix,
}

pub struct Attention<'a> {
    pub arithmetic: Arithmetic,
    pub graphs: &'a [&'a Encoded],
    /// By head and relation.
    pub biases: &'a Matrix,
    pub of: &'a Projections,
}

/// One head of one graph.
struct Head<'a> {
    graph: &'a Encoded,
    number: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    keys: Factor,
}

impl Head<'_> {
    fn strips(&self) -> impl Iterator<Item = Range<usize>> {
        self.rows.clone().step_by(STRIP).map(|first| first..self.rows.end.min(first + STRIP))
    }

    /// Each edge from the strip: its row and column among the strip's scores, and its relation.
    fn edges(&self, strip: &Range<usize>) -> impl Iterator<Item = [usize; 3]> {
        let first = (strip.start - self.rows.start) as u32;
        let edges = self.graph.edges_from(first..first + strip.len() as u32);
        edges
            .iter()
            .map(move |&[src, dst, relation]| [(src - first) as usize, dst as usize, relation as usize])
    }

    /// A number for each query of the strip and each key, and padding.
    fn cells<'b>(&self, strip: &Range<usize>, buffer: &'b mut Vec<f32>) -> ViewMut<'b> {
        let columns = self.rows.len().next_multiple_of(PADDING);
        buffer.resize(buffer.len().max(strip.len() * columns), 0.0);
        Matrix::of(&mut buffer[..strip.len() * columns], columns)
    }
}

impl Attention<'_> {
    fn heads(&self) -> impl Iterator<Item = Head<'_>> {
        let width = self.of.keys.columns / self.biases.rows;
        self.graphs.iter().zip(crate::rows_of(self.graphs)).flat_map(move |(graph, rows)| {
            (0..self.biases.rows).map(move |number| {
                let columns = number * width..(number + 1) * width;
                let keys = Factor::new(self.arithmetic, Transposed(self.of.keys.part(&rows, &columns)));
                Head { graph, number, rows: rows.clone(), columns, keys }
            })
        })
    }

    fn scores<'b>(&self, head: &Head, strip: &Range<usize>, buffer: &'b mut Vec<f32>) -> ViewMut<'b> {
        let (mut scores, biases) = (head.cells(strip, buffer), self.biases.row(head.number));
        let queries = self.of.queries.part(strip, &head.columns);
        head.keys.multiply(Plain(queries), Store::Replace, scores.view_mut());
        (0..scores.rows).for_each(|row| scores.row_mut(row)[head.rows.len()..].fill(MASKED));
        head.edges(strip).for_each(|[row, column, relation]| scores.row_mut(row)[column] += biases[relation]);
        scores
    }

    pub fn forward(&self) -> Attended {
        let Matrix { rows, columns, .. } = self.of.values;
        let (mut mixed, mut divisors) = (Matrix::zeros(rows, columns), Matrix::zeros(rows, self.biases.rows));
        let mut buffer = Vec::new();
        for head in self.heads() {
            let values = Factor::new(self.arithmetic, Plain(self.of.values.part(&head.rows, &head.columns)));
            for strip in head.strips() {
                let mut weights = self.scores(&head, &strip, &mut buffer);
                vectorised(
                    #[inline(always)]
                    || {
                        for (row, node) in strip.clone().enumerate() {
                            divisors.row_mut(node)[head.number] = softmax(weights.row_mut(row));
                        }
                    },
                );
                let weights = weights.part(&(0..strip.len()), &(0..head.rows.len()));
                values.multiply(Plain(weights), Store::Replace, mixed.part_mut(&strip, &head.columns));
            }
        }
        Attended { mixed, divisors }
    }

    /// The gradients of the projections and of the biases, from that of the mixed values.
    pub fn backward(&self, attended: &Attended, gradient: &Matrix) -> (Projections, Matrix) {
        let [mut queries, mut keys, mut values] =
            [(); 3].map(|()| Matrix::zeros(gradient.rows, gradient.columns));
        let mut biases = Matrix::zeros(self.biases.rows, self.biases.columns);
        let (mut buffer, mut second_buffer) = (Vec::new(), Vec::new());
        let factor = |right| Factor::new(self.arithmetic, right);
        for head in self.heads() {
            let Head { rows, columns, number, .. } = &head;
            let (own_keys, own_values) = (
                factor(Plain(self.of.keys.part(rows, columns))),
                factor(Transposed(self.of.values.part(rows, columns))),
            );
            for strip in head.strips() {
                let (outer, mixed) = (gradient.part(&strip, columns), attended.mixed.part(&strip, columns));
                let mut weights = self.scores(&head, &strip, &mut buffer);
                let mut scores = head.cells(&strip, &mut second_buffer);
                own_values.multiply(Plain(outer), Store::Replace, scores.view_mut());
                vectorised(
                    #[inline(always)]
                    || {
                        for (row, node) in strip.clone().enumerate() {
                            vector::exponentiate(weights.row_mut(row), attended.divisors.row(node)[*number]);
                            let mean = vector::dot(outer.row(row), mixed.row(row));
                            let cells = scores.row_mut(row).iter_mut().zip(weights.row(row));
                            cells.for_each(|(cell, weight)| *cell = (*cell - mean) * weight);
                        }
                    },
                );
                let biases = biases.row_mut(*number);
                head.edges(&strip)
                    .for_each(|[row, column, relation]| biases[relation] += scores.row(row)[column]);

                own_keys.multiply(
                    Plain(scores.part(&(0..strip.len()), &(0..rows.len()))),
                    Store::Replace,
                    queries.part_mut(&strip, columns),
                );
                let own_queries = factor(Plain(self.of.queries.part(&strip, columns)));
                own_queries.multiply(Transposed(scores.view()), Store::Add, keys.part_mut(rows, columns));
                factor(Plain(outer)).multiply(
                    Transposed(weights.view()),
                    Store::Add,
                    values.part_mut(rows, columns),
                );
            }
        }
        (Projections { queries, keys, values }, biases)
    }
}

/// In place. Gives the log of its divisor.
#[inline(always)]
fn softmax(row: &mut [f32]) -> f32 {
    let highest = vector::max(row);
    vector::exponentiate(row, highest);
    let total = vector::sum(row);
    vector::scale(row, total.recip());
    highest + total.ln()
}
