//! The model under evaluation: a checkpoint, a bundle or a running server.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tocopo_api::Client;
use tocopo_engine::{Engine, Metrics, Runtime, Settings};
use tocopo_models::bundle::{Bundle, Calibration, RuleCalibration};
use tocopo_models::checkpoint::Checkpoint;
use tocopo_tasks::Task;

use super::Predictor;
use crate::torch::{Hardware, Model};

pub struct Subject {
    pub predictor: Box<dyn Predictor>,
    pub tasks: Vec<Task>,
    /// A checkpoint has none.
    pub calibration: Calibration,
}

fn known(tasks: &[String]) -> Vec<Task> {
    Task::ALL.iter().copied().filter(|task| tasks.iter().any(|name| name == task.name())).collect()
}

impl Subject {
    pub fn checkpoint(path: &Path, hardware: Hardware) -> Result<Self> {
        let Checkpoint { header, weights, .. } = Checkpoint::load(path)?;
        let model =
            Model::new(header.description.architecture, Arc::new(header.vocabulary), &weights, hardware)?;
        Ok(Self {
            predictor: Box::new(model),
            tasks: known(&header.description.tasks),
            calibration: Calibration::new(),
        })
    }

    pub fn bundle(bundle: Bundle) -> Result<Self> {
        let (tasks, calibration) =
            (known(&bundle.manifest.description.tasks), bundle.manifest.calibration.clone());
        let engine = Engine::start(&Runtime::load(None)?, &[bundle], Settings::default(), Metrics::new()?)?;
        Ok(Self { predictor: Box::new(engine), tasks, calibration })
    }

    pub fn server(url: &str) -> Result<Self> {
        let client = Client::new(url, Duration::from_secs(600));
        let model = client.models()?.models.into_iter().next().context("the server has no model")?;
        let rules = model
            .rules
            .into_iter()
            .map(|rule| (rule.name, RuleCalibration { threshold: rule.threshold, default: rule.default }));
        Ok(Self { predictor: Box::new(client), tasks: known(&model.tasks), calibration: rules.collect() })
    }

    /// The task that a server would review with.
    pub fn review_task(&self) -> Result<Task> {
        Task::reviewing(&self.tasks).context("the model has no task that proposes repairs")
    }
}
