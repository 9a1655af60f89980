//! Which rules are on, and how confident a proposal must be to become a finding.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tocopo_manifest::{Calibration, ChangedLineThresholds};
use tocopo_rules::{Rule, Task};

use crate::ReviewSettings;

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("`min_confidence` must be from 0 to 1")]
    MinConfidence,
    #[error("there is no rule {name:?} in this model; its rules are {known}")]
    UnknownRule { name: String, known: String },
}

/// How readily a review speaks up about changed lines.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Sensitivity {
    Low,
    #[default]
    Normal,
    High,
}

#[derive(Clone, Debug)]
pub struct Thresholds {
    /// The selected rules, each with the least confidence that makes a finding.
    by_rule: BTreeMap<Rule, f32>,
    /// On a changed line this much is enough too, since new code is far likelier to be wrong than old.
    on_changed_lines: Option<f32>,
}

impl Thresholds {
    /// Those of a bundle that has the `known` rules, as far as the user's settings do not replace them.
    pub fn new(
        calibration: &Calibration,
        changed_lines: Option<ChangedLineThresholds>,
        known: &[Rule],
        settings: &ReviewSettings,
    ) -> Result<Self, SettingsError> {
        if settings
            .min_confidence
            .is_some_and(|confidence| !(0.0..=1.0).contains(&confidence))
        {
            return Err(SettingsError::MinConfidence);
        }
        let known = known.iter().copied();
        let calibrated = |rule: Rule| calibration.get(rule.name()).copied().unwrap_or_default();
        let parse = |name: &String| {
            known
                .clone()
                .find(|rule| rule.name() == name)
                .ok_or_else(|| SettingsError::UnknownRule {
                    name: name.clone(),
                    known: Vec::from_iter(known.clone().map(Rule::name)).join(", "),
                })
        };
        let rules: Vec<Rule> = match &settings.rules {
            Some(names) => names.iter().map(parse).collect::<Result<_, _>>()?,
            None => known.clone().filter(|&rule| calibrated(rule).default).collect(),
        };
        let threshold = |rule: Rule| settings.min_confidence.unwrap_or(calibrated(rule).threshold);
        let by_sensitivity = |thresholds: ChangedLineThresholds| match settings.sensitivity {
            Sensitivity::Low => thresholds.low,
            Sensitivity::Normal => thresholds.normal,
            Sensitivity::High => thresholds.high,
        };
        Ok(Self {
            by_rule: rules.into_iter().map(|rule| (rule, threshold(rule))).collect(),
            on_changed_lines: changed_lines
                .filter(|_| settings.min_confidence.is_none())
                .map(by_sensitivity),
        })
    }

    /// What a user with no settings gets for code that has not changed.
    pub fn by_default(calibration: &Calibration, task: Task) -> Self {
        Self::new(calibration, None, task.rules(), &ReviewSettings::default())
            .expect("the default settings are valid")
    }

    pub fn rules(&self) -> Vec<Rule> {
        self.by_rule.keys().copied().collect()
    }

    /// `confidence` is after the prior.
    pub fn admit(&self, rule: Rule, confidence: f32) -> bool {
        self.by_rule
            .get(&rule)
            .is_some_and(|&threshold| confidence >= threshold)
    }

    pub fn admit_on_changed_line(&self, rule: Rule, confidence: f32) -> bool {
        self.admit(rule, confidence)
            || self.by_rule.contains_key(&rule)
                && self.on_changed_lines.is_some_and(|least| confidence >= least)
    }
}
