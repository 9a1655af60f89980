//! Fills holes in text, by InCoder's three strategies (Fried et al. 2023).

mod filler;
mod healing;
mod rerank;
mod stop_condition;
#[cfg(test)]
mod tests;
mod window;

use std::num::NonZeroUsize;
use std::sync::Arc;

use self::filler::HoleFiller;
use super::sentinels::PromptLayout;
use super::{Completion, Generator, Sampling, SentinelFormat, Sentinels};

/// Replaces a temperature of 0 when reranking, since greedy candidates would all be the same.
const RERANKING_TEMPERATURE: f32 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Strategy {
    /// The model reads both sides of a hole. It must have been trained to.
    CausalMasking,
    /// It reads only the left.
    LeftToRight,
    /// It writes candidates from the left, and ranks them by the probability of the whole text.
    Reranking,
}

#[derive(Clone, Debug)]
pub struct InfillOptions {
    pub strategy: Strategy,
    /// The format for causal masking. By default, it is the first that the sentinels have.
    pub format: Option<SentinelFormat>,
    /// `max_tokens` and `stop` are for each hole.
    pub sampling: Sampling,
    /// The most lines in a fill.
    pub lines: Option<NonZeroUsize>,
    /// Whether each hole is whole lines, with the last one's line break. A fill then ends with one.
    pub whole_lines: bool,
    /// How many fillings reranking chooses among.
    pub candidates: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Filling {
    /// One for each hole.
    pub fills: Vec<String>,
    /// The log-probability of the fills or, after reranking, of all the text from the first hole on.
    pub log_probability: Option<f64>,
    /// Whether every fill ended before `max_tokens`.
    pub is_whole: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum InfillError {
    #[error("there is no hole to fill")]
    NoHole,
    #[error("there are {holes} holes, and the model has only {masks} masks")]
    TooManyHoles { holes: usize, masks: usize },
    #[error("causal masking needs the model's sentinels: name them with --sentinels, or fill left-to-right")]
    NoSentinels,
    #[error("the model's sentinels have no {0} format")]
    NoFormat(SentinelFormat),
    #[error("the holes and their fills do not fit the generator's context of {context} tokens")]
    NoRoom { context: usize },
    #[error(transparent)]
    Generator(#[from] anyhow::Error),
}

#[derive(Clone)]
pub struct Infiller {
    pub generator: Arc<dyn Generator>,
    pub sentinels: Sentinels,
}

impl InfillOptions {
    pub fn new(strategy: Strategy, sampling: Sampling) -> Self {
        Self {
            strategy,
            format: None,
            sampling,
            lines: None,
            whole_lines: false,
            candidates: 10,
        }
    }
}

impl Filling {
    /// `pieces` with the fills between them.
    pub fn text(&self, pieces: &[impl AsRef<str>]) -> String {
        interleave(pieces, &self.fills)
    }

    fn with(&self, next: Completion) -> Self {
        Self {
            fills: self.fills.iter().cloned().chain([next.text]).collect(),
            log_probability: self.log_probability.zip(next.log_probability).map(|(a, b)| a + b),
            is_whole: self.is_whole && next.is_whole,
        }
    }
}

impl Infiller {
    /// Causal masking, where the model can do it.
    pub fn best_strategy(&self) -> Strategy {
        if self.sentinels.formats().is_empty() {
            Strategy::LeftToRight
        } else {
            Strategy::CausalMasking
        }
    }

    /// Fills the hole between each of `pieces` and the next, `sampling.count` times. Reranking gives
    /// distinct fillings, best first, so it may give fewer. Text far from the holes is left out as needed.
    pub fn infill(
        &self,
        pieces: &[impl AsRef<str>],
        request: &InfillOptions,
    ) -> Result<Vec<Filling>, InfillError> {
        let is_crlf = pieces.iter().any(|piece| piece.as_ref().contains("\r\n"));
        let pieces: Vec<String> = pieces
            .iter()
            .map(|piece| piece.as_ref().replace("\r\n", "\n"))
            .collect();
        let layout = self.layout(pieces.len().saturating_sub(1), request)?;
        let escaper = self.sentinels.escaper();
        let filler = HoleFiller {
            infiller: self,
            request,
            layout,
            escaper: &escaper,
            pieces: &pieces,
        };
        let mut sampling = request.sampling.clone();
        let mut fillings = if request.strategy == Strategy::Reranking {
            sampling.count = sampling.count.max(request.candidates);
            if sampling.temperature == 0.0 {
                sampling.temperature = RERANKING_TEMPERATURE;
            }
            rerank::rerank(&*self.generator, &escaper, &pieces, filler.fill(&sampling)?)?
        } else {
            filler.fill(&sampling)?
        };
        fillings.truncate(request.sampling.count);
        if is_crlf {
            for fill in fillings.iter_mut().flat_map(|filling| &mut filling.fills) {
                *fill = fill.replace("\r\n", "\n").replace('\n', "\r\n");
            }
        }
        Ok(fillings)
    }

    fn layout(&self, holes: usize, request: &InfillOptions) -> Result<PromptLayout<'_>, InfillError> {
        if holes == 0 {
            return Err(InfillError::NoHole);
        }
        if request.strategy != Strategy::CausalMasking {
            return Ok(PromptLayout::LeftOnly);
        }
        let default = *self.sentinels.formats().first().ok_or(InfillError::NoSentinels)?;
        let format = request.format.unwrap_or(default);
        match self
            .sentinels
            .layout(format)
            .ok_or(InfillError::NoFormat(format))?
        {
            PromptLayout::Masks(masks) if holes > masks.count => Err(InfillError::TooManyHoles {
                holes,
                masks: masks.count,
            }),
            layout => Ok(layout),
        }
    }
}

fn interleave(pieces: &[impl AsRef<str>], fills: &[String]) -> String {
    let fills = fills.iter().map(String::as_str).chain(std::iter::repeat(""));
    pieces
        .iter()
        .zip(fills)
        .flat_map(|(piece, fill)| [piece.as_ref(), fill])
        .collect()
}
