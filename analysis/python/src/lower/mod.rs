//! Lowers tree-sitter's concrete tree to our [`Tree`].

mod expression;
mod label;
mod statement;

use tocopo_graph::Text;

use crate::{Kind, MAX_DEPTH, MAX_NODES, Node, NodeId, ParseError, ParseErrorKind, Role, Span, Tree};

pub(crate) type Cst<'t> = tree_sitter::Node<'t>;
type Lowered = Result<(), ParseError>;

/// Lowers the function definition that is the only statement of `module`.
pub(crate) fn lower(module: Cst, source: &str, plain: &str) -> Result<Tree, ParseError> {
    let mut lowering = Lowering {
        source,
        plain,
        tree: Tree::default(),
        parent: 0,
        depth: 0,
        hoisted_star: None,
    };
    let definition = module.named_child(0).ok_or(ParseErrorKind::NoFunction.at(0))?;
    lowering.statement(definition, Role::Body)?;
    match lowering.tree.nodes.first() {
        Some(root) if root.kind == Kind::Function && module.named_child_count() == 1 => Ok(lowering.tree),
        _ => Err(ParseErrorKind::NoFunction.at(0)),
    }
}

struct Lowering<'a> {
    source: &'a str,
    plain: &'a str,
    tree: Tree,
    parent: NodeId,
    depth: usize,
    /// The offset of a `*` that the grammar attached too deep, and that already has its node.
    hoisted_star: Option<usize>,
}

impl Lowering<'_> {
    /// Adds a node for `cst`, with the children that `children` adds.
    fn node(
        &mut self,
        cst: Cst,
        (kind, role): (Kind, Role),
        label: impl Into<Text>,
        children: impl FnOnce(&mut Self) -> Lowered,
    ) -> Lowered {
        let id = self.tree.nodes.len();
        if id == MAX_NODES {
            return Err(ParseErrorKind::TooManyNodes.at(0));
        }
        let mut span = span_of(cst);
        if self.hoisted_star == Some(span.start) && kind != Kind::Splat {
            span.start = span.end - self.plain[span][1..].trim_start().len();
        }
        let label = label.into();
        self.tree.nodes.push(Node {
            kind,
            role,
            label,
            parent: self.parent,
            span,
            outer: span,
            token: span,
            end: id,
        });
        let parent = std::mem::replace(&mut self.parent, id);
        self.nested(cst, children)?;
        self.parent = parent;
        self.tree.nodes[id].end = self.tree.nodes.len();
        Ok(())
    }

    fn nested(&mut self, cst: Cst, inner: impl FnOnce(&mut Self) -> Lowered) -> Lowered {
        if self.depth == MAX_DEPTH {
            return Err(ParseErrorKind::TooDeep.at(cst.start_byte()));
        }
        self.depth += 1;
        inner(self)?;
        self.depth -= 1;
        Ok(())
    }

    fn leaf(&mut self, cst: Cst, place: (Kind, Role), label: impl Into<Text>) -> Lowered {
        self.node(cst, place, label, |_| Ok(()))
    }

    fn name(&mut self, cst: Cst, place: (Kind, Role)) -> Lowered {
        self.leaf(cst, place, self.identifier(cst))
    }

    /// A leaf that stands for a whole annotation or decorator.
    fn summary(&mut self, cst: Option<Cst>, kind: Kind) -> Lowered {
        cst.map_or(Ok(()), |cst| {
            self.leaf(cst, (kind, Role::Header), label::words(&self.plain[span_of(cst)]))
        })
    }

    fn identifier(&self, cst: Cst) -> Text {
        label::identifier(&self.source[span_of(cst)])
    }

    /// Records where the label of the node being built is written.
    fn mark_token(&mut self, token: Cst) {
        self.tree.nodes[self.parent].token = span_of(token);
    }
}

fn span_of(cst: Cst) -> Span {
    Span::new(cst.start_byte(), cst.end_byte())
}

fn required<'t>(cst: Cst<'t>, field: &str) -> Result<Cst<'t>, ParseError> {
    cst.child_by_field_name(field)
        .ok_or(ParseErrorKind::Syntax("invalid syntax").at(cst.start_byte()))
}

pub(crate) fn named_children(cst: Cst) -> Vec<Cst> {
    cst.named_children(&mut cst.walk())
        .filter(|child| !child.is_extra())
        .collect()
}

fn all_children(cst: Cst) -> Vec<Cst> {
    cst.children(&mut cst.walk())
        .filter(|child| !child.is_extra())
        .collect()
}
