//! Carries an [`Operation`] from a request's body to its response.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_web::http::header::ContentType;
use actix_web::{HttpResponse, web};
use memchr::memmem;
use tocopo_api::{Error, ErrorCode, TIMEOUT_HEADER};
use tocopo_graph::QueryError;
use tocopo_inference::Lookup;
use tocopo_rules::{TaskOutcome, TaskQuery};

use super::body::Bodies;
use super::exchange::{Exchange, panicked};
use crate::service::{Operation, QUICK_FUNCTIONS, Service, overloaded, still_wanted};

/// Up to this size, handing a request to another thread costs more than reading it.
const SMALL_BODY_BYTES: usize = 4096;
/// Queueing more jobs than this would hold up an HTTP thread's other requests.
const SMALL_LOOKUP_JOBS: usize = 512;

/// `decode` turns the body into the operation's request.
pub async fn infer<O: Operation>(
    exchange: &mut Exchange,
    decode: impl FnOnce(&Bodies, &[u8]) -> Result<O::Request, Error> + Send + 'static,
) -> Result<HttpResponse, Error> {
    within(time_limit(exchange)?, execute::<O>(exchange, decode)).await
}

pub async fn within<T>(
    limit: Option<Duration>,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let Some(limit) = limit else { return work.await };
    // Dropping the work is what tells the engine to drop its functions.
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        Err(ErrorCode::DeadlineExceeded.error(format!("there was no answer within {} ms", limit.as_millis())))
    })
}

pub fn time_limit(exchange: &Exchange) -> Result<Option<Duration>, Error> {
    let Some(value) = exchange.request.headers().get(TIMEOUT_HEADER) else {
        return Ok(None);
    };
    let milliseconds = value.to_str().ok().and_then(|value| value.parse::<u32>().ok());
    let invalid =
        || ErrorCode::InvalidRequest.error(format!("`{TIMEOUT_HEADER}` must be a number of milliseconds"));
    Ok(Some(Duration::from_millis(
        milliseconds.ok_or_else(invalid)?.into(),
    )))
}

async fn execute<O: Operation>(
    exchange: &mut Exchange,
    decode: impl FnOnce(&Bodies, &[u8]) -> Result<O::Request, Error> + Send + 'static,
) -> Result<HttpResponse, Error> {
    let state = exchange.state.clone();
    let (accepted, body, permit) = exchange.accept_body(&state).await?;
    let is_small = body.len() <= SMALL_BODY_BYTES;
    if !is_small && accepted.service.engine.is_shedding() && looks_like_bulk(&body) {
        return Err(overloaded());
    }

    // Another thread can outlive this future. So it holds the permit, and watches for the caller's end.
    let caller = Arc::new(());
    let shared = state.clone();
    let watch = Arc::downgrade(&caller);
    let plan = move || {
        let service = shared.service()?;
        let is_wanted = || watch.strong_count() > 0;
        still_wanted(&is_wanted)?;
        let (operation, jobs) = O::plan(service, decode(&shared.bodies, &body)?, &is_wanted)?;
        Ok((operation, service.engine.look_up(jobs), permit))
    };
    let ((operation, lookup, _permit), split) = compute(is_small, plan).await?;
    state.metrics.stages.split.observe(split.as_secs_f64());

    let start = Instant::now();
    let outcomes = resolve(exchange, accepted.service, lookup).await?;
    let model = start.elapsed();

    let write = move || {
        let mut json = Vec::with_capacity(1024);
        serde_json::to_writer(&mut json, &operation.respond(outcomes)?)
            .map_err(|error| ErrorCode::Internal.error(error))?;
        Ok(json)
    };
    let (json, respond) = compute(is_small, write).await?;
    state.metrics.stages.respond.observe(respond.as_secs_f64());
    exchange.stages = vec![("split", split), ("model", model), ("respond", respond)];
    Ok(HttpResponse::Ok().content_type(ContentType::json()).body(json))
}

/// A guess that spares an overloaded server the work of splitting a request, only to refuse it. The
/// review of a change is let through, since few of its functions may be wanted.
fn looks_like_bulk(body: &[u8]) -> bool {
    memmem::find_iter(body, "def ").nth(QUICK_FUNCTIONS).is_some()
        && memmem::find(body, b"\"changed_lines\"").is_none()
}

/// Runs CPU work off the HTTP threads unless it is small, and times it.
async fn compute<T: Send + 'static>(
    is_small: bool,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<(T, Duration), Error> {
    let timed = || {
        let start = Instant::now();
        Ok((work()?, start.elapsed()))
    };
    if is_small {
        timed()
    } else {
        web::block(timed).await.map_err(|_| panicked())?
    }
}

/// Gets the missing answers from the shared cache, or else from the engine.
async fn resolve(
    exchange: &Exchange,
    service: &Arc<Service>,
    mut lookup: Lookup<TaskQuery>,
) -> Result<Vec<TaskOutcome>, Error> {
    let shared = exchange.state.shared_cache.as_ref();
    if let Some(shared) = shared {
        shared.fill(&service.engine, &mut lookup).await;
    }
    let missing = Vec::from_iter(lookup.missing().filter(|_| shared.is_some()));
    let is_small = lookup.missing().count() <= SMALL_LOOKUP_JOBS;
    let service = service.clone();
    let (pending, _) = compute(is_small, move || service.submit(lookup)).await?;
    let outcomes = pending.outcomes().await;
    if let Some(shared) = shared.filter(|_| !missing.is_empty()) {
        shared.store(&missing, &outcomes);
    }
    if let Some(Err(QueryError::Internal(reason))) = outcomes
        .iter()
        .find(|outcome| matches!(outcome, Err(QueryError::Internal(_))))
    {
        tracing::error!(event = "inference-failed", id = exchange.id, reason);
    }
    Ok(outcomes)
}
