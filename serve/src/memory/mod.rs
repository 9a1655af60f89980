//! One budget of memory for all requests: their bodies, their work and their unsent replies.

mod footprint;
mod system;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus::IntGauge;
use tocopo_api::{Error, ErrorCode, Limits};
use tocopo_inference::{EngineSettings, Metrics};

pub use self::footprint::Footprint;

const MIB: usize = 1 << 20;
/// What a worker keeps once it has parsed and run the largest function.
const WORKER_BYTES: usize = 32 * MIB;
/// With less than this the server would be of no use, so it takes the risk.
const LEAST_BUDGET: usize = 128 * MIB;
/// Where nothing limits the process, requests take no more than this. It holds three of the largest.
const DEFAULT_BUDGET: usize = 3072 * MIB;
/// The limits are such that this many of the largest requests fit.
const LARGEST_REQUESTS: usize = 3;
const RETRY_INTERVAL: Duration = Duration::from_millis(50);

/// The memory that the process may take.
#[derive(Clone, Copy)]
pub struct Memory {
    bytes: usize,
    /// Whether the operator or a container set it, and it is not just what the machine has.
    is_limit: bool,
}

impl Memory {
    pub fn new(given: Option<usize>) -> Self {
        let machine = system::machine_bytes().unwrap_or(usize::MAX);
        let limit = given.or(system::container_limit().filter(|&limit| limit < machine));
        Self {
            bytes: limit.unwrap_or(machine),
            is_limit: limit.is_some(),
        }
    }

    /// The most for the cache of answers.
    pub fn for_answers(self) -> u64 {
        (self.bytes / 16) as u64
    }

    /// The most for each of the two caches of what files define.
    pub fn for_index(self) -> u64 {
        (self.bytes / 128).min(32 * MIB) as u64
    }

    /// What is left for requests. Call it once the models are loaded.
    pub fn for_requests(self, settings: &EngineSettings) -> usize {
        // An entry takes up to half as much again as it is weighed at.
        let caches = (settings.cache_bytes + 2 * self.for_index()) as usize * 3 / 2;
        let workers = 2 * settings.workers.get() * WORKER_BYTES;
        // The rest is for sockets, for memory that is free and not yet given back, and for a reload.
        let usable = self.bytes - self.bytes / 5;
        let left = usable.saturating_sub(system::resident_bytes().unwrap_or(0) + caches + workers);
        left.clamp(
            LEAST_BUDGET,
            if self.is_limit { usize::MAX } else { DEFAULT_BUDGET },
        )
    }
}

#[derive(Clone)]
pub struct Budget {
    total: usize,
    free: Arc<Mutex<usize>>,
    reserved: IntGauge,
}

impl Budget {
    pub fn new(total: usize, metrics: &Metrics) -> prometheus::Result<Self> {
        let gauge = |name, help| metrics.register(IntGauge::new(name, help)?);
        gauge(
            "tocopo_memory_budget_bytes",
            "The memory that requests may take together.",
        )?
        .set(total as i64);
        Ok(Self {
            total,
            free: Arc::new(Mutex::new(total)),
            reserved: gauge("tocopo_memory_reserved_bytes", "How much of that they hold.")?,
        })
    }

    /// The limits, lowered as far as it takes for the budget to hold the largest requests of ordinary code.
    pub fn lower(&self, limits: Limits) -> Limits {
        Footprint::limits_within(self.total / LARGEST_REQUESTS, limits)
    }

    pub fn reservation(&self) -> Reservation {
        Reservation {
            budget: self.clone(),
            bytes: 0,
        }
    }
}

/// One request's part of the budget, which it gives back when this is dropped.
pub struct Reservation {
    budget: Budget,
    bytes: usize,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// A request may grow only while it leaves as much free as it holds. So large requests can never keep smaller
    /// ones out, at whatever size.
    pub fn resize(&mut self, bytes: usize) -> Result<(), Error> {
        self.resize_leaving(bytes, bytes)
    }

    /// For a request whose work is done, and would be lost. It may take all that is free.
    pub fn resize_to_finish(&mut self, bytes: usize) -> Result<(), Error> {
        self.resize_leaving(bytes, 0)
    }

    /// The same, but it waits for others to give memory back.
    pub async fn wait_to_finish(&mut self, bytes: usize, patience: Duration) -> Result<(), Error> {
        let start = Instant::now();
        loop {
            match self.resize_to_finish(bytes) {
                Err(error) if error.code == ErrorCode::Overloaded && start.elapsed() < patience => {
                    tokio::time::sleep(RETRY_INTERVAL).await;
                }
                outcome => return outcome,
            }
        }
    }

    fn resize_leaving(&mut self, bytes: usize, left: usize) -> Result<(), Error> {
        let Budget {
            total,
            free,
            reserved,
        } = &self.budget;
        let needed = bytes.saturating_add(left);
        let mut free = free.lock();
        if bytes > self.bytes && needed > *total {
            let message = format!(
                "the request needs about {} MiB, which is more than this server has for one; split it",
                bytes / MIB
            );
            return Err(ErrorCode::RequestTooLarge.error(message));
        } else if bytes > self.bytes && needed > *free + self.bytes {
            return Err(
                ErrorCode::Overloaded.error("too many large requests are in progress; try again shortly")
            );
        }
        *free = *free + self.bytes - bytes;
        self.bytes = bytes;
        reserved.set((total - *free) as i64);
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let _ = self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_requests_leave_room_for_smaller_ones() {
        let budget = Budget::new(100, &Metrics::new().unwrap()).unwrap();
        let reserve = |bytes| {
            let mut reservation = budget.reservation();
            reservation
                .resize(bytes)
                .map(|()| reservation)
                .map_err(|error| error.code)
        };
        let mut held = Vec::from_iter([30, 30, 30, 20, 10, 51].map(reserve));
        let refusals = Vec::from_iter(held.iter().map(|held| held.as_ref().err().cloned()));
        assert_eq!(
            refusals,
            [
                None,
                None,
                Some(ErrorCode::Overloaded),
                None,
                None,
                Some(ErrorCode::RequestTooLarge)
            ]
        );
        assert!(held[0].as_mut().unwrap().resize_to_finish(40).is_ok() && reserve(1).is_err());
        held.clear();
        assert!(reserve(50).is_ok());
    }

    #[test]
    fn the_default_budget_holds_the_default_limits_and_a_small_one_lowers_them() {
        let lowered = |bytes| {
            Budget::new(bytes, &Metrics::new().unwrap())
                .unwrap()
                .lower(Limits::DEFAULT)
        };
        assert_eq!(lowered(DEFAULT_BUDGET), Limits::DEFAULT);
        let small = lowered(LEAST_BUDGET);
        assert!(
            (256 << 10..4 * MIB).contains(&small.body_bytes) && small.file_bytes <= small.body_bytes,
            "{small:?}"
        );
    }
}
