//! What a bundle says about its model, as plain data, so that analysis can read it without any I/O or tensors.

mod description;
mod judge;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::description::{Architecture, Description, Encoder, GraphSchema, MAX_TREE_STEPS};
pub use self::judge::{JudgeModel, ReaderWeights};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    #[serde(flatten)]
    pub description: Description,
    /// Its thresholds are on the network's scale, so a review uses them only if there is no judge.
    pub calibration: Calibration,
    /// It applies only to `repair`, and to the task that the model reviews with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prior: Option<Prior>,
    /// Without these, changed lines get the same thresholds as all others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_lines: Option<ChangedLineThresholds>,
    /// The SHA-256 of each other file.
    pub files: BTreeMap<String, String>,
    /// It scores the proposals of the task that the model reviews with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<JudgeModel>,
}

/// How the odds that a function has a bug grow with its size. The network takes them to be even.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prior {
    /// The number of nodes from which the odds are even.
    pub nodes: f32,
    pub exponent: f32,
}

impl Prior {
    /// Keeps a plain bug in a tiny function above the thresholds.
    const LEAST_ODDS: f32 = 0.02;

    /// What it multiplies the confidence of each of a function's repairs by, by Bayes' rule.
    pub fn scale(self, nodes: usize, no_bug: f32) -> f32 {
        let odds = (nodes as f32 / self.nodes)
            .powf(self.exponent)
            .clamp(Self::LEAST_ODDS, 1.0);
        odds / (no_bug + (1.0 - no_bug) * odds)
    }

    fn is_in_range(self) -> bool {
        (1.0..=1e6).contains(&self.nodes) && self.exponent.abs() <= 4.0
    }
}

/// The calibration of each rule and each kind of advice, by its name. It is empty until a bundle is calibrated.
pub type Calibration = BTreeMap<String, RuleCalibration>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleCalibration {
    /// The least confidence that makes a finding.
    pub threshold: f32,
    /// Whether the rule is on by default.
    pub default: bool,
}

impl Default for RuleCalibration {
    /// An uncalibrated rule is on, and reports what is likelier than not.
    fn default() -> Self {
        Self {
            threshold: 0.5,
            default: true,
        }
    }
}

/// The least confidence that makes a finding on a changed line, at each sensitivity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedLineThresholds {
    pub low: f32,
    pub normal: f32,
    pub high: f32,
}

impl ChangedLineThresholds {
    fn are_in_order(self) -> bool {
        [0.0, self.high, self.normal, self.low, 1.0].is_sorted()
    }
}

impl Manifest {
    /// Changes whenever the weights, the vocabulary, the calibration or the judge do.
    pub fn version(&self) -> String {
        let rules = self
            .calibration
            .iter()
            .map(|(rule, setting)| format!("{rule} {} {}", setting.threshold, setting.default));
        let prior = self
            .prior
            .map(|Prior { nodes, exponent }| format!("{nodes} {exponent}"));
        let changed = self
            .changed_lines
            .map(|ChangedLineThresholds { low, normal, high }| format!("{low} {normal} {high}"));
        let parts: Vec<String> = self
            .files
            .values()
            .cloned()
            .chain(rules)
            .chain(prior)
            .chain(changed)
            .chain(self.judge.as_ref().map(|judge| format!("{judge:?}")))
            .collect();
        sha256(parts.join("\n").as_bytes())[..12].into()
    }

    pub fn rule(&self, name: &str) -> RuleCalibration {
        self.calibration.get(name).copied().unwrap_or_default()
    }

    /// Changes whenever the network's raw answers could. A new prior or threshold leaves it as it is.
    pub fn network_version(&self) -> String {
        sha256(format!("{:?} {:?}", self.files, self.description.architecture).as_bytes())
    }

    /// Says what is wrong with values that no model can have.
    pub fn check(&self) -> Result<(), String> {
        self.description.architecture.check()?;
        if !self.changed_lines.is_none_or(ChangedLineThresholds::are_in_order) {
            return Err(
                "its thresholds for changed lines must fall from `low` to `high`, between 1 and 0".into(),
            );
        }
        if let Some((rule, setting)) = self
            .calibration
            .iter()
            .find(|(_, setting)| !(0.0..=1.0).contains(&setting.threshold))
        {
            return Err(format!(
                "the threshold of {rule:?} is {}, and must be from 0 to 1",
                setting.threshold
            ));
        }
        if !self.judge.as_ref().is_none_or(JudgeModel::is_in_range) {
            return Err("its judge has a value out of range".into());
        }
        if self.prior.is_none_or(Prior::is_in_range) {
            Ok(())
        } else {
            Err("its prior is out of range".into())
        }
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
