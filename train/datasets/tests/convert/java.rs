use super::*;

const REPRESENTATIONS: [&str; 5] = [
    "set-of-paths",
    "partially-collapsed",
    "fully-collapsed",
    "path-lengths",
    "leaves-only",
];

fn convert(methods: &str, options: &str) -> Vec<Example> {
    let folder = Folder::with(&[
        ("src/a/A.java", &format!("abstract class A {{\n{methods}\n}}")),
        ("src/notes", "?"),
    ]);
    folder.test_examples(&format!("java --test @src {options}"))
}

#[test]
fn each_method_with_a_body_is_an_example() {
    let methods =
        "A() {}\nabstract void none();\n@Override\npublic int getUTF8Size() { return bytes + 7; /* no */ }";
    let [example] = &convert(methods, "--representation leaves-only")[..] else {
        panic!("one has a body")
    };
    assert_eq!(output(example), "get utf 8 size");
    assert_eq!(
        labels(example),
        "override LEAF int LEAF METHOD_NAME LEAF bytes LEAF <NUM> LEAF"
    );
    assert!(example.provenance.ends_with("A.java:5"));
}

#[test]
fn a_path_goes_up_and_then_down() {
    let example = &convert("void f() { i++; }", "--representation set-of-paths")[0];
    let path = "METHOD_NAME START_TOKEN identifier1 method_declaration block expression_statement \
        update_expression:++ identifier0 i END_TOKEN";
    assert!(labels(example).contains(path), "{}", labels(example));
}

#[test]
fn paths_are_short_and_narrow() {
    let has_path = |body: &str, to: &str| {
        let example = &convert(&format!("void f() {{ {body} }}"), "--representation path-lengths")[0];
        let leaf = |label: &str| {
            example
                .graph
                .nodes
                .iter()
                .position(|node| node.label == label)
                .map(|at| at + 1)
        };
        let ends = (leaf("a"), leaf(to));
        example
            .graph
            .edges
            .iter()
            .any(|edge| (Some(edge.src as usize), Some(edge.dst as usize)) == ends)
    };
    assert!(has_path("g(a, b, c, d);", "c"));
    assert!(!has_path("g(a, b, c, d);", "d"));
    assert!(has_path("a = !!!!!!b;", "b"));
    assert!(!has_path("a = !!!!!!!b;", "b"));
}

#[test]
fn the_graph_does_not_depend_on_the_name() {
    let method = "/** NAME */ int NAME(T t) { log(\"in NAME()\"); run(this::NAME, new A() { int NAME(T u) { \
        return super.NAME(u); } }); return NAME(t) + t.left.NAME(t); }";
    for representation in REPRESENTATIONS {
        let options = format!("--representation {representation} --max-paths 40");
        let [one, other] =
            ["height", "countAll"].map(|name| convert(&method.replace("NAME", name), &options));
        assert_eq!((one.len(), output(&other[0])), (2, "count all".into()));
        assert!(
            one.iter()
                .zip(&other)
                .all(|(one, other)| one.graph == other.graph),
            "{representation}"
        );
    }
}

#[test]
fn survives_deep_and_wide_code() {
    let deep = format!("int f() {{ return {}; }}", vec!["a"; 20_000].join(" + "));
    assert_eq!(convert(&deep, "--max-paths 5").len(), 1);
    let row = format!("{{{}}}", vec!["1"; 1100].join(","));
    assert_eq!(
        convert(
            &format!("void f() {{ int[][] a = {{{row}, {row}}}; }}"),
            "--max-paths 5"
        ),
        []
    );
}

#[test]
fn the_same_methods_are_duplicates_in_every_representation() {
    let copied =
        "int sum(int[] values) { int total = 0; for (int value : values) total += value; return total; }";
    let train = format!("class A {{ {copied} void close() {{ stream.flush(); }} }}");
    let folder = Folder::with(&[("A.java", &train), ("B.java", &format!("class B {{ {copied} }}"))]);
    for (representation, max_paths) in REPRESENTATIONS.into_iter().zip(1..) {
        let options = format!("--deduplicate --representation {representation} --max-paths {max_paths}");
        let dataset = folder
            .convert(&format!("java --train @A.java --test @B.java {options}"))
            .unwrap();
        assert_eq!(
            Vec::from_iter(examples(&dataset, Split::Train).iter().map(output)),
            ["close"]
        );
    }
}
