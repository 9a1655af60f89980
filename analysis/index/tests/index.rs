//! What an index knows of a project, and that it knows nothing where a name cannot be resolved.

use std::sync::Arc;

use tocopo_index::{Breadth, Facts, FunctionFacts, Index, Inheritance, Summary};
use tocopo_python::{Deadline, Function, Module};

const SHAPES: &str = r#"
from dataclasses import dataclass
from typing import ClassVar, NamedTuple
def scale(image, factor=(1, 2), /, note="*)", *rest, mode): pass
def crop(image,  # a * b
         box, *, mode): pass
def largest(shapes) -> "Shape": pass
class Shape(object):
    def __init__(self, width: dict[str, int],
                 height):
        self.pen = Pen()
        self.width = width
    def move(self, x, y): pass
    @staticmethod
    def between(start, end): pass
    @classmethod
    def parse(cls, text): pass
    @property
    def twin(self) -> "Square": pass
class Square(Shape):
    def move(self, dx, dy): pass
class Pen:
    def draw(self, line): pass
    def __call__(self, ink): pass
@dataclass(frozen=True)
class Point:
    count: ClassVar[int] = 0
    x: int
    y: int = 0
@dataclass
class Pixel(Point):
    colour: str
class Size(NamedTuple):
    rows: int
    columns: int
PEN = Pen()
resize = scale
if FAST:
    def either(a, b): pass
    def alike(a, b): pass
else:
    def either(b, a): pass
    def alike(a, b): pass
"#;

fn summary(path: &str, text: &str) -> (String, Arc<Summary>) {
    (
        path.into(),
        Arc::new(Summary::of(path, text, None, Deadline::NEVER)),
    )
}

fn index(path: &str, source: &str) -> Index {
    Index::new(vec![
        summary(
            "src/art/__init__.py",
            "from . import shapes\nfrom .shapes import crop as cut",
        ),
        summary("src/art/shapes.py", SHAPES),
        summary(
            "src/art/loop.py",
            "from .loop import a as b, b as a\nfrom .loop import *\nclass A(B): pass\nclass B(A): pass",
        ),
        summary("tools/shutil.py", "def copy(original): pass"),
        summary(path, source),
    ])
}

fn last_function(path: &str, source: &str) -> FunctionFacts {
    index(path, source)
        .facts(path, Breadth::Wide)
        .unwrap()
        .functions
        .pop()
        .unwrap()
}

#[track_caller]
fn check_at(path: &str, source: &str, expected: &str) {
    let callees = last_function(path, source).callees;
    let callees = callees
        .iter()
        .map(|(key, callee)| format!("{key}({})", callee.parameters.join(" ")));
    assert_eq!(Vec::from_iter(callees).join(" "), expected, "{source}");
}

#[track_caller]
fn check(source: &str, expected: &str) {
    check_at("src/art/user.py", source, expected);
}

#[test]
fn imports_lead_to_signatures() {
    check(
        "from art.shapes import scale\ndef f(): scale()",
        "scale(image factor note)",
    );
    check("from .shapes import crop as c\ndef f(): c()", "c(image box)");
    check(
        "from . import shapes\ndef f(): shapes.resize()",
        ".resize(image factor note)",
    );
    check(
        "import art.shapes\ndef f(): art.shapes.crop(); art.cut()",
        ".crop(image box) .cut(image box)",
    );
    check("from .shapes import *\ndef f(): alike()", "alike(a b)");
    check(
        "def f():\n    from .shapes import crop\n    crop()",
        "crop(image box)",
    );
    check(
        "try:\n    from art import cut\nexcept ImportError:\n    pass\ndef f(): cut()",
        "cut(image box)",
    );
    check_at(
        "tests/test_art.py",
        "from art import cut\ndef f(): cut()",
        "cut(image box)",
    );
}

#[test]
fn classes_lead_to_constructors_and_methods() {
    let with_shapes = |source: &str, expected| check(&format!("from .shapes import *\n{source}"), expected);
    with_shapes("def f(): Square()", "Square(width height)");
    with_shapes("def f(): Pixel(); Size()", "Pixel(x y colour) Size(rows columns)");
    with_shapes(
        "def f(s: Square | None): s.move(); s.pen.draw()",
        ".draw(line) .move(dx dy)",
    );
    with_shapes("def f(s: Shape): s.twin.move()", ".move(dx dy)");
    with_shapes(
        "def f():\n    s = largest()\n    s.move()",
        ".move(x y) largest(shapes)",
    );
    with_shapes(
        "def f(): Shape.move(); Shape.between(); Shape.parse()",
        ".between(start end) .move(self x y) .parse(text)",
    );
    with_shapes("def f(): PEN()", "PEN(ink)");
    with_shapes(
        "@dataclass(kw_only=True)\nclass A:\n    a: int\n@dataclass\nclass B(A):\n    b: int = field(init=False)\n    c: int\n    _: KW_ONLY\n    d: int\ndef f(): B()",
        "B(c)",
    );
    with_shapes(
        "class A(Square):\n    def f(this): this.move(); this.between()",
        ".between(start end) .move(dx dy)",
    );
    with_shapes(
        "class A(Shape):\n    def __init__(self): super().__init__()",
        ".__init__(width height)",
    );
    with_shapes(
        "class A(Shape):\n    @classmethod\n    def f(cls): cls.parse()",
        ".parse(text)",
    );
}

#[test]
fn the_standard_library_is_known_unless_the_project_hides_it() {
    let source = "import shutil\ndef f(): shutil.copy()";
    check(source, ".copy(src dst)");
    check_at("tools/user.py", source, ".copy(original)");
    check("def f(): isinstance()", "isinstance(obj class_or_tuple)");
    check(
        "import unittest\nfrom .shapes import Pen\nclass A(unittest.TestCase, Pen):\n    def f(self): self.assertIn(); self.draw()",
        ".assertIn(member container msg) .draw(line)",
    );
}

#[test]
fn what_cannot_be_resolved_is_not_guessed() {
    for source in [
        "class A:\n    def get(self, key): pass\ndef f(x): x.get()",
        "from .shapes import crop\ndef f(crop): crop()",
        "from .shapes import either\ndef f(): either()",
        "from .shapes import crop\ncrop = wrap(crop)\ndef f(): crop()",
        "from .shapes import *\nfrom numpy import *\ndef f(): crop()",
        "from .shapes import *\ndef f(a: Shape, b: Square): a.move(); b.move()",
        "from .shapes import *\ndef f(a: Shape, b): a.move(); b.move()",
        "from .shapes import *\ndef f(a: Shape, b):\n    a = b\n    a.move()",
        "from .shapes import *\ndef f(*a: Shape): a.move()",
        "from .shapes import *\nclass A(other.Base, Shape):\n    def f(self): self.move()",
        "from .loop import *\ndef f(): a(); c(); A(); A.f()",
        "from .... import art\ndef f(): art.cut()",
        "import shapes\ndef f(): shapes.crop()",
        "from .shapes import *\nclass A(Shape): pass\nclass B(A, Square):\n    def f(self): self.move()",
    ] {
        check(source, "");
    }
}

#[test]
fn methods_know_what_they_override_and_variables_their_attributes() {
    let facts = |source: &str| last_function("src/art/user.py", &format!("from .shapes import *\n{source}"));
    let inheritance =
        |base: &str, name: &str| facts(&format!("class A({base}):\n    def {name}(self): pass")).inheritance;
    assert_eq!(
        [
            inheritance("Square", "between"),
            inheritance("Square", "new"),
            inheritance("other.Base", "new")
        ],
        [Inheritance::Overrides, Inheritance::Free, Inheritance::Unknown]
    );
    assert_eq!(
        facts("def f(a: Square, b): return a.width, b.depth").attributes,
        [
            ("a".into(), "depth".into(), false),
            ("a".into(), "width".into(), true)
        ]
    );
    assert_eq!(
        facts("class A:\n    def __getattr__(self, name): pass\ndef f(a: A): a.depth").attributes,
        []
    );
}

#[test]
fn a_caller_is_stale_only_if_its_arguments_now_go_elsewhere() {
    let now = index(
        "user.py",
        "from art import cut\ndef f(): pass\ndef g(a, b): cut(a, b)",
    );
    let stale = |old: &str| {
        let old = summary("src/art/shapes.py", old);
        let is_kept = now.summary(&old.0).unwrap().keeps_definitions_of(&old.1);
        (is_kept, now.stale_callers(&now.before([old]), "user.py"))
    };
    assert_eq!(stale("def crop(box, image): pass"), (false, vec![3]));
    assert_eq!(stale("def crop(image): pass"), (false, vec![]));
    assert_eq!(
        stale(&format!("\n\n{}", SHAPES.replace("pass", "return 1"))),
        (true, vec![])
    );
}

#[test]
fn a_class_gets_other_bases_when_the_file_that_names_them_is_replaced() {
    let user = "from art.shapes import Base\nclass A(Base):\n    def f(self): self.move(1, 2)";
    let mut index = index("user.py", user);
    for (base, first) in [("Shape", "x"), ("Square", "dx")] {
        let (path, shapes) = summary("src/art/shapes.py", &format!("{SHAPES}\nBase = {base}"));
        index.replace(&path, shapes);
        // The second answer comes from the bases that the first one found.
        for _ in 0..2 {
            let facts = index.facts("user.py", Breadth::Wide).unwrap();
            assert_eq!(facts.functions[0].callees[".move"].parameters[0], first);
        }
    }
}

#[test]
fn an_earlier_summary_changes_nothing_but_the_time() {
    let new = SHAPES
        .replace("class Pen:", "class Brush:")
        .replace("x, y", "y, x")
        + "def f(s: Shape): s.move()";
    let again = Summary::of("a.py", &new, Some(&summary("a.py", SHAPES).1), Deadline::NEVER);
    let facts = Index::new(vec![("a.py".into(), Arc::new(again))])
        .facts("a.py", Breadth::Wide)
        .unwrap();
    assert_eq!(
        facts,
        Facts::of_text("a.py", &new, Breadth::Wide, Deadline::NEVER)
    );
    assert_eq!(
        facts.functions.last().unwrap().callees[".move"].parameters,
        ["y", "x"]
    );
}

#[test]
fn the_network_sees_swapped_arguments_point_at_each_other() {
    let source = "from art.shapes import Shape\ndef grow(width, height):\n    return Shape(height, width)";
    let definition = &Module::split(source).definitions[0];
    let function = Function::parse(&source[definition.span]).unwrap();
    let belongs = |context| {
        let graph = function.graph_in(&context);
        let edges = graph.edges.iter().filter(|edge| edge.kind == "belongs-at");
        Vec::from_iter(
            edges.map(|edge| [edge.src, edge.dst].map(|node| graph.nodes[node as usize].label.to_string())),
        )
    };
    assert_eq!(
        belongs(last_function("user.py", source).context(definition)),
        [["height", "width"], ["width", "height"]]
    );
    assert!(belongs(definition.context()).is_empty());
}
