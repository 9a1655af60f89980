//! The rules. Each is one module that implements [`RuleDefinition`], and one line in the list below.

use std::fmt;
use std::str::FromStr;

use rand::RngCore;
use serde::{Deserialize, Serialize};
use tocopo_python::{Edit, Function, NodeId};

use crate::mutation::{FunctionFacts, MutationFeatures};
use crate::{Candidate, Change, Documentation};

mod places;
mod siblings;

macro_rules! rules {
    ($($module:ident,)*) => {
        $(mod $module;)*
        const DEFINITIONS: &[&dyn RuleDefinition] = &[$($module::DEFINITION),*];
    };
}

// New rules go last, since CuBERT's tasks and released bundles know the first four by their places.
rules! {
    variable_misuse,
    wrong_operator,
    swapped_operands,
    swapped_arguments,
    wrong_attribute,
    wrong_function,
    wrong_condition,
    wrong_literal,
    wrong_keyword,
    missing_argument,
    missing_step,
}

/// All that makes a rule. A method that takes a candidate is only ever given one of the rule's own.
pub(crate) trait RuleDefinition: Sync {
    fn documentation(&self) -> Documentation;

    fn weights(&self) -> RuleWeights;

    /// The repairs that the model may propose at `site`. Each alters the code, and leaves it valid.
    fn candidates(&self, function: &Function, site: NodeId) -> Vec<Candidate>;

    /// Whether there is any candidate. Override it where that is cheaper to know than the candidates.
    fn is_site(&self, function: &Function, site: NodeId) -> bool {
        !self.candidates(function, site).is_empty()
    }

    /// Every [`Candidate::Token`] that the rule can propose, for the model's vocabulary.
    fn tokens(&self) -> Vec<&'static str> {
        Vec::new()
    }

    /// Those that it proposes only in a widened function.
    fn wide_tokens(&self) -> Vec<&'static str> {
        Vec::new()
    }

    /// The nodes whose labels the decoder may copy at `site`, to spell a [`Candidate::Copy`].
    fn copy_sources(&self, _function: &Function, _site: NodeId) -> Vec<NodeId> {
        Vec::new()
    }

    fn edit(&self, function: &Function, site: NodeId, candidate: &Candidate) -> Edit;

    /// What a finding says.
    fn message(&self, function: &Function, site: NodeId, candidate: &Candidate) -> String;

    /// The bugs that can be injected at `site`. One that no repair undoes is left out later.
    fn mutations(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        self.candidates(function, site)
    }

    /// One of the mutations that is hard to spot, if the rule can tell.
    fn subtle_mutation(
        &self,
        _function: &Function,
        _site: NodeId,
        _rng: &mut dyn RngCore,
    ) -> Option<Candidate> {
        None
    }

    /// Adds what makes a mutation more or less like people's mistakes. Real fixes give each feature its weight.
    fn describe_mutation(
        &self,
        facts: &FunctionFacts,
        site: NodeId,
        candidate: &Candidate,
        features: &mut MutationFeatures,
    );

    /// Whether its edits can change how the operands around them group.
    fn regroups_operands(&self) -> bool {
        false
    }

    /// Whether a commit that makes this change is likelier about style than about a bug.
    fn is_style_change(&self, _function: &Function, _site: NodeId, _candidate: &Candidate) -> bool {
        false
    }
}

/// How much a rule counts beside the others.
#[derive(Clone, Copy, Debug)]
pub struct RuleWeights {
    /// How often it is drawn for a function's one injected bug.
    pub injection: f32,
    /// What the rate is multiplied by when bugs are injected at many sites.
    pub dense_injection: f32,
    /// Its part of the false alarms that calibration allows, which follows its part of real bugs.
    pub false_alarms: f64,
}

/// A kind of mistake that the model can point at and repair.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub struct Rule(usize);

#[derive(Debug, thiserror::Error)]
#[error("there is no rule {0:?}; the rules are {all}", all = Rule::ALL.map(Rule::name).join(", "))]
pub struct UnknownRule(String);

impl Rule {
    pub const ALL: [Self; DEFINITIONS.len()] = {
        let mut all = [Self(0); DEFINITIONS.len()];
        let mut index = 0;
        while index < all.len() {
            all[index] = Self(index);
            index += 1;
        }
        all
    };

    pub const VARIABLE_MISUSE: Self = Self(0);
    pub const WRONG_OPERATOR: Self = Self(1);
    pub const SWAPPED_OPERANDS: Self = Self(2);

    /// The rules that need nothing but the function. The others need it [widened](Function::widened).
    pub const FIRST_FOUR: [Self; 4] = [Self(0), Self(1), Self(2), Self(3)];

    /// The rules that can be asked about a function.
    pub fn that_read(function: &Function) -> &'static [Self] {
        if function.is_widened() {
            &Self::ALL
        } else {
            &Self::FIRST_FOUR
        }
    }

    pub(crate) fn definition(self) -> &'static dyn RuleDefinition {
        DEFINITIONS[self.0]
    }

    pub fn name(self) -> &'static str {
        self.documentation().name
    }

    pub fn documentation(self) -> Documentation {
        self.definition().documentation()
    }

    pub fn weights(self) -> RuleWeights {
        self.definition().weights()
    }

    pub fn is_site(self, function: &Function, site: NodeId) -> bool {
        self.definition().is_site(function, site)
    }

    /// The repairs that the model may propose at `site`.
    pub fn repairs(self, function: &Function, site: NodeId) -> impl Iterator<Item = Change> + use<> {
        self.changes(site, self.definition().candidates(function, site))
    }

    /// The bugs that can be injected at `site`.
    pub fn mutations(self, function: &Function, site: NodeId) -> impl Iterator<Item = Change> + use<> {
        self.changes(site, self.definition().mutations(function, site))
    }

    fn changes(self, site: NodeId, candidates: Vec<Candidate>) -> impl Iterator<Item = Change> {
        candidates.into_iter().map(move |candidate| Change {
            rule: self,
            site,
            candidate,
        })
    }
}

/// The rules that a model was trained for. Its grammar offers no others, so a new rule leaves its answers alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TrainedRules(u64);

impl Default for TrainedRules {
    /// Every rule, as for a model that is being trained now.
    fn default() -> Self {
        Self(u64::MAX)
    }
}

impl TrainedRules {
    /// From the names in a bundle's description. One that names none has the first four, and a later release's rules
    /// are passed over.
    pub fn named(names: &[String]) -> Self {
        if names.is_empty() {
            return Self::of(Rule::FIRST_FOUR);
        }
        Self::of(names.iter().filter_map(|name| name.parse().ok()))
    }

    fn of(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self(rules.into_iter().fold(0, |bits, rule| bits | 1 << rule.0))
    }

    /// Those of `rules` that the model was trained for.
    pub fn among(self, rules: &[Rule]) -> Vec<Rule> {
        rules
            .iter()
            .copied()
            .filter(|rule| self.0 & 1 << rule.0 != 0)
            .collect()
    }
}

impl FromStr for Rule {
    type Err = UnknownRule;

    fn from_str(name: &str) -> Result<Self, UnknownRule> {
        Self::ALL
            .into_iter()
            .find(|rule| rule.name() == name)
            .ok_or_else(|| UnknownRule(name.into()))
    }
}

impl TryFrom<String> for Rule {
    type Error = UnknownRule;

    fn try_from(name: String) -> Result<Self, UnknownRule> {
        name.parse()
    }
}

impl From<Rule> for &str {
    fn from(rule: Rule) -> Self {
        rule.name()
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
