//! `tocopo-train judge`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use tocopo_inference::Engine;
use tocopo_judge::{Cache, JudgeTrainer, TrainedJudge};
use tocopo_mining::{Exclusions, History, load};
use tocopo_models::bundle::{Bundle, save_manifest};
use tocopo_reader::ReaderOptions;

#[derive(clap::Args)]
pub struct JudgeArguments {
    bundle: PathBuf,
    /// A git repository's folder, or NAME=FOLDER, for each repository that the fixes point into.
    #[arg(required = true, value_name = "REPO")]
    repositories: Vec<String>,
    /// The fixes to learn from. The network must not have seen their projects.
    #[arg(long, value_name = "FILE", default_value = "train/fixes/judge.jsonl")]
    fixes: PathBuf,
    /// Fixes of other projects, which set the threshold.
    #[arg(long, value_name = "FILE", default_value = "train/fixes/validation.jsonl")]
    validation: PathBuf,
    /// Thins each repository's fixes evenly to at most this many [default: all]
    #[arg(long, value_name = "COUNT")]
    fixes_per_repository: Option<NonZeroUsize>,
    /// How many functions in 1,000 a scan may flag.
    #[arg(long, default_value_t = 0.4)]
    alarms: f64,
    /// How many functions in 1,000 are taken to have a bug that a rule can repair. It scales every confidence.
    #[arg(long, default_value_t = 8.0)]
    bugs: f32,
    /// Only scores the bundle's judge, on these fixes.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["fixes", "validation", "alarms", "bugs"])]
    score: Option<PathBuf>,
    /// Keeps the past commits' files and the network's answers for the next run.
    #[arg(long, value_name = "DIR", default_value = "work/judge")]
    cache_dir: PathBuf,
    /// Refuses the projects that are reserved for evaluating tocopo, and leaves out vendored code.
    #[arg(long)]
    skip_reserved: bool,
    #[command(flatten)]
    reader: ReaderOptions,
}

impl JudgeArguments {
    pub fn run(&self) -> Result<()> {
        ensure!(
            (0.0..=1000.0).contains(&self.alarms),
            "--alarms must be from 0 to 1000"
        );
        ensure!(
            self.bugs > 0.0 && self.bugs < 1000.0,
            "--bugs must be between 0 and 1000"
        );
        let open = |argument: &String| History::open(argument, Exclusions::new(self.skip_reserved));
        let bundle = Bundle::load(&self.bundle)?;
        let mut manifest = bundle.manifest.clone();
        let reader = self.reader.open()?;
        let trainer = JudgeTrainer {
            histories: &self.repositories.iter().map(open).collect::<Result<Vec<_>>>()?,
            engine: &Engine::local(bundle)?,
            cache: &Cache(self.cache_dir.clone()),
            most_fixes: self.fixes_per_repository.unwrap_or(NonZeroUsize::MAX),
            reader: reader.as_deref(),
        };
        if let Some(fixes) = &self.score {
            print!("{}", trainer.score(&manifest, &load(fixes)?)?);
            return Ok(());
        }
        let TrainedJudge {
            judge,
            defaults,
            tables,
        } = trainer.train(
            &load(&self.fixes)?,
            &load(&self.validation)?,
            self.bugs / 1000.0,
            self.alarms / 1000.0,
        )?;
        println!("{tables}\nThe threshold of a scan is {:.4}.", judge.threshold);
        for (rule, is_on) in defaults {
            if !is_on {
                println!("{} is off by default.", rule.name());
            }
            manifest
                .calibration
                .entry(rule.name().into())
                .or_default()
                .default = is_on;
        }
        // They were on another scale.
        if manifest.changed_lines.take().is_some() {
            eprintln!(
                "warning: the thresholds for changed lines are dropped; fit them again with `calibrate --replay`"
            );
        }
        manifest.judge = Some(judge);
        Ok(save_manifest(&manifest, &self.bundle)?)
    }
}
