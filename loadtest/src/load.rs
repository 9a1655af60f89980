//! `run` and `sweep`, against a server that is already running.

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tocopo_rules::Task;

use crate::driver::{Load, RunLimits, drive};
use crate::functions;
use crate::report::{LoadReport, OutputArguments};
use crate::summary::RunSummary;
use crate::target::{PREDICT, Target};
use crate::workload::{TaskPool, Workload};

#[derive(clap::Args)]
pub struct CommonArguments {
    /// The server, as http://HOST:PORT.
    url: String,
    /// A folder of Python files to take functions from.
    #[arg(long, value_name = "DIR")]
    sources: PathBuf,
    /// How many different functions each task uses.
    #[arg(long, default_value = "500")]
    functions: NonZeroUsize,
    /// The mix of tasks, as TASK or TASK=WEIGHT.
    #[arg(long, value_delimiter = ',', default_value = "repair", value_parser = weighted_task)]
    tasks: Vec<(Task, f64)>,
    /// Functions in each request.
    #[arg(long, default_value = "1")]
    inputs: NonZeroU16,
    /// The share of functions that the server has seen before.
    #[arg(long, value_name = "SHARE", default_value_t = 0.0, value_parser = |text: &str| number(text, 0.0, 1.0))]
    cache_hits: f64,
    /// How long each run sends for.
    #[arg(long, default_value_t = 10.0, value_parser = seconds)]
    seconds: f64,
    /// The most requests in each run.
    #[arg(long, default_value = "1000000")]
    requests: NonZeroUsize,
    /// A request that takes longer fails.
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, value_parser = seconds)]
    timeout: f64,
    #[arg(long, env = "TOCOPO_API_KEY", value_name = "KEY", hide_env_values = true)]
    api_key: Option<String>,
    #[command(flatten)]
    pub outputs: OutputArguments,
}

#[derive(clap::Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub common: CommonArguments,
    /// Open loop: requests a second, at random times. Latency counts from when each was due.
    #[arg(long, value_parser = positive, conflicts_with = "concurrency")]
    rate: Option<f64>,
    /// Closed loop: clients that each wait for their answer.
    #[arg(long, default_value = "16")]
    concurrency: NonZeroU16,
}

#[derive(clap::Args)]
pub struct SweepArguments {
    #[command(flatten)]
    pub common: CommonArguments,
    /// The target. A rate also misses it if any request is refused.
    #[arg(long, value_name = "MS", value_parser = positive)]
    p99_ms: f64,
    /// How many rates to try. Each halves the range that is left.
    #[arg(long, default_value = "6")]
    steps: NonZeroU16,
}

fn number(text: &str, least: f64, most: f64) -> Result<f64> {
    let number = text.parse()?;
    ensure!(
        (least..=most).contains(&number),
        "it must be from {least} to {most}"
    );
    Ok(number)
}

fn positive(text: &str) -> Result<f64> {
    number(text, 0.001, 1e7)
}

pub fn seconds(text: &str) -> Result<f64> {
    number(text, 0.001, 86_400.0)
}

fn weighted_task(text: &str) -> Result<(Task, f64)> {
    let (name, weight) = text.split_once('=').unwrap_or((text, "1"));
    Ok((Task::from_name(name)?, positive(weight)?))
}

impl CommonArguments {
    async fn prepare(&self) -> Result<(Target, Arc<Workload>)> {
        let mut target = Target::new(&self.url, PREDICT)?;
        target.api_key = self.api_key.clone();
        target.timeout = Duration::from_secs_f64(self.timeout);
        let files = functions::files(&self.sources)?;
        let pool = |&(task, weight)| {
            Ok(TaskPool::new(
                task,
                weight,
                functions::sample(&files, task, self.functions.get())?,
            ))
        };
        let workload = Workload::record(&target, self.tasks.iter().map(pool).collect::<Result<_>>()?).await?;
        eprintln!("learned the answers; the load starts");
        Ok((target, workload))
    }

    async fn run(&self, name: &str, (target, workload): &(Target, Arc<Workload>), load: Load) -> RunSummary {
        let limits = RunLimits {
            time: Duration::from_secs_f64(self.seconds),
            requests: self.requests.get(),
        };
        let traffic = workload.traffic(self.inputs.get().into(), self.cache_hits);
        RunSummary::new(name, load, drive(target, traffic, load, limits).await)
    }
}

impl RunArguments {
    pub async fn measure(&self) -> Result<LoadReport> {
        let load = self
            .rate
            .map_or(Load::Concurrency(self.concurrency.get().into()), Load::Rate);
        let run = self.common.run("run", &self.common.prepare().await?, load).await;
        Ok(LoadReport {
            runs: vec![run],
            ..LoadReport::default()
        })
    }
}

impl SweepArguments {
    /// Bisects between a rate of zero and a little over the peak that 64 closed-loop clients reach.
    pub async fn measure(&self) -> Result<LoadReport> {
        let prepared = self.common.prepare().await?;
        let mut report = LoadReport::default();
        let peak = report.add_run(self.common.run("peak", &prepared, Load::Concurrency(64)).await);
        let mut low = 0.0;
        let mut high = 1.1 * peak.requests_per_second;
        for step in (1..=self.steps.get()).filter(|_| peak.right > 0) {
            let rate = f64::midpoint(low, high);
            let run = report.add_run(
                self.common
                    .run(&format!("step {step}"), &prepared, Load::Rate(rate))
                    .await,
            );
            let holds = run.p99() <= self.p99_ms && run.refused == 0 && run.first_problem.is_none();
            if holds {
                low = rate;
            } else {
                high = rate;
            }
        }
        Ok(LoadReport {
            highest_rate: Some(low),
            ..report
        })
    }
}
