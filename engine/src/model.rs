//! A loaded model, as callers see it.

use tocopo_models::Vocabulary;
use tocopo_models::bundle::{Bundle, Manifest};
use tocopo_tasks::Task;

use crate::EngineError;

#[derive(Debug)]
pub struct Model {
    pub manifest: Manifest,
    pub version: String,
    /// Those of the bundle's tasks that this release knows.
    pub tasks: Vec<Task>,
    pub(crate) vocabulary: Vocabulary,
    /// Its place among each worker's sessions.
    pub(crate) index: usize,
}

impl Model {
    pub(crate) fn new(index: usize, bundle: &Bundle) -> Result<Self, EngineError> {
        let manifest = bundle.manifest.clone();
        let (name, schema) = (&manifest.description.name, manifest.description.graph.schema);
        if schema != tocopo_graph::SCHEMA {
            let reason = format!(
                "it reads graph schema {schema}, and this release builds schema {}",
                tocopo_graph::SCHEMA
            );
            return Err(EngineError::Model { name: name.clone(), reason });
        }
        let tasks = manifest.description.tasks.iter().filter_map(|task| task.parse().ok()).collect();
        Ok(Self {
            version: manifest.version(),
            manifest,
            tasks,
            vocabulary: bundle.vocabulary.clone(),
            index,
        })
    }

    pub fn name(&self) -> &str {
        &self.manifest.description.name
    }
}
