//! The training loop.

mod curriculum;
mod loss;
mod optimizer;
mod progress;
mod state;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tch::Tensor;
use tocopo_tasks::Task;

use self::curriculum::Curriculum;
use self::loss::Prepared;
use self::progress::{Progress, Work};
use self::state::State;
use crate::corpus::{self, Split};
use crate::eval::{self, Suite};
use crate::fixes::Fix;
use crate::recipe::Recipe;
use crate::torch::{Hardware, Model};

/// The checkpoint that a run resumes from.
pub const LAST: &str = "last.safetensors";
/// The checkpoint that scored best on validation.
pub const BEST: &str = "best.safetensors";

pub struct Run<'a> {
    pub recipe: &'a Recipe,
    pub corpus: &'a Path,
    /// Real fixes, if the recipe trains on any.
    pub fixes: &'a [Fix],
    pub folder: &'a Path,
    /// A bundle whose weights and vocabulary a new run starts from.
    pub from: Option<&'a Path>,
    pub hardware: Hardware,
}

impl Run<'_> {
    /// Trains to the end of the recipe, from the folder's last checkpoint if it has one.
    pub fn train(&self) -> Result<()> {
        let Self { recipe, folder, .. } = *self;
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let lock = std::fs::File::create(folder.join("lock"))?;
        lock.try_lock().ok().with_context(|| format!("another run is training in {}", folder.display()))?;

        let records = corpus::load(self.corpus, Split::Train)?;
        let curriculum = Curriculum::new(recipe, &records, self.fixes)?;
        let held_out = corpus::load(self.corpus, Split::Validation)?;
        let suite = |(task, _)| Suite::draw(task, &held_out, recipe.validation.examples.get());
        let suites = recipe.tasks().into_iter().map(suite).collect::<Result<Vec<_>>>()?;
        let mut state = State::open(self, &curriculum)?;
        let size: usize = state.model.tensors.values().map(Tensor::numel).sum();
        eprintln!(
            "training {size} parameters on {} functions, on {}, from step {}",
            records.len(),
            self.hardware,
            state.step
        );

        let steps = recipe.schedule.steps.get();
        let mut progress = Progress::new(state.step, steps);
        while state.step < steps {
            let models: Vec<Model> =
                (0..recipe.batches.per_step.get()).map(|_| state.model.share()).collect();
            let step = state.step;
            let learn = |(slot, model): (usize, Model)| learn(&model, &curriculum, step, slot);
            let mut batches = Vec::new();
            for (task, work, gradients) in
                models.into_par_iter().enumerate().with_max_len(1).map(learn).collect::<Vec<_>>()
            {
                ensure!(
                    work.loss.is_finite(),
                    "the loss of `{}` is {} at step {step}; lower the rates",
                    task.name(),
                    work.loss
                );
                progress.record(task, work);
                batches.push(gradients);
            }
            state.optimizer.step(batches, step, recipe.schedule.rate(step));
            state.step += 1;
            progress.report(state.step);

            let is_due = |every: std::num::NonZeroU64| (step + 1) % every == 0 || step + 1 == steps;
            if is_due(recipe.validation.every) {
                let score = validate(&state, recipe, &suites)?;
                if state.best_score.is_none_or(|best| score >= best) {
                    state.best_score = Some(score);
                    state.save(recipe, &folder.join(BEST))?;
                }
            }
            if is_due(recipe.validation.checkpoint_every) {
                state.save(recipe, &folder.join(LAST))?;
            }
        }
        println!("the best checkpoint is {}", folder.join(BEST).display());
        Ok(())
    }
}

/// The gradients of one batch, in the order of the model's tensors. None, if it has no usable lesson.
fn learn(model: &Model, curriculum: &Curriculum, step: u64, slot: usize) -> (Task, Work, Vec<Tensor>) {
    let batch = curriculum.batch(step, slot);
    let prepared: Vec<Prepared> = batch
        .lessons
        .iter()
        .flatten()
        .filter_map(|lesson| Prepared::new(lesson, &model.vocabulary))
        .collect();
    let nodes = prepared.iter().map(Prepared::nodes).sum();
    let work =
        Work { loss: 0.0, examples: prepared.len(), nodes, dropped: batch.lessons.len() - prepared.len() };
    if prepared.is_empty() {
        return (batch.task, work, Vec::new());
    }
    let loss = loss::loss(model, &prepared);
    let tensors: Vec<&Tensor> = model.tensors.values().collect();
    let gradients = Tensor::run_backward(&[&loss * batch.loss_weight], &tensors, false, false);
    (batch.task, Work { loss: loss.double_value(&[]), ..work }, gradients)
}

/// The mean of the tasks' metrics, weighted as in the recipe.
fn validate(state: &State, recipe: &Recipe, suites: &[Suite]) -> Result<f64> {
    let (mut sum, mut weights, mut parts) = (0.0, 0.0, Vec::new());
    for (suite, (task, share)) in suites.iter().zip(recipe.tasks()) {
        let value = suite.headline(&eval::Predictor::predict(&state.model, task, &suite.exercises)?);
        (sum, weights) = (sum + share.weight * value, weights + share.weight);
        parts.push(format!("{} {:.1}", task.name(), 100.0 * value));
    }
    eprintln!("validation at step {}: {:.1}; {}", state.step, 100.0 * sum / weights, parts.join(", "));
    Ok(sum / weights)
}
