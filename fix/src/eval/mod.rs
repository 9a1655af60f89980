//! Measures generators, rankers and feedback on public benchmarks.

mod debugging;
mod examples;
mod harness;
mod mutate;
mod problem;
pub(crate) mod python;
mod ranking;
mod report;
mod sample;
mod session;
mod sets;
mod soundness;
mod statistics;
mod store;

use anyhow::Result;

pub use self::harness::Harness;
pub use self::report::Report;
pub(crate) use self::sample::SampleOptions;
pub use self::session::{Session, SessionOptions, read_records};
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
}

impl Evaluation {
    /// False if a check failed.
    pub fn run(&self) -> Result<bool> {
        match self {
            Self::Rank(arguments) => ranking::run(arguments)?,
            Self::Debug(arguments) => debugging::run(arguments)?,
            Self::VerifierData(arguments) => examples::run(arguments)?,
            Self::Harness(arguments) => return soundness::run(arguments),
        }
        Ok(true)
    }
}
