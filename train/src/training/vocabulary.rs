//! Builds a new run's vocabulary from its lessons.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use tocopo_example::{Text, Tokens};
use tocopo_models::{PIECE_LENGTH, Vocabulary, VocabularyCounts};
use tocopo_tasks::Task;
use tokenizers::models::bpe::{BPE, BpeTrainer};

use super::curriculum::Curriculum;

/// Counts a sample of lessons, shared equally between the tasks, and spread evenly over each one's items.
pub fn build(Curriculum { recipe, pools, .. }: &Curriculum) -> Result<Vocabulary> {
    let (plan, mut counts) = (recipe.vocabulary, VocabularyCounts::default());
    for (pool, pool_number) in pools.iter().zip(0..) {
        let sample = plan.examples.get().div_ceil(pools.len()).min(pool.count());
        let numbers = Vec::from_iter((0..sample).map(|number| number * pool.count() / sample));
        for chunk in numbers.chunks(1024) {
            let draw = |&number: &usize| {
                pool.lesson(
                    number,
                    None,
                    &mut crate::rng("vocabulary", &[recipe.seed, pool_number, number as u64]),
                )
            };
            for lesson in chunk.par_iter().map(draw).collect::<Result<Vec<_>>>()?.into_iter().flatten() {
                let first = lesson.grammar.next(&[]).unwrap_or_default();
                counts.add(
                    &lesson.example,
                    matches!(first.tokens, Tokens::OpenAnd(_)) || !recipe.decoder.copies,
                );
            }
        }
    }
    // Every Python task's tokens, so that a later run from this model can add tasks.
    let named = Task::ALL.iter().filter(|_| !recipe.python_tasks().is_empty()).flat_map(|task| task.tokens());
    let pieces = learn_pieces(&counts, plan.pieces)?;
    Ok(counts.finish(named, plan.limits, &pieces, recipe.decoder))
}

/// By byte-pair encoding. Every character that was seen is a piece, even past `limit`.
fn learn_pieces(counts: &VocabularyCounts, limit: usize) -> Result<BTreeSet<Text>> {
    let mut model = BPE::default();
    if limit > 0 {
        let trainer = BpeTrainer::builder().vocab_size(limit).min_frequency(2).show_progress(false);
        let words = counts.words().into_iter().map(|(word, count)| (word.into(), count)).collect();
        let trainer = trainer.max_token_length(Some(PIECE_LENGTH)).build();
        trainer.do_train(&words, &mut model).map_err(|error| anyhow!("cannot learn pieces: {error}"))?;
    }
    Ok(model.get_vocab().into_keys().map(Text::from).collect())
}
