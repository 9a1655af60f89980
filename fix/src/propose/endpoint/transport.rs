//! JSON over HTTP to the one server that the user named, with timeouts and retries.
//!
//! An error's outermost message holds neither the address nor the server's words, which may quote
//! a prompt. So it is safe to log.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, RequestBuilder};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const REPLY_BYTES: u64 = 64 << 20;
const QUOTED_CHARACTERS: usize = 300;

pub struct Transport {
    base: String,
    agent: Agent,
    api_key: Option<String>,
    retries: u32,
    pub(super) sleep: Box<dyn Fn(Duration) + Send + Sync>,
}

/// A status other than success.
#[derive(Debug, thiserror::Error)]
#[error("{url}: {message}")]
pub struct Refusal {
    url: String,
    pub status: u16,
    pub message: String,
}

enum Failure {
    /// With the pause that the server asked for.
    Passing(Error, Option<Duration>),
    Lasting(Error),
}

impl Transport {
    /// `timeout` is for each attempt.
    pub fn new(url: &str, api_key: Option<String>, timeout: Duration, retries: u32) -> Result<Self> {
        let uri: Uri = url.parse().context("the generator's URL is not valid")?;
        let host = uri.host().filter(|host| !host.is_empty()).context("the generator's URL has no host")?;
        ensure!(
            matches!(uri.scheme_str(), Some("http" | "https")),
            "the generator's URL must be http or https"
        );
        ensure!(
            uri.authority().is_some_and(|authority| !authority.as_str().contains('@'))
                && !url.contains(['?', '#']),
            "the generator's URL may hold no user, password, query or fragment"
        );
        ensure!(
            api_key.iter().flat_map(|key| key.bytes()).all(|byte| byte.is_ascii_graphic()),
            "the generator's API key must be printable ASCII without spaces"
        );
        let mut config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .user_agent(concat!("tocopo/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(timeout));
        if is_this_machine(host) {
            config = config.proxy(None);
        }
        let (base, agent) = (url.trim_end_matches('/').into(), config.build().into());
        Ok(Self { base, agent, api_key, retries, sleep: Box::new(std::thread::sleep) })
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    /// Of a route that llama.cpp has beside `/v1`.
    pub fn native_url(&self, path: &str) -> String {
        format!("{}{path}", self.base.strip_suffix("/v1").unwrap_or(&self.base))
    }

    pub fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T> {
        self.call(url, || self.authorise(self.agent.get(url)).call())
    }

    pub fn post<T: DeserializeOwned>(&self, url: &str, body: &Value) -> Result<T> {
        self.call(url, || self.authorise(self.agent.post(url)).send_json(body))
    }

    fn authorise<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match &self.api_key {
            Some(key) => request.header("Authorization", format!("Bearer {key}")),
            None => request,
        }
    }

    fn call<T: DeserializeOwned>(
        &self,
        url: &str,
        send: impl Fn() -> Result<Response<Body>, ureq::Error>,
    ) -> Result<T> {
        let (mut retries, mut pause) = (self.retries, FIRST_PAUSE);
        let body = loop {
            match self.read(url, send()) {
                Ok(body) => break body,
                Err(Failure::Passing(_, asked)) if retries > 0 && asked <= Some(LONGEST_PAUSE) => {
                    (self.sleep)(asked.unwrap_or(pause));
                    (retries, pause) = (retries - 1, LONGEST_PAUSE.min(pause * 2));
                }
                Err(Failure::Passing(error, _) | Failure::Lasting(error)) => return Err(error),
            }
        };
        let reply = serde_json::from_slice(&body).context(url.to_owned());
        reply.context("the generator's reply is not in OpenAI's format")
    }

    fn read(&self, url: &str, response: Result<Response<Body>, ureq::Error>) -> Result<Vec<u8>, Failure> {
        let mut response = response.map_err(|cause| broken(url, cause))?;
        let body = response.body_mut().with_config().limit(REPLY_BYTES).read_to_vec();
        let body = body.map_err(|cause| broken(url, cause))?;
        let status = response.status().as_u16();
        let hint = match status {
            200..=299 => return Ok(body),
            300..=399 => ", a redirect, which is never followed: name the final URL",
            401 | 403 => ": check TOCOPO_GENERATOR_API_KEY",
            404 => ": check the model's name, and the URL, which usually ends in /v1",
            _ => "",
        };
        let refusal = Refusal { url: url.into(), status, message: self.quote(&body) };
        let error = Error::new(refusal).context(format!("the generator answered {status}{hint}"));
        let asked = response.headers().get("retry-after").and_then(|value| pause_of(value.to_str().ok()?));
        Err(match status {
            408 | 429 | 500 | 502..=504 | 529 => Failure::Passing(error, asked),
            _ => Failure::Lasting(error),
        })
    }

    /// The server's own message, short and fit for a terminal.
    fn quote(&self, body: &[u8]) -> String {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let places = ["/error/message", "/error", "/message", "/detail"];
        let message = places.iter().find_map(|place| json.pointer(place)?.as_str());
        let mut message = message.map_or_else(|| String::from_utf8_lossy(body).into(), String::from);
        if let Some(key) = &self.api_key {
            message = message.replace(key, "(the key)");
        }
        message.replace(char::is_control, " ").trim().chars().take(QUOTED_CHARACTERS).collect()
    }
}

fn broken(url: &str, cause: ureq::Error) -> Failure {
    use ureq::Error::{BodyExceedsLimit, ConnectionFailed, Io, Protocol, Timeout};
    let error = anyhow!("{url}: {cause}");
    match cause {
        Timeout(_) => Failure::Passing(error.context("the generator did not answer in time"), None),
        Io(_) | ConnectionFailed | Protocol(_) => {
            Failure::Passing(error.context("cannot reach the generator"), None)
        }
        BodyExceedsLimit(_) => Failure::Lasting(error.context("the generator's reply is too large")),
        _ => Failure::Lasting(error.context("cannot reach the generator")),
    }
}

/// `Retry-After` holds seconds or a date.
fn pause_of(value: &str) -> Option<Duration> {
    match value.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
        }
    }
}

/// A proxy from the environment would carry source for such a host off the machine.
fn is_this_machine(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}
