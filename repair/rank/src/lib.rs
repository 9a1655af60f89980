//! Chooses among sampled programs by what running them gave: LEVER (Ni et al. 2023) and its baselines.

mod graph;
mod verifier;

use serde::{Deserialize, Serialize};

pub use self::graph::{Evidence, tokens};
pub use self::verifier::{Verifier, class};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    #[default]
    Error,
    /// It loads, and there is nothing to call it on.
    Loaded,
    /// It gave a value, and there is nothing to compare that with.
    Value,
    Passed,
    Failed,
}

/// What came of running a program on what the user has shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Execution {
    pub status: Status,
    /// The type of the value or of the error.
    pub kind: String,
    /// The value, or the error's message.
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub program: String,
    pub log_probability: f64,
    pub tokens: usize,
    pub execution: Execution,
}

impl Candidate {
    fn per_token(&self) -> f64 {
        self.log_probability / self.tokens.max(1) as f64
    }

    fn runs(&self) -> bool {
        self.execution.status != Status::Error
    }

    /// Errors are no result, and so support only their own program.
    fn agrees_with(&self, other: &Self) -> bool {
        let has_result = !matches!(self.execution.status, Status::Error | Status::Loaded);
        self.program == other.program || (has_result && self.execution == other.execution)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Ranker<'a> {
    Likelihood,
    /// The mean over tokens. Those below use it too, and all break ties by it.
    LikelihoodPerToken,
    /// The likeliest that runs.
    ErrorPruning,
    /// The likeliest that passes the shown test, or else that runs.
    ShownTest,
    /// The commonest result among those that run.
    Voting,
    /// With the verifier's probability for each candidate.
    Lever(&'a [f64]),
}

impl Ranker<'_> {
    /// The index of the best candidate.
    pub fn choose(self, candidates: &[Candidate]) -> Option<usize> {
        let scores = (0..candidates.len()).map(|index| (self.score(candidates, index), index));
        // Reversed, so that the first of equals wins.
        scores
            .rev()
            .max_by(|(a, _), (b, _)| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))
            .map(|(_, index)| index)
    }

    /// The score, and what breaks a tie.
    fn score(self, candidates: &[Candidate], index: usize) -> (f64, f64) {
        let candidate = &candidates[index];
        let runs = f64::from(candidate.runs());
        let agreeing = (0..candidates.len()).filter(|&other| candidates[other].agrees_with(candidate));
        let score = match self {
            Self::Likelihood => candidate.log_probability,
            Self::LikelihoodPerToken => 0.0,
            Self::ErrorPruning => runs,
            Self::ShownTest => runs + f64::from(candidate.execution.status == Status::Passed),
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

    fn candidate(program: &str, probability: f64, tokens: usize, status: Status, text: &str) -> Candidate {
        let execution = Execution {
            status,
            kind: "int".into(),
            text: text.into(),
        };
        Candidate {
            program: program.into(),
            log_probability: probability.ln() * tokens as f64,
            tokens,
            execution,
        }
    }

    #[test]
    fn each_ranker_makes_its_own_choice() {
        let candidates = [
            candidate("short", 0.5, 1, Status::Error, "boom"),
            candidate("fluent", 0.9, 20, Status::Error, "boom"),
            candidate("runs", 0.8, 20, Status::Failed, "1"),
            candidate("passes", 0.3, 20, Status::Passed, "2"),
            candidate("common", 0.5, 20, Status::Failed, "3"),
            candidate("common", 0.5, 20, Status::Failed, "3"),
            candidate("alike", 0.4, 20, Status::Failed, "3"),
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
