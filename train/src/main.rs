//! `tocopo-train`: builds the corpus, trains, evaluates and calibrates.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};
use tocopo_models::bundle::Bundle;
use tocopo_tasks::Task;
use tocopo_train::corpus::{self, Split};
use tocopo_train::eval::{Row, Subject, Suite, Trial, great};
use tocopo_train::fixes;
use tocopo_train::recipe::Recipe;
use tocopo_train::torch::{DeviceChoice, Hardware, Precision};
use tocopo_train::training::Run;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CORPUS: &str = "work/corpus";

/// Builds the corpus, trains, evaluates and calibrates tocopo's models.
#[derive(Parser)]
#[command(name = "tocopo-train", version)]
enum Command {
    /// Builds the corpus from a manifest of pinned packages.
    Corpus {
        #[arg(long, default_value = "train/corpus.toml")]
        manifest: PathBuf,
        /// Files of GREAT, HumanEval, MBPP or mined fixes, whose near-duplicates are left out.
        #[arg(long, value_name = "FILE", num_args = 1..)]
        exclude: Vec<PathBuf>,
        #[arg(long, value_name = "DIR", default_value = CORPUS)]
        out: PathBuf,
    },
    /// Finds the commits that fix one variable, one operator or one swap, and stores each function
    /// before and after.
    Mine {
        /// A git repository's folder, or NAME=FOLDER.
        #[arg(required = true, value_name = "REPO")]
        repositories: Vec<String>,
        #[arg(long, value_name = "FILE", default_value = "work/fixes.jsonl")]
        out: PathBuf,
        /// Also writes only the fixes' pointers, which hold no code.
        #[arg(long, value_name = "FILE")]
        pointers: Option<PathBuf>,
        /// Rebuilds the fixes that this file points to, instead of searching.
        #[arg(long, value_name = "FILE")]
        rebuild: Option<PathBuf>,
    },
    /// Trains as a recipe says. Run it again to resume.
    Train {
        recipe: PathBuf,
        #[arg(long, value_name = "DIR", default_value = CORPUS)]
        corpus: PathBuf,
        /// The folder for checkpoints [default: work/runs/NAME, by the recipe's name]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Starts a new run from this bundle's weights and vocabulary.
        #[arg(long, value_name = "BUNDLE")]
        from: Option<PathBuf>,
        /// Real fixes from `mine`, for a recipe with a [fixes] table.
        #[arg(long, value_name = "FILE")]
        fixes: Option<PathBuf>,
        /// Leaves out the fixes that are near-duplicates of code in these evaluation files.
        #[arg(long, value_name = "FILE", num_args = 1.., requires = "fixes")]
        exclude: Vec<PathBuf>,
        #[command(flatten)]
        hardware: HardwareArguments,
    },
    /// Scores each task on held-out projects, beside a trivial baseline.
    Eval(Eval),
    /// Fits each rule's threshold on the unmodified validation projects, and stores it in the bundle.
    Calibrate {
        bundle: PathBuf,
        #[arg(long, value_name = "DIR", default_value = CORPUS)]
        corpus: PathBuf,
        /// How many unmodified functions in 1,000 may be flagged.
        #[arg(long, default_value_t = 1.5)]
        alarms: f64,
    },
}

#[derive(Args)]
struct Eval {
    /// A bundle's folder, a checkpoint's file, or a server's URL.
    model: String,
    #[arg(long, value_name = "DIR", default_value = CORPUS)]
    corpus: PathBuf,
    #[arg(long, value_enum, default_value = "test")]
    split: Split,
    /// The most exercises for each task; 0 leaves the corpus out.
    #[arg(long, default_value_t = 4000)]
    examples: usize,
    /// Also scores this file of GREAT's variable-misuse examples.
    #[arg(long, value_name = "FILE")]
    great: Option<PathBuf>,
    /// Also counts the false alarms and the repairs at the model's thresholds.
    #[arg(long)]
    thresholds: bool,
    /// Also scores these real bugs, from `mine`. It implies --thresholds.
    #[arg(long, value_name = "FILE")]
    fixes: Option<PathBuf>,
    /// Also writes the scores to this file.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    hardware: HardwareArguments,
}

#[derive(Args)]
struct HardwareArguments {
    #[arg(long, value_enum, default_value = "auto")]
    device: DeviceChoice,
    #[arg(long, value_enum, default_value = "auto")]
    precision: Precision,
}

fn eval(arguments: &Eval) -> Result<()> {
    let subject = match Path::new(&arguments.model) {
        _ if arguments.model.contains("://") => Subject::server(&arguments.model)?,
        folder if folder.is_dir() => Subject::bundle(Bundle::load(folder)?)?,
        file => Subject::checkpoint(
            file,
            Hardware::choose(arguments.hardware.device, arguments.hardware.precision)?,
        )?,
    };
    let needs_trial = arguments.thresholds || arguments.fixes.is_some();
    let needs_corpus = arguments.examples > 0 || needs_trial;
    let records = if needs_corpus { corpus::load(&arguments.corpus, arguments.split)? } else { Vec::new() };
    let mut suites = Vec::new();
    for &task in subject.tasks.iter().filter(|_| arguments.examples > 0) {
        suites.push((arguments.split.to_string(), Suite::draw(task, &records, arguments.examples)?));
    }
    if let Some(path) = &arguments.great {
        subject.review_task()?;
        for &task in subject.tasks.iter().filter(|task| Task::REVIEWING.contains(task)) {
            suites.push(("GREAT".into(), great::suite(path, task)?));
        }
    }
    println!("{}", Row::HEADER);
    let mut rows = Vec::new();
    for (data, suite) in suites {
        let new = suite.rows(&data, &subject.predictor.predict(suite.task, &suite.exercises)?);
        new.iter().for_each(|row| println!("{row}"));
        rows.extend(new);
    }
    if needs_trial {
        let task = subject.review_task()?;
        let real =
            arguments.fixes.as_deref().map(|path| Suite::of_fixes(task, &fixes::load(path)?)).transpose()?;
        let trial = Trial::run(&*subject.predictor, task, &records)?;
        if let Some(suite) = real {
            let new = suite.real_rows(
                &subject.predictor.predict(task, &suite.exercises)?,
                &trial.unmodified,
                &subject.calibration,
            );
            new.iter().for_each(|row| println!("{row}"));
            rows.extend(new);
        }
        print!("\n{}", trial.table(&subject.calibration));
    }
    if let Some(path) = &arguments.json {
        std::fs::write(path, serde_json::to_vec_pretty(&rows)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn calibrate(folder: &Path, corpus: &Path, alarms: f64) -> Result<()> {
    ensure!((0.0..=1000.0).contains(&alarms), "--alarms must be from 0 to 1000");
    let bundle = Bundle::load(folder)?;
    let mut manifest = bundle.manifest.clone();
    let subject = Subject::bundle(bundle)?;
    let trial =
        Trial::run(&*subject.predictor, subject.review_task()?, &corpus::load(corpus, Split::Validation)?)?;
    manifest.calibration = trial.fit(alarms / 1000.0);
    print!("{}", trial.table(&manifest.calibration));
    Ok(manifest.save(folder)?)
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Corpus { manifest, exclude, out } => corpus::build(&manifest, &exclude, &out),
        Command::Train { recipe, corpus, out, from, fixes, exclude, hardware } => {
            let recipe = Recipe::load(&recipe)?;
            let hardware = Hardware::choose(hardware.device, hardware.precision)?;
            let folder = out.unwrap_or_else(|| PathBuf::from("work/runs").join(&recipe.name));
            ensure!(
                fixes.is_none() || recipe.fixes.is_some(),
                "the recipe has no [fixes] table, so --fixes would go unused"
            );
            let mut real = Vec::new();
            if let Some(path) = fixes {
                real = fixes::load(&path)?;
                let count = real.len();
                corpus::keep_trainable(&mut real, &corpus, &exclude)?;
                eprintln!("{} of {count} fixes are not near-duplicates of evaluation code", real.len());
            }
            Run {
                recipe: &recipe,
                corpus: &corpus,
                fixes: &real,
                folder: &folder,
                from: from.as_deref(),
                hardware,
            }
            .train()
        }
        Command::Mine { repositories, out, pointers, rebuild } => {
            let found = match rebuild {
                Some(path) => fixes::rebuild(&repositories, &fixes::load(&path)?)?,
                None => fixes::mine(&repositories)?,
            };
            fixes::save(&out, &found)?;
            println!("{} fixes in {}", found.len(), out.display());
            pointers.map_or(Ok(()), |path| fixes::save(&path, found.iter().map(|fix| &fix.pointer)))
        }
        Command::Eval(arguments) => eval(&arguments),
        Command::Calibrate { bundle, corpus, alarms } => calibrate(&bundle, &corpus, alarms),
    }
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
