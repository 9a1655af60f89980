//! Tells whether two versions of a function differ by a change of the first four rules, and by more than style.

use tocopo_python::{Context, Edit, Function};
use tocopo_rules::{Candidate, Change, Rule};

/// The one change that turns `before` into `after`, if it could be a bug's fix.
pub fn recognise(before: &Function, after: &Function) -> Option<Change> {
    let old = before.tree();
    let new = after.tree();
    if old.nodes().len() != new.nodes().len() {
        return None;
    }
    let first = old.ids().find(|&id| {
        (old[id].kind, &old[id].label, old[id].parent) != (new[id].kind, &new[id].label, new[id].parent)
    })?;
    // This test is cheap, and comes first so that few changes have to be applied and parsed.
    let could_explain = |Change { site, candidate, .. }: &Change| match candidate {
        Candidate::Copy(label) => *site == first && *label == new[first].label,
        Candidate::Pointer(_) => old.subtree(*site).contains(&first),
        // A new operator can regroup the ones around it, so it need not be the first difference.
        Candidate::Token(token) => {
            old.subtree(*site).contains(&first)
                || new
                    .subtree(new.statement(first))
                    .any(|id| new[id].label == *token)
        }
    };
    let explains = |change: &Change| {
        Function::parse(&change.edit(before).apply(before.source()))
            .is_ok_and(|changed| changed.same_code(after))
    };
    let statement = old.statement(first);
    let sites = old
        .subtree(statement)
        .filter(|&site| old.statement(site) == statement);
    let changes = sites.flat_map(|site| {
        Rule::FIRST_FOUR
            .into_iter()
            .flat_map(move |rule| rule.repairs(before, site))
    });
    changes
        .filter(could_explain)
        .find(explains)
        .filter(|change| !change.is_style_change(before))
}

/// If the two differ in the code of one line, the rule that makes that change, or else `other`, and its offset.
pub fn one_line(
    before: &Function,
    after: &Function,
    context: impl FnOnce() -> Context,
) -> Option<(&'static str, usize)> {
    let edit = Edit::between(before.source(), after.source());
    if before.source()[edit.span].contains('\n') || edit.replacement.contains('\n') || before.same_code(after)
    {
        return None;
    }
    let function = before.clone().widened(&context());
    let repairs = |site| {
        Rule::ALL
            .map(|rule| rule.repairs(&function, site))
            .into_iter()
            .flatten()
    };
    let change = Change::equal_to(&edit, &function, repairs);
    Some((
        change.map_or("other", |change| change.rule.name()),
        edit.span.start,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_one_line_has_the_rule_that_makes_it() {
        let function = |body: &str| Function::parse(&format!("def f(a):\n    {body}")).unwrap();
        let kinds = ["g(max(a))", "g(a)", "g( min(a) )", "h()\n    g(max(a))"].map(|after| {
            one_line(&function("g(min(a))"), &function(after), Context::default).map(|(kind, _)| kind)
        });
        assert_eq!(kinds, [Some("wrong-function"), Some("other"), None, None]);
    }

    #[test]
    fn one_change_that_matters_is_a_fix() {
        let function = |body: &str| Function::parse(&format!("def f(a, b):\n    {body}")).unwrap();
        for (before, after, expected) in [
            ("return g(a)", "return g(b)  # fixed", Some("variable-misuse")),
            ("a += b", "a -= b", Some("wrong-operator")),
            ("return a + b * 2", "return a + b - 2", Some("wrong-operator")),
            ("return a.x - b", "return b - a.x", Some("swapped-operands")),
            ("g(a[0], 1, a[1])", "g(a[1], 1, a[0])", Some("swapped-arguments")),
            ("c = a; c.x = c", "d = a; d.x = d", None),
            ("return g(a, a)", "return g(b, b)", None),
            ("return a.x", "return a.y", None),
            ("return a == None", "return a is None", None),
            ("return a * b", "return b * a", None),
            ("b.assertEqual(a, 1)", "b.assertEqual(1, a)", None),
            ("c = a; return a", "c = a; return c", None),
        ] {
            assert_eq!(
                recognise(&function(before), &function(after)).map(|change| change.rule.name()),
                expected,
                "{before}"
            );
        }
    }
}
