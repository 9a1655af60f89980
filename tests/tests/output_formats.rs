//! Snapshots of every output format of `tocopo check`. `INSTA_UPDATE=always` accepts a change.

use tempfile::TempDir;
use tocopo_tests::{binary, run, succeed};

/// A released bundle never changes, so a new shipped model leaves these snapshots alone.
const BUNDLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/released/9baf9a9/bundle");

/// It has two findings, advice, and a function that is skipped. The text before the first finding has
/// different lengths in bytes, UTF-16 units and code points, and the second spans lines.
const MODULE: &str = r#"class Basket:
    def __init__(self, owner, limit):
        self.owner = owner
        "🧺é"; self.limit = owner


def in_stock(item, shelves):
    return any(shelf in
               item for shelf in shelves)


def größe(value, low, high):
    """Keeps a value between two bounds."""
    return max(low, min(value, high))


def unfinished(price):
    return price +
"#;

const NOTEBOOK: &str = r##"{
 "cells": [
  {"cell_type": "markdown", "metadata": {}, "source": ["# Prices in €"]},
  {"cell_type": "code", "metadata": {}, "outputs": [], "source": [
   "%matplotlib inline\n",
   "def discounted(price, share):\n",
   "    return price - price * price\n"
  ]}
 ],
 "metadata": {}, "nbformat": 4, "nbformat_minor": 4
}
"##;

const SETTINGS: &str = r#"[tool.tocopo]
rules = ["variable-misuse", "swapped-operands"]
min-confidence = 0.6
advice = ["function-name"]
"#;

fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("shop")).unwrap();
    for (name, content) in [
        ("pyproject.toml", SETTINGS.as_bytes()),
        // Some formats must escape a space, a comma or a letter outside ASCII in a path.
        ("shop/café, till.py", MODULE.as_bytes()),
        ("prices.ipynb", NOTEBOOK.as_bytes()),
        ("undecodable.py", b"name = 'caf\xe9'\n"),
    ] {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    folder
}

/// Rounds long decimals to two places, because their last digits depend on the processor.
fn round_decimals(text: &str) -> String {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let round = |piece: &str| {
        let number = piece.trim_end_matches(|character| !is_numeric(character));
        match (number.parse::<f64>(), number.split_once('.')) {
            (Ok(value), Some((_, places))) if places.len() > 2 => {
                format!("{value:.2}{}", &piece[number.len()..])
            }
            _ => piece.to_owned(),
        }
    };
    text.split_inclusive(|character| !is_numeric(character))
        .map(round)
        .collect()
}

/// The values of `--output-format` in the help, so that a new format cannot go without a snapshot.
fn formats() -> Vec<String> {
    let help = succeed(binary("tocopo").args(["check", "--help"])).stdout;
    let (_, after) = help.split_once("--output-format").unwrap();
    let (entry, _) = after.split_once("[default: ").unwrap();
    let name = |line: &str| Some(line.trim().strip_prefix("- ")?.split(':').next()?.to_owned());
    entry.lines().filter_map(name).collect()
}

#[test]
fn every_format_matches_its_snapshot() {
    let project = project();
    let formats = formats();
    assert!(formats.len() >= 7, "{formats:?}");
    for format in formats {
        let ran = run(binary("tocopo").current_dir(project.path()).args([
            "check",
            "--no-cache",
            "--model",
            BUNDLE,
            "--output-format",
            &format,
        ]));
        let printed = format!(
            "exit code {}\n--- stdout\n{}--- stderr\n{}",
            ran.code, ran.stdout, ran.stderr
        );
        let printed = printed.replace(concat!('"', env!("CARGO_PKG_VERSION"), '"'), "\"[version]\"");
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(format, round_decimals(&printed));
        });
    }
}
