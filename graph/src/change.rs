//! The one-edit changes that a function admits. Injected bugs and proposed repairs are both these.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};
use tocopo_example::Text;

use crate::layout::is_word;
use crate::operator::{order_matters, precedence};
use crate::scope::VariableId;
use crate::{Function, Kind, NodeId, OperatorClass, Role, Span};

/// Arguments further apart than this are not swapped.
const MAX_ARGUMENT_DISTANCE: usize = 3;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    EnumString,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    VariableMisuse,
    WrongOperator,
    SwappedOperands,
    SwappedArguments,
}

impl Rule {
    pub const ALL: [Self; 4] =
        [Self::VariableMisuse, Self::WrongOperator, Self::SwappedOperands, Self::SwappedArguments];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What to do at a site.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Read the variable of this name instead.
    Variable(Text),
    Operator(&'static str),
    SwapOperands,
    /// Swap the argument with this later one.
    SwapWith(NodeId),
}

impl Change {
    pub fn rule(&self) -> Rule {
        match self {
            Self::Variable(_) => Rule::VariableMisuse,
            Self::Operator(_) => Rule::WrongOperator,
            Self::SwapOperands => Rule::SwappedOperands,
            Self::SwapWith(_) => Rule::SwappedArguments,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub span: Span,
    pub replacement: String,
}

impl Edit {
    pub fn apply(&self, source: &str) -> String {
        [&source[..self.span.start], &self.replacement, &source[self.span.end..]].concat()
    }
}

impl Function {
    /// Whether `rule` admits any change at `site`.
    pub fn is_site(&self, site: NodeId, rule: Rule) -> bool {
        match rule {
            Rule::VariableMisuse => self.other_variables(site, true).next().is_some(),
            _ => !self.changes(site, rule).is_empty(),
        }
    }

    /// The changes that `rule` admits at `site`. Each alters the code, and leaves it valid.
    pub fn changes(&self, site: NodeId, rule: Rule) -> Vec<Change> {
        let (tree, node) = (&self.tree, &self.tree[site]);
        match rule {
            Rule::VariableMisuse => {
                self.other_variables(site, true).map(|variable| self.read_of(variable)).collect()
            }
            Rule::WrongOperator => {
                let operators = OperatorClass::of(node).map_or(&[][..], OperatorClass::operators);
                operators
                    .iter()
                    .filter(|&&operator| operator != node.label)
                    .map(|operator| Change::Operator(operator))
                    .collect()
            }
            Rule::SwappedOperands => {
                let differ = self.operands(site).is_some_and(|(left, right)| !tree.same_code(left, right));
                Vec::from_iter((differ && order_matters(node)).then_some(Change::SwapOperands))
            }
            Rule::SwappedArguments => {
                let positional = |&id: &NodeId| {
                    tree[id].role == Role::Argument && !matches!(tree[id].kind, Kind::Keyword | Kind::Splat)
                };
                if !positional(&site) {
                    return Vec::new();
                }
                let later =
                    tree.children(node.parent).filter(|&other| other > site).take(MAX_ARGUMENT_DISTANCE);
                later
                    .filter(positional)
                    .filter(|&other| !tree.same_code(site, other))
                    .map(Change::SwapWith)
                    .collect()
            }
        }
    }

    /// Reads of every other variable in scope at `site`, bound there or not. Slips are not so careful.
    pub fn variables_in_scope(&self, site: NodeId) -> Vec<Change> {
        self.other_variables(site, false).map(|variable| self.read_of(variable)).collect()
    }

    /// The occurrences of every variable that could be read at `site` instead.
    pub fn candidates(&self, site: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        self.other_variables(site, true)
            .flat_map(|variable| self.scopes.variables[variable].occurrences.iter().copied())
    }

    /// Whether the variable read at `site` can have a value there.
    pub fn is_bound(&self, site: NodeId) -> bool {
        self.scopes.variable_at[site].is_some_and(|variable| self.has_value(variable, site))
    }

    pub(crate) fn read_of(&self, variable: VariableId) -> Change {
        Change::Variable(self.scopes.variables[variable].name.clone())
    }

    pub(crate) fn has_value(&self, variable: VariableId, site: NodeId) -> bool {
        self.flow.may_be_bound(variable, site) || self.scopes.captures(&self.tree, site, variable)
    }

    pub(crate) fn is_available(&self, variable: VariableId, site: NodeId) -> bool {
        self.has_value(variable, site) && self.is_visible(variable, site)
    }

    fn is_visible(&self, variable: VariableId, site: NodeId) -> bool {
        self.scopes.lookup(&self.tree, site, &self.scopes.variables[variable].name) == Some(variable)
    }

    pub(crate) fn other_variables(&self, site: NodeId, bound: bool) -> impl Iterator<Item = VariableId> + '_ {
        let current = self.scopes.variable_at[site].filter(|_| self.tree[site].kind == Kind::Read);
        let all = 0..if current.is_some() { self.scopes.variables.len() } else { 0 };
        all.filter(move |&other| {
            Some(other) != current
                && (self.scopes.variables[other].name != "_" || !self.is_in_pattern(site))
                && (!bound || self.has_value(other, site))
                && self.is_visible(other, site)
        })
    }

    /// There, `_` is a wildcard and not a name.
    fn is_in_pattern(&self, site: NodeId) -> bool {
        self.tree[self.tree.statement(site)].kind == Kind::Case
    }

    fn operands(&self, site: NodeId) -> Option<(NodeId, NodeId)> {
        Some((self.tree.child(site, Role::Left)?, self.tree.child(site, Role::Right)?))
    }

    /// The text edit for one of [`Self::changes`]. A swap spans both sides.
    pub fn edit(&self, site: NodeId, change: &Change) -> Edit {
        let (source, node) = (self.source(), &self.tree[site]);
        let (span, replacement): (Span, String) = match change {
            Change::Variable(name) => {
                // Spelled as its author spelled it, which may differ from the normalised name.
                let variable = self.scopes.lookup(&self.tree, site, name);
                let first = variable.map(|variable| self.scopes.variables[variable].occurrences[0]);
                (node.token, first.map_or(name.as_str(), |first| &source[self.tree[first].token]).into())
            }
            Change::Operator(operator) => (node.token, (*operator).into()),
            Change::SwapWith(other) => self.swap((site, false), (*other, false)),
            Change::SwapOperands => {
                let (left, right) = self.operands(site).unwrap_or((site, site));
                let binds = |id: NodeId| {
                    if self.tree[id].outer == self.tree[id].span {
                        precedence(&self.tree[id])
                    } else {
                        u8::MAX
                    }
                };
                self.swap((left, binds(left) <= precedence(node)), (right, binds(right) <= precedence(node)))
            }
        };
        let (before, after) =
            (gap(&source[..span.start], &replacement), gap(&replacement, &source[span.end..]));
        Edit { span, replacement: format!("{before}{replacement}{after}") }
    }

    /// Exchanges two nodes, each with whether it needs parentheses in its new place.
    fn swap(&self, first: (NodeId, bool), second: (NodeId, bool)) -> (Span, String) {
        let text = |(id, wrap): (NodeId, bool)| {
            let text = &self.source()[self.tree[id].outer];
            if wrap { Cow::Owned(format!("({text})")) } else { Cow::Borrowed(text) }
        };
        let (a, b) = (self.tree[first.0].outer, self.tree[second.0].outer);
        let between = &self.source[a.end..b.start];
        let (left, right) = (text(second), text(first));
        (
            Span::new(a.start, b.end),
            [&left, gap(&left, between), between, gap(between, &right), &right].concat(),
        )
    }
}

/// A space, if two pieces of code would otherwise run together into one token.
fn gap(before: &str, after: &str) -> &'static str {
    match (before.bytes().last(), after.bytes().next()) {
        (Some(b'{'), Some(b'{')) => " ", // an escaped brace, in an f-string
        (Some(last), Some(first)) if is_word(last) && (is_word(first) || b"\"'".contains(&first)) => " ",
        _ => "",
    }
}
