//! How many real bugs a way of scoring proposals repairs, at each share of a scan's functions that it flags.

use tocopo_metrics::Score;

const FLAGGED: [f64; 6] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02];

/// Real bugs, and the functions of the same repositories as they are now.
pub struct Benchmark<T> {
    pub bugs: Vec<T>,
    pub scanned: Vec<T>,
}

/// The confidence of a function's finding, and whether it is right.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    pub confidence: f32,
    pub is_right: bool,
}

pub type Scorer<'a, T> = &'a dyn Fn(&T) -> Verdict;

impl<T> Benchmark<T> {
    /// For each share, the lowest threshold that flags no more of the scanned functions.
    pub fn thresholds<const N: usize>(&self, score: Scorer<T>, shares: [f64; N]) -> [f32; N] {
        let mut confidences = Vec::from_iter(self.scanned.iter().map(|function| score(function).confidence));
        confidences.sort_by(|a, b| b.total_cmp(a));
        let rejected = |share: f64| {
            confidences
                .get((share * confidences.len() as f64) as usize)
                .copied()
        };
        shares.map(|share| rejected(share).map_or(0.0, |confidence| confidence.next_up().min(1.0)))
    }

    /// For each share in [`FLAGGED`], 1 for each bug that is repaired and 0 for each other.
    pub fn repaired(&self, score: Scorer<T>) -> Repaired {
        let findings = Vec::from_iter(self.bugs.iter().map(score));
        Repaired(self.thresholds(score, FLAGGED).map(|threshold| {
            findings
                .iter()
                .map(|verdict| f64::from(verdict.is_right && verdict.confidence >= threshold))
                .collect()
        }))
    }

    pub fn heading(&self) -> String {
        let shares: String = FLAGGED
            .iter()
            .map(|share| format!("{:>7}", format!("{:.2}%", 100.0 * share)))
            .collect();
        format!(
            "% of {} bugs repaired, at each share of {} functions flagged\n{:<20}{shares}   mean gain (95%)\n",
            self.bugs.len(),
            self.scanned.len(),
            ""
        )
    }
}

pub struct Repaired([Vec<f64>; FLAGGED.len()]);

impl Repaired {
    /// The paired difference from `other` in points, as a mean over all shares, and half of its 95% interval.
    pub fn gain(&self, other: &Self) -> (f64, f64) {
        let mean =
            |of: &Self, bug: usize| of.0.iter().map(|bugs| bugs[bug]).sum::<f64>() / FLAGGED.len() as f64;
        let gains =
            Vec::from_iter((0..self.0[0].len()).map(|bug| 100.0 * (mean(self, bug) - mean(other, bug))));
        let count = gains.len() as f64;
        let gain = gains.iter().sum::<f64>() / count;
        (
            gain,
            1.96 * gains.iter().map(|each| (each - gain).powi(2)).sum::<f64>().sqrt() / count,
        )
    }

    /// A line of the table, with the gain over `other`.
    pub fn line(&self, name: &str, other: &Self) -> String {
        let percents: String = self
            .0
            .iter()
            .map(|bugs| format!("{:>7.1}", 100.0 * Score::of(bugs).value))
            .collect();
        let (gain, margin) = self.gain(other);
        format!(
            "{name:<20}{percents}   {gain:+.1} ({:+.1} to {:+.1})\n",
            gain - margin,
            gain + margin
        )
    }
}
