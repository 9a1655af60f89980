//! Bundles to predictions: a cache in front of a bounded queue, and workers that batch what is in it.

mod cache;
mod job;
mod metrics;
mod model;
mod queue;
mod runtime;
mod session;
mod worker;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread::JoinHandle;

use tocopo_models::bundle::Bundle;

use self::cache::Cache;
pub use self::job::{Job, MIN_BEAM, Outcome, Pending, Refusal};
pub use self::metrics::Metrics;
pub use self::model::Model;
pub use self::queue::Overloaded;
use self::queue::Queue;
pub use self::runtime::{Runtime, cache_folder};
pub use self::session::Sessions;
use self::worker::Worker;

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("cannot get ONNX Runtime: {0}")]
    Runtime(String),
    #[error("ONNX Runtime: {0}")]
    Onnx(String),
    #[error("cannot serve the model {name}: {reason}")]
    Model { name: String, reason: String },
    #[error("cannot start a worker: {0}")]
    Thread(#[from] std::io::Error),
}

impl<T> From<ort::Error<T>> for EngineError {
    fn from(error: ort::Error<T>) -> Self {
        Self::Onnx(error.to_string())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Threads that parse and infer, each with its own sessions.
    pub workers: NonZeroUsize,
    /// The most nodes in a batch, padding included. A longer function runs alone.
    pub batch_nodes: usize,
    /// How many functions may wait. One request counts for at most half of this.
    pub queue: usize,
    pub cache_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        // This honours a container's CPU quota.
        let workers = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self { workers, batch_nodes: 512, queue: 4096, cache_bytes: 128 << 20 }
    }
}

pub struct Engine {
    models: Vec<Arc<Model>>,
    queue: Arc<Queue>,
    workers: Vec<JoinHandle<()>>,
}

impl Engine {
    pub fn start(
        runtime: &Runtime,
        bundles: Vec<Bundle>,
        settings: Settings,
        metrics: Metrics,
    ) -> Result<Self, EngineError> {
        let mut models: Vec<Arc<Model>> = Vec::new();
        for (index, bundle) in bundles.iter().enumerate() {
            let model = Model::new(index, bundle)?;
            if models.iter().any(|other| other.name() == model.name()) {
                return Err(EngineError::Model {
                    name: model.name().into(),
                    reason: "another has the same name".into(),
                });
            }
            models.push(Arc::new(model));
        }
        let queue = Arc::new(Queue::new(settings, Cache::new(settings.cache_bytes), metrics.clone()));
        let mut engine = Self { models, queue, workers: Vec::new() };
        for number in 0..settings.workers.get() {
            let sessions =
                bundles.iter().map(|bundle| Sessions::new(runtime, bundle)).collect::<Result<_, _>>()?;
            let worker = Worker { queue: engine.queue.clone(), sessions, metrics: metrics.clone() };
            engine
                .workers
                .push(std::thread::Builder::new().name(format!("infer-{number}")).spawn(|| worker.run())?);
        }
        Ok(engine)
    }

    /// In the order given. The first is the default.
    pub fn models(&self) -> &[Arc<Model>] {
        &self.models
    }

    /// Accepts all of a request's jobs or none. On an idle engine it accepts any number.
    pub fn submit(&self, jobs: Vec<Job>) -> Result<Vec<Pending>, Overloaded> {
        self.queue.submit(jobs)
    }
}

impl Drop for Engine {
    /// Sessions must be gone before the process exits.
    fn drop(&mut self) {
        self.queue.close();
        self.workers.drain(..).for_each(|worker| drop(worker.join()));
    }
}
