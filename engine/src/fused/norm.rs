//! A layer norm that the compiler can vectorise.

use tocopo_models::LAYER_NORM_EPSILON;

/// How many partial sums are kept.
const LANES: usize = 16;

pub fn normalise(rows: &[f32], gain: &[f32], bias: &[f32], output: &mut [f32]) {
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for (row, output) in rows.chunks_exact(gain.len()).zip(output.chunks_exact_mut(gain.len())) {
                let centre = mean(row, |x| x);
                let scale = (mean(row, |x| (x - centre) * (x - centre)) + LAYER_NORM_EPSILON).sqrt().recip();
                for (((output, x), gain), bias) in output.iter_mut().zip(row).zip(gain).zip(bias) {
                    *output = (x - centre) * scale * gain + bias;
                }
            }
        },
    );
}

#[inline(always)]
pub fn mean(row: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let ((chunks, rest), mut sums) = (row.as_chunks::<LANES>(), [0.0; LANES]);
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, &x)| *sum += term(x));
    }
    sums.into_iter().chain(rest.iter().map(|&x| term(x))).sum::<f32>() / row.len() as f32
}
