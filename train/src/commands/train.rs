//! `tocopo-train train`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tocopo_mining::MinedFix;
use tocopo_train::alarms::{Alarm, Alarms};
use tocopo_train::recipe::{Recipe, RecipeOverride, RecipeVariant};
use tocopo_train::training::{BEST, TrainingRun};

use super::{CORPUS, HardwareArguments};

#[derive(clap::Args)]
pub struct TrainArguments {
    recipe: PathBuf,
    /// Replaces a value of the recipe, as in architecture.encoder=ggnn.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<RecipeOverride>,
    #[arg(long, value_name = "DIR", default_value = CORPUS)]
    corpus: PathBuf,
    /// The folder for checkpoints [default: work/runs/NAME, by the recipe's name]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Starts a new run from this bundle's weights and vocabulary.
    #[arg(long, value_name = "BUNDLE")]
    from: Option<PathBuf>,
    /// Real fixes from `mine`, for a recipe with a [fixes] table or a `bugs.mined_share`.
    #[arg(long, value_name = "FILE")]
    fixes: Option<PathBuf>,
    /// Leaves out the fixes that are near-duplicates of code in these evaluation files.
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "fixes")]
    exclude: Vec<PathBuf>,
    /// False alarms from `screen`, for a recipe with an [alarms] table.
    #[arg(long, value_name = "FILE")]
    alarms: Option<PathBuf>,
    /// Trains nothing, and times the recipe's steps beside PyTorch eager, run by this interpreter.
    #[arg(long, value_name = "PYTHON", requires = "from")]
    benchmark: Option<PathBuf>,
    #[command(flatten)]
    hardware: HardwareArguments,
}

impl TrainArguments {
    pub fn run(&self) -> Result<()> {
        let variants = Recipe::load(&self.recipe, &self.set)?;
        let hardware = self.hardware.choose()?;
        let first = &variants[0].recipe;
        let folder = self
            .out
            .clone()
            .unwrap_or_else(|| Path::new("work/runs").join(&first.name));
        let alarms = self.false_alarms(first)?;
        let fixes = self.real_fixes(first)?;
        let run = TrainingRun {
            recipe: first,
            corpus: &self.corpus,
            fixes: &fixes,
            alarms: &alarms,
            folder: &folder,
            from: self.from.as_deref(),
            hardware,
        };
        if let Some(python) = &self.benchmark {
            print!("{}", run.benchmark(python)?);
            return Ok(());
        }
        let train = |recipe: &Recipe, folder: &Path| {
            TrainingRun {
                recipe,
                folder,
                ..run
            }
            .train()
        };
        match &variants[..] {
            [only] => train(&only.recipe, &folder).map(drop)?,
            _ => sweep(&variants, &folder, train)?,
        }
        println!("the best checkpoint is {}", folder.join(BEST).display());
        Ok(())
    }

    fn false_alarms(&self, recipe: &Recipe) -> Result<Vec<Alarm>> {
        let Some(path) = &self.alarms else {
            return Ok(Vec::new());
        };
        ensure!(
            recipe.alarms.is_some(),
            "the recipe has no [alarms] table, so --alarms would go unused"
        );
        Alarms::load(path)
    }

    fn real_fixes(&self, recipe: &Recipe) -> Result<Vec<MinedFix>> {
        let Some(path) = &self.fixes else {
            return Ok(Vec::new());
        };
        ensure!(
            recipe.fixes.is_some() || recipe.bugs.mined_share > 0.0,
            "the recipe has no [fixes] table and no `bugs.mined_share`, so --fixes would go unused"
        );
        let mut fixes = tocopo_mining::load(path)?;
        let count = fixes.len();
        tocopo_train::corpus::keep_trainable(&mut fixes, &self.corpus, &self.exclude)?;
        eprintln!(
            "{} of {count} fixes are not near-duplicates of evaluation code",
            fixes.len()
        );
        Ok(fixes)
    }
}

/// Trains each variant in a folder of its own, and copies out the checkpoint that is best on validation.
fn sweep(
    variants: &[RecipeVariant],
    folder: &Path,
    train: impl Fn(&Recipe, &Path) -> Result<f64>,
) -> Result<()> {
    let mut results = Vec::new();
    for (number, RecipeVariant { settings, recipe }) in (1..).zip(variants) {
        let settings = Vec::from_iter(settings.iter().map(RecipeOverride::to_string)).join(" ");
        eprintln!("run {number} of {}: {settings}", variants.len());
        // The folder is named by its settings, so that a sweep can be widened without mixing up its runs.
        let own = folder.join(format!(
            "sweep-{:08x}",
            xxhash_rust::xxh3::xxh3_64(settings.as_bytes()) as u32
        ));
        match train(recipe, &own) {
            Ok(score) => results.push((score, own, settings)),
            Err(error) => eprintln!("run {number} failed: {error:#}"),
        }
    }
    results.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (score, own, settings) in &results {
        println!("{score:.3}  {}  {settings}", own.display());
    }
    let (_, best, _) = results.first().context("every run of the sweep failed")?;
    Ok(tocopo_storage::replace_file(
        &folder.join(BEST),
        &std::fs::read(best.join(BEST))?,
    )?)
}
