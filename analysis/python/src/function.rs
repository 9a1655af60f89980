//! One parsed function: its tree, variables and flow.

use tocopo_graph::{Graph, Text};

use crate::flow::Flow;
use crate::layout::{Layout, after_def};
use crate::scope::Scopes;
use crate::siblings::Widening;
use crate::{
    Context, Deadline, Kind, MAX_FUNCTION_BYTES, MAX_NODES, NodeId, ParseError, ParseErrorKind, Role, Span,
    Tree, build, lower, parse,
};

/// The label that stands for a name which the model must not see.
const HIDDEN: &str = "__HIDDEN__";
/// The name of the function that code outside functions is put into.
pub(crate) const SCRIPT_NAME: &str = "__main__";
/// With more, a function is refused before its syntax tree takes a hundred megabytes. Only the arguments of
/// decorators give this many tokens and so few nodes.
const MAX_TOKENS: usize = 25 * MAX_NODES;

#[derive(Clone, Debug)]
pub struct Function {
    pub(crate) source: String,
    pub(crate) tree: Tree,
    pub(crate) scopes: Scopes,
    pub(crate) flow: Flow,
    pub(crate) widening: Option<Widening>,
}

impl Function {
    /// Parses the text of one [`crate::Definition`]. Offsets count from its start.
    pub fn parse(source: &str) -> Result<Self, ParseError> {
        Self::parse_by(source, Deadline::NEVER)
    }

    pub fn parse_by(source: &str, deadline: Deadline) -> Result<Self, ParseError> {
        if source.len() > MAX_FUNCTION_BYTES {
            return Err(ParseErrorKind::TooLong.at(0));
        }
        let mut layout = Layout::scan(source);
        // The first line has lost its indentation, so take it from the rest of the header too.
        let header = layout
            .lines
            .iter()
            .position(|line| after_def(layout.text(line)).is_some())
            .unwrap_or(0);
        for index in 1..=header {
            layout.plain[layout.lines[index - 1].span.end..layout.lines[index].span.start].fill(b'\n');
            layout.lines[index].indent = 0;
        }
        layout.check(&layout.lines)?;
        if layout.tokens(0..layout.lines.len()) > MAX_TOKENS {
            return Err(ParseErrorKind::TooManyNodes.at(0));
        }
        layout.plain.push(b'\n');
        let concrete = parse::parse(&layout.plain, deadline)?;
        let mut tree = lower::lower(
            concrete.root_node(),
            source,
            &String::from_utf8_lossy(&layout.plain),
        )?;
        fold_callees(&mut tree);
        let scopes = Scopes::resolve(&tree);
        let flow = Flow::analyse(&tree, &scopes);
        Ok(Self {
            source: source.into(),
            tree,
            scopes,
            flow,
            widening: None,
        })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn name(&self) -> &str {
        &self.tree[0].label
    }

    /// Whether it stands for code that is outside any function, where nothing can be returned.
    pub fn is_script(&self) -> bool {
        self.name() == SCRIPT_NAME
    }

    /// The function's graph. Its first nodes have the indices of the tree's.
    pub fn graph(&self) -> Graph {
        self.graph_in(&Context::default())
    }

    /// The same nodes, with the features and edges that `context` adds.
    pub fn graph_in(&self, context: &Context) -> Graph {
        build::graph(self, context)
    }

    /// How [`Context::callees`] names the callee, if `call` is a call of a name or of a method.
    pub fn callee_key(&self, call: NodeId) -> Option<Text> {
        let tree = &self.tree;
        let variable = tree
            .child(call, Role::Callee)
            .filter(|&callee| tree[callee].kind == Kind::Read);
        let name = &tree[variable.unwrap_or(call)].label;
        let dot = if tree.child(call, Role::Object).is_some() {
            "."
        } else {
            ""
        };
        (tree[call].kind == Kind::Call && !name.is_empty()).then(|| Text::from_iter([dot, name]))
    }

    fn docstring_node(&self) -> Option<NodeId> {
        self.tree
            .child(0, Role::Body)
            .filter(|&id| self.tree[id].kind == Kind::Docstring)
    }

    /// The span of the docstring's literal, with its quotes.
    pub fn docstring_span(&self) -> Option<Span> {
        self.docstring_node().map(|id| self.tree[id].span)
    }

    /// The docstring as written, without its quotes.
    pub fn docstring(&self) -> Option<&str> {
        let literal = &self.source()[self.docstring_span()?];
        Some(
            literal
                .trim_start_matches(char::is_alphabetic)
                .trim_matches(['"', '\'']),
        )
    }

    /// Takes the docstring out of the tree, as if the function had none.
    pub fn hide_docstring(&mut self) {
        if let Some(docstring) = self.docstring_node() {
            remove_leaves(&mut self.tree, &[docstring]);
            self.scopes = Scopes::resolve(&self.tree);
            self.flow = Flow::analyse(&self.tree, &self.scopes);
        }
    }

    /// Hides the function's name: in its header, its decorators, its strings and its calls of itself.
    pub fn hide_name(&mut self) {
        let name = self.tree[0].label.clone();
        for id in self.tree.ids() {
            let node = &self.tree[id];
            let on_itself = |object: NodeId| matches!(&*self.tree[object].label, "self" | "cls" | "super");
            let hidden = match node.kind {
                Kind::Decorator | Kind::String | Kind::Docstring => {
                    let words: Vec<&str> = node
                        .label
                        .split(' ')
                        .map(|word| if word == name { HIDDEN } else { word })
                        .collect();
                    words.join(" ").into()
                }
                _ if node.label != name || self.is_variable(id) => continue,
                Kind::Function | Kind::Read => Text::const_new(HIDDEN),
                Kind::Call
                    if self.tree.child(id, Role::Object).is_none_or(|object| {
                        on_itself(object) || self.tree[object].label.starts_with(char::is_uppercase)
                    }) =>
                {
                    Text::const_new(HIDDEN)
                }
                Kind::Attribute if self.tree.child(id, Role::Object).is_some_and(on_itself) => {
                    Text::const_new(HIDDEN)
                }
                _ => continue,
            };
            self.tree.nodes[id].label = hidden;
        }
    }

    /// Whether the two are the same code, whatever their layout, comments and parentheses.
    pub fn same_code(&self, other: &Self) -> bool {
        self.first_difference(other).is_none()
    }

    /// The first node at which the two are not the same code. It may be one past the end of either.
    pub fn first_difference(&self, other: &Self) -> Option<NodeId> {
        let [ours, theirs] = [self, other].map(|function| {
            let nodes = function.tree.nodes().iter();
            nodes
                .map(|node| Some((node.kind, node.role, &node.label, node.parent)))
                .chain([None])
        });
        ours.zip(theirs).position(|(ours, theirs)| ours != theirs)
    }
}

/// Moves the name of a called global or built-in onto its call, as a method's name already is.
fn fold_callees(tree: &mut Tree) {
    let scopes = Scopes::resolve(tree);
    let is_global_callee = |&id: &NodeId| {
        (tree[id].kind, tree[id].role, tree[tree[id].parent].kind) == (Kind::Read, Role::Callee, Kind::Call)
            && scopes.variable_at[id].is_none()
    };
    let callees: Vec<NodeId> = tree.ids().filter(is_global_callee).collect();
    for &id in &callees {
        let call = tree[id].parent;
        let label = tree[id].label.clone();
        let token = tree[id].span;
        tree.nodes[call].label = label;
        tree.nodes[call].token = token;
    }
    remove_leaves(tree, &callees);
}

/// `leaves` must be in order.
fn remove_leaves(tree: &mut Tree, leaves: &[NodeId]) {
    let renumbered = |id: NodeId| id - leaves.partition_point(|&leaf| leaf < id);
    let mut ids = tree.ids();
    tree.nodes.retain_mut(|node| {
        node.parent = renumbered(node.parent);
        node.end = renumbered(node.end);
        ids.next().is_some_and(|id| leaves.binary_search(&id).is_err())
    });
}
