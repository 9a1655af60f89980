//! `tocopo rule`: what each rule and each kind of advice looks for.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use tocopo_review::AdviceKind;
use tocopo_rules::{Documentation, Rule};

use crate::report::print;

const INTRODUCTION: &str = "\
# Rules and advice

`tocopo rule NAME` prints one section of this page, and `tocopo rule --all` writes the whole of it.

A rule gives a finding with a repair. The [model card](model-card.md#by-rule) says how well each works, and which are on by default.
A bundle that was not [trained for the `review` task](training.md#the-review-task) has only the first four.

Advice is given only when `--advice` asks for it, has no repair, and does not affect the exit code. It has
[thresholds](model-card.md#thresholds) of its own.
";

#[derive(clap::Args)]
pub struct Arguments {
    /// A rule or a kind of advice [default: list them]
    #[arg(value_parser = PossibleValuesParser::new(all().map(|documentation| documentation.name)))]
    name: Option<String>,
    /// Explains every one, as a Markdown page.
    #[arg(long, conflicts_with = "name")]
    all: bool,
}

/// The rules, and then the kinds of advice.
pub fn all() -> impl Iterator<Item = Documentation> {
    Rule::ALL
        .map(Rule::documentation)
        .into_iter()
        .chain(AdviceKind::ALL.map(AdviceKind::documentation))
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let text = match arguments.name.as_deref().and_then(explain) {
        Some(text) => text,
        None if arguments.all => page(),
        None => list(),
    };
    print(&text).map(|()| ExitCode::SUCCESS)
}

pub fn explain(name: &str) -> Option<String> {
    let documentation = all().find(|documentation| documentation.name == name)?;
    Some(format!("# {name}\n\n{}", documentation.markdown()))
}

pub fn list() -> String {
    all()
        .map(|Documentation { name, summary, .. }| format!("{name:<20} {summary}\n"))
        .collect()
}

fn page() -> String {
    let sections =
        all().map(|documentation| format!("\n## {}\n\n{}", documentation.name, documentation.markdown()));
    sections.fold(INTRODUCTION.into(), |page, section| page + &section)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_page_in_the_docs_is_current() {
        assert!(
            super::page() == include_str!("../../docs/rules.md"),
            "run `tocopo rule --all > docs/rules.md`"
        );
    }
}
