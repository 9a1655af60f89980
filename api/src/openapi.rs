//! The OpenAPI document. The functions only carry the description of each route.
#![expect(dead_code, reason = "utoipa describes a route by an attribute on a function")]

use utoipa::OpenApi;

use crate::{
    Failure, GraphRequest, GraphResponse, Health, ModelList, PredictRequest, PredictResponse, ReviewRequest,
    ReviewResponse,
};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "tocopo",
        description = "Finds and repairs the mistakes in Python that linters cannot see. Lines and columns \
                       start at 1, columns count code points, and an end is one past the last character."
    ),
    paths(predict, review, graph, models, live, ready, metrics)
)]
struct Document;

pub fn openapi() -> utoipa::openapi::OpenApi {
    Document::openapi()
}

macro_rules! inference_route {
    ($(#[$doc:meta])* $name:ident, $path:literal, $request:ident, $response:ident) => {
        $(#[$doc])*
        #[utoipa::path(post, path = $path, tag = "inference", request_body = $request, responses(
            (status = 200, description = "The answer.", body = $response),
            (status = 400, description = "The request is malformed, or names an unknown task or rule.", body = Failure),
            (status = 404, description = "No loaded model has that name.", body = Failure),
            (status = 413, description = "The request is past a limit that `/v1/models` states.", body = Failure),
            (status = 429, description = "The server is overloaded.", body = Failure, headers(("Retry-After" = u32))),
            (status = 503, description = "The models are still loading.", body = Failure, headers(("Retry-After" = u32))),
        ))]
        fn $name() {}
    };
}

inference_route! {
    /// The model's best answer for each snippet, with no threshold.
    predict, "/v1/predict", PredictRequest, PredictResponse
}

inference_route! {
    /// The findings in whole files that are above their rule's threshold.
    review, "/v1/review", ReviewRequest, ReviewResponse
}

inference_route! {
    /// The graph that the model reads for one function, and where the model points in it.
    graph, "/v1/graph", GraphRequest, GraphResponse
}

/// The loaded models, and the server's limits.
#[utoipa::path(get, path = "/v1/models", tag = "server", responses(
    (status = 200, description = "The models.", body = ModelList),
    (status = 503, description = "The models are still loading.", body = Failure),
))]
fn models() {}

/// Whether the process is up.
#[utoipa::path(get, path = "/health/live", tag = "server", responses((status = 200, description = "It is.", body = Health)))]
fn live() {}

/// Whether the models are loaded.
#[utoipa::path(get, path = "/health/ready", tag = "server", responses(
    (status = 200, description = "They are.", body = Health),
    (status = 503, description = "Not yet.", body = Failure),
))]
fn ready() {}

/// Prometheus metrics.
#[utoipa::path(get, path = "/metrics", tag = "server", responses((status = 200, description = "In the text format.", body = String)))]
fn metrics() {}
