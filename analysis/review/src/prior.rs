//! The prior: bugs are rare, and rarer in short functions, while the network learned them at even odds.

use tocopo_manifest::{Manifest, Prior};
use tocopo_rules::{Answer, Task};

/// A bundle's prior holds for the task that it reviews with, and for `repair`, which differs only in its rules.
pub fn for_task(manifest: &Manifest, task: Task) -> Option<Prior> {
    let reviews = Task::reviewing(&manifest.description.tasks) == Some(task);
    manifest.prior.filter(|_| reviews || task == Task::Repair)
}

/// What the prior multiplies the confidence of each of a raw answer's repairs by.
pub fn scale(prior: Option<Prior>, answer: &Answer) -> f32 {
    prior.map_or(1.0, |prior| prior.scale(answer.nodes, answer.no_bug()))
}

/// Rescales a raw answer's repairs. The label keeps its even odds.
pub fn apply(prior: Option<Prior>, mut answer: Answer) -> Answer {
    let scale = scale(prior, &answer);
    answer
        .repairs
        .iter_mut()
        .flatten()
        .for_each(|repair| repair.confidence *= scale);
    answer
}
