//! ManySStuBs4J: a JSON array of fixes. Each gives two examples, the code before it and the code after.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use tocopo_graph::{Element, Graph, NodeIndex, Text};
use tocopo_storage::text;

use crate::graph_ext::GraphExt;
use crate::json_array;
use crate::lex::java;
use crate::source_record::{Converted, SourceRecord, SourceRecords};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SstubFix {
    fix_patch: String,
    bug_type: Text,
}

pub fn read(path: &Path) -> Result<SourceRecords> {
    Ok(Box::new(json_array::objects(path)?.flat_map(
        |object| match object {
            Ok((at, object)) => records(at, &object).into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        },
    )))
}

fn records(at: String, object: &[u8]) -> Vec<SourceRecord> {
    let parsed =
        text::parse_record::<SstubFix>(object).and_then(|fix| Ok((first_hunk(&fix.fix_patch)?, fix)));
    let ([before, after], SstubFix { fix_patch, bug_type }) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return vec![SourceRecord::new(at, || Err(error))],
    };
    let record = |code: String, class| {
        SourceRecord::new(at.clone(), move || Ok(convert(&code, class))).in_split_group(fix_patch.as_bytes())
    };
    vec![record(before, bug_type), record(after, "NO_BUG".into())]
}

/// The text of the patch's first hunk, before and after the change.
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

fn convert(code: &str, class: Text) -> Converted {
    let Some(tokens) = java::tokens(code).filter(|tokens| !tokens.is_empty()) else {
        return Converted::Skipped("a hunk that cannot be tokenized");
    };
    let mut graph = Graph::default();
    for (kind, token) in tokens {
        graph.add_node(kind, token, Vec::new());
    }
    graph.link(0..graph.nodes.len() as NodeIndex, "NEXT_TOKEN");
    Converted::new(graph, [Element::Class(class)])
}
