//! The log: one JSON object to a line, on standard output. It never holds source code, nor a message
//! that could quote some.
//!
//! A thread of its own writes the lines. If nobody reads them, they are dropped and counted, and no
//! request waits. Each `tracing` event of this crate has an `event` field, which docs/operations.md lists.

use std::fmt;
use std::io::{self, BufWriter, Stdout, Write};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use prometheus::IntCounter;
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use serde::Serialize;
use tocopo_api::ModelId;
use tocopo_inference::Metrics;
use tracing::{Event, Level};
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_serde::fields::AsMap;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::ServeError;

const MAX_WAITING_LINES: usize = 20_000;
const BATCH_INTERVAL: Duration = Duration::from_millis(50);

/// The one field that holds JSON, since `tracing` has no nested values.
const MODELS: &str = "models";

/// Dropping it waits, for a second at most, until every line is written.
pub struct LogGuard(Option<WorkerGuard>);

impl Drop for LogGuard {
    fn drop(&mut self) {
        // With a full queue, the library's guard prints to standard output, and would block there for ever.
        let guard = self.0.take();
        let (done, flushed) = std::sync::mpsc::channel::<()>();
        let _ = std::thread::Builder::new().spawn(|| drop((guard, done)));
        let _ = flushed.recv_timeout(Duration::from_secs(1));
    }
}

/// Starts the log for this process.
pub fn start(least: Level, metrics: &Metrics) -> Result<LogGuard, ServeError> {
    let queue = NonBlockingBuilder::default()
        .lossy(true)
        .buffered_lines_limit(MAX_WAITING_LINES);
    let (writer, guard) = queue.finish(Batched(BufWriter::new(io::stdout())));
    let counter = IntCounter::new(
        "tocopo_log_dropped_total",
        "Log lines dropped because nobody read them.",
    )?;
    let dropped = DroppedLines {
        source: writer.error_counter(),
        counter,
        updating: Mutex::new(()),
    };
    metrics.registry.register(Box::new(dropped))?;

    // Libraries' own events could quote a request.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), least);
    let lines = tracing_subscriber::fmt::layer()
        .event_format(JsonLine)
        .with_writer(writer);
    tracing_subscriber::registry().with(ours).with(lines).try_init()?;

    // A panic's message can quote the text that was being read.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(
            event = "panic",
            location = panic.location().map(ToString::to_string)
        );
    }));
    Ok(LogGuard(Some(guard)))
}

pub fn loaded(models: &[ModelId]) {
    tracing::info!(event = "loaded", { MODELS } = %serde_json::json!(models));
}

struct JsonLine;

impl<S, F> FormatEvent<S, F> for JsonLine
where
    S: tracing::Subscriber + for<'a> LookupSpan<'a>,
    F: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<S, F>, mut writer: Writer, event: &Event) -> fmt::Result {
        writeln!(writer, "{}", to_json(event).map_err(|_| fmt::Error)?)
    }
}

fn to_json(event: &Event) -> serde_json::Result<String> {
    fn line(level: &Level, fields: impl Serialize) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct LogLine<T> {
            time: String,
            level: String,
            #[serde(flatten)]
            fields: T,
        }
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        serde_json::to_string(&LogLine {
            time,
            level: level.as_str().to_ascii_lowercase(),
            fields,
        })
    }
    let level = event.metadata().level();
    if event.metadata().fields().field(MODELS).is_none() {
        return line(level, event.field_map());
    }
    let mut fields = serde_json::to_value(event.field_map())?;
    fields[MODELS] = serde_json::from_str(fields[MODELS].as_str().unwrap_or_default())?;
    line(level, fields)
}

/// Rests after each batch of lines. Waking the log's thread for every request would slow cached ones down.
struct Batched(BufWriter<Stdout>);

impl Write for Batched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = self.0.flush();
        std::thread::sleep(BATCH_INTERVAL);
        flushed
    }
}

/// Copies the writer's own count into a metric at each scrape.
struct DroppedLines {
    source: ErrorCounter,
    counter: IntCounter,
    updating: Mutex<()>,
}

impl Collector for DroppedLines {
    fn desc(&self) -> Vec<&Desc> {
        self.counter.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let _updating = self.updating.lock();
        self.counter
            .inc_by(self.source.dropped_lines() as u64 - self.counter.get());
        self.counter.collect()
    }
}
