//! A mean with its 95% interval.

const Z: f64 = 1.959964;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Score {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    pub count: usize,
}

impl Score {
    /// Wilson's interval when every mark is 0 or 1, and the normal interval of the mean otherwise.
    pub fn of(marks: &[f64]) -> Self {
        let (count, n) = (marks.len(), marks.len().max(1) as f64);
        let value = marks.iter().sum::<f64>() / n;
        let variance = marks.iter().map(|mark| (mark - value).powi(2)).sum::<f64>() / n;
        let k = if marks.iter().all(|&mark| mark == 0.0 || mark == 1.0) { Z * Z / n } else { 0.0 };
        let (centre, half) =
            ((value + k / 2.0) / (1.0 + k), (Z * Z * variance / n + k * k / 4.0).sqrt() / (1.0 + k));
        Self { value, low: (centre - half).max(0.0), high: (centre + half).min(1.0), count }
    }
}

#[cfg(test)]
mod tests {
    use super::Score;

    #[test]
    fn intervals_match_the_textbook() {
        let rounded = |marks: &[f64]| {
            let Score { value, low, high, .. } = Score::of(marks);
            [value, low, high].map(|x| (x * 1e4).round() / 1e4)
        };
        assert_eq!(rounded(&[[1.0; 8].as_slice(), &[0.0; 2]].concat()), [0.8, 0.4902, 0.9433]);
        assert_eq!(rounded(&[0.0; 10]), [0.0, 0.0, 0.2775]);
        assert_eq!(rounded(&[0.25, 0.75].repeat(50)), [0.5, 0.451, 0.549]);
    }
}
