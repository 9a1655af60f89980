//! `tocopo-train calibrate`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tocopo_manifest::Prior;
use tocopo_mining::MinedFix;
use tocopo_mining::replay::Replay;
use tocopo_models::bundle::{Bundle, save_manifest};
use tocopo_review::AdviceKind;
use tocopo_train::corpus::{self, CorpusFunction, Split};
use tocopo_train::eval::{CalibrationRun, EvaluatedModel, EvaluationSet, fit_advice, fit_changed_lines};

use super::CORPUS;

#[derive(clap::Args)]
pub struct CalibrateArguments {
    bundle: PathBuf,
    #[arg(long, value_name = "DIR", default_value = CORPUS)]
    corpus: PathBuf,
    /// How many unmodified functions in 1,000 may be flagged.
    #[arg(long, default_value_t = 1.5)]
    alarms: f64,
    /// How many functions in 1,000 may get false advice of each kind.
    #[arg(long, default_value_t = 0.5)]
    advice_alarms: f64,
    /// Also fits, from these real bugs, how the odds of a bug grow with a function's size.
    #[arg(long, value_name = "FILE")]
    fixes: Option<PathBuf>,
    /// Fits the thresholds for changed lines instead, from the JSON of `tocopo replay --min-confidence 0`.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["corpus", "alarms", "advice_alarms", "fixes"])]
    replay: Option<PathBuf>,
}

impl CalibrateArguments {
    pub fn run(&self) -> Result<()> {
        ensure!(
            [self.alarms, self.advice_alarms]
                .iter()
                .all(|rate| (0.0..=1000.0).contains(rate)),
            "--alarms and --advice-alarms must be from 0 to 1000"
        );
        let mut bundle = Bundle::load(&self.bundle)?;
        if let Some(path) = &self.replay {
            let (thresholds, table) = fit_changed_lines(&bundle.manifest, &Replay::load(path)?)?;
            print!("{table}");
            bundle.manifest.changed_lines = Some(thresholds);
            return Ok(save_manifest(&bundle.manifest, &self.bundle)?);
        }
        let records = corpus::load(&self.corpus, Split::Validation)?;
        if let Some(path) = &self.fixes {
            // They were fitted to confidences under the old prior.
            if bundle.manifest.changed_lines.take().is_some() {
                eprintln!(
                    "warning: the thresholds for changed lines are dropped; fit them again with --replay"
                );
            }
            if bundle.manifest.judge.take().is_some() {
                eprintln!("warning: the judge is dropped; train it again with `judge`");
            }
            bundle.manifest.prior = None;
            bundle.manifest.prior = fit_prior(bundle.clone(), &tocopo_mining::load(path)?, &records)?;
        }
        let mut manifest = bundle.manifest.clone();
        let evaluated = EvaluatedModel::bundle(bundle)?;
        let calibration_run = CalibrationRun::run(&*evaluated.predictor, evaluated.review_task()?, &records)?;
        manifest.calibration = calibration_run.fit(self.alarms / 1000.0);
        print!("{}", calibration_run.table(&manifest.calibration));
        for kind in AdviceKind::ALL
            .into_iter()
            .filter(|kind| evaluated.tasks.contains(&kind.task()))
        {
            let setting = fit_advice(&*evaluated.predictor, kind, &records, self.advice_alarms / 1000.0)?;
            println!("{:<18} {:.4}", kind.name(), setting.threshold);
            manifest.calibration.insert(kind.name().into(), setting);
        }
        Ok(save_manifest(&manifest, &self.bundle)?)
    }
}

fn fit_prior(bundle: Bundle, fixes: &[MinedFix], records: &[CorpusFunction]) -> Result<Option<Prior>> {
    let evaluated = EvaluatedModel::bundle(bundle)?;
    let task = evaluated.review_task()?;
    let predictor = &*evaluated.predictor;
    let eval_set = EvaluationSet::of_fixes(task, fixes)?;
    let answers = predictor.predict(task, &eval_set.samples)?;
    let tried = eval_set.try_priors(
        &answers,
        &CalibrationRun::on_unmodified(predictor, task, records)?,
    )?;
    println!("odds of a bug       % of the fixes repaired, at 0.2% to 2% false alarms");
    for (Prior { nodes, exponent }, recall) in &tried {
        println!(
            "{:<19} {:.1}",
            format!("(nodes / {nodes}) ^ {exponent}"),
            100.0 * recall
        );
    }
    println!();
    // `max_by` keeps the last of equal recalls, so reversing lets the smallest exponent win a tie.
    Ok(tried
        .into_iter()
        .rev()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(prior, _)| prior))
}
