//! The routes.

use actix_web::http::Method;
use actix_web::http::header::{self, ContentType};
use actix_web::web::{self, Data, Json, Payload, ServiceConfig};
use actix_web::{FromRequest, Handler, HttpResponse, Resource, Responder, ResponseError};
use tocopo_api::{Error, ErrorCode, Health, ModelList};

use super::failure::Failed;
use super::{State, body, pages};
use crate::service::{Explain, Operation, Predict, Review};

pub fn configure(config: &mut ServiceConfig) {
    for page in &pages::ALL {
        config.service(route(Method::GET, page.path, async || page.response()));
    }
    config
        .service(route(Method::POST, "/v1/predict", infer::<Predict>))
        .service(route(Method::POST, "/v1/review", infer::<Review>))
        .service(route(Method::POST, "/v1/graph", infer::<Explain>))
        .service(route(Method::GET, "/v1/models", models))
        .service(route(Method::GET, "/health/live", live))
        .service(route(Method::GET, "/health/ready", ready))
        .service(route(Method::GET, "/metrics", metrics))
        .service(route(Method::GET, "/openapi.json", async || Json(tocopo_api::openapi())))
        .default_service(web::to(async || {
            Failed::from(ErrorCode::NotFound.error("there is no such route; see /openapi.json"))
                .error_response()
        }));
}

fn route<Args: FromRequest + 'static>(
    method: Method,
    path: &str,
    handler: impl Handler<Args, Output: Responder + 'static>,
) -> Resource {
    let mut resource = web::resource(path);
    if method == Method::GET {
        resource = resource.route(web::head().to(handler.clone()));
    }
    resource.route(web::method(method.clone()).to(handler)).default_service(web::to(move || {
        let refusal = Failed::from(ErrorCode::MethodNotAllowed.error(format!("this route takes {method}")));
        std::future::ready(
            refusal.error_response().customize().insert_header((header::ALLOW, method.as_str())),
        )
    }))
}

/// Reading the request and writing the response are CPU work, so both run off the HTTP threads.
async fn infer<O: Operation>(state: Data<State>, payload: Payload) -> Result<HttpResponse, Failed> {
    let (bytes, _permit) = state.bodies.read(payload).await?;
    let (service, stage) = (state.service()?.clone(), state.metrics.stage("split"));
    let start = move || stage.observe_closure_duration(|| service.start::<O>(body::parse(&bytes)?));
    let (operation, pending) = web::block(start).await??;

    let mut outcomes = Vec::with_capacity(pending.len());
    for pending in pending {
        outcomes.push(pending.outcome().await);
    }

    let stage = state.metrics.stage("respond");
    let respond = move || {
        stage.observe_closure_duration(|| serde_json::to_vec(&operation.respond(outcomes)?).map_err(internal))
    };
    Ok(HttpResponse::Ok().content_type(ContentType::json()).body(web::block(respond).await??))
}

async fn models(state: Data<State>) -> Result<Json<ModelList>, Failed> {
    Ok(Json(state.service()?.models()))
}

async fn live() -> Json<Health> {
    Json(Health { status: "live".into() })
}

async fn ready(state: Data<State>) -> Result<Json<Health>, Failed> {
    state.service().map(|_| Json(Health { status: "ready".into() }))
}

async fn metrics(state: Data<State>) -> Result<HttpResponse, Failed> {
    let text =
        prometheus::TextEncoder.encode_to_string(&state.metrics.registry.gather()).map_err(internal)?;
    Ok(HttpResponse::Ok().content_type(prometheus::TEXT_FORMAT).body(text))
}

fn internal(error: impl ToString) -> Error {
    ErrorCode::Internal.error(error)
}
