//! Admission, and the hand-over between requests and workers.

mod backlog;
mod schedule;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tocopo_graph::{Outcome, OutputReader, Query, QueryError};
use tocopo_models::Encoded;

use self::backlog::{Backlog, Ticket};
use self::schedule::Schedule;
pub(crate) use self::schedule::{Turn, Work};
use crate::cache::AnswerCache;
use crate::pending::Waiter;
use crate::{EngineSettings, Job, Key, Lookup, Metrics, Pending};

/// A large request lets others take the lock after each so many of its jobs.
const JOBS_AT_ONCE: usize = 256;
/// What a job costs besides its size.
const JOB_COST: u64 = 100;
/// So many withdrawn jobs can wait for their turn to be thrown away. More would hold on to their memory.
const FEW_JOBS: usize = 8;
/// A request up to this cost, that of 64 KiB of source, is quick.
const QUICK_COST: u64 = 96 << 10;
/// The queue counts as overloaded for this long after it has refused such a request. It then takes only those
/// that it has time for.
const OVERLOAD_TIME: Duration = Duration::from_secs(2);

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
    /// Where it counts as work to be done.
    charge: Charge,
}

#[derive(Clone, Copy)]
struct Charge {
    lane: Lane,
    ticket: Ticket,
    cost: u64,
}

struct LaneState<Q: Query> {
    schedule: Schedule<Queued<Q>, Prepared<Q>>,
    backlog: Backlog,
}

struct QueueState<Q: Query> {
    lanes: [LaneState<Q>; 2],
    flights: HashMap<Key, InFlight<Q>>,
    overloaded_until: Instant,
    closed: bool,
}

impl<Q: Query> QueueState<Q> {
    fn is_overloaded(&self) -> bool {
        Instant::now() < self.overloaded_until
    }

    /// A long queue absorbs a burst. Once it has overflowed, waiting in it would only make every answer late.
    fn admit(&mut self, lane: Lane, cost: u64) -> Result<(), Overloaded> {
        let backlog = &self.lanes[lane as usize].backlog;
        let may_wait = cost > QUICK_COST || !self.is_overloaded();
        if backlog.has_room() && (may_wait || backlog.has_time_for(cost)) {
            Ok(())
        } else {
            Err(self.refuse(cost))
        }
    }

    fn refuse(&mut self, cost: u64) -> Overloaded {
        if cost <= QUICK_COST {
            self.overloaded_until = Instant::now() + OVERLOAD_TIME;
        }
        Overloaded
    }
}

fn cost(jobs: usize, size: usize) -> u64 {
    size as u64 + jobs as u64 * JOB_COST
}

fn cost_of<Q: Query>(job: &Job<Q>) -> u64 {
    cost(1, job.query.size())
}

/// Tells the queue of a request that is still being prepared, until this is dropped.
pub struct Announcement<Q: Query> {
    queue: Arc<Queue<Q>>,
    lane: Lane,
    cost: u64,
}

impl<Q: Query> Drop for Announcement<Q> {
    fn drop(&mut self) {
        self.queue.state.lock().lanes[self.lane as usize]
            .backlog
            .forget(self.cost);
    }
}

pub(crate) struct Queue<Q: Query> {
    state: Mutex<QueueState<Q>>,
    /// By lane.
    work_arrived: [Condvar; 2],
    has_bulk_lane: bool,
    cache: AnswerCache<Q>,
    metrics: Metrics,
}

impl<Q: Query> Queue<Q> {
    pub fn new(settings: EngineSettings, cache: AnswerCache<Q>, metrics: Metrics) -> Self {
        // Quick requests would not be quick behind as long a queue.
        let quick = if settings.has_bulk_lane {
            settings.queue / 4
        } else {
            settings.queue
        };
        let lanes = [quick, settings.queue].map(|capacity| LaneState {
            schedule: Schedule::new(settings.batch_nodes),
            backlog: Backlog::new(capacity, settings.workers.get()),
        });
        Self {
            state: Mutex::new(QueueState {
                lanes,
                flights: HashMap::new(),
                overloaded_until: Instant::now(),
                closed: false,
            }),
            work_arrived: Default::default(),
            has_bulk_lane: settings.has_bulk_lane,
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
        let cost = missing.iter().map(|(_, _, job)| cost_of(job)).sum();
        let lane = self.lane_for(cost);
        // Neighbours in the queue then have about the same length, and batch with little padding.
        missing.sort_by_key(|(_, _, job)| job.query.size());
        let distinct: HashSet<Key> = missing.iter().map(|(_, key, _)| *key).collect();

        let mut state = self.state.lock();
        // A request that only joins others adds no work.
        if distinct.iter().any(|key| !state.flights.contains_key(key)) {
            state.admit(lane, cost)?;
        }
        let ticket = state.lanes[lane as usize].backlog.ticket(cost);

        let mut queued = Vec::with_capacity(distinct.len());
        let (pending, waiter) = Pending::new(outcomes, self.clone(), distinct);
        for (number, (place, key, job)) in (1..).zip(missing) {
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
                let charge = Charge {
                    lane,
                    ticket,
                    cost: cost_of(&job),
                };
                state.lanes[lane as usize].backlog.add(ticket, charge.cost);
                state.flights.insert(
                    key,
                    InFlight {
                        waiters: vec![waiter],
                        lane,
                        charge,
                    },
                );
                queued.push(Queued {
                    key,
                    job,
                    since: Instant::now(),
                });
            }
        }
        let count = queued.len();
        for (place, queued) in (1..).zip(queued) {
            share_lock(&mut state, place);
            state.lanes[lane as usize]
                .schedule
                .add(Turn { ticket, place }, queued);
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
        if dropped > FEW_JOBS {
            let QueueState { lanes, flights, .. } = &mut *state;
            lanes[Lane::Bulk as usize]
                .schedule
                .retain(|queued| flights.contains_key(&queued.key));
        }
    }

    fn lane_for(&self, cost: u64) -> Lane {
        let is_bulk = self.has_bulk_lane && cost > QUICK_COST;
        if is_bulk { Lane::Bulk } else { Lane::Quick }
    }

    /// Under overload, large requests get so little time that a queue of them would outlast its clients. One is then
    /// worth preparing only if it need not wait. That is not asked again in [`Self::submit`], where the request that is
    /// quickest to prepare would always win.
    pub fn announce(self: &Arc<Self>, jobs: usize, size: usize) -> Result<Announcement<Q>, Overloaded> {
        let cost = cost(jobs, size);
        let lane = self.lane_for(cost);
        let mut state = self.state.lock();
        let backlog = &state.lanes[lane as usize].backlog;
        let has_turn = match lane {
            Lane::Quick => backlog.has_time_after_expected(cost),
            Lane::Bulk => backlog.is_free_for(cost),
        };
        if state.is_overloaded() && !has_turn {
            return Err(state.refuse(cost));
        }
        state.admit(lane, cost)?;
        state.lanes[lane as usize].backlog.expect(cost);
        Ok(Announcement {
            queue: self.clone(),
            lane,
            cost,
        })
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
        let Charge { lane, ticket, cost } = flight.charge;
        state.lanes[lane as usize].backlog.remove(ticket, cost);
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
