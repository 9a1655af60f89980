//! Draws batches of lessons from the corpus. A batch depends only on the seed and its number, so a
//! resumed run sees what the uninterrupted one would have.

use anyhow::{Context, Result};
use rand::Rng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use tocopo_example::{Lesson, Tokens};
use tocopo_graph::Function;
use tocopo_models::{Vocabulary, VocabularyCounts};
use tocopo_tasks::{Draw, Task};

use crate::corpus::Record;
use crate::fixes::Fix;
use crate::recipe::{Recipe, TaskShare};

/// At this many nodes, attention costs as much as the rest of the network.
const ATTENTION_PARITY: usize = 400;

/// About how many nodes a task adds to a function's own.
const ADDED_NODES: usize = 8;

pub struct Curriculum<'a> {
    recipe: &'a Recipe,
    pools: Vec<Pool<'a>>,
    pool_weights: WeightedIndex<f64>,
}

struct Pool<'a> {
    task: Task,
    loss_weight: f64,
    /// Each with its number of nodes, shortest first.
    items: Vec<(usize, Item<'a>)>,
    /// The chance that a batch is of functions about as long as each.
    lengths: WeightedIndex<f64>,
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Function(&'a Record),
    Fix(&'a Fix),
}

/// Lessons of one task, of about the same length.
pub struct Lessons {
    pub task: Task,
    pub loss_weight: f64,
    /// `None` where no lesson could be made.
    pub lessons: Vec<Option<Lesson>>,
}

impl<'a> Curriculum<'a> {
    pub fn new(recipe: &'a Recipe, corpus: &'a [Record], fixes: &'a [Fix]) -> Result<Self> {
        let (mut pools, mut weights) = (Vec::new(), Vec::new());
        for (task, share) in recipe.tasks() {
            let items = corpus
                .iter()
                .filter(|record| record.suits(task))
                .map(|record| (record.nodes, Item::Function(record)));
            pools.push(
                Pool::new(task, share, items, recipe)
                    .with_context(|| format!("no training function suits `{}`", task.name()))?,
            );
            weights.push(share.weight);
        }
        if let Some(share) = recipe.fixes {
            let items = fixes.iter().filter_map(|fix| {
                Some((Function::parse(&fix.before).ok()?.tree().nodes().len(), Item::Fix(fix)))
            });
            pools.push(
                Pool::new(Task::Repair, share, items, recipe)
                    .context("the recipe trains on real fixes, and --fixes gave none that it can use")?,
            );
            weights.push(share.weight);
        }
        Ok(Self { recipe, pools, pool_weights: WeightedIndex::new(weights)? })
    }

    pub fn batch(&self, step: u64, slot: usize) -> Lessons {
        let mut rng = crate::rng("batch", &[self.recipe.seed, step, slot as u64]);
        let pool = &self.pools[self.pool_weights.sample(&mut rng)];
        let (length, _) = pool.items[pool.lengths.sample(&mut rng)];
        let from = pool.items.partition_point(|(nodes, _)| *nodes < length - length / 16);
        let to = pool.items.partition_point(|(nodes, _)| *nodes <= length);
        let cost = (length + ADDED_NODES) * (ATTENTION_PARITY + length) / ATTENTION_PARITY;
        let count = ((self.recipe.batches.nodes.get() + cost / 2) / cost).max(1);
        let dense = self.recipe.schedule.dense(step);
        let lessons = (0..count).map(|_| pool.lesson(&pool.items[from..to], dense, &mut rng)).collect();
        Lessons { task: pool.task, loss_weight: pool.loss_weight, lessons }
    }

    /// Counts a sample of lessons, shared equally between the tasks.
    pub fn vocabulary(&self) -> Vocabulary {
        let plan = self.recipe.vocabulary;
        let mut counts = VocabularyCounts::default();
        let numbers: Vec<usize> = (0..plan.examples.get()).collect();
        for chunk in numbers.chunks(1024) {
            let draw = |&number: &usize| {
                let pool = &self.pools[number % self.pools.len()];
                pool.lesson(
                    &pool.items,
                    None,
                    &mut crate::rng("vocabulary", &[self.recipe.seed, number as u64]),
                )
            };
            for lesson in chunk.par_iter().filter_map(draw).collect::<Vec<_>>() {
                let open = lesson
                    .grammar
                    .next(&[])
                    .is_some_and(|allowed| matches!(allowed.tokens, Tokens::OpenAnd(_)));
                counts.add(&lesson.example, open);
            }
        }
        // Every task's tokens, so that a later run from this model can add tasks.
        counts.finish(Task::ALL.iter().flat_map(|task| task.tokens()), plan.limits)
    }
}

impl<'a> Pool<'a> {
    /// `None` if no item fits the recipe.
    fn new(
        task: Task,
        share: TaskShare,
        items: impl Iterator<Item = (usize, Item<'a>)>,
        recipe: &Recipe,
    ) -> Option<Self> {
        let mut items =
            Vec::from_iter(items.filter(|(nodes, _)| *nodes <= recipe.batches.max_function_nodes));
        items.sort_by_key(|(nodes, _)| *nodes);
        // A batch holds fewer long functions, so up to a point it is drawn more often.
        let lengths = items
            .iter()
            .map(|&(nodes, _)| (nodes.min(recipe.batches.long_function_nodes.get()) + ADDED_NODES) as f64);
        Some(Self { task, loss_weight: share.loss, lengths: WeightedIndex::new(lengths).ok()?, items })
    }

    fn lesson(&self, among: &[(usize, Item)], dense: Option<f32>, rng: &mut impl Rng) -> Option<Lesson> {
        let exercise = match among.choose(rng)?.1 {
            Item::Fix(fix) => fix.exercise(rng.random()),
            Item::Function(record) => {
                let mut others = crate::rng("other", &[rng.random()]);
                let other = &mut || match self.items.choose(&mut others)?.1 {
                    Item::Function(record) => record.function(),
                    Item::Fix(_) => None,
                };
                self.task.exercise(&record.function()?, Draw { buggy: rng.random(), rng, dense, other })
            }
        };
        self.task.lesson(&exercise?)
    }
}
