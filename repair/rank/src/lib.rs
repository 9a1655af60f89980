//! Ranks sampled programs by their likelihood and by what running them gave: LEVER (Ni et al. 2023) and its
//! baselines.

mod graph;
mod verifier;

use serde::{Deserialize, Serialize};

pub use self::graph::{VerifierInput, tokens};
pub use self::verifier::{Verifier, verifier_class};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ExecutionStatus {
    #[default]
    Error,
    /// The program loads, and there is no input to call it on.
    Loaded,
    /// The program gave a value, and there is no expected value to compare it with.
    Value,
    Passed,
    Failed,
}

/// The result of running a program on the test or input that the problem shows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Execution {
    pub status: ExecutionStatus,
    /// The type of the value or of the error.
    pub kind: String,
    /// The value, or the error's message.
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct SampledProgram {
    pub program: String,
    pub log_probability: f64,
    pub tokens: usize,
    pub execution: Execution,
}

impl SampledProgram {
    fn per_token(&self) -> f64 {
        self.log_probability / self.tokens.max(1) as f64
    }

    fn runs(&self) -> bool {
        self.execution.status != ExecutionStatus::Error
    }

    /// Two programs agree if they give the same result. An error is not a result, so it agrees only with
    /// copies of its own program.
    fn agrees_with(&self, other: &Self) -> bool {
        let has_result = !matches!(
            self.execution.status,
            ExecutionStatus::Error | ExecutionStatus::Loaded
        );
        self.program == other.program || (has_result && self.execution == other.execution)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Ranker<'a> {
    Likelihood,
    /// The mean log-probability of a token. The rankers below use it as their likelihood.
    LikelihoodPerToken,
    /// The likeliest that runs.
    ErrorPruning,
    /// The likeliest that passes the shown test, or else that runs.
    ShownTest,
    /// The commonest result among those that run.
    Voting,
    /// Sums likelihood times the verifier's probability, given here for each candidate, over those that
    /// agree.
    Lever(&'a [f64]),
}

impl Ranker<'_> {
    /// The index of the best candidate.
    pub fn choose(self, candidates: &[SampledProgram]) -> Option<usize> {
        let scores = (0..candidates.len()).map(|index| (self.score(candidates, index), index));
        // `max_by` gives the last of equal scores, so the order is reversed to prefer the first.
        scores
            .rev()
            .max_by(|(a, _), (b, _)| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))
            .map(|(_, index)| index)
    }

    /// The score, and what breaks a tie.
    fn score(self, candidates: &[SampledProgram], index: usize) -> (f64, f64) {
        let candidate = &candidates[index];
        let runs = f64::from(candidate.runs());
        let agreeing = (0..candidates.len()).filter(|&other| candidates[other].agrees_with(candidate));
        let score = match self {
            Self::Likelihood => candidate.log_probability,
            Self::LikelihoodPerToken => 0.0,
            Self::ErrorPruning => runs,
            Self::ShownTest => runs + f64::from(candidate.execution.status == ExecutionStatus::Passed),
            Self::Voting => runs * agreeing.count() as f64,
            Self::Lever(verified) => {
                let joint = |at: usize| candidates[at].per_token().exp() * verified.get(at).unwrap_or(&0.0);
                let is_first = |&at: &usize| {
                    candidates[..at]
                        .iter()
                        .all(|c| c.program != candidates[at].program)
                };
                return (agreeing.filter(is_first).map(joint).sum(), joint(index));
            }
        };
        (score, candidate.per_token())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidate(
        program: &str,
        probability: f64,
        tokens: usize,
        status: ExecutionStatus,
        text: &str,
    ) -> SampledProgram {
        let execution = Execution {
            status,
            kind: "int".into(),
            text: text.into(),
        };
        SampledProgram {
            program: program.into(),
            log_probability: probability.ln() * tokens as f64,
            tokens,
            execution,
        }
    }

    #[test]
    fn each_ranker_makes_its_own_choice() {
        let candidates = [
            candidate("short", 0.5, 1, ExecutionStatus::Error, "boom"),
            candidate("fluent", 0.9, 20, ExecutionStatus::Error, "boom"),
            candidate("runs", 0.8, 20, ExecutionStatus::Failed, "1"),
            candidate("passes", 0.3, 20, ExecutionStatus::Passed, "2"),
            candidate("common", 0.5, 20, ExecutionStatus::Failed, "3"),
            candidate("common", 0.5, 20, ExecutionStatus::Failed, "3"),
            candidate("alike", 0.4, 20, ExecutionStatus::Failed, "3"),
        ];
        for (ranker, expected) in [
            (Ranker::Likelihood, "short"),
            (Ranker::LikelihoodPerToken, "fluent"),
            (Ranker::ErrorPruning, "runs"),
            (Ranker::ShownTest, "passes"),
            (Ranker::Voting, "common"),
            // 0.25 + 0.36 beats 0.56, and the likelier of the two stands for both.
            (Ranker::Lever(&[0.0, 0.0, 0.7, 1.0, 0.5, 0.5, 0.9]), "alike"),
            // A program counts once: 0.25 + 0.2 does not.
            (Ranker::Lever(&[0.0, 0.0, 0.7, 1.0, 0.5, 0.5, 0.5]), "runs"),
        ] {
            assert_eq!(
                candidates[ranker.choose(&candidates).unwrap()].program,
                expected,
                "{ranker:?}"
            );
            assert_eq!(ranker.choose(&[]), None);
        }
    }
}
