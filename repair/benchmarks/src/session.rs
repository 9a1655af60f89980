//! What every evaluation has: a seeded subset, a store, threads, and a report at the end.

use std::io::{IsTerminal, Write};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tocopo_generate::{Generator, GeneratorOptions};
use tocopo_sandbox::SandboxOptions;
use tocopo_storage::text;

use crate::{BenchmarkReport, CachedGenerator, Harness, ResultStore};

#[derive(clap::Args)]
pub struct SessionOptions {
    /// Runs only this many problems, drawn by --seed. A smaller subset is part of any larger one.
    #[arg(long, value_name = "N")]
    pub problems: Option<std::num::NonZeroUsize>,
    /// For the subset and the samples.
    #[arg(long, default_value_t = 0)]
    pub seed: u32,
    /// Keeps every sample and result. Run the same command again to resume.
    #[arg(long, value_name = "DIR", default_value = "work/eval")]
    store: PathBuf,
    /// How many problems are worked on at once; by default, one for each core.
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroU16>,
    /// Also writes the report, with each problem's marks, to this file.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

/// For a command that has programs written and run.
#[derive(clap::Args)]
pub struct GenerateAndRunOptions {
    #[command(flatten)]
    session: SessionOptions,
    #[command(flatten, next_help_heading = "Generator")]
    generator: GeneratorOptions,
    #[command(flatten)]
    sandbox: SandboxOptions,
}

impl GenerateAndRunOptions {
    pub fn open(&self) -> Result<(EvaluationSession<'_>, CachedGenerator, Harness)> {
        let session = self.session.open()?;
        let generator = session.generator(&self.generator)?;
        let harness = Harness::open(&self.sandbox, session.store.clone())?;
        Ok((session, generator, harness))
    }
}

pub struct EvaluationSession<'a> {
    pub options: &'a SessionOptions,
    pub store: Arc<ResultStore>,
}

impl SessionOptions {
    pub fn open(&self) -> Result<EvaluationSession<'_>> {
        Ok(EvaluationSession {
            options: self,
            store: Arc::new(ResultStore::open(&self.store)?),
        })
    }
}

impl EvaluationSession<'_> {
    /// The generator that the user named, behind the store.
    pub fn generator(&self, options: &GeneratorOptions) -> Result<CachedGenerator> {
        let generator: Arc<dyn Generator> = options.open()?.context("this needs a generator; see --help")?;
        Ok(CachedGenerator {
            generator,
            store: self.store.clone(),
        })
    }

    /// The chosen problems, and a description of the subset for the report's title.
    pub fn subset<T>(&self, mut problems: Vec<T>, id: impl Fn(&T) -> &str) -> (Vec<T>, String) {
        let all = problems.len();
        let seed = self.options.seed;
        problems.sort_by_cached_key(|problem| self.digest(id(problem)));
        problems.truncate(self.options.problems.map_or(all, usize::from));
        let words = match problems.len() {
            count if count < all => format!("{count} of {all} problems (seed {seed})"),
            _ => format!("all {all} problems"),
        };
        (problems, words)
    }

    /// A seed for one problem's samples, which no choice of subset changes.
    pub fn seed(&self, id: &str) -> u64 {
        u64::from_be_bytes(self.digest(id).as_chunks().0[3])
    }

    fn digest(&self, id: &str) -> [u8; 32] {
        Sha256::digest(format!("{} {id}", self.options.seed)).into()
    }

    /// `work` on each item, in order, on several threads. The first error stops them all.
    pub fn map<T: Sync, U: Send>(
        &self,
        label: &str,
        items: &[T],
        work: impl Fn(&T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let next = AtomicUsize::new(0);
        let done = AtomicUsize::new(0);
        let worker = || {
            let mut results = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(item) = items.get(index) else {
                    return anyhow::Ok(results);
                };
                let result = work(item).inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?;
                results.push((index, result));
                show_progress(label, done.fetch_add(1, Ordering::Relaxed) + 1, items.len());
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = self
            .options
            .jobs
            .map_or(cores, |jobs| jobs.get().into())
            .min(items.len());
        let mut results = Vec::new();
        std::thread::scope(|scope| {
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, worker);
            for thread in (0..threads).map(spawn).collect::<Result<Vec<_>, _>>()? {
                results.extend(thread.join().map_err(|_| anyhow!("a worker failed"))??);
            }
            anyhow::Ok(())
        })?;
        results.sort_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Prints the table, and writes the JSON if it was asked for.
    pub fn publish(&self, report: &BenchmarkReport) -> Result<()> {
        write!(std::io::stdout(), "{report}")?;
        let Some(path) = &self.options.json else {
            return Ok(());
        };
        let json = serde_json::to_string(report)? + "\n";
        std::fs::write(path, json).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Rewrites one line on a terminal. In a log, it prints a line at each tenth of the work.
fn show_progress(label: &str, done: usize, all: usize) {
    let mut stderr = std::io::stderr();
    let is_live = stderr.is_terminal() && done < all;
    if is_live || done == all || (all >= 100 && done.is_multiple_of(all / 10)) {
        let _ = write!(
            stderr,
            "{label}: {done} of {all}{}",
            if is_live { '\r' } else { '\n' }
        );
    }
}

/// Each record of a file of JSON lines, through `convert`. There must be at least one.
pub fn read_records<R: DeserializeOwned, T>(
    path: &Path,
    convert: impl FnMut(R) -> Result<T>,
) -> Result<Vec<T>> {
    let records = text::map_json_lines(path, convert)?;
    ensure!(!records.is_empty(), "{} has no problems", path.display());
    Ok(records)
}
