//! A thread that builds graphs and runs batches of them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tocopo_graph::Function;
use tocopo_models::{Encoded, Query, search};
use tocopo_tasks::{Answer, Reader};

use crate::queue::{Prepared, Queue, Work};
use crate::{Job, MIN_BEAM, Metrics, Refusal, Sessions};

pub(crate) struct Worker {
    pub queue: Arc<Queue>,
    /// By model.
    pub sessions: Vec<Sessions>,
    pub metrics: Metrics,
}

impl Worker {
    pub fn run(mut self) {
        while let Some(work) = self.queue.next() {
            match work {
                Work::Prepare(turn, queued) => match contained(|| self.prepare(&queued.job)) {
                    Ok((graph, reader)) => self.queue.prepared(turn, Prepared { queued, graph, reader }),
                    Err(refusal) => self.queue.finish(queued.key, Err(refusal)),
                },
                Work::Infer(batch) => {
                    let keys = batch.iter().map(|prepared| prepared.queued.key);
                    match contained(|| self.infer(&batch)) {
                        Ok(answers) => keys
                            .zip(answers)
                            .for_each(|(key, answer)| self.queue.finish(key, Ok(Arc::new(answer)))),
                        Err(refusal) => keys.for_each(|key| self.queue.finish(key, Err(refusal.clone()))),
                    }
                }
            }
        }
    }

    fn prepare(&self, job: &Job) -> Result<(Encoded, Box<dyn Reader>), Refusal> {
        let function =
            self.metrics.stage("parse").observe_closure_duration(|| Function::parse(&job.source))?;
        let _timer = self.metrics.stage("graph").start_timer();
        let question = job.task.pose(function, &job.options)?;
        Ok((job.model.vocabulary.encode(&question.graph), question.reader))
    }

    fn infer(&mut self, batch: &[Prepared]) -> Result<Vec<Answer>, Refusal> {
        self.observe(batch);
        let _timer = self.metrics.stage("infer").start_timer();
        let queries: Vec<Query> = (batch.iter())
            .map(|Prepared { queued, graph, reader }| Query {
                graph,
                grammar: &**reader,
                beam: queued.job.top_k.max(MIN_BEAM),
            })
            .collect();
        let sessions = &mut self.sessions[batch[0].queued.job.model.index];
        let found = search(sessions, &queries).map_err(|error| Refusal::Failed(error.to_string()))?;
        Ok(batch
            .iter()
            .zip(found)
            .map(|(prepared, found)| prepared.reader.answer(&found, prepared.queued.job.top_k))
            .collect())
    }

    fn observe(&self, batch: &[Prepared]) {
        let waits = self.metrics.stage("queue");
        batch.iter().for_each(|prepared| waits.observe(prepared.queued.since.elapsed().as_secs_f64()));
        let lengths = batch.iter().map(|prepared| prepared.graph.nodes() as u64);
        let (real, longest) = (lengths.clone().sum::<u64>(), lengths.max().unwrap_or(0));
        self.metrics.batch_functions.observe(batch.len() as f64);
        self.metrics.nodes.inc_by(real);
        self.metrics.padding.inc_by(longest * batch.len() as u64 - real);
    }
}

/// A panic costs its own work, and not the worker.
fn contained<T>(work: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Refusal::Failed("a worker panicked".into())))
}
