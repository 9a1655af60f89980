//! The command that scores a file of predictions.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tocopo_graph::Element;
use tocopo_graph::record::unescaped;
use tocopo_storage::text;

use crate::{Measure, Metric, OutputPair};

/// Score a file of predictions by one of PLUR's metrics
#[derive(Debug, clap::Args)]
pub struct ScoreFile {
    /// JSON lines of {"expected": OUTPUT, "predicted": OUTPUT or null}, with outputs as in records
    pub file: PathBuf,
    /// How to score them
    #[arg(long)]
    pub metric: Metric,
    /// How many test records never became examples; each is a failure
    #[arg(long, default_value_t = 0, value_name = "COUNT")]
    pub lost: usize,
    /// Print JSON instead of a table
    #[arg(long)]
    pub json: bool,
}

impl ScoreFile {
    pub fn run(&self) -> Result<()> {
        let measures = self.metric.measure(&read(&self.file)?, self.lost);
        let report = if self.json {
            format!(
                "{:#}",
                serde_json::json!({"metric": self.metric, "measures": measures})
            )
        } else {
            table(&measures)
        };
        Ok(writeln!(std::io::stdout(), "{report}")?)
    }
}

fn read(path: &Path) -> Result<Vec<OutputPair>> {
    let plain = |output: Vec<Element>| output.into_iter().map(unescaped).collect();
    let pairs = text::map_json_lines(path, |OutputPair { expected, predicted }| {
        Ok(OutputPair {
            expected: plain(expected),
            predicted: predicted.map(plain),
        })
    })?;
    ensure!(!pairs.is_empty(), "{} holds no predictions", path.display());
    Ok(pairs)
}

fn table(measures: &[Measure]) -> String {
    let row = |[name, value, interval, count]: [&str; 4]| {
        format!("{name:<24} {value:>7} {interval:>17} {count:>9}")
    };
    let mut rows = vec![row(["measure", "score", "95% interval", "examples"])];
    for Measure {
        name,
        score,
        is_share,
    } in measures
    {
        let [value, low, high] = [score.value, score.low, score.high].map(|x| {
            if *is_share {
                format!("{:.1}%", 100.0 * x)
            } else {
                format!("{x:.2}")
            }
        });
        rows.push(match score.count {
            0 => row([name, "-", "-", "0"]),
            count => row([name, &value, &format!("{low} to {high}"), &count.to_string()]),
        });
    }
    rows.join("\n")
}
