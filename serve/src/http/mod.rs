//! Listens, loads the models behind the open port, and stops cleanly.

mod body;
mod failure;
mod metrics;
mod pages;
mod routes;

use std::net::TcpListener;
use std::sync::{Arc, OnceLock};

use actix_web::middleware::from_fn;
use actix_web::{App, HttpServer, web};
use tocopo_api::{ErrorCode, Limits};
use tocopo_engine::{Engine, Metrics};

use self::body::BodyBudget;
use self::failure::Failed;
use self::metrics::HttpMetrics;
use crate::service::Service;

type LoadError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
    #[error(transparent)]
    Load(LoadError),
}

struct State {
    /// Empty while the models load.
    service: OnceLock<Arc<Service>>,
    bodies: BodyBudget,
    metrics: Metrics,
    http: HttpMetrics,
}

impl State {
    fn service(&self) -> Result<&Arc<Service>, Failed> {
        self.service.get().ok_or_else(|| ErrorCode::NotReady.error("the models are still loading").into())
    }
}

/// Serves until a signal stops it. The port answers health checks while `load` runs.
pub fn serve(
    listener: TcpListener,
    limits: Limits,
    load: impl FnOnce(Metrics) -> Result<Engine, LoadError> + Send + 'static,
) -> Result<(), ServeError> {
    let (address, metrics) = (listener.local_addr()?, Metrics::new()?);
    let state = web::Data::new(State {
        service: OnceLock::new(),
        bodies: BodyBudget::new(limits.body_bytes),
        http: HttpMetrics::new(&metrics)?,
        metrics: metrics.clone(),
    });
    let shared = state.clone();
    let app = move || {
        App::new().app_data(shared.clone()).wrap(from_fn(metrics::observe)).configure(routes::configure)
    };
    actix_web::rt::System::new().block_on(async {
        // Without half-closed connections, a handler is dropped when its client goes, and its work with it.
        let server = HttpServer::new(app)
            .h1_allow_half_closed(false)
            .tcp_nodelay(true)
            .worker_max_blocking_threads(4)
            .listen(listener)?
            .run();
        let (handle, running) = (server.handle(), actix_web::rt::spawn(server));
        match web::block(move || load(metrics)).await.unwrap_or_else(|error| Err(error.to_string().into())) {
            Ok(engine) => {
                let names = engine
                    .models()
                    .iter()
                    .map(|model| format!("{} {}", model.name(), model.version))
                    .collect::<Vec<_>>();
                state.service.get_or_init(|| Arc::new(Service { engine, limits }));
                eprintln!("serving {} at http://{address}", names.join(", "));
                Ok(running.await.map_err(std::io::Error::other)??)
            }
            Err(error) => {
                handle.stop(false).await;
                Err(ServeError::Load(error))
            }
        }
    })
}
