//! The report as one page, with its plots inside it.

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use plotters::prelude::*;

use crate::driver::Load;
use crate::report::Report;
use crate::summary::{Latencies, Summary};

const STYLE: &str = "body { font: 15px system-ui; margin: 2em } table { border-collapse: collapse; margin: 1em 0 } \
                     td, th { padding: .2em .7em; border-bottom: 1px solid #ddd; text-align: left } \
                     figure { display: inline-block; margin: 1em 1em 0 0 } figcaption { font-weight: 600 }";

type Line = (&'static str, Vec<(f64, f64)>);

pub fn page(report: &Report) -> Result<String> {
    let mut plots = Vec::new();
    if report.highest_rate.is_some() {
        plots.extend(by_rate(&report.runs)?);
    }
    for run in &report.runs {
        let title = |what| format!("{}: {what}", run.name);
        // The last second is not a whole one.
        let seconds = (1..)
            .map(f64::from)
            .zip(run.timeline[..run.timeline.len() - 1].iter().map(|&count| count as f64));
        plots.push(plot(
            &title("throughput"),
            ["seconds", "functions a second"],
            &[("right answers", seconds.collect())],
        )?);
        let points =
            |Latencies { p50, p90, p99, max }| vec![(50.0, p50), (90.0, p90), (99.0, p99), (100.0, max)];
        let lines = [("right answers", run.latency_ms), ("429s", run.refusal_ms)];
        let lines =
            Vec::from_iter(lines.into_iter().filter_map(|(name, times)| Some((name, points(times?)))));
        plots.push(plot(&title("latency"), ["percentile", "ms"], &lines)?);
    }
    let page = html! {
        (DOCTYPE)
        meta charset="utf-8";
        title { "tocopo load test" }
        style { (PreEscaped(STYLE)) }
        h1 { "tocopo load test" }
        @for note in report.notes() { p { (note) } }
        @for table in report.tables() {
            table {
                tr { @for name in &table[0] { th { (name) } } }
                @for row in &table[1..] { tr { @for cell in row { td { (cell) } } } }
            }
        }
        @for pair in plots.chunks(2) { div { @for plot in pair { (plot) } } }
    };
    Ok(page.into_string())
}

fn by_rate(runs: &[Summary]) -> Result<[Markup; 2]> {
    let line = |value: fn(&Summary) -> Option<f64>| {
        let point = |run: &Summary| match run.load {
            Load::Rate(rate) => Some((rate, value(run)?)),
            Load::Concurrency(_) => None,
        };
        let mut points = Vec::from_iter(runs.iter().filter_map(point));
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        points
    };
    let offered = "requests a second, offered";
    let latency =
        [("p50", line(|run| Some(run.latency_ms?.p50))), ("p99", line(|run| Some(run.latency_ms?.p99)))];
    let throughput = [("right answers", line(|run| Some(run.requests_per_second)))];
    Ok([
        plot("Throughput by rate", [offered, "requests a second"], &throughput)?,
        plot("Latency by rate", [offered, "ms"], &latency)?,
    ])
}

fn plot(title: &str, [x_name, y_name]: [&str; 2], lines: &[Line]) -> Result<Markup> {
    let points = || lines.iter().flat_map(|(_, points)| points);
    let left = points().map(|point| point.0).reduce(f64::min).unwrap_or(0.0);
    let right = points().map(|point| point.0).fold(left + 1.0, f64::max);
    let top = points().map(|point| point.1).fold(1e-3, f64::max);
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (560, 280)).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin(14).x_label_area_size(36).y_label_area_size(60);
        let mut chart = builder.build_cartesian_2d(left..right, 0.0..1.1 * top)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .label_style(("sans-serif", 14))
            .x_desc(x_name)
            .y_desc(y_name)
            .draw()?;
        for ((name, points), colour) in lines.iter().zip([RGBColor(31, 105, 190), RGBColor(205, 90, 20)]) {
            let series =
                LineSeries::new(points.iter().copied(), colour.filled().stroke_width(2)).point_size(2);
            let sample = move |(x, y)| PathElement::new([(x, y), (x + 16, y)], colour.stroke_width(2));
            chart.draw_series(series)?.label(*name).legend(sample);
        }
        chart.configure_series_labels().label_font(("sans-serif", 14)).background_style(WHITE).draw()?;
    }
    Ok(html! { figure { figcaption { (title) } (PreEscaped(svg)) } })
}
