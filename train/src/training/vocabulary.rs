//! Builds a new run's vocabulary from its training examples, or grows that of the model that it starts from.

use anyhow::{Result, bail};
use rayon::prelude::*;
use tocopo_graph::{Text, Tokens};
use tocopo_models::{PIECE_LENGTH, Vocabulary, VocabularyCounts, Weights};

use super::sampler::BatchSampler;
use crate::recipe::Recipe;

pub fn build(sampler: &BatchSampler) -> Result<Vocabulary> {
    let recipe = sampler.recipe;
    let plan = recipe.vocabulary;
    let counts = count(sampler)?;
    let pieces = crate::pieces::learn(counts.words(), plan.pieces, PIECE_LENGTH)?;
    Ok(counts.finish(
        named_tokens(recipe),
        plan.limits,
        &pieces.into_iter().map(Text::from).collect(),
        recipe.decoder,
    ))
}

pub fn grow(vocabulary: &mut Vocabulary, weights: &mut Weights, sampler: &BatchSampler) -> Result<()> {
    let added = vocabulary.grow(weights, count(sampler)?, named_tokens(sampler.recipe));
    eprintln!("the model has grown by {added} node types, features, edge types and tokens");
    Ok(())
}

/// An example with an output that the model cannot say would be dropped, and its rule never learned.
pub fn check(vocabulary: &Vocabulary, recipe: &Recipe) -> Result<()> {
    match named_tokens(recipe).find(|token| vocabulary.token(token).is_none()) {
        Some(token) => bail!(
            "the model lacks the token {token:?}; export it, and start a new run with --from, which adds it"
        ),
        None => Ok(()),
    }
}

fn named_tokens(recipe: &Recipe) -> impl Iterator<Item = &'static str> {
    recipe
        .python_tasks()
        .into_iter()
        .flat_map(|(task, _)| task.tokens())
}

/// Counts some training examples, shared equally between the tasks and spread evenly over each one's items.
fn count(sampler: &BatchSampler) -> Result<VocabularyCounts> {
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
    Ok(counts)
}
