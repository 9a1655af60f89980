//! The progress line: losses, speed and the time left.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_secs(30);

/// The loss and the size of one batch.
#[derive(Clone, Copy, Default)]
pub struct BatchStats {
    pub loss: f64,
    pub examples: usize,
    pub nodes: usize,
    /// Examples that the model cannot encode.
    pub dropped: usize,
}

pub struct Progress<'a> {
    total_steps: u64,
    since: (Instant, u64),
    stats: BTreeMap<&'a str, Vec<BatchStats>>,
}

impl<'a> Progress<'a> {
    pub fn new(step: u64, total_steps: u64) -> Self {
        Self {
            total_steps,
            since: (Instant::now(), step),
            stats: BTreeMap::new(),
        }
    }

    pub fn record(&mut self, task: &'a str, stats: BatchStats) {
        self.stats.entry(task).or_default().push(stats);
    }

    /// Prints a line, if one is due after `step` steps, and gives its losses.
    pub fn report(&mut self, step: u64) -> Option<BTreeMap<&'a str, f64>> {
        let (start, first) = self.since;
        if start.elapsed() < INTERVAL && step < self.total_steps {
            return None;
        }
        let seconds = start.elapsed().as_secs_f64();
        let rate = |count: fn(&BatchStats) -> usize| {
            self.stats.values().flatten().map(count).sum::<usize>() as f64 / seconds
        };
        let minutes_left = seconds / (step - first) as f64 * (self.total_steps - step) as f64 / 60.0;
        let loss = |(task, stats): (&&'a str, &Vec<BatchStats>)| {
            let examples = stats.iter().map(|stats| stats.examples).sum::<usize>().max(1);
            (
                *task,
                stats.iter().map(|stats| stats.loss).sum::<f64>() / examples as f64,
            )
        };
        let losses = BTreeMap::from_iter(self.stats.iter().map(loss));
        eprintln!(
            "step {step}/{}, {minutes_left:.0} min left, {:.0} examples/s, {:.0} nodes/s, {:.1}% dropped; loss: {}",
            self.total_steps,
            rate(|stats| stats.examples),
            rate(|stats| stats.nodes),
            100.0 * rate(|stats| stats.dropped) / rate(|stats| stats.examples + stats.dropped),
            Vec::from_iter(losses.iter().map(|(task, loss)| format!("{task} {loss:.2}"))).join(", "),
        );
        *self = Self::new(step, self.total_steps);
        Some(losses)
    }
}
