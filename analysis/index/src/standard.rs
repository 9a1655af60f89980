//! The standard library's signatures, from the table that `scripts/standard_library.py` makes.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tocopo_graph::Text;

/// Each line has a module, or a callable and its positional parameters. A method is `module.Class.().name`.
static TABLE: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("standard.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    lines
        .map(|line| line.split_once(' ').unwrap_or((line, "")))
        .collect()
});

pub(crate) fn has(name: &str) -> bool {
    TABLE.contains_key(name)
}

pub(crate) fn parameters(name: &str) -> Option<Vec<Text>> {
    Some(TABLE.get(name)?.split_whitespace().map(Text::from).collect())
}
