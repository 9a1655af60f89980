//! Code Llama's self-instruct: a generator writes problems, tests and solutions, and those that pass are kept.

use std::collections::BTreeSet;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;
use tocopo_generate::{Generator, Sampling};
use tocopo_graph::{Text, subwords};
use tocopo_rank::ExecutionStatus;

use crate::{EvaluationSession, GenerateAndRunOptions, Harness, SampleOptions, python};

const FORMAT: u32 = 1;
const DEFAULT_PROBLEMS: usize = 100;
const EXAMPLES_SHOWN: usize = 3;
const PROBLEM_TOKENS: usize = 64;
const FEWEST_TESTS: usize = 2;
const MOST_TESTS: usize = 5;
/// Two problems are duplicates if their words have at least this Jaccard similarity.
const DUPLICATE_SIMILARITY: f64 = 0.7;

/// Model-written, to show the form of a problem and of its tests.
const EXAMPLES: [(&str, &str, [&str; 2]); 6] = [
    (
        "count_vowels(word)",
        "Return how many vowels the word has.",
        ["('tree') == 2", "('sky') == 0"],
    ),
    (
        "clamp(value, low, high)",
        "Return the value, limited to low and high.",
        ["(9, 0, 5) == 5", "(2, 1, 3) == 2"],
    ),
    (
        "gaps(numbers)",
        "Return the differences of neighbours in a list.",
        ["([1, 4, 6]) == [3, 2]", "([7]) == []"],
    ),
    (
        "initials(name)",
        "Return the first letter of each word.",
        ["('Ada King') == 'AK'", "('bo') == 'b'"],
    ),
    (
        "is_leap(year)",
        "Return whether the year has 366 days.",
        ["(2024) == True", "(1900) == False"],
    ),
    (
        "to_seconds(hours, minutes)",
        "Return a duration in seconds.",
        ["(1, 0) == 3600", "(0, 2) == 120"],
    ),
];

#[derive(clap::Args)]
#[command(mut_arg("problems", |it| it.help("How many problems to ask for [default: 100]")))]
#[command(mut_arg("json", |it| it.hide(true).conflicts_with("out")))]
pub struct SelfInstruct {
    /// The fine-tuning set, as JSON lines.
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    sampling: SampleOptions,
    #[command(flatten)]
    generate_and_run: GenerateAndRunOptions,
}

struct Exercise {
    /// `name(parameters)`
    signature: String,
    description: String,
}

#[derive(Serialize)]
struct SolvedExercise {
    format: u32,
    text: String,
    tests: Vec<String>,
    generator: String,
}

impl SelfInstruct {
    pub fn run(&self) -> Result<()> {
        let (session, generator, harness) = self.generate_and_run.open()?;
        let writer = ExerciseWriter {
            generator: &generator,
            harness: &harness,
            session: &session,
            options: &self.sampling,
        };

        let asked = Vec::from_iter(
            0..session
                .options
                .problems
                .map_or(DEFAULT_PROBLEMS, NonZeroUsize::get),
        );
        let written = session.map("problems", &asked, |&number| writer.problem(number))?;
        let written: Vec<Exercise> = written.into_iter().flatten().collect();
        let distinct = distinct(&written);
        let tests = session.map("tests", &distinct, |problem| writer.tests(problem))?;
        let tested: Vec<_> = distinct
            .iter()
            .zip(tests)
            .filter(|(_, tests)| tests.len() >= FEWEST_TESTS)
            .collect();
        let solved = session.map("solutions", &tested, |(problem, tests)| {
            writer.solve(problem, tests)
        })?;

        let line = |record| Ok(serde_json::to_string(record)? + "\n");
        let lines: Vec<String> = solved.iter().flatten().map(line).collect::<Result<_>>()?;
        std::fs::write(&self.out, lines.concat())
            .with_context(|| format!("cannot write {}", self.out.display()))?;
        Ok(writeln!(
            std::io::stdout(),
            "of {} problems: {} well formed, {} distinct, {} with tests, {} solved",
            asked.len(),
            written.len(),
            distinct.len(),
            tested.len(),
            lines.len()
        )?)
    }
}

struct ExerciseWriter<'a> {
    generator: &'a dyn Generator,
    harness: &'a Harness,
    session: &'a EvaluationSession<'a>,
    options: &'a SampleOptions,
}

impl ExerciseWriter<'_> {
    fn problem(&self, number: usize) -> Result<Option<Exercise>> {
        let seed = self.session.seed(&number.to_string());
        let shown = EXAMPLES.choose_multiple(&mut ChaCha8Rng::seed_from_u64(seed), EXAMPLES_SHOWN);
        let list = String::from_iter(shown.map(|(signature, text, _)| format!("- {signature}: {text}\n")));
        let prompt = format!("Python exercises, each a function and what it returns:\n{list}-");
        // The temperature is higher than for solutions, or most problems would be duplicates.
        let sampling = Sampling {
            count: 1,
            max_tokens: PROBLEM_TOKENS,
            temperature: 1.0,
            ..self.sampling(seed, &["\n"])
        };
        let mut lines = self
            .generator
            .complete(&prompt, &sampling)?
            .into_iter()
            .filter(|line| line.is_whole);
        Ok(lines.find_map(|line| Exercise::parse(&line.text)))
    }

    /// The assertions that parse, call the function, and fail if it does nothing.
    fn tests(&self, problem: &Exercise) -> Result<Vec<String>> {
        let start =
            |signature: &str, text: &str| format!("# {signature}: {text}\nassert {}", name(signature));
        let example = |&(signature, text, [first, second]): &(&str, &str, [&str; 2])| {
            format!(
                "{}{first}\nassert {}{second}\n\n",
                start(signature, text),
                name(signature)
            )
        };
        let examples = String::from_iter(EXAMPLES.iter().take(EXAMPLES_SHOWN).map(example));
        let prompt = examples + &start(&problem.signature, &problem.description);
        let sampling = Sampling {
            count: 1,
            temperature: 0.0,
            ..self.sampling(0, &["\n\n", "\n#"])
        };
        let reply = self
            .generator
            .complete(&prompt, &sampling)?
            .pop()
            .context("the generator gave no reply")?;

        let call = format!("assert {}", name(&problem.signature));
        let text = format!("{call}{}", reply.text);
        let mut tests = Vec::<String>::new();
        let whole_lines = text.lines().count() - usize::from(!reply.is_whole);
        let stub = format!("def {}: pass", problem.signature);
        for line in text.lines().take(whole_lines).map(str::trim) {
            let is_new = line.starts_with(&format!("{call}(")) && !tests.iter().any(|test| test == line);
            if is_new
                && tests.len() < MOST_TESTS
                && self.harness.observe(&stub, "", line)?.status == ExecutionStatus::Failed
            {
                tests.push(line.into());
            }
        }
        Ok(tests)
    }

    /// The first solution that passes. It is shown only the first test.
    fn solve(&self, problem: &Exercise, tests: &[String]) -> Result<Option<SolvedExercise>> {
        let Exercise {
            signature,
            description,
        } = problem;
        let header = format!("def {signature}:");
        let prompt = python::documented(&header, &format!("{description}\n{}", tests[0]));
        let sampling = self.sampling(self.session.seed(signature), &python::STOPS);
        for solution in self.generator.complete(&prompt, &sampling)? {
            let text = format!(
                "{}{}\n",
                python::documented(&header, description),
                python::body(&solution.text)
            );
            if self.harness.passes(&text, "", &tests.join("\n"))? {
                return Ok(Some(SolvedExercise {
                    format: FORMAT,
                    text,
                    tests: tests.into(),
                    generator: self.generator.name(),
                }));
            }
        }
        Ok(None)
    }

    fn sampling(&self, seed: u64, stops: &[&str]) -> Sampling {
        Sampling {
            stop: stops.iter().map(|&stop| stop.into()).collect(),
            ..self.options.sampling(seed)
        }
    }
}

impl Exercise {
    /// Parses a line of the form `name(a, b): What it returns.`
    fn parse(line: &str) -> Option<Self> {
        let (name, rest) = line.trim().split_once('(')?;
        let (parameters, description) = rest.split_once("):")?;
        let is_name = |word: &str| {
            word.starts_with(char::is_alphabetic) && word.chars().all(|it| it.is_alphanumeric() || it == '_')
        };
        let has_names = is_name(name) && parameters.split(',').map(str::trim).all(is_name);
        let problem = Self {
            signature: format!("{name}({parameters})"),
            description: description.trim().into(),
        };
        (has_names && subwords(description).count() >= 3).then_some(problem)
    }
}

fn name(signature: &str) -> &str {
    signature.split('(').next().unwrap_or(signature)
}

/// The problems that duplicate neither an earlier one nor an example.
fn distinct(problems: &[Exercise]) -> Vec<&Exercise> {
    let mut seen: Vec<BTreeSet<Text>> = EXAMPLES
        .iter()
        .map(|(_, text, _)| subwords(text).collect())
        .collect();
    let is_new = |problem: &&Exercise| {
        let words: BTreeSet<Text> = subwords(&problem.description).collect();
        let is_near = |other| {
            words.intersection(other).count() as f64
                >= DUPLICATE_SIMILARITY * words.union(other).count() as f64
        };
        let is_new = !seen.iter().any(is_near);
        seen.extend(is_new.then_some(words));
        is_new
    };
    problems.iter().filter(is_new).collect()
}
