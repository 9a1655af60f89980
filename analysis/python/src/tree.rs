//! A compact syntax tree: no punctuation, no parentheses, no wrapper nodes.
//!
//! An attribute, a keyword argument or an operation is one node, labelled with its name or operator.
//! Nodes are stored in source order, each before its descendants.

use std::ops::{Index, Range};

use strum::IntoStaticStr;
use tocopo_graph::Text;

use crate::Span;

/// A node's index in its [`Tree`]. It has the same index in the function's graph.
pub type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    // Names, by what happens to them.
    Read,
    Write,
    Update,
    Unbind,
    Declare,
    Parameter,
    // Definitions.
    Function,
    Lambda,
    Class,
    Decorator,
    Annotation,
    Docstring,
    // Expressions.
    Attribute,
    Call,
    Keyword,
    Splat,
    Subscript,
    Slice,
    Binary,
    Boolean,
    Comparison,
    /// `a < b < c`, whose operators are children.
    Chain,
    Operator,
    Unary,
    Conditional,
    Walrus,
    Await,
    Yield,
    Collection,
    Pair,
    Comprehension,
    ForClause,
    IfClause,
    String,
    Number,
    Constant,
    As,
    Pattern,
    // Statements.
    Assign,
    Augmented,
    Return,
    Raise,
    Assert,
    Delete,
    Pass,
    Break,
    Continue,
    Import,
    Global,
    Nonlocal,
    If,
    Elif,
    For,
    While,
    Try,
    Except,
    With,
    Match,
    Case,
    Other,
}

impl Kind {
    pub fn is_name(self) -> bool {
        matches!(self, Self::Read | Self::Unbind | Self::Declare) || self.assigns()
    }

    pub fn assigns(self) -> bool {
        matches!(self, Self::Write | Self::Update | Self::Parameter)
    }

    pub(crate) fn reads(self) -> bool {
        matches!(self, Self::Read | Self::Update | Self::Unbind)
    }
}

/// What a node is to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    Body,
    Else,
    Finally,
    /// An `elif`, `except` or `case` clause.
    Branch,
    Condition,
    Target,
    Value,
    Left,
    Right,
    Callee,
    Object,
    Argument,
    Index,
    Lower,
    Upper,
    Step,
    Key,
    Item,
    /// What a lambda or a comprehension gives.
    Result,
    Clause,
    Parameter,
    Default,
    /// Decorators, annotations and base classes.
    Header,
}

impl Role {
    pub(crate) fn is_statement(self) -> bool {
        matches!(self, Self::Body | Self::Else | Self::Finally | Self::Branch)
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    pub role: Role,
    pub label: Text,
    /// The root is its own parent.
    pub parent: NodeId,
    pub span: Span,
    /// The span with the parentheses around it.
    pub outer: Span,
    /// The name or operator that gives the label.
    pub token: Span,
    /// One past the last descendant.
    pub(crate) end: NodeId,
}

#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub(crate) nodes: Vec<Node>,
}

impl Tree {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn ids(&self) -> Range<NodeId> {
        0..self.nodes.len()
    }

    /// `id` and its descendants.
    pub fn subtree(&self, id: NodeId) -> Range<NodeId> {
        id..self[id].end
    }

    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> + Clone + '_ {
        let within = move |child: NodeId| (child < self[id].end).then_some(child);
        std::iter::successors(within(id + 1), move |&child| within(self[child].end))
    }

    pub fn children_in(&self, id: NodeId, role: Role) -> impl Iterator<Item = NodeId> + Clone + '_ {
        self.children(id).filter(move |&child| self[child].role == role)
    }

    pub fn child(&self, id: NodeId, role: Role) -> Option<NodeId> {
        self.children_in(id, role).next()
    }

    /// A call's arguments, up to the first that has a keyword or a star.
    pub fn positional_arguments(&self, call: NodeId) -> impl Iterator<Item = NodeId> + Clone + '_ {
        self.children_in(call, Role::Argument)
            .take_while(|&id| !matches!(self[id].kind, Kind::Keyword | Kind::Splat))
    }

    /// `id`, its parent, and so on up to the root.
    pub fn ancestry(&self, id: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        std::iter::successors(Some(id), |&id| (id != 0).then(|| self[id].parent))
    }

    /// The statement or clause that `id` is, or is directly part of.
    pub fn statement(&self, id: NodeId) -> NodeId {
        self.ancestry(id)
            .find(|&id| self[id].role.is_statement())
            .unwrap_or(0)
    }

    /// Whether two subtrees are the same code, whatever their layout.
    pub fn same_code(&self, a: NodeId, b: NodeId) -> bool {
        let shape = |root| {
            self.subtree(root)
                .map(move |id| (self[id].kind, &self[id].label, self[id].end - root))
        };
        shape(a).eq(shape(b))
    }
}

impl Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}
