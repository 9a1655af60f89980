//! A thread that builds graphs and runs batches of them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use tocopo_graph::{Deadline, Function};
use tocopo_models::{Description, Encoded, Query, search};
use tocopo_tasks::{Answer, Reader, pose_graph};

use crate::queue::{Lane, Prepared, Queue, Work};
use crate::{Job, MIN_BEAM, Metrics, Refusal, Subject};

pub(crate) struct Worker {
    pub queue: Arc<Queue>,
    pub lane: Lane,
    /// Which of a model's sessions is this worker's.
    pub number: usize,
    pub parse_limit: Duration,
    pub metrics: Metrics,
}

impl Worker {
    pub fn run(self) {
        if self.lane == Lane::Bulk {
            give_way();
        }
        while let Some(work) = self.queue.next(self.lane) {
            match work {
                Work::Prepare(turn, queued) => match contained(|| self.prepare(&queued.job)) {
                    Ok((graph, reader)) => {
                        self.queue.prepared(self.lane, turn, Prepared { queued, graph, reader });
                    }
                    Err(refusal) => self.queue.finish(queued.key, Err(refusal)),
                },
                Work::Infer(batch) => {
                    self.observe(&batch);
                    self.finish(&batch);
                }
            }
        }
    }

    fn prepare(&self, job: &Job) -> Result<(Encoded, Box<dyn Reader>), Refusal> {
        let Job { model, subject, .. } = job;
        let (_timer, question) = match subject {
            Subject::Function { task, source, options } => {
                let parse = || Function::parse_by(source, Deadline::after(self.parse_limit));
                let function = self.metrics.stages.parse.observe_closure_duration(parse)?;
                (self.metrics.stages.graph.start_timer(), task.pose(function, options)?)
            }
            Subject::Graph { task, graph } => {
                let Description { graph_tasks, architecture, .. } = &model.manifest.description;
                let timer = self.metrics.stages.graph.start_timer();
                (timer, pose_graph(task, graph_tasks[task], graph.clone(), architecture.max_output))
            }
        };
        Ok((model.vocabulary.encode(&question.graph), question.reader))
    }

    /// A batch that fails is run again one function at a time, so that only its cause is refused.
    fn finish(&self, batch: &[Prepared]) {
        match (contained(|| self.infer(batch)), batch) {
            (Ok(answers), _) => (batch.iter().zip(answers))
                .for_each(|(prepared, answer)| self.queue.finish(prepared.queued.key, Ok(Arc::new(answer)))),
            (Err(refusal), [only]) => self.queue.finish(only.queued.key, Err(refusal)),
            (Err(_), _) => batch.chunks(1).for_each(|alone| self.finish(alone)),
        }
    }

    fn infer(&self, batch: &[Prepared]) -> Result<Vec<Answer>, Refusal> {
        let _timer = self.metrics.stages.infer.start_timer();
        let queries: Vec<Query> = (batch.iter())
            .map(|Prepared { queued, graph, reader }| Query {
                graph,
                grammar: &**reader,
                beam: queued.job.top_k.max(MIN_BEAM),
            })
            .collect();
        let mut sessions = batch[0].queued.job.model.sessions[self.number].lock();
        let found = search(&mut *sessions, &queries).map_err(|error| Refusal::Failed(error.to_string()))?;
        let answer = |(Prepared { queued, graph, reader }, found): (&Prepared, Vec<_>)| {
            let answer = reader.answer(&found, queued.job.top_k);
            match queued.job.prior() {
                Some(prior) => answer.with_prior(prior.odds(graph.nodes())),
                None => answer,
            }
        };
        Ok(batch.iter().zip(found).map(answer).collect())
    }

    fn observe(&self, batch: &[Prepared]) {
        let waits = &self.metrics.stages.queue;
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

/// Lowers this thread's priority, so that quick work and HTTP take its core at once. Only Linux has
/// priorities for single threads, and without one the two lanes share the cores equally.
fn give_way() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}
