//! `tocopo-train report`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use maud::html;
use tocopo_datasets::Split;
use tocopo_plot::{Markup, Points, page, plot};
use tocopo_rules::Rule;
use tocopo_train::corpus;
use tocopo_train::eval::{CalibrationRun, CurvePoint, EvaluatedModel, EvaluationSet};
use tocopo_train::training::history;

use super::{CORPUS, HardwareArguments};

/// The share of functions that are taken to have a bug.
const PREVALENCE: f64 = 0.01;
/// The plot stops at this rate of false alarms, since no team would accept more.
const MAX_ALARM_RATE: f64 = 0.05;
const MAX_POINTS: usize = 100;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subjects").args(["run", "model"]).required(true).multiple(true))]
pub struct ReportArguments {
    /// A run's folder, for its training curves. Repeat it to compare runs.
    #[arg(long, value_name = "DIR")]
    run: Vec<PathBuf>,
    /// A bundle, a checkpoint or a server's URL, for its precision and recall. Repeat it to compare models.
    #[arg(long)]
    model: Vec<String>,
    /// Real bugs, from `mine`, to plot beside the injected ones.
    #[arg(long, value_name = "FILE", requires = "model")]
    fixes: Option<PathBuf>,
    #[arg(long, value_name = "DIR", default_value = CORPUS)]
    corpus: PathBuf,
    #[arg(long, value_enum, default_value = "validation")]
    split: Split,
    #[arg(long, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
    #[command(flatten)]
    hardware: HardwareArguments,
}

/// For each plot's title, its lines by name.
type Plots<T> = BTreeMap<String, BTreeMap<String, T>>;

impl ReportArguments {
    pub fn run(&self) -> Result<()> {
        let training = self.training()?;
        let thresholds = self.thresholds()?;
        let body = html! {
            @if !training.is_empty() { h2 { "Training" } }
            @for plot in training { (plot) }
            @if !thresholds.is_empty() {
                h2 { "Thresholds" }
                p {
                    "A bug counts if its finding has the right repair. Every finding on an unmodified " (self.split)
                    " function is a false alarm. Precision assumes that " (100.0 * PREVALENCE) "% of functions have a bug."
                }
            }
            @for pair in thresholds { div { @for plot in pair { (plot) } } }
        };
        std::fs::write(&self.out, page("tocopo training", body))
            .with_context(|| format!("cannot write {}", self.out.display()))
    }

    fn training(&self) -> Result<Vec<Markup>> {
        let mut plots = Plots::<Points>::new();
        for folder in &self.run {
            for entry in history::read(folder)? {
                for (task, value) in entry.values {
                    let lines = plots.entry(format!("{task}: {}", entry.quantity)).or_default();
                    lines
                        .entry(folder.display().to_string())
                        .or_default()
                        .push((entry.step as f64, value));
                }
            }
        }
        plots
            .into_iter()
            .map(|(title, lines)| plot(&title, ["steps", ""], &Vec::from_iter(lines)))
            .collect()
    }

    fn thresholds(&self) -> Result<Vec<[Markup; 2]>> {
        let mut plots = Plots::<Vec<CurvePoint>>::new();
        for model in &self.model {
            let evaluated = EvaluatedModel::named(model, || self.hardware.choose())?;
            let task = evaluated.review_task()?;
            let real = self
                .fixes
                .as_deref()
                .map(|path| EvaluationSet::of_fixes(task, &tocopo_mining::load(path)?))
                .transpose()?;
            let calibration_run = CalibrationRun::run(
                &*evaluated.predictor,
                task,
                &corpus::load(&self.corpus, self.split)?,
            )?;
            let mut add = |kind: &str, eval_set: &EvaluationSet, answers: &[_]| {
                for only in task.rules().iter().copied().map(Some).chain([None]) {
                    let title = format!("{kind} bugs, {}", only.map_or("all rules", Rule::name));
                    plots.entry(title).or_default().insert(
                        model.clone(),
                        eval_set.curve(answers, &calibration_run.unmodified, only),
                    );
                }
            };
            add("Injected", &calibration_run.eval_set, &calibration_run.injected);
            if let Some(eval_set) = real {
                add(
                    "Real",
                    &eval_set,
                    &evaluated.predictor.predict(task, &eval_set.samples)?,
                );
            }
        }
        plots
            .iter()
            .map(|(title, curves)| threshold_plots(title, curves))
            .collect()
    }
}

fn threshold_plots(title: &str, curves: &BTreeMap<String, Vec<CurvePoint>>) -> Result<[Markup; 2]> {
    let lines = |coordinates: fn(CurvePoint) -> Option<(f64, f64)>| {
        Vec::from_iter(curves.iter().map(|(model, curve)| {
            let points = Points::from_iter(curve.iter().copied().filter_map(coordinates));
            (
                model,
                points
                    .iter()
                    .copied()
                    .step_by(points.len() / MAX_POINTS + 1)
                    .collect(),
            )
        }))
    };
    let precision = lines(|point| Some((100.0 * point.recall, 100.0 * point.precision(PREVALENCE))));
    let recall_by_alarms =
        lines(|point| (point.alarms <= MAX_ALARM_RATE).then_some((1e3 * point.alarms, 100.0 * point.recall)));
    Ok([
        plot(title, ["recall, %", "precision, %"], &precision)?,
        plot(
            title,
            ["false alarms in 1,000 functions", "recall, %"],
            &recall_by_alarms,
        )?,
    ])
}
