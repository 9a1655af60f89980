//! A figure with its 95% interval.

use crate::ratio;

/// How many standard errors a 95% interval reaches to each side.
pub const Z: f64 = 1.959964;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Score {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    pub count: usize,
}

impl Score {
    /// Wilson's interval when every value is 0 or 1, and the normal interval of the mean otherwise.
    pub fn of(values: &[f64]) -> Self {
        let count = values.len();
        let n = values.len() as f64;
        if values.iter().all(|&value| value == 0.0 || value == 1.0) {
            return Self::bernoulli(values.iter().filter(|&&value| value == 1.0).count(), count);
        }
        let value = values.iter().sum::<f64>() / n;
        let variance = values.iter().map(|each| (each - value).powi(2)).sum::<f64>() / n;
        let half = Z * (variance / n).sqrt();
        Self {
            value,
            low: (value - half).max(0.0),
            high: (value + half).min(1.0),
            count,
        }
    }

    /// Wilson's interval.
    pub(crate) fn bernoulli(right: usize, count: usize) -> Self {
        let n = count.max(1) as f64;
        let value = right as f64 / n;
        let k = Z * Z / n;
        let centre = (value + k / 2.0) / (1.0 + k);
        let half = (k * value * (1.0 - value) + k * k / 4.0).sqrt() / (1.0 + k);
        Self {
            value,
            low: (centre - half).clamp(0.0, value),
            high: (centre + half).clamp(value, 1.0),
            count,
        }
    }

    /// The unweighted mean of independent scores, whose margins add in squares.
    pub(crate) fn mean(scores: &[Self]) -> Self {
        let n = scores.len() as f64;
        let sum = |term: fn(&Self) -> f64| scores.iter().map(term).sum::<f64>();
        let value = ratio(sum(|score| score.value), n);
        let below = ratio(sum(|score| (score.value - score.low).powi(2)).sqrt(), n);
        let above = ratio(sum(|score| (score.high - score.value).powi(2)).sqrt(), n);
        let count = scores.iter().map(|score| score.count).sum();
        Self {
            value,
            low: (value - below).max(0.0),
            high: (value + above).min(1.0),
            count,
        }
    }

    /// As if `lost` more examples had each scored 0.
    pub(crate) fn discounted(self, lost: usize) -> Self {
        let count = self.count.saturating_add(lost);
        let kept = ratio(self.count as f64, count as f64);
        Self {
            value: self.value * kept,
            low: self.low * kept,
            high: self.high * kept,
            count,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Score;

    #[test]
    fn intervals_match_the_textbook() {
        let rounded = |values: &[f64]| {
            let Score { value, low, high, .. } = Score::of(values);
            [value, low, high].map(|x| (x * 1e4).round() / 1e4)
        };
        assert_eq!(
            rounded(&[[1.0; 8].as_slice(), &[0.0; 2]].concat()),
            [0.8, 0.4902, 0.9433]
        );
        assert_eq!(rounded(&[0.0; 10]), [0.0, 0.0, 0.2775]);
        assert_eq!(rounded(&[0.25, 0.75].repeat(50)), [0.5, 0.451, 0.549]);
    }
}
