//! Uses every core on a stream, and keeps its order.

use rayon::prelude::*;

/// Enough to keep the cores busy, and few enough for large graphs to fit in memory.
const BATCH: usize = 128;

pub fn map<T: Send, U: Send>(
    items: impl Iterator<Item = T>,
    f: impl Fn(T) -> U + Send + Sync,
) -> impl Iterator<Item = U> {
    let mut items = items.fuse();
    std::iter::from_fn(move || {
        let batch: Vec<T> = items.by_ref().take(BATCH).collect();
        (!batch.is_empty()).then(|| batch.into_par_iter().map(&f).collect::<Vec<U>>())
    })
    .flatten()
}
