//! What a file says about its functions, and what that adds to their graphs.

use tocopo_python::{Context, Function, Module};

const FILE: &str = r#"
def scale(image, factor=(1, 2), /, note=")", *rest, mode): pass
def unused(a): pass
class Shape(object):
    def __init__(self, width: dict[str, int],
                 height) -> tuple[int, int]: pass
    def move(self, x, y): pass
    def turn(self, angle): pass
class Square(Shape):
    def move(self, dx, dy): pass
    def grow(self, width, height, other):
        self.move(scale(other.turn(1)), other.unused(), self.grow(1))
        return Shape(height, width)
def outside(shape):
    shape.move(1, 2)
"#;

fn context(name: &str) -> Context {
    let module = Module::split(FILE);
    module.context(
        module
            .definitions
            .iter()
            .find(|definition| definition.name == name)
            .unwrap(),
    )
}

#[test]
fn callees_resolve_within_the_file() {
    let Context { inherits, callees } = context("Square.grow");
    let callees = Vec::from_iter(
        callees
            .iter()
            .map(|(name, parameters)| format!("{name}({})", parameters.join(" "))),
    );
    assert_eq!(
        callees,
        [
            ".move(dx dy)",
            ".turn(angle)",
            "Shape(width height)",
            "scale(image factor note)"
        ]
    );
    assert!(inherits && !context("Shape.move").inherits);
    // The two `move` methods disagree.
    assert_eq!(context("outside"), Context::default());
}

#[test]
fn swapped_arguments_point_at_each_other() {
    let function =
        Function::parse("def grow(self, width, height):\n    return Shape(height, width)").unwrap();
    let bare = function.graph();
    let graph = function.graph_in(&context("Square.grow"));
    let belongs = |graph: &tocopo_graph::Graph| {
        let edges = graph.edges.iter().filter(|edge| edge.kind == "belongs-at");
        Vec::from_iter(
            edges.map(|edge| [edge.src, edge.dst].map(|node| graph.nodes[node as usize].label.to_string())),
        )
    };
    assert_eq!(belongs(&graph), [["height", "width"], ["width", "height"]]);
    assert!(belongs(&bare).is_empty());
    assert_eq!(bare.nodes.len(), graph.nodes.len());
}
