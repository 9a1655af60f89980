//! The benchmark: each measure beside its baseline, in one run on the same weights, requests and cores.

mod bare;
mod peers;
mod process;
mod reviews;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tocopo_api::File;
use tocopo_inference::Device;
use tocopo_models::bundle::Bundle;
use tocopo_rules::Task;

use self::bare::BareLoop;
use self::process::ServerProcess;
pub use self::process::serve_empty_route;
use crate::driver::{Load, PlannedRequest, RequestRecord, RunLimits, Traffic, drive};
use crate::functions;
use crate::load::seconds;
use crate::report::{LoadReport, OutputArguments};
use crate::summary::RunSummary;
use crate::target::{PREDICT, Target};
use crate::workload::{TaskPool, Workload};

const FUNCTIONS: usize = 1000;
const CLIENTS: Load = Load::Concurrency(64);

/// The functions in a large request, which is about as many as a file has.
const INPUTS: usize = 32;

/// A server admits less until it has refused nothing for two seconds, which clients that retry at once never allow.
const RECOVERY: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder with at least some 20,000 Python functions.
    #[arg(long, value_name = "DIR")]
    sources: PathBuf,
    #[arg(long, value_name = "DIR", default_value = "models/cubert-mt")]
    model: PathBuf,
    /// An interpreter with the packages of loadtest/peers/requirements.txt, and torch.
    #[arg(long, value_name = "FILE", default_value = "python3")]
    python: PathBuf,
    /// The parts to run [default: all but cuda]
    #[arg(long, value_enum, value_delimiter = ',')]
    only: Vec<BenchPart>,
    /// The length of each run.
    #[arg(long, default_value_t = 6.0, value_parser = seconds)]
    seconds: f64,
    /// How often each rate is measured, in turn with its baselines.
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    #[arg(long, value_name = "SECONDS", default_value_t = 600.0, value_parser = seconds)]
    overload_seconds: f64,
    #[command(flatten)]
    pub outputs: OutputArguments,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum BenchPart {
    Uncached,
    Peers,
    Cached,
    Small,
    Scaling,
    Overload,
    /// It needs a GPU, and so runs only when it is named.
    Cuda,
}

impl Arguments {
    pub async fn measure(&self) -> Result<LoadReport> {
        let bundle = Bundle::load(&self.model)?;
        let files = functions::files(&self.sources)?;
        let mut bench = Bench {
            arguments: self,
            bundle,
            files,
            report: LoadReport::default(),
        };
        let mut parts = self.only.clone();
        if parts.is_empty() {
            let all: &[BenchPart] = clap::ValueEnum::value_variants();
            parts.extend(all.iter().filter(|&&part| part != BenchPart::Cuda));
        }
        for part in parts {
            match part {
                BenchPart::Uncached => bench.uncached().await?,
                BenchPart::Peers => bench.peers(&self.python).await?,
                BenchPart::Cached => bench.cached().await?,
                BenchPart::Small => bench.small_during_review().await?,
                BenchPart::Scaling => bench.scaling().await?,
                BenchPart::Overload => bench.overload().await?,
                BenchPart::Cuda => bench.cuda(&self.python).await?,
            }
        }
        Ok(bench.report)
    }
}

struct Bench<'a> {
    arguments: &'a Arguments,
    bundle: Bundle,
    files: Vec<File>,
    report: LoadReport,
}

impl Bench<'_> {
    fn time(&self) -> Duration {
        Duration::from_secs_f64(self.arguments.seconds)
    }

    /// Starts a server from the `tocopo` that was built beside this program.
    fn start(&self, flags: &[&str]) -> Result<(ServerProcess, Target)> {
        let mut command = Command::new(std::env::current_exe()?.with_file_name("tocopo"));
        let server = ServerProcess::start(
            command
                .args(["serve", "--port", "0", "--model"])
                .arg(&self.arguments.model)
                .args(flags),
        )?;
        let target = Target::new(&server.url, PREDICT)?;
        Ok((server, target))
    }

    async fn record_workload(&self, target: &Target, task: Task) -> Result<Arc<Workload>> {
        Workload::record(
            target,
            vec![TaskPool::new(
                task,
                1.0,
                functions::sample(&self.files, task, FUNCTIONS)?,
            )],
        )
        .await
    }

    async fn run_for(
        &self,
        time: Duration,
        target: &Target,
        traffic: Traffic,
        load: Load,
    ) -> Vec<RequestRecord> {
        drive(
            target,
            traffic,
            load,
            RunLimits {
                time,
                requests: 20_000_000,
            },
        )
        .await
    }

    async fn run(&mut self, name: &str, target: &Target, traffic: Traffic, load: Load) -> RunSummary {
        let records = self.run_for(self.time(), target, traffic, load).await;
        self.report.add_run(RunSummary::new(name, load, records))
    }

    async fn uncached(&mut self) -> Result<()> {
        let (_server, target) = self.start(&[])?;
        let workload = self.record_workload(&target, Task::Repair).await?;
        let pool = &workload.pools()[0];
        let bare_loop = BareLoop::record(&self.bundle, pool)?;
        let graphs = bare::encode(pool, &self.bundle.vocabulary)?;
        let architecture = &self.bundle.manifest.description.architecture;
        let flops: usize = graphs
            .iter()
            .map(|(graph, _)| bare::flops(architecture, graph.nodes()))
            .sum();
        let gflops_each = flops as f64 / graphs.len() as f64 / 1e9;
        for _ in 0..self.arguments.rounds {
            let together = self
                .run(
                    "uncached, 32 to a request",
                    &target,
                    workload.traffic(INPUTS, 0.0),
                    Load::Concurrency(8),
                )
                .await;
            let fused = bare_loop.run(&self.bundle, Device::Cpu, self.time())?;
            let singly = self
                .run("uncached, singly", &target, workload.traffic(1, 0.0), CLIENTS)
                .await;
            let stock = bare_loop.run(&self.bundle, Device::CpuUnfused, self.time())?;
            let matmul = peers::measure(&self.arguments.python, "matmul.py", [""; 0])?;
            self.report.add_ratio(
                "Useful GFLOP/s",
                together.functions_per_second * gflops_each,
                "matrix products",
                matmul,
            );
            for (measure, ours) in [
                ("Uncached, 32 to a request, functions/s", together),
                ("Uncached, singly, functions/s", singly),
            ] {
                let ours = ours.functions_per_second;
                self.report.add_ratio(measure, ours, "bare ort loop", stock);
                self.report
                    .add_ratio(measure, ours, "bare ort loop with our fused operators", fused);
            }
        }
        Ok(())
    }

    /// The load generator shares the cores and costs the same for both, so the servers' own time is given too.
    async fn cached(&mut self) -> Result<()> {
        let (server, target) = self.start(&[])?;
        let empty = ServerProcess::start(Command::new(std::env::current_exe()?).arg("empty"))?;
        let empty_target = Target::new(&empty.url, PREDICT)?;
        let workload = self.record_workload(&target, Task::Repair).await?;
        for _ in 0..self.arguments.rounds {
            let (mut rates, mut costs) = ([0.0; 2], [0.0; 2]);
            let mut same = workload.traffic(1, 1.0);
            let unchecked: Traffic = Box::new(move || PlannedRequest {
                expected: None,
                ..same()
            });
            let sides = [
                ("cached", &server, &target, workload.traffic(1, 1.0)),
                ("empty route", &empty, &empty_target, unchecked),
            ];
            for (side, (name, server, target, traffic)) in sides.into_iter().enumerate() {
                let before = server.cpu_seconds()?;
                let run = self.run(name, target, traffic, CLIENTS).await;
                rates[side] = run.requests_per_second;
                costs[side] = 1e6 * (server.cpu_seconds()? - before) / run.right as f64;
            }
            for (measure, [ours, theirs]) in [
                ("Cached, requests/s", rates),
                ("Cached, the server's CPU microseconds", costs),
            ] {
                self.report.add_ratio(measure, ours, "empty actix route", theirs);
            }
        }
        Ok(())
    }

    /// Sends ten times the peak rate. The cache is small so that it fills early, and any later growth of
    /// memory is a leak.
    async fn overload(&mut self) -> Result<()> {
        let (server, target) = self.start(&["--cache-bytes", "8000000"])?;
        let workload = self.record_workload(&target, Task::Repair).await?;
        let before = self
            .run(
                "peak",
                &target,
                workload.traffic(INPUTS, 0.0),
                Load::Concurrency(8),
            )
            .await;
        let load = Load::Rate(10.0 * before.requests_per_second);
        let time = Duration::from_secs_f64(self.arguments.overload_seconds);
        let memory = async |after: Duration| {
            tokio::time::sleep(after).await;
            server.mebibytes("VmRSS")
        };
        let overload = self.run_for(time, &target, workload.traffic(INPUTS, 0.0), load);
        let (records, early, late) = tokio::join!(overload, memory(time / 5), memory(time));
        let overload = self
            .report
            .add_run(RunSummary::new("ten times the peak", load, records));
        tokio::time::sleep(RECOVERY).await;
        let after = self
            .run(
                "peak again",
                &target,
                workload.traffic(INPUTS, 0.0),
                Load::Concurrency(8),
            )
            .await;
        ensure!(
            before.refused + after.refused == 0,
            "the server refused requests at its peak, so that was not measured"
        );
        let peak = f64::midpoint(before.functions_per_second, after.functions_per_second);
        self.report.add_ratio(
            "Goodput at ten times capacity, functions/s",
            overload.functions_per_second,
            "the peak",
            peak,
        );
        self.report.add_ratio(
            "Memory at the end of that, MiB",
            late?,
            "a fifth of the way in",
            early?,
        );
        Ok(())
    }
}
