//! Moves a definition to the left margin.

/// A definition's text, as it would stand at the top level of a file.
pub fn top_level(source: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let mut lines = source.lines();
    let first = lines.next().unwrap_or_default();
    // The first line has lost its indentation. After a decorator the next has the same, and otherwise more.
    let least = lines
        .clone()
        .filter(|line| !line.trim().is_empty())
        .map(indent)
        .min()
        .unwrap_or(0);
    let closes = lines
        .clone()
        .any(|line| indent(line) == least && line[least..].starts_with(')'));
    let margin = if first.starts_with('@') || closes {
        least
    } else {
        least.saturating_sub(4)
    };
    [first]
        .into_iter()
        .chain(lines.map(|line| &line[indent(line).min(margin)..]))
        .flat_map(|line| [line, "\n"])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn methods_are_moved_to_the_margin() {
        assert_eq!(
            top_level("def f(self):\n        pass"),
            "def f(self):\n    pass\n"
        );
        assert_eq!(
            top_level("@a\n    def f(self):\n        pass"),
            "@a\ndef f(self):\n    pass\n"
        );
        assert_eq!(
            top_level("def f(\n        a,\n    ):\n        pass"),
            "def f(\n    a,\n):\n    pass\n"
        );
    }
}
