//! Trains the small infilling model.

mod batches;
mod documents;
mod recipe;

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use tocopo_models::checkpoint::Checkpoint;
use tocopo_models::infiller::tokenizer::{PIECE_BYTES, Tokenizer, words};
use tocopo_models::infiller::{self, InfillerBundle, InfillerDescription, InfillerHeader, PositionCursor};
use tocopo_models::{Array, Weights};
use tocopo_storage::text;

use self::batches::DocumentPacker;
pub use self::recipe::InfillerRecipe;
use crate::corpus::{self, Split};
use crate::torch::{Hardware, Optimizer, Parameters, to_array};
use crate::training::{LAST, lock_run_folder};

const TEXTS_FORMAT: u32 = 1;

/// How many texts the tokenizer is learned from, and how many batches a validation takes.
const TOKENIZER_TEXTS: usize = 20_000;
const VALIDATION_BATCHES: u64 = 16;

const PROBE: &str = "<|endoftext|>def area(width, height):\n<|mask:0|>\n<|mask:0|>    return width *";

pub struct InfillerRun<'a> {
    pub recipe: &'a InfillerRecipe,
    pub corpus: &'a Path,
    /// Texts to train on in place of the corpus, which still gives the validation.
    pub texts: Option<&'a Path>,
    pub folder: &'a Path,
    pub from: Option<&'a Path>,
    pub hardware: Hardware,
}

impl InfillerRun<'_> {
    /// Trains to the end of the recipe, from the folder's checkpoint if it has one.
    pub fn train(&self) -> Result<()> {
        let Self {
            recipe,
            folder,
            hardware,
            ..
        } = *self;
        let _lock = lock_run_folder(folder)?;
        let texts = self.texts()?;
        let held_out = self.functions(Split::Validation)?;
        let (mut model, weights, moments) = self.start(&texts)?;
        let parameters = Parameters::new(model.network().parameters(), &weights, hardware)?;
        let mut optimizer = Optimizer::new(&parameters, recipe.optimizer);
        let packer = DocumentPacker::new(recipe)?;
        packer.check_texts(&model.tokenizer, &texts, "training")?;
        packer.check_texts(&model.tokenizer, &held_out, "validation")?;
        moments.map_or(Ok(()), |moments| optimizer.restore(&moments, hardware))?;
        let first = model.steps;
        let steps = recipe.schedule.steps.get();
        let start = Instant::now();
        eprintln!(
            "training {} parameters on {} texts, on {hardware}, from step {first}",
            parameters.count(),
            texts.len()
        );

        for step in first..steps {
            let learn = |(own, slot): (Parameters, u64)| {
                let (loss, _) = packer.loss(
                    &model,
                    &own,
                    &texts,
                    &mut crate::rng("rows", &[recipe.seed, step, slot]),
                );
                ensure!(
                    loss.double_value(&[]).is_finite(),
                    "the loss is not finite at step {step}; lower the rates"
                );
                Ok(own.gradients(loss))
            };
            let shares =
                Vec::from_iter((0..recipe.batches.get() as u64).map(|slot| (parameters.share(), slot)));
            let gradients = shares
                .into_par_iter()
                .with_max_len(1)
                .map(learn)
                .collect::<Result<_>>()?;
            optimizer.step(gradients, step, recipe.schedule.rate(step));
            model.steps = step + 1;
            if model.steps % recipe.checkpoint_every == 0 || model.steps == steps {
                let [context, spans] = validate(&packer, &model, &parameters, &held_out)
                    .map(|loss| loss.map_or("none".into(), |loss| format!("{loss:.3}")));
                let elapsed_minutes = start.elapsed().as_secs_f64() / 60.0;
                let minutes = elapsed_minutes * (steps - model.steps) as f64 / (model.steps - first) as f64;
                eprintln!(
                    "step {}/{steps}, {minutes:.0} min left; validation loss for a token: {context}, and infilled {spans}",
                    model.steps
                );
                checkpoint(&model, &parameters, &optimizer)?.save(&folder.join(LAST))?;
            }
        }
        Ok(())
    }

    fn functions(&self, split: Split) -> Result<Vec<String>> {
        Ok(corpus::load(self.corpus, split)?
            .par_iter()
            .map(|record| tocopo_python::top_level(&record.source))
            .collect())
    }

    fn texts(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct TextRecord {
            format: u32,
            text: String,
        }
        let Some(path) = self.texts else {
            return self.functions(Split::Train);
        };
        let lines: Vec<TextRecord> = text::read_json_lines(path)?;
        let newest = lines
            .iter()
            .map(|line| line.format)
            .max()
            .with_context(|| format!("{} has no text", path.display()))?;
        ensure!(
            newest <= TEXTS_FORMAT,
            "{} has format {newest}, and this release reads formats up to {TEXTS_FORMAT}",
            path.display()
        );
        Ok(lines.into_iter().map(|line| line.text).collect())
    }

    /// The model with its weights, and the optimizer's state if the run resumes.
    fn start(&self, texts: &[String]) -> Result<(InfillerDescription, Weights, Option<Weights>)> {
        let InfillerRecipe {
            name,
            licence,
            shape,
            context,
            rope_base,
            text,
            seed,
            ..
        } = self.recipe.clone();
        let describe = |tokenizer, steps| InfillerDescription {
            name,
            licence,
            shape,
            context,
            rope_base,
            recipe: text,
            steps,
            tokenizer,
        };
        let check = |stored: &InfillerDescription| {
            ensure!(
                stored.shape == shape,
                "the model has {:?}, and the recipe has {shape:?}",
                stored.shape
            );
            Ok(())
        };
        let last = self.folder.join(LAST);
        if last.exists() {
            let Checkpoint {
                header: InfillerHeader { description, .. },
                weights,
                optimizer,
            } = Checkpoint::load(&last)?;
            check(&description)?;
            Ok((
                describe(description.tokenizer, description.steps),
                weights,
                Some(optimizer),
            ))
        } else if let Some(folder) = self.from {
            let bundle = InfillerBundle::load(folder)?;
            check(&bundle.description)?;
            let weights = tocopo_export::infiller::weights(&bundle)?;
            Ok((describe(bundle.description.tokenizer, 0), weights, None))
        } else {
            let model = describe(learn_tokenizer(texts, self.recipe.pieces)?, 0);
            let weights = Parameters::initial_weights(model.network().parameters(), seed);
            Ok((model, weights, None))
        }
    }
}

fn learn_tokenizer(texts: &[String], limit: usize) -> Result<Tokenizer> {
    let mut counts = FxHashMap::default();
    let sample = texts.iter().step_by(texts.len().div_ceil(TOKENIZER_TEXTS).max(1));
    sample
        .flat_map(|text| words(text))
        .filter(|word| word.is_ascii())
        .for_each(|word| *counts.entry(word).or_default() += 1);
    counts.retain(|_, count| *count > 1);
    let pieces = crate::pieces::learn(counts, limit, PIECE_BYTES)?;
    Ok(Vec::from_iter(pieces.into_iter().filter(|piece| piece.len() > 1)).into())
}

/// The mean loss of a token of context, and of an infilled one. A kind that never occurs has none, as
/// when the only objective is left to right.
fn validate(
    packer: &DocumentPacker,
    model: &InfillerDescription,
    parameters: &Parameters,
    texts: &[String],
) -> [Option<f64>; 2] {
    let shares = Vec::from_iter((0..VALIDATION_BATCHES).map(|number| (parameters.share(), number)));
    let sums = |(own, number): (Parameters, u64)| {
        tch::no_grad(|| {
            packer
                .loss(model, &own, texts, &mut crate::rng("validation", &[number]))
                .1
        })
    };
    let sums: Vec<_> = shares.into_par_iter().map(sums).collect();
    [0, 1].map(|role| {
        let loss: f64 = sums.iter().map(|sum| sum[role][0]).sum();
        let tokens: f64 = sums.iter().map(|sum| sum[role][1]).sum();
        (tokens > 0.0).then(|| loss / tokens)
    })
}

fn checkpoint(
    model: &InfillerDescription,
    parameters: &Parameters,
    optimizer: &Optimizer,
) -> Result<Checkpoint<InfillerHeader>> {
    let tokens = model.tokenizer.encode_prompt(PROBE);
    let ids = Array {
        shape: vec![1, tokens.len()],
        data: tokens.iter().map(|&token| token.into()).collect(),
    };
    let (logits, _) = model.network().run(
        &mut parameters
            .as_exported()
            .ops(&model.shape.feed(ids, PositionCursor::default(), model.rope_base)),
        &[],
    );
    let probe = (tokens, to_array(&logits.select(1, -1))?.data);
    let header = InfillerHeader {
        format: infiller::FORMAT,
        description: model.clone(),
        probe,
    };
    Ok(Checkpoint {
        header,
        weights: parameters.weights()?,
        optimizer: optimizer.state()?,
    })
}
