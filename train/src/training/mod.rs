//! The training loop.

mod benchmark;
mod curriculum;
mod data;
pub mod history;
mod loss;
mod progress;
mod state;
mod validation;
mod vocabulary;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tocopo_mining::Fix;

use self::curriculum::Curriculum;
use self::data::Data;
use self::history::Quantity;
use self::loss::Prepared;
use self::progress::{Progress, Work};
use self::state::State;
use self::validation::Validator;
use crate::alarms::Alarm;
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
    /// Likewise, false alarms.
    pub alarms: &'a [Alarm],
    pub folder: &'a Path,
    /// A bundle whose weights and vocabulary a new run starts from.
    pub from: Option<&'a Path>,
    pub hardware: Hardware,
}

impl Run<'_> {
    /// Trains to the end of the recipe, from the folder's last checkpoint if it has one. Gives the best
    /// validation score.
    pub fn train(&self) -> Result<f64> {
        let Self { recipe, folder, .. } = *self;
        let _lock = claim(folder)?;

        let data = Data::load(recipe, self.corpus)?;
        let curriculum = Curriculum::new(recipe, &data, self.fixes, self.alarms)?;
        let validator = Validator::new(recipe, &data)?;
        let mut state = State::open(self, &curriculum)?;
        for set in data.sets.iter().filter(|_| state.step == 0) {
            eprintln!("{}", set.census(&state.model.vocabulary)?);
        }
        let size = state.model.parameters.count();
        let examples = data.train.len() + data.sets.iter().map(|set| set.places.len()).sum::<usize>();
        eprintln!(
            "training {size} parameters on {examples} functions and graphs, on {}, from step {}",
            self.hardware, state.step
        );

        let steps = recipe.schedule.steps.get();
        let mut progress = Progress::new(state.step, steps);
        while state.step < steps {
            let models: Vec<Model> = (0..recipe.batches.per_step.get())
                .map(|_| state.model.share())
                .collect();
            let step = state.step;
            let learn = |(slot, model): (usize, Model)| learn(&model, &curriculum, step, slot);
            let mut batches = Vec::new();
            for (task, work, gradients) in models
                .into_par_iter()
                .enumerate()
                .with_max_len(1)
                .map(learn)
                .collect::<Result<Vec<_>>>()?
            {
                ensure!(
                    work.loss.is_finite(),
                    "the loss of `{task}` is {} at step {step}; lower the rates",
                    work.loss
                );
                progress.record(task, work);
                batches.push(gradients);
            }
            state.optimizer.step(batches, step, recipe.schedule.rate(step));
            state.step += 1;
            if let Some(losses) = progress.report(state.step) {
                history::append(folder, state.step, Quantity::Loss, &losses)?;
            }

            let is_due = |every: std::num::NonZeroU64| (step + 1) % every == 0 || step + 1 == steps;
            if is_due(recipe.validation.every) {
                validator.validate(self, &mut state)?;
            }
            if is_due(recipe.validation.checkpoint_every) {
                state.checkpoint(recipe, &data)?.save(&folder.join(LAST))?;
            }
        }
        state
            .best_score
            .context("the run ended before its first validation")
    }
}

/// Creates a run's folder, and keeps other runs out of it while the result lives.
pub(crate) fn claim(folder: &Path) -> Result<std::fs::File> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let lock = std::fs::File::create(folder.join("lock"))?;
    lock.try_lock()
        .ok()
        .with_context(|| format!("another run is training in {}", folder.display()))?;
    Ok(lock)
}

/// The gradients of one batch, in the order of the model's tensors. None, if it has no usable lesson.
fn learn<'a>(
    model: &Model,
    curriculum: &Curriculum<'a>,
    step: u64,
    slot: usize,
) -> Result<(&'a str, Work, Vec<tch::Tensor>)> {
    let batch = curriculum.batch(step, slot)?;
    let max_output = model.network.architecture.max_output;
    let prepare = |lessons: &Vec<_>| {
        lessons
            .iter()
            .filter_map(|lesson| Prepared::new(lesson, &model.vocabulary, max_output).ok())
            .collect()
    };
    let prepared = loss::hardest(model, batch.lessons.iter().map(prepare).collect())?;
    let nodes = prepared.iter().map(Prepared::nodes).sum();
    let work = Work {
        loss: 0.0,
        examples: prepared.len(),
        nodes,
        dropped: batch.lessons.len() - prepared.len(),
    };
    if prepared.is_empty() {
        return Ok((batch.task, work, Vec::new()));
    }
    let (loss, gradients) = loss::gradients(model, &prepared, batch.loss_weight);
    Ok((batch.task, Work { loss, ..work }, gradients))
}
