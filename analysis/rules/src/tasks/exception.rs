//! `exception-type`: which exception belongs in `except __HOLE__`?

use rand::seq::IteratorRandom;
use tocopo_graph::NodeIndex;
use tocopo_python::{Edit, Function, Kind, NodeId, Role, Span, Tree};

use super::TaskDefinition;
use super::classes::Classes;
use crate::{Sample, SampleDraw, TaskInput, TaskOptions, Truth, Unsuitable};

const HOLE: &str = "__HOLE__";

/// The twenty of CuBERT's benchmark.
const CLASSES: Classes = Classes(&[
    "<AssertionError>",
    "<AttributeError>",
    "<DoesNotExist>",
    "<HTTPError>",
    "<IOError>",
    "<ImportError>",
    "<IndexError>",
    "<KeyError>",
    "<KeyboardInterrupt>",
    "<NameError>",
    "<NotImplementedError>",
    "<OSError>",
    "<ObjectDoesNotExist>",
    "<RuntimeError>",
    "<StopIteration>",
    "<SystemExit>",
    "<TypeError>",
    "<UnicodeDecodeError>",
    "<ValidationError>",
    "<ValueError>",
]);

/// How many nodes of the `try` block, and of the handler, the hole is linked to.
const MAX_LINKS: usize = 32;

pub(super) struct ExceptionType;

impl TaskDefinition for ExceptionType {
    fn build_input(&self, function: Function, _: &TaskOptions) -> Result<TaskInput, Unsuitable> {
        let tree = function.tree();
        let holes: Vec<(NodeId, NodeId)> = caught(tree).filter(|&(_, id)| tree[id].label == HOLE).collect();
        let [(handler, hole)] = holes[..] else {
            return Err(Unsuitable::Holes(holes.len()));
        };
        let mut graph = function.graph();
        graph.nodes[hole].features.push("hole".into());
        for (block, edge, feature) in [
            (tree[handler].parent, "catches", "tried"),
            (handler, "handles", "handling"),
        ] {
            let inside = tree
                .children_in(block, Role::Body)
                .flat_map(|statement| tree.subtree(statement));
            for id in inside.filter(|&id| !function.is_variable(id)).take(MAX_LINKS) {
                graph.add_edge(hole as NodeIndex, id as NodeIndex, edge);
                graph.nodes[id].features.push(feature.into());
            }
        }
        Ok(TaskInput {
            graph,
            reader: Box::new(CLASSES),
        })
    }

    fn suits(&self, function: &Function) -> bool {
        known(function.tree()).next().is_some()
    }

    fn sample(&self, function: &Function, draw: SampleDraw) -> Option<Sample> {
        let node = &function.tree()[known(function.tree()).choose(draw.rng)?];
        let source = Edit {
            span: node.span,
            replacement: HOLE.into(),
        }
        .apply(function.source());
        Some(Sample {
            source,
            options: TaskOptions::default(),
            truth: Truth::Label(node.label.to_string()),
        })
    }

    fn tokens(&self) -> Vec<&'static str> {
        CLASSES.0.to_vec()
    }
}

/// Each handler that catches everything: the span of its `except`, and the function with a hole in it.
pub fn broad_handlers(function: &Function) -> Vec<(Span, String)> {
    let tree = function.tree();
    let with_hole = |handler: NodeId| {
        let keyword = Span::new(
            tree[handler].span.start,
            tree[handler].span.start + "except".len(),
        );
        let span = match caught(tree).find(|&(owner, _)| owner == handler) {
            None if tree.child(handler, Role::Value).is_none() => Span::new(keyword.end, keyword.end),
            Some((_, id))
                if tree[id].role == Role::Value
                    && matches!(&*tree[id].label, "Exception" | "BaseException") =>
            {
                tree[id].span
            }
            _ => return None,
        };
        Some((
            keyword,
            Edit {
                span,
                replacement: format!(" {HOLE}"),
            }
            .apply(function.source()),
        ))
    };
    // A handler that raises again is there to clean up, and means to catch everything.
    let swallows = |&id: &NodeId| {
        tree[id].kind == Kind::Except && tree.subtree(id).all(|inner| tree[inner].kind != Kind::Raise)
    };
    tree.ids().filter(swallows).filter_map(with_hole).collect()
}

/// Each handler, with each name that it catches.
fn caught(tree: &Tree) -> impl Iterator<Item = (NodeId, NodeId)> + '_ {
    let names = tree
        .ids()
        .filter(|&id| matches!(tree[id].kind, Kind::Read | Kind::Attribute));
    names.filter_map(|id| {
        let owner = tree
            .ancestry(id)
            .skip(1)
            .find(|&up| !matches!(tree[up].kind, Kind::As | Kind::Collection))?;
        (tree[owner].kind == Kind::Except && tree.statement(id) == owner).then_some((owner, id))
    })
}

/// The exceptions that are among the classes, and alone in their handler.
fn known(tree: &Tree) -> impl Iterator<Item = NodeId> + '_ {
    caught(tree)
        .map(|(_, id)| id)
        .filter(|&id| tree[id].role == Role::Value && CLASSES.token(&tree[id].label).is_some())
}
