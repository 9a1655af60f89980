//! Draws batches of training examples. A batch depends only on the seed and its number, so a resumed
//! run sees what the uninterrupted one would have.

use anyhow::{Context as _, Result, ensure};
use rand::Rng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use tocopo_datasets::RecordLocation;
use tocopo_graph::TrainingExample;
use tocopo_mining::MinedFix;
use tocopo_python::{Context, Function};
use tocopo_rules::{MutationPrior, SampleDraw, Task, harmless_edit};

use super::data::{IndexedDataset, TrainingData};
use crate::alarms::{self, Alarm};
use crate::corpus::CorpusFunction;
use crate::recipe::{BatchSettings, Mixing, Recipe, TaskPlan};

/// At this many nodes, attention costs as much as the rest of the network.
const ATTENTION_PARITY: usize = 400;

/// About how many nodes a task adds to a function's own.
const ADDED_NODES: usize = 8;

pub struct BatchSampler<'a> {
    pub recipe: &'a Recipe,
    pub pools: Vec<ExamplePool<'a>>,
    pool_weights: WeightedIndex<f64>,
    prior: Option<MutationPrior>,
}

/// What one task's training examples are made from.
pub struct ExamplePool<'a> {
    task: &'a str,
    plan: &'a TaskPlan,
    /// Each source with its number of nodes. They are sorted, so that those of like size are adjacent.
    items: Vec<(usize, ExampleSource<'a>)>,
    /// For each item, the chance that it sets the length of a batch's graphs.
    lengths: WeightedIndex<f64>,
    /// How many batches it takes to see the items once.
    batches: f64,
}

#[derive(Clone, Copy)]
enum ExampleSource<'a> {
    Function(Task, &'a CorpusFunction),
    RealFix(&'a MinedFix),
    Stored(&'a IndexedDataset<'a>, RecordLocation),
}

/// Training examples of one task, of about the same length.
pub struct TrainingBatch<'a> {
    pub task: &'a str,
    pub loss_weight: f64,
    /// For each item, the examples to choose the hardest from. The list is empty if none could be made.
    pub examples: Vec<Vec<TrainingExample>>,
}

impl<'a> BatchSampler<'a> {
    pub fn new(
        recipe: &'a Recipe,
        data: &'a TrainingData,
        fixes: &'a [MinedFix],
        alarms: &[Alarm],
    ) -> Result<Self> {
        let mut pools = Vec::new();
        for (task, plan) in recipe.python_tasks() {
            let records = data.train.iter().filter(|record| record.suits(task));
            let items = records.map(|record| (record.nodes, ExampleSource::Function(task, record)));
            let pool = ExamplePool::new(task.name(), plan, items, recipe.batches);
            pools.push(pool.with_context(|| format!("no training function suits `{}`", task.name()))?);
        }
        if let Some(plan) = &recipe.fixes {
            let items = fixes.iter().filter_map(|fix| {
                Some((
                    Function::parse(&fix.before).ok()?.tree().nodes().len(),
                    ExampleSource::RealFix(fix),
                ))
            });
            let pool = ExamplePool::new(recipe.reviewing_task().name(), plan, items, recipe.batches);
            pools.push(
                pool.context("the recipe trains on real fixes, and --fixes gave none that it can use")?,
            );
        }
        if let Some(plan) = &recipe.alarms {
            let records = alarms::flagged(alarms, &data.train).into_iter();
            let items = records.map(|record| {
                (
                    record.nodes,
                    ExampleSource::Function(recipe.reviewing_task(), record),
                )
            });
            let pool = ExamplePool::new(recipe.reviewing_task().name(), plan, items, recipe.batches);
            pools.push(
                pool.context("the recipe trains on false alarms, and --alarms gave none in the corpus")?,
            );
        }
        for set in &data.sets {
            let items = set
                .locations
                .iter()
                .map(|&(nodes, location)| (nodes, ExampleSource::Stored(set, location)));
            let all = BatchSettings {
                max_function_nodes: usize::MAX,
                long_function_nodes: usize::MAX,
                ..recipe.batches
            };
            pools.extend(ExamplePool::new(set.name, set.plan, items, all));
        }
        let weights = pools.iter().map(|pool| match recipe.mixing {
            Mixing::Rebalanced => pool.plan.weight,
            Mixing::Plain => pool.plan.weight * pool.batches,
        });
        let prior = (recipe.bugs.mined_share > 0.0)
            .then(|| fit_prior(fixes, recipe))
            .transpose()?;
        Ok(Self {
            recipe,
            pool_weights: WeightedIndex::new(weights)?,
            pools,
            prior,
        })
    }

    pub fn batch(&self, step: u64, slot: usize) -> Result<TrainingBatch<'a>> {
        let mut rng = crate::rng("batch", &[self.recipe.seed, step, slot as u64]);
        let pool = &self.pools[self.pool_weights.sample(&mut rng)];
        let (length, _) = pool.items[pool.lengths.sample(&mut rng)];
        let from = pool
            .items
            .partition_point(|(nodes, _)| *nodes < length - length / 16);
        let to = pool.items.partition_point(|(nodes, _)| *nodes <= length);
        let dense = self.recipe.schedule.dense(step);
        let examples = (0..batch_size(length, self.recipe.batches))
            .map(|_| self.examples_from(pool, rng.random_range(from..to), dense, &mut rng))
            .collect::<Result<_>>()?;
        Ok(TrainingBatch {
            task: pool.task,
            loss_weight: pool.plan.loss,
            examples,
        })
    }

    /// Makes training examples from the pool's item with that number: one, or several that differ only in
    /// their bugs, or none if this draw fails.
    pub fn examples_from(
        &self,
        pool: &ExamplePool,
        number: usize,
        dense: Option<f32>,
        rng: &mut impl Rng,
    ) -> Result<Vec<TrainingExample>> {
        let bugs = &self.recipe.bugs;
        let buggy: bool = rng.random();
        let has_context = rng.random_bool(bugs.context_share);
        let nothing = Context::default();
        let (task, record) = match pool.items[number].1 {
            ExampleSource::Stored(set, location) => return Ok(vec![set.training_example(location)?]),
            ExampleSource::RealFix(fix) => {
                let mut sample = fix.sample(buggy);
                if let Some(sample) = sample.as_mut().filter(|_| !has_context) {
                    sample.options.context = nothing;
                }
                let task = self.recipe.reviewing_task();
                return Ok(Vec::from_iter(
                    sample.and_then(|sample| task.training_example(&sample)),
                ));
            }
            ExampleSource::Function(task, record) => (task, record),
        };
        let mut others = crate::rng("other", &[rng.random()]);
        let other = &mut || match pool.items.choose(&mut others)?.1 {
            ExampleSource::Function(_, record) => record.function(),
            _ => None,
        };
        let reviews = matches!(task, Task::Repair | Task::Review);
        let Some(mut function) = record.function() else {
            return Ok(Vec::new());
        };
        if reviews && rng.random_bool(bugs.harmless_share) {
            let edited =
                harmless_edit(&function, rng).map(|edit| Function::parse(&edit.apply(function.source())));
            function = edited.and_then(Result::ok).unwrap_or(function);
        }
        let prior = self
            .prior
            .as_ref()
            .filter(|_| reviews && rng.random_bool(bugs.mined_share));
        let tries = if reviews && (buggy || dense.is_some()) {
            bugs.tries.get()
        } else {
            1
        };
        let context = if has_context { &record.context } else { &nothing };
        let example = |_| {
            task.training_example(&task.sample(
                &function,
                SampleDraw {
                    rng,
                    context,
                    buggy,
                    dense,
                    prior,
                    other,
                },
            )?)
        };
        Ok((0..tries).filter_map(example).collect())
    }
}

fn fit_prior(fixes: &[MinedFix], recipe: &Recipe) -> Result<MutationPrior> {
    let bugs = Vec::from_par_iter(
        fixes
            .par_iter()
            .filter_map(|fix| fix.real_bug(recipe.reviewing_task())),
    );
    ensure!(
        !bugs.is_empty(),
        "the recipe has a `bugs.mined_share`, and --fixes gave none to learn from"
    );
    // The word seeds the generator, so changing it would change every run's draws.
    let mut prior = MutationPrior::fit(bugs, &mut crate::rng("habits", &[recipe.seed]));
    prior.emphasis.clone_from(&recipe.bugs.emphasis);
    Ok(prior)
}

fn batch_size(length: usize, batches: BatchSettings) -> usize {
    let cost = (length + ADDED_NODES) * (ATTENTION_PARITY + length) / ATTENTION_PARITY;
    ((batches.nodes.get() + cost / 2) / cost).max(1)
}

impl<'a> ExamplePool<'a> {
    /// `None` if no item fits the recipe.
    fn new(
        task: &'a str,
        plan: &'a TaskPlan,
        items: impl Iterator<Item = (usize, ExampleSource<'a>)>,
        batches: BatchSettings,
    ) -> Option<Self> {
        let mut items = Vec::from_iter(items.filter(|(nodes, _)| *nodes <= batches.max_function_nodes));
        items.sort_by_key(|(nodes, _)| *nodes);
        // A batch holds fewer long graphs, so up to a point it is drawn more often.
        let long = plan.long_function_nodes.unwrap_or(batches.long_function_nodes);
        let lengths = items
            .iter()
            .map(|&(nodes, _)| (nodes.min(long) + ADDED_NODES) as f64);
        let lengths = WeightedIndex::new(lengths).ok()?;
        Some(Self {
            task,
            plan,
            batches: lengths.total_weight() / batches.nodes.get() as f64,
            lengths,
            items,
        })
    }

    pub fn count(&self) -> usize {
        self.items.len()
    }
}
