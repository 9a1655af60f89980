//! What several rules ask about a site's place, and how they put code around an expression or take it away.

use tocopo_python::{Edit, Function, Kind, NodeId, Role, Tree};

/// The longest piece of code that a message quotes.
const MAX_QUOTE_CHARS: usize = 40;

/// Whether the expression is evaluated for its value, and is neither assigned to nor part of a pattern.
pub(super) fn is_load(tree: &Tree, id: NodeId) -> bool {
    let statement = tree[tree.statement(id)].kind;
    tree[id].role != Role::Target && !matches!(statement, Kind::Case | Kind::Delete)
}

/// Whether a sum could stand where the expression does, without parentheses.
pub(super) fn takes_a_sum(tree: &Tree, id: NodeId) -> bool {
    let has_room = match tree[tree[id].parent].kind {
        Kind::Assign | Kind::Augmented | Kind::Return | Kind::Keyword | Kind::Pair => {
            tree[id].role == Role::Value
        }
        Kind::Call => tree[id].role == Role::Argument,
        Kind::Subscript => tree[id].role == Role::Index,
        Kind::Slice | Kind::Comparison => true,
        _ => false,
    };
    has_room && is_load(tree, id)
}

/// Whether it is a name, an attribute, a call or an item, which bind tighter than any operator.
pub(super) fn is_primary(tree: &Tree, id: NodeId) -> bool {
    matches!(
        tree[id].kind,
        Kind::Read | Kind::Attribute | Kind::Call | Kind::Subscript
    )
}

/// The function, lambda or class whose body the node is in.
pub(super) fn body_around(tree: &Tree, id: NodeId) -> Option<NodeId> {
    let opens_scope = |id: NodeId| matches!(tree[id].kind, Kind::Function | Kind::Lambda | Kind::Class);
    let outermost = tree
        .ancestry(id)
        .find(|&id| id != 0 && opens_scope(tree[id].parent))?;
    matches!(tree[outermost].role, Role::Body | Role::Result).then_some(tree[outermost].parent)
}

pub(super) fn text(function: &Function, id: NodeId) -> &str {
    &function.source()[function.tree()[id].span]
}

/// The edit that puts code before and after an expression.
pub(super) fn wrap(function: &Function, id: NodeId, before: &str, after: &str) -> Edit {
    let wrapped = [before, text(function, id), after].concat();
    Edit::of_code(function.source(), function.tree()[id].span, &[&wrapped])
}

/// The edit that leaves nothing of an expression or a statement but its first operand.
pub(super) fn unwrap(function: &Function, id: NodeId) -> Edit {
    let tree = function.tree();
    Edit::of_code(
        function.source(),
        tree[id].span,
        &[&function.source()[tree[id + 1].outer]],
    )
}

/// The node's code, on one short line.
pub(super) fn quote(function: &Function, id: NodeId) -> String {
    let line = text(function, id)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    line.char_indices()
        .nth(MAX_QUOTE_CHARS)
        .map(|(end, _)| format!("{}…", &line[..end]))
        .unwrap_or(line)
}
