//! The server under load.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::header::AUTHORIZATION;
use hyper::{Request, StatusCode, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

pub const PREDICT: &str = "/v1/predict";

/// One route of a server.
#[derive(Clone)]
pub struct Target {
    client: Client<HttpConnector, Full<Bytes>>,
    uri: Uri,
    pub api_key: Option<String>,
    pub timeout: Duration,
}

impl Target {
    pub fn new(url: &str, path: &str) -> Result<Self> {
        ensure!(url.starts_with("http://"), "the URL must start with http://");
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Ok(Self {
            client: Client::builder(TokioExecutor::new()).build(connector),
            uri: format!("{}{path}", url.trim_end_matches('/'))
                .parse()
                .context("the URL is not valid")?,
            api_key: None,
            timeout: Duration::from_secs(600),
        })
    }

    pub async fn post(&self, body: Bytes) -> Result<(StatusCode, Bytes)> {
        let mut request = Request::post(&self.uri);
        if let Some(key) = &self.api_key {
            request = request.header(AUTHORIZATION, format!("Bearer {key}"));
        }
        let exchange = async {
            let response = self.client.request(request.body(Full::new(body))?).await?;
            anyhow::Ok((
                response.status(),
                response.into_body().collect().await?.to_bytes(),
            ))
        };
        let reply = tokio::time::timeout(self.timeout, exchange)
            .await
            .map_err(anyhow::Error::from);
        reply
            .flatten()
            .with_context(|| format!("no answer from {}", self.uri))
    }

    /// The body of a successful answer. After a 429 it tries again, for up to a minute.
    pub async fn fetch(&self, body: Bytes) -> Result<Bytes> {
        let (mut status, mut reply) = self.post(body.clone()).await?;
        for _ in 0..60 {
            if status == StatusCode::TOO_MANY_REQUESTS {
                tokio::time::sleep(Duration::from_secs(1)).await;
                (status, reply) = self.post(body.clone()).await?;
            }
        }
        ensure!(
            status.is_success(),
            "{} answered {}",
            self.uri,
            describe(status, &reply)
        );
        Ok(reply)
    }
}

pub fn describe(status: StatusCode, body: &[u8]) -> String {
    format!(
        "{status}: {:.300}",
        String::from_utf8_lossy(body).replace(char::is_control, " ")
    )
}
