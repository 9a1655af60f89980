//! Reads request bodies within a limit for each, and a budget for all that are in progress.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::Payload;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tocopo_api::{Error, ErrorCode, Limits};
use tocopo_storage::text;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

/// How many bodies of the largest size may be in progress.
const FULL_BODIES: usize = 2;

/// Small limits on one body do not lower the budget below this.
const MIN_BUDGET: usize = 32 << 20;

/// A body that comes slower than this, on average, runs out of time.
const MIN_BYTES_PER_SECOND: f64 = 16384.0;

/// A small JSON value takes many times its text in memory, so a body may hold only so many.
const VALUES_PER_ITEM: usize = 100;
const MIN_VALUES: usize = 1_000_000;

pub struct Bodies {
    limit: usize,
    values: usize,
    /// For the next part of a body.
    patience: Duration,
    budget: Arc<Semaphore>,
}

impl Bodies {
    pub fn new(limits: &Limits, patience: Duration) -> Self {
        let budget = limits
            .body_bytes
            .saturating_mul(FULL_BODIES)
            .clamp(MIN_BUDGET, Semaphore::MAX_PERMITS);
        Self {
            limit: limits.body_bytes,
            values: limits.items.saturating_mul(VALUES_PER_ITEM).max(MIN_VALUES),
            patience,
            budget: Arc::new(Semaphore::new(budget)),
        }
    }

    /// The body counts against the budget for as long as the permit lives.
    ///
    /// One that is refused, here or by `admitted`, is still read within reason: many clients hear no
    /// answer until they have sent it all.
    pub async fn read(
        &self,
        payload: &mut Payload,
        declared: usize,
        admitted: Result<(), Error>,
    ) -> Result<(Vec<u8>, OwnedSemaphorePermit), Error> {
        let reserve = |bytes: usize, length: usize| {
            if length > self.limit {
                let message = format!("the body is over the limit of {} bytes; split it", self.limit);
                return Err(ErrorCode::RequestTooLarge.error(message));
            }
            self.budget
                .clone()
                .try_acquire_many_owned(bytes as u32)
                .map_err(|_| {
                    ErrorCode::Overloaded.error("too many large requests are in progress; try again shortly")
                })
        };
        let start = Instant::now();
        let mut length = 0;
        let mut kept = admitted
            .and_then(|()| reserve(0, declared))
            .map(|permit| (Vec::new(), permit));
        while length.max(declared) <= self.limit.saturating_mul(FULL_BODIES).max(MIN_BUDGET) {
            let on_schedule = start + Duration::from_secs_f64(length as f64 / MIN_BYTES_PER_SECOND);
            let chunk =
                match timeout_at(on_schedule.min(Instant::now()) + self.patience, payload.next()).await {
                    Ok(Some(Ok(chunk))) => chunk,
                    Ok(None) => break,
                    Ok(Some(Err(error))) => {
                        return Err(ErrorCode::InvalidRequest.error(format!("cannot read the body: {error}")));
                    }
                    Err(_) => {
                        return kept.and(Err(
                            ErrorCode::RequestTimeout.error("the body is arriving too slowly")
                        ));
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

    pub fn parse<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T, Error> {
        let invalid = |cause: &dyn Display| {
            ErrorCode::InvalidJson.error(format!("the body is not valid JSON: {cause}"))
        };
        let json = text::decode(json).map_err(|error| invalid(&error))?;
        if json.len() > self.values && count_values(json.as_bytes()) > self.values {
            let message = format!("the body has over {} JSON values; split it", self.values);
            return Err(ErrorCode::RequestTooLarge.error(message));
        }
        serde_json::from_str(&json).map_err(|error| {
            if error.is_data() {
                ErrorCode::InvalidRequest.error(error)
            } else {
                invalid(&error)
            }
        })
    }
}

/// With keys, by the mark that comes before each.
fn count_values(json: &[u8]) -> usize {
    let mut bytes = json.iter();
    let mut in_string = false;
    let mut count = 0;
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' | b',' | b':' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
