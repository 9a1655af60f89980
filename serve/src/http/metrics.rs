//! Counts and times requests.

use std::time::Instant;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::middleware::Next;
use actix_web::web;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, Opts, exponential_buckets};
use tocopo_engine::Metrics;

use super::State;

pub struct HttpMetrics {
    requests: IntCounterVec,
    seconds: HistogramVec,
}

impl HttpMetrics {
    pub fn new(metrics: &Metrics) -> prometheus::Result<Self> {
        let requests = Opts::new("tocopo_requests_total", "Requests answered.");
        let seconds = HistogramOpts::new("tocopo_request_seconds", "Time to answer a request.")
            .buckets(exponential_buckets(2.5e-4, 2.0, 20)?);
        Ok(Self {
            requests: metrics.register(IntCounterVec::new(requests, &["route", "status"])?)?,
            seconds: metrics.register(HistogramVec::new(seconds, &["route"])?)?,
        })
    }
}

pub(super) async fn observe(
    state: web::Data<State>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let start = Instant::now();
    let response = next.call(request).await?;
    // The pattern and never the path, so that callers cannot make up labels.
    let route = response.request().match_pattern().unwrap_or_else(|| "other".into());
    state.http.requests.with_label_values(&[&route, response.status().as_str()]).inc();
    state.http.seconds.with_label_values(&[&route]).observe(start.elapsed().as_secs_f64());
    Ok(response)
}
