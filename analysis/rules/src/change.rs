//! One change to a function. A proposed repair and an injected bug are both one of these.

use tocopo_graph::{Element, NodeIndex, Text};
use tocopo_python::{Edit, Function, NodeId, Span};

use crate::Rule;

/// What to put at a site, in one of the decoder's three ways of saying things.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Candidate {
    /// A token of the vocabulary, such as an operator.
    Token(&'static str),
    /// The label of another node, such as a variable's name.
    Copy(Text),
    /// Another node, such as the argument to trade places with.
    Pointer(NodeId),
}

impl Candidate {
    /// The text of a token or a copy. A pointer's is empty.
    pub fn text(&self) -> &str {
        match self {
            Self::Token(token) => token,
            Self::Copy(label) => label,
            Self::Pointer(_) => "",
        }
    }

    /// How the decoder says it.
    pub(crate) fn element(&self) -> Element {
        match self {
            Self::Token(_) | Self::Copy(_) => Element::token(self.text()),
            Self::Pointer(node) => Element::Pointer(*node as NodeIndex),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub rule: Rule,
    pub site: NodeId,
    pub candidate: Candidate,
}

impl Change {
    /// The repair of `rule` that makes `edit`.
    pub fn making(rule: Rule, edit: &Edit, function: &Function) -> Option<Self> {
        sites_at(function, edit.span)
            .flat_map(|site| rule.repairs(function, site))
            .find(|repair| repair.edit(function) == *edit)
    }

    /// The one of a site's `changes` that gives the same code as `edit`, whatever its layout.
    pub fn equal_to<Changes: Iterator<Item = Self>>(
        edit: &Edit,
        function: &Function,
        changes: impl Fn(NodeId) -> Changes,
    ) -> Option<Self> {
        let source = function.source();
        let target = edit.apply(source);
        let changes = sites_at(function, edit.span).flat_map(changes);
        let mut results = Vec::from_iter(changes.map(|change| (change.edit(function), change)));
        if let Some(place) = results
            .iter()
            .position(|(own, _)| is_same_text(&own.apply(source), &target))
        {
            return Some(results.swap_remove(place).1);
        }
        // Parentheses, commas or comments differ. Parsing is slow, so only changes to the right statement are tried.
        let goal = Function::parse(&target).ok()?;
        let tree = function.tree();
        let first = function.first_difference(&goal)?;
        let statements =
            [first.saturating_sub(1), first.min(tree.nodes().len() - 1)].map(|id| tree.statement(id));
        let gives_goal = |(own, change): &(Edit, Self)| {
            statements.contains(&tree.statement(change.site))
                && Function::parse(&own.apply(source)).is_ok_and(|changed| changed.same_code(&goal))
        };
        results.into_iter().find(gives_goal).map(|(_, change)| change)
    }

    /// One edit of the function's text. A swap spans both sides.
    pub fn edit(&self, function: &Function) -> Edit {
        self.rule.definition().edit(function, self.site, &self.candidate)
    }

    pub fn message(&self, function: &Function) -> String {
        self.rule
            .definition()
            .message(function, self.site, &self.candidate)
    }

    /// Whether a commit that makes this change is likelier about style than about a bug.
    pub fn is_style_change(&self, function: &Function) -> bool {
        self.rule
            .definition()
            .is_style_change(function, self.site, &self.candidate)
    }
}

/// The nodes that an edit of `span` could belong to.
fn sites_at(function: &Function, span: Span) -> impl Iterator<Item = NodeId> {
    let tree = function.tree();
    tree.ids()
        .filter(move |&site| tree[site].outer.start <= span.end && span.start <= tree[site].outer.end)
}

fn is_same_text(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| text.bytes().filter(|byte| !byte.is_ascii_whitespace()));
    a.eq(b)
}

/// The edit that puts `texts` in the places of two nodes, and keeps what is between them.
pub(crate) fn replace_pair(function: &Function, nodes: [NodeId; 2], texts: [&str; 2]) -> Edit {
    let source = function.source();
    let [first, second] = nodes.map(|id| function.tree()[id].outer);
    let span = Span::new(first.start, second.end);
    Edit::of_code(
        source,
        span,
        &[texts[0], &source[first.end..second.start], texts[1]],
    )
}
