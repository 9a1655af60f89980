//! A method's syntax tree, made abstract and nameless, and the paths between its leaves.

use compact_str::format_compact;
use tocopo_graph::{Text, subwords};
use tree_sitter::Node;

use crate::paths::{AstPath, SEPARATOR};

/// The longest path, in edges.
const MAX_LENGTH: usize = 8;
/// How far apart the two children may be at which a path turns.
const MAX_WIDTH: usize = 2;
/// Bounds the memory that one generated method can take.
const MAX_PATHS: usize = 1_000_000;
/// A label includes its node's rank among its siblings. Higher ranks are written as this one.
const MAX_RANK: usize = 3;
const MAX_STRING_WORDS: usize = 8;

const HIDDEN: &str = "METHOD_NAME";

/// Lists that code2seq's trees have no node for.
const LISTS: [&str; 5] = [
    "modifiers",
    "formal_parameters",
    "argument_list",
    "type_arguments",
    "throws",
];
/// In these kinds of node, a child's role depends on its rank, so its label includes the rank.
const ORDERED: [&str; 4] = [
    "assignment_expression",
    "array_access",
    "field_access",
    "method_invocation",
];

pub struct JavaMethod {
    /// The name's subtokens, joined by [`SEPARATOR`].
    pub name: String,
    /// In the order of the source, the root first.
    nodes: Vec<JavaSyntaxNode>,
}

struct JavaSyntaxNode {
    is_ordered: bool,
    label: Text,
    /// A leaf's subtokens.
    token: Option<String>,
    /// The root is its own parent.
    parent: usize,
    children: Vec<usize>,
}

impl JavaMethod {
    pub fn new(declaration: Node, name: &str, source: &str) -> Self {
        let mut nodes = Vec::<JavaSyntaxNode>::new();
        let mut pending = vec![(declaration, 0, false)];
        while let Some((node, parent, names_a_method)) = pending.pop() {
            let is_leaf = is_leaf(node);
            let index = if LISTS.contains(&node.kind()) {
                parent
            } else {
                nodes.len()
            };
            if index == nodes.len() {
                let mut label = label(node);
                if let Some(parent) = nodes.get_mut(parent) {
                    if is_leaf || parent.is_ordered {
                        label = format_compact!("{label}{}", parent.children.len().min(MAX_RANK));
                    }
                    parent.children.push(index);
                }
                let text = source.get(node.byte_range()).unwrap_or_default();
                let is_hidden = names_a_method && text == name;
                let token = is_leaf.then(|| {
                    if is_hidden {
                        HIDDEN.into()
                    } else {
                        token(node.kind(), text, name)
                    }
                });
                let is_ordered = ORDERED.contains(&node.kind());
                nodes.push(JavaSyntaxNode {
                    is_ordered,
                    label,
                    token,
                    parent,
                    children: Vec::new(),
                });
            }
            if !is_leaf {
                let method = method_named_by(node);
                let first = pending.len();
                let mut cursor = node.walk();
                let children = node
                    .named_children(&mut cursor)
                    .filter(|child| !child.kind().ends_with("comment"));
                pending.extend(children.map(|child| (child, index, Some(child) == method)));
                pending[first..].reverse();
            }
        }
        Self {
            name: join(subwords(name), name),
            nodes,
        }
    }

    /// The paths between leaves, in the order of the leaves, or `None` if there are too many.
    pub fn paths(&self) -> Option<Vec<AstPath<'_>>> {
        // For each node, the leaves at or below it, nearest first, with their distances to its parent.
        let mut reach = vec![Vec::new(); self.nodes.len()];
        for leaf in (0..self.nodes.len()).filter(|&node| self.nodes[node].token.is_some()) {
            self.ancestors(leaf)
                .zip(1..MAX_LENGTH)
                .for_each(|(node, distance)| reach[node].push((distance, leaf)));
        }
        reach.iter_mut().for_each(|leaves| leaves.sort_unstable());
        let turns = self.nodes.iter().flat_map(|JavaSyntaxNode { children, .. }| {
            let partners = |rank: usize| children[rank + 1..].iter().take(MAX_WIDTH);
            (0..children.len())
                .flat_map(move |rank| partners(rank).map(move |&right| (children[rank], right)))
        });
        let mut ends = Vec::new();
        for (left, right) in turns {
            for &(up, start) in &reach[left] {
                let near = reach[right]
                    .iter()
                    .take_while(|(down, _)| up + down <= MAX_LENGTH);
                ends.extend(near.map(|&(down, end)| (start, end, up, down)));
                if ends.len() > MAX_PATHS {
                    return None;
                }
            }
        }
        ends.sort_unstable();
        Some(
            ends.into_iter()
                .map(|(start, end, up, down)| self.path(start, end, up, down))
                .collect(),
        )
    }

    fn path(&self, start: usize, end: usize, up: usize, down: usize) -> AstPath<'_> {
        let way = self
            .ancestors(start)
            .take(up + 1)
            .chain(self.ancestors(end).take(down));
        let mut nodes: Vec<_> = way.map(|node| self.nodes[node].label.as_str()).collect();
        nodes[up + 1..].reverse();
        let token = |leaf: usize| self.nodes[leaf].token.as_deref().unwrap_or_default();
        AstPath {
            start: token(start),
            nodes,
            end: token(end),
        }
    }

    /// `node` and its ancestors.
    fn ancestors(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| (node > 0).then(|| self.nodes[node].parent))
    }
}

fn is_leaf(node: Node) -> bool {
    node.child_count() == 0
        || matches!(
            node.kind(),
            "string_literal" | "integral_type" | "floating_point_type"
        )
}

/// The child that names the method which `node` declares, calls or refers to. Without types, any
/// receiver may make a call recursive.
fn method_named_by(node: Node) -> Option<Node> {
    match node.kind() {
        "method_declaration" | "method_invocation" => node.child_by_field_name("name"),
        "method_reference" => node.children(&mut node.walk()).last(),
        _ => None,
    }
}

fn label(node: Node) -> Text {
    let operator = match node.kind() {
        "update_expression" => node.children(&mut node.walk()).find(|child| !child.is_named()),
        _ => node.child_by_field_name("operator"),
    };
    operator.map_or(node.kind().into(), |operator| {
        format_compact!("{}:{}", node.kind(), operator.kind())
    })
}

fn token(kind: &str, text: &str, name: &str) -> String {
    let is_number = kind.ends_with("integer_literal") || kind.ends_with("floating_point_literal");
    if is_number && !matches!(text, "0" | "1" | "32" | "64") {
        "<NUM>".into()
    } else if kind == "string_literal" {
        // Messages often name the method that they come from.
        let text = text.replace("\\n", " ").replace("\\t", " ");
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$');
        let hide = |word| {
            if word == name {
                vec![HIDDEN.into()]
            } else {
                subwords(word).collect()
            }
        };
        join(words.flat_map(hide).take(MAX_STRING_WORDS), "BLANK")
    } else {
        join(subwords(text), "BLANK")
    }
}

fn join(subtokens: impl Iterator<Item = Text>, if_none: &str) -> String {
    let joined = subtokens.collect::<Vec<_>>().join(SEPARATOR);
    if joined.is_empty() { if_none.into() } else { joined }
}
