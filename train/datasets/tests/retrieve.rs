use std::fs;

use clap::Parser;
use tempfile::TempDir;
use tocopo_datasets::{Dataset, DatasetWriter, RetrieveArguments, Split};
use tocopo_graph::record::PlurRecord;
use tocopo_graph::{Element, Example};
use tocopo_metrics::Metric;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    retrieve: RetrieveArguments,
}

fn example(labels: &str, output: &str, provenance: &str) -> Example {
    let mut example = Example {
        provenance: provenance.into(),
        ..Example::default()
    };
    for label in labels.split(' ') {
        example.graph.add_node("word", label, Vec::new());
    }
    example.output = output.split(' ').map(Element::token).collect();
    example
}

fn labels(example: &Example, kind: &str) -> String {
    let nodes = example.graph.nodes.iter().filter(|node| node.kind == kind);
    Vec::from_iter(nodes.map(|node| node.label.as_str())).join(" ")
}

/// A folder with a data set in `data`.
struct Folder(TempDir);

impl Folder {
    fn new(train: &[Example], test: &[Example]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut writer = DatasetWriter::create(&folder.path().join("data"), "unified", Metric::Bleu).unwrap();
        train
            .iter()
            .for_each(|example| writer.push(Split::Train, example).unwrap());
        test.iter()
            .for_each(|example| writer.push(Split::Test, example).unwrap());
        writer.skip(Split::Test, "malformed");
        writer.leave_out(Split::Train, "duplicate");
        writer.finish().unwrap();
        Self(folder)
    }

    /// `@` stands for the folder.
    fn command(&self, line: &str) -> anyhow::Result<RetrieveArguments> {
        let words = line
            .split_whitespace()
            .map(|word| word.replace('@', self.0.path().to_str().unwrap()));
        Ok(Command::try_parse_from(["retrieve".into()].into_iter().chain(words))?.retrieve)
    }

    fn retrieve(&self, options: &str, split: Split) -> Vec<Example> {
        self.command(&format!("@/data --out @/out {options}"))
            .unwrap()
            .run()
            .unwrap();
        let examples = Dataset::open(&self.0.path().join("out"))
            .unwrap()
            .examples(split)
            .unwrap();
        examples.map(|stored| stored.unwrap().example).collect()
    }

    fn outputs(&self, options: &str, split: Split) -> Vec<String> {
        self.retrieve(options, split)
            .iter()
            .map(|example| labels(example, "retrieved_token"))
            .collect()
    }
}

#[test]
fn only_training_examples_are_kept_from_their_copies_and_their_own_source() {
    let folder = Folder::new(
        &[
            example("readFile path mode", "first", "one/a.py:1"),
            example("read_file path mode", "copy", "two/a.py:1"),
            example("readFile path size", "sibling", "one/b.py:1"),
            example("readSocket port", "cousin", "three/a.py:1"),
            example("nothing alike", "loner", ""),
        ],
        &[example("readFile path mode", "held out", "one/a.py:9")],
    );
    assert_eq!(
        folder.outputs("", Split::Train),
        ["sibling", "sibling", "first", "first", ""]
    );
    for (options, neighbour) in [
        ("--max-similarity 1", "copy"),
        ("--apart 1", "cousin"),
        ("--apart 2", "sibling"),
    ] {
        assert_eq!(folder.outputs(options, Split::Train)[0], neighbour, "{options}");
    }
    assert_eq!(folder.outputs("--apart 1", Split::Test), ["first"]);
}

#[test]
fn an_example_retrieves_from_its_own_task() {
    let of = |task: &str, example| Example {
        task: Some(task.into()),
        ..example
    };
    let train = [of("A", example("x y", "a", "")), of("B", example("x z", "b", ""))];
    let folder = Folder::new(&train, &[of("B", example("x y", "", "")), example("x y", "", "")]);
    assert_eq!(folder.outputs("", Split::Test), ["b", "a"]);
}

#[test]
fn the_neighbour_comes_after_the_graph_and_within_its_limit() {
    let mut neighbour = example("open ( path mode mode", "path close", "");
    neighbour
        .output
        .extend([Element::Pointer(3), Element::Class("Bug".into())]);
    let query = Example {
        output: vec![Element::Pointer(2)],
        ..example("open path size", "", "here")
    };
    let folder = Folder::new(&[neighbour], std::slice::from_ref(&query));

    let found = folder.retrieve("", Split::Test).remove(0);
    assert_eq!(
        (&found.output, &found.provenance),
        (&query.output, &query.provenance)
    );
    let nodes = found
        .graph
        .nodes
        .iter()
        .map(|node| format!("{} {} {}", node.kind, node.label, node.features.join(",")));
    assert_eq!(
        Vec::from_iter(nodes),
        [
            "word open ",
            "word path ",
            "word size not_in_retrieved",
            "retrieved  similarity=2",
            "retrieved_token path similarity=2",
            "retrieved_token close similarity=2",
            "retrieved_pointer mode similarity=2",
            "retrieved_class <class>Bug similarity=2",
            "retrieved_input mode similarity=2",
        ]
    );
    let edges = Vec::from_iter(found.graph.edges.iter().map(|edge| (edge.src, edge.dst)));
    assert_eq!(edges, [(3, 0), (3, 4), (4, 1), (4, 5), (5, 6), (6, 7), (3, 8)]);

    for limit in 0..12 {
        let found = folder
            .retrieve(&format!("--max-nodes {limit}"), Split::Test)
            .remove(0);
        assert_eq!(found.graph.nodes.len(), limit.clamp(3, 9));
    }
}

#[test]
fn keeps_the_order_the_metric_and_the_counts() {
    let numbered = |n: usize| example(&format!("{n} {}", n / 2 + 5000), &n.to_string(), "");
    let folder = Folder::new(&Vec::from_iter((0..1100).map(numbered)), &[]);
    assert_eq!(
        folder.outputs("", Split::Train),
        Vec::from_iter((0..1100).map(|n| (n ^ 1).to_string()))
    );
    let [before, after] = ["data", "out"].map(|name| Dataset::open(&folder.0.path().join(name)).unwrap());
    assert_eq!(after.metric(), before.metric());
    assert_eq!(
        Split::ALL.map(|split| after.counts(split)),
        Split::ALL.map(|split| before.counts(split))
    );
}

#[test]
fn a_new_graph_gets_what_a_test_example_gets() {
    let folder = Folder::new(
        &[example("a b", "x", ""), example("a c", "y", "")],
        &[example("c", "y", "")],
    );
    let graphs = folder.0.path().join("data/test.jsonl");
    let mut printed = Vec::new();
    folder
        .command("@/data --graphs -")
        .unwrap()
        .write_graphs(&graphs, &mut printed)
        .unwrap();
    let printed = Example::try_from(serde_json::from_slice::<PlurRecord>(&printed).unwrap()).unwrap();
    assert_eq!(labels(&printed, "retrieved_token"), "y");
    assert_eq!([printed].as_slice(), folder.retrieve("", Split::Test));
}

#[test]
fn says_what_is_wrong() {
    let folder = Folder::new(&[example("a b", "x", ""), example("a c", "y", "")], &[]);
    folder.retrieve("", Split::Train);
    fs::write(folder.0.path().join("bad.jsonl"), "\n{\"nodes\": []}").unwrap();
    let error =
        |folder: &Folder, line| format!("{:#}", folder.command(line).and_then(|c| c.run()).unwrap_err());
    for (line, reason) in [
        ("@/data", "--out"),
        ("@/data --out @/out/../data", "would be overwritten"),
        ("@/data --out @/new --max-similarity NaN", "from 0 to 1"),
        ("@/out --out @/new", "already has neighbours"),
        ("@/data --graphs @/out/train.jsonl", "already has its neighbour"),
        (
            "@/data --graphs @/bad.jsonl",
            "bad.jsonl:2: the graph has no nodes",
        ),
    ] {
        let error = error(&folder, line);
        assert!(error.contains(reason), "{line}: {error}");
    }
    assert!(error(&Folder::new(&[], &[]), "@/data --out @/out").contains("no training examples"));
}
