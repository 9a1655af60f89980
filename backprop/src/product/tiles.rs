//! Packs operands, and multiplies them one tile of registers at a time.

use super::{Factor, Operand, Store, Words};
use crate::matrix::{View, ViewMut};
use crate::vector;

pub(super) const COLUMNS: usize = 32;

/// How an arithmetic packs its operands.
pub(super) trait Packing: Copy {
    /// How many numbers a word holds: 1 or 2.
    const NUMBERS: usize = 1;

    /// A kernel whose words hold two numbers packs both.
    #[inline(always)]
    fn word(first: f32, _second: f32) -> u32 {
        first.to_bits()
    }
}

/// The instructions for tiles of `ROWS` by `WIDTH`, which divides [`COLUMNS`].
pub(super) trait Kernel<const ROWS: usize, const WIDTH: usize>: Packing {
    fn add_products(self, sums: [f32; WIDTH], left: u32, right: [u32; WIDTH]) -> [f32; WIDTH];
    /// `work` must be marked `#[inline(always)]`.
    fn vectorised<R>(self, work: impl FnOnce() -> R) -> R;
}

#[derive(Clone, Copy)]
pub(super) struct Single;

impl Packing for Single {}

/// Of AVX2's 16 registers, this takes 12 for sums, 2 for `right` and 1 for `left`.
impl Kernel<6, 16> for Single {
    #[inline(always)]
    fn add_products(self, mut sums: [f32; 16], left: u32, right: [u32; 16]) -> [f32; 16] {
        for column in 0..16 {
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
fn along<K: Packing>(row: &[f32], words: &mut [u32]) {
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
fn across<K: Packing, const N: usize>(matrix: &View, index: usize, first: usize) -> [u32; N] {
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
pub(super) fn pack<K: Packing>(_: K, right: Operand) -> (Vec<Words>, usize) {
    match right {
        Operand::Plain(matrix) => {
            let depth = matrix.rows.div_ceil(K::NUMBERS);
            let mut panels = Vec::with_capacity(matrix.columns.div_ceil(COLUMNS) * depth);
            for first in (0..matrix.columns).step_by(COLUMNS) {
                for index in 0..depth {
                    panels.push(Words(across::<K, COLUMNS>(&matrix, index, first)));
                }
            }
            (panels, depth)
        }
        Operand::Transposed(matrix) => {
            let depth = matrix.columns.div_ceil(K::NUMBERS);
            let mut panels = vec![Words([0; COLUMNS]); matrix.rows.div_ceil(COLUMNS) * depth];
            let mut words = vec![0; depth];
            for row in 0..matrix.rows {
                along::<K>(matrix.row(row), &mut words);
                for (to, &word) in panels[row / COLUMNS * depth..].iter_mut().zip(&words) {
                    to.0[row % COLUMNS] = word;
                }
            }
            (panels, depth)
        }
    }
}

#[inline(always)]
pub(super) fn multiply<const ROWS: usize, const WIDTH: usize, K: Kernel<ROWS, WIDTH>>(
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
                    along::<K>(matrix.row(row), words);
                }
                // A plain loop lets the compiler see each row's length, and drop the tile's bounds checks.
                let mut rows = [&block[..depth]; ROWS];
                for (row, words) in rows.iter_mut().enumerate() {
                    *words = &block[row * depth..][..depth];
                }
                tiles(kernel, |index, row| rows[row][index], right, store, &mut output, first);
            }
            Operand::Transposed(matrix) => {
                let columns = &mut block.as_chunks_mut::<ROWS>().0[..depth];
                for (index, words) in columns.iter_mut().enumerate() {
                    *words = across::<K, ROWS>(&matrix, index, first);
                }
                tiles(kernel, |index, row| columns[index][row], right, store, &mut output, first);
            }
        }
    }
}

/// Computes `ROWS` rows of `output`, from `first`. `left` gives a word by its depth and its row.
#[inline(always)]
fn tiles<const ROWS: usize, const WIDTH: usize>(
    kernel: impl Kernel<ROWS, WIDTH>,
    left: impl Fn(usize, usize) -> u32,
    right: &Factor,
    store: Store,
    output: &mut ViewMut,
    first: usize,
) {
    for column in (0..output.columns).step_by(WIDTH) {
        let panel = &right.panels[column / COLUMNS * right.depth..][..right.depth];
        let mut tile = [[0.0; WIDTH]; ROWS];
        for (index, words) in panel.iter().enumerate() {
            let words = words.0.as_chunks().0[column % COLUMNS / WIDTH];
            for (row, sums) in tile.iter_mut().enumerate() {
                *sums = kernel.add_products(*sums, left(index, row), words);
            }
        }
        let finished = tile;
        for (row, sums) in (first..output.rows).zip(&finished) {
            let rest = &mut output.row_mut(row)[column..];
            match (rest.first_chunk_mut::<WIDTH>(), store) {
                (Some(whole), Store::Replace) => *whole = *sums,
                (Some(whole), Store::Add) => {
                    // Summed in a copy, which cannot overlap `sums` and so is vectorised.
                    let mut total = *whole;
                    vector::add(&mut total, sums);
                    *whole = total;
                }
                (None, Store::Replace) => rest.copy_from_slice(&sums[..rest.len()]),
                (None, Store::Add) => vector::add(rest, sums),
            }
        }
    }
}
