//! The prior: bugs are rare, and rarer in short functions, while the network learned them at even odds.

use tocopo_manifest::{Manifest, Prior};
use tocopo_rules::{Answer, Task};

/// Keeps a plain bug in a tiny function above the thresholds.
const LEAST_ODDS: f32 = 0.02;

/// A bundle's prior holds for the task that it reviews with, and for `repair`, which differs only in its rules.
pub fn for_task(manifest: &Manifest, task: Task) -> Option<Prior> {
    let reviews = Task::reviewing(&manifest.description.tasks) == Some(task);
    manifest.prior.filter(|_| reviews || task == Task::Repair)
}

/// What the prior multiplies the confidence of each of a raw answer's repairs by, by Bayes' rule.
pub fn scale(prior: Option<Prior>, answer: &Answer) -> f32 {
    let Some(Prior { nodes, exponent }) = prior else {
        return 1.0;
    };
    let odds = (answer.nodes as f32 / nodes)
        .powf(exponent)
        .clamp(LEAST_ODDS, 1.0);
    let no_bug = answer.no_bug();
    odds / (no_bug + (1.0 - no_bug) * odds)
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
