//! A recipe: everything that decides a training run, apart from the data.

mod variants;

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use tocopo_manifest::Architecture;
use tocopo_models::{Mechanisms, VocabularyLimits};
use tocopo_rules::{Rule, Task};
use tocopo_storage::text;

pub use self::variants::{RecipeOverride, RecipeVariant};

const FORMAT: u32 = 1;

/// This is the limit that PLUR uses.
const DEFAULT_MAX_NODES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    format: u32,
    pub name: String,
    pub licence: String,
    pub seed: u64,
    pub architecture: Architecture,
    pub vocabulary: VocabularyPlan,
    #[serde(default)]
    pub decoder: Mechanisms,
    #[serde(default)]
    pub mixing: Mixing,
    pub tasks: BTreeMap<String, TaskPlan>,
    /// How often a batch is of real fixes.
    pub fixes: Option<TaskPlan>,
    /// How often a batch is of functions that raised false alarms.
    pub alarms: Option<TaskPlan>,
    #[serde(default)]
    pub bugs: BugSettings,
    pub batches: BatchSettings,
    pub schedule: TrainingSchedule,
    pub optimizer: OptimizerSettings,
    pub validation: ValidationSettings,
    #[serde(skip)]
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VocabularyPlan {
    pub examples: NonZeroUsize,
    pub limits: VocabularyLimits,
    /// How many pieces are learned, to put rare subwords and tokens together from.
    #[serde(default)]
    pub pieces: usize,
}

/// How often a batch is of each task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mixing {
    /// A task is drawn by its weight alone, however few examples it has.
    #[default]
    Rebalanced,
    /// A task is drawn in proportion to its weight times the size of its data.
    Plain,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskPlan {
    #[serde(default = "one")]
    pub weight: f64,
    /// What its loss is multiplied by.
    #[serde(default = "one")]
    pub loss: f64,
    /// A data set's folder. Without one, it is a Python task, and draws on the corpus.
    pub data: Option<PathBuf>,
    max_nodes: Option<usize>,
    /// Overrides `batches.long_function_nodes` for this task.
    pub long_function_nodes: Option<usize>,
}

/// How the training examples of bug tasks are made.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BugSettings {
    /// The share of the examples of `repair` and `review` whose bugs are drawn from a prior fitted to mined fixes.
    pub mined_share: f64,
    /// For some rules, how many times more often that prior draws their bugs than people make them.
    pub emphasis: BTreeMap<Rule, f32>,
    /// The share of examples that have their file's context.
    pub context_share: f64,
    /// The share of their functions that first get a harmless edit, such as a guard clause.
    pub harmless_share: f64,
    /// `repair` injects each function's bugs this many times, and keeps those that the model finds hardest.
    pub tries: NonZeroUsize,
}

impl Default for BugSettings {
    fn default() -> Self {
        Self {
            mined_share: 0.0,
            emphasis: BTreeMap::new(),
            context_share: 0.0,
            harmless_share: 0.0,
            tries: NonZeroUsize::MIN,
        }
    }
}

impl TaskPlan {
    /// The most nodes in a graph of `data`.
    pub fn max_nodes(&self) -> usize {
        self.max_nodes.unwrap_or(DEFAULT_MAX_NODES)
    }

    fn check(&self, name: &str) -> Result<()> {
        ensure!(
            [self.weight, self.loss].iter().all(|x| x.is_normal() && *x > 0.0),
            "its `weight` and `loss` must be positive"
        );
        if self.data.is_none() {
            ensure!(self.max_nodes.is_none(), "`max_nodes` is for a task with `data`");
            return Task::from_name(name).map(drop).context("it has no `data`");
        }
        ensure!(
            Task::from_name(name).is_err(),
            "it has `data`, and so needs a name that no Python task has"
        );
        let is_word = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        ensure!(is_word, "its name may have only letters, digits, `-` and `_`");
        Ok(())
    }
}

fn one() -> f64 {
    1.0
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BatchSettings {
    pub per_step: NonZeroUsize,
    pub nodes: NonZeroUsize,
    #[serde(default = "default_max_nodes")]
    pub max_function_nodes: usize,
    /// Longer functions are drawn less often, in proportion to their length.
    #[serde(default = "default_max_nodes")]
    pub long_function_nodes: usize,
}

fn default_max_nodes() -> usize {
    DEFAULT_MAX_NODES
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainingSchedule {
    pub steps: NonZeroU64,
    pub warm_up: u64,
    /// The last part of the run, over which the rates fall to zero.
    pub decay_share: f64,
    /// The first part of the run, in which bug tasks corrupt `dense_rate` of a function's sites.
    #[serde(default)]
    pub dense_share: f64,
    #[serde(default)]
    pub dense_rate: f32,
}

impl TrainingSchedule {
    /// What the rates are multiplied by at `step`, which counts from 0.
    pub fn rate(&self, step: u64) -> f64 {
        let share_left = 1.0 - step as f64 / self.steps.get() as f64;
        let warming_up = (step + 1) as f64 / self.warm_up as f64;
        let decaying = share_left / self.decay_share;
        warming_up.min(decaying).min(1.0)
    }

    pub fn dense(&self, step: u64) -> Option<f32> {
        ((step as f64) < self.dense_share * self.steps.get() as f64).then_some(self.dense_rate)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OptimizerSettings {
    pub matrix_rate: f64,
    pub table_rate: f64,
    pub vector_rate: f64,
    pub weight_decay: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ValidationSettings {
    pub every: NonZeroU64,
    /// How many examples of each task are scored.
    pub examples: NonZeroUsize,
    pub checkpoint_every: NonZeroU64,
    #[serde(default)]
    pub by: Criterion,
    /// Whether each task's own best checkpoint is kept too.
    #[serde(default)]
    pub best_for_each_task: bool,
}

/// What a task with `data` is scored by, to choose a checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Criterion {
    /// The data set's own metric.
    #[default]
    Metric,
    /// The share of outputs that are wholly right, as in PLUR.
    SequenceAccuracy,
}

impl Recipe {
    /// The recipe with `settings` applied, once for each combination of its `sweep`.
    pub fn load(path: &Path, settings: &[RecipeOverride]) -> Result<Vec<RecipeVariant>> {
        let load = || variants::expand(&text::read_to_string(path)?, settings);
        load().with_context(|| format!("cannot use the recipe {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let recipe = Self {
            text: text.into(),
            ..crate::parse_toml(text, FORMAT)?
        };
        recipe.architecture.check().map_err(|reason| anyhow!(reason))?;
        ensure!(!recipe.tasks.is_empty(), "it lists no task");
        for (name, plan) in &recipe.tasks {
            plan.check(name)
                .with_context(|| format!("in the task {name:?}"))?;
        }
        for (table, plan) in [("fixes", &recipe.fixes), ("alarms", &recipe.alarms)] {
            let Some(plan) = plan else { continue };
            ensure!(
                plan.data.is_none(),
                "`{table}` takes no `data`; give the file as --{table}"
            );
            plan.check(Task::Repair.name())
                .with_context(|| format!("in `{table}`"))?;
            ensure!(
                recipe.tasks.contains_key(recipe.reviewing_task().name()),
                "`{table}` needs the task `repair` or `review`"
            );
        }
        let TrainingSchedule {
            decay_share,
            dense_share,
            dense_rate,
            ..
        } = recipe.schedule;
        ensure!(
            [
                decay_share,
                dense_share,
                recipe.bugs.mined_share,
                recipe.bugs.context_share,
                recipe.bugs.harmless_share
            ]
            .iter()
            .all(|share| (0.0..=1.0).contains(share)),
            "shares must be from 0 to 1"
        );
        ensure!(
            recipe
                .bugs
                .emphasis
                .values()
                .all(|factor| (0.01..=100.0).contains(factor)),
            "an `emphasis` must be from 0.01 to 100"
        );
        ensure!(
            dense_share == 0.0 || dense_rate > 0.0 && dense_rate <= 0.5,
            "`dense_rate` must be above 0 and at most 0.5"
        );
        Ok(recipe)
    }

    /// The task that real fixes and false alarms are learned by.
    pub fn reviewing_task(&self) -> Task {
        if self.tasks.contains_key(Task::Review.name()) {
            Task::Review
        } else {
            Task::Repair
        }
    }

    pub fn python_tasks(&self) -> Vec<(Task, &TaskPlan)> {
        Task::ALL
            .iter()
            .filter_map(|&task| Some((task, self.tasks.get(task.name())?)))
            .collect()
    }
}
