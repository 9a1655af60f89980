//! A recipe: everything that decides a training run, apart from the corpus.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use tocopo_models::{Architecture, VocabularyLimits};
use tocopo_tasks::Task;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    format: u32,
    pub name: String,
    pub licence: String,
    pub seed: u64,
    pub architecture: Architecture,
    pub vocabulary: VocabularyPlan,
    tasks: BTreeMap<String, TaskShare>,
    /// How often a batch is of real fixes, for the `repair` task.
    pub fixes: Option<TaskShare>,
    pub batches: Batches,
    pub schedule: Schedule,
    pub optimizer: Rates,
    pub validation: Validation,
    #[serde(skip)]
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VocabularyPlan {
    pub examples: NonZeroUsize,
    pub limits: VocabularyLimits,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskShare {
    /// How often a batch is of this task.
    pub weight: f64,
    /// What its loss is multiplied by.
    #[serde(default = "one")]
    pub loss: f64,
}

fn one() -> f64 {
    1.0
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batches {
    pub per_step: NonZeroUsize,
    pub nodes: NonZeroUsize,
    pub max_function_nodes: usize,
    /// Longer functions are drawn less often, in proportion to their length.
    pub long_function_nodes: NonZeroUsize,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub steps: NonZeroU64,
    pub warm_up: u64,
    /// The last part of the run, over which the rates fall to zero.
    pub decay_share: f64,
    /// The first part of the run, in which bug tasks corrupt `dense_rate` of a function's sites.
    pub dense_share: f64,
    pub dense_rate: f32,
}

impl Schedule {
    /// What the rates are multiplied by at `step`, which counts from 0.
    pub fn rate(&self, step: u64) -> f64 {
        let left = 1.0 - step as f64 / self.steps.get() as f64;
        ((step + 1) as f64 / self.warm_up as f64).min(left / self.decay_share).min(1.0)
    }

    pub fn dense(&self, step: u64) -> Option<f32> {
        ((step as f64) < self.dense_share * self.steps.get() as f64).then_some(self.dense_rate)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    pub matrix_rate: f64,
    pub table_rate: f64,
    pub vector_rate: f64,
    pub weight_decay: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Validation {
    pub every: NonZeroU64,
    /// For each task.
    pub examples: NonZeroUsize,
    pub checkpoint_every: NonZeroU64,
}

impl Recipe {
    pub fn load(path: &Path) -> Result<Self> {
        let load = || Self::parse(&std::fs::read_to_string(path)?);
        load().with_context(|| format!("cannot use the recipe {}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let recipe = Self { text: text.into(), ..crate::parse_toml(text, FORMAT)? };
        recipe.architecture.check().map_err(|reason| anyhow!(reason))?;
        ensure!(!recipe.tasks.is_empty(), "it lists no task");
        recipe.tasks.keys().try_for_each(|name| Task::from_name(name).map(drop))?;
        let is_positive =
            |share: &TaskShare| [share.weight, share.loss].iter().all(|x| x.is_normal() && *x > 0.0);
        ensure!(
            recipe.tasks.values().chain(&recipe.fixes).all(is_positive),
            "every `weight` and `loss` must be positive"
        );
        ensure!(
            recipe.fixes.is_none() || recipe.tasks.contains_key(Task::Repair.name()),
            "`fixes` needs the task `repair`"
        );
        let Schedule { decay_share, dense_share, dense_rate, .. } = recipe.schedule;
        ensure!(
            [decay_share, dense_share].iter().all(|share| (0.0..=1.0).contains(share)),
            "shares must be from 0 to 1"
        );
        ensure!(dense_rate > 0.0 && dense_rate <= 0.5, "`dense_rate` must be above 0 and at most 0.5");
        Ok(recipe)
    }

    pub fn tasks(&self) -> Vec<(Task, TaskShare)> {
        Task::ALL.iter().filter_map(|&task| Some((task, *self.tasks.get(task.name())?))).collect()
    }
}
