//! Counts what a command passes over, so that nothing is dropped in silence.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// How many of each kind are named.
const EXAMPLES: usize = 3;

/// By what it is and why, in words that follow a count: "files that cannot be decoded".
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LeftOut(BTreeMap<String, Omitted>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Omitted {
    count: usize,
    examples: Vec<String>,
}

impl LeftOut {
    pub fn add(&mut self, what: &str, example: impl ToString) {
        self.extend(what, 1, [example.to_string()]);
    }

    pub fn merge(&mut self, other: Self) {
        for (what, Omitted { count, examples }) in other.0 {
            self.extend(&what, count, examples);
        }
    }

    fn extend(&mut self, what: &str, count: usize, examples: impl IntoIterator<Item = String>) {
        let omitted = self.0.entry(what.into()).or_default();
        omitted.count += count;
        for example in examples {
            if omitted.examples.len() < EXAMPLES && !omitted.examples.contains(&example) {
                omitted.examples.push(example);
            }
        }
    }
}

/// A line for each kind. The examples are quoted, since a path can hold anything.
impl fmt::Display for LeftOut {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (what, Omitted { count, examples }) in &self.0 {
            let quoted = Vec::from_iter(examples.iter().map(|example| format!("{example:?}")));
            let rest = if *count > examples.len() { ", ..." } else { "" };
            writeln!(
                formatter,
                "  left out {count} {what}: {}{rest}",
                quoted.join(", ")
            )?;
        }
        Ok(())
    }
}
