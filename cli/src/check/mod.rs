//! `tocopo check`

mod cache;
mod diff;
mod fix;
mod scan;
mod walk;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

pub use self::diff::Base;
use self::scan::Scan;
use self::walk::FileToCheck;
pub use self::walk::{find as find_files, find_paths, is_python, is_tool_folder};
use crate::analyser::AnalyserArguments;
use crate::project::{Baseline, Overrides, Projects};
use crate::report::{ExitArguments, OutputFormat, Report};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files and folders; `-` is standard input.
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    #[arg(
        long,
        env = "TOCOPO_OUTPUT_FORMAT",
        value_enum,
        value_name = "FORMAT",
        default_value = "full"
    )]
    output_format: OutputFormat,
    /// Reports only what changed since the merge base of REV and HEAD.
    #[arg(long, value_name = "REV")]
    diff: Option<String>,
    /// Reports everything, with the thresholds for changed lines on what changed since REV. --diff overrides it.
    #[arg(long, value_name = "REV")]
    changed_since: Option<String>,
    /// Shows each repair, and applies those that you accept.
    #[arg(long, conflicts_with_all = ["stdin_filename", "output_format"])]
    fix: bool,
    /// Accepts the present findings: writes them to the baseline, and reports none.
    #[arg(long, conflicts_with_all = ["diff", "fix"])]
    update_baseline: bool,
    /// Reads standard input as the file of this name.
    #[arg(long, value_name = "NAME")]
    stdin_filename: Option<PathBuf>,
    #[arg(long, env = "TOCOPO_NO_CACHE", value_parser = clap::builder::FalseyValueParser::new())]
    no_cache: bool,
    /// [default: reviews, in the user's cache folder for tocopo]
    #[arg(long, env = "TOCOPO_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    exit: ExitArguments,
    #[command(flatten)]
    analyser: AnalyserArguments,
}

pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let projects = Projects::new(arguments.overrides.clone())?;
    let standard_input = arguments.standard_input()?;
    let walk::FoundFiles {
        mut targets,
        excluded,
    } = walk::find(&arguments.paths, &projects)?;
    let base = arguments.base(&projects)?;
    let mut elsewhere = 0;
    if let Some(base) = base
        .as_ref()
        .filter(|_| arguments.diff.is_some() && standard_input.is_none())
    {
        // A path that does not exist stays, to be reported.
        let (ours, others): (Vec<FileToCheck>, _) = targets
            .into_iter()
            .partition(|target| !target.path.exists() || base.covers(&target.path));
        targets = ours;
        elsewhere = others.len();
    }

    let analyser = arguments.analyser.open()?;
    let progress = ProgressBar::new(targets.len() as u64).with_style(ProgressStyle::with_template(
        "{bar:40} {pos}/{len} files, {eta} left",
    )?);
    let mut report = Report {
        model: analyser.model().clone(),
        files: Vec::new(),
    };
    let cache_folder = arguments.cache_folder();
    let scan = Scan {
        projects: &projects,
        analyser: &*analyser,
        cache_folder: cache_folder.as_deref(),
        base: base.as_ref(),
        keeps_old_findings: arguments.diff.is_none(),
        standard_input: standard_input.as_deref(),
        progress: &progress,
    };
    let mut known = 0;
    targets.sort_by(|a, b| a.project.root.cmp(&b.project.root));
    for targets in targets.chunk_by(|a: &FileToCheck, b| a.project.root == b.project.root) {
        let project = &*targets[0].project;
        let is_new = arguments.update_baseline && !project.baseline_path().exists();
        let mut baseline = if is_new {
            Baseline::default()
        } else {
            project.baseline()?
        };
        analyser.warn_of_high_setting(&project.settings);
        let mut files = scan
            .run(project, targets)
            .inspect_err(|_| progress.finish_and_clear())?;
        if arguments.update_baseline {
            baseline.update(&files, &projects.absolute(&project.baseline_path()))?;
        }
        known += baseline.apply(&mut files);
        report.files.extend(files);
    }
    progress.finish_and_clear();
    report.files.sort_by(|a, b| a.location.cmp(&b.location));
    report
        .files
        .iter_mut()
        .for_each(|file| file.rename(&projects.current_folder));

    let repaired = if arguments.fix {
        fix::offer(&mut report.files)?
    } else {
        0
    };
    if !arguments.fix {
        report.print(arguments.output_format)?;
    }
    report.summarise(&[
        (repaired, "repaired"),
        (known, "in the baseline"),
        (excluded, "named but excluded"),
        (elsewhere, "in other repositories and not compared"),
    ]);
    Ok(report.exit_code(&arguments.exit))
}

impl Arguments {
    /// The commit that tells which lines changed, if one was asked for.
    fn base(&self, projects: &Projects) -> Result<Option<Base>> {
        let path = projects.absolute(&self.paths[0]);
        match (&self.diff, &self.changed_since) {
            // The pre-commit hook also runs for a repository's first commit.
            (None, Some(revision)) if revision == "HEAD" && !Base::has_commits(&path)? => {
                eprintln!("warning: no line counts as changed, since the repository has no commit yet");
                Ok(None)
            }
            (Some(revision), _) | (None, Some(revision)) => Base::new(revision, &path).map(Some),
            (None, None) => {
                ensure!(
                    self.overrides.sensitivity.is_none(),
                    "--sensitivity is for changed lines, so it needs --diff or --changed-since"
                );
                Ok(None)
            }
        }
    }

    /// Reads it if it was asked for, and then makes its name the only path.
    fn standard_input(&mut self) -> Result<Option<Vec<u8>>> {
        if self.stdin_filename.is_none() && !self.paths.iter().any(|path| path == Path::new("-")) {
            return Ok(None);
        }
        ensure!(
            matches!(&self.paths[..], [only] if only == Path::new("-") || only == Path::new(".")),
            "standard input cannot be checked together with other paths"
        );
        ensure!(
            !self.fix,
            "--fix reads your answers from standard input, so it needs files"
        );
        self.paths = vec![self.stdin_filename.clone().unwrap_or("-".into())];
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    fn cache_folder(&self) -> Option<PathBuf> {
        self.cache_dir
            .clone()
            .or_else(|| Some(tocopo_programs::cache_folder().ok()?.join("reviews")))
            .filter(|_| !self.no_cache)
    }
}
