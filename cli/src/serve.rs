//! `tocopo serve`

use std::net::TcpListener;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tocopo_api::Limits;
use tocopo_engine::{Engine, Runtime, Settings};
use tocopo_serve::service::DEFAULT_LIMITS;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, env = "TOCOPO_HOST", default_value = "127.0.0.1")]
    host: String,
    /// 0 picks a free port.
    #[arg(long, env = "TOCOPO_PORT", default_value_t = 8080)]
    port: u16,
    /// A bundle to serve in place of the embedded model. Repeat it, or separate with commas.
    #[arg(long, env = "TOCOPO_MODEL", value_name = "DIR", value_delimiter = ',')]
    model: Vec<PathBuf>,
    /// The ONNX Runtime library [default: fetched with pip on first use]
    #[arg(long, env = "TOCOPO_ONNXRUNTIME", value_name = "FILE")]
    onnxruntime: Option<PathBuf>,
    /// Threads that parse and infer.
    #[arg(long, env = "TOCOPO_WORKERS", default_value_t = Settings::default().workers)]
    workers: NonZeroUsize,
    /// The most nodes in a batch, padding included.
    #[arg(long, env = "TOCOPO_BATCH_NODES", default_value_t = Settings::default().batch_nodes as u32)]
    batch_nodes: u32,
    /// How many functions may wait before requests get 429.
    #[arg(long, env = "TOCOPO_QUEUE", default_value_t = Settings::default().queue)]
    queue: usize,
    /// The size of the cache of answers; 0 turns it off.
    #[arg(long, env = "TOCOPO_CACHE_BYTES", default_value_t = Settings::default().cache_bytes)]
    cache_bytes: u64,
    /// A larger request gets 413.
    #[arg(long, env = "TOCOPO_MAX_BODY_BYTES", default_value_t = DEFAULT_LIMITS.body_bytes)]
    max_body_bytes: usize,
    /// A request with more inputs or files gets 413.
    #[arg(long, env = "TOCOPO_MAX_ITEMS", default_value_t = DEFAULT_LIMITS.items)]
    max_items: usize,
    /// A review of more functions gets 413.
    #[arg(long, env = "TOCOPO_MAX_FUNCTIONS", default_value_t = DEFAULT_LIMITS.functions)]
    max_functions: usize,
    /// A larger file or snippet gets an error of its own.
    #[arg(long, env = "TOCOPO_MAX_FILE_BYTES", default_value_t = DEFAULT_LIMITS.file_bytes)]
    max_file_bytes: usize,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { host, port, model, onnxruntime, workers, batch_nodes, queue, cache_bytes, .. } =
        arguments;
    let settings = Settings { workers, batch_nodes: batch_nodes as usize, queue, cache_bytes };
    let limits = Limits {
        body_bytes: arguments.max_body_bytes,
        items: arguments.max_items,
        functions: arguments.max_functions,
        file_bytes: arguments.max_file_bytes,
        ..DEFAULT_LIMITS
    };
    let listener = TcpListener::bind((host.as_str(), port))
        .with_context(|| format!("cannot listen on {host}, port {port}"))?;
    tocopo_serve::serve(listener, limits, move |metrics| {
        let bundles = crate::models::load(&model)?;
        Ok(Engine::start(&Runtime::load(onnxruntime.as_deref())?, bundles, settings, metrics)?)
    })?;
    Ok(ExitCode::SUCCESS)
}
