//! Reads request bodies within a limit for each, and a budget for all that are in progress.

use std::time::Duration;

use actix_web::web::Payload;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tocopo_api::{Error, ErrorCode};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

/// How many bodies of the largest size may be in progress.
const FULL_BODIES: usize = 2;

/// Small limits on one body do not lower the budget below this.
const MIN_BUDGET: usize = 32 << 20;

/// A body that comes slower than this, on average, runs out of time.
const MIN_BYTES_PER_SECOND: f64 = 16384.0;

pub struct Bodies {
    limit: usize,
    /// For the next part of a body.
    patience: Duration,
    budget: Semaphore,
}

impl Bodies {
    pub fn new(limit: usize, patience: Duration) -> Self {
        let budget = limit.saturating_mul(FULL_BODIES).clamp(MIN_BUDGET, Semaphore::MAX_PERMITS);
        Self { limit, patience, budget: Semaphore::new(budget) }
    }

    /// The body counts against the budget for as long as the permit lives. `admit` is asked about each
    /// length that it reaches.
    pub async fn read(
        &self,
        mut payload: Payload,
        admit: impl Fn(usize) -> Result<(), Error>,
    ) -> Result<(Vec<u8>, SemaphorePermit<'_>), Error> {
        let reserve = |bytes: usize, length: usize| {
            self.check_length(length).and_then(|()| admit(length))?;
            self.budget.try_acquire_many(bytes as u32).map_err(|_| {
                ErrorCode::Overloaded.error("too many large requests are in progress; try again shortly")
            })
        };
        let (start, mut length) = (Instant::now(), 0);
        let mut kept = reserve(0, 0).map(|permit| (Vec::new(), permit));
        // A refused body is still read, within reason: many clients hear no answer until they have sent it all.
        while length <= self.limit.saturating_mul(FULL_BODIES).max(MIN_BUDGET) {
            let on_schedule = start + Duration::from_secs_f64(length as f64 / MIN_BYTES_PER_SECOND);
            let chunk = match timeout_at(on_schedule.min(Instant::now()) + self.patience, payload.next())
                .await
            {
                Ok(Some(Ok(chunk))) => chunk,
                Ok(None) => break,
                Ok(Some(Err(error))) => {
                    return Err(ErrorCode::InvalidRequest.error(format!("cannot read the body: {error}")));
                }
                Err(_) => {
                    return kept.and(Err(ErrorCode::RequestTimeout.error("the body is arriving too slowly")));
                }
            };
            length += chunk.len();
            kept = kept.and_then(|(mut body, mut permit)| {
                permit.merge(reserve(chunk.len(), length)?);
                body.extend_from_slice(&chunk);
                Ok((body, permit))
            });
        }
        kept
    }

    pub fn check_length(&self, length: usize) -> Result<(), Error> {
        let message = || format!("the body is over the limit of {} bytes; split it", self.limit);
        if length > self.limit { Err(ErrorCode::RequestTooLarge.error(message())) } else { Ok(()) }
    }
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    // PowerShell and some editors start a file with a byte-order mark.
    serde_json::from_slice(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body)).map_err(|error| {
        match error.is_data() {
            true => ErrorCode::InvalidRequest.error(error),
            false => ErrorCode::InvalidJson.error(format!("the body is not valid JSON in UTF-8: {error}")),
        }
    })
}
