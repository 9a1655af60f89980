//! Which rules are on, and how confident a proposal must be to become a finding.

use std::collections::BTreeMap;

use tocopo_manifest::Calibration;
use tocopo_rules::{Rule, Task};

use crate::ReviewSettings;

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("`min_confidence` must be from 0 to 1")]
    MinConfidence,
    #[error("there is no rule {name:?} in this model; its rules are {known}")]
    UnknownRule { name: String, known: String },
}

/// The selected rules, each with the least confidence that makes a finding.
#[derive(Clone, Debug)]
pub struct Thresholds(BTreeMap<Rule, f32>);

impl Thresholds {
    /// Those of a bundle that has the `known` rules, as far as the user's settings do not replace them.
    pub fn new(
        calibration: &Calibration,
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
        Ok(Self(
            rules.into_iter().map(|rule| (rule, threshold(rule))).collect(),
        ))
    }

    /// What a user with no settings gets.
    pub fn by_default(calibration: &Calibration, task: Task) -> Self {
        Self::new(calibration, task.rules(), &ReviewSettings::default())
            .expect("the default settings are valid")
    }

    pub fn rules(&self) -> Vec<Rule> {
        self.0.keys().copied().collect()
    }

    /// `confidence` is after the prior.
    pub fn admit(&self, rule: Rule, confidence: f32) -> bool {
        self.0
            .get(&rule)
            .is_some_and(|&threshold| confidence >= threshold)
    }
}
