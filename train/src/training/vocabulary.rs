//! Builds a new run's vocabulary from its training examples.

use anyhow::Result;
use rayon::prelude::*;
use tocopo_graph::{Text, Tokens};
use tocopo_models::{PIECE_LENGTH, Vocabulary, VocabularyCounts};
use tocopo_rules::Task;

use super::sampler::BatchSampler;

/// Counts some training examples, shared equally between the tasks and spread evenly over each one's items.
pub fn build(sampler: &BatchSampler) -> Result<Vocabulary> {
    let BatchSampler { recipe, pools, .. } = sampler;
    let plan = recipe.vocabulary;
    let mut counts = VocabularyCounts::default();
    for (pool, pool_number) in pools.iter().zip(0..) {
        let count = plan.examples.get().div_ceil(pools.len()).min(pool.count());
        let numbers = Vec::from_iter((0..count).map(|number| number * pool.count() / count));
        for chunk in numbers.chunks(1024) {
            let draw = |&number: &usize| {
                sampler.examples_from(
                    pool,
                    number,
                    None,
                    &mut crate::rng("vocabulary", &[recipe.seed, pool_number, number as u64]),
                )
            };
            for drawn in chunk
                .par_iter()
                .map(draw)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
            {
                let first = drawn.grammar.next(&[]).unwrap_or_default();
                counts.add(
                    &drawn.example,
                    matches!(first.tokens, Tokens::OpenAnd(_)) || !recipe.decoder.copies,
                );
            }
        }
    }
    // The tokens of every Python task are included, so that a later run from this model can add tasks.
    let named = Task::ALL
        .iter()
        .filter(|_| !recipe.python_tasks().is_empty())
        .flat_map(|task| task.tokens());
    let pieces = crate::pieces::learn(counts.words(), plan.pieces, PIECE_LENGTH)?;
    Ok(counts.finish(
        named,
        plan.limits,
        &pieces.into_iter().map(Text::from).collect(),
        recipe.decoder,
    ))
}
