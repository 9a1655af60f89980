//! What every reader yields: records that are cheap to list, so that they can be counted and sampled
//! first and converted in parallel afterwards.

use anyhow::{Context, Result, ensure};
use tocopo_graph::{Element, Example, Graph};
use xxhash_rust::xxh3::xxh3_64;

/// An error here is one that the reader cannot go on after.
pub type Entries = Box<dyn Iterator<Item = Result<Entry>>>;

/// A source record, which gives at most one example.
pub struct Entry {
    /// Its file and line.
    at: String,
    /// Entries of one family must not be dealt to different splits.
    pub family: Option<u64>,
    convert: Box<dyn FnOnce() -> Result<Outcome> + Send>,
}

pub enum Outcome {
    /// `likeness` stands in for the example in the search for near-duplicates.
    Example {
        example: Example,
        likeness: Option<Box<Example>>,
    },
    /// The record is well formed, and can give no example for this reason.
    Skipped(&'static str),
}

impl From<Example> for Outcome {
    fn from(example: Example) -> Self {
        Self::Example {
            example,
            likeness: None,
        }
    }
}

impl Outcome {
    pub fn new(graph: Graph, output: impl IntoIterator<Item = Element>) -> Self {
        Example {
            graph,
            output: Vec::from_iter(output),
            ..Example::default()
        }
        .into()
    }
}

impl Entry {
    pub fn new(at: String, convert: impl FnOnce() -> Result<Outcome> + Send + 'static) -> Self {
        Self {
            at,
            family: None,
            convert: Box::new(convert),
        }
    }

    pub fn in_family(self, name: &[u8]) -> Self {
        Self {
            family: Some(xxh3_64(name)),
            ..self
        }
    }

    /// An error means that the record is malformed.
    pub fn convert(self) -> Result<Outcome> {
        let mut outcome = (self.convert)().with_context(|| self.at.clone())?;
        if let Outcome::Example { example, .. } = &mut outcome {
            check(example).with_context(|| self.at.clone())?;
            if example.provenance.is_empty() {
                example.provenance = self.at;
            }
        }
        Ok(outcome)
    }
}

/// One entry for each of `records`, which come after their places.
pub fn each(
    records: impl Iterator<Item = Result<(String, Vec<u8>)>> + 'static,
    convert: impl Fn(&[u8]) -> Result<Outcome> + Copy + Send + 'static,
) -> Entries {
    Box::new(records.map(move |record| record.map(|(at, record)| Entry::new(at, move || convert(&record)))))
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
