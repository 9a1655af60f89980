//! Outcomes by key, bounded by their size in memory.

use tocopo_graph::{Outcome, Query, QueryError};

use crate::job::Key;

/// What an entry costs besides the memory that its answer owns, with the cache's own bookkeeping.
const ENTRY_BYTES: usize = 400;

pub(crate) struct AnswerCache<Q: Query>(moka::sync::Cache<Key, Outcome<Q>>);

impl<Q: Query> AnswerCache<Q> {
    pub fn new(bytes: u64) -> Self {
        let weigh = |_: &Key, outcome: &Outcome<Q>| {
            let owned = outcome.as_ref().map_or(0, |answer| Q::heap_bytes(answer));
            (ENTRY_BYTES + owned).try_into().unwrap_or(u32::MAX)
        };
        Self(
            moka::sync::Cache::builder()
                .max_capacity(bytes)
                .weigher(weigh)
                .build(),
        )
    }

    pub fn get(&self, key: &Key) -> Option<Outcome<Q>> {
        self.0.get(key)
    }

    pub fn insert(&self, key: Key, outcome: &Outcome<Q>) {
        let is_lasting = match outcome {
            Ok(_) => true,
            Err(QueryError::Input(error)) => !Q::is_transient(error),
            Err(QueryError::Internal(_)) => false,
        };
        if is_lasting {
            self.0.insert(key, outcome.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use tocopo_rules::TaskQuery;

    use super::*;

    #[test]
    fn stays_within_its_size_and_forgets_failures() {
        let cache = AnswerCache::<TaskQuery>::new(10 * ENTRY_BYTES as u64);
        cache.insert([255; 32], &Err(QueryError::Internal("once".into())));
        assert_eq!(cache.get(&[255; 32]), None);
        (0..100).for_each(|key| cache.insert([key; 32], &Ok(Default::default())));
        cache.0.run_pending_tasks();
        assert_eq!(cache.0.entry_count(), 10);
    }
}
