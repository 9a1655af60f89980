//! API keys, and the rate limit of each.

use std::num::NonZeroU32;

use actix_web::http::header::{self, HeaderMap};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tocopo_api::{Error, ErrorCode};

/// With none, everyone is let in.
pub struct ApiKeys(Vec<ApiKey>);

struct ApiKey {
    hash: blake3::Hash,
    limiter: Option<DefaultDirectRateLimiter>,
}

impl ApiKeys {
    /// Each key may make `rate` requests a second, and as many at once.
    pub fn new(keys: &[String], rate: Option<NonZeroU32>) -> Self {
        let key = |key: &String| ApiKey {
            hash: blake3::hash(key.as_bytes()),
            limiter: rate.map(|rate| RateLimiter::direct(Quota::per_second(rate))),
        };
        Self(keys.iter().map(key).collect())
    }

    /// The number of the caller's key, from 1, if keys are in use.
    pub(super) fn identify(&self, headers: &HeaderMap) -> Result<Option<usize>, Error> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let token = headers.get(header::AUTHORIZATION).and_then(|value| {
            let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
            scheme
                .eq_ignore_ascii_case("bearer")
                .then(|| blake3::hash(token.trim().as_bytes()))
        });
        // Hashes compare in constant time, and every key is compared.
        let found = (1..).zip(&self.0).fold(None, |found, (number, key)| {
            if token.is_some_and(|token| token == key.hash) {
                Some(number)
            } else {
                found
            }
        });
        found.map(Some).ok_or_else(|| {
            ErrorCode::Unauthorized.error("send a valid API key as `Authorization: Bearer KEY`")
        })
    }

    /// Counts a request against the key with that `number`.
    pub(super) fn charge(&self, number: usize) -> Result<(), Error> {
        let refusal =
            |_| ErrorCode::RateLimited.error("this API key is over its rate limit; try again shortly");
        self.0[number - 1]
            .limiter
            .as_ref()
            .map_or(Ok(()), |limiter| limiter.check().map_err(refusal))
    }
}
