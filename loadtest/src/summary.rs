//! The counts, rates and latencies of one run.

use std::time::Duration;

use serde::Serialize;

use crate::driver::{Load, ReplyVerdict, RequestRecord};

#[derive(Clone, Serialize)]
pub struct RunSummary {
    pub name: String,
    pub load: Load,
    /// The time from the start until the last answer.
    pub seconds: f64,
    pub right: usize,
    pub wrong: usize,
    /// Requests that were answered with 429.
    pub refused: usize,
    pub failed: usize,
    /// This and the next three fields count only right answers.
    pub requests_per_second: f64,
    pub functions_per_second: f64,
    pub latency_ms: Option<Latencies>,
    /// Functions answered in each second.
    pub timeline: Vec<usize>,
    pub refusal_ms: Option<Latencies>,
    pub first_problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Latencies {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

impl Latencies {
    /// Takes the percentiles by the nearest-rank method.
    fn of(mut times: Vec<Duration>) -> Option<Self> {
        times.sort_unstable();
        let at = |percent: usize| {
            let rank = (times.len() * percent).div_ceil(100);
            Some(1e3 * times[rank.checked_sub(1)?].as_secs_f64())
        };
        Some(Self {
            p50: at(50)?,
            p90: at(90)?,
            p99: at(99)?,
            max: at(100)?,
        })
    }
}

impl RunSummary {
    pub fn new(name: &str, load: Load, records: Vec<RequestRecord>) -> Self {
        let end = records
            .iter()
            .map(|record| record.answered)
            .max()
            .unwrap_or(Duration::from_nanos(1));
        let mut right = Vec::new();
        let mut refused = Vec::new();
        let mut wrong = Vec::new();
        let mut failed = Vec::new();
        let mut timeline = vec![0; end.as_secs() as usize + 1];
        for RequestRecord {
            answered,
            latency,
            verdict,
        } in records
        {
            match verdict {
                ReplyVerdict::Right { functions } => {
                    timeline[answered.as_secs() as usize] += functions;
                    right.push(latency);
                }
                ReplyVerdict::Refused => refused.push(latency),
                ReplyVerdict::Wrong(problem) => wrong.push(problem),
                ReplyVerdict::Failed(problem) => failed.push(problem),
            }
        }
        let seconds = end.as_secs_f64();
        Self {
            name: name.into(),
            load,
            seconds,
            right: right.len(),
            wrong: wrong.len(),
            refused: refused.len(),
            failed: failed.len(),
            requests_per_second: right.len() as f64 / seconds,
            functions_per_second: timeline.iter().sum::<usize>() as f64 / seconds,
            latency_ms: Latencies::of(right),
            timeline,
            refusal_ms: Latencies::of(refused),
            first_problem: wrong.into_iter().chain(failed).next(),
        }
    }

    /// Infinite if nothing was answered.
    pub fn p99(&self) -> f64 {
        self.latency_ms.map_or(f64::INFINITY, |latencies| latencies.p99)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let times = (1..=200).rev().map(Duration::from_secs).collect();
        assert_eq!(
            Latencies::of(times),
            Some(Latencies {
                p50: 100e3,
                p90: 180e3,
                p99: 198e3,
                max: 200e3
            })
        );
        assert_eq!(Latencies::of(Vec::new()), None);
    }
}
