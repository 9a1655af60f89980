//! Tells whether two versions of a function differ by one of our changes, and by more than style.

use tocopo_example::subwords;
use tocopo_graph::{Change, Function, Kind, NodeId, Role, Rule};

/// Words in the names of calls whose arguments people reorder by convention, to no effect.
const SYMMETRIC_CALLS: [&str; 11] = [
    "assert",
    "equal",
    "equals",
    "eq",
    "allclose",
    "isclose",
    "min",
    "max",
    "check",
    "union",
    "intersection",
];

/// The one change that turns `before` into `after`, if it could be a bug's fix.
pub fn recognise(before: &Function, after: &Function) -> Option<(NodeId, Change)> {
    let (old, new) = (before.tree(), after.tree());
    if old.nodes().len() != new.nodes().len() {
        return None;
    }
    let first = old.ids().find(|&id| {
        (old[id].kind, &old[id].label, old[id].parent) != (new[id].kind, &new[id].label, new[id].parent)
    })?;
    let is_plausible = |site: NodeId, change: &Change| match change {
        Change::Variable(name) => site == first && *name == new[site].label,
        // A new operator can regroup the ones around it, so it need not be the first difference.
        Change::Operator(operator) => new.subtree(new.statement(first)).any(|id| new[id].label == *operator),
        Change::SwapOperands | Change::SwapWith(_) => old.subtree(site).contains(&first),
    };
    let statement = old.statement(first);
    let sites = old.subtree(statement).filter(|&site| old.statement(site) == statement);
    let mut changes = sites.flat_map(|site| {
        Rule::ALL
            .into_iter()
            .flat_map(move |rule| before.changes(site, rule))
            .map(move |change| (site, change))
    });
    let (site, change) = changes.find(|(site, change)| {
        is_plausible(*site, change)
            && Function::parse(&before.edit(*site, change).apply(before.source()))
                .is_ok_and(|changed| changed.same_code(after))
    })?;
    (!is_style(before, site, &change)).then_some((site, change))
}

fn is_style(function: &Function, site: NodeId, change: &Change) -> bool {
    let tree = function.tree();
    match change {
        Change::Operator(new) => matches!(
            (&*tree[site].label, *new),
            // What linters ask for, and the port to Python 3.
            ("==", "is") | ("is", "==") | ("!=", "is not") | ("is not", "!=") | ("/", "//") | ("/=", "//=")
        ),
        Change::SwapWith(_) => {
            subwords(&tree[tree[site].parent].label).any(|word| SYMMETRIC_CALLS.contains(&word.as_str()))
        }
        // After `a = b`, with neither written again, the two are one value.
        Change::Variable(name) => tree.ids().filter(|&id| tree[id].kind == Kind::Assign).any(|assignment| {
            let [target, value] = [Role::Target, Role::Value]
                .map(|role| tree.child(assignment, role).filter(|&id| function.is_variable(id)));
            let writes = |id: NodeId| {
                tree.nodes()
                    .iter()
                    .filter(|node| {
                        matches!(node.kind, Kind::Write | Kind::Update | Kind::Parameter)
                            && node.label == tree[id].label
                    })
                    .count()
            };
            target.zip(value).is_some_and(|(target, value)| {
                let pair = [&tree[target].label, &tree[value].label];
                pair.contains(&name)
                    && pair.contains(&&tree[site].label)
                    && assignment < site
                    && writes(target) + writes(value) == 2
            })
        }),
        Change::SwapOperands => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_change_that_matters_is_a_fix() {
        let function = |body: &str| Function::parse(&format!("def f(a, b):\n    {body}")).unwrap();
        for (before, after, expected) in [
            ("return g(a)", "return g(b)  # fixed", Some(Rule::VariableMisuse)),
            ("a += b", "a -= b", Some(Rule::WrongOperator)),
            ("return a + b * 2", "return a + b - 2", Some(Rule::WrongOperator)),
            ("return a.x - b", "return b - a.x", Some(Rule::SwappedOperands)),
            ("g(a[0], 1, a[1])", "g(a[1], 1, a[0])", Some(Rule::SwappedArguments)),
            ("c = a; c.x = c", "d = a; d.x = d", None),
            ("return g(a, a)", "return g(b, b)", None),
            ("return a.x", "return a.y", None),
            ("return a == None", "return a is None", None),
            ("return a * b", "return b * a", None),
            ("b.assertEqual(a, 1)", "b.assertEqual(1, a)", None),
            ("c = a; return a", "c = a; return c", None),
        ] {
            assert_eq!(
                recognise(&function(before), &function(after)).map(|(_, change)| change.rule()),
                expected,
                "{before}"
            );
        }
    }
}
