//! Measures generators, rankers and feedback on public benchmarks.

mod debugging;
mod examples;
mod harness;
mod infilling;
mod instruct;
mod mutate;
mod problem;
mod python;
mod ranking;
mod report;
mod sample;
mod session;
mod sets;
mod soundness;
mod statistics;
mod store;

use anyhow::Result;
use tocopo_generate::Part;

pub use self::harness::Harness;
pub use self::instruct::SelfInstruct;
pub use self::report::Report;
pub(crate) use self::sample::SampleOptions;
pub use self::session::{Session, SessionOptions, WorkshopOptions, read_records};
pub use self::statistics::{Difference, pass_at_k};
pub use self::store::{Remembering, Store};

#[derive(clap::Subcommand)]
pub enum Evaluation {
    /// Samples programs, and reports pass@k and how often each ranker picks a right one.
    Rank(ranking::Arguments),
    /// Lets the generator debug its programs, and reports each kind of feedback beside none.
    Debug(debugging::Arguments),
    /// Writes the data set that a verifier is trained on.
    VerifierData(examples::Arguments),
    /// Checks that reference solutions pass and broken ones fail. Needs no generator.
    Harness(soundness::Arguments),
    /// Fills the holes of HumanEval's infilling sets by each method, and runs the results.
    Infill(infilling::Spans),
    /// Writes hidden docstrings again, and reports BLEU.
    Docstrings(infilling::Parts),
    /// Writes hidden return types again, and reports accuracy.
    ReturnTypes(infilling::Parts),
    /// Asks for a number that is hidden in a long prompt.
    KeyRetrieval(infilling::KeyRetrieval),
}

impl Evaluation {
    /// False if a check failed.
    pub fn run(&self) -> Result<bool> {
        match self {
            Self::Rank(arguments) => ranking::run(arguments)?,
            Self::Debug(arguments) => debugging::run(arguments)?,
            Self::VerifierData(arguments) => examples::run(arguments)?,
            Self::Harness(arguments) => return soundness::run(arguments),
            Self::Infill(arguments) => arguments.run()?,
            Self::Docstrings(arguments) => arguments.run(Part::Docstring)?,
            Self::ReturnTypes(arguments) => arguments.run(Part::ReturnType)?,
            Self::KeyRetrieval(arguments) => arguments.run()?,
        }
        Ok(true)
    }
}
