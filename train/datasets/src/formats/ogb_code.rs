//! ogbg-code2: all the graphs end to end in a few CSV files, and each split as a list of their numbers.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use csv::{DeserializeRecordsIntoIter, ReaderBuilder, Terminator, Trim};
use serde::de::DeserializeOwned;
use tocopo_graph::{Element, Graph, Node, NodeIndex, Text};
use tocopo_storage::text;
use tocopo_storage::text::TextReader;

use crate::entry::{Entries, Entry, Outcome};
use crate::input;

/// `split` lies somewhere in the data set's folder, which has `raw` and `mapping`.
pub fn read(split: &Path) -> Result<Entries> {
    let absolute = std::path::absolute(split)?;
    let root = absolute
        .ancestors()
        .find(|folder| folder.join("raw").is_dir() && folder.join("mapping").is_dir());
    let root = root.with_context(|| format!("no folder above {} has raw/ and mapping/", split.display()))?;
    let mut graphs = Graphs {
        wanted: Table::open(split.into())?.collect::<Result<_>>()?,
        passed: 0,
        names: Table::open(root.join("raw/graph-label.csv"))?,
        node_counts: Table::open(root.join("raw/num-node-list.csv"))?,
        edge_counts: Table::open(root.join("raw/num-edge-list.csv"))?,
        nodes: Table::open(root.join("raw/node-feat.csv"))?,
        edges: Table::open(root.join("raw/edge.csv"))?,
        kinds: Arc::new(Mapping::read(root.join("mapping/typeidx2type.csv"))?),
        labels: Arc::new(Mapping::read(root.join("mapping/attridx2attr.csv"))?),
    };
    Ok(Box::new(text::until_error(std::iter::from_fn(move || {
        graphs.wanted.pop_first().map(|number| graphs.advance_to(number))
    }))))
}

struct Graphs {
    wanted: BTreeSet<usize>,
    passed: usize,
    names: Table<String>,
    node_counts: Table<usize>,
    edge_counts: Table<usize>,
    nodes: Table<(u32, u32)>,
    edges: Table<(NodeIndex, NodeIndex)>,
    kinds: Arc<Mapping>,
    labels: Arc<Mapping>,
}

impl Graphs {
    fn advance_to(&mut self, number: usize) -> Result<Entry> {
        loop {
            let entry = self
                .next()
                .with_context(|| format!("cannot read up to graph {number}"))?;
            self.passed += 1;
            if self.passed > number {
                return Ok(entry);
            }
        }
    }

    fn next(&mut self) -> Result<Entry> {
        let name = self.names.row()?;
        let nodes = self.nodes.rows(self.node_counts.row()?)?;
        let edges = self.edges.rows(self.edge_counts.row()?)?;
        let kinds = self.kinds.clone();
        let labels = self.labels.clone();
        Ok(Entry::new(
            format!("{}:{}", self.names.path.display(), self.passed + 1),
            move || {
                let mut graph = Graph::default();
                for (kind, label) in nodes {
                    graph.nodes.push(Node {
                        kind: kinds.get(kind)?,
                        label: labels.get(label)?,
                        features: Vec::new(),
                    });
                }
                edges
                    .into_iter()
                    .for_each(|(src, dst)| graph.add_edge(src, dst, "EDGE"));
                Ok(Outcome::new(graph, name.split(' ').map(Element::token)))
            },
        ))
    }
}

struct Table<T> {
    path: PathBuf,
    rows: DeserializeRecordsIntoIter<TextReader, T>,
}

impl<T: DeserializeOwned> Table<T> {
    fn open(path: PathBuf) -> Result<Self> {
        Self::open_with(path, ReaderBuilder::new().has_headers(false).trim(Trim::All))
    }

    fn open_with(path: PathBuf, dialect: &ReaderBuilder) -> Result<Self> {
        let path = input::plain_or_gzipped(path);
        Ok(Self {
            rows: dialect.from_reader(text::open(&path)?).into_deserialize(),
            path,
        })
    }

    fn row(&mut self) -> Result<T> {
        self.next()
            .with_context(|| format!("{} has too few rows", self.path.display()))?
    }

    fn rows(&mut self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|_| self.row()).collect()
    }
}

impl<T: DeserializeOwned> Iterator for Table<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        Some(self.rows.next()?.with_context(|| self.path.display().to_string()))
    }
}

struct Mapping {
    name: String,
    texts: HashMap<u32, Text>,
}

impl Mapping {
    fn read(path: PathBuf) -> Result<Self> {
        let name = input::name(&path);
        // A string literal may hold a carriage return, and not be quoted for it.
        let rows =
            Table::<(u32, Text)>::open_with(path, ReaderBuilder::new().terminator(Terminator::Any(b'\n')))?;
        let texts = rows.map(|row| row.map(|(index, text)| (index, text.trim_end_matches('\r').into())));
        let texts: HashMap<_, _> = texts.collect::<Result<_>>()?;
        ensure!(!texts.is_empty(), "{name} is empty");
        Ok(Self { name, texts })
    }

    fn get(&self, index: u32) -> Result<Text> {
        self.texts
            .get(&index)
            .cloned()
            .with_context(|| format!("{} has no row for {index}", self.name))
    }
}
