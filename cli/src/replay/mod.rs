//! `tocopo replay`: what reviews of a repository's past commits would have said.

mod commits;
mod summary;

use std::path::PathBuf;
use std::process::ExitCode;

use anstream::eprint;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use tocopo_mining::replay::{FORMAT, Replay};
use tocopo_mining::{Exclusions, History, Kinds, LeftOut, MinedFix};

use self::commits::Replayer;
pub use self::commits::Sample;
pub use self::summary::details;
use crate::analyser::{Analyser, AnalyserArguments};
use crate::project::{Overrides, Projects};
use crate::report::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// A git repository's folder, or NAME=FOLDER.
    #[arg(value_name = "REPO", default_value = ".")]
    repositories: Vec<String>,
    /// How many ordinary commits of each repository to review, drawn from its whole history.
    #[arg(long, value_name = "COUNT", default_value_t = 200)]
    commits: usize,
    /// Replays the fixes that this file holds or points to [default: mine the history]
    #[arg(long, value_name = "FILE")]
    fixes: Option<PathBuf>,
    /// Refuses the projects that are reserved for evaluating tocopo, and leaves out vendored code.
    #[arg(long)]
    skip_reserved: bool,
    #[arg(long, value_enum, value_name = "FORMAT", default_value = "text")]
    output_format: ReplayFormat,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    analyser: AnalyserArguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReplayFormat {
    /// Each bug and each comment, and then the totals.
    Text,
    /// The same as data, from which `tocopo-train calibrate` can fit thresholds.
    Json,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let open = |argument: &String| History::open(argument, Exclusions::new(arguments.skip_reserved));
    let histories = arguments
        .repositories
        .iter()
        .map(open)
        .collect::<Result<Vec<_>>>()?;

    let projects = Projects::new(arguments.overrides.clone())?;
    let mut left_out = LeftOut::default();
    let fixes = match &arguments.fixes {
        Some(path) => tocopo_mining::rebuild(&histories, &tocopo_mining::load(path)?)?,
        None => tocopo_mining::mine(&histories, Kinds::OfRules, &mut left_out)?,
    };

    let sample = Sample::Drawn(arguments.commits);
    let mut replay = arguments
        .analyser
        .with_one_model(|analyser| replay(&histories, &fixes, sample, &projects, analyser))?;
    replay.min_confidence = arguments.overrides.min_confidence;
    left_out.merge(replay.left_out);
    replay.left_out = left_out;
    match arguments.output_format {
        ReplayFormat::Text => print(&(summary::details(&replay) + &summary::totals(&replay)))?,
        ReplayFormat::Json => {
            print(&(serde_json::to_string_pretty(&replay)? + "\n"))?;
            eprint!("{}", summary::totals(&replay));
        }
    }
    eprint!("{}", replay.left_out);
    Ok(ExitCode::SUCCESS)
}

pub fn replay(
    histories: &[History],
    fixes: &[MinedFix],
    sample: Sample,
    projects: &Projects,
    analyser: &dyn Analyser,
) -> Result<Replay> {
    let (Sample::Drawn(count) | Sample::Latest(count)) = sample;
    let progress = ProgressBar::new((fixes.len() + count * histories.len()) as u64).with_style(
        ProgressStyle::with_template("{bar:40} {pos}/{len} commits, {eta} left")?,
    );
    let replay_one = |history: &History| {
        let replayer = Replayer::new(history, analyser, projects, &progress);
        let own = Vec::from_iter(fixes.iter().filter(|fix| fix.pointer.repository == history.name));
        let (bugs, commits) = replayer.run(&own, sample)?;
        Ok((bugs, commits, replayer.left_out.into_inner()))
    };
    let results = histories
        .par_iter()
        .with_max_len(1)
        .map(replay_one)
        .collect::<Result<Vec<_>>>();
    progress.finish_and_clear();

    let model = analyser.model();
    let mut replay = Replay {
        format: FORMAT,
        model: format!("{}@{}", model.name, model.version),
        second_reader: analyser.second_reader(),
        min_confidence: None,
        bugs: Vec::new(),
        commits: Vec::new(),
        left_out: LeftOut::default(),
    };
    for (bugs, commits, left_out) in results? {
        replay.bugs.extend(bugs);
        replay.commits.extend(commits);
        replay.left_out.merge(left_out);
    }
    Ok(replay)
}
