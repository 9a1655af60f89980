//! `# tocopo: ignore[rule, ...]` comments.

use tocopo_python::Module;

/// Whether a comment on the statement at `offset` silences the rule or advice of that name.
pub(crate) fn is_ignored(module: &Module, offset: usize, rule: &str) -> bool {
    // Other tools' directives can share the comment, each after its own `#`.
    let directives = module.comments(offset).flat_map(|comment| comment.split('#'));
    directives
        .filter_map(ignored_rules)
        .any(|rules| rules.is_empty() || rules.contains(&rule))
}

/// The rules that a directive lists, if it is ours. None listed means all.
fn ignored_rules(directive: &str) -> Option<Vec<&str>> {
    let rest = directive
        .trim_start()
        .strip_prefix("tocopo:")?
        .trim_start()
        .strip_prefix("ignore")?;
    let continues_word = |next: char| next == '_' || next.is_ascii_alphanumeric() || !next.is_ascii();
    let list = match rest.trim_start().strip_prefix('[') {
        Some(list) => list.split_once(']')?.0,
        None if rest.starts_with(continues_word) => return None,
        None => "",
    };
    Some(
        list.split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ignore_comments_cover_their_statement() {
        for (comment, ignored) in [
            ("# tocopo: ignore", true),
            (
                "# noqa # tocopo: ignore[wrong-operator, variable-misuse] on purpose",
                true,
            ),
            ("# tocopo: ignore[wrong-operator]", false),
            ("# tocopo: ignored", false),
            (", '# tocopo: ignore'", false),
        ] {
            let source = format!("def f(a):\n    g(a,\n      1) {comment}\n    h(a)");
            let ignores = |call| {
                is_ignored(
                    &Module::split(&source),
                    source.find(call).unwrap(),
                    "variable-misuse",
                )
            };
            assert_eq!((ignores("g("), ignores("h(")), (ignored, false), "{comment}");
        }
    }
}
