//! Compares our server with mosec, on ONNX Runtime and on PyTorch, and measures the machine's speed at matrix
//! products.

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

pub fn matmul_gflops(python: &Path) -> Result<f64> {
    let output = Command::new(python)
        .arg(format!("{SCRIPTS}/matmul.py"))
        .output()
        .context("cannot run Python")?;
    ensure!(
        output.status.success(),
        "matmul.py failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

impl Bench<'_> {
    /// Uses a task with one decoder step, so that a peer needs no search of its own.
    pub(super) async fn peers(&mut self, python: &Path) -> Result<()> {
        let (server, target) = self.start(&[])?;
        let workload = self.record_workload(&target, Task::VariableMisuse).await?;
        let ours = self
            .run("variable-misuse", &target, workload.traffic(1, 0.0), CLIENTS)
            .await;
        drop(server);

        let pool = &workload.pools()[0];
        let vocabulary = &self.bundle.vocabulary;
        let graphs = bare::encode(pool, vocabulary)?;
        let bodies = graphs
            .iter()
            .map(|(graph, reader)| serialize_graph(graph, &**reader, &self.bundle));
        let calls = Vec::from_iter(bodies.zip(pool.expected.clone()));
        let traffic = || -> Traffic {
            let mut calls = calls.clone().into_iter().cycle();
            Box::new(move || {
                let (body, expected) = calls.next().expect("a pool is never empty");
                PlannedRequest {
                    body,
                    expected: Some(vec![expected]),
                }
            })
        };
        for runtime in ["onnxruntime", "pytorch"] {
            let mut best = 0f64;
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
                best = best.max(
                    self.run(&name, &target, traffic(), CLIENTS)
                        .await
                        .functions_per_second,
                );
            }
            let against = format!("mosec with {runtime}, given graphs");
            self.report.add_ratio(
                "Uncached variable-misuse, functions/s",
                ours.functions_per_second,
                &against,
                best,
            );
        }
        Ok(())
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
