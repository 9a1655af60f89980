//! Fits how the odds of a bug grow with a function's size.

use anyhow::{Result, ensure};
use tocopo_models::bundle::Prior;

/// Fewer sizes than this say too little.
const LEAST_BUGS: usize = 30;

/// A logistic regression on the log of the size, in which the two kinds of function weigh the same.
pub fn fit_prior(buggy: &[usize], unmodified: &[usize]) -> Result<Prior> {
    ensure!(
        buggy.len() >= LEAST_BUGS,
        "it takes {LEAST_BUGS} fixes to fit a prior, and there are {}",
        buggy.len()
    );
    let logs = |sizes: &[usize]| Vec::from_iter(sizes.iter().map(|&size| (size as f64).ln()));
    let kinds = [(logs(buggy), 1.0), (logs(unmodified), 0.0)];
    let centre =
        kinds.iter().map(|(logs, _)| logs.iter().sum::<f64>() / logs.len() as f64).sum::<f64>() / 2.0;
    let (mut shift, mut exponent) = (0.0, 0.0);
    for _ in 0..500 {
        let (mut by_shift, mut by_exponent) = (0.0, 0.0);
        for (logs, label) in &kinds {
            for x in logs.iter().map(|log| log - centre) {
                let error = (label - 1.0 / (1.0 + f64::exp(-shift - exponent * x))) / logs.len() as f64;
                (by_shift, by_exponent) = (by_shift + error, by_exponent + error * x);
            }
        }
        (shift, exponent) = (shift + by_shift / 2.0, exponent + by_exponent / 2.0);
    }
    let prior = Prior { nodes: f64::exp(centre - shift / exponent) as f32, exponent: exponent as f32 };
    ensure!(prior.is_usable(), "the sizes of the fixed functions give no usable prior: {prior:?}");
    Ok(prior)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bugs_in_proportion_to_size_give_an_exponent_of_one() {
        let sizes = [10, 20, 40, 80, 160];
        let buggy = Vec::from_iter(sizes.iter().flat_map(|&size| std::iter::repeat_n(size, size)));
        let Prior { nodes, exponent } = fit_prior(&buggy, &sizes).unwrap();
        // The odds are even at the mean size.
        assert!((nodes - 62.0).abs() < 0.1 && (exponent - 1.0).abs() < 0.01, "{nodes} {exponent}");
        assert!(fit_prior(&buggy[..5], &sizes).is_err());
    }
}
