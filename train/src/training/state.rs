//! What a run carries from step to step, and how that is saved in a checkpoint and restored.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tocopo_graph::Graph;
use tocopo_manifest::{Description, GraphSchema, Prior};
use tocopo_models::bundle::Bundle;
use tocopo_models::checkpoint::{self, Checkpoint, GraphModelHeader};
use tocopo_models::probe::{self, Probe};
use tocopo_models::{Vocabulary, Weights};

use super::data::{IndexedDataset, TrainingData};
use super::sampler::BatchSampler;
use super::{LAST, TrainingRun};
use crate::recipe::Recipe;
use crate::torch::{Optimizer, TorchModel};

/// These have different lengths, so that the probe's batch has padding.
const PROBE_SOURCES: [&str; 3] = [
    "def area(width, height):\n    return width * height",
    "def clamp(values, low, high):\n    kept = []\n    for value in values:\n        if low <= value < high:\n            \
     kept.append(scale(value, high - low))\n    return kept",
    "def close(self):\n    pass",
];

pub struct TrainingState {
    pub model: TorchModel,
    pub optimizer: Optimizer,
    /// How many steps have been taken.
    pub step: u64,
    pub best_score: Option<f64>,
    pub best_task_scores: BTreeMap<String, f64>,
    prior: Option<Prior>,
}

impl TrainingState {
    fn start(run: &TrainingRun, vocabulary: Vocabulary, weights: &Weights) -> Result<Self> {
        let theirs = vocabulary.mechanisms();
        let ours = run.recipe.decoder;
        ensure!(
            theirs == ours,
            "the model's decoder has {theirs:?}, and the recipe's has {ours:?}"
        );
        super::vocabulary::check(&vocabulary, run.recipe)?;
        let model = TorchModel::new(
            run.recipe.architecture,
            Arc::new(vocabulary),
            weights,
            run.hardware,
        )?;
        Ok(Self {
            optimizer: Optimizer::new(&model.parameters, run.recipe.optimizer),
            model,
            step: 0,
            best_score: None,
            best_task_scores: BTreeMap::new(),
            prior: None,
        })
    }

    pub fn from_bundle(run: &TrainingRun, folder: &Path, sampler: &BatchSampler) -> Result<Self> {
        let mut bundle = Bundle::load(folder)?;
        check_continues(&bundle.manifest.description, run.recipe)
            .with_context(|| format!("cannot start from {}", folder.display()))?;
        let mut weights = tocopo_export::weights(&bundle)?;
        super::vocabulary::grow(&mut bundle.vocabulary, &mut weights, sampler)?;
        Ok(Self {
            prior: bundle.manifest.prior,
            ..Self::start(run, bundle.vocabulary, &weights)?
        })
    }

    pub fn open(run: &TrainingRun, sampler: &BatchSampler) -> Result<Self> {
        let recipe = run.recipe;
        let last = run.folder.join(LAST);
        if last.exists() {
            let Checkpoint {
                header,
                weights,
                optimizer,
            } = <Checkpoint>::load(&last)?;
            check_continues(&header.description, recipe)
                .with_context(|| format!("cannot resume from {}", last.display()))?;
            if header.description.recipe != recipe.text {
                eprintln!("the recipe has changed since the checkpoint; going on with the new one");
            }
            let mut state = Self {
                step: header.description.steps,
                best_score: header.best_score,
                best_task_scores: header.best_task_scores,
                prior: header.prior,
                ..Self::start(run, header.vocabulary, &weights)?
            };
            state.optimizer.restore(&optimizer, run.hardware)?;
            Ok(state)
        } else if let Some(folder) = run.from {
            Self::from_bundle(run, folder, sampler)
        } else {
            let vocabulary = super::vocabulary::build(sampler)?;
            let weights = TorchModel::initial_weights(recipe.architecture, &vocabulary, recipe.seed);
            Self::start(run, vocabulary, &weights)
        }
    }

    pub fn checkpoint(&self, recipe: &Recipe, data: &TrainingData) -> Result<Checkpoint> {
        let vocabulary = Vocabulary::clone(&self.model.vocabulary);
        let description = Description {
            name: recipe.name.clone(),
            licence: recipe.licence.clone(),
            tasks: recipe
                .python_tasks()
                .iter()
                .map(|(task, _)| task.name().into())
                .collect(),
            rules: recipe
                .reviewing_task()
                .rules()
                .iter()
                .map(|rule| rule.name().into())
                .collect(),
            graph_tasks: data.sets.iter().map(|set| (set.name.into(), set.task)).collect(),
            architecture: recipe.architecture,
            graph: GraphSchema {
                schema: tocopo_python::SCHEMA,
                grammar: tocopo_python::GRAMMAR.into(),
                features: vocabulary.features(),
                edge_types: vocabulary.edge_types(),
            },
            recipe: recipe.text.clone(),
            steps: self.step,
        };
        let graph = |source| Ok(tocopo_python::Function::parse(source)?.graph());
        let first = |set: &IndexedDataset| Ok(set.training_example(set.locations[0].1)?.example.graph);
        let graphs = PROBE_SOURCES
            .into_iter()
            .map(graph)
            .chain(data.sets.iter().map(first));
        let graphs = graphs.collect::<Result<Vec<Graph>>>()?;
        let probe = Probe {
            logits: probe::logits(&mut self.model.as_exported(), &graphs)?,
            graphs,
        };
        let header = GraphModelHeader {
            format: checkpoint::FORMAT,
            description,
            vocabulary,
            probe,
            best_score: self.best_score,
            best_task_scores: self.best_task_scores.clone(),
            prior: self.prior,
        };
        Ok(Checkpoint {
            header,
            weights: self.model.parameters.weights()?,
            optimizer: self.optimizer.state()?,
        })
    }
}

fn check_continues(stored: &Description, recipe: &Recipe) -> Result<()> {
    ensure!(
        stored.architecture == recipe.architecture,
        "it has {:?}, and the recipe has {:?}",
        stored.architecture,
        recipe.architecture
    );
    ensure!(
        stored.graph.schema == tocopo_python::SCHEMA,
        "it was trained on graph schema {}, not {}",
        stored.graph.schema,
        tocopo_python::SCHEMA
    );
    Ok(())
}
