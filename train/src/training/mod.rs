//! The training loop.

mod benchmark;
mod data;
pub mod history;
mod loss;
mod progress;
mod sampler;
mod state;
mod validation;
mod vocabulary;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tocopo_mining::MinedFix;

use self::data::TrainingData;
use self::history::Quantity;
use self::loss::EncodedExample;
use self::progress::{BatchStats, Progress};
use self::sampler::BatchSampler;
use self::state::TrainingState;
use self::validation::Validator;
use crate::alarms::Alarm;
use crate::recipe::Recipe;
use crate::torch::{Hardware, TorchModel};

/// The checkpoint that a run resumes from.
pub const LAST: &str = "last.safetensors";
/// The checkpoint that scored best on validation.
pub const BEST: &str = "best.safetensors";

pub struct TrainingRun<'a> {
    pub recipe: &'a Recipe,
    pub corpus: &'a Path,
    /// Real fixes, if the recipe trains on any.
    pub fixes: &'a [MinedFix],
    /// False alarms, if the recipe trains on any.
    pub alarms: &'a [Alarm],
    pub folder: &'a Path,
    /// A bundle whose weights and vocabulary a new run starts from.
    pub from: Option<&'a Path>,
    pub hardware: Hardware,
}

impl TrainingRun<'_> {
    /// Trains to the end of the recipe, from the folder's last checkpoint if it has one. Gives the best
    /// validation score.
    pub fn train(&self) -> Result<f64> {
        let Self { recipe, folder, .. } = *self;
        let _lock = lock_run_folder(folder)?;

        let data = TrainingData::load(recipe, self.corpus)?;
        let sampler = BatchSampler::new(recipe, &data, self.fixes, self.alarms)?;
        let validator = Validator::new(recipe, &data)?;
        let mut state = TrainingState::open(self, &sampler)?;
        for set in data.sets.iter().filter(|_| state.step == 0) {
            eprintln!("{}", set.summarise_unencodable(&state.model.vocabulary)?);
        }
        let size = state.model.parameters.count();
        let examples = data.train.len() + data.sets.iter().map(|set| set.locations.len()).sum::<usize>();
        eprintln!(
            "training {size} parameters on {examples} functions and graphs, on {}, from step {}",
            self.hardware, state.step
        );

        let steps = recipe.schedule.steps.get();
        let mut progress = Progress::new(state.step, steps);
        while state.step < steps {
            let models: Vec<TorchModel> = (0..recipe.batches.per_step.get())
                .map(|_| state.model.share())
                .collect();
            let step = state.step;
            let learn = |(slot, model): (usize, TorchModel)| batch_gradients(&model, &sampler, step, slot);
            let mut batches = Vec::new();
            for (task, stats, gradients) in models
                .into_par_iter()
                .enumerate()
                .with_max_len(1)
                .map(learn)
                .collect::<Result<Vec<_>>>()?
            {
                ensure!(
                    stats.loss.is_finite(),
                    "the loss of `{task}` is {} at step {step}; lower the rates",
                    stats.loss
                );
                progress.record(task, stats);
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
pub(crate) fn lock_run_folder(folder: &Path) -> Result<std::fs::File> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let lock = std::fs::File::create(folder.join("lock"))?;
    lock.try_lock()
        .ok()
        .with_context(|| format!("another run is training in {}", folder.display()))?;
    Ok(lock)
}

/// The gradients of one batch, in the order of the model's tensors. The list is empty if the batch
/// has no usable example.
fn batch_gradients<'a>(
    model: &TorchModel,
    sampler: &BatchSampler<'a>,
    step: u64,
    slot: usize,
) -> Result<(&'a str, BatchStats, Vec<tch::Tensor>)> {
    let batch = sampler.batch(step, slot)?;
    let max_output = model.network.architecture.max_output;
    let encode = |examples: &Vec<_>| {
        examples
            .iter()
            .filter_map(|example| EncodedExample::new(example, &model.vocabulary, max_output).ok())
            .collect()
    };
    let encoded = loss::hardest(model, batch.examples.iter().map(encode).collect())?;
    let nodes = encoded.iter().map(EncodedExample::nodes).sum();
    let stats = BatchStats {
        loss: 0.0,
        examples: encoded.len(),
        nodes,
        dropped: batch.examples.len() - encoded.len(),
    };
    if encoded.is_empty() {
        return Ok((batch.task, stats, Vec::new()));
    }
    let (loss, gradients) = loss::gradients(model, &encoded, batch.loss_weight);
    Ok((batch.task, BatchStats { loss, ..stats }, gradients))
}
