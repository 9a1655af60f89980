//! Which mistakes people tend to make: a log-linear model of which mutation a buggy function has.
//!
//! It is fitted to real fixes, so that injected bugs resemble them. The judge reads its features too, and
//! the network never does.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::hash::{BuildHasher, Hash};

use rand::RngCore;
use rand::seq::SliceRandom;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tocopo_python::Function;

use super::FunctionFacts;
use crate::{Change, Rule};

/// Features share this many weights, by hash.
const WEIGHTS: usize = 1 << 18;

// For AdaGrad. More passes would learn the fixes by heart.
const PASSES: usize = 2;
const RATE: f32 = 0.2;

/// The features of one mutation, each as the index of its weight.
pub(crate) struct MutationFeatures {
    rule: Rule,
    indices: Vec<usize>,
    /// The same features spelled out, if they are wanted for a model that is stored.
    names: Option<Vec<String>>,
}

impl MutationFeatures {
    /// Each rule has its own weight for each name and value.
    pub fn add(&mut self, name: &str, value: impl Hash + Debug) {
        if let Some(names) = &mut self.names {
            names.push(format!("{}: {name} {value:?}", self.rule.name()));
        }
        let hash = FxBuildHasher.hash_one((self.rule, name, value));
        self.indices.push((hash >> 20) as usize % WEIGHTS);
    }
}

impl Change {
    /// What makes this mutation of `function` more or less like people's mistakes.
    ///
    /// Judges store these texts, which hold the `Debug` form of each value. One that changes loses its weight.
    pub fn describe(&self, function: &Function) -> Vec<String> {
        let mut features = MutationFeatures {
            rule: self.rule,
            indices: Vec::new(),
            names: Some(Vec::new()),
        };
        let facts = FunctionFacts::of(function);
        self.rule
            .definition()
            .describe_mutation(&facts, self.site, &self.candidate, &mut features);
        features.names.unwrap_or_default()
    }
}

/// A bug that someone made: the right function, and the mutation that breaks it.
pub struct RealBug {
    pub function: Function,
    pub mutation: Change,
}

pub struct MutationPrior {
    weights: Vec<f32>,
    /// What a rule's odds are multiplied by, so that a model meets a rare kind often enough to learn it.
    pub emphasis: BTreeMap<Rule, f32>,
}

impl Default for MutationPrior {
    /// Every mutation is as likely as the next.
    fn default() -> Self {
        Self {
            weights: vec![0.0; WEIGHTS],
            emphasis: BTreeMap::new(),
        }
    }
}

impl MutationPrior {
    pub fn fit(mut bugs: Vec<RealBug>, rng: &mut dyn RngCore) -> Self {
        let mut prior = Self::default();
        let mut squares = vec![0.1f32; WEIGHTS];
        let mut gradient = FxHashMap::<usize, f32>::default();
        for _ in 0..PASSES {
            bugs.shuffle(rng);
            for bug in &bugs {
                let mut total = 0.0;
                let mut observed = Vec::new();
                for_each_mutation(&bug.function, |mutation, features| {
                    let odds = prior.odds(features);
                    total += odds;
                    features
                        .iter()
                        .for_each(|&index| *gradient.entry(index).or_default() += odds);
                    if mutation == bug.mutation {
                        observed = features.to_vec();
                    }
                });
                observed
                    .iter()
                    .for_each(|&index| *gradient.entry(index).or_default() -= total);
                for (index, slope) in gradient.drain().filter(|_| !observed.is_empty()) {
                    squares[index] += (slope / total).powi(2);
                    prior.weights[index] -= RATE * slope / total / squares[index].sqrt();
                }
            }
        }
        prior
    }

    fn odds(&self, features: &[usize]) -> f32 {
        features
            .iter()
            .map(|&index| self.weights[index])
            .sum::<f32>()
            .clamp(-40.0, 40.0)
            .exp()
    }

    /// Each mutation of `function`, site by site, with its odds against the others.
    pub fn weigh(&self, function: &Function) -> Vec<(Change, f32)> {
        let mut mutations = Vec::new();
        for_each_mutation(function, |mutation, features| {
            let emphasis = self.emphasis.get(&mutation.rule).unwrap_or(&1.0);
            mutations.push((mutation, emphasis * self.odds(features)));
        });
        mutations
    }
}

fn for_each_mutation(function: &Function, mut visit: impl FnMut(Change, &[usize])) {
    let facts = FunctionFacts::of(function);
    for site in function.tree().ids() {
        for &rule in Rule::that_read(function) {
            let mut features = MutationFeatures {
                rule,
                indices: Vec::new(),
                names: None,
            };
            for mutation in rule.mutations(function, site) {
                features.indices.clear();
                rule.definition()
                    .describe_mutation(&facts, site, &mutation.candidate, &mut features);
                visit(mutation, &features.indices);
            }
        }
    }
}
