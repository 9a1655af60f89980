//! Compares our server with mosec on three runtimes, and with a bare loop of OpenVINO.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hyper::body::Bytes;
use tocopo_manifest::Architecture;
use tocopo_models::bundle::Bundle;
use tocopo_models::feed::{Batch, NetworkInput};
use tocopo_models::{Choice, Encoded};
use tocopo_rules::{Task, TaskReader};

use super::process::ServerProcess;
use super::{Bench, CLIENTS, bare};
use crate::driver::{Load, PlannedRequest, Traffic};
use crate::target::Target;

const SCRIPTS: &str = "loadtest/peers";

/// A peer is run with each of these, and its best result is reported.
const BATCH_SIZES: [usize; 3] = [1, 8, 32];

/// Each with whether its answers must be ours. In its fastest precision, OpenVINO's may differ by far more than rounding.
const RUNTIMES: [(&str, bool); 4] = [
    ("onnxruntime", true),
    ("pytorch", true),
    ("openvino-f32", true),
    ("openvino", false),
];

/// The number that one of the peers' scripts prints.
pub fn measure(python: &Path, script: &str, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<f64> {
    let output = Command::new(python)
        .arg(format!("{SCRIPTS}/{script}"))
        .args(arguments)
        .output()
        .context("cannot run Python")?;
    ensure!(
        output.status.success(),
        "{script} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

impl Bench<'_> {
    /// Uses a task with one decoder step, so that a peer needs no search of its own.
    pub(super) async fn peers(&mut self, python: &Path) -> Result<()> {
        let (_server, target) = self.start(&[])?;
        let workload = self.record_workload(&target, Task::VariableMisuse).await?;
        let pool = &workload.pools()[0];
        let graphs = bare::encode(pool, &self.bundle.vocabulary)?;
        let bodies = Vec::from_iter(
            graphs
                .iter()
                .map(|(graph, reader)| serialize_graph(graph, &**reader, &self.bundle)),
        );
        let traffic = |is_checked: bool| -> Traffic {
            let mut calls = bodies.clone().into_iter().zip(pool.expected.clone()).cycle();
            Box::new(move || {
                let (body, expected) = calls.next().expect("a pool is never empty");
                PlannedRequest {
                    body,
                    expected: is_checked.then(|| vec![expected]),
                }
            })
        };
        let folder = tempfile::tempdir()?;
        for (number, body) in bodies.iter().enumerate() {
            std::fs::write(folder.path().join(number.to_string()), body)?;
        }
        let seconds = self.arguments.seconds.to_string();
        let for_bare_loop = [
            self.arguments.model.as_os_str(),
            folder.path().as_os_str(),
            seconds.as_ref(),
        ];

        let mut peers = Vec::new();
        for (runtime, is_checked) in RUNTIMES {
            peers.push((
                runtime,
                is_checked,
                self.fastest_mosec(python, runtime, &|| traffic(is_checked))
                    .await?,
            ));
        }
        for _ in 0..self.arguments.rounds {
            let ours = self
                .run("variable-misuse", &target, workload.traffic(1, 0.0), CLIENTS)
                .await;
            let mut theirs = vec![(
                "a bare OpenVINO loop".into(),
                measure(python, "bare_openvino.py", for_bare_loop)?,
            )];
            for (runtime, is_checked, (_, target)) in &peers {
                let name = format!("mosec with {runtime}, given graphs");
                let run = self.run(&name, target, traffic(*is_checked), CLIENTS).await;
                theirs.push((name, run.requests_per_second));
            }
            for (against, rate) in theirs {
                self.report.add_ratio(
                    "Uncached variable-misuse, functions/s",
                    ours.functions_per_second,
                    &against,
                    rate,
                );
            }
        }
        Ok(())
    }

    async fn fastest_mosec(
        &mut self,
        python: &Path,
        runtime: &str,
        traffic: &dyn Fn() -> Traffic,
    ) -> Result<(ServerProcess, Target)> {
        let mut tried = Vec::new();
        for size in BATCH_SIZES {
            let mut command = Command::new(python);
            command
                .arg(format!("{SCRIPTS}/serve.py"))
                .arg(&self.arguments.model)
                .args([runtime, &size.to_string()]);
            let peer = ServerProcess::start(&mut command)?;
            let target = Target::new(&peer.url, "/inference")?;
            // This run only warms up the peer, whose workers load the model after its port opens.
            self.run_for(self.time() / 2, &target, traffic(), Load::Concurrency(16))
                .await;
            let name = format!("mosec with {runtime}, batches of {size}");
            tried.push((
                self.run(&name, &target, traffic(), CLIENTS)
                    .await
                    .requests_per_second,
                (peer, target),
            ));
        }
        Ok(tried
            .into_iter()
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .expect("there are batch sizes")
            .1)
    }
}

/// The graph in 32-bit numbers, as `serve.py` reads it.
fn serialize_graph(graph: &Encoded, reader: &dyn TaskReader, bundle: &Bundle) -> Bytes {
    let one_head = Architecture {
        heads: 1,
        ..bundle.manifest.description.architecture
    };
    let feed = Batch::new(vec![graph], &bundle.vocabulary, one_head).encoder_feed();
    let [symbols, cells, relations] = [
        NetworkInput::Symbols,
        NetworkInput::EdgeCells,
        NetworkInput::EdgeSlots,
    ]
    .map(|input| &feed.integers[&input]);
    let choices = bundle
        .vocabulary
        .choices(graph, &reader.next(&[]).unwrap_or_default());
    let choices = choices
        .into_iter()
        .map(|(Choice::Token(index) | Choice::Copy(index) | Choice::Pointer(index))| index);
    let sizes = [graph.nodes(), symbols.shape[2], cells.data.len()].map(|size| size as u32);
    let arrays = [symbols, cells, relations]
        .into_iter()
        .flat_map(|array| &array.data)
        .map(|&number| number as u32);
    sizes
        .into_iter()
        .chain(arrays)
        .chain(choices)
        .flat_map(u32::to_le_bytes)
        .collect()
}
