//! A loaded model, as callers see it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::Mutex;
use tocopo_graph::Function;
use tocopo_models::bundle::{Bundle, Manifest};
use tocopo_models::{Vocabulary, probe};
use tocopo_tasks::Task;

use crate::{EngineError, Runtime, Sessions, Settings};

/// A model must get through this before it serves.
const TRIAL: &str = "def area(width, height):\n    return width * height";

pub struct Model {
    pub manifest: Manifest,
    pub version: String,
    /// Those of the bundle's Python tasks that this release knows.
    pub tasks: Vec<Task>,
    pub(crate) vocabulary: Vocabulary,
    /// One for each worker.
    pub(crate) sessions: Vec<Mutex<Sessions>>,
}

impl Model {
    pub(crate) fn new(runtime: &Runtime, bundle: &Bundle, settings: &Settings) -> Result<Self, EngineError> {
        let manifest = bundle.manifest.clone();
        let refuse = |reason: String| EngineError::Model { name: manifest.description.name.clone(), reason };
        let (theirs, ours) = (manifest.description.graph.schema, tocopo_graph::SCHEMA);
        if theirs != ours && !manifest.description.tasks.is_empty() {
            return Err(refuse(format!(
                "it reads graph schema {theirs}, and this release builds schema {ours}"
            )));
        }
        let open = |_| {
            let mut sessions =
                Sessions::new(runtime, bundle, settings.device).map_err(|error| error.to_string())?;
            try_out(&mut sessions).map(|()| Mutex::new(sessions))
        };
        Ok(Self {
            sessions: settings.lanes().into_iter().map(open).collect::<Result<_, _>>().map_err(refuse)?,
            version: manifest.version(),
            tasks: manifest.description.tasks.iter().filter_map(|task| task.parse().ok()).collect(),
            vocabulary: bundle.vocabulary.clone(),
            manifest,
        })
    }

    pub fn name(&self) -> &str {
        &self.manifest.description.name
    }

    /// Those that take source, and then those that take graphs.
    pub fn task_names(&self) -> impl Iterator<Item = &str> {
        let on_graphs = self.manifest.description.graph_tasks.keys().map(String::as_str);
        self.tasks.iter().map(|task| task.name() as &str).chain(on_graphs)
    }

    /// Whether `reference` is its name, or `NAME@VERSION`.
    pub fn answers_to(&self, reference: &str) -> bool {
        reference == self.name() || reference.rsplit_once('@') == Some((self.name(), &self.version))
    }
}

fn try_out(sessions: &mut Sessions) -> Result<(), String> {
    let graph = Function::parse(TRIAL).map_err(|error| error.to_string())?.graph();
    match catch_unwind(AssertUnwindSafe(|| probe::logits(sessions, &[graph]))) {
        Ok(Ok(logits)) if logits.iter().flatten().all(|logit| logit.is_finite()) => Ok(()),
        Ok(Ok(_)) => Err("its outputs are not finite numbers".into()),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err("its network does not fit its vocabulary".into()),
    }
}
