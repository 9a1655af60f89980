use std::path::Path;

use serde_json::json;

use super::*;

/// Converts `text`, and again as Windows would save it, gzipped. Each expectation is labels, then output.
#[track_caller]
fn check(format: &str, text: &str, expected: &[(&str, &str)]) -> Vec<Example> {
    let folder = Folder::with(&[
        ("plain", text),
        ("saved.gz", &format!("\u{feff}{text}\n\n").replace('\n', "\r\n")),
    ]);
    let [_, examples] = ["saved.gz", "plain"].map(|file| {
        let examples = folder.test_examples(&format!("{format} --test @{file}"));
        let found: Vec<_> = examples
            .iter()
            .map(|example| (labels(example), output(example)))
            .collect();
        assert_eq!(
            Vec::from_iter(found.iter().map(|(labels, output)| (&**labels, &**output))),
            expected
        );
        examples
    });
    examples
}

fn great(has_bug: bool, targets: &[u32]) -> serde_json::Value {
    json!({
        "source_tokens": ["def f(", "a", "b", "b"], "has_bug": has_bug, "error_location": 3,
        "repair_targets": targets, "repair_candidates": [1, "a", 2], "edges": [[0, 1, 9, "N"], [0, 1, 9, "N"]],
    })
}

#[test]
fn reads_great() {
    let text = format!(
        "{}\n{}\n{}",
        great(true, &[1]),
        great(true, &[]),
        great(false, &[])
    );
    let examples = check(
        "great",
        &text,
        &[("def f( a* b* b", "->3 a"), ("def f( a* b* b", "NO_BUG")],
    );
    assert_eq!(edges(&examples[0]), "0-N-1");
    assert!(examples[1].provenance.ends_with("plain:3"));
}

#[test]
fn reads_real_great_where_it_is_present() {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let workspace = folders.find(|folder| folder.join("Cargo.lock").exists()).unwrap();
    let path = workspace.join("../shared/data/great/dev.jsonl.gz");
    if !path.exists() {
        // The test harness hides what a passing test prints with `eprintln!`, but not a direct write.
        let note = b"SKIPPED reads_real_great_where_it_is_present: the shared data is missing\n";
        return std::io::Write::write_all(&mut std::io::stderr(), note).unwrap();
    }
    let folder = Folder::with(&[]);
    fs::copy(path, folder.path("dev")).unwrap();
    let dataset = folder.convert("great --test @dev --limit 100").unwrap();
    let examples = examples(&dataset, Split::Test);
    assert_eq!(examples.len() + dataset.skipped(Split::Test), 100);
    assert!(
        (30..70).contains(
            &examples
                .iter()
                .filter(|example| output(example) == "NO_BUG")
                .count()
        )
    );
}

#[test]
fn reads_cubert() {
    let function = "def f(a,\n      b):  # no\n  if a <> 1e-3: \\\n g()\n\n  else:\n    print 'x: \\'y'\n";
    let tokens = "[CLS] def f ( a , b ) : ___NEWLINE___ ___INDENT___ if a <> 1e-3 : g ( ) ___NEWLINE___ \
        else : ___NEWLINE___ ___INDENT___ print ' x : \\ ' y ' ___NEWLINE___ ___DEDENT___ ___DEDENT___ [SEP]";
    let line = json!({"function": function, "label": "Correct", "info": "there"}).to_string();
    assert_eq!(
        check("cubert", &line, &[(tokens, "<Correct>")])[0].provenance,
        "there"
    );

    let line = json!({"function": "'é", "docstring": "Do it.", "label": "Incorrect"}).to_string();
    let tokens = "[CLS]_ Do it . [SEP]_ ' é ___NEWLINE___ [SEP]_ FD";
    let examples = check("cubert --task FD", &line, &[(tokens, "<Incorrect>")]);
    assert_eq!(
        kinds(&examples[0]),
        "DOCSTRING ".repeat(5) + &"TOKEN ".repeat(4) + "task"
    );
    assert_eq!(examples[0].task.as_deref(), Some("FD"));
}

fn vmr(error: &[u8], target: &[u8]) -> serde_json::Value {
    json!({
        "function": ["def_", "my^_", "na", "me_", "x_"], "candidate_mask": [0, 1, 0, 0, 1],
        "error_location_mask": error, "target_mask": target,
    })
}

#[test]
fn reads_cubert_vmr() {
    let text = format!(
        "{}\n{}",
        vmr(&[0, 0, 0, 0, 1], &[0, 1, 0, 0, 0]),
        vmr(&[1, 0, 0, 0, 0], &[0; 5])
    );
    let tokens = "[CLS] def_ my^_* na me_ x_* [SEP]";
    check(
        "cubert-vmr",
        &text,
        &[(tokens, "->5 my^_ na me_"), (tokens, "->1")],
    );
}

#[test]
fn reads_convattn() {
    let text = "[\n{\"tokens\": [\"}\", \"\\\"\", \"\\\\\"], \"name\": [\"get\", \"x\"], \"more\": {}} ,\n\
        {\"tokens\": [\"a\"], \"name\": [\"b\"]}]";
    let examples = check("convattn", text, &[("} \" \\", "get x"), ("a", "b")]);
    assert_eq!(edges(&examples[0]), "0-NEXT_TOKEN-1 1-NEXT_TOKEN-2");
}

#[test]
fn reads_manysstubs4j() {
    let patch = "--- a/A.java\n+++ b/A.java\n@@ -1,2 +1,2 @@ class A\n final int /* x */ a // y\n\
        -= 0x1F >> 'c';\n+= null;\n@@ -9 +9 @@\n other\n";
    let fixes =
        json!([{"fixPatch": patch, "bugType": "SWAP"}, {"fixPatch": "@@\n * it's", "bugType": "SWAP"}]);
    let expected = [
        ("final int a = 0x1F > > 'c' ;", "<SWAP>"),
        ("final int a = null ;", "<NO_BUG>"),
    ];
    let examples = check("manysstubs4j", &format!("{fixes:#}"), &expected);
    let types = "Modifier BasicType Identifier Operator HexInteger Operator Operator String Separator";
    assert_eq!(kinds(&examples[0]), types);
}

#[test]
fn reads_retrieve_and_edit() {
    let tokens = "RETRIEVE_AND_EDIT_ROOT f FUNCTION_NAME adds one BLOCK_COMMENTS x ARGUMENTS";
    let examples = check(
        "retrieve-and-edit",
        "f\tadds one\tx\treturn x + 1",
        &[(tokens, "return x + 1")],
    );
    let comment =
        "3-NEXT_BLOCK_COMMENT_TOKEN-4 5-BLOCK_COMMENT_TOKEN-3 5-BLOCK_COMMENT_TOKEN-4 0-BLOCK_COMMENTS-5";
    assert!(edges(&examples[0]).contains(comment));
}

#[test]
fn reads_code2seq_in_five_representations() {
    let line = "get|x a|b,A|C|D,c a|b,A|C|E,a|b c,D|C,c  ";
    let leaves = "a b LEAF c LEAF";
    let leaf_edges = "0-NEXT_SUBTOKEN-1 2-SUBTOKEN-0 2-SUBTOKEN-1 4-SUBTOKEN-3";
    let shared = "2-START_AST_PATH-5 5-NEXT_AST_NODE-6 6-NEXT_AST_NODE-7 4-END_AST_PATH-7 6-NEXT_AST_NODE-8 \
        2-END_AST_PATH-8";
    for (representation, nodes, links) in [
        ("leaves-only", "", String::new()),
        (
            "path-lengths",
            "",
            " 2-PATH_LENGTH_3-4 2-PATH_LENGTH_3-2 4-PATH_LENGTH_2-4".into(),
        ),
        (
            "fully-collapsed",
            " A C D E",
            format!(" {shared} 4-START_AST_PATH-7 7-NEXT_AST_NODE-6 4-END_AST_PATH-6"),
        ),
        (
            "partially-collapsed",
            " A C D E D C",
            format!(" {shared} 4-START_AST_PATH-9 9-NEXT_AST_NODE-10 4-END_AST_PATH-10"),
        ),
    ] {
        let format = format!("code2seq --representation {representation}");
        let examples = check(&format, line, &[(&format!("{leaves}{nodes}"), "get x")]);
        assert_eq!(
            edges(&examples[0]),
            format!("{leaf_edges}{links}"),
            "{representation}"
        );
    }
    let nodes = "C2C_ROOT a START_TOKEN A B c END_TOKEN ROOT_AST_PATH";
    let links = "2-SUBTOKEN-1 3-NEXT_AST_NODE-4 6-SUBTOKEN-5 2-START_AST_PATH-3 6-END_AST_PATH-4 7-AST_NODE-3 \
        7-AST_NODE-4 7-START_TOKEN-2 7-END_TOKEN-6 0-AST_PATH-7";
    assert_eq!(edges(&check("code2seq", "f a,A|B,c", &[(nodes, "f")])[0]), links);
    check("code2seq --max-paths 1", "f a,A|B,c a,A|B,c", &[(nodes, "f")]);
}

#[test]
fn reads_funcom() {
    let folder = Folder::with(&[
        ("functions.test", "7\tint size\n"),
        ("comments.test.gz", "7\tgets it\n"),
    ]);
    let examples = folder.test_examples("funcom --test @functions.test");
    assert_eq!(
        [labels(&examples[0]), output(&examples[0])],
        ["int size", "gets it"]
    );
    for (comments, message) in [
        ("8\ta", "functions.test:1: its id is 7"),
        ("", "has no more comments"),
        ("7\ta\n8\tb", "comments.test.gz:2: there is no function"),
    ] {
        folder.write("comments.test.gz", comments);
        folder.refuses("funcom --test @functions.test", message);
    }
}

#[test]
fn reads_hoppity() {
    let graph = r#"{"nodes": [[1, "Id", "x"], [0, "Script", null]], "edges": [[0, 1, 0]]}"#;
    let folder = Folder::with(&[
        ("graphs/part-0/a_buggy.json", graph),
        ("cooked/test.txt", "a\nabsent\n"),
    ]);
    let arguments = "hoppity --test @cooked/test.txt --graphs @graphs";
    let write =
        |file, edit: &str| folder.write(file, &json!([{"edit": edit.replace(' ', "!#@$")}]).to_string());
    for (edit, expected) in [
        ("NoOp", "NoOp"),
        ("del_node 1", "del_node ->1"),
        ("replace_val 1 y", "replace_val ->1 y"),
        ("replace_type 1 A B", "replace_type ->1 A!#@$B"),
        ("add_node 0 1 A y", "add_node ->0 ->1 A y"),
        ("add_node 0 1 A B y", "add_node ->0 ->1 A!#@$B y"),
    ] {
        write("cooked/a_gedit.txt", edit);
        let example = &folder.test_examples(arguments)[0];
        assert_eq!(
            [labels(example), edges(example), output(example)],
            ["None x", "0-0-1", expected]
        );
    }
    assert_eq!(folder.convert(arguments).unwrap().skipped(Split::Test), 1);
    for (edit, message) in [
        ("del_node", "is not an edit"),
        ("del_node 2", "a_buggy.json: the output names node 2"),
    ] {
        write("graphs/part-0/a_gedit.txt", edit);
        folder.refuses("hoppity --test @graphs", message);
    }
}

#[test]
fn reads_ogb_code() {
    let folder = Folder::with(&[
        ("split/project/test.csv.gz", "1\n"),
        ("raw/graph-label.csv.gz", "first\nget x\n"),
        ("raw/num-node-list.csv.gz", "1\n2\n"),
        ("raw/num-edge-list.csv.gz", "0\n1\n"),
        ("raw/node-feat.csv.gz", "0,0\n0,1\n1,2\n"),
        ("raw/edge.csv", "0,1\r\n"),
        (
            "mapping/typeidx2type.csv.gz",
            "type idx,type\r\n0,Module\r\n1,Str\r\n",
        ),
        (
            "mapping/attridx2attr.csv.gz",
            "attr idx,attr\n0,\n1,\"a,\nb\"\n2,007\n",
        ),
    ]);
    let arguments = "ogb-code --test @split/project/test.csv.gz";
    let [example] = &folder.test_examples(arguments)[..] else {
        panic!("the split has one graph")
    };
    let found = [kinds(example), labels(example), edges(example), output(example)];
    assert_eq!(found, ["Module Str", "a,\nb 007", "0-EDGE-1", "get x"]);
    for (nodes, message) in [
        (
            "0,0\n0,1\n1,9\n",
            "graph-label.csv.gz:2: attridx2attr.csv has no row for 9",
        ),
        ("0,0\n0,x\n", "line: 2"),
        ("0,0\n", "node-feat.csv.gz has too few rows"),
    ] {
        folder.write("raw/node-feat.csv.gz", nodes);
        folder.refuses(arguments, message);
    }
}

#[test]
fn a_malformed_record_gets_its_file_line_and_cause() {
    for (format, text, message) in [
        (
            "unified --metric bleu",
            "\n{\"nodes\": []}".into(),
            "in:2: the graph has no nodes",
        ),
        (
            "great",
            "{}".into(),
            "in:1: missing field `source_tokens` at column 2",
        ),
        (
            "great",
            great(true, &[4]).to_string(),
            "in:1: the repair target 4 is not a token",
        ),
        ("cubert", "{\"function\": \"x".into(), "in:1: EOF while parsing"),
        (
            "cubert-vmr",
            vmr(&[1], &[0; 5]).to_string(),
            "in:1: error_location_mask has 1 items for 5 tokens",
        ),
        ("cubert-vmr", vmr(&[0; 5], &[0; 5]).to_string(), "exactly one"),
        ("code2seq", "f a,A,b\ng a,b".into(), "in:2: the path \"a,b\""),
        (
            "retrieve-and-edit",
            "a\tb".into(),
            "in:1: expected 4 columns between tabs, and found 2",
        ),
        (
            "convattn",
            "[\n\n{\"tokens\": []}]".into(),
            "in:3, record 1: missing field `name`",
        ),
        ("convattn", "{}".into(), "in:1: expected a JSON array"),
        (
            "convattn",
            "[\n{\"tokens\"".into(),
            "in:2: the file ends inside record 1",
        ),
        (
            "manysstubs4j",
            r#"[{"fixPatch": "", "bugType": ""}]"#.into(),
            "in:1, record 1: fixPatch has no hunk",
        ),
        (
            "java",
            "class A {\n void f() { int = ; }\n}".into(),
            "in:2: the Java parser cannot read this line",
        ),
    ] as [(_, String, _); _]
    {
        Folder::with(&[("in", &text)]).refuses(&format!("{format} --test @in"), message);
    }
}
