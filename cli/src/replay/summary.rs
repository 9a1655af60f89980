//! A replay in words.

use tocopo_metrics::Score;
use tocopo_mining::replay::{Replay, ReplayedFinding};

use super::commits::ORDINARY_LINES;
use crate::report::printable;

/// A line for each bug, and for each comment on an ordinary commit.
pub fn details(replay: &Replay) -> String {
    let said = |finding: &ReplayedFinding| format!("{}:{}: {}", finding.path, finding.line, finding.message);
    let bugs = replay.bugs.iter().map(|bug| match &bug.finding {
        Some(finding) => format!("caught   {:.10} {}", bug.arrival, said(finding)),
        None => format!("missed   {:.10} {}, fixed in {}", bug.arrival, bug.rule, bug.fix),
    });
    let comments = replay.commits.iter().flat_map(|commit| {
        commit
            .findings
            .iter()
            .map(|finding| format!("comment  {:.10} {}", commit.commit, said(finding)))
    });
    bugs.chain(comments).map(|line| printable(&line) + "\n").collect()
}

pub fn totals(replay: &Replay) -> String {
    let caught = share(replay.bugs.iter().map(|bug| bug.finding.is_some()));
    let commented = share(replay.commits.iter().map(|commit| !commit.findings.is_empty()));
    format!(
        "Bugs caught on arrival, with the repair that was later made: {caught}\n\
         Ordinary commits ({} to {} lines added) that get a comment: {commented}\n",
        ORDINARY_LINES.start(),
        ORDINARY_LINES.end()
    )
}

fn share(outcomes: impl Iterator<Item = bool>) -> String {
    let marks = Vec::from_iter(outcomes.map(f64::from));
    if marks.is_empty() {
        return "there were none to replay".into();
    }
    let Score {
        value,
        low,
        high,
        count,
    } = Score::of(&marks);
    let [value, low, high] = [value, low, high].map(|share| 100.0 * share);
    let hits = marks.iter().sum::<f64>();
    format!("{hits} of {count}, {value:.1}% (95% interval {low:.1} to {high:.1})")
}
