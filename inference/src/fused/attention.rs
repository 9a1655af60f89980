//! Attention with a bias along edges, without ever holding all the scores.
//!
//! It takes a strip of queries at a time, one to each SIMD lane, so that a softmax needs no sums across lanes
//! and the strip's scores stay in cache. Padding is skipped, so it takes no time and cannot change a result.
//!
//! Code that handles vectors is inlined and avoids closures, because only then is it compiled for the
//! instructions that are chosen at run time.

use pulp::{Arch, Simd, WithSimd};

/// A tile of a product is this many rows of [`VECTORS`] vectors, all held in registers.
const ROWS: usize = 4;
const VECTORS: usize = 2;

/// One value for each query of a strip.
type Lanes<S> = [<S as Simd>::f32s; VECTORS];

pub struct Attention<'a> {
    /// The padded length.
    pub nodes: usize,
    pub width: usize,
    pub heads: usize,
    /// `[B, N, D]`, as are the keys and the values.
    pub queries: &'a [f32],
    pub keys: &'a [f32],
    pub values: &'a [f32],
    /// `[B, N]`: zero for each graph's own nodes, which come before its padding.
    pub mask: &'a [f32],
    pub biases: &'a [f32],
    /// Each edge's index in the `[B, H, N, N]` scores, row by row, and its index in `biases`.
    pub cells: &'a [i64],
    pub slots: &'a [i64],
}

/// Buffers for one head of one graph, with `n` nodes and width `d`.
#[derive(Default)]
pub struct AttentionBuffers {
    /// `[n / ROWS, d]`
    keys: Vec<[f32; ROWS]>,
    /// `[d / ROWS, n]`
    values: Vec<[f32; ROWS]>,
    /// `[d, strip]`: the queries, and then their results.
    strip: Vec<f32>,
    /// `[n, strip]`
    scores: Vec<f32>,
}

impl Attention<'_> {
    /// `output` is `[B, N, D]`, and zero at padding.
    pub fn run(&self, scratch: &mut AttentionBuffers, output: &mut [f32]) {
        Arch::new().dispatch(AttentionKernel {
            attention: self,
            scratch,
            output,
        });
    }
}

struct AttentionKernel<'a> {
    attention: &'a Attention<'a>,
    scratch: &'a mut AttentionBuffers,
    output: &'a mut [f32],
}

impl WithSimd for AttentionKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self {
            attention,
            scratch,
            output,
        } = self;
        let &Attention {
            nodes,
            width,
            heads,
            queries,
            keys,
            values,
            mask,
            biases,
            cells,
            slots,
        } = attention;
        let d = width / heads;
        let lanes = VECTORS * S::F32_LANES;
        let mut edge = 0;
        for (graph, mask) in mask.chunks_exact(nodes).enumerate() {
            let n = mask.partition_point(|&masked| masked == 0.0);
            output[graph * nodes * width..][n * width..nodes * width].fill(0.0);
            scratch.strip.resize(d.next_multiple_of(ROWS) * lanes, 0.0);
            scratch.scores.resize(n.next_multiple_of(ROWS) * lanes, 0.0);
            for head in 0..heads {
                let origin = graph * nodes * width + head * d;
                scratch.pack(&keys[origin..], &values[origin..], width, n, d);
                let AttentionBuffers {
                    keys,
                    values,
                    strip,
                    scores,
                } = scratch;
                for first in (0..n).step_by(lanes) {
                    let used = lanes.min(n - first);
                    for lane in 0..used {
                        let query = &queries[origin + (first + lane) * width..][..d];
                        strip[lane..]
                            .iter_mut()
                            .step_by(lanes)
                            .zip(query)
                            .for_each(|(to, from)| *to = *from);
                    }
                    multiply(simd, keys, &as_lanes::<S>(strip)[..d], as_lanes::<S>(scores));
                    for lane in 0..used {
                        let row = ((graph * heads + head) * nodes + first + lane) * nodes;
                        while let Some(&cell) = cells.get(edge).filter(|&&cell| (cell as usize) < row + nodes)
                        {
                            scores[(cell as usize - row) * lanes + lane] += biases[slots[edge] as usize];
                            edge += 1;
                        }
                    }
                    let weights = &mut as_lanes::<S>(scores)[..n];
                    let totals = exponentiate(simd, weights);
                    multiply(simd, values, weights, as_lanes::<S>(strip));
                    for result in as_lanes::<S>(strip) {
                        for v in 0..VECTORS {
                            result[v] = simd.div_f32s(result[v], totals[v]);
                        }
                    }
                    for lane in 0..used {
                        let result = &mut output[origin + (first + lane) * width..][..d];
                        result
                            .iter_mut()
                            .zip(strip[lane..].iter().step_by(lanes))
                            .for_each(|(to, from)| *to = *from);
                    }
                }
            }
        }
    }
}

impl AttentionBuffers {
    /// Lays out `n` rows of `d` keys and values, which are `stride` apart, as [`multiply`] reads them.
    #[inline(always)]
    fn pack(&mut self, keys: &[f32], values: &[f32], stride: usize, n: usize, d: usize) {
        self.keys.resize(n.div_ceil(ROWS) * d, [0.0; ROWS]);
        self.values.resize(d.div_ceil(ROWS) * n, [0.0; ROWS]);
        for node in 0..n {
            let key = &keys[node * stride..][..d];
            let value = &values[node * stride..][..d];
            self.keys[node / ROWS * d..]
                .iter_mut()
                .zip(key)
                .for_each(|(to, from)| to[node % ROWS] = *from);
            let (whole, rest) = value.as_chunks();
            self.values[node..]
                .iter_mut()
                .step_by(n)
                .zip(whole)
                .for_each(|(to, from)| *to = *from);
            if !rest.is_empty() {
                self.values[whole.len() * n + node][..rest.len()].copy_from_slice(rest);
            }
        }
    }
}

#[inline(always)]
fn as_lanes<S: Simd>(values: &mut [f32]) -> &mut [Lanes<S>] {
    S::as_mut_simd_f32s(values).0.as_chunks_mut().0
}

/// `left` is in panels of [`ROWS`] rows, each stored column by column.
#[inline(always)]
fn multiply<S: Simd>(simd: S, left: &[[f32; ROWS]], right: &[Lanes<S>], product: &mut [Lanes<S>]) {
    for (panel, tile) in left.chunks_exact(right.len()).zip(product.as_chunks_mut().0) {
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
        for (column, row) in panel.iter().zip(right) {
            for r in 0..ROWS {
                for v in 0..VECTORS {
                    sums[r][v] = simd.mul_add_e_f32s(simd.splat_f32s(column[r]), row[v], sums[r][v]);
                }
            }
        }
        *tile = sums;
    }
}

/// Replaces the scores in each lane with a softmax's numerators, and gives its denominators.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, scores: &mut [Lanes<S>]) -> Lanes<S> {
    let mut highest = scores[0];
    let mut totals = [simd.splat_f32s(0.0); VECTORS];
    for row in &*scores {
        for v in 0..VECTORS {
            highest[v] = simd.max_f32s(highest[v], row[v]);
        }
    }
    for row in scores {
        for v in 0..VECTORS {
            row[v] = exp(simd, simd.sub_f32s(row[v], highest[v]));
            totals[v] = simd.add_f32s(totals[v], row[v]);
        }
    }
    totals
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
    fn expected(attention: &Attention, graph: usize, head: usize, query: usize, n: usize) -> Vec<f32> {
        let &Attention {
            nodes, width, heads, ..
        } = attention;
        let d = width / heads;
        let at = |node: usize| (graph * nodes + node) * width + head * d;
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
        let mut scratch = AttentionBuffers::default();
        for width in [16, 6] {
            let noise =
                |rate: f32| Vec::from_iter((0..3 * nodes * width).map(|i| 2.0 * (rate * i as f32).sin()));
            let mask =
                lengths.map(|n| Vec::from_iter((0..nodes).map(|node| if node < n { 0.0 } else { -1e9 })));
            let rows = (0..3 * heads * nodes).filter(|row| row % nodes < lengths[row / nodes / heads]);
            // Two edges of each row share a cell.
            let edges =
                |row: usize| [7, 3, 7].map(|k| (row * nodes + row * k % lengths[row / nodes / heads]) as i64);
            let cells: Vec<i64> = rows.flat_map(edges).collect();
            let attention = Attention {
                nodes,
                width,
                heads,
                queries: &noise(0.37),
                keys: &noise(1.91),
                values: &noise(0.83),
                mask: &mask.concat(),
                biases: &[3.0, -2.0, 0.5, 90.0],
                cells: &cells,
                slots: &Vec::from_iter((0..cells.len() as i64).map(|edge| edge % 11 % 4)),
            };
            let mut output = vec![f32::NAN; 3 * nodes * width];
            attention.run(&mut scratch, &mut output);
            for (index, got) in output.chunks(width / heads).enumerate() {
                let graph = index / heads / nodes;
                let query = index / heads % nodes;
                let head = index % heads;
                let n = lengths[graph];
                let want = if query < n {
                    expected(&attention, graph, head, query, n)
                } else {
                    vec![0.0; got.len()]
                };
                assert!(
                    got.iter().zip(&want).all(|(a, b)| (a - b).abs() < 1e-4),
                    "{got:?}, not {want:?}"
                );
            }
        }
    }
}
