//! What every reader yields: records that are cheap to list, so that they can be counted and sampled
//! first and converted in parallel afterwards.

use anyhow::{Context, Result, ensure};
use tocopo_graph::{Element, Example, Graph};
use xxhash_rust::xxh3::xxh3_64;

/// An error among them is fatal: the reader cannot go on after it.
pub type SourceRecords = Box<dyn Iterator<Item = Result<SourceRecord>>>;

/// A source record, which gives at most one example.
pub struct SourceRecord {
    /// Its file and line.
    at: String,
    /// Records of one group must go to the same split, so that related code cannot leak between splits.
    pub split_group: Option<u64>,
    convert: Box<dyn FnOnce() -> Result<Converted> + Send>,
}

pub enum Converted {
    /// `dedup_proxy`, if there is one, stands in for the example in the search for near-duplicates.
    Example {
        example: Example,
        dedup_proxy: Option<Box<Example>>,
    },
    /// The record is well formed, and can give no example for this reason.
    Skipped(&'static str),
}

impl From<Example> for Converted {
    fn from(example: Example) -> Self {
        Self::Example {
            example,
            dedup_proxy: None,
        }
    }
}

impl Converted {
    pub fn new(graph: Graph, output: impl IntoIterator<Item = Element>) -> Self {
        Example {
            graph,
            output: Vec::from_iter(output),
            ..Example::default()
        }
        .into()
    }
}

impl SourceRecord {
    pub fn new(at: String, convert: impl FnOnce() -> Result<Converted> + Send + 'static) -> Self {
        Self {
            at,
            split_group: None,
            convert: Box::new(convert),
        }
    }

    pub fn in_split_group(self, name: &[u8]) -> Self {
        Self {
            split_group: Some(xxh3_64(name)),
            ..self
        }
    }

    /// An error means that the record is malformed.
    pub fn convert(self) -> Result<Converted> {
        let mut converted = (self.convert)().with_context(|| self.at.clone())?;
        if let Converted::Example { example, .. } = &mut converted {
            check(example).with_context(|| self.at.clone())?;
            if example.provenance.is_empty() {
                example.provenance = self.at;
            }
        }
        Ok(converted)
    }
}

/// Wraps each of `records`, a place in a file and its bytes, to be converted later by `convert`.
pub fn each(
    records: impl Iterator<Item = Result<(String, Vec<u8>)>> + 'static,
    convert: impl Fn(&[u8]) -> Result<Converted> + Copy + Send + 'static,
) -> SourceRecords {
    Box::new(
        records.map(move |record| record.map(|(at, record)| SourceRecord::new(at, move || convert(&record)))),
    )
}

fn check(Example { graph, output, .. }: &Example) -> Result<()> {
    let last = graph
        .nodes
        .len()
        .checked_sub(1)
        .context("the graph has no nodes")?;
    for node in graph.edges.iter().flat_map(|edge| [edge.src, edge.dst]) {
        ensure!(
            node as usize <= last,
            "an edge names node {node}, and the last node is {last}"
        );
    }
    for element in output {
        if let &Element::Pointer(node) = element {
            ensure!(
                node as usize <= last,
                "the output names node {node}, and the last node is {last}"
            );
        }
    }
    Ok(())
}
