//! Admission, and the hand-over between requests and workers.

mod schedule;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tocopo_graph::{Outcome, OutputReader, Query, QueryError};
use tocopo_models::Encoded;

use self::schedule::Schedule;
pub(crate) use self::schedule::{Turn, Work};
use crate::cache::AnswerCache;
use crate::pending::Waiter;
use crate::{EngineSettings, Job, Key, Lookup, Metrics, Pending};

/// A large request lets others take the lock after each so many of its jobs.
const JOBS_AT_ONCE: usize = 256;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the queue is full")]
pub struct Overloaded;

/// Each has its own workers and its own bound, so a large request neither delays nor crowds out a small one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Quick,
    Bulk,
}

pub(crate) struct Queued<Q: Query> {
    pub key: Key,
    pub job: Job<Q>,
    pub since: Instant,
}

/// A job whose graph is built.
pub(crate) struct Prepared<Q: Query> {
    pub queued: Queued<Q>,
    pub graph: Encoded,
    pub reader: Box<dyn OutputReader<Answer = Q::Answer>>,
}

/// Work that is accepted and not yet answered.
struct InFlight<Q: Query> {
    waiters: Vec<Waiter<Q>>,
    /// The quickest lane that it is queued in.
    lane: Lane,
    /// The lane whose bound it counts towards, if any.
    counted: Option<Lane>,
}

struct LaneState<Q: Query> {
    schedule: Schedule<Queued<Q>, Prepared<Q>>,
    /// How many flights are counted, and how many may be.
    load: usize,
    capacity: usize,
    /// From a refusal, until a request of any size would fit.
    shedding: bool,
}

impl<Q: Query> LaneState<Q> {
    /// However large a request is, it leaves room for others.
    fn share(&self) -> usize {
        self.capacity.div_ceil(2).max(1)
    }

    fn has_room(&self, count: usize) -> bool {
        count == 0 || self.load == 0 || self.load + count <= self.capacity
    }

    fn release(&mut self, count: usize) {
        self.load -= count;
        self.shedding &= !self.has_room(self.share());
    }
}

struct QueueState<Q: Query> {
    lanes: [LaneState<Q>; 2],
    flights: HashMap<Key, InFlight<Q>>,
    closed: bool,
}

pub(crate) struct Queue<Q: Query> {
    state: Mutex<QueueState<Q>>,
    /// By lane.
    work_arrived: [Condvar; 2],
    bulk_above: usize,
    cache: AnswerCache<Q>,
    metrics: Metrics,
}

impl<Q: Query> Queue<Q> {
    pub fn new(settings: EngineSettings, cache: AnswerCache<Q>, metrics: Metrics) -> Self {
        // Quick requests would not be quick behind as long a queue.
        let quick = if settings.bulk_above.is_some() {
            settings.queue / 4
        } else {
            settings.queue
        };
        let lanes = [quick, settings.queue].map(|capacity| LaneState {
            schedule: Schedule::new(settings.batch_nodes),
            load: 0,
            capacity,
            shedding: false,
        });
        Self {
            state: Mutex::new(QueueState {
                lanes,
                flights: HashMap::new(),
                closed: false,
            }),
            work_arrived: Default::default(),
            bulk_above: settings.bulk_above.unwrap_or(usize::MAX),
            cache,
            metrics,
        }
    }

    pub fn look_up(&self, jobs: Vec<Job<Q>>) -> Lookup<Q> {
        let mut lookup = Lookup {
            outcomes: Vec::with_capacity(jobs.len()),
            missing: Vec::new(),
        };
        for (place, job) in jobs.into_iter().enumerate() {
            let key = job.key();
            let outcome = self.cached(&key);
            lookup
                .missing
                .extend(outcome.is_none().then_some((place, key, job)));
            lookup.outcomes.push(outcome);
        }
        lookup
    }

    fn cached(&self, key: &Key) -> Option<Outcome<Q>> {
        self.cache.get(key).inspect(|_| self.metrics.hits.inc())
    }

    pub fn fill(&self, lookup: &mut Lookup<Q>, mut known: impl FnMut(&Key, &Job<Q>) -> Option<Outcome<Q>>) {
        lookup.missing.retain(|(place, key, job)| {
            lookup.outcomes[*place] = known(key, job).inspect(|outcome| self.cache.insert(*key, outcome));
            lookup.outcomes[*place].is_none()
        });
    }

    pub fn submit(
        self: &Arc<Self>,
        Lookup {
            outcomes,
            mut missing,
        }: Lookup<Q>,
    ) -> Result<Pending<Q>, Overloaded> {
        if missing.is_empty() {
            return Ok(Pending::complete(outcomes));
        }
        let lane = if missing.len() > self.bulk_above {
            Lane::Bulk
        } else {
            Lane::Quick
        };
        // Neighbours in the queue then have about the same length, and batch with little padding.
        missing.sort_by_key(|(_, _, job)| job.query.size());
        let distinct: HashSet<Key> = missing.iter().map(|(_, key, _)| *key).collect();

        let mut state = self.state.lock();
        let QueueState { lanes, flights, .. } = &mut *state;
        let own = &mut lanes[lane as usize];
        let mut counted = distinct
            .iter()
            .filter(|key| !flights.contains_key(*key))
            .count()
            .min(own.share());
        if !own.has_room(counted) {
            own.shedding = true;
            return Err(Overloaded);
        }
        own.load += counted;
        let mut queued = Vec::with_capacity(distinct.len());
        let (pending, waiter) = Pending::new(outcomes, self.clone(), distinct);
        // The longest run last, so it is they that must hold the request's place.
        for (number, (place, key, job)) in (1..).zip(missing.into_iter().rev()) {
            share_lock(&mut state, number);
            let waiter = waiter(place);
            if let Some(flight) = state.flights.get_mut(&key) {
                self.metrics.joins.inc();
                flight.waiters.push(waiter);
                // It is queued in both lanes. The second to reach it finds it gone.
                if (flight.lane, lane) == (Lane::Bulk, Lane::Quick) {
                    flight.lane = lane;
                    queued.push(Queued {
                        key,
                        job,
                        since: Instant::now(),
                    });
                }
            } else if let Some(outcome) = self.cached(&key) {
                waiter.answer(outcome);
            } else {
                self.metrics.misses.inc();
                state.flights.insert(
                    key,
                    InFlight {
                        waiters: vec![waiter],
                        lane,
                        counted: (counted > 0).then_some(lane),
                    },
                );
                counted = counted.saturating_sub(1);
                queued.push(Queued {
                    key,
                    job,
                    since: Instant::now(),
                });
            }
        }
        // Some that room was kept for may have been answered meanwhile.
        state.lanes[lane as usize].release(counted);
        let count = queued.len();
        let turns = state.lanes[lane as usize].schedule.turns();
        for (number, (turn, queued)) in (1..).zip(turns.zip(queued.into_iter().rev())) {
            share_lock(&mut state, number);
            state.lanes[lane as usize].schedule.add(turn, queued);
        }
        self.metrics.queue_depth.set(state.flights.len() as i64);
        drop(state);
        let work_arrived = &self.work_arrived[lane as usize];
        (0..count)
            .take_while(|_| work_arrived.notify_one())
            .for_each(drop);
        Ok(pending)
    }

    /// Frees at once the room of those of `keys` that nobody else waits for.
    pub fn withdraw(&self, keys: &HashSet<Key>) {
        let mut state = self.state.lock();
        let dropped = keys.iter().filter(|key| !self.is_wanted(&mut state, key)).count();
        // A few can wait for their turn to be thrown away. Many would hold on to their memory.
        if dropped > self.bulk_above {
            let QueueState { lanes, flights, .. } = &mut *state;
            lanes[Lane::Bulk as usize]
                .schedule
                .retain(|queued| flights.contains_key(&queued.key));
        }
    }

    pub fn is_shedding(&self) -> bool {
        self.state.lock().lanes[Lane::Bulk as usize].shedding
    }

    /// Blocks only while there is nothing to do. `None` once the queue is closed.
    pub fn next(&self, lane: Lane) -> Option<Work<Queued<Q>, Prepared<Q>>> {
        let mut state = self.state.lock();
        while !state.closed {
            match state.lanes[lane as usize].schedule.next() {
                None => self.work_arrived[lane as usize].wait(&mut state),
                Some(Work::Prepare(turn, queued)) => {
                    if self.is_wanted(&mut state, &queued.key) {
                        return Some(Work::Prepare(turn, queued));
                    }
                }
                Some(Work::Infer(mut batch)) => {
                    batch.retain(|prepared| self.is_wanted(&mut state, &prepared.queued.key));
                    if !batch.is_empty() {
                        if !state.lanes[lane as usize].schedule.is_empty() {
                            self.work_arrived[lane as usize].notify_one();
                        }
                        return Some(Work::Infer(batch));
                    }
                }
            }
        }
        None
    }

    /// Ends a flight that nobody waits for any more.
    fn is_wanted(&self, state: &mut QueueState<Q>, key: &Key) -> bool {
        let Some(flight) = state.flights.get(key) else {
            return false;
        };
        let is_abandoned = flight.waiters.iter().all(Waiter::is_gone);
        if is_abandoned {
            self.metrics.dropped.inc();
            self.end_flight(state, key);
        }
        !is_abandoned
    }

    /// The caller goes on to [`Self::next`], so no other worker needs waking.
    pub fn prepared(&self, lane: Lane, turn: Turn, prepared: Prepared<Q>) {
        let model = Arc::as_ptr(&prepared.queued.job.model).addr();
        let nodes = prepared.graph.nodes();
        self.state.lock().lanes[lane as usize]
            .schedule
            .add_ready(turn, model, nodes, prepared);
    }

    pub fn finish(&self, key: Key, outcome: Outcome<Q>) {
        self.metrics
            .failed
            .inc_by(matches!(outcome, Err(QueryError::Internal(_))).into());
        // Cached first, so that a new request finds either the outcome or the flight.
        self.cache.insert(key, &outcome);
        let waiters = self.end_flight(&mut self.state.lock(), &key);
        waiters
            .into_iter()
            .for_each(|waiter| waiter.answer(outcome.clone()));
    }

    /// Ends a flight, and gives those who wait for it.
    fn end_flight(&self, state: &mut QueueState<Q>, key: &Key) -> Vec<Waiter<Q>> {
        let Some(flight) = state.flights.remove(key) else {
            return Vec::new();
        };
        if let Some(lane) = flight.counted {
            state.lanes[lane as usize].release(1);
        }
        self.metrics.queue_depth.set(state.flights.len() as i64);
        flight.waiters
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        for work_arrived in &self.work_arrived {
            work_arrived.notify_all();
        }
    }
}

fn share_lock<Q: Query>(state: &mut MutexGuard<QueueState<Q>>, jobs_done: usize) {
    if jobs_done.is_multiple_of(JOBS_AT_ONCE) {
        MutexGuard::bump(state);
    }
}
