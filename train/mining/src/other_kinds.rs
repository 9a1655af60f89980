//! Recognises the one-token fixes beyond the first four rules, such as a sibling attribute or a dropped `not`.
//!
//! It does not ask the rules, so a fix that none of their candidates makes is found too, and counts against a model.

use tocopo_python::{Function, Kind, NodeId, Role, Tree};

// The kinds that are not named after their rules.
pub const WRONG_GLOBAL: &str = "wrong-global";
pub const WRONG_ASSIGNMENT: &str = "wrong-assignment";

/// The kind of the one change that turns `before` into `after`, and its offset in `before`.
///
/// `is_sibling` tells whether the file knows two names side by side. Without that, one name in place of
/// another is mostly a rename, or a move to a newer interface.
pub fn recognise(
    before: &Function,
    after: &Function,
    is_sibling: impl Fn(&str, &str) -> bool,
) -> Option<(&'static str, usize)> {
    let [old, new] = smallest_difference(Code(before, 0), Code(after, 0))?;
    let kind = renamed(old, new)
        .filter(|_| is_sibling(old.label(), new.label()))
        .or_else(|| replaced(old, new))
        .or_else(|| added(old, new))
        .or_else(|| {
            added(new, old)
                .filter(|kind| ["wrong-attribute", "wrong-condition", "wrong-literal"].contains(kind))
        })?;
    Some((kind, old.tree()[old.1].token.start))
}

/// One name or key in place of another.
fn renamed(old: Code, new: Code) -> Option<&'static str> {
    match old.kind() {
        _ if old.kind() != new.kind() || !old.has_children_of(new) => None,
        Kind::Attribute => Some("wrong-attribute"),
        Kind::Call => Some("wrong-function"),
        Kind::Keyword => Some("wrong-keyword"),
        Kind::Read if !(old.is_variable() && new.is_variable()) => Some(WRONG_GLOBAL),
        Kind::String if old.role() == Role::Index => Some("wrong-literal"),
        _ => None,
    }
}

/// Another truth value, index or way of assigning.
fn replaced(old: Code, new: Code) -> Option<&'static str> {
    let is_truth = |code: Code| matches!(code.label(), "true" | "false");
    let are_same_parts = || old.children().map(Code::text).eq(new.children().map(Code::text));
    match (old.kind(), new.kind()) {
        (Kind::Constant, Kind::Constant) if is_truth(old) && is_truth(new) => {
            // A default or an option is mostly a matter of taste.
            matches!(old.parent().kind(), Kind::Return | Kind::Assign).then_some("wrong-literal")
        }
        (Kind::Number, Kind::Number) if old.role() == Role::Index => Some("wrong-literal"),
        (Kind::Assign, Kind::Augmented) | (Kind::Augmented, Kind::Assign) if are_same_parts() => {
            Some(WRONG_ASSIGNMENT)
        }
        _ => None,
    }
}

/// `new` is `old` with one thing more.
fn added(old: Code, new: Code) -> Option<&'static str> {
    let wraps_it = new.children().next().is_some_and(|first| first.is_same(old));
    let children = Vec::from_iter(new.children());
    let is_same_name = old.label() == new.label();
    match (old.kind(), new.kind(), &children[..]) {
        (_, Kind::Unary, [_]) if wraps_it && new.label() == "not" => Some("wrong-condition"),
        (_, Kind::Binary, [_, one]) if wraps_it && matches!(new.label(), "+" | "-") && one.text() == "1" => {
            Some("wrong-literal")
        }
        (_, Kind::Await | Kind::Return | Kind::Raise, [_]) if wraps_it => Some("missing-step"),
        (Kind::Attribute | Kind::Read, Kind::Call, _) if is_same_name && old.has_children_of(new) => {
            Some("missing-step")
        }
        (Kind::String, Kind::String, [_, ..]) if new.text().strip_prefix('f') == Some(old.text()) => {
            Some("missing-step")
        }
        (Kind::Read, Kind::Attribute, [object]) if is_same_name && object.text() == "self" => {
            Some("wrong-attribute")
        }
        (Kind::Call, Kind::Call, _) if is_same_name => {
            let extra = children
                .iter()
                .position(|child| !old.children().any(|own| own.is_same(*child)))?;
            let others = children[..extra].iter().chain(&children[extra + 1..]);
            let is_only_change = old
                .children()
                .map(Code::text)
                .eq(others.map(|child| child.text()));
            let kind = if children[extra].role() == Role::Object {
                "wrong-attribute"
            } else {
                "missing-argument"
            };
            (is_only_change && children[extra].passes_a_parameter()).then_some(kind)
        }
        _ => None,
    }
}

/// The smallest pair of subtrees outside which the two are the same code. `None` if they are the same throughout.
fn smallest_difference<'a>(mut old: Code<'a>, mut new: Code<'a>) -> Option<[Code<'a>; 2]> {
    while old.head() == new.head() && old.children().count() == new.children().count() {
        let mut differing = old
            .children()
            .zip(new.children())
            .filter(|(old, new)| !old.is_same(*new));
        match (differing.next()?, differing.next()) {
            (only, None) => (old, new) = only,
            _ => break,
        }
    }
    Some([old, new])
}

/// A node of a function, with all that is under it.
#[derive(Clone, Copy)]
struct Code<'a>(&'a Function, NodeId);

impl<'a> Code<'a> {
    fn tree(self) -> &'a Tree {
        self.0.tree()
    }

    fn kind(self) -> Kind {
        self.tree()[self.1].kind
    }

    fn role(self) -> Role {
        self.tree()[self.1].role
    }

    fn label(self) -> &'a str {
        &self.tree()[self.1].label
    }

    fn head(self) -> (Kind, &'a str) {
        (self.kind(), self.label())
    }

    fn text(self) -> &'a str {
        &self.0.source()[self.tree()[self.1].span]
    }

    fn parent(self) -> Self {
        Self(self.0, self.tree()[self.1].parent)
    }

    fn children(self) -> impl Iterator<Item = Self> {
        self.tree().children(self.1).map(move |id| Self(self.0, id))
    }

    fn is_variable(self) -> bool {
        self.0.is_variable(self.1)
    }

    fn is_same(self, other: Self) -> bool {
        let shape = |Code(function, root): Self| {
            let tree = function.tree();
            tree.subtree(root)
                .map(move |id| (Code(function, id).head(), tree.subtree(id).len()))
        };
        shape(self).eq(shape(other))
    }

    fn has_children_of(self, other: Self) -> bool {
        self.children().count() == other.children().count()
            && self
                .children()
                .zip(other.children())
                .all(|(own, its)| own.is_same(its))
    }

    /// Whether this argument is one of the function's own parameters, with or without a keyword.
    fn passes_a_parameter(self) -> bool {
        let value = self
            .children()
            .next()
            .filter(|_| self.kind() == Kind::Keyword)
            .unwrap_or(self);
        let is_its_parameter = |id| Code(self.0, id).head() == (Kind::Parameter, value.label());
        value.kind() == Kind::Read && self.tree().children(0).any(is_its_parameter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_change_has_its_kind() {
        let function =
            |body: &str| Function::parse(&format!("async def f(self, a, b):\n    {body}")).unwrap();
        for (before, after, expected) in [
            ("return self.min_x", "return self.min_y", Some("wrong-attribute")),
            ("return name", "return self.name", Some("wrong-attribute")),
            ("return self.a", "return a", Some("wrong-attribute")),
            ("return min(a, b)", "return max(a, b)", Some("wrong-function")),
            ("return a.lstrip()", "return a.rstrip()", Some("wrong-function")),
            ("return WIDTH", "return HEIGHT", Some("wrong-global")),
            ("if a: g()", "if not a: g()", Some("wrong-condition")),
            ("if not a.b(): g()", "if a.b(): g()", Some("wrong-condition")),
            ("return True", "return False", Some("wrong-literal")),
            ("return a['x']", "return a['y']", Some("wrong-literal")),
            ("return a[0]", "return a[1]", Some("wrong-literal")),
            ("g(a + 1)", "g(a)", Some("wrong-literal")),
            ("g(x=a)", "g(y=a)", Some("wrong-keyword")),
            ("a = b", "a += b", Some("wrong-assignment")),
            ("g(a)", "g(a, b=b)", Some("missing-argument")),
            ("g(a)", "self.g(a)", Some("wrong-attribute")),
            ("a.close", "a.close()", Some("missing-step")),
            ("g(a)", "await g(a)", Some("missing-step")),
            ("Error(a)", "raise Error(a)", Some("missing-step")),
            ("g('{a}')", "g(f'{a}')", Some("missing-step")),
            ("return a.old_name", "return a.new_name", None),
            ("g(a)", "g(a, 1)", None),
            ("g(a, b)", "g(a)", None),
            ("g(x=True)", "g(x=False)", None),
            ("return g(a.x, b.x)", "return g(a.y, b.y)", None),
            ("return g(a)", "return g( a )", None),
        ] {
            let found = recognise(&function(before), &function(after), |old, _| old != "old_name");
            assert_eq!(found.map(|(kind, _)| kind), expected, "{before}");
        }
    }
}
