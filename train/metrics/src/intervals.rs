//! The predictions on a test set, and the two ways to put an interval on a figure of them.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::{Measure, OutputPair, Score};

#[derive(Clone, Copy)]
pub struct ScoringInput<'a> {
    pub pairs: &'a [OutputPair],
    pub lost: usize,
    pub resamples: u64,
}

/// The share of `pairs` that are right, with `lost` more that are not.
pub fn share<'a>(
    pairs: impl IntoIterator<Item = &'a OutputPair>,
    lost: usize,
    is_right: impl Fn(&OutputPair) -> bool,
) -> Score {
    let add = |(right, count): (usize, usize), pair| (right + usize::from(is_right(pair)), count + 1);
    let (right, count) = pairs.into_iter().fold((0, 0), add);
    Score::bernoulli(right, count.saturating_add(lost))
}

impl ScoringInput<'_> {
    pub fn exact_match(self) -> Measure {
        Measure::share("exact match", share(self.pairs, self.lost, OutputPair::is_exact))
    }

    /// Figures that depend only on the means of each pair's `statistics`, with percentile intervals.
    pub fn bootstrap<const S: usize, const F: usize>(
        self,
        statistics: impl Fn(&OutputPair) -> [f64; S] + Sync + Send,
        figures: impl Fn([f64; S]) -> [f64; F] + Sync,
    ) -> [Score; F] {
        let rows: Vec<[f64; S]> = self.pairs.par_iter().map(statistics).collect();
        let resample = |seed| {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            figures(means(
                (0..rows.len()).map(|_| &rows[random.random_range(0..rows.len())]),
            ))
        };
        let resamples: Vec<[f64; F]> = (0..self.resamples).into_par_iter().map(resample).collect();
        let values = figures(means(rows.iter()));
        std::array::from_fn(|figure| {
            let mut sorted: Vec<f64> = resamples.iter().map(|figures| figures[figure]).collect();
            sorted.sort_by(f64::total_cmp);
            let value = values[figure];
            // A 95% interval leaves out a fortieth of the resamples at each end.
            let tail = sorted.len() / 40;
            let low = sorted.get(tail).map_or(value, |low| low.min(value));
            let high = sorted.iter().nth_back(tail).map_or(value, |high| high.max(value));
            Score {
                value,
                low,
                high,
                count: rows.len(),
            }
            .discounted(self.lost)
        })
    }
}

fn means<'a, const S: usize>(rows: impl ExactSizeIterator<Item = &'a [f64; S]>) -> [f64; S] {
    let count = rows.len().max(1) as f64;
    let mut sums = [0.0; S];
    for row in rows {
        sums.iter_mut().zip(row).for_each(|(sum, term)| *sum += term);
    }
    sums.map(|sum| sum / count)
}
