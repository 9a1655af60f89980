//! An example as PLUR stores it: one JSON object of a `GraphToOutputExample` file.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::escape::{escape, unescape};
use crate::{Edge, Element, Example, Graph, Node, NodeIndex, REPAIR_CANDIDATE, Text};

const REVERSED: &str = "REVERSED_";

/// PLUR's `GraphToOutputExample`. Its strings are escaped as by Python's `repr`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = GraphToOutputExample)]
pub struct PlurRecord {
    /// Numbered from 0, in any order.
    pub nodes: Vec<RecordNode>,
    /// The reverse of each, with `REVERSED_` before its type, may be left out.
    #[serde(default)]
    pub edges: Vec<RecordEdge>,
    /// A prediction does not depend on this, or on the fields after it.
    #[serde(default)]
    #[schema(value_type = Vec<Object>)]
    pub output: Vec<Element>,
    #[serde(default)]
    pub provenance: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub task: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ExampleNode)]
pub struct RecordNode {
    pub id: u32,
    #[serde(rename = "type")]
    #[schema(value_type = String)]
    pub kind: Text,
    #[schema(value_type = String)]
    pub label: Text,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_repair_candidate: bool,
    /// Our extension: further facts about the node, each with an embedding of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub features: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ExampleEdge)]
pub struct RecordEdge {
    pub src: u32,
    pub dst: u32,
    #[serde(rename = "type")]
    #[schema(value_type = String)]
    pub kind: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidRecord {
    #[error("the graph has no nodes")]
    Empty,
    #[error("the nodes' ids must be 0 to {last}, each once, and {missing} is not among them")]
    Ids { last: usize, missing: usize },
    #[error("{from} names node {node}, and the last node is {last}")]
    NoSuchNode {
        from: &'static str,
        node: NodeIndex,
        last: usize,
    },
}

impl TryFrom<PlurRecord> for Example {
    type Error = InvalidRecord;

    fn try_from(record: PlurRecord) -> Result<Self, InvalidRecord> {
        let PlurRecord {
            mut nodes,
            edges,
            output,
            provenance,
            task,
        } = record;
        let last = nodes.len().checked_sub(1).ok_or(InvalidRecord::Empty)?;
        nodes.sort_by_key(|node| node.id);
        let is_missing = |id: &usize| nodes.binary_search_by_key(id, |node| node.id as usize).is_err();
        if let Some(missing) = (0..=last).find(is_missing) {
            return Err(InvalidRecord::Ids { last, missing });
        }
        let ends = edges
            .iter()
            .flat_map(|edge| [("an edge", edge.src), ("an edge", edge.dst)]);
        let pointers = output.iter().filter_map(|element| match element {
            Element::Pointer(node) => Some(("a pointer", *node)),
            _ => None,
        });
        if let Some((from, node)) = ends.chain(pointers).find(|&(_, node)| node as usize > last) {
            return Err(InvalidRecord::NoSuchNode { from, node, last });
        }
        let node = |node: RecordNode| {
            let candidate = node
                .is_repair_candidate
                .then_some(Text::const_new(REPAIR_CANDIDATE));
            let features = node.features.into_iter().map(unescape).chain(candidate).collect();
            Node {
                kind: unescape(node.kind),
                label: unescape(node.label),
                features,
            }
        };
        let graph = Graph {
            nodes: nodes.into_iter().map(node).collect(),
            edges: forward_edges(edges),
        };
        let output = output
            .into_iter()
            .map(|element| map_text(element, unescape))
            .collect();
        Ok(Self {
            graph,
            output,
            provenance,
            task,
        })
    }
}

/// Turns each `REVERSED_` edge round and drops the repeats, since the model adds the reverses itself.
fn forward_edges(edges: Vec<RecordEdge>) -> Vec<Edge> {
    let mut seen = HashSet::with_capacity(edges.len());
    let forward = |RecordEdge { src, dst, kind }| match kind.strip_prefix(REVERSED) {
        Some(kind) => Edge {
            src: dst,
            dst: src,
            kind: unescape(kind.into()),
        },
        None => Edge {
            src,
            dst,
            kind: unescape(kind),
        },
    };
    edges
        .into_iter()
        .map(forward)
        .filter(|edge| seen.insert(edge.clone()))
        .collect()
}

impl From<&Example> for PlurRecord {
    fn from(
        Example {
            graph,
            output,
            provenance,
            task,
        }: &Example,
    ) -> Self {
        let node = |(id, node): (NodeIndex, &Node)| RecordNode {
            id,
            kind: escape(&node.kind),
            label: escape(&node.label),
            is_repair_candidate: node.features.iter().any(|feature| feature == REPAIR_CANDIDATE),
            features: node
                .features
                .iter()
                .filter(|f| *f != REPAIR_CANDIDATE)
                .map(|f| escape(f))
                .collect(),
        };
        // PLUR refuses an edge that it has seen.
        let mut seen = HashSet::with_capacity(graph.edges.len());
        let edges = graph
            .edges
            .iter()
            .filter(|&edge| seen.insert(edge))
            .flat_map(|edge| {
                let kind = escape(&edge.kind);
                let reversed = RecordEdge {
                    src: edge.dst,
                    dst: edge.src,
                    kind: Text::from(REVERSED) + &kind,
                };
                [
                    RecordEdge {
                        src: edge.src,
                        dst: edge.dst,
                        kind,
                    },
                    reversed,
                ]
            });
        Self {
            nodes: (0..).zip(&graph.nodes).map(node).collect(),
            edges: edges.collect(),
            output: output.iter().map(escaped).collect(),
            provenance: provenance.clone(),
            task: task.clone(),
        }
    }
}

/// `element` as a record holds it.
pub fn escaped(element: &Element) -> Element {
    map_text(element.clone(), |text| escape(&text))
}

/// The element that a record means by `element`.
pub fn unescaped(element: Element) -> Element {
    map_text(element, unescape)
}

fn map_text(element: Element, spell: impl Fn(Text) -> Text) -> Element {
    match element {
        Element::Token(text) => Element::Token(spell(text)),
        Element::Class(text) => Element::Class(spell(text)),
        Element::Pointer(_) => element,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(record: Value) -> Result<Example, InvalidRecord> {
        serde_json::from_value::<PlurRecord>(record).unwrap().try_into()
    }

    #[test]
    fn what_plur_wrote_is_written_back() {
        let record = json!({
            "nodes": [
                {"id": 0, "type": "TOKEN", "label": "a\\nb"},
                {"id": 1, "type": "TOKEN", "label": "x", "is_repair_candidate": true},
            ],
            "edges": [{"src": 0, "dst": 1, "type": "NEXT"}, {"src": 1, "dst": 0, "type": "REVERSED_NEXT"}],
            "output": [{"pointer": 1}, {"token": "\\t"}, {"class": "Correct"}],
            "provenance": "here",
            "task": "VM",
        });
        let example = read(record.clone()).unwrap();
        assert_eq!(example.graph.nodes[0].label, "a\nb");
        assert_eq!(example.graph.nodes[1].features, [REPAIR_CANDIDATE]);
        assert_eq!(
            example.graph.edges,
            [Edge {
                src: 0,
                dst: 1,
                kind: "NEXT".into()
            }]
        );
        assert_eq!(example.output[1], Element::token("\t"));
        assert_eq!(json!(PlurRecord::from(&example)), record);
    }

    #[test]
    fn says_what_is_wrong() {
        let nodes =
            |ids: &[u32]| Value::from_iter(ids.iter().map(|id| json!({"id": id, "type": "", "label": ""})));
        assert!(read(json!({"nodes": nodes(&[1, 0])})).is_ok());
        for (record, reason) in [
            (json!({"nodes": []}), "no nodes"),
            (json!({"nodes": nodes(&[0, 0])}), "1 is not among them"),
            (
                json!({"nodes": nodes(&[0]), "edges": [{"src": 0, "dst": 1, "type": ""}]}),
                "an edge names node 1",
            ),
            (
                json!({"nodes": nodes(&[0]), "output": [{"pointer": 4}]}),
                "a pointer names node 4",
            ),
        ] {
            assert!(read(record).unwrap_err().to_string().contains(reason), "{reason}");
        }
    }
}
