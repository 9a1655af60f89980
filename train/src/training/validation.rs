//! Scores a run on held-out data, and keeps its best checkpoints.

use std::collections::BTreeMap;

use anyhow::Result;
use tocopo_datasets::Split;

use super::data::TrainingData;
use super::history::{self, Quantity};
use super::state::TrainingState;
use super::{BEST, TrainingRun};
use crate::eval::{EvaluationSet, Predictor, graphs};
use crate::recipe::{Criterion, Recipe};

pub struct Validator<'a> {
    recipe: &'a Recipe,
    data: &'a TrainingData<'a>,
    eval_sets: Vec<EvaluationSet>,
}

impl<'a> Validator<'a> {
    pub fn new(recipe: &'a Recipe, data: &'a TrainingData) -> Result<Self> {
        let eval_set =
            |(task, _)| EvaluationSet::draw(task, &data.validation, recipe.validation.examples.get());
        Ok(Self {
            recipe,
            data,
            eval_sets: recipe
                .python_tasks()
                .into_iter()
                .map(eval_set)
                .collect::<Result<_>>()?,
        })
    }

    fn scores(&self, predictor: &dyn Predictor) -> Result<BTreeMap<&'a str, f64>> {
        let mut scores = BTreeMap::new();
        for eval_set in &self.eval_sets {
            scores.insert(
                eval_set.task.name(),
                eval_set.headline(&predictor.predict(eval_set.task, &eval_set.samples)?),
            );
        }
        for set in &self.data.sets {
            let count = self.recipe.validation.examples.get();
            let pairs = graphs::predict(
                predictor,
                set.name,
                set.task,
                &set.dataset,
                Split::Validation,
                count,
            )?;
            let score = match self.recipe.validation.by {
                Criterion::Metric => set.dataset.metric().headline(&pairs),
                Criterion::SequenceAccuracy => tocopo_metrics::sequence_accuracy(&pairs),
            };
            scores.insert(set.name, score);
        }
        Ok(scores)
    }

    /// The run's score is the mean of the tasks', weighted as in the recipe.
    pub fn validate(&self, run: &TrainingRun, state: &mut TrainingState) -> Result<()> {
        let scores = self.scores(&state.model)?;
        let tasks = &self.recipe.tasks;
        let mean = scores
            .iter()
            .map(|(&task, score)| tasks[task].weight * score)
            .sum::<f64>()
            / tasks.values().map(|plan| plan.weight).sum::<f64>();
        let parts = Vec::from_iter(scores.iter().map(|(task, score)| format!("{task} {score:.3}")));
        eprintln!(
            "validation at step {}: {mean:.3}; {}",
            state.step,
            parts.join(", ")
        );
        history::append(run.folder, state.step, Quantity::Validation, &scores)?;

        let mut improved = Vec::new();
        if state.best_score.is_none_or(|best| mean >= best) {
            state.best_score = Some(mean);
            improved.push(BEST.into());
        }
        for (task, score) in scores
            .into_iter()
            .filter(|_| self.recipe.validation.best_for_each_task)
        {
            if state.best_task_scores.get(task).is_none_or(|&best| score >= best) {
                state.best_task_scores.insert(task.into(), score);
                improved.push(format!("best-{task}.safetensors"));
            }
        }
        let checkpoint = state.checkpoint(self.recipe, self.data)?;
        Ok(improved
            .iter()
            .try_for_each(|name| checkpoint.save(&run.folder.join(name)))?)
    }
}
