//! Reads request bodies within a limit for each, and a budget for all that are in progress.

use std::time::Duration;

use actix_web::web::Payload;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tocopo_api::{Error, ErrorCode};
use tokio::sync::{Semaphore, SemaphorePermit};

/// How many bodies of the largest size may be in progress.
const FULL_BODIES: usize = 2;

/// Small limits on one body do not lower the budget below this.
const MIN_BUDGET: usize = 32 << 20;

/// A client that sends nothing for this long gives its share of the budget back.
const STALL: Duration = Duration::from_secs(30);

pub struct BodyBudget {
    limit: usize,
    bytes: Semaphore,
}

impl BodyBudget {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            bytes: Semaphore::new(
                limit.saturating_mul(FULL_BODIES).clamp(MIN_BUDGET, Semaphore::MAX_PERMITS),
            ),
        }
    }

    /// The body counts against the budget for as long as the permit lives.
    pub async fn read(&self, mut payload: Payload) -> Result<(Vec<u8>, SemaphorePermit<'_>), Error> {
        let overloaded =
            |_| ErrorCode::Overloaded.error("too many large requests are in progress; try again shortly");
        let (mut kept, mut length) =
            (self.bytes.try_acquire_many(0).map(|permit| (Vec::new(), permit)).map_err(overloaded), 0);
        let stalled = |_| ErrorCode::InvalidRequest.error("the body stopped arriving");
        // A refused body is still read, within reason: many clients hear no answer until they have sent it all.
        while length <= self.limit.saturating_mul(FULL_BODIES).max(MIN_BUDGET)
            && let Some(chunk) = actix_web::rt::time::timeout(STALL, payload.next()).await.map_err(stalled)?
        {
            let chunk = chunk
                .map_err(|error| ErrorCode::InvalidRequest.error(format!("cannot read the body: {error}")))?;
            length += chunk.len();
            if length > self.limit {
                kept = Err(ErrorCode::RequestTooLarge
                    .error(format!("the body is over the limit of {} bytes; split it", self.limit)));
            }
            kept = kept.and_then(|(mut body, mut permit)| {
                permit.merge(self.bytes.try_acquire_many(chunk.len() as u32).map_err(overloaded)?);
                body.extend_from_slice(&chunk);
                Ok((body, permit))
            });
        }
        kept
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
