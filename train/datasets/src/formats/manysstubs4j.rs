//! ManySStuBs4J: a JSON array of fixes. Each gives two examples, the code before it and the code after.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use tocopo_graph::{Element, Graph, NodeIndex, Text};
use tocopo_storage::text;

use crate::entry::{Entries, Entry, Outcome};
use crate::json_array;
use crate::lex::java;
use crate::shapes::Shapes;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fix {
    fix_patch: String,
    bug_type: Text,
}

pub fn read(path: &Path) -> Result<Entries> {
    Ok(Box::new(json_array::objects(path)?.flat_map(
        |object| match object {
            Ok((at, object)) => entries(at, &object).into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        },
    )))
}

fn entries(at: String, object: &[u8]) -> Vec<Entry> {
    let parsed = text::parse_record::<Fix>(object).and_then(|fix| Ok((first_hunk(&fix.fix_patch)?, fix)));
    let ([before, after], Fix { fix_patch, bug_type }) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return vec![Entry::new(at, || Err(error))],
    };
    let entry = |code: String, class| {
        Entry::new(at.clone(), move || Ok(convert(&code, class))).in_family(fix_patch.as_bytes())
    };
    vec![entry(before, bug_type), entry(after, "NO_BUG".into())]
}

/// Its text before and after the change.
fn first_hunk(patch: &str) -> Result<[String; 2]> {
    let mut lines = patch.lines().skip_while(|line| !line.starts_with("@@"));
    ensure!(lines.next().is_some(), "fixPatch has no hunk");
    let hunk = lines.take_while(|line| !line.starts_with("@@") && !line.starts_with("diff "));
    Ok(['-', '+'].map(|mark| {
        hunk.clone()
            .filter_map(|line| line.strip_prefix([' ', mark]))
            .flat_map(|line| [line, "\n"])
            .collect()
    }))
}

fn convert(code: &str, class: Text) -> Outcome {
    let Some(tokens) = java::tokens(code).filter(|tokens| !tokens.is_empty()) else {
        return Outcome::Skipped("a hunk that cannot be tokenized");
    };
    let mut graph = Graph::default();
    for (kind, token) in tokens {
        graph.add_node(kind, token, Vec::new());
    }
    graph.link(0..graph.nodes.len() as NodeIndex, "NEXT_TOKEN");
    Outcome::new(graph, [Element::Class(class)])
}
