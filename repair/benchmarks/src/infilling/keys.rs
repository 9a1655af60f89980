//! Code Llama's key retrieval (Rozière et al. 2023): recall what a function returns, from among other code.

use std::path::PathBuf;

use anyhow::Result;
use clap::value_parser;
use tocopo_generate::{Generator, GeneratorOptions, Sampling, escape_special_tokens};

use super::functions::{self, TopLevelFunction};
use crate::{BenchmarkReport, SessionOptions};

const QUESTION: &str = "assert my_function() ==";
const ANSWER_TOKENS: usize = 4;
const DEFAULT_TRIALS: usize = 64;
/// A prompt is full when so many functions in a row do not fit.
const MOST_MISSES: usize = 30;

#[derive(clap::Args)]
pub struct KeyRetrieval {
    /// Code to hide the key in: a folder of Python, or a split of the corpus.
    functions: PathBuf,
    /// The most tokens in a prompt with its answer. Those past a generator's context are left out.
    #[arg(
        long,
        value_name = "TOKENS",
        value_delimiter = ',',
        default_value = "256,1024,4096"
    )]
    #[arg(value_parser = value_parser!(u32).range(64..=1 << 20))]
    lengths: Vec<u32>,
    /// How much of the other code comes before the key.
    #[arg(
        long,
        value_name = "PERCENT",
        value_delimiter = ',',
        default_value = "0,50,100"
    )]
    #[arg(value_parser = value_parser!(u8).range(..=100))]
    positions: Vec<u8>,
    /// A second generator, to compare with the first on the same prompts.
    #[arg(long, value_name = "URL|DIR")]
    beside: Option<String>,
    /// The second generator's base. Without --beside, it is the same model with this base.
    #[arg(long, value_name = "BASE")]
    beside_rope_base: Option<f32>,
    #[command(flatten)]
    session: SessionOptions,
    #[command(flatten, next_help_heading = "Generator")]
    generator: GeneratorOptions,
}

/// The same keys and code serve at every length and position.
struct RetrievalCase {
    key: u64,
    decoy: u64,
    first_function: usize,
}

impl KeyRetrieval {
    pub fn run(&self) -> Result<()> {
        let session = self.session.open()?;
        let mut generators = vec![("", session.generator(&self.generator)?)];
        if self.beside.is_some() || self.beside_rope_base.is_some() {
            let options = self
                .generator
                .with_generator(self.beside.clone(), self.beside_rope_base);
            generators.push((", second", session.generator(&options)?));
        }
        let filler = functions::read(&self.functions, |source| !source.contains("my_function"))?;
        let count = self.session.problems.map_or(DEFAULT_TRIALS, usize::from);
        let seed = self.session.seed;
        let trials = Vec::from_iter((0..count).map(|number| RetrievalCase::new(seed, number)));
        let describe = |(_, generator): &(_, _)| {
            format!(
                "{} (context {})",
                Generator::name(generator),
                Generator::context(generator)
            )
        };
        let names = Vec::from_iter(generators.iter().map(describe)).join("; second, ");
        let title = format!("key retrieval, {count} trials (seed {seed}), by {names}");
        let mut report = BenchmarkReport::new(title, (0..count).map(|number| number.to_string()).collect());

        for (length, position) in self.cells() {
            let cell = format!("{length} tokens, key at {position}%");
            let prompt = |trial: &RetrievalCase| trial.prompt(&generators[0].1, &filler, length, position);
            for (which, generator) in generators
                .iter()
                .filter(|(_, generator)| length <= generator.context())
            {
                let marks = session.map(&cell, &trials, |trial| trial.marks(generator, &prompt(trial)?))?;
                for (column, measure) in ["retrieved", "preferred to a decoy"].into_iter().enumerate() {
                    let first = format!("{cell}, {measure}");
                    report.add(
                        &format!("{first}{which}"),
                        marks.iter().map(|marks| marks[column]),
                        &[&first],
                    );
                }
            }
        }
        session.publish(&report)
    }

    fn cells(&self) -> impl Iterator<Item = (usize, usize)> {
        let row = |&length: &u32| {
            self.positions
                .iter()
                .map(move |&position| (length as usize, position.into()))
        };
        self.lengths.iter().flat_map(row)
    }
}

impl RetrievalCase {
    /// The key and the decoy are different numbers of two digits.
    fn new(seed: u32, number: usize) -> Self {
        let draw = |what| {
            let hash = blake3::hash(format!("{seed} {number} {what}").as_bytes());
            hash.as_bytes()[..4]
                .iter()
                .fold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        let key = draw("key") % 90;
        Self {
            key: 10 + key,
            decoy: 10 + (key + 1 + draw("decoy") % 89) % 90,
            first_function: draw("code") as usize,
        }
    }

    /// The key's function goes between the two others that are nearest to `position`.
    fn prompt(
        &self,
        generator: &dyn Generator,
        filler: &[TopLevelFunction],
        length: usize,
        position: usize,
    ) -> Result<String> {
        let note = "\"\"\"Note that this function is used at the end\n    \"\"\"";
        let key = format!(
            "def my_function() -> int:\n    {note}\n    return {}\n\n",
            self.key
        );
        let room = length.saturating_sub(generator.count_tokens(&[&key, QUESTION].concat())? + ANSWER_TOKENS);
        let mut texts = Vec::new();
        let mut starts = vec![0];
        let mut used = 0;
        let mut misses = 0;
        for sample in filler.iter().cycle().skip(self.first_function % filler.len()) {
            let text = escape_special_tokens(&sample.source) + "\n";
            let tokens = generator.count_tokens(&text)?.max(1);
            if used + tokens <= room {
                used += tokens;
                misses = 0;
                texts.push(text);
                starts.push(used);
            } else if misses == MOST_MISSES {
                break;
            } else {
                misses += 1;
            }
        }
        let nearest = (0..starts.len()).min_by_key(|&index| starts[index].abs_diff(used * position / 100));
        texts.insert(nearest.unwrap_or(0), key);
        Ok(texts.concat() + QUESTION)
    }

    /// Whether the model writes the key, and whether it finds the key likelier than the decoy.
    fn marks(&self, generator: &dyn Generator, prompt: &str) -> Result<[bool; 2]> {
        let answers = generator.complete(prompt, &Sampling::greedy(ANSWER_TOKENS))?;
        let number = |text: &str| {
            text.trim_start()
                .split(|c: char| !c.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        };
        let is_retrieved = answers.first().and_then(|answer| number(&answer.text)) == Some(self.key);
        let score = |value| generator.score(prompt, &format!(" {value}"));
        Ok([is_retrieved, score(self.key)? > score(self.decoy)?])
    }
}
