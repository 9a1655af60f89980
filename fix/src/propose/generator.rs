//! The one interface to a language model.

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// Sentinels are written in a prompt, and in `stop`, as their text.
pub trait Generator: Send + Sync {
    /// Tells it from other generators, in replies and in stored results.
    fn name(&self) -> String;

    /// `sampling.count` continuations of `prompt`.
    fn complete(&self, prompt: &str, sampling: &Sampling) -> Result<Vec<Completion>>;

    /// `sampling.count` replies to a conversation.
    fn chat(&self, messages: &[Message], sampling: &Sampling) -> Result<Vec<Completion>>;

    /// The log-probability of `text` after `context`.
    fn score(&self, context: &str, text: &str) -> Result<f64>;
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
pub struct Message {
    pub role: Role,
    pub content: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}
