//! The log: one JSON object to a line, on standard output. It never holds source code, nor a message
//! that could quote some.
//!
//! Lines are written in batches by a thread of their own. If nobody reads them, they are dropped and
//! counted, and no request waits.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Condvar, Mutex, MutexGuard};
use prometheus::IntCounter;
use serde::Serialize;
use tocopo_api::{ErrorCode, ModelId};
use tocopo_engine::Metrics;

use crate::ServeError;

const INTERVAL: Duration = Duration::from_millis(50);
const MAX_WAITING_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Info,
    Warn,
    Error,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event<'a> {
    Request {
        id: &'a str,
        method: &'a str,
        route: &'a str,
        status: u16,
        seconds: f32,
        /// The number of the caller's API key.
        #[serde(skip_serializing_if = "Option::is_none")]
        key: Option<usize>,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<ErrorCode>,
    },
    /// Some of a request's functions got the error `internal`.
    InferenceFailed {
        id: &'a str,
        reason: &'a str,
    },
    GeneratorFailed {
        id: &'a str,
        reason: &'a str,
    },
    Loaded {
        models: &'a [ModelId],
    },
    ReloadRefused {
        reason: &'a str,
    },
    Panic {
        location: &'a str,
    },
    Draining,
}

#[derive(Serialize)]
struct Line<'a> {
    time: &'a str,
    level: Level,
    #[serde(flatten)]
    event: Event<'a>,
}

pub struct Log {
    least: Level,
    /// The lines that wait, and whether others are being written.
    waiting: Mutex<(Vec<u8>, bool)>,
    changed: Condvar,
    dropped: IntCounter,
}

impl Log {
    /// Also takes over the report of panics, whose messages can quote the text that was being read.
    pub fn start(least: Level, metrics: &Metrics) -> Result<Arc<Self>, ServeError> {
        let dropped =
            IntCounter::new("tocopo_log_dropped_total", "Log lines dropped because nobody read them.")?;
        let (waiting, changed) = Default::default();
        let log = Arc::new(Self { least, waiting, changed, dropped: metrics.register(dropped)? });
        let (writer, witness) = (log.clone(), log.clone());
        std::thread::Builder::new().name("log".into()).spawn(move || writer.write_forever())?;
        std::panic::set_hook(Box::new(move |panic| {
            let location = panic.location().map(ToString::to_string).unwrap_or_default();
            witness.write(Level::Error, Event::Panic { location: &location });
        }));
        Ok(log)
    }

    pub fn write(&self, level: Level, event: Event) {
        if level < self.least {
            return;
        }
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut line = Vec::with_capacity(256);
        let _ = serde_json::to_writer(&mut line, &Line { time: &time, level, event });
        line.push(b'\n');
        let (lines, _) = &mut *self.waiting.lock();
        if lines.is_empty() {
            self.changed.notify_all();
        }
        if lines.len() < MAX_WAITING_BYTES { lines.extend(line) } else { self.dropped.inc() }
    }

    /// Waits, for a second at most, until every line is written.
    pub fn flush(&self) {
        let is_busy = |(lines, writing): &mut (Vec<u8>, bool)| *writing || !lines.is_empty();
        self.changed.wait_while_until(
            &mut self.waiting.lock(),
            is_busy,
            Instant::now() + Duration::from_secs(1),
        );
    }

    fn write_forever(&self) {
        let mut waiting = self.waiting.lock();
        loop {
            self.changed.wait_while(&mut waiting, |(lines, _)| lines.is_empty());
            MutexGuard::unlocked(&mut waiting, || std::thread::sleep(INTERVAL));
            let (lines, _) = std::mem::replace(&mut *waiting, (Vec::new(), true));
            let _ = MutexGuard::unlocked(&mut waiting, || std::io::stdout().write_all(&lines));
            waiting.1 = false;
            self.changed.notify_all();
        }
    }
}
