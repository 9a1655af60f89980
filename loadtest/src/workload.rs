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

use crate::driver::{PlannedRequest, Traffic};
use crate::expected::ExpectedReply;
use crate::functions::Snippet;
use crate::target::Target;

pub struct Workload {
    pools: Vec<TaskPool>,
    weights: WeightedIndex<f64>,
    /// The salt under which the server has already seen every function.
    cached_salt: u64,
    next_salt: AtomicU64,
}

pub struct TaskPool {
    pub task: Task,
    pub weight: f64,
    pub snippets: Vec<Snippet>,
    pub expected: Vec<Arc<ExpectedReply>>,
}

impl TaskPool {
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
    /// Has `target` serve each function alone, and records the answer as the expected one.
    pub async fn record(target: &Target, mut pools: Vec<TaskPool>) -> Result<Arc<Self>> {
        let cached_salt = RandomState::new().hash_one(());
        for pool in &mut pools {
            for snippet in &pool.snippets {
                let reply = target
                    .fetch(pool.body([snippet.salted(cached_salt)].into_iter()))
                    .await?;
                pool.expected.push(Arc::new(
                    ExpectedReply::new(&reply).context("the reply is not a tocopo server's")?,
                ));
            }
        }
        let weights =
            WeightedIndex::new(pools.iter().map(|pool| pool.weight)).context("cannot mix the tasks")?;
        Ok(Arc::new(Self {
            pools,
            weights,
            cached_salt,
            next_salt: cached_salt.wrapping_add(1).into(),
        }))
    }

    pub fn pools(&self) -> &[TaskPool] {
        &self.pools
    }

    /// Makes requests of `inputs` functions each, of which the share `cache_hits` are in the server's cache.
    /// The functions are used in turn.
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
                let next_salt = || workload.next_salt.fetch_add(1, Ordering::Relaxed);
                pool.snippets[number].salted(if rng.random_bool(cache_hits) {
                    workload.cached_salt
                } else {
                    next_salt()
                })
            };
            let expected = chosen
                .clone()
                .map(|number| pool.expected[number].clone())
                .collect();
            PlannedRequest {
                body: pool.body(chosen.map(source)),
                expected: Some(expected),
            }
        })
    }
}
