//! A blocking client.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::Response;
use ureq::{Agent, Body};

use crate::{Error, Failure, ModelList, PredictRequest, PredictResponse, ReviewRequest, ReviewResponse};

const ATTEMPTS: u32 = 6;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("{url}: {cause}")]
    Transport { url: String, cause: ureq::Error },
    #[error("the server answered {status}, {}: {error}", error.code)]
    Refused { status: u16, error: Error },
    #[error("{url} answered {status}, and not as a tocopo server would")]
    Unexpected { url: String, status: u16 },
}

pub struct Client {
    base: String,
    agent: Agent,
}

impl Client {
    /// `timeout` is for each attempt.
    pub fn new(url: &str, timeout: Duration) -> Self {
        let config = Agent::config_builder().http_status_as_error(false).timeout_global(Some(timeout));
        Self { base: url.trim_end_matches('/').into(), agent: config.build().into() }
    }

    pub fn predict(&self, request: &PredictRequest) -> Result<PredictResponse, ClientError> {
        self.post("/v1/predict", request)
    }

    pub fn review(&self, request: &ReviewRequest) -> Result<ReviewResponse, ClientError> {
        self.post("/v1/review", request)
    }

    pub fn models(&self) -> Result<ModelList, ClientError> {
        self.call("/v1/models", |url| self.agent.get(url).call())
    }

    fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, ClientError> {
        self.call(path, |url| self.agent.post(url).send_json(body))
    }

    /// Tries again while the server is overloaded or still loading, as its `Retry-After` asks.
    fn call<T: DeserializeOwned>(
        &self,
        path: &str,
        send: impl Fn(&str) -> Result<Response<Body>, ureq::Error>,
    ) -> Result<T, ClientError> {
        let url = format!("{}{path}", self.base);
        let transport = |cause| ClientError::Transport { url: url.clone(), cause };
        let mut response = send(&url).map_err(transport)?;
        for attempt in 1..ATTEMPTS {
            if !matches!(response.status().as_u16(), 429 | 503) {
                break;
            }
            let asked =
                response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
            std::thread::sleep(Duration::from_secs(asked.unwrap_or(1)).min(LONGEST_PAUSE) * attempt);
            response = send(&url).map_err(transport)?;
        }
        let status = response.status().as_u16();
        let body = response.body_mut().with_config().read_to_vec().map_err(transport)?;
        let unexpected = |_| ClientError::Unexpected { url: url.clone(), status };
        match status {
            200 => serde_json::from_slice(&body).map_err(unexpected),
            _ => Err(ClientError::Refused {
                status,
                error: serde_json::from_slice::<Failure>(&body).map_err(unexpected)?.error,
            }),
        }
    }
}
