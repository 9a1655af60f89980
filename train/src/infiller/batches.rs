//! Packs documents into rows, and takes their loss.

use anyhow::{Context, Result};
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use tch::{Kind, Reduction, Tensor};
use tocopo_models::Array;
use tocopo_models::infiller::{InfillerDescription, PositionCursor};

use super::documents::{MAX_ADDED_TOKENS, Objective, TokenRole, document, leading_lines};
use super::recipe::InfillerRecipe;
use crate::torch::Parameters;

/// A row counts as full once this many documents have failed to fit in it.
const ATTEMPTS: usize = 4;

pub struct DocumentPacker<'a> {
    recipe: &'a InfillerRecipe,
    objectives: WeightedIndex<f64>,
}

impl<'a> DocumentPacker<'a> {
    pub fn new(recipe: &'a InfillerRecipe) -> Result<Self> {
        let weights = recipe.objectives;
        let objectives = WeightedIndex::new([
            weights.left_to_right,
            weights.causal_masking,
            weights.psm,
            weights.spm,
        ]);
        Ok(Self {
            recipe,
            objectives: objectives.context("cannot mix the objectives")?,
        })
    }

    /// Packs random documents into `context + 1` tokens, and pads what is left.
    fn row(
        &self,
        model: &InfillerDescription,
        texts: &[String],
        rng: &mut ChaCha8Rng,
    ) -> Vec<(u32, TokenRole)> {
        let tokenizer = &model.tokenizer;
        let length = self.recipe.context + 1;
        let mut row = Vec::new();
        let mut misses = 0;
        while let Some(text) = texts.choose(rng).filter(|_| misses < ATTEMPTS) {
            let text = leading_lines(
                tokenizer,
                text,
                (length - row.len()).saturating_sub(MAX_ADDED_TOKENS),
            );
            let objective = [
                Objective::LeftToRight,
                Objective::CausalMasking,
                Objective::Psm,
                Objective::Spm,
            ][self.objectives.sample(rng)];
            match document(tokenizer, text, objective, rng) {
                tokens if text.lines().count() > 1 && row.len() + tokens.len() <= length => {
                    row.extend(tokens);
                }
                _ => misses += 1,
            }
        }
        row.resize(length, (0, TokenRole::Given));
        row
    }

    /// Draws a batch, and gives its weighted loss. For reporting, it also gives the unweighted sum of the
    /// losses and the number of tokens, first for the context and then for the spans.
    pub fn loss(
        &self,
        model: &InfillerDescription,
        parameters: &Parameters,
        texts: &[String],
        rng: &mut ChaCha8Rng,
    ) -> (Tensor, [[f64; 2]; 2]) {
        let rows = Vec::from_iter((0..self.recipe.rows.get()).map(|_| self.row(model, texts, rng)));
        let inputs = rows
            .iter()
            .flat_map(|row| &row[..row.len() - 1])
            .map(|&(token, _)| token.into());
        let inputs = Array {
            shape: vec![rows.len(), self.recipe.context],
            data: inputs.collect(),
        };
        let feed = model
            .shape
            .feed(inputs, PositionCursor::default(), model.rope_base);
        let logits = model
            .network()
            .run(&mut parameters.ops(&feed), &[])
            .0
            .flatten(0, 1);

        let targets = || rows.iter().flat_map(|row| &row[1..]);
        let tokens = parameters.hardware.tensor(&Array::<i64>::vector(
            targets().map(|&(token, _)| token.into()).collect(),
        ));
        let losses = logits.cross_entropy_loss(&tokens, None::<Tensor>, Reduction::None, -1, 0.0);
        let [context, spans] = [TokenRole::Context, TokenRole::Span].map(|wanted| {
            let mask = Array::<f32>::vector(targets().map(|&(_, role)| (role == wanted).into()).collect());
            (
                (&losses * parameters.hardware.tensor(&mask)).sum(Kind::Float),
                mask.data.iter().sum::<f32>(),
            )
        });
        let sums = [&context, &spans].map(|(sum, count)| [sum.double_value(&[]), f64::from(*count)]);
        (
            context.0 + spans.0 * f64::from(self.recipe.objectives.span_loss),
            sums,
        )
    }
}
