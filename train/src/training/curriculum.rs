//! Draws batches of lessons. A batch depends only on the seed and its number, so a resumed run sees
//! what the uninterrupted one would have.

use anyhow::{Context, Result};
use rand::Rng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::seq::IndexedRandom;
use tocopo_datasets::Place;
use tocopo_example::Lesson;
use tocopo_graph::Function;
use tocopo_tasks::{Draw, Task};

use super::data::{Data, IndexedSet};
use crate::corpus::Record;
use crate::fixes::Fix;
use crate::recipe::{Batches, Mixing, Recipe, TaskPlan};

/// At this many nodes, attention costs as much as the rest of the network.
const ATTENTION_PARITY: usize = 400;

/// About how many nodes a task adds to a function's own.
const ADDED_NODES: usize = 8;

pub struct Curriculum<'a> {
    pub recipe: &'a Recipe,
    pub pools: Vec<Pool<'a>>,
    pool_weights: WeightedIndex<f64>,
}

/// What one task's lessons are made from.
pub struct Pool<'a> {
    task: &'a str,
    plan: &'a TaskPlan,
    /// Each with its number of nodes, shortest first.
    items: Vec<(usize, Item<'a>)>,
    /// The chance that a batch is of graphs about as long as each.
    lengths: WeightedIndex<f64>,
    /// How many batches it takes to see the items once.
    batches: f64,
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Function(Task, &'a Record),
    Fix(&'a Fix),
    Stored(&'a IndexedSet<'a>, Place),
}

/// Lessons of one task, of about the same length.
pub struct Lessons<'a> {
    pub task: &'a str,
    pub loss_weight: f64,
    /// `None` where no lesson could be made.
    pub lessons: Vec<Option<Lesson>>,
}

impl<'a> Curriculum<'a> {
    pub fn new(recipe: &'a Recipe, data: &'a Data, fixes: &'a [Fix]) -> Result<Self> {
        let mut pools = Vec::new();
        for (task, plan) in recipe.python_tasks() {
            let records = data.train.iter().filter(|record| record.suits(task));
            let items = records.map(|record| (record.nodes, Item::Function(task, record)));
            let pool = Pool::new(task.name(), plan, items, recipe.batches);
            pools.push(pool.with_context(|| format!("no training function suits `{}`", task.name()))?);
        }
        if let Some(plan) = &recipe.fixes {
            let items = fixes.iter().filter_map(|fix| {
                Some((Function::parse(&fix.before).ok()?.tree().nodes().len(), Item::Fix(fix)))
            });
            let pool = Pool::new(Task::Repair.name(), plan, items, recipe.batches);
            pools.push(
                pool.context("the recipe trains on real fixes, and --fixes gave none that it can use")?,
            );
        }
        for set in &data.sets {
            let items = set.places.iter().map(|&(nodes, place)| (nodes, Item::Stored(set, place)));
            let all =
                Batches { max_function_nodes: usize::MAX, long_function_nodes: usize::MAX, ..recipe.batches };
            pools.extend(Pool::new(set.name, set.plan, items, all));
        }
        let weights = pools.iter().map(|pool| match recipe.mixing {
            Mixing::Rebalanced => pool.plan.weight,
            Mixing::Plain => pool.plan.weight * pool.batches,
        });
        Ok(Self { recipe, pool_weights: WeightedIndex::new(weights)?, pools })
    }

    pub fn batch(&self, step: u64, slot: usize) -> Result<Lessons<'a>> {
        let mut rng = crate::rng("batch", &[self.recipe.seed, step, slot as u64]);
        let pool = &self.pools[self.pool_weights.sample(&mut rng)];
        let (length, _) = pool.items[pool.lengths.sample(&mut rng)];
        let from = pool.items.partition_point(|(nodes, _)| *nodes < length - length / 16);
        let to = pool.items.partition_point(|(nodes, _)| *nodes <= length);
        let dense = self.recipe.schedule.dense(step);
        let lessons = (0..batch_size(length, self.recipe.batches))
            .map(|_| pool.lesson(rng.random_range(from..to), dense, &mut rng))
            .collect::<Result<_>>()?;
        Ok(Lessons { task: pool.task, loss_weight: pool.plan.loss, lessons })
    }
}

fn batch_size(length: usize, batches: Batches) -> usize {
    let cost = (length + ADDED_NODES) * (ATTENTION_PARITY + length) / ATTENTION_PARITY;
    ((batches.nodes.get() + cost / 2) / cost).max(1)
}

impl<'a> Pool<'a> {
    /// `None` if no item fits the recipe.
    fn new(
        task: &'a str,
        plan: &'a TaskPlan,
        items: impl Iterator<Item = (usize, Item<'a>)>,
        batches: Batches,
    ) -> Option<Self> {
        let mut items = Vec::from_iter(items.filter(|(nodes, _)| *nodes <= batches.max_function_nodes));
        items.sort_by_key(|(nodes, _)| *nodes);
        // A batch holds fewer long graphs, so up to a point it is drawn more often.
        let lengths =
            items.iter().map(|&(nodes, _)| (nodes.min(batches.long_function_nodes) + ADDED_NODES) as f64);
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

    /// From the item with that number. `None` if no lesson can be made of it this time.
    pub fn lesson(&self, number: usize, dense: Option<f32>, rng: &mut impl Rng) -> Result<Option<Lesson>> {
        let (task, exercise) = match self.items[number].1 {
            Item::Stored(set, place) => return set.lesson(place).map(Some),
            Item::Fix(fix) => (Task::Repair, fix.exercise(rng.random())),
            Item::Function(task, record) => {
                let mut others = crate::rng("other", &[rng.random()]);
                let other = &mut || match self.items.choose(&mut others)?.1 {
                    Item::Function(_, record) => record.function(),
                    _ => None,
                };
                let draw = Draw { buggy: rng.random(), rng, dense, other };
                (task, record.function().and_then(|function| task.exercise(&function, draw)))
            }
        };
        Ok(exercise.and_then(|exercise| task.lesson(&exercise)))
    }
}
