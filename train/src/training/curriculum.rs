//! Draws batches of lessons from the corpus. A batch depends only on the seed and its number, so a
//! resumed run sees what the uninterrupted one would have.

use anyhow::{Context, Result};
use rand::Rng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use tocopo_example::{Lesson, Tokens};
use tocopo_models::{Vocabulary, VocabularyCounts};
use tocopo_tasks::{Draw, Task};

use crate::corpus::Record;
use crate::recipe::Recipe;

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
    /// Shortest first.
    records: Vec<&'a Record>,
    /// The chance that a batch is of functions about as long as each.
    lengths: WeightedIndex<f64>,
}

/// Lessons of one task, of about the same length.
pub struct Lessons {
    pub task: Task,
    pub loss_weight: f64,
    /// `None` where no lesson could be made.
    pub lessons: Vec<Option<Lesson>>,
}

impl<'a> Curriculum<'a> {
    pub fn new(recipe: &'a Recipe, corpus: &'a [Record]) -> Result<Self> {
        let mut pools = Vec::new();
        for (task, share) in recipe.tasks() {
            let fits =
                |record: &&Record| record.suits(task) && record.nodes <= recipe.batches.max_function_nodes;
            let mut records: Vec<&Record> = corpus.iter().filter(fits).collect();
            records.sort_by_key(|record| record.nodes);
            // A batch holds fewer long functions, so up to a point it is drawn more often.
            let lengths = records.iter().map(|record| {
                (record.nodes.min(recipe.batches.long_function_nodes.get()) + ADDED_NODES) as f64
            });
            let lengths = WeightedIndex::new(lengths)
                .ok()
                .with_context(|| format!("no training function suits `{}`", task.name()))?;
            pools.push(Pool { task, loss_weight: share.loss, records, lengths });
        }
        Ok(Self {
            recipe,
            pools,
            pool_weights: WeightedIndex::new(recipe.tasks().iter().map(|(_, share)| share.weight))?,
        })
    }

    pub fn batch(&self, step: u64, slot: usize) -> Lessons {
        let mut rng = crate::rng("batch", &[self.recipe.seed, step, slot as u64]);
        let pool = &self.pools[self.pool_weights.sample(&mut rng)];
        let length = pool.records[pool.lengths.sample(&mut rng)].nodes;
        let from = pool.records.partition_point(|record| record.nodes < length - length / 16);
        let to = pool.records.partition_point(|record| record.nodes <= length);
        let cost = (length + ADDED_NODES) * (ATTENTION_PARITY + length) / ATTENTION_PARITY;
        let count = ((self.recipe.batches.nodes.get() + cost / 2) / cost).max(1);
        let dense = self.recipe.schedule.dense(step);
        let lessons = (0..count).map(|_| pool.lesson(&pool.records[from..to], dense, &mut rng)).collect();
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
                    &pool.records,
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

impl Pool<'_> {
    fn lesson(&self, among: &[&Record], dense: Option<f32>, rng: &mut impl Rng) -> Option<Lesson> {
        let function = among.choose(rng)?.function()?;
        let mut others = crate::rng("other", &[rng.random()]);
        let other = &mut || self.records.choose(&mut others)?.function();
        self.task.lesson(&self.task.exercise(&function, Draw { buggy: rng.random(), rng, dense, other })?)
    }
}
