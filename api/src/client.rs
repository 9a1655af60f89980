//! A blocking client.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tocopo_http::{HttpClient, HttpError, HttpRequest, HttpSettings};

use crate::{
    Error, Failure, InfillRequest, InfillResponse, ModelList, PredictRequest, PredictResponse, ReviewRequest,
    ReviewResponse,
};

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("{url}: {cause}")]
    Transport { url: String, cause: HttpError },
    #[error("the server answered {status}, {}: {error}", error.code)]
    Refused { status: u16, error: Error },
    #[error("{url} answered {status}: it wants another API key")]
    Unauthorised { url: String, status: u16 },
    #[error("{url} answered {status}, and not as a tocopo server would")]
    Unexpected { url: String, status: u16 },
}

/// It accepts fields and error codes that it does not know, since the server may be newer.
pub struct Client {
    base: String,
    http: HttpClient,
}

impl Client {
    /// `timeout` is for each attempt.
    pub fn new(url: &str, timeout: Duration) -> Self {
        Self::with_api_key(url, timeout, None)
    }

    pub fn with_api_key(url: &str, timeout: Duration, api_key: Option<String>) -> Self {
        let settings = HttpSettings {
            token: api_key,
            timeout,
            retries: 5,
            retries_timeouts: false,
            longest_wait: Duration::from_secs(60),
            max_reply_bytes: 1 << 30,
            follows_redirects: true,
        };
        Self {
            base: url.trim_end_matches('/').into(),
            http: HttpClient::new(url, settings),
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
        self.call("/v1/models", None)
    }

    fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, ClientError> {
        self.call(
            path,
            Some(&serde_json::to_vec(body).expect("a request is plain data")),
        )
    }

    fn call<T: DeserializeOwned>(&self, path: &str, json: Option<&[u8]>) -> Result<T, ClientError> {
        let url = format!("{}{path}", self.base);
        let reply = self.http.send(&HttpRequest::read_only(&url, json));
        let reply = reply.map_err(|cause| ClientError::Transport {
            url: url.clone(),
            cause,
        })?;
        let status = reply.status().as_u16();
        let body = reply.into_body();
        let unexpected = |_| ClientError::Unexpected {
            url: url.clone(),
            status,
        };
        match status {
            200 => serde_json::from_slice(&body).map_err(unexpected),
            401 | 403 => Err(ClientError::Unauthorised { url, status }),
            _ => Err(ClientError::Refused {
                status,
                error: serde_json::from_slice::<Failure>(&body)
                    .map_err(unexpected)?
                    .error,
            }),
        }
    }
}
