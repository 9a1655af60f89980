//! Packs operands, and multiplies them one tile of registers at a time.

use super::{Factor, Operand, Store, Words};
use crate::matrix::{View, ViewMut};
use crate::vector;

pub(super) const COLUMNS: usize = 32;

/// The instructions for tiles of `ROWS` by [`COLUMNS`].
pub(super) trait Kernel<const ROWS: usize>: Copy {
    /// How many numbers a word holds: 1 or 2.
    const NUMBERS: usize = 1;

    /// A kernel whose words hold two numbers packs both.
    #[inline(always)]
    fn word(first: f32, _second: f32) -> u32 {
        first.to_bits()
    }

    fn add_products(self, sums: [f32; COLUMNS], left: u32, right: [u32; COLUMNS]) -> [f32; COLUMNS];
    /// `work` must be marked `#[inline(always)]`.
    fn vectorised<R>(self, work: impl FnOnce() -> R) -> R;
}

#[derive(Clone, Copy)]
pub(super) struct Single;

/// Three rows are as many as AVX2 has registers for.
impl Kernel<3> for Single {
    #[inline(always)]
    fn add_products(self, mut sums: [f32; COLUMNS], left: u32, right: [u32; COLUMNS]) -> [f32; COLUMNS] {
        for column in 0..COLUMNS {
            sums[column] = f32::from_bits(left).mul_add(f32::from_bits(right[column]), sums[column]);
        }
        sums
    }

    fn vectorised<R>(self, work: impl FnOnce() -> R) -> R {
        vector::vectorised(work)
    }
}

/// Packs neighbours within `row`.
#[inline(always)]
fn along<const ROWS: usize, K: Kernel<ROWS>>(row: &[f32], words: &mut [u32]) {
    let whole = row.chunks_exact(K::NUMBERS);
    if let [last] = *whole.remainder() {
        words[row.len() / K::NUMBERS] = K::word(last, 0.0);
    }
    words
        .iter_mut()
        .zip(whole)
        .for_each(|(word, numbers)| *word = K::word(numbers[0], numbers[K::NUMBERS - 1]));
}

/// Packs each column's `index`th word, for `N` columns from `first`. What is outside the matrix is zero.
#[inline(always)]
fn across<const ROWS: usize, K: Kernel<ROWS>, const N: usize>(
    matrix: &View,
    index: usize,
    first: usize,
) -> [u32; N] {
    let (upper, lower) = (stretch::<N>(matrix, index * K::NUMBERS, first), index * K::NUMBERS + 1);
    let lower = if K::NUMBERS == 2 && lower < matrix.rows { stretch(matrix, lower, first) } else { [0.0; N] };
    let mut words = [0; N];
    for column in 0..N {
        words[column] = K::word(upper[column], lower[column]);
    }
    words
}

#[inline(always)]
fn stretch<const N: usize>(matrix: &View, row: usize, first: usize) -> [f32; N] {
    let rest = &matrix.row(row)[first..];
    rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0.0; N];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    })
}

/// The panels of a right operand, and their depth.
#[inline(always)]
pub(super) fn pack<const ROWS: usize, K: Kernel<ROWS>>(_: K, right: Operand) -> (Vec<Words>, usize) {
    match right {
        Operand::Plain(matrix) => {
            let depth = matrix.rows.div_ceil(K::NUMBERS);
            let mut panels = Vec::with_capacity(matrix.columns.div_ceil(COLUMNS) * depth);
            for first in (0..matrix.columns).step_by(COLUMNS) {
                for index in 0..depth {
                    panels.push(Words(across::<ROWS, K, COLUMNS>(&matrix, index, first)));
                }
            }
            (panels, depth)
        }
        Operand::Transposed(matrix) => {
            let depth = matrix.columns.div_ceil(K::NUMBERS);
            let mut panels = vec![Words([0; COLUMNS]); matrix.rows.div_ceil(COLUMNS) * depth];
            let mut words = vec![0; depth];
            for row in 0..matrix.rows {
                along::<ROWS, K>(matrix.row(row), &mut words);
                for (to, &word) in panels[row / COLUMNS * depth..].iter_mut().zip(&words) {
                    to.0[row % COLUMNS] = word;
                }
            }
            (panels, depth)
        }
    }
}

#[inline(always)]
pub(super) fn multiply<const ROWS: usize, K: Kernel<ROWS>>(
    kernel: K,
    left: Operand,
    right: &Factor,
    store: Store,
    mut output: ViewMut,
) {
    let depth = right.depth;
    let mut block = vec![0; ROWS * depth];
    for first in (0..output.rows).step_by(ROWS) {
        match left {
            Operand::Plain(matrix) => {
                for (row, words) in (first..matrix.rows).zip(block.chunks_exact_mut(depth)) {
                    along::<ROWS, K>(matrix.row(row), words);
                }
                let rows: [&[u32]; ROWS] = std::array::from_fn(|row| &block[row * depth..][..depth]);
                tiles(kernel, |index, row| rows[row][index], right, store, &mut output, first);
            }
            Operand::Transposed(matrix) => {
                let columns = &mut block.as_chunks_mut::<ROWS>().0[..depth];
                for (index, words) in columns.iter_mut().enumerate() {
                    *words = across::<ROWS, K, ROWS>(&matrix, index, first);
                }
                tiles(kernel, |index, row| columns[index][row], right, store, &mut output, first);
            }
        }
    }
}

/// Computes `ROWS` rows of `output`, from `first`. `left` gives a word by its depth and its row.
#[inline(always)]
fn tiles<const ROWS: usize>(
    kernel: impl Kernel<ROWS>,
    left: impl Fn(usize, usize) -> u32,
    right: &Factor,
    store: Store,
    output: &mut ViewMut,
    first: usize,
) {
    for (panel, column) in right.panels.chunks_exact(right.depth).zip((0..output.columns).step_by(COLUMNS)) {
        let mut tile = [[0.0; COLUMNS]; ROWS];
        for (index, words) in panel.iter().enumerate() {
            for (row, sums) in tile.iter_mut().enumerate() {
                *sums = kernel.add_products(*sums, left(index, row), words.0);
            }
        }
        let finished = tile;
        for (row, sums) in (first..output.rows).zip(&finished) {
            let rest = &mut output.row_mut(row)[column..];
            match (rest.first_chunk_mut::<COLUMNS>(), store) {
                (Some(whole), Store::Replace) => *whole = *sums,
                (Some(whole), Store::Add) => vector::add(whole, sums),
                (None, Store::Replace) => rest.copy_from_slice(&sums[..rest.len()]),
                (None, Store::Add) => vector::add(rest, sums),
            }
        }
    }
}
