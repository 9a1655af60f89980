//! A layer norm that the compiler can vectorise.

use pulp::{Arch, Simd, WithSimd};
use tocopo_models::LAYER_NORM_EPSILON;

/// How many partial sums are kept.
const LANES: usize = 16;

pub fn normalise(rows: &[f32], gain: &[f32], bias: &[f32], output: &mut [f32]) {
    Arch::new().dispatch(NormKernel {
        rows,
        gain,
        bias,
        output,
    });
}

/// This is a struct because a closure would not be inlined, and so would not be compiled for the instructions
/// that are chosen at run time.
struct NormKernel<'a> {
    rows: &'a [f32],
    gain: &'a [f32],
    bias: &'a [f32],
    output: &'a mut [f32],
}

impl WithSimd for NormKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self {
            rows,
            gain,
            bias,
            output,
        } = self;
        for (row, output) in rows
            .chunks_exact(gain.len())
            .zip(output.chunks_exact_mut(gain.len()))
        {
            let centre = mean(row, |x| x);
            let scale = (mean(row, |x| (x - centre) * (x - centre)) + LAYER_NORM_EPSILON)
                .sqrt()
                .recip();
            for (((output, x), gain), bias) in output.iter_mut().zip(row).zip(gain).zip(bias) {
                *output = (x - centre) * scale * gain + bias;
            }
        }
    }
}

#[inline(always)]
pub fn mean(row: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = row.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, &x)| *sum += term(x));
    }
    sums.into_iter().chain(rest.iter().map(|&x| term(x))).sum::<f32>() / row.len() as f32
}
