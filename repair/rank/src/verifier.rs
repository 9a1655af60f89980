//! The trained verifier: one more task on graphs, run by the engine.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tocopo_graph::spelling::Output;
use tocopo_graph::{Element, Graph, GraphTask};
use tocopo_inference::{Engine, Job, MIN_BEAM, Model};
use tocopo_models::bundle::Bundle;
use tocopo_rules::{GraphQuery, TaskQuery};

const TASK: &str = "verifier";

/// The output that the verifier learns to give.
pub fn verifier_class(is_right: bool) -> Element {
    Element::Class(if is_right { "right" } else { "wrong" }.into())
}

pub struct Verifier {
    engine: Engine<TaskQuery>,
    model: Arc<Model>,
    task: GraphTask,
}

impl Verifier {
    pub fn load(folder: &Path) -> Result<Self> {
        let bundle = Bundle::load(folder)?;
        let task = bundle.manifest.description.graph_tasks.get(TASK).copied();
        let task = task.with_context(|| format!("{} has no task called `{TASK}`", folder.display()))?;
        let engine = Engine::local(bundle)?;
        let model = engine
            .models()
            .first()
            .context("the verifier did not load")?
            .clone();
        Ok(Self { engine, model, task })
    }

    /// For each graph of [`super::VerifierInput`], the probability that its program is right.
    pub fn verify(&self, graphs: impl IntoIterator<Item = Graph>) -> Result<Vec<f64>> {
        let job = |graph| {
            self.task
                .check(&graph)
                .context("the verifier's `max_nodes` is too small")?;
            let max_output = self.model.manifest.description.architecture.max_output;
            let query = TaskQuery::Graph(GraphQuery {
                name: TASK.into(),
                task: self.task,
                max_output,
                graph,
            });
            Ok(Job {
                model: self.model.clone(),
                query,
                top_k: MIN_BEAM,
            })
        };
        let outcomes = self
            .engine
            .run(graphs.into_iter().map(job).collect::<Result<_>>()?)?;
        outcomes
            .into_iter()
            .map(|outcome| Ok(probability_of_right(&outcome?.outputs)))
            .collect()
    }
}

fn probability_of_right(outputs: &[Output]) -> f64 {
    let [right, wrong] = [true, false].map(|is_right| {
        let says = |output: &&Output| {
            output
                .elements
                .first()
                .is_some_and(|(first, _)| *first == verifier_class(is_right))
        };
        outputs
            .iter()
            .filter(says)
            .map(|output| f64::from(output.probability))
            .sum::<f64>()
            + f64::EPSILON
    });
    right / (right + wrong)
}
