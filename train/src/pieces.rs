//! Learns pieces of words, by byte-pair encoding.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use rustc_hash::FxHashMap;
use tokenizers::models::bpe::{BPE, BpeTrainer};

/// About `limit` pieces of up to `length` characters. Unless `limit` is 0, every character seen is one.
pub fn learn(words: FxHashMap<&str, u64>, limit: usize, length: usize) -> Result<BTreeSet<String>> {
    let mut model = BPE::default();
    if limit > 0 {
        let trainer = BpeTrainer::builder()
            .vocab_size(limit)
            .min_frequency(2)
            .show_progress(false);
        let words = words
            .into_iter()
            .map(|(word, count)| (word.into(), count))
            .collect();
        let trainer = trainer.max_token_length(Some(length)).build();
        trainer
            .do_train(&words, &mut model)
            .map_err(|error| anyhow!("cannot learn pieces: {error}"))?;
    }
    Ok(model.get_vocab().into_keys().collect())
}
