//! The replies of OpenAI's API, and of llama.cpp's own routes.

use serde::Deserialize;

use crate::Completion;

#[derive(Default, Deserialize)]
pub struct ListModelsResponse {
    pub data: Vec<ListedModel>,
}

#[derive(Deserialize)]
pub struct ListedModel {
    pub id: String,
    pub owned_by: Option<String>,
    /// Only vLLM gives this.
    pub max_model_len: Option<usize>,
}

#[derive(Deserialize)]
pub struct CompletionResponse {
    pub choices: Vec<CompletionChoice>,
    usage: Option<TokenUsage>,
}

#[derive(Deserialize)]
struct TokenUsage {
    completion_tokens: Option<usize>,
}

#[derive(Deserialize)]
pub struct CompletionChoice {
    #[serde(default)]
    index: usize,
    pub text: Option<String>,
    message: Option<ChoiceMessage>,
    finish_reason: Option<String>,
    logprobs: Option<LogProbabilities>,
}

#[derive(Deserialize)]
struct ChoiceMessage {
    content: Option<String>,
}

#[derive(Deserialize)]
struct LogProbabilities {
    /// The form that OpenAI's completions use. An echoed prompt's first token has no value.
    token_logprobs: Option<Vec<Option<f64>>>,
    /// The form that OpenAI's chat uses, and llama.cpp on both routes.
    content: Option<Vec<TokenLogProbability>>,
}

#[derive(Deserialize)]
struct TokenLogProbability {
    logprob: Option<f64>,
}

#[derive(Deserialize)]
pub struct LlamaCppProperties {
    pub total_slots: usize,
    pub default_generation_settings: GenerationSettings,
}

#[derive(Deserialize)]
pub struct GenerationSettings {
    pub n_ctx: usize,
}

#[derive(Deserialize)]
pub struct TokenizeResponse {
    pub tokens: Vec<u32>,
}

impl CompletionChoice {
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

impl CompletionResponse {
    pub fn completions(mut self) -> Vec<Completion> {
        self.choices.sort_by_key(|choice| choice.index);
        let all_tokens = self.usage.and_then(|usage| usage.completion_tokens).unwrap_or(0);
        let mean_tokens = all_tokens / self.choices.len().max(1);
        let completion = |choice: CompletionChoice| {
            let log_probabilities = choice.log_probabilities();
            Completion {
                tokens: log_probabilities.as_ref().map_or(mean_tokens, Vec::len),
                log_probability: log_probabilities.map(|per_token| per_token.iter().sum()),
                is_whole: choice.finish_reason.as_deref() != Some("length"),
                text: choice
                    .text
                    .or(choice.message.and_then(|message| message.content))
                    .unwrap_or_default(),
            }
        };
        self.choices.into_iter().map(completion).collect()
    }
}
