//! The recipe for training the infilling model.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tocopo_models::network::infiller::InfillerShape;
use tocopo_storage::text;

use crate::recipe::{OptimizerSettings, RecipeOverride, TrainingSchedule};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InfillerRecipe {
    #[serde(rename = "format")]
    _format: u32,
    pub name: String,
    pub licence: String,
    pub seed: u64,
    pub shape: InfillerShape,
    /// How many pieces the tokenizer learns.
    pub pieces: usize,
    pub context: usize,
    pub rope_base: f32,
    pub objectives: ObjectiveWeights,
    /// A step has `batches` of `rows` of `context` tokens.
    pub batches: NonZeroUsize,
    pub rows: NonZeroUsize,
    pub schedule: TrainingSchedule,
    pub optimizer: OptimizerSettings,
    pub checkpoint_every: NonZeroU64,
    #[serde(skip)]
    pub text: String,
}

/// The weight of each objective, which decides how often a document is laid out for it.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ObjectiveWeights {
    pub left_to_right: f64,
    pub causal_masking: f64,
    pub psm: f64,
    pub spm: f64,
    /// What the loss of an infilled token is multiplied by.
    pub span_loss: f32,
}

impl InfillerRecipe {
    pub fn load(path: &Path, settings: &[RecipeOverride]) -> Result<Self> {
        let load = || {
            let mut table: toml::Table = text::read_to_string(path)?.parse()?;
            settings
                .iter()
                .try_for_each(|setting| setting.apply(&mut table))?;
            let text = table.to_string();
            let recipe = Self {
                text: text.clone(),
                ..crate::parse_toml(&text, FORMAT)?
            };
            recipe.shape.check().map_err(anyhow::Error::msg)?;
            ensure!(
                (32..=1 << 16).contains(&recipe.context),
                "`context` must be from 32 to 65,536"
            );
            ensure!(recipe.rope_base > 1.0, "`rope_base` must be above 1");
            Ok(recipe)
        };
        load().with_context(|| format!("cannot use the recipe {}", path.display()))
    }
}
