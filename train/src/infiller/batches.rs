//! Packs documents into rows, and takes their loss.

use anyhow::{Context, Result, ensure};
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use tch::{Kind, Reduction, Tensor};
use tocopo_models::Array;
use tocopo_models::infiller::tokenizer::Tokenizer;
use tocopo_models::infiller::{InfillerDescription, PositionCursor};

use super::documents::{MAX_ADDED_TOKENS, Objective, TokenRole, document, leading_lines};
use super::recipe::InfillerRecipe;
use crate::torch::Parameters;

/// A row counts as full once this many documents have failed to fit in it.
const ATTEMPTS: usize = 4;
/// A function that is cut to one line has no body to learn from.
const MIN_LINES: usize = 2;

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

    /// Refuses texts of which none fits in a row, and warns if most do not. `purpose` is for the messages.
    pub fn check_texts(&self, tokenizer: &Tokenizer, texts: &[String], purpose: &str) -> Result<()> {
        let context = self.recipe.context;
        let fits = |text: &&String| {
            // The shortest usable part decides, so the rest need not be tokenized.
            let shortest: String = text.split_inclusive('\n').take(MIN_LINES).collect();
            has_enough_lines(leading_lines(tokenizer, &shortest, self.room_after(0)))
        };
        let fitting = texts.par_iter().filter(fits).count();
        let advice = format!(
            "a text needs at least {MIN_LINES} lines, and its first {MIN_LINES} may take at most {} tokens",
            self.room_after(0)
        );
        ensure!(
            fitting > 0,
            "no {purpose} text fits in a `context` of {context}: {advice}"
        );
        if 2 * fitting < texts.len() {
            eprintln!(
                "warning: only {fitting} of {} {purpose} texts fit in a `context` of {context}: {advice}",
                texts.len()
            );
        }
        Ok(())
    }

    /// How many tokens of text can follow `used` tokens in a row, leaving room for the sentinels.
    fn room_after(&self, used: usize) -> usize {
        (self.recipe.context + 1 - used).saturating_sub(MAX_ADDED_TOKENS)
    }

    /// Packs random documents into `context + 1` tokens, and pads what is left.
    fn row(&self, tokenizer: &Tokenizer, texts: &[String], rng: &mut ChaCha8Rng) -> Vec<(u32, TokenRole)> {
        let length = self.recipe.context + 1;
        let mut row = Vec::new();
        let mut misses = 0;
        // A row of padding alone teaches nothing, so an empty row goes on drawing until a text fits.
        while let Some(text) = texts.choose(rng).filter(|_| misses < ATTEMPTS || row.is_empty()) {
            let text = leading_lines(tokenizer, text, self.room_after(row.len()));
            let objective = [
                Objective::LeftToRight,
                Objective::CausalMasking,
                Objective::Psm,
                Objective::Spm,
            ][self.objectives.sample(rng)];
            match document(tokenizer, text, objective, rng) {
                tokens if has_enough_lines(text) && row.len() + tokens.len() <= length => {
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
    ///
    /// `texts` must have passed [`Self::check_texts`].
    pub fn loss(
        &self,
        model: &InfillerDescription,
        parameters: &Parameters,
        texts: &[String],
        rng: &mut ChaCha8Rng,
    ) -> (Tensor, [[f64; 2]; 2]) {
        let rows =
            Vec::from_iter((0..self.recipe.rows.get()).map(|_| self.row(&model.tokenizer, texts, rng)));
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

fn has_enough_lines(text: &str) -> bool {
    text.lines().count() >= MIN_LINES
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHORT: &str = "def f():\n    pass\n";
    const LONG: &str = "def area(width, height):\n    return width * height\n";

    /// With a tokenizer of single bytes, its rows have room for `SHORT` and not for `LONG`.
    fn small_context() -> InfillerRecipe {
        let path = "../models/recipes/infiller/small.toml";
        InfillerRecipe::load(path.as_ref(), &["context=48".parse().unwrap()]).unwrap()
    }

    #[test]
    fn texts_of_which_none_fits_are_refused() {
        let recipe = small_context();
        let packer = DocumentPacker::new(&recipe).unwrap();
        let tokenizer = Tokenizer::from(Vec::new());
        for texts in [vec![LONG.into()], vec!["x = 1\n".into()], Vec::new()] {
            let error = packer.check_texts(&tokenizer, &texts, "training").unwrap_err();
            assert!(
                error
                    .to_string()
                    .starts_with("no training text fits in a `context` of 48"),
                "{error}"
            );
        }
    }

    #[test]
    fn no_row_is_only_padding_when_few_texts_fit() {
        let recipe = small_context();
        let packer = DocumentPacker::new(&recipe).unwrap();
        let tokenizer = Tokenizer::from(Vec::new());
        let mut texts = vec![LONG.to_owned(); 99];
        texts.push(SHORT.into());
        packer.check_texts(&tokenizer, &texts, "training").unwrap();
        let mut rng = crate::rng("test", &[]);
        for _ in 0..20 {
            let row = packer.row(&tokenizer, &texts, &mut rng);
            assert!(row.iter().any(|&(_, role)| role != TokenRole::Given));
        }
    }
}
