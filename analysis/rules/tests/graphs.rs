//! Snapshots of what the model reads. Released bundles learned these graphs, so a line may be added to
//! a snapshot but must not change. `INSTA_UPDATE=always cargo test` writes them anew.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use tocopo_graph::Graph;
use tocopo_index::{Breadth, Facts};
use tocopo_python::{Deadline, Function, Module};
use tocopo_rules::{Task, TaskOptions};

/// A name, a task, and a file whose last function is asked about.
const CASES: [(&str, Task, &str); 8] = [
    (
        "data_flow",
        Task::Repair,
        "def total(items, limit):
    for item in items:
        if item > limit:
            last = previous
        previous = item
    scaled = limit * 2
    print(missing, last, limit)
    missing = 0
    return item
    items
",
    ),
    (
        "names",
        Task::Repair,
        "def resize(self, new_width, new_height, *rest, **_options):
    self.width = Size(width=new_width)
    self.height = Size(width=new_height)
    self.rest = rest + MAX_WIDTH + rest
",
    ),
    (
        "callees",
        Task::Repair,
        "def scale(width, height): pass
class Square(Shape):
    def grow(self, width, height):
        return scale(height, width)
",
    ),
    (
        "syntax",
        Task::Repair,
        "@cached
async def fetch(url: str, retries=3):
    'Fetches a page.'
    with open(url) as file:
        pairs = {key: file[1:] for key in url if not key}
    while 0 < retries <= 9 and (step := await url):
        retries -= step
    return lambda: [pairs, None]
",
    ),
    (
        "exception_type",
        Task::ExceptionType,
        "def number(text):
    try:
        return int(text)
    except __HOLE__:
        log('bad')
",
    ),
    (
        "docstring_mismatch",
        Task::DocstringMismatch,
        "def parse(line):
    'Parses two lines.'
    return line.split()
",
    ),
    (
        "function_name",
        Task::FunctionName,
        "def read_lines(path):
    return read_lines(path.strip_suffix())
",
    ),
    (
        "widened",
        Task::Review,
        "async def load_key(path, size=0): ...
def load_value(path): ...
class Box:
    def __init__(self):
        self.min_x = self.min_y = self.path = 0
    async def clip_y(self, path, size, force):
        if force:
            self.path = await load_key(path, path, path, mode=1)
        low_y = min(self.min_x, self.min_x)
        return path.first_row + path.last_row + load_key(path) + size.first_item + size
",
    ),
];

fn graph(task: Task, file: &str) -> Graph {
    let module = Module::split(file);
    let definition = module.definitions.last().unwrap();
    let facts = Facts::of_text("a.py", file, Breadth::Wide, Deadline::NEVER);
    let options = TaskOptions {
        context: facts.wide_context(facts.functions.last().unwrap(), definition),
        ..TaskOptions::default()
    };
    task.build_input(Function::parse(&file[definition.span]).unwrap(), &options)
        .unwrap()
        .graph
}

/// Each node with its features, and below it where its edges lead.
fn render(graph: &Graph) -> String {
    let mut text = String::new();
    for (index, node) in (0..).zip(&graph.nodes) {
        writeln!(
            text,
            "{index} {} {:?}: {}",
            node.kind,
            node.label,
            node.features.join(" ")
        )
        .unwrap();
        let mut targets = BTreeMap::<&str, Vec<u32>>::new();
        for edge in graph.edges.iter().filter(|edge| edge.src == index) {
            targets.entry(&edge.kind).or_default().push(edge.dst);
        }
        for (kind, targets) in targets {
            writeln!(text, "    {kind} {targets:?}").unwrap();
        }
    }
    text
}

#[test]
fn graphs_are_as_they_were() {
    for (name, task, file) in CASES {
        insta::assert_snapshot!(name, render(&graph(task, file)), file);
    }
}

/// A feature without its value: `reads` for `reads=2`.
fn family(feature: &str) -> &str {
    feature.split('=').next().unwrap()
}

#[test]
fn the_snapshots_cover_all_that_the_shipped_model_reads() {
    let manifest: serde_json::Value =
        serde_json::from_str(include_str!("../../../models/cubert-mt/manifest.json")).unwrap();
    let listed = |key: &str| {
        BTreeSet::from_iter(
            manifest["graph"][key]
                .as_array()
                .unwrap()
                .iter()
                .map(|name| family(name.as_str().unwrap())),
        )
    };
    let graphs = CASES.map(|(_, task, file)| graph(task, file));
    let edge_types = graphs
        .iter()
        .flat_map(|graph| &graph.edges)
        .map(|edge| edge.kind.as_str());
    let features = graphs
        .iter()
        .flat_map(|graph| &graph.nodes)
        .flat_map(|node| &node.features);
    assert_eq!(BTreeSet::from_iter(edge_types), listed("edge_types"));
    assert_eq!(
        BTreeSet::from_iter(features.map(|feature| family(feature))),
        listed("features")
    );
}
