//! pass@k, and the difference between two methods on the same problems.

use serde::Serialize;
use tocopo_metrics::Z;

/// The chance that any of `k` samples passes, estimated without bias from `samples` of them (Chen et al. 2021).
pub fn pass_at_k(samples: usize, passed: usize, k: usize) -> f64 {
    let failed = samples.saturating_sub(passed);
    let all_fail =
        (0..k.min(samples)).map(|drawn| failed.saturating_sub(drawn) as f64 / (samples - drawn) as f64);
    1.0 - all_fail.product::<f64>()
}

/// A mean difference, with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PairedDifference {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl PairedDifference {
    /// Compares two methods' marks, which are between 0 and 1, one for each problem. If all are 0 or 1, the
    /// interval is Bonett and Price's, which holds up when few pairs differ. Otherwise it is the normal one.
    pub fn paired(marks: &[f64], baseline: &[f64]) -> Self {
        let mut differences: Vec<f64> = marks
            .iter()
            .zip(baseline)
            .map(|(ours, theirs)| ours - theirs)
            .collect();
        let value = mean(&differences);
        if differences.len() < 2
            || marks
                .iter()
                .chain(baseline)
                .all(|&mark| mark == 0.0 || mark == 1.0)
        {
            differences.extend([1.0, -1.0]);
        }
        let centre = mean(&differences);
        let squares: Vec<f64> = differences
            .iter()
            .map(|difference| (difference - centre).powi(2))
            .collect();
        let half = Z * (mean(&squares) / squares.len() as f64).sqrt();
        Self {
            value,
            low: (centre - half).max(-1.0).min(value),
            high: (centre + half).min(1.0).max(value),
        }
    }

    pub fn spans_zero(self) -> bool {
        self.low <= 0.0 && 0.0 <= self.high
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pass_at_k_is_the_share_of_all_subsets_with_a_pass() {
        for (passed, k) in (0..=7).flat_map(|passed| (1..=7).map(move |k| (passed, k))) {
            let subsets = (0..1u32 << 7).filter(|subset| subset.count_ones() as usize == k);
            let marks: Vec<f64> = subsets
                .map(|subset| f64::from(subset % (1 << passed) != 0))
                .collect();
            assert!(
                (pass_at_k(7, passed, k) - mean(&marks)).abs() < 1e-12,
                "{passed} passed, k = {k}"
            );
        }
    }

    fn difference(wins: usize, losses: usize, ties: usize) -> PairedDifference {
        let marks = |win, loss| [vec![win; wins], vec![loss; losses], vec![1.0; ties]].concat();
        PairedDifference::paired(&marks(1.0, 0.0), &marks(0.0, 1.0))
    }

    #[test]
    fn a_few_wins_show_nothing() {
        assert!(difference(0, 0, 0).spans_zero() && difference(4, 0, 36).spans_zero());
        let PairedDifference { value, low, high } = difference(20, 4, 74);
        assert_eq!(
            [value, low, high].map(|share| (share * 1e3).round()),
            [163.0, 65.0, 255.0]
        );
    }
}
