//! Hoppity's single edits: a graph in `NAME_buggy.json`, and its fix in `NAME_gedit.txt`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use tocopo_graph::{Edge, Element, Graph, Node, NodeIndex, Text};
use tocopo_storage::text;

use crate::input;
use crate::source_record::{Converted, SourceRecord, SourceRecords};

const GRAPH: &str = "_buggy.json";
const EDIT: &str = "_gedit.txt";
const SEPARATOR: &str = "!#@$";

#[derive(Deserialize)]
struct HoppityGraph {
    nodes: Vec<(usize, Text, Value)>,
    edges: Vec<(NodeIndex, NodeIndex, Value)>,
}

#[derive(Deserialize)]
struct HoppityEdit {
    edit: String,
}

/// `path` is a graph, a folder of graphs, or a list of the names of some in the folder `graphs`.
/// An edit lies beside the list, or else beside its graph.
pub fn read(path: &Path, graphs: Option<&Path>) -> Result<SourceRecords> {
    if path.is_dir() || input::name(path).ends_with(GRAPH) {
        ensure!(
            graphs.is_none(),
            "--graphs is for lists of names, and {} is not one",
            path.display()
        );
        let records = input::files(path, GRAPH)?
            .into_iter()
            .map(|graph| Ok(record(graph.clone(), &graph)));
        return Ok(Box::new(records));
    }
    let folder = path
        .parent()
        .filter(|folder| folder.is_dir())
        .unwrap_or(Path::new("."));
    let graphs = input::files(graphs.unwrap_or(folder), GRAPH)?;
    ensure!(
        !graphs.is_empty(),
        "found no *{GRAPH} for {}; give their folder as --graphs",
        path.display()
    );
    let graphs: HashMap<_, _> = graphs
        .into_iter()
        .map(|graph| (input::name(&graph), graph))
        .collect();
    let list = path.to_owned();
    Ok(Box::new(text::lines(path)?.map(move |line| {
        let (at, name) = line?;
        Ok(
            match graphs.get(&format!("{}{GRAPH}", String::from_utf8_lossy(&name).trim())) {
                Some(graph) => record(graph.clone(), &list),
                None => SourceRecord::new(at, || Ok(Converted::Skipped("listed without a graph"))),
            },
        )
    })))
}

fn record(graph: PathBuf, beside: &Path) -> SourceRecord {
    let name = input::name(&graph);
    let fix = beside.with_file_name(format!("{}{EDIT}", name.trim_end_matches(GRAPH)));
    SourceRecord::new(graph.display().to_string(), move || {
        let fix = input::plain_or_gzipped(fix);
        let output = output(&text::read(&fix)?).with_context(|| format!("its edit, {}", fix.display()))?;
        Ok(Converted::new(
            convert(serde_json::from_slice(&text::read(&graph)?)?)?,
            output,
        ))
    })
}

fn convert(HoppityGraph { mut nodes, edges }: HoppityGraph) -> Result<Graph> {
    nodes.sort_by_key(|node| node.0);
    let is_numbered = nodes.iter().enumerate().all(|(index, node)| node.0 == index);
    ensure!(is_numbered, "the nodes' ids must count from 0, each once");
    let node = |(_, kind, label)| Node {
        kind,
        label: spell(label),
        features: Vec::new(),
    };
    let edge = |(src, dst, kind)| Edge {
        src,
        dst,
        kind: spell(kind),
    };
    Ok(Graph {
        nodes: nodes.into_iter().map(node).collect(),
        edges: edges.into_iter().map(edge).collect(),
    })
}

/// Writes a value as Hoppity's edits do, which is Python's way, so that an edit can copy it.
fn spell(value: Value) -> Text {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        other => other.to_string().into(),
    }
}

fn output(json: &[u8]) -> Result<Vec<Element>> {
    let fixes: Vec<HoppityEdit> = serde_json::from_slice(json)?;
    let edit = &fixes.first().context("there is no edit")?.edit;
    let pointer = |id: &str| {
        id.parse()
            .map(Element::Pointer)
            .with_context(|| format!("{id:?} is not a node"))
    };
    // A node's type may itself hold the separator.
    let joined = |parts: &[&str]| Element::token(&parts.join(SEPARATOR));
    let parts: Vec<_> = edit.split(SEPARATOR).collect();
    let operands = match &parts[..] {
        ["NoOp"] => vec![],
        ["del_node", node] => vec![pointer(node)?],
        ["replace_val", node, value] => vec![pointer(node)?, Element::token(value)],
        ["replace_type", node, kind @ ..] if !kind.is_empty() => vec![pointer(node)?, joined(kind)],
        ["add_node", parent, sibling, kind @ .., value] if !kind.is_empty() => {
            vec![
                pointer(parent)?,
                pointer(sibling)?,
                joined(kind),
                Element::token(value),
            ]
        }
        _ => bail!("{edit:?} is not an edit"),
    };
    Ok([Element::token(parts[0])].into_iter().chain(operands).collect())
}
