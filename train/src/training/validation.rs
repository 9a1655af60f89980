//! Scores a run on held-out data, and keeps its best checkpoints.

use std::collections::BTreeMap;

use anyhow::Result;
use tocopo_datasets::Split;

use super::data::Data;
use super::history::{self, Quantity};
use super::state::State;
use super::{BEST, Run};
use crate::eval::{Predictor, Suite, graphs};
use crate::recipe::{Criterion, Recipe};

pub struct Validator<'a> {
    recipe: &'a Recipe,
    data: &'a Data<'a>,
    suites: Vec<Suite>,
}

impl<'a> Validator<'a> {
    pub fn new(recipe: &'a Recipe, data: &'a Data) -> Result<Self> {
        let suite = |(task, _)| Suite::draw(task, &data.validation, recipe.validation.examples.get());
        Ok(Self {
            recipe,
            data,
            suites: recipe
                .python_tasks()
                .into_iter()
                .map(suite)
                .collect::<Result<_>>()?,
        })
    }

    fn scores(&self, predictor: &dyn Predictor) -> Result<BTreeMap<&'a str, f64>> {
        let mut scores = BTreeMap::new();
        for suite in &self.suites {
            scores.insert(
                suite.task.name(),
                suite.headline(&predictor.predict(suite.task, &suite.samples)?),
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
    pub fn validate(&self, run: &Run, state: &mut State) -> Result<()> {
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
