//! A code host's REST API: its pages, and its rate limits.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request};

const ATTEMPTS: u32 = 5;

/// A longer wait would only hold a CI runner.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// What GitHub asks for when a secondary limit names no time.
const UNSTATED_WAIT: Duration = Duration::from_secs(60);

const MAX_PAGES: usize = 1000;
const MAX_REPLY_BYTES: u64 = 100 << 20;

/// An answer that is neither success nor a passing fault.
#[derive(Debug)]
pub struct Refused {
    pub status: u16,
    message: String,
}

impl std::error::Error for Refused {}

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

pub fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refused>().map(|refused| refused.status)
}

/// `text` as one segment of a URL's path.
pub fn segment(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub struct Api {
    base: String,
    token: Option<String>,
    agent: ureq::Agent,
}

impl Api {
    pub fn new(base: &str, token: Option<String>, timeout: Duration) -> Self {
        Self {
            base: base.trim_end_matches('/').into(),
            token: token.filter(|token| !token.is_empty()),
            agent: tocopo_api::agent(timeout),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        serde_json::from_slice(&self.bytes(path, "application/json")?)
            .with_context(|| format!("cannot read the answer to {path}"))
    }

    pub fn bytes(&self, path: &str, accept: &str) -> Result<Vec<u8>> {
        Ok(self.send(Method::GET, path, accept, None)?.1)
    }

    /// Every page of a list.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let (mut items, mut next) = (Vec::new(), format!("{path}?per_page=100"));
        for _ in 0..MAX_PAGES {
            let (headers, body) = self.send(Method::GET, &next, "application/json", None)?;
            items.extend(
                serde_json::from_slice::<Vec<T>>(&body)
                    .with_context(|| format!("cannot read the answer to {next}"))?,
            );
            // Only the link's query is taken, so the token never follows it to another host.
            let links = header(&headers, "link").unwrap_or_default().split(',');
            let query = links
                .filter(|link| link.contains("rel=\"next\""))
                .find_map(|link| link.split_once('?')?.1.split_once('>'));
            let Some((query, _)) = query else { return Ok(items) };
            next = format!("{path}?{query}");
        }
        anyhow::bail!("{path} has more than {MAX_PAGES} pages")
    }

    pub fn write(&self, method: Method, path: &str, body: Option<&Value>) -> Result<()> {
        self.send(method, path, "application/json", body).map(drop)
    }

    fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<(HeaderMap, Vec<u8>)> {
        let url = format!("{}{path}", self.base);
        let mut attempt = 0;
        loop {
            attempt += 1;
            let mut request = Request::builder().method(&method).uri(&url).header("Accept", accept);
            if let Some(token) = &self.token {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            let response = match body {
                Some(body) => {
                    self.agent.run(request.header("Content-Type", "application/json").body(body.to_string())?)
                }
                None => self.agent.run(request.body(())?),
            };
            let (parts, mut reply) = response.with_context(|| format!("{method} {url}"))?.into_parts();
            let reply = reply
                .with_config()
                .limit(MAX_REPLY_BYTES)
                .read_to_vec()
                .with_context(|| format!("{method} {url}"))?;
            if parts.status.is_success() {
                return Ok((parts.headers, reply));
            }
            let (status, said) = (parts.status.as_u16(), String::from_utf8_lossy(&reply));
            let message =
                format!("{method} {url} answered {status}: {}", said.chars().take(500).collect::<String>());
            let wait = match status {
                403 | 429 => rate_limit(&parts.headers)
                    .or((status == 429 || said.contains("rate limit")).then_some(UNSTATED_WAIT)),
                // A write that failed this way may still have happened, and must not happen twice.
                500.. if method == Method::GET => Some(Duration::from_secs(attempt.into())),
                _ => None,
            };
            let Some(wait) = wait else { return Err(Refused { status, message }.into()) };
            ensure!(
                attempt < ATTEMPTS && wait <= LONGEST_WAIT,
                "{message}; try again in {} s",
                wait.as_secs()
            );
            eprintln!("the host answered {status}; waiting {} s", wait.as_secs());
            std::thread::sleep(wait);
        }
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// How long the headers say to wait, if they say that a limit was reached.
fn rate_limit(headers: &HeaderMap) -> Option<Duration> {
    let seconds = |name: &str| header(headers, name)?.parse().ok().map(Duration::from_secs);
    let until_reset = |prefix: &str| {
        seconds(&format!("{prefix}-remaining")).filter(Duration::is_zero)?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
        Some(seconds(&format!("{prefix}-reset"))?.saturating_sub(now).saturating_add(Duration::from_secs(1)))
    };
    seconds("retry-after").or_else(|| until_reset("x-ratelimit")).or_else(|| until_reset("ratelimit"))
}
