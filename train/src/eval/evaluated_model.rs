//! The model under evaluation: a checkpoint, a bundle or a running server.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tocopo_api::Client;
use tocopo_graph::GraphTask;
use tocopo_inference::Engine;
use tocopo_manifest::{Calibration, Manifest, RuleCalibration};
use tocopo_models::bundle::Bundle;
use tocopo_models::checkpoint::Checkpoint;
use tocopo_rules::{Task, TaskQuery};

use super::Predictor;
use crate::torch::{Hardware, TorchModel};

pub struct EvaluatedModel {
    pub predictor: Box<dyn Predictor>,
    pub tasks: Vec<Task>,
    pub graph_tasks: BTreeMap<String, GraphTask>,
    /// It is empty for a checkpoint, since only bundles are calibrated.
    pub calibration: Calibration,
}

fn known_tasks(tasks: &[String]) -> Vec<Task> {
    Task::ALL
        .iter()
        .copied()
        .filter(|task| tasks.iter().any(|name| name == task.name()))
        .collect()
}

impl EvaluatedModel {
    /// A server's URL, a bundle's folder or a checkpoint's file. Only the last needs `hardware`.
    pub fn named(name: &str, hardware: impl FnOnce() -> Result<Hardware>) -> Result<Self> {
        match Path::new(name) {
            _ if name.contains("://") => Self::server(name),
            folder if folder.is_dir() => Self::bundle(Bundle::load(folder)?),
            file => Self::checkpoint(file, hardware()?),
        }
    }

    pub fn checkpoint(path: &Path, hardware: Hardware) -> Result<Self> {
        let Checkpoint { header, weights, .. } = <Checkpoint>::load(path)?;
        let model = TorchModel::new(
            header.description.architecture,
            Arc::new(header.vocabulary),
            &weights,
            hardware,
        )?;
        Ok(Self {
            predictor: Box::new(model),
            tasks: known_tasks(&header.description.tasks),
            graph_tasks: header.description.graph_tasks,
            calibration: Calibration::new(),
        })
    }

    pub fn bundle(bundle: Bundle) -> Result<Self> {
        let Manifest {
            description,
            calibration,
            ..
        } = bundle.manifest.clone();
        let engine = Engine::<TaskQuery>::local(bundle)?;
        let tasks = known_tasks(&description.tasks);
        let graph_tasks = description.graph_tasks;
        Ok(Self {
            predictor: Box::new(engine),
            tasks,
            graph_tasks,
            calibration,
        })
    }

    /// Takes the Python tasks of the server's first model, and the graph tasks of all its models.
    pub fn server(url: &str) -> Result<Self> {
        let client = Client::new(url, Duration::from_secs(600));
        let models = client.models()?.models;
        let first = models.first().context("the server has no model")?;
        let rules = (first.rules.iter()).map(|rule| {
            (
                rule.name.clone(),
                RuleCalibration {
                    threshold: rule.network_threshold.unwrap_or(rule.threshold),
                    default: rule.default,
                },
            )
        });
        // The server holds each graph to the limits of the model that it picks.
        let any = GraphTask {
            max_nodes: usize::MAX,
            ..GraphTask::default()
        };
        let graph_tasks = models
            .iter()
            .flat_map(|model| model.graph_tasks.keys())
            .map(|name| (name.clone(), any));
        Ok(Self {
            predictor: Box::new(client),
            tasks: known_tasks(&first.tasks),
            graph_tasks: graph_tasks.collect(),
            calibration: rules.collect(),
        })
    }

    /// The task that a server would review with.
    pub fn review_task(&self) -> Result<Task> {
        Task::REVIEWING
            .into_iter()
            .find(|task| self.tasks.contains(task))
            .context("the model has no task that proposes repairs")
    }
}
