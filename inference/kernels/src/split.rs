//! Products with a constant matrix in 16-bit integers that are split into bytes, since ARM is quick only with those.
//!
//! Each row of the input, and each column of the matrix, is scaled by its own largest magnitude, so a row's result
//! does not depend on the rows beside it. Each integer is then `256 * high + low`, in two signed bytes. The product of
//! two low bytes matters about as little as the rounding, and is left out. So 16 multiply-adds take three instructions,
//! where floats take four.

use super::linear::{Epilogue, QuantizedMatMul, round};

/// A tile's sums take 24 of ARM's 32 registers, its weights four, and its inputs three.
const ROWS: usize = 6;
const COLUMNS: usize = 8;
/// The largest integer whose bytes both fit, and those of its negative.
const LARGEST: f32 = (256 * 127 + 127) as f32;
/// Up to this depth, no sum can overflow.
const MAX_DEPTH: usize = 1 << 16;

/// One byte from each of four integers that follow each other along the depth.
type Quad = [i8; 4];
pub type Vector = [Quad; 4];

/// The instruction that multiplies bytes.
pub trait Multiplier: Copy + Send + Sync + 'static {
    /// Adds the dot product of `inputs[LANE]` and each of `weights` to its sum.
    fn add_products<const LANE: usize>(self, sums: [i32; 4], weights: Vector, inputs: Vector) -> [i32; 4];

    /// Compiles `work`, with all that is inlined into it, for this instruction.
    fn vectorize(self, work: impl FnOnce());
}

/// Does what ARM's SDOT does, on any processor.
#[derive(Clone, Copy)]
pub struct Emulated;

impl Multiplier for Emulated {
    #[inline(always)]
    fn add_products<const LANE: usize>(
        self,
        mut sums: [i32; 4],
        weights: Vector,
        inputs: Vector,
    ) -> [i32; 4] {
        for (sum, weights) in sums.iter_mut().zip(weights) {
            for (weight, input) in weights.into_iter().zip(inputs[LANE]) {
                *sum += i32::from(weight) * i32::from(input);
            }
        }
        sums
    }

    fn vectorize(self, work: impl FnOnce()) {
        work();
    }
}

/// Four steps along the depth for a tile's rows: each row's high bytes, and then its low ones.
type Inputs = [[Quad; 2]; ROWS];

/// Four steps along the depth for a tile's columns.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Weights {
    high: [Vector; COLUMNS / 4],
    low: [Vector; COLUMNS / 4],
}

/// One row of a tile.
#[derive(Clone, Copy)]
struct Sums {
    /// Of high bytes by high bytes.
    high: [[i32; 4]; COLUMNS / 4],
    /// Of high bytes by low bytes, and low by high.
    mixed: [[i32; 4]; COLUMNS / 4],
}

struct SplitMatrix {
    /// For each strip of columns, its whole depth.
    weights: Vec<Weights>,
    /// Each column's quantization scale, times the 65,536 that a product of high bytes counts for.
    scales: Vec<f32>,
    depth: usize,
}

/// Gives `None` if the matrix is too deep.
pub fn pack(multiplier: impl Multiplier, matrix: &[f32], depth: usize) -> Option<QuantizedMatMul> {
    if depth > MAX_DEPTH {
        return None;
    }
    let length = depth.div_ceil(4);
    let mut packed = SplitMatrix {
        weights: vec![Weights::default(); length * (matrix.len() / depth) / COLUMNS],
        scales: Vec::new(),
        depth,
    };
    let mut bytes = Bytes::new(length);
    for (column, values) in matrix.chunks_exact(depth).enumerate() {
        packed.scales.push(65536.0 * bytes.quantize(values));
        let strip = &mut packed.weights[column / COLUMNS * length..];
        for (weights, [high, low]) in strip.iter_mut().zip(bytes.quads()) {
            weights.high.as_flattened_mut()[column % COLUMNS] = high;
            weights.low.as_flattened_mut()[column % COLUMNS] = low;
        }
    }
    Some(Box::new(move |rows, epilogue, output| {
        multiplier.vectorize(
            #[inline(always)]
            || packed.multiply(multiplier, rows, epilogue, output),
        );
    }))
}

impl SplitMatrix {
    #[inline(always)]
    fn multiply(&self, multiplier: impl Multiplier, rows: &[f32], epilogue: Epilogue, output: &mut [f32]) {
        let columns = self.scales.len();
        let length = self.depth.div_ceil(4);
        let mut bytes = Bytes::new(length);
        let mut inputs = vec![Inputs::default(); length];
        for (block, rows) in rows.chunks(ROWS * self.depth).enumerate() {
            let mut scales = [0.0; ROWS];
            for (row, values) in rows.chunks_exact(self.depth).enumerate() {
                scales[row] = bytes.quantize(values);
                for (inputs, quads) in inputs.iter_mut().zip(bytes.quads()) {
                    inputs[row] = quads;
                }
            }
            let strips = self.weights.chunks_exact(length);
            for (strip, (weights, column_scales)) in
                strips.zip(self.scales.as_chunks::<COLUMNS>().0).enumerate()
            {
                let sums = tile(multiplier, &inputs, weights);
                for row in 0..rows.len() / self.depth {
                    let start = (block * ROWS + row) * columns + strip * COLUMNS;
                    let values = epilogue.apply(&sums[row], scales[row], column_scales, start);
                    output[start..][..COLUMNS].copy_from_slice(&values);
                }
            }
        }
    }
}

/// The sums of a tile, in which a product of high bytes counts as it is.
#[inline(always)]
fn tile(multiplier: impl Multiplier, inputs: &[Inputs], weights: &[Weights]) -> [[i32; COLUMNS]; ROWS] {
    // Starting at a half makes the shift at the end round.
    let mut sums = [Sums {
        high: [[0; 4]; COLUMNS / 4],
        mixed: [[128; 4]; COLUMNS / 4],
    }; ROWS];
    for (inputs, weights) in inputs.iter().zip(weights) {
        // Two rows share a vector.
        let inputs: [Vector; ROWS / 2] = pulp::cast(*inputs);
        for pair in 0..ROWS / 2 {
            sums[2 * pair].add::<0, 1>(multiplier, weights, inputs[pair]);
            sums[2 * pair + 1].add::<2, 3>(multiplier, weights, inputs[pair]);
        }
    }
    let mut totals = [[0; COLUMNS]; ROWS];
    for (totals, Sums { high, mixed }) in totals.iter_mut().zip(&sums) {
        for (column, total) in totals.iter_mut().enumerate() {
            *total = high.as_flattened()[column] + (mixed.as_flattened()[column] >> 8);
        }
    }
    totals
}

impl Sums {
    /// `HIGH` and `LOW` are where this row's bytes stand in `inputs`.
    #[inline(always)]
    fn add<const HIGH: usize, const LOW: usize>(
        &mut self,
        multiplier: impl Multiplier,
        weights: &Weights,
        inputs: Vector,
    ) {
        let Self { high, mixed } = self;
        for at in 0..COLUMNS / 4 {
            mixed[at] = multiplier.add_products::<LOW>(mixed[at], weights.high[at], inputs);
            high[at] = multiplier.add_products::<HIGH>(high[at], weights.high[at], inputs);
            mixed[at] = multiplier.add_products::<HIGH>(mixed[at], weights.low[at], inputs);
        }
    }
}

/// A row or a column in integers, padded with zeros.
struct Bytes {
    high: Vec<Quad>,
    low: Vec<Quad>,
}

impl Bytes {
    fn new(length: usize) -> Self {
        Self {
            high: vec![[0; 4]; length],
            low: vec![[0; 4]; length],
        }
    }

    /// Writes `values` as integers, and gives their scale.
    #[inline(always)]
    fn quantize(&mut self, values: &[f32]) -> f32 {
        // Magnitudes are in the order of their bits, where a NaN is highest, and so reaches the output.
        let largest = values
            .iter()
            .fold(0, |largest, value| value.abs().to_bits().max(largest));
        let scale = f32::from_bits(largest) / LARGEST + 1e-20;
        let inverse = scale.recip();
        let bytes = self
            .high
            .as_flattened_mut()
            .iter_mut()
            .zip(self.low.as_flattened_mut());
        for ((high, low), value) in bytes.zip(values) {
            let integer = round(value * inverse);
            // The high byte is rounded, since the low one is signed.
            *high = (integer.wrapping_add(128) >> 8) as i8;
            *low = integer as i8;
        }
        scale
    }

    #[inline(always)]
    fn quads(&self) -> impl Iterator<Item = [Quad; 2]> {
        self.high.iter().zip(&self.low).map(|(&high, &low)| [high, low])
    }
}
