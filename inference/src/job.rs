//! One query for one model, and its key in the cache.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tocopo_graph::Query;

use crate::Model;

/// The beam is never narrower than this, so that the best answer is the same for any small `top_k`.
pub const MIN_BEAM: usize = 4;

pub struct Job<Q> {
    pub model: Arc<Model>,
    pub query: Q,
    pub top_k: usize,
}

/// Covers all that the network's raw answer depends on. Priors and thresholds are applied later.
pub type Key = [u8; 32];

impl<Q: Query> Job<Q> {
    pub(crate) fn key(&self) -> Key {
        let Self { model, query, top_k } = self;
        let mut hasher = Blake(Vec::with_capacity(query.size() + 192));
        (&model.network_version, query, top_k).hash(&mut hasher);
        blake3::hash(&hasher.0).into()
    }
}

/// A hash that callers cannot make collide, behind the standard trait. It is fastest on all bytes at once.
struct Blake(Vec<u8>);

impl Hasher for Blake {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        u64::from_le_bytes(blake3::hash(&self.0).as_bytes().as_chunks().0[0])
    }
}
