//! Listens, loads the models behind the open port, and stops cleanly.

mod admission;
mod body;
mod descriptors;
mod exchange;
mod failure;
mod inference;
mod keys;
mod pages;
mod reply;
mod routes;
mod state;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use actix_web::web::{self, Data};
use actix_web::{App, HttpServer};
use anstream::eprintln;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tocopo_api::{Limits, ModelId};
use tocopo_generate::Infiller;
use tocopo_inference::{Engine, EngineError, EngineSettings, Metrics, Runtime};
use tocopo_models::bundle::Bundle;
use tocopo_review::SecondReader;
use tocopo_storage::StoreError;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub use self::keys::ApiKeys;
use self::state::ServerState;
use crate::memory::{Budget, Memory};
use crate::service::{BrokenRoute, Indexer, Routes, Service};

/// Longer than proxies keep an idle connection, so that they never reuse one as we close it.
const KEEP_ALIVE: Duration = Duration::from_secs(120);
const SEND_BUFFER_BYTES: usize = 128 << 10;

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
    #[error(transparent)]
    Bundle(#[from] StoreError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Route(#[from] BrokenRoute),
    #[error("{0:#}")]
    SecondReader(anyhow::Error),
    #[error("cannot start the log")]
    Log(#[from] tracing_subscriber::util::TryInitError),
    #[error("cannot use the shared cache")]
    SharedCache(#[from] redis::RedisError),
}

/// Called at the start, and for each reload.
type BundleSource = Box<dyn Fn() -> Result<Vec<Bundle>, StoreError> + Send>;

/// Called once the port is open, since it may have to download a model.
type ReaderSource = Box<dyn FnOnce() -> anyhow::Result<Option<Arc<dyn SecondReader>>> + Send>;

pub struct ServerConfig {
    pub bundles: BundleSource,
    pub routes: Routes,
    pub onnxruntime: Option<PathBuf>,
    pub settings: EngineSettings,
    pub limits: Limits,
    /// What the process may take, in bytes. By default it is the container's limit.
    pub memory: Option<usize>,
    /// Differs between two programs that could answer differently with one model.
    pub build: &'static str,
    pub keys: ApiKeys,
    /// The URL of a Valkey server.
    pub shared_cache: Option<String>,
    pub second_reader: ReaderSource,
    /// For `/v1/infill`, and how many of its requests may be in progress.
    pub infiller: Option<Infiller>,
    pub infills: usize,
    pub log_level: tracing::Level,
    /// For a client that has stopped sending or reading.
    pub client_timeout: Duration,
    /// How long new requests are still served after SIGTERM, while load balancers notice.
    pub drain: Duration,
}

/// Serves until a signal stops it. The port answers health checks while the models load.
pub fn serve(listener: TcpListener, mut config: ServerConfig) -> Result<(), ServeError> {
    let second_reader = std::mem::replace(&mut config.second_reader, Box::new(|| Ok(None)));
    let ServerConfig {
        mut settings,
        limits,
        build,
        client_timeout,
        drain,
        ..
    } = config;
    let memory = Memory::new(config.memory);
    let address = listener.local_addr()?;
    let onnxruntime = config.onnxruntime.clone();
    let routes = config.routes.clone();
    prepare_for_connections(&listener, client_timeout);
    let metrics = Metrics::new()?;
    let _log = crate::log::start(config.log_level, &metrics)?;
    actix_web::rt::System::new().block_on(async {
        let state = Data::new(ServerState::new(config, metrics)?);
        let mut signals = Signals::new()?;
        actix_web::rt::spawn(descriptors::watch(&state.metrics)?);
        let shared = state.clone();
        let loader = state.clone();
        let server =
            HttpServer::new(move || App::new().app_data(shared.clone()).configure(routes::configure))
                // Without half-closed connections, a handler is dropped when its client goes, and its work with it.
                .h1_allow_half_closed(false)
                .tcp_nodelay(true)
                .keep_alive(KEEP_ALIVE)
                .client_request_timeout(client_timeout)
                .shutdown_timeout(client_timeout.as_secs())
                .worker_max_blocking_threads(4)
                .disable_signals()
                .listen(listener)?
                .run();
        let handle = server.handle();
        let running = actix_web::rt::spawn(server);
        let load = move || {
            loader.load(|bundles| {
                routes.check(bundles)?;
                let runtime = Runtime::load(onnxruntime.as_deref())?;
                settings.cache_bytes = lowered(
                    "cache-bytes",
                    settings.cache_bytes,
                    settings.cache_bytes.min(memory.for_answers()),
                );
                let engine = Engine::start(&runtime, bundles, settings, loader.metrics.clone())?;
                let second_reader = second_reader().map_err(ServeError::SecondReader)?;
                let budget = Budget::new(memory.for_requests(&settings), &loader.metrics)?;
                let held = budget.lower(limits);
                lowered("max-body-bytes", limits.body_bytes, held.body_bytes);
                lowered("max-file-bytes", limits.file_bytes, held.file_bytes);
                lowered("max-functions", limits.functions, held.functions);
                Ok(Service {
                    engine,
                    limits: held,
                    memory: budget,
                    build,
                    routes,
                    indexer: Indexer::new(memory.for_index()),
                    second_reader,
                })
            })
        };
        // A signal that comes meanwhile waits, since ONNX Runtime cannot be stopped while it loads.
        let outcome = match web::block(load).await.map_err(std::io::Error::other)? {
            Ok(models) => run_until_stopped(&state, address, &models, drain, &mut signals).await,
            Err(error) => Err(error),
        };
        handle.stop(matches!(outcome, Ok(Stop::Drained))).await;
        running.await.map_err(std::io::Error::other)??;
        outcome.map(drop)
    })
}

/// Tells the operator if memory does not allow what a flag asks for. Gives the value that holds.
fn lowered<T: Copy + PartialOrd + std::fmt::Display>(flag: &str, asked: T, held: T) -> T {
    if held < asked {
        eprintln!("warning: --{flag} is lowered from {asked} to {held}, to fit the memory; see --memory");
        tracing::warn!(event = "limit-lowered", flag, asked = %asked, held = %held);
    }
    held
}

struct Signals {
    hangup: Signal,
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn new() -> std::io::Result<Self> {
        Ok(Self {
            hangup: signal(SignalKind::hangup())?,
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }
}

enum Stop {
    Drained,
    /// By a second signal.
    Interrupted,
}

async fn run_until_stopped(
    state: &Data<ServerState>,
    address: SocketAddr,
    models: &[ModelId],
    drain: Duration,
    Signals {
        hangup,
        terminate,
        interrupt,
    }: &mut Signals,
) -> Result<Stop, ServeError> {
    let names = Vec::from_iter(
        models
            .iter()
            .map(|model| format!("{} {}", model.name, model.version)),
    );
    eprintln!("serving {} at http://{address}", names.join(", "));
    let drain = loop {
        tokio::select! {
            _ = hangup.recv() => {
                let state = state.clone();
                tokio::task::spawn_blocking(move || state.reload());
            }
            _ = terminate.recv() => break drain,
            _ = interrupt.recv() => break Duration::ZERO,
        }
    };
    state.start_draining();
    let drained = async {
        tokio::time::sleep(drain).await;
        state.close().await;
    };
    tokio::select! {
        () = drained => Ok(Stop::Drained),
        _ = terminate.recv() => Ok(Stop::Interrupted),
        _ = interrupt.recv() => Ok(Stop::Interrupted),
    }
}

/// Where the system refuses one of these, the server still works.
fn prepare_for_connections(listener: &TcpListener, client_timeout: Duration) {
    // A full queue is more connections than the usual 1,024 files.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: files.maximum,
            ..files
        },
    );
    // A burst must reach us and get its 429s, not wait in the kernel's retries.
    let _ = rustix::net::listen(listener, 4096);
    // What a client does not read stays in the kernel, which counts it against the container too.
    let _ = rustix::net::sockopt::set_socket_send_buffer_size(listener, SEND_BUFFER_BYTES);
    // Connections inherit this, and are closed when their client stops reading.
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_user_timeout(listener, client_timeout.as_millis() as u32);
}
