//! Draws programs for a question.

use std::num::NonZeroU16;

use anyhow::{Result, ensure};
use tocopo_generate::{Completion, Generator, Sampling, escape_special_tokens, unescape_special_tokens};

use crate::problem::{Language, Question};
use crate::python;

const SQL_STOPS: [&str; 4] = [";", "\n\n", "\n--", "```"];

#[derive(clap::Args)]
pub struct SampleOptions {
    /// Programs sampled for each problem.
    #[arg(long, value_name = "N", default_value = "10")]
    pub samples: NonZeroU16,
    #[arg(long, default_value_t = 0.6, value_parser = temperature)]
    pub temperature: f32,
    /// The most tokens in a program.
    #[arg(long, value_name = "N", default_value = "256")]
    pub max_tokens: NonZeroU16,
}

fn temperature(text: &str) -> Result<f32> {
    let temperature = text.parse()?;
    ensure!((0.0..=2.0).contains(&temperature), "it must be from 0 to 2");
    Ok(temperature)
}

impl SampleOptions {
    pub fn sampling(&self, seed: u64) -> Sampling {
        Sampling {
            count: self.samples.get().into(),
            temperature: self.temperature,
            ..greedy(self.max_tokens, seed)
        }
    }

    /// The greedy program, and then the samples.
    pub fn draw(&self, generator: &dyn Generator, question: &Question, seed: u64) -> Result<Vec<Completion>> {
        let mut drawn = programs(generator, question, greedy(self.max_tokens, seed))?;
        drawn.extend(programs(generator, question, self.sampling(seed))?);
        Ok(drawn)
    }
}

pub fn greedy(max_tokens: NonZeroU16, seed: u64) -> Sampling {
    Sampling {
        top_p: 0.95,
        seed,
        ..Sampling::greedy(max_tokens.get().into())
    }
}

/// Exactly `sampling.count` completions, each with a whole program as its text.
pub fn programs(
    generator: &dyn Generator,
    question: &Question,
    sampling: Sampling,
) -> Result<Vec<Completion>> {
    let (stops, cut): (&[&str], fn(&str) -> &str) = match question.language {
        Language::Python => (&python::STOPS, python::body),
        Language::Sql => (&SQL_STOPS, str::trim_end),
    };
    let sampling = Sampling {
        stop: stops.iter().map(|&stop| stop.into()).collect(),
        ..sampling
    };
    let mut completions = generator.complete(&escape_special_tokens(&question.prompt), &sampling)?;
    ensure!(
        completions.len() == sampling.count,
        "the generator gave the wrong number of samples"
    );
    for completion in &mut completions {
        completion.text = format!(
            "{}{}\n",
            question.head,
            unescape_special_tokens(cut(&completion.text))
        );
    }
    Ok(completions)
}
