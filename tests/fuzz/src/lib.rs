//! Fuzz targets for our own readers of outside input. None may panic or break its invariants.

// `tocopo` is only a binary, so its reader of diffs is compiled in from there.
#[path = "../../../cli/src/review/patch.rs"]
mod patch;

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::json;
use tocopo_api::oip::{InferRequest, split_body};
use tocopo_index::{Breadth, Facts};
use tocopo_manifest::sha256;
use tocopo_models::bundle::{Bundle, DECODER, ENCODER, MANIFEST, VOCABULARY};
use tocopo_models::feed::Batch;
use tocopo_python::{Deadline, Function, LineIndex, Module, outside_functions};
use tocopo_review::Subject;
use tocopo_review::evidence::SourceText;
use tocopo_rules::{Answer, MutationPrior, Proposal, Rule, Task, TaskOptions};

pub struct Target {
    pub name: &'static str,
    /// Gives `None` where the reader refuses the input.
    pub read: fn(&[u8]) -> Option<()>,
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub static TARGETS: [Target; 4] = [
    Target {
        name: "source",
        read: source,
        seeds: source_seeds,
    },
    Target {
        name: "diff",
        read: diff,
        seeds: || vec![b"@@ -1,2 +1,2 @@ def f():\n a\n-b\n+c\n".into()],
    },
    Target {
        name: "tensors",
        read: tensors,
        seeds: tensor_seeds,
    },
    Target {
        name: "bundle",
        read: bundle,
        seeds: bundle_seeds,
    },
];

const SAMPLE: &str = include_str!("../sample.txt");

fn source_seeds() -> Vec<Vec<u8>> {
    let notebook = json!({"nbformat": 4, "cells": [{"cell_type": "code", "source": ["%time 1\n", SAMPLE]}]});
    let encoded = [
        b"# coding: latin-1\r\n# \xe9\r\n",
        SAMPLE.replace('\n', "\r\n").as_bytes(),
    ]
    .concat();
    SAMPLE
        .split("\n\n")
        .map(Vec::from)
        .chain([notebook.to_string().into(), encoded])
        .collect()
}

/// Bytes to functions, graphs and every repair, whose span must be a range of the text.
fn source(data: &[u8]) -> Option<()> {
    static PRIOR: LazyLock<MutationPrior> = LazyLock::new(MutationPrior::default);
    let text = tocopo_python::decode(data).ok()?;
    let cells = tocopo_python::cells(&text).map(|cells| cells.into_iter().map(|cell| cell.text).collect());
    let mut analysed = None;
    for text in cells.unwrap_or_else(|_| vec![text.to_string()]) {
        let module = Module::split(&text);
        let lines = LineIndex::new(&text);
        let _ = module
            .check_outside(Deadline::NEVER)
            .map_err(|fault| lines.line(fault.offset));
        check_windows(&module);
        let file_facts = &Facts::of_text("a.py", &text, Breadth::Wide, Deadline::NEVER);
        assert!(file_facts.functions.len() == module.definitions.len() && file_facts.are_within_limits());
        let file = SourceText::new("a.py", &text);
        for (definition, facts) in module.definitions.iter().zip(&file_facts.functions) {
            let subject = Subject {
                task: Task::Review,
                definition,
                excerpt: None,
                facts,
                file_facts,
            };
            let Ok(function) = Function::parse(&text[definition.span.range()]) else {
                continue;
            };
            let function = function.widened(&subject.context());
            for (site, rule) in function
                .tree()
                .ids()
                .flat_map(|site| Rule::ALL.map(|rule| (site, rule)))
            {
                for change in rule.repairs(&function, site) {
                    let edit = change.edit(&function);
                    assert_ne!(edit.apply(function.source()), function.source());
                    let start = definition.span.start + edit.span.start;
                    assert_eq!(lines.offset(lines.position(start)), Some(start));
                    let _ = (module.comments(start).count(), module.statement(start));
                    // Evidence takes a parse, so only a share of the repairs get it.
                    if (site + start).is_multiple_of(8) {
                        let proposal = Proposal {
                            rule,
                            edit,
                            message: String::new(),
                            confidence: 0.5,
                        };
                        let answer = Answer {
                            repairs: Some(vec![proposal]),
                            nodes: 1,
                            ..Answer::default()
                        };
                        let found = file.evidence(subject, &answer, 1.0, 0.0);
                        assert!(
                            found
                                .iter()
                                .flat_map(|(_, evidence)| &evidence.features)
                                .all(|(_, value)| value.is_finite())
                        );
                    }
                }
            }
            let options = TaskOptions {
                context: subject.context(),
                ..TaskOptions::default()
            };
            PRIOR
                .weigh(&function)
                .iter()
                .for_each(|(mutation, _)| drop(mutation.edit(&function)));
            for task in [
                Task::Review,
                Task::FunctionName,
                Task::ExceptionType,
                Task::DocstringMismatch,
            ] {
                let Ok(question) = task.build_input(Function::parse(function.source()).ok()?, &options)
                else {
                    continue;
                };
                let nodes = question.graph.nodes.len() as u32;
                assert!(
                    question
                        .graph
                        .edges
                        .iter()
                        .all(|edge| edge.src.max(edge.dst) < nodes)
                );
                analysed = Some(());
            }
        }
    }
    analysed
}

fn diff(data: &[u8]) -> Option<()> {
    let patch = patch::DiffHunks::parse(&String::from_utf8_lossy(data));
    let _ = patch.undo(SAMPLE.as_bytes());
    let shown = [0..=0, 1..=2, 2..=u32::MAX, u32::MAX..=u32::MAX].map(|lines| patch.shows(&lines));
    shown.iter().any(Option::is_some).then_some(())
}

/// An input is the length header's value, a line feed and the body.
fn tensor_seeds() -> Vec<Vec<u8>> {
    let binary =
        json!({"name": "source", "shape": [2], "datatype": "BYTES", "parameters": {"binary_data_size": 10}});
    let nested = json!({"name": "docstring", "shape": [2, 1], "datatype": "BYTES", "data": [["a"], ["b"]]});
    let header = json!({"inputs": [binary, nested]}).to_string();
    vec![format!("{}\n{header}\x02\0\0\0ab\0\0\0\0", header.len()).into()]
}

fn tensors(data: &[u8]) -> Option<()> {
    let (length, body) = data.split_at(data.iter().position(|&byte| byte == b'\n')?);
    let (json, mut binary) = split_body(&body[1..], Some(length)).ok()?;
    for input in serde_json::from_slice::<InferRequest>(json).ok()?.inputs {
        let elements = input.elements(&mut binary, 100).ok()?;
        assert!(elements.len() <= 100 && elements.concat().len() <= body.len());
    }
    Some(())
}

/// An input is a manifest, a zero byte and a vocabulary. `HASH` in the first stands for the second's.
fn bundle_seeds() -> Vec<Vec<u8>> {
    let mut manifest: serde_json::Value =
        serde_json::from_str(include_str!("../../../models/cubert-mt/manifest.json")).expect("it is JSON");
    manifest["files"] = json!({VOCABULARY: "HASH", ENCODER: sha256(b""), DECODER: sha256(b"")});
    manifest["recipe"] = json!("");
    manifest["graph"]["features"] = json!([]);
    let vocabulary = json!({
        "node_types": ["task"], "features": ["a"], "subwords": ["a"], "hashed_subwords": 2,
        "edge_types": ["task"], "tokens": ["<done>", "<no-bug>", "a"], "named_tokens": 2,
    });
    vec![format!("{manifest}\0{vocabulary}").into()]
}

fn bundle(data: &[u8]) -> Option<()> {
    static FUNCTION: LazyLock<Function> =
        LazyLock::new(|| Function::parse("def f(a, b): return a - b").expect("it parses"));
    let (manifest, vocabulary) = str::from_utf8(data).ok()?.split_once('\0')?;
    let file = |name: &str| {
        Ok(Cow::Owned(match name {
            MANIFEST => manifest.replace("HASH", &sha256(vocabulary.as_bytes())).into(),
            VOCABULARY => vocabulary.into(),
            _ => Vec::new(),
        }))
    };
    let Bundle {
        manifest, vocabulary, ..
    } = Bundle::read(Path::new("bundle"), file).ok()?;
    let question = Task::FunctionName
        .build_input(FUNCTION.clone(), &TaskOptions::default())
        .ok()?;
    let graph = vocabulary.encode(&question.graph);
    for choice in vocabulary.choices(&graph, &question.reader.next(&[])?) {
        vocabulary.element(&graph, choice);
    }
    Batch::new(vec![&graph], &vocabulary, manifest.description.architecture).encoder_feed();
    Some(())
}

/// Each window's own lines are the file's text.
fn check_windows(module: &Module) {
    let sound = Vec::from_iter(module.check_outside(Deadline::NEVER).is_ok().then_some(module));
    let outside = outside_functions(&sound, Deadline::NEVER)
        .into_iter()
        .flatten()
        .map(|(_, window)| window);
    let inside = module
        .definitions
        .iter()
        .filter_map(|definition| module.windows(definition, Deadline::NEVER));
    for window in outside.chain(inside.flatten()) {
        assert!(
            window
                .own_lines()
                .all(|line| window.source[window.own.range()].contains(&module.text[line]))
        );
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn seeds_are_accepted_and_their_beginnings_do_no_harm() {
        for target in &super::TARGETS {
            for seed in (target.seeds)() {
                assert!(
                    (target.read)(&seed).is_some(),
                    "{}: {}",
                    target.name,
                    String::from_utf8_lossy(&seed)
                );
                for end in (0..seed.len()).step_by(7) {
                    (target.read)(&seed[..end]);
                }
            }
        }
    }
}
