//! Which model answers a task.

use std::collections::BTreeMap;
use std::sync::Arc;

use tocopo_api::{Error, ErrorCode};
use tocopo_inference::Model;
use tocopo_manifest::Manifest;
use tocopo_models::bundle::Bundle;
use tocopo_rules::Task;

use super::Service;

/// For some tasks, the model that answers when a request names none, as `NAME` or `NAME@VERSION`.
#[derive(Clone, Debug, Default)]
pub struct Routes(pub BTreeMap<String, String>);

#[derive(Debug, thiserror::Error)]
#[error("{task:?} is routed to {model:?}, and no model of that name has that task")]
pub struct BrokenRoute {
    task: String,
    model: String,
}

impl Routes {
    pub fn check(&self, bundles: &[Bundle]) -> Result<(), BrokenRoute> {
        let leads_nowhere = |(task, model): &(&String, &String)| {
            !bundles.iter().map(|bundle| &bundle.manifest).any(
                |manifest @ Manifest { description, .. }| {
                    [
                        description.name.clone(),
                        format!("{}@{}", description.name, manifest.version()),
                    ]
                    .contains(model)
                        && (description.tasks.contains(task) || description.graph_tasks.contains_key(*task))
                },
            )
        };
        let broken = self.0.iter().find(leads_nowhere);
        broken.map_or(Ok(()), |(task, model)| {
            Err(BrokenRoute {
                task: task.clone(),
                model: model.clone(),
            })
        })
    }
}

impl Service {
    /// The model called `name`, or else the one that `task` is routed to, or else the first that has it.
    pub(super) fn model_for(&self, name: Option<&str>, task: &str) -> Result<Arc<Model>, Error> {
        let has_task = |model: &Arc<Model>| model.has_task(task);
        let name = name.or(self.routes.0.get(task).map(String::as_str));
        self.named(name)?.into_iter().find(has_task).ok_or_else(|| {
            let models = self.engine.models();
            if Task::from_name(task).is_ok() || models.iter().any(has_task) {
                return untrained(name, task);
            }
            let on_graphs = models
                .iter()
                .flat_map(|model| model.manifest.description.graph_tasks.keys());
            let known = Task::ALL
                .iter()
                .map(|task| task.name() as &str)
                .chain(on_graphs.map(String::as_str));
            let known = Vec::from_iter(known).join(", ");
            ErrorCode::UnknownTask.error(format!("there is no task {task:?}; the tasks are {known}"))
        })
    }

    /// The model that reviews, with its widest task for that. Without a `name`, it is the one that `review` or
    /// `repair` is routed to, or else the first that can.
    pub(super) fn reviewer(&self, name: Option<&str>) -> Result<(Arc<Model>, Task), Error> {
        let route = |task: Task| self.routes.0.get(task.name()).map(String::as_str);
        let name = name.or(route(Task::Review)).or(route(Task::Repair));
        let widest = |model: &Arc<Model>| Task::reviewing(&model.manifest.description.tasks);
        let task = self.named(name)?.iter().find_map(widest);
        let task = task.ok_or_else(|| untrained(name, Task::Repair.name()))?;
        Ok((self.model_for(name, task.name())?, task))
    }

    /// The models that answer to `name`, or all of them. There is at least one.
    pub(super) fn named(&self, name: Option<&str>) -> Result<Vec<Arc<Model>>, Error> {
        let models = self.engine.models();
        let named = models
            .iter()
            .filter(|model| name.is_none_or(|name| model.answers_to(name)));
        let named = Vec::from_iter(named.cloned());
        if named.is_empty() {
            let loaded = Vec::from_iter(
                models
                    .iter()
                    .map(|model| format!("{}@{}", model.name(), model.version)),
            );
            let message = format!(
                "there is no model {:?}; loaded: {}",
                name.unwrap_or_default(),
                loaded.join(", ")
            );
            return Err(ErrorCode::UnknownModel.error(message));
        }
        Ok(named)
    }
}

fn untrained(model: Option<&str>, task: &str) -> Error {
    let which = model.map_or("no loaded model was".into(), |name| {
        format!("the model {name:?} was not")
    });
    ErrorCode::UnsupportedTask.error(format!("{which} trained for `{task}`"))
}
