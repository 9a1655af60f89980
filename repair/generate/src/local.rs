//! Our own small infilling model, run by ONNX Runtime, as a generator.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tocopo_inference::{InfillerSession, Past, Runtime};
use tocopo_models::infiller::InfillerBundle;
use tocopo_models::infiller::tokenizer::{END_OF_TEXT, Tokenizer, sentinel};

use crate::{ChatMessage, Completion, Generator, Sampling, cut_at_stops};

/// A prompt is read this many tokens at a time, which bounds the memory for attention.
const CHUNK: usize = 256;

pub struct LocalGenerator {
    name: String,
    bundle: InfillerBundle,
    runtime: Runtime,
    rope_base: f32,
    context: usize,
    /// Sessions that no thread is using. A thread that finds none makes another.
    idle: Mutex<Vec<InfillerSession>>,
}

impl LocalGenerator {
    /// The base and the context are those of training, unless they are given.
    pub fn open(folder: &Path, rope_base: Option<f32>, context: Option<usize>) -> Result<Self> {
        let bundle = InfillerBundle::load(folder)?;
        let runtime = Runtime::load(None)?;
        let rope_base = rope_base.unwrap_or(bundle.description.rope_base);
        let context = context.unwrap_or(bundle.description.context);
        let first = InfillerSession::new(&runtime, &bundle, rope_base)?;
        let name = format!(
            "{}@{}, base {rope_base}",
            bundle.description.name,
            bundle.version()
        );
        Ok(Self {
            name,
            bundle,
            runtime,
            rope_base,
            context,
            idle: Mutex::new(vec![first]),
        })
    }

    fn tokenizer(&self) -> &Tokenizer {
        &self.bundle.description.tokenizer
    }

    /// Starts with an end-of-text token, because in training each document follows the end of another.
    fn encode(&self, prompt: &str) -> Vec<u32> {
        [
            vec![self.tokenizer().sentinel(END_OF_TEXT)],
            self.tokenizer().encode_prompt(prompt),
        ]
        .concat()
    }

    fn with_session<T>(&self, work: impl FnOnce(&mut InfillerSession) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let mut session = idle.map_or_else(
            || InfillerSession::new(&self.runtime, &self.bundle, self.rope_base),
            Ok,
        )?;
        let result = work(&mut session);
        self.idle.lock().push(session);
        result
    }

    /// Runs the model over a prompt, and calls `on_logits` with the logits that follow each token.
    fn prefill(
        &self,
        session: &mut InfillerSession,
        tokens: &[u32],
        mut on_logits: impl FnMut(&[f32]),
    ) -> Result<Past> {
        ensure!(
            tokens.len() <= self.context,
            "the prompt is longer than the context of {} tokens",
            self.context
        );
        tokens.chunks(CHUNK).try_fold(Past::default(), |past, chunk| {
            let (logits, past) = session.read(&past, chunk)?;
            logits.chunks(self.tokenizer().count()).for_each(&mut on_logits);
            Ok(past)
        })
    }

    /// One continuation of a prompt that has been read. Any sentinel ends it.
    fn generate(
        &self,
        session: &mut InfillerSession,
        (logits, prompt): (&[f32], &Past),
        sampling: &Sampling,
        rng: &mut impl Rng,
    ) -> Result<Completion> {
        let mut completion = Completion {
            text: String::new(),
            tokens: 0,
            log_probability: None,
            is_whole: false,
        };
        let mut logits = logits.to_vec();
        let mut past = None;
        let mut bytes = Vec::new();
        let mut total = 0.0;
        while !completion.is_whole && completion.tokens < sampling.max_tokens {
            let token = draw(&logits, sampling, rng);
            total += log_probability(&logits, token);
            completion.tokens += 1;
            if sentinel(token).is_some() {
                completion.is_whole = true;
                break;
            }
            bytes.extend(self.tokenizer().bytes(token));
            completion.text = String::from_utf8_lossy(&bytes).into();
            cut_at_stops(&mut completion, &sampling.stop);
            if !completion.is_whole && completion.tokens < sampling.max_tokens {
                let next = session.read(past.as_ref().unwrap_or(prompt), &[token])?;
                logits = next.0;
                past = Some(next.1);
            }
        }
        Ok(Completion {
            log_probability: Some(total),
            ..completion
        })
    }
}

impl Generator for LocalGenerator {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn complete(&self, prompt: &str, sampling: &Sampling) -> Result<Vec<Completion>> {
        self.with_session(|session| {
            let mut last = Vec::new();
            let mut rng = ChaCha8Rng::seed_from_u64(sampling.seed);
            let past = self.prefill(session, &self.encode(prompt), |logits| {
                logits.clone_into(&mut last);
            })?;
            (0..sampling.count)
                .map(|_| self.generate(session, (&last, &past), sampling, &mut rng))
                .collect()
        })
    }

    fn chat(&self, _: &[ChatMessage], _: &Sampling) -> Result<Vec<Completion>> {
        bail!("an infilling model cannot chat")
    }

    fn can_chat(&self) -> bool {
        false
    }

    fn score(&self, context: &str, text: &str) -> Result<f64> {
        let tokens = self.encode(&[context, text].concat());
        let shared = self
            .encode(context)
            .iter()
            .zip(&tokens)
            .take_while(|(a, b)| a == b)
            .count();
        let mut following = tokens.iter().enumerate().skip(1);
        let mut total = 0.0;
        let on_logits = |logits: &[f32]| {
            let scored = following.next().filter(|&(place, _)| place >= shared);
            total += scored.map_or(0.0, |(_, &token)| log_probability(logits, token));
        };
        self.with_session(|session| self.prefill(session, &tokens, on_logits))?;
        Ok(total)
    }

    fn context(&self) -> usize {
        self.context
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(self.encode(text).len())
    }
}

fn likeliest(logits: &[f32]) -> usize {
    (0..logits.len())
        .max_by(|&a, &b| logits[a].total_cmp(&logits[b]))
        .unwrap_or(0)
}

fn log_probability(logits: &[f32], token: u32) -> f64 {
    let most = logits[likeliest(logits)];
    let sum: f32 = logits.iter().map(|logit| (logit - most).exp()).sum();
    (logits[token as usize] - most - sum.ln()).into()
}

/// Nucleus sampling: draws from the fewest tokens that together have `top_p` of the probability.
fn draw(logits: &[f32], sampling: &Sampling, rng: &mut impl Rng) -> u32 {
    let best = likeliest(logits);
    if sampling.temperature == 0.0 {
        return best as u32;
    }
    let weights = logits
        .iter()
        .map(|logit| ((logit - logits[best]) / sampling.temperature).exp());
    let mut tokens = Vec::from_iter((0..).zip(weights));
    tokens.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
    let mut sum = 0.0;
    for (_, weight) in &mut tokens {
        sum += *weight;
        *weight = sum;
    }
    let first_reaching = |mass: f32| {
        let index = tokens.partition_point(|&(_, cumulative)| cumulative < mass);
        tokens[index.min(tokens.len() - 1)]
    };
    let (_, nucleus_mass) = first_reaching(sum * sampling.top_p);
    let (token, _) = first_reaching(nucleus_mass * rng.random::<f32>());
    token
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_follow_the_nucleus() {
        let logits = [0.1f32, 0.6, 0.3].map(f32::ln);
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let sampling = Sampling {
            temperature: 1.0,
            top_p: 0.8,
            ..Sampling::greedy(1)
        };
        let mut counts = [0i32; 3];
        (0..3000).for_each(|_| counts[draw(&logits, &sampling, &mut rng) as usize] += 1);
        assert!(counts[0] == 0 && (counts[1] - 2000).abs() < 100, "{counts:?}");
        assert_eq!(draw(&logits, &Sampling::greedy(1), &mut rng), 1);
        assert!((log_probability(&logits, 2) - 0.3f64.ln()).abs() < 1e-6);
    }
}
