//! The one interface to a language model.

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub(super) const DEFAULT_CONTEXT: usize = 4096;

/// A language model. Sentinels are written in a prompt, and in `stop`, as their text.
pub trait Generator: Send + Sync {
    /// Identifies the generator in replies and in stored results.
    fn name(&self) -> String;

    /// `sampling.count` continuations of `prompt`.
    fn complete(&self, prompt: &str, sampling: &Sampling) -> Result<Vec<Completion>>;

    /// `sampling.count` replies to a conversation.
    fn chat(&self, messages: &[ChatMessage], sampling: &Sampling) -> Result<Vec<Completion>>;

    fn can_chat(&self) -> bool {
        true
    }

    /// The log-probability of `text` after `context`.
    fn score(&self, context: &str, text: &str) -> Result<f64>;

    /// The most tokens that a prompt and its completion may have together.
    fn context(&self) -> usize {
        DEFAULT_CONTEXT
    }

    /// How much of the context `text` takes.
    fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(guess_tokens(text))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    pub count: usize,
    pub max_tokens: usize,
    /// 0 is greedy.
    pub temperature: f32,
    pub top_p: f32,
    /// A completion ends before the first of these.
    pub stop: Vec<String>,
    pub seed: u64,
}

impl Sampling {
    pub fn greedy(max_tokens: usize) -> Self {
        Self {
            count: 1,
            max_tokens,
            temperature: 0.0,
            top_p: 1.0,
            stop: Vec::new(),
            seed: 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub text: String,
    pub tokens: usize,
    /// Summed over its tokens. Not every endpoint gives it.
    pub log_probability: Option<f64>,
    /// Whether it ended by itself, and not at `max_tokens`.
    pub is_whole: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatMessage {
    pub role: ChatRole,
    pub content: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChatRole {
    System,
    User,
    Assistant,
}

/// Ends `completion` before the first of `stops`, for a generator that went past it.
pub(super) fn cut_at_stops<'a>(completion: &mut Completion, stops: impl IntoIterator<Item = &'a String>) {
    let stops = stops.into_iter().filter(|stop| !stop.is_empty());
    if let Some(end) = stops.filter_map(|stop| completion.text.find(stop)).min() {
        completion.text.truncate(end);
        completion.is_whole = true;
    }
}

/// Estimates a count of tokens where there is no tokenizer. The estimate is high for most code.
pub(super) fn guess_tokens(text: &str) -> usize {
    text.len().div_ceil(3)
}
