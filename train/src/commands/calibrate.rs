//! `tocopo-train calibrate`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tocopo_graph::Function;
use tocopo_models::bundle::Bundle;
use tocopo_train::corpus::{self, Split};
use tocopo_train::eval::{Subject, Trial, fit_prior};
use tocopo_train::fixes::{self, Fix};

use super::CORPUS;

#[derive(clap::Args)]
pub struct Calibrate {
    bundle: PathBuf,
    #[arg(long, value_name = "DIR", default_value = CORPUS)]
    corpus: PathBuf,
    /// How many unmodified functions in 1,000 may be flagged.
    #[arg(long, default_value_t = 1.5)]
    alarms: f64,
    /// Also fits, from these real bugs, how the odds of a bug grow with a function's size.
    #[arg(long, value_name = "FILE")]
    fixes: Option<PathBuf>,
}

impl Calibrate {
    pub fn run(&self) -> Result<()> {
        ensure!((0.0..=1000.0).contains(&self.alarms), "--alarms must be from 0 to 1000");
        let (mut bundle, records) =
            (Bundle::load(&self.bundle)?, corpus::load(&self.corpus, Split::Validation)?);
        if let Some(path) = &self.fixes {
            let size = |fix: &Fix| Some(Function::parse(&fix.before).ok()?.tree().nodes().len());
            let buggy = Vec::from_iter(fixes::load(path)?.iter().filter_map(size));
            let prior = fit_prior(&buggy, &Vec::from_iter(records.iter().map(|record| record.nodes)))?;
            println!("the odds of a bug are (nodes / {:.0}) ^ {:.2}", prior.nodes, prior.exponent);
            bundle.manifest.prior = Some(prior);
        }
        let mut manifest = bundle.manifest.clone();
        let subject = Subject::bundle(bundle)?;
        let trial = Trial::run(&*subject.predictor, subject.review_task()?, &records)?;
        manifest.calibration = trial.fit(self.alarms / 1000.0);
        print!("{}", trial.table(&manifest.calibration));
        Ok(manifest.save(&self.bundle)?)
    }
}
