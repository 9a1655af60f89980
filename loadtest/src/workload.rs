//! The requests of a run, each with the answer that it must get.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use hyper::body::Bytes;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tocopo_api::{Input, PredictRequest};
use tocopo_rules::Task;

use crate::driver::{Call, Traffic};
use crate::expected::Expected;
use crate::functions::Snippet;
use crate::target::Target;

pub struct Workload {
    pools: Vec<Pool>,
    weights: WeightedIndex<f64>,
    /// The salt under which the server has already seen every function.
    seen: u64,
    fresh: AtomicU64,
}

pub struct Pool {
    pub task: Task,
    pub weight: f64,
    pub snippets: Vec<Snippet>,
    pub expected: Vec<Arc<Expected>>,
}

impl Pool {
    pub fn new(task: Task, weight: f64, snippets: Vec<Snippet>) -> Self {
        Self {
            task,
            weight,
            snippets,
            expected: Vec::new(),
        }
    }

    fn body(&self, sources: impl Iterator<Item = String>) -> Bytes {
        let inputs = sources.map(|source| Input::of_source(source).into()).collect();
        let request = PredictRequest {
            task: self.task.name().into(),
            inputs,
            top_k: None,
            model: None,
        };
        serde_json::to_vec(&request)
            .expect("a request is plain data")
            .into()
    }
}

impl Workload {
    /// Has `target` serve each function alone, to learn its answer.
    pub async fn learn(target: &Target, mut pools: Vec<Pool>) -> Result<Arc<Self>> {
        let seen = RandomState::new().hash_one(());
        for pool in &mut pools {
            for snippet in &pool.snippets {
                let reply = target
                    .fetch(pool.body([snippet.salted(seen)].into_iter()))
                    .await?;
                pool.expected.push(Arc::new(
                    Expected::new(&reply).context("the reply is not a tocopo server's")?,
                ));
            }
        }
        let weights =
            WeightedIndex::new(pools.iter().map(|pool| pool.weight)).context("cannot mix the tasks")?;
        Ok(Arc::new(Self {
            pools,
            weights,
            seen,
            fresh: seen.wrapping_add(1).into(),
        }))
    }

    pub fn pools(&self) -> &[Pool] {
        &self.pools
    }

    /// Requests of so many `inputs`, of which a share are `cache_hits`. They go round the functions in order.
    pub fn traffic(self: &Arc<Self>, inputs: usize, cache_hits: f64) -> Traffic {
        let workload = self.clone();
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut next = vec![0; self.pools.len()];
        Box::new(move || {
            let index = workload.weights.sample(&mut rng);
            let pool = &workload.pools[index];
            let chosen = (next[index]..next[index] + inputs).map(|number| number % pool.snippets.len());
            next[index] += inputs;
            let source = |number: usize| {
                let fresh = || workload.fresh.fetch_add(1, Ordering::Relaxed);
                pool.snippets[number].salted(if rng.random_bool(cache_hits) {
                    workload.seen
                } else {
                    fresh()
                })
            };
            let expected = chosen
                .clone()
                .map(|number| pool.expected[number].clone())
                .collect();
            Call {
                body: pool.body(chosen.map(source)),
                expected: Some(expected),
            }
        })
    }
}
