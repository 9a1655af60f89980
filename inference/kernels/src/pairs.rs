//! Products with a constant matrix in 16-bit integers, which x86 multiplies twice as fast as floats.
//!
//! Each row of the input, and each column of the matrix, is scaled to a length of 2^15. So no sum can
//! overflow, rounding costs less than storing the weights in half precision did, and a row's result
//! does not depend on the rows beside it.

use super::linear::{Epilogue, QuantizedMatMul, round};
use super::norm::sum;

/// A tile of the product is this many rows, all held in registers.
const ROWS: usize = 6;

pub type I16Pair = [i16; 2];

/// The instructions for tiles of `C` columns.
pub trait Multiplier<const C: usize>: Copy + Send + Sync + 'static {
    /// Adds the dot product of `pair` and each of `weights` to its sum.
    fn add_products(self, sums: [i32; C], pair: I16Pair, weights: [I16Pair; C]) -> [i32; C];

    /// Compiles `work`, with all that is inlined into it, for these instructions.
    fn vectorize(self, work: impl FnOnce());
}

/// Leaves the instructions to the compiler.
#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Multiplier<16> for Portable {
    #[inline(always)]
    fn add_products(self, sums: [i32; 16], pair: I16Pair, weights: [I16Pair; 16]) -> [i32; 16] {
        let product = |a: i16, b: i16| i32::from(a) * i32::from(b);
        std::array::from_fn(|at| {
            sums[at] + product(pair[0], weights[at][0]) + product(pair[1], weights[at][1])
        })
    }

    fn vectorize(self, work: impl FnOnce()) {
        work();
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct AlignedPairs<const C: usize>([I16Pair; C]);

struct QuantizedMatrix<const C: usize> {
    /// For each strip of `C` columns, each pair of rows.
    weights: Vec<AlignedPairs<C>>,
    /// Each column's quantization scale: the float that the integer 1 stands for.
    scales: Vec<f32>,
    depth: usize,
}

pub fn pack<const C: usize>(multiplier: impl Multiplier<C>, matrix: &[f32], depth: usize) -> QuantizedMatMul {
    let columns = matrix.len() / depth;
    let mut pairs = vec![[0; 2]; depth / 2];
    let mut packed = QuantizedMatrix {
        weights: vec![AlignedPairs([[0; 2]; C]); pairs.len() * columns / C],
        scales: Vec::new(),
        depth,
    };
    for (column, values) in matrix.chunks_exact(depth).enumerate() {
        packed.scales.push(quantize(values, &mut pairs));
        let strip = &mut packed.weights[column / C * pairs.len()..];
        strip
            .iter_mut()
            .zip(&pairs)
            .for_each(|(weights, pair)| weights.0[column % C] = *pair);
    }
    Box::new(move |rows, epilogue, output| {
        let mut scratch = vec![[0; 2]; ROWS * depth / 2];
        multiplier.vectorize(
            #[inline(always)]
            || packed.multiply(multiplier, rows, epilogue, &mut scratch, output),
        );
    })
}

impl<const C: usize> QuantizedMatrix<C> {
    #[inline(always)]
    fn multiply(
        &self,
        multiplier: impl Multiplier<C>,
        rows: &[f32],
        epilogue: Epilogue,
        pairs: &mut [I16Pair],
        output: &mut [f32],
    ) {
        let columns = self.scales.len();
        let length = self.depth / 2;
        for (block, rows) in rows.chunks(ROWS * self.depth).enumerate() {
            let mut scales = [0.0; ROWS];
            for (row, values) in rows.chunks_exact(self.depth).enumerate() {
                scales[row] = quantize(values, &mut pairs[row * length..][..length]);
            }
            for (strip, column_scales) in self.scales.as_chunks::<C>().0.iter().enumerate() {
                let sums = tile(multiplier, pairs, &self.weights[strip * length..][..length]);
                for row in 0..rows.len() / self.depth {
                    let start = (block * ROWS + row) * columns + strip * C;
                    let values = epilogue.apply(&sums[row], scales[row], column_scales, start);
                    output[start..][..C].copy_from_slice(&values);
                }
            }
        }
    }
}

#[inline(always)]
fn tile<const C: usize>(
    multiplier: impl Multiplier<C>,
    pairs: &[I16Pair],
    weights: &[AlignedPairs<C>],
) -> [[i32; C]; ROWS] {
    let length = weights.len();
    let mut rows = [&pairs[..0]; ROWS];
    let mut sums = [[0; C]; ROWS];
    for row in 0..ROWS {
        rows[row] = &pairs[row * length..][..length];
    }
    for (index, weights) in weights.iter().enumerate() {
        for row in 0..ROWS {
            sums[row] = multiplier.add_products(sums[row], rows[row][index], weights.0);
        }
    }
    sums
}

/// Writes `values` as integers, and gives their scale.
#[inline(always)]
fn quantize(values: &[f32], pairs: &mut [I16Pair]) -> f32 {
    let length = sum(values, |value| value * value).sqrt();
    let scale = length / f32::from(i16::MAX) + 1e-20;
    let inverse = scale.recip();
    for (integer, value) in pairs.as_flattened_mut().iter_mut().zip(values) {
        *integer = round(value * inverse);
    }
    scale
}
