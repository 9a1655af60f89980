//! What a run learns from: the corpus, real fixes, and data sets on disk.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tocopo_datasets::{Dataset, RecordLocation, Split, StoredExample};
use tocopo_graph::{Element, Example, GraphTask, TrainingExample};
use tocopo_models::Vocabulary;

use super::loss::EncodedExample;
use crate::corpus::{self, CorpusFunction};
use crate::recipe::{Recipe, TaskPlan};

pub struct TrainingData<'a> {
    /// Empty if the recipe has no Python task.
    pub train: Vec<CorpusFunction>,
    pub validation: Vec<CorpusFunction>,
    pub sets: Vec<IndexedDataset<'a>>,
}

/// A data set on disk. Only the locations of its training examples are kept in memory.
pub struct IndexedDataset<'a> {
    pub name: &'a str,
    pub plan: &'a TaskPlan,
    pub dataset: Dataset,
    pub task: GraphTask,
    /// The number of nodes and the location of each example that is within the task's limits.
    pub locations: Vec<(usize, RecordLocation)>,
    /// How many examples are over each limit, by what the limit counts.
    too_large: BTreeMap<&'static str, usize>,
    max_output: usize,
}

impl<'a> TrainingData<'a> {
    pub fn load(recipe: &'a Recipe, corpus: &Path) -> Result<Self> {
        let load = |split| {
            if recipe.python_tasks().is_empty() {
                Ok(Vec::new())
            } else {
                corpus::load(corpus, split)
            }
        };
        let sets = recipe.tasks.iter().filter_map(|(name, plan)| {
            let set = IndexedDataset::open(name, plan, plan.data.as_ref()?, recipe.architecture.max_output);
            Some(set.with_context(|| format!("cannot use the data of {name:?}")))
        });
        Ok(Self {
            sets: sets.collect::<Result<_>>()?,
            train: load(Split::Train)?,
            validation: load(Split::Validation)?,
        })
    }
}

impl<'a> IndexedDataset<'a> {
    fn open(name: &'a str, plan: &'a TaskPlan, folder: &Path, max_output: usize) -> Result<Self> {
        let dataset = Dataset::open(folder)?;
        let mut task = GraphTask {
            max_nodes: plan.max_nodes(),
            ..GraphTask::default()
        };
        let mut locations = Vec::new();
        let mut too_large = BTreeMap::new();
        for stored in dataset.examples(Split::Train)? {
            let StoredExample { example, location } = stored?;
            task.tokens |= example
                .output
                .iter()
                .any(|element| matches!(element, Element::Token(_)));
            task.pointers |= example
                .output
                .iter()
                .any(|element| matches!(element, Element::Pointer(_)));
            match task.check(&example.graph) {
                Ok(()) => locations.push((example.graph.nodes.len(), location)),
                Err(excess) => *too_large.entry(excess.what).or_default() += 1,
            }
        }
        ensure!(
            !locations.is_empty(),
            "it has no training example within the limits, such as {} nodes",
            task.max_nodes
        );
        ensure!(
            dataset.counts(Split::Validation).examples > 0,
            "it has no validation example"
        );
        Ok(Self {
            name,
            plan,
            dataset,
            task,
            locations,
            too_large,
            max_output,
        })
    }

    pub fn training_example(&self, location: RecordLocation) -> Result<TrainingExample> {
        let mut example: Example = self.dataset.fetch(Split::Train, location)?;
        let grammar = Box::new(
            self.task
                .build_input(self.name, &mut example.graph, self.max_output),
        );
        Ok(TrainingExample {
            example,
            grammar,
            dense: None,
        })
    }

    /// Says how many training examples cannot be encoded, and why. It is an error if none can.
    pub fn summarise_unencodable(&self, vocabulary: &Vocabulary) -> Result<String> {
        let cause_of = |&(_, location): &(usize, RecordLocation)| {
            Ok(EncodedExample::new(&self.training_example(location)?, vocabulary, self.max_output).err())
        };
        let mut causes: BTreeMap<String, usize> = self
            .too_large
            .iter()
            .map(|(what, count)| (format!("too many {what}"), *count))
            .collect();
        for cause in self
            .locations
            .par_iter()
            .map(cause_of)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
        {
            *causes.entry(cause.to_string()).or_default() += 1;
        }
        let lost = causes.values().sum::<usize>();
        let all = self.locations.len() + self.too_large.values().sum::<usize>();
        let causes = String::from_iter(
            causes
                .iter()
                .map(|(cause, count)| format!("; {count} with {cause}")),
        );
        let report = format!(
            "{}: {lost} of {all} training examples cannot be encoded{causes}",
            self.name
        );
        ensure!(lost < all, report);
        Ok(report)
    }
}
