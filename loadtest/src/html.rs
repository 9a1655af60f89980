//! The report as one page, with its plots inside it.

use anyhow::Result;
use maud::html;
use tocopo_plot::{Markup, plot};

use crate::driver::Load;
use crate::report::LoadReport;
use crate::summary::{Latencies, RunSummary};

pub fn page(report: &LoadReport) -> Result<String> {
    let mut plots = Vec::new();
    if report.highest_rate.is_some() {
        plots.extend(by_rate(&report.runs)?);
    }
    for run in &report.runs {
        let title = |what| format!("{}: {what}", run.name);
        // The last second is left out, because the run ended partway through it.
        let seconds = (1..).map(f64::from).zip(
            run.timeline[..run.timeline.len() - 1]
                .iter()
                .map(|&count| count as f64),
        );
        plots.push(plot(
            &title("throughput"),
            ["seconds", "functions a second"],
            &[("right answers", seconds.collect())],
        )?);
        let points =
            |Latencies { p50, p90, p99, max }| vec![(50.0, p50), (90.0, p90), (99.0, p99), (100.0, max)];
        let lines = [("right answers", run.latency_ms), ("429s", run.refusal_ms)];
        let lines = Vec::from_iter(
            lines
                .into_iter()
                .filter_map(|(name, times)| Some((name, points(times?)))),
        );
        plots.push(plot(&title("latency"), ["percentile", "ms"], &lines)?);
    }
    let body = html! {
        @for note in report.notes() { p { (note) } }
        @for table in report.tables() {
            table {
                tr { @for name in &table[0] { th { (name) } } }
                @for row in &table[1..] { tr { @for cell in row { td { (cell) } } } }
            }
        }
        @for pair in plots.chunks(2) { div { @for plot in pair { (plot) } } }
    };
    Ok(tocopo_plot::page("tocopo load test", body))
}

fn by_rate(runs: &[RunSummary]) -> Result<[Markup; 2]> {
    let line = |value: fn(&RunSummary) -> Option<f64>| {
        let point = |run: &RunSummary| match run.load {
            Load::Rate(rate) => Some((rate, value(run)?)),
            Load::Concurrency(_) => None,
        };
        let mut points = Vec::from_iter(runs.iter().filter_map(point));
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        points
    };
    let offered = "requests a second, offered";
    let latency = [
        ("p50", line(|run| Some(run.latency_ms?.p50))),
        ("p99", line(|run| Some(run.latency_ms?.p99))),
    ];
    let throughput = [("right answers", line(|run| Some(run.requests_per_second)))];
    Ok([
        plot("Throughput by rate", [offered, "requests a second"], &throughput)?,
        plot("Latency by rate", [offered, "ms"], &latency)?,
    ])
}
