//! Products with a constant matrix in 16-bit integers, which x86 multiplies twice as fast as floats.
//!
//! Each row of the input, and each column of the matrix, is scaled to a length of 2^15. So no sum can
//! overflow, rounding costs less than storing the weights in half precision did, and a row's result
//! does not depend on the rows beside it.

use super::norm::mean;

/// A tile of the product is this many rows, all held in registers.
const ROWS: usize = 6;
/// Every tile's width divides this.
pub const COLUMN_MULTIPLE: i64 = 32;
/// Adding this rounds a float, and leaves the integer in its low bits.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

pub type Pair = [i16; 2];

/// The instructions for tiles of `C` columns.
pub trait Multiplier<const C: usize>: Copy + Send + 'static {
    /// Adds the dot product of `pair` and each of `weights` to its sum.
    fn add_products(self, sums: [i32; C], pair: Pair, weights: [Pair; C]) -> [i32; C];

    /// Compiles `work`, with all that is inlined into it, for these instructions.
    fn vectorize(self, work: impl FnOnce());
}

/// What is done to a product as it is written.
#[derive(Clone, Copy)]
pub enum Finish<'a> {
    Nothing,
    Relu,
    Add(&'a [f32]),
}

/// Takes rows, and writes as many.
pub type Product = Box<dyn FnMut(&[f32], Finish, &mut [f32]) + Send>;

/// Makes a product from a matrix, row after row, and its number of columns.
pub type Packer = fn(&[f32], usize) -> Option<Product>;

/// `None` on a processor where floats are as fast.
pub fn packer() -> Option<Packer> {
    cfg_select! {
        target_arch = "x86_64" => super::x86::packer(),
        _ => None,
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned<const C: usize>([Pair; C]);

struct Matrix<const C: usize> {
    /// For each strip of `C` columns, each pair of rows.
    weights: Vec<Aligned<C>>,
    /// What 1 stands for in each column.
    steps: Vec<f32>,
    depth: usize,
}

pub fn pack<const C: usize>(multiplier: impl Multiplier<C>, matrix: &[f32], columns: usize) -> Product {
    let depth = matrix.len() / columns;
    let mut pairs = vec![[0; 2]; depth / 2];
    let mut packed = Matrix {
        weights: vec![Aligned([[0; 2]; C]); pairs.len() * columns / C],
        steps: Vec::new(),
        depth,
    };
    for column in 0..columns {
        let values = Vec::from_iter(matrix[column..].iter().step_by(columns).copied());
        packed.steps.push(round(&values, &mut pairs));
        let strip = &mut packed.weights[column / C * pairs.len()..];
        strip
            .iter_mut()
            .zip(&pairs)
            .for_each(|(weights, pair)| weights.0[column % C] = *pair);
    }
    let mut scratch = vec![[0; 2]; ROWS * pairs.len()];
    Box::new(move |rows, finish, output| {
        multiplier.vectorize(
            #[inline(always)]
            || packed.multiply(multiplier, rows, finish, &mut scratch, output),
        );
    })
}

impl<const C: usize> Matrix<C> {
    #[inline(always)]
    fn multiply(
        &self,
        multiplier: impl Multiplier<C>,
        rows: &[f32],
        finish: Finish,
        pairs: &mut [Pair],
        output: &mut [f32],
    ) {
        let columns = self.steps.len();
        let length = self.depth / 2;
        for (block, rows) in rows.chunks(ROWS * self.depth).enumerate() {
            let mut steps = [0.0; ROWS];
            for (row, values) in rows.chunks_exact(self.depth).enumerate() {
                steps[row] = round(values, &mut pairs[row * length..][..length]);
            }
            for (strip, column_steps) in self.steps.as_chunks::<C>().0.iter().enumerate() {
                let sums = tile(multiplier, pairs, &self.weights[strip * length..][..length]);
                for row in 0..rows.len() / self.depth {
                    let mut values = [0.0; C];
                    for column in 0..C {
                        values[column] = sums[row][column] as f32 * steps[row] * column_steps[column];
                    }
                    let start = (block * ROWS + row) * columns + strip * C;
                    output[start..][..C].copy_from_slice(&finish.apply(values, start));
                }
            }
        }
    }
}

impl Finish<'_> {
    /// `start` is where `values` stand in the output.
    #[inline(always)]
    fn apply<const C: usize>(self, mut values: [f32; C], start: usize) -> [f32; C] {
        match self {
            Self::Nothing => {}
            Self::Relu => {
                values
                    .iter_mut()
                    .for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value });
            }
            Self::Add(other) => {
                values
                    .iter_mut()
                    .zip(&other[start..][..C])
                    .for_each(|(value, other)| *value += other);
            }
        }
        values
    }
}

#[inline(always)]
fn tile<const C: usize>(
    multiplier: impl Multiplier<C>,
    pairs: &[Pair],
    weights: &[Aligned<C>],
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

/// Writes `values` as integers, and gives what 1 stands for.
#[inline(always)]
fn round(values: &[f32], pairs: &mut [Pair]) -> f32 {
    let length = (mean(values, |value| value * value) * values.len() as f32).sqrt();
    let step = length / f32::from(i16::MAX) + 1e-20;
    let scale = step.recip();
    for (integer, value) in pairs.as_flattened_mut().iter_mut().zip(values) {
        *integer = (value * scale + ROUNDER).to_bits() as i16;
    }
    step
}
