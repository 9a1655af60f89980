//! The results, as tables and as files.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::driver::Load;
use crate::summary::RunSummary;

#[derive(clap::Args)]
pub struct OutputArguments {
    /// Also writes the results as JSON.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also writes a report with plots.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Default, Serialize)]
pub struct LoadReport {
    pub runs: Vec<RunSummary>,
    /// From a sweep: the highest rate that kept within its p99.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub highest_rate: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ratios: Vec<Ratio>,
}

#[derive(Serialize)]
pub struct Ratio {
    pub measure: String,
    pub against: String,
    /// The means of the rounds.
    pub ours: f64,
    pub theirs: f64,
    /// The ratio in each.
    pub rounds: Vec<f64>,
}

/// Its first row is its header.
pub type TextTable = Vec<Vec<String>>;

impl LoadReport {
    pub fn add_run(&mut self, run: RunSummary) -> RunSummary {
        eprintln!(
            "{}: {:.0} functions a second, p99 {:.1} ms",
            run.name,
            run.functions_per_second,
            run.p99()
        );
        self.runs.push(run.clone());
        run
    }

    /// A measure that it has already gets another round.
    pub fn add_ratio(&mut self, measure: &str, ours: f64, against: &str, theirs: f64) {
        let known = self
            .ratios
            .iter_mut()
            .find(|ratio| ratio.measure == measure && ratio.against == against);
        let Some(ratio) = known else {
            let rounds = vec![ours / theirs];
            return self.ratios.push(Ratio {
                measure: measure.into(),
                against: against.into(),
                ours,
                theirs,
                rounds,
            });
        };
        ratio.rounds.push(ours / theirs);
        ratio.ours += (ours - ratio.ours) / ratio.rounds.len() as f64;
        ratio.theirs += (theirs - ratio.theirs) / ratio.rounds.len() as f64;
    }

    pub fn tables(&self) -> Vec<TextTable> {
        let header = |names: &str| Vec::from_iter(names.split(", ").map(String::from));
        let run = |run: &RunSummary| {
            let load = match run.load {
                Load::Rate(rate) => format!("{rate:.0}/s"),
                Load::Concurrency(clients) => format!("{clients} at once"),
            };
            let counts = [run.right, run.wrong, run.refused, run.failed].map(|count| count.to_string());
            let rates = [run.requests_per_second, run.functions_per_second].map(|rate| format!("{rate:.0}"));
            let times = run.latency_ms;
            let refusals = run.refusal_ms;
            let times = [
                times.map(|t| t.p50),
                times.map(|t| t.p99),
                times.map(|t| t.max),
                refusals.map(|t| t.p99),
            ];
            let times = times.map(|time| time.map_or("-".into(), |time| format!("{time:.1}")));
            [&[run.name.clone(), load][..], &counts, &rates, &times].concat()
        };
        let ratio = |Ratio {
                         measure,
                         against,
                         ours,
                         theirs,
                         rounds,
                     }: &Ratio| {
            let [lowest, highest] =
                [f64::min, f64::max].map(|pick| rounds.iter().copied().fold(f64::NAN, pick));
            vec![
                measure.clone(),
                format!("{ours:.1}"),
                against.clone(),
                format!("{theirs:.1}"),
                format!("{:.2}", ours / theirs),
                format!("{lowest:.2}-{highest:.2}"),
            ]
        };
        let mut runs = vec![header(
            "run, load, right, wrong, 429, failed, requests/s, functions/s, p50 ms, p99 ms, max ms, 429 p99 ms",
        )];
        let mut ratios = vec![header("measure, ours, against, theirs, ratio, spread")];
        runs.extend(self.runs.iter().map(run));
        ratios.extend(self.ratios.iter().map(ratio));
        [runs, ratios]
            .into_iter()
            .filter(|table| table.len() > 1)
            .collect()
    }

    pub fn notes(&self) -> Vec<String> {
        let problem = |run: &RunSummary| {
            Some(format!(
                "A problem in `{}`: {}",
                run.name,
                run.first_problem.as_ref()?
            ))
        };
        let highest = self
            .highest_rate
            .map(|rate| format!("The highest rate within the target is {rate:.0} requests a second."));
        self.runs.iter().filter_map(problem).chain(highest).collect()
    }

    pub fn write(&self, outputs: &OutputArguments) -> Result<()> {
        for table in self.tables() {
            let width = |column: usize| table.iter().map(|row| row[column].len()).max().unwrap_or(0);
            for row in &table {
                let cells = row
                    .iter()
                    .enumerate()
                    .map(|(column, cell)| format!("{cell:0$}", width(column)));
                println!("{}", Vec::from_iter(cells).join("  ").trim_end());
            }
            println!();
        }
        self.notes().iter().for_each(|note| println!("{note}"));
        let save = |path: &PathBuf, text| {
            std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
        };
        outputs
            .json
            .iter()
            .try_for_each(|path| save(path, serde_json::to_string_pretty(self)?))?;
        outputs
            .html
            .iter()
            .try_for_each(|path| save(path, crate::html::page(self)?))
    }
}
