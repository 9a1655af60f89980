//! The replies of OpenAI's API, and of llama.cpp's own routes.

use serde::Deserialize;

use crate::Completion;

#[derive(Default, Deserialize)]
pub struct Models {
    pub data: Vec<Model>,
}

#[derive(Deserialize)]
pub struct Model {
    pub id: String,
    pub owned_by: Option<String>,
    /// vLLM's.
    pub max_model_len: Option<usize>,
}

#[derive(Deserialize)]
pub struct Reply {
    pub choices: Vec<Choice>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Usage {
    completion_tokens: Option<usize>,
}

#[derive(Deserialize)]
pub struct Choice {
    #[serde(default)]
    index: usize,
    pub text: Option<String>,
    message: Option<Said>,
    finish_reason: Option<String>,
    logprobs: Option<LogProbabilities>,
}

#[derive(Deserialize)]
struct Said {
    content: Option<String>,
}

#[derive(Deserialize)]
struct LogProbabilities {
    /// As OpenAI's completions have them. An echoed prompt's first token has none.
    token_logprobs: Option<Vec<Option<f64>>>,
    /// As OpenAI's chat has them, and llama.cpp on both routes.
    content: Option<Vec<Token>>,
}

#[derive(Deserialize)]
struct Token {
    logprob: Option<f64>,
}

#[derive(Deserialize)]
pub struct Properties {
    pub total_slots: usize,
    pub default_generation_settings: Slot,
}

#[derive(Deserialize)]
pub struct Slot {
    pub n_ctx: usize,
}

#[derive(Deserialize)]
pub struct Tokens {
    pub tokens: Vec<u32>,
}

impl Choice {
    /// One for each token.
    pub fn log_probabilities(&self) -> Option<Vec<f64>> {
        match self.logprobs.as_ref()? {
            LogProbabilities {
                content: Some(tokens),
                ..
            } => tokens.iter().map(|token| token.logprob).collect(),
            LogProbabilities { token_logprobs, .. } => {
                Some(token_logprobs.as_ref()?.iter().flatten().copied().collect())
            }
        }
    }
}

impl Reply {
    pub fn completions(mut self) -> Vec<Completion> {
        self.choices.sort_by_key(|choice| choice.index);
        let all_tokens = self.usage.and_then(|usage| usage.completion_tokens).unwrap_or(0);
        let mean_tokens = all_tokens / self.choices.len().max(1);
        let completion = |choice: Choice| {
            let log_probabilities = choice.log_probabilities();
            Completion {
                tokens: log_probabilities.as_ref().map_or(mean_tokens, Vec::len),
                log_probability: log_probabilities.map(|each| each.iter().sum()),
                is_whole: choice.finish_reason.as_deref() != Some("length"),
                text: choice
                    .text
                    .or(choice.message.and_then(|said| said.content))
                    .unwrap_or_default(),
            }
        };
        self.choices.into_iter().map(completion).collect()
    }
}
