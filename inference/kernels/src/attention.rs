//! Attention with a bias along edges, without ever holding all the scores.
//!
//! It takes a few queries at a time, so that their scores stay in cache. Keys lie along the SIMD lanes for the scores,
//! and the axes of the values do for the weighted sums. So only the keys are transposed, once for each head.
//!
//! Code that handles vectors is inlined and avoids closures, because only then is it compiled for the
//! instructions that are chosen at run time.

use pulp::{Arch, Simd, WithSimd};

/// A tile of a product is some queries by this many vectors, all held in registers.
const VECTORS: usize = 2;

type Vectors<S> = [<S as Simd>::f32s; VECTORS];

pub struct Attention<'a> {
    /// The nodes of each graph.
    pub lengths: &'a [usize],
    /// The length that `cells` count with.
    pub padded_length: usize,
    pub width: usize,
    pub heads: usize,
    /// A row for each node, with the graphs end to end. So are the keys, the values and the output.
    pub queries: &'a [f32],
    pub keys: &'a [f32],
    pub values: &'a [f32],
    pub biases: &'a [f32],
    /// Each edge's index in the `[B, H, N, N]` scores, row by row, and its index in `biases`.
    pub cells: &'a [i64],
    pub slots: &'a [i64],
}

impl Attention<'_> {
    pub fn run(&self, output: &mut [f32]) {
        Arch::new().dispatch(AttentionKernel {
            attention: self,
            output,
        });
    }
}

struct AttentionKernel<'a> {
    attention: &'a Attention<'a>,
    output: &'a mut [f32],
}

impl WithSimd for AttentionKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // With 16 registers, the compiler keeps a larger tile partly in memory, which takes twice as long.
        if S::REGISTER_COUNT > 16 {
            self.run::<S, 6>(simd);
        } else {
            self.run::<S, 4>(simd);
        }
    }
}

impl AttentionKernel<'_> {
    /// A tile has `ROWS` queries.
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize>(self, simd: S) {
        let Self { attention, output } = self;
        let &Attention {
            lengths,
            padded_length,
            width,
            heads,
            queries,
            keys,
            values,
            biases,
            cells,
            slots,
        } = attention;
        let (d, lanes) = (width / heads, S::F32_LANES);
        let strip = VECTORS * lanes;
        let zeros = [simd.splat_f32s(0.0); VECTORS];
        // Both are cut into strips that are as wide as a tile.
        let mut head_keys = vec![zeros; padded_length.div_ceil(strip) * d];
        let mut head_values = vec![zeros; d.div_ceil(strip) * padded_length];
        let mut scores = vec![zeros; ROWS * padded_length.div_ceil(strip)];
        let (mut edge, mut start) = (0, 0);
        for (graph, &n) in lengths.iter().enumerate() {
            let strips = n.div_ceil(strip);
            for head in 0..heads {
                let origin = start * width + head * d;
                for node in 0..n {
                    let column = &mut floats::<S>(&mut head_keys)[node / strip * d * strip..][..d * strip];
                    for (to, from) in column
                        .chunks_exact_mut(strip)
                        .zip(&keys[origin + node * width..][..d])
                    {
                        to[node % strip] = *from;
                    }
                    for (number, axes) in values[origin + node * width..][..d].chunks(strip).enumerate() {
                        copy::<S>(axes, floats::<S>(&mut head_values[number * n + node..][..1]));
                    }
                }
                for first in (0..n).step_by(ROWS) {
                    let used = ROWS.min(n - first);
                    let rows = rows_of::<ROWS>(&queries[origin + first * width..], width, used, d);
                    for (number, keys) in head_keys.chunks_exact(d).take(strips).enumerate() {
                        for (row, sums) in tile(simd, rows, keys).into_iter().enumerate() {
                            scores[row * strips + number] = sums;
                        }
                    }
                    let mut shares = [0.0; ROWS];
                    for (row, scores) in scores.chunks_exact_mut(strips).take(used).enumerate() {
                        let own = ((graph * heads + head) * padded_length + first + row) * padded_length;
                        let (by_key, padding) = floats::<S>(scores).split_at_mut(n);
                        padding.fill(f32::MIN);
                        while edge < cells.len() && (cells[edge] as usize) < own + padded_length {
                            by_key[cells[edge] as usize - own] += biases[slots[edge] as usize];
                            edge += 1;
                        }
                    }
                    for (share, scores) in shares.iter_mut().zip(scores.chunks_exact_mut(strips).take(used)) {
                        *share =
                            exponentiate(simd, &mut scores.as_flattened_mut()[..n.div_ceil(lanes)]).recip();
                    }
                    let rows = rows_of::<ROWS>(floats::<S>(&mut scores), strips * strip, used, n);
                    for (axis, values) in (0..d).step_by(strip).zip(head_values.chunks_exact(n)) {
                        for (row, sums) in tile(simd, rows, values).iter_mut().take(used).enumerate() {
                            for sum in &mut *sums {
                                *sum = simd.mul_f32s(*sum, simd.splat_f32s(shares[row]));
                            }
                            let mixed = &floats::<S>(std::slice::from_mut(sums))[..strip.min(d - axis)];
                            copy::<S>(mixed, &mut output[origin + (first + row) * width + axis..]);
                        }
                    }
                }
            }
            start += n;
        }
    }
}

#[inline(always)]
fn floats<S: Simd>(vectors: &mut [Vectors<S>]) -> &mut [f32] {
    pulp::bytemuck::cast_slice_mut(vectors.as_flattened_mut())
}

/// Copies up to a strip's width to the start of `to`. A whole strip, as is usual, takes no call.
#[inline(always)]
fn copy<S: Simd>(from: &[f32], to: &mut [f32]) {
    let strip = VECTORS * S::F32_LANES;
    if from.len() == strip {
        to[..strip].copy_from_slice(&from[..strip]);
    } else {
        to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
    }
}

/// The first `count` rows, which are `stride` apart. The last is repeated to fill a tile.
#[inline(always)]
fn rows_of<const ROWS: usize>(matrix: &[f32], stride: usize, count: usize, length: usize) -> [&[f32]; ROWS] {
    let mut rows = [&matrix[..0]; ROWS];
    for (number, row) in rows.iter_mut().enumerate() {
        *row = &matrix[number.min(count - 1) * stride..][..length];
    }
    rows
}

/// The product of some `rows` with one strip of a matrix.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize>(
    simd: S,
    mut rows: [&[f32]; ROWS],
    strip: &[Vectors<S>],
) -> [Vectors<S>; ROWS] {
    // This spares the loop its checks of bounds.
    for row in &mut rows {
        *row = &row[..strip.len()];
    }
    let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
    for index in 0..strip.len() {
        for row in 0..ROWS {
            let factor = simd.splat_f32s(rows[row][index]);
            for (sum, &vector) in sums[row].iter_mut().zip(&strip[index]) {
                *sum = simd.mul_add_e_f32s(factor, vector, *sum);
            }
        }
    }
    sums
}

/// Replaces one query's scores with a softmax's numerators, and gives its denominator.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, scores: &mut [S::f32s]) -> f32 {
    let mut highest = scores[0];
    for &score in &*scores {
        highest = simd.max_f32s(highest, score);
    }
    let highest = simd.splat_f32s(simd.reduce_max_f32s(highest));
    let mut total = simd.splat_f32s(0.0);
    for score in scores {
        *score = exp(simd, simd.sub_f32s(*score, highest));
        total = simd.add_f32s(total, *score);
    }
    simd.reduce_sum_f32s(total)
}

/// e^x for `x` up to 0, to within a few parts in a million. The result is at least 2^-60, because subnormal
/// numbers are slow.
#[inline(always)]
fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    /// Adding it rounds to an integer, and leaves that with the exponent's bias in the lowest bits.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    let power = simd.mul_f32s(x, simd.splat_f32s(std::f32::consts::LOG2_E));
    let power = simd.max_f32s(power, simd.splat_f32s(-60.0));
    let rounded = simd.add_f32s(power, simd.splat_f32s(ROUNDER));
    let fraction = simd.sub_f32s(power, simd.sub_f32s(rounded, simd.splat_f32s(ROUNDER)));
    let rest = simd.mul_f32s(fraction, simd.splat_f32s(std::f32::consts::LN_2));
    let mut series = simd.splat_f32s(1.0 / 120.0);
    for coefficient in [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = simd.mul_add_e_f32s(series, rest, simd.splat_f32s(coefficient));
    }
    let whole = simd.wrapping_dyn_shl_u32s(pulp::cast(rounded), simd.splat_u32s(23));
    simd.mul_f32s(series, pulp::cast(whole))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One row of one head, by the definition.
    fn expected(attention: &Attention, graph: usize, head: usize, query: usize) -> Vec<f32> {
        let &Attention {
            padded_length: nodes,
            width,
            heads,
            lengths,
            ..
        } = attention;
        let (d, n) = (width / heads, lengths[graph]);
        let at = |node: usize| (lengths[..graph].iter().sum::<usize>() + node) * width + head * d;
        let weight = |key: usize| {
            let cell = (((graph * heads + head) * nodes + query) * nodes + key) as i64;
            let edges = attention
                .cells
                .iter()
                .zip(attention.slots)
                .filter(|(other, _)| **other == cell);
            let bias: f32 = edges.map(|(_, &slot)| attention.biases[slot as usize]).sum();
            let dot: f32 = (0..d)
                .map(|i| attention.queries[at(query) + i] * attention.keys[at(key) + i])
                .sum();
            f64::from(dot + bias).exp()
        };
        let weights: Vec<f64> = (0..n).map(weight).collect();
        let mix = |i| {
            (0..n)
                .map(|key| weights[key] * f64::from(attention.values[at(key) + i]))
                .sum::<f64>()
        };
        (0..d)
            .map(|i| (mix(i) / weights.iter().sum::<f64>()) as f32)
            .collect()
    }

    #[test]
    fn equals_the_definition_at_awkward_sizes() {
        let nodes = 37;
        let lengths = [37, 1, 18];
        let heads = 2;
        for width in [16, 6, 22, 64, 100] {
            let noise =
                |rate: f32| Vec::from_iter((0..3 * nodes * width).map(|i| 2.0 * (rate * i as f32).sin()));
            let rows = (0..3 * heads * nodes).filter(|row| row % nodes < lengths[row / nodes / heads]);
            // Two edges of each row share a cell.
            let edges =
                |row: usize| [7, 3, 7].map(|k| (row * nodes + row * k % lengths[row / nodes / heads]) as i64);
            let cells: Vec<i64> = rows.flat_map(edges).collect();
            let attention = Attention {
                lengths: &lengths,
                padded_length: nodes,
                width,
                heads,
                queries: &noise(0.37),
                keys: &noise(1.91),
                values: &noise(0.83),
                biases: &[3.0, -2.0, 0.5, 90.0],
                cells: &cells,
                slots: &Vec::from_iter((0..cells.len() as i64).map(|edge| edge % 11 % 4)),
            };
            let mut output = vec![f32::NAN; lengths.iter().sum::<usize>() * width];
            attention.run(&mut output);
            let queries = (0..3).flat_map(|graph| (0..lengths[graph]).map(move |query| (graph, query)));
            let rows = queries.flat_map(|(graph, query)| (0..heads).map(move |head| (graph, head, query)));
            for (got, (graph, head, query)) in output.chunks(width / heads).zip(rows) {
                let want = expected(&attention, graph, head, query);
                assert!(
                    got.iter().zip(&want).all(|(a, b)| (a - b).abs() < 1e-4),
                    "{got:?}, not {want:?}"
                );
            }
        }
    }
}
