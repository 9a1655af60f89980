//! `tocopo-train screen`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tocopo_models::bundle::Bundle;
use tocopo_train::alarms::Alarms;
use tocopo_train::corpus::{self, Split};
use tocopo_train::eval::EvaluatedModel;

use super::CORPUS;

#[derive(clap::Args)]
pub struct ScreenArguments {
    bundle: PathBuf,
    #[arg(long, value_name = "DIR", default_value = CORPUS)]
    corpus: PathBuf,
    /// Screens only so many functions, drawn at random.
    #[arg(long, value_name = "COUNT")]
    functions: Option<NonZeroUsize>,
    /// The share of the screened functions to keep.
    #[arg(long, default_value_t = 0.03)]
    share: f64,
    #[arg(long, value_name = "FILE", default_value = "work/alarms.json")]
    out: PathBuf,
}

impl ScreenArguments {
    pub fn run(&self) -> Result<()> {
        let evaluated = EvaluatedModel::bundle(Bundle::load(&self.bundle)?)?;
        let count = self.functions.map_or(usize::MAX, NonZeroUsize::get);
        let found = Alarms::screen(
            &evaluated,
            corpus::load(&self.corpus, Split::Train)?,
            count,
            self.share,
        )?;
        let least = found
            .alarms
            .last()
            .context("the model proposed no repair in any training function")?;
        found.save(&self.out)?;
        let count = found.alarms.len();
        let confidence = least.confidence;
        println!(
            "{count} alarms in {}, down to a confidence of {confidence:.3}",
            self.out.display()
        );
        Ok(())
    }
}
