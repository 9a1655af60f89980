//! A blocking client.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::config::RedirectAuthHeaders;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, RequestBuilder};

use crate::{
    Error, Failure, InfillRequest, InfillResponse, ModelList, PredictRequest, PredictResponse, ReviewRequest,
    ReviewResponse,
};

const ATTEMPTS: u32 = 6;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("{url}: {cause}")]
    Transport { url: String, cause: ureq::Error },
    #[error("the server answered {status}, {}: {error}", error.code)]
    Refused { status: u16, error: Error },
    #[error("{url} answered {status}: it wants another API key")]
    Unauthorised { url: String, status: u16 },
    #[error("{url} answered {status}, and not as a tocopo server would")]
    Unexpected { url: String, status: u16 },
}

pub struct Client {
    base: String,
    agent: Agent,
    api_key: Option<String>,
}

/// An HTTP agent that trusts the system's certificates, and leaves statuses to its caller.
pub fn agent(timeout: Duration) -> Agent {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let config = Agent::config_builder().tls_config(tls).redirect_auth_headers(RedirectAuthHeaders::SameHost);
    config
        .user_agent(concat!("tocopo/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_global(Some(timeout))
        .build()
        .into()
}

impl Client {
    /// `timeout` is for each attempt.
    pub fn new(url: &str, timeout: Duration) -> Self {
        Self { base: url.trim_end_matches('/').into(), agent: agent(timeout), api_key: None }
    }

    /// Sends `api_key` as a bearer token.
    pub fn with_api_key(self, api_key: Option<String>) -> Self {
        Self { api_key, ..self }
    }

    fn authorise<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match &self.api_key {
            Some(key) => request.header("Authorization", format!("Bearer {key}")),
            None => request,
        }
    }

    pub fn predict(&self, request: &PredictRequest) -> Result<PredictResponse, ClientError> {
        self.post("/v1/predict", request)
    }

    pub fn review(&self, request: &ReviewRequest) -> Result<ReviewResponse, ClientError> {
        self.post("/v1/review", request)
    }

    pub fn infill(&self, request: &InfillRequest) -> Result<InfillResponse, ClientError> {
        self.post("/v1/infill", request)
    }

    pub fn models(&self) -> Result<ModelList, ClientError> {
        self.call("/v1/models", |url| self.authorise(self.agent.get(url)).call())
    }

    fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, ClientError> {
        self.call(path, |url| self.authorise(self.agent.post(url)).send_json(body))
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
            401 | 403 => Err(ClientError::Unauthorised { url, status }),
            _ => Err(ClientError::Refused {
                status,
                error: serde_json::from_slice::<Failure>(&body).map_err(unexpected)?.error,
            }),
        }
    }
}
