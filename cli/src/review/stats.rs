//! `--stats`: what people did with our comments, by rule.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Host;
use super::comment::rule_of;
use super::thread::{LineFate, Writers};
use crate::report::{counted, printable};

const OUTCOMES: [&str; 4] = ["applied", "rewritten", "dismissed", "left"];

/// A table of the comments on some pull or merge requests.
pub fn table<H: Host>(requests: impl Iterator<Item = Result<H>>) -> Result<String> {
    let writers = Writers::default();
    let mut by_rule = BTreeMap::<String, [usize; 4]>::new();
    let mut total = [0; 4];
    let mut count = 0;
    for host in requests {
        let host = host?;
        count += 1;
        for thread in host.threads()? {
            let outcome = match thread.line_fate(&host)? {
                LineFate::Applied => 0,
                LineFate::Silenced => 2,
                _ if writers.have_dismissed(&thread, &host)? => 2,
                LineFate::Rewritten => 1,
                LineFate::Kept => 3,
            };
            by_rule
                .entry(printable(rule_of(&thread.body).unwrap_or("unknown")))
                .or_default()[outcome] += 1;
            total[outcome] += 1;
        }
    }
    let line = |name: &str, cells: [String; 4]| {
        cells
            .iter()
            .fold(format!("{name:<20}"), |line, cell| format!("{line}{cell:>11}"))
            + "\n"
    };
    let rows = by_rule
        .iter()
        .map(|(rule, counts)| (rule.as_str(), counts))
        .chain([("all", &total)]);
    let heading = format!(
        "{} on {}\n",
        counted(total.iter().sum(), "comment"),
        counted(count, "request")
    );
    Ok(rows.fold(
        heading + &line("rule", OUTCOMES.map(String::from)),
        |table, (rule, counts)| table + &line(rule, counts.map(|count| count.to_string())),
    ))
}
