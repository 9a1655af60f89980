//! What a run learns from: the corpus, real fixes, and data sets on disk.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tocopo_datasets::{Dataset, Place, Split, Stored};
use tocopo_graph::{Element, Example, GraphTask, TrainingExample};
use tocopo_models::Vocabulary;

use super::loss::Prepared;
use crate::corpus::{self, Record};
use crate::recipe::{Recipe, TaskPlan};

pub struct Data<'a> {
    /// Empty if the recipe has no Python task.
    pub train: Vec<Record>,
    pub validation: Vec<Record>,
    pub sets: Vec<IndexedSet<'a>>,
}

/// A data set, of whose training examples only the places are in memory.
pub struct IndexedSet<'a> {
    pub name: &'a str,
    pub plan: &'a TaskPlan,
    pub dataset: Dataset,
    pub task: GraphTask,
    /// Of the examples within the task's limits, each with its number of nodes.
    pub places: Vec<(usize, Place)>,
    /// How many others have too many of each thing.
    too_large: BTreeMap<&'static str, usize>,
    max_output: usize,
}

impl<'a> Data<'a> {
    pub fn load(recipe: &'a Recipe, corpus: &Path) -> Result<Self> {
        let load = |split| {
            if recipe.python_tasks().is_empty() {
                Ok(Vec::new())
            } else {
                corpus::load(corpus, split)
            }
        };
        let sets = recipe.tasks.iter().filter_map(|(name, plan)| {
            let set = IndexedSet::open(name, plan, plan.data.as_ref()?, recipe.architecture.max_output);
            Some(set.with_context(|| format!("cannot use the data of {name:?}")))
        });
        Ok(Self {
            sets: sets.collect::<Result<_>>()?,
            train: load(Split::Train)?,
            validation: load(Split::Validation)?,
        })
    }
}

impl<'a> IndexedSet<'a> {
    fn open(name: &'a str, plan: &'a TaskPlan, folder: &Path, max_output: usize) -> Result<Self> {
        let dataset = Dataset::open(folder)?;
        let mut task = GraphTask {
            max_nodes: plan.max_nodes(),
            ..GraphTask::default()
        };
        let mut places = Vec::new();
        let mut too_large = BTreeMap::new();
        for stored in dataset.examples(Split::Train)? {
            let Stored { example, place } = stored?;
            task.tokens |= example
                .output
                .iter()
                .any(|element| matches!(element, Element::Token(_)));
            task.pointers |= example
                .output
                .iter()
                .any(|element| matches!(element, Element::Pointer(_)));
            match task.check(&example.graph) {
                Ok(()) => places.push((example.graph.nodes.len(), place)),
                Err(excess) => *too_large.entry(excess.what).or_default() += 1,
            }
        }
        ensure!(
            !places.is_empty(),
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
            places,
            too_large,
            max_output,
        })
    }

    pub fn training_example(&self, place: Place) -> Result<TrainingExample> {
        let mut example: Example = self.dataset.fetch(Split::Train, place)?;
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
    pub fn census(&self, vocabulary: &Vocabulary) -> Result<String> {
        let fault = |&(_, place): &(usize, Place)| {
            Ok(Prepared::new(&self.training_example(place)?, vocabulary, self.max_output).err())
        };
        let mut causes: BTreeMap<String, usize> = self
            .too_large
            .iter()
            .map(|(what, count)| (format!("too many {what}"), *count))
            .collect();
        for fault in self
            .places
            .par_iter()
            .map(fault)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
        {
            *causes.entry(fault.to_string()).or_default() += 1;
        }
        let lost = causes.values().sum::<usize>();
        let all = self.places.len() + self.too_large.values().sum::<usize>();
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
