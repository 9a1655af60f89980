//! Edits that bring in no bug and take none away, so that a finding should outlast them.

use rand::RngCore;
use rand::seq::{IndexedRandom, IteratorRandom};
use tocopo_python::{Edit, Function, Kind, Role, Span};

/// `$` stands for a parameter, and a line break for one with the body's indentation.
const STATEMENTS: [&str; 6] = [
    "if $ is None:\n    raise ValueError(\"$ is required\")",
    "if not $:\n    raise ValueError(\"missing $\")",
    "if $ is None:\n    return None",
    "if not $:\n    return",
    "assert $ is not None",
    "logger.debug(\"started\")",
];

/// Puts a guard clause or a line of logging before the function's first statement. `None` if the function takes
/// nothing, or has that statement on the line of its `def`.
pub fn harmless_edit(function: &Function, rng: &mut dyn RngCore) -> Option<Edit> {
    let tree = function.tree();
    let parameters = tree
        .children_in(0, Role::Parameter)
        .map(|id| tree[id].label.as_str());
    let parameter = parameters
        .filter(|name| !matches!(*name, "self" | "cls"))
        .choose(rng)?;
    let start = tree[tree
        .children_in(0, Role::Body)
        .find(|&id| tree[id].kind != Kind::Docstring)?]
    .outer
    .start;
    let indent = function.source()[..start]
        .rsplit_once('\n')
        .map(|(_, line)| line)
        .filter(|line| line.trim().is_empty())?;
    let statement = [STATEMENTS.choose(rng)?, "\n"].concat();
    Some(Edit {
        span: Span::new(start, start),
        replacement: statement
            .replace('$', parameter)
            .replace('\n', &format!("\n{indent}")),
    })
}
