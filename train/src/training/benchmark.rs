//! Times training steps beside PyTorch eager, on the same weights and batches, and one core each.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tch::Tensor;

use super::Run;
use super::curriculum::Curriculum;
use super::data::Data;
use super::loss::{self, Prepared, Targets};
use super::state::State;
use crate::torch::Model;

const PEER: &str = "loadtest/peers/step.py";

/// The first is not timed.
const STEPS: usize = 9;

#[derive(Deserialize)]
struct Timing {
    name: String,
    seconds: f64,
    /// Of the first step.
    loss: f64,
}

impl Run<'_> {
    /// A table. The run must start from a bundle, and `python` must have the peers' packages.
    pub fn benchmark(&self, python: &Path) -> Result<String> {
        let bundle = self.from.context("the benchmark needs --from")?;
        let data = Data::load(self.recipe, self.corpus)?;
        let curriculum = Curriculum::new(self.recipe, &data, self.fixes, self.alarms)?;
        let open = || State::from_bundle(self, bundle);
        let model = open()?.model;
        let per_step = self.recipe.batches.per_step.get();
        // From past the run's end, so that none is dense.
        let draw = |slot| {
            let lessons = curriculum
                .batch(self.recipe.schedule.steps.get(), slot)?
                .lessons
                .into_iter()
                .flatten();
            let max_output = model.network.architecture.max_output;
            Ok(lessons
                .filter_map(|lesson| Prepared::new(&lesson, &model.vocabulary, max_output).ok())
                .collect())
        };
        let wanted = STEPS * per_step;
        let mut batches: Vec<Vec<Prepared>> = (0..2 * wanted).map(draw).collect::<Result<_>>()?;
        batches.retain(|lessons| !lessons.is_empty());
        ensure!(batches.len() >= wanted, "most batches have no usable lesson");
        batches.truncate(wanted);

        let one_core = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
        let state = open()?;
        let steps = batches.chunks(per_step);
        let mut timings = vec![one_core.install(move || time(state, steps))];
        timings.extend(time_peer(python, bundle, &model, &batches, per_step)?);

        let nodes = batches[per_step..]
            .iter()
            .flatten()
            .map(Prepared::nodes)
            .sum::<usize>() as f64;
        let mut table = format!(
            "{:<28} {:>8} {:>12} {:>12}\n",
            "", "nodes/s", "times ours", "first loss"
        );
        for Timing { name, seconds, loss } in &timings {
            ensure!(
                (loss / timings[0].loss - 1.0).abs() < 0.02,
                "{name} has a loss of {loss}, not {}",
                timings[0].loss
            );
            let ratio = seconds / timings[0].seconds;
            table += &format!("{name:<28} {:>8.0} {ratio:>12.2} {loss:>12.2}\n", nodes / seconds);
        }
        Ok(table)
    }
}

fn time(mut state: State, steps: std::slice::Chunks<Vec<Prepared>>) -> Timing {
    let mut timing = Timing {
        name: "ours".into(),
        seconds: 0.0,
        loss: 0.0,
    };
    for (step, batches) in (0..).zip(steps) {
        let start = Instant::now();
        let learn = |lessons: &Vec<Prepared>| loss::gradients(&state.model, lessons, 1.0);
        let (losses, gradients): (Vec<f64>, _) = batches.iter().map(learn).collect();
        state.optimizer.step(gradients, step, 0.01);
        match step {
            0 => timing.loss = losses.iter().sum(),
            _ => timing.seconds += start.elapsed().as_secs_f64(),
        }
    }
    timing
}

/// The peer is given ready tensors.
fn time_peer(
    python: &Path,
    bundle: &Path,
    model: &Model,
    batches: &[Vec<Prepared>],
    per_step: usize,
) -> Result<Vec<Timing>> {
    let folder = tempfile::tempdir()?;
    let hardware = model.parameters.hardware;
    for (number, lessons) in batches.iter().enumerate() {
        let batch = loss::batch(model, lessons);
        let Targets {
            feed, allowed, right, ..
        } = Targets::new(&batch, lessons);
        let mut tensors = std::collections::BTreeMap::from([
            ("allowed", hardware.tensor(&allowed)),
            ("right", hardware.tensor(&right)),
        ]);
        for feed in [batch.encoder_feed(), feed] {
            tensors.extend(
                feed.floats
                    .iter()
                    .map(|(input, array)| (input.signature().0, hardware.tensor(array))),
            );
            tensors.extend(
                feed.integers
                    .iter()
                    .map(|(input, array)| (input.signature().0, hardware.tensor(array))),
            );
        }
        Tensor::write_npz(
            &Vec::from_iter(tensors),
            folder.path().join(format!("{number:04}.npz")),
        )?;
    }
    let mut peer = Command::new(python);
    peer.arg(PEER)
        .arg(bundle)
        .arg(folder.path())
        .arg(per_step.to_string())
        .stderr(Stdio::inherit());
    // Without bfloat16 instructions, autocast's products are about 15 times slower than plain ones.
    peer.args(hardware.mixed_precision.then_some("--autocast"));
    let output = peer
        .output()
        .with_context(|| format!("cannot run {}", python.display()))?;
    ensure!(output.status.success(), "{PEER} failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}
