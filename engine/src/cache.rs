//! Outcomes by key, bounded by their size in memory.

use tocopo_example::Element;
use tocopo_tasks::{Label, Repair};

use crate::job::Key;
use crate::{Outcome, Refusal};

/// What an entry costs besides its labels and repairs, with the cache's own bookkeeping.
const ENTRY_BYTES: usize = 400;

pub(crate) struct Cache(moka::sync::Cache<Key, Outcome>);

impl Cache {
    pub fn new(bytes: u64) -> Self {
        Self(
            moka::sync::Cache::builder()
                .max_capacity(bytes)
                .weigher(|_, outcome| size(outcome).try_into().unwrap_or(u32::MAX))
                .build(),
        )
    }

    pub fn get(&self, key: &Key) -> Option<Outcome> {
        self.0.get(key)
    }

    pub fn insert(&self, key: Key, outcome: &Outcome) {
        if !outcome.as_ref().is_err_and(Refusal::is_transient) {
            self.0.insert(key, outcome.clone());
        }
    }
}

fn size(outcome: &Outcome) -> usize {
    let Ok(answer) = outcome else { return ENTRY_BYTES };
    let labels = answer.alternatives.iter().map(|label| size_of::<Label>() + label.text.len());
    let repairs = answer
        .repairs
        .iter()
        .flatten()
        .map(|repair| size_of::<Repair>() + repair.message.len() + repair.edit.replacement.len());
    let outputs = answer.outputs.iter().flat_map(|output| &output.elements).map(|entry| match &entry.0 {
        Element::Token(text) | Element::Class(text) => size_of_val(entry) + text.len(),
        Element::Pointer(_) => size_of_val(entry),
    });
    ENTRY_BYTES
        + size_of_val(&answer.outputs[..])
        + answer.label.text.len()
        + size_of_val(&answer.pointers[..])
        + labels.chain(repairs).chain(outputs).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stays_within_its_size_and_forgets_failures() {
        let cache = Cache::new(10 * ENTRY_BYTES as u64);
        cache.insert([255; 32], &Err(Refusal::Failed("once".into())));
        assert_eq!(cache.get(&[255; 32]), None);
        (0..100).for_each(|key| cache.insert([key; 32], &Ok(Default::default())));
        cache.0.run_pending_tasks();
        assert_eq!(cache.0.entry_count(), 10);
    }
}
