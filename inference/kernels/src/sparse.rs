//! Products of a constant matrix with rows that are mostly zeros.
//!
//! Nine in ten of the values after a ReLU are, so it is cheaper to sum the matrix's rows for the others than to do the
//! whole product in integers.

use pulp::{Arch, Simd, WithSimd};

/// How many columns are summed at once, all held in registers.
const STRIP: usize = 96;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Strip([f32; STRIP]);

pub struct SparseMatMul {
    /// For each strip of columns, each row. The last strip is padded with zeros.
    strips: Vec<Strip>,
    depth: usize,
    columns: usize,
}

impl SparseMatMul {
    /// The matrix is given row by row.
    pub fn new(matrix: &[f32], columns: usize) -> Self {
        let depth = matrix.len() / columns;
        let mut strips = vec![Strip([0.0; STRIP]); columns.div_ceil(STRIP) * depth];
        for (row, weights) in matrix.chunks_exact(columns).enumerate() {
            for (strip, weights) in weights.chunks(STRIP).enumerate() {
                strips[strip * depth + row].0[..weights.len()].copy_from_slice(weights);
            }
        }
        Self {
            strips,
            depth,
            columns,
        }
    }

    /// Adds the product of each of `rows` with the matrix to its row of `sums`.
    pub fn add_to(&self, rows: &[f32], sums: &mut [f32]) {
        assert_eq!(rows.len() * self.columns, sums.len() * self.depth);
        Arch::new().dispatch(SparseKernel {
            matrix: self,
            rows,
            sums,
        });
    }
}

struct SparseKernel<'a> {
    matrix: &'a SparseMatMul,
    rows: &'a [f32],
    sums: &'a mut [f32],
}

impl WithSimd for SparseKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let &SparseMatMul { depth, columns, .. } = self.matrix;
        let mut places = vec![0; depth];
        for (row, sums) in (self.rows.chunks_exact(depth)).zip(self.sums.chunks_exact_mut(columns)) {
            let count = find_nonzero(row, &mut places);
            for (weights, sums) in self.matrix.strips.chunks_exact(depth).zip(sums.chunks_mut(STRIP)) {
                let mut products = [0.0; STRIP];
                for &place in &places[..count] {
                    let (value, weights) = (row[place], &weights[place].0);
                    for column in 0..STRIP {
                        products[column] += value * weights[column];
                    }
                }
                for (sum, product) in sums.iter_mut().zip(&products) {
                    *sum += product;
                }
            }
        }
    }
}

/// Writes their places to the start of `places`, and counts them. It has no branch, since none could be predicted.
#[inline(always)]
fn find_nonzero(row: &[f32], places: &mut [usize]) -> usize {
    let mut count = 0;
    for (place, value) in row.iter().enumerate() {
        places[count] = place;
        count += usize::from(value.to_bits() != 0);
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_the_definition_at_awkward_sizes() {
        for (depth, columns) in [(1, 1), (70, 96), (128, 64), (200, 130)] {
            let numbers = |count: usize| (0..count).map(|index| ((index * index % 1009) as f32).sin());
            let matrix = Vec::from_iter(numbers(depth * columns));
            // A row of zeros, a full one with both signs, and three that a ReLU gave.
            let mut rows = Vec::from_iter(numbers(5 * depth));
            rows[..depth].fill(0.0);
            rows[2 * depth..]
                .iter_mut()
                .for_each(|x| *x = (*x - 0.8).max(0.0));
            let mut sums = vec![2.0; 5 * columns];
            SparseMatMul::new(&matrix, columns).add_to(&rows, &mut sums);
            for (cell, found) in sums.into_iter().enumerate() {
                let term = |at| rows[cell / columns * depth + at] * matrix[at * columns + cell % columns];
                let exact = 2.0 + (0..depth).map(term).sum::<f32>();
                assert!((found - exact).abs() < 1e-4, "{cell}: {found}, not {exact}");
            }
        }
    }
}
