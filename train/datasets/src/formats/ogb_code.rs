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

use crate::input;
use crate::source_record::{Converted, SourceRecord, SourceRecords};

/// `split` lies somewhere in the data set's folder, which has `raw` and `mapping`.
pub fn read(split: &Path) -> Result<SourceRecords> {
    let absolute = std::path::absolute(split)?;
    let root = absolute
        .ancestors()
        .find(|folder| folder.join("raw").is_dir() && folder.join("mapping").is_dir());
    let root = root.with_context(|| format!("no folder above {} has raw/ and mapping/", split.display()))?;
    let mut graphs = OgbReader {
        wanted: CsvTable::open(split.into())?.collect::<Result<_>>()?,
        passed: 0,
        names: CsvTable::open(root.join("raw/graph-label.csv"))?,
        node_counts: CsvTable::open(root.join("raw/num-node-list.csv"))?,
        edge_counts: CsvTable::open(root.join("raw/num-edge-list.csv"))?,
        nodes: CsvTable::open(root.join("raw/node-feat.csv"))?,
        edges: CsvTable::open(root.join("raw/edge.csv"))?,
        kinds: Arc::new(OgbMapping::read(root.join("mapping/typeidx2type.csv"))?),
        labels: Arc::new(OgbMapping::read(root.join("mapping/attridx2attr.csv"))?),
    };
    Ok(Box::new(text::until_error(std::iter::from_fn(move || {
        graphs.wanted.pop_first().map(|number| graphs.advance_to(number))
    }))))
}

struct OgbReader {
    wanted: BTreeSet<usize>,
    passed: usize,
    names: CsvTable<String>,
    node_counts: CsvTable<usize>,
    edge_counts: CsvTable<usize>,
    nodes: CsvTable<(u32, u32)>,
    edges: CsvTable<(NodeIndex, NodeIndex)>,
    kinds: Arc<OgbMapping>,
    labels: Arc<OgbMapping>,
}

impl OgbReader {
    fn advance_to(&mut self, number: usize) -> Result<SourceRecord> {
        loop {
            let record = self
                .next()
                .with_context(|| format!("cannot read up to graph {number}"))?;
            self.passed += 1;
            if self.passed > number {
                return Ok(record);
            }
        }
    }

    fn next(&mut self) -> Result<SourceRecord> {
        let name = self.names.row()?;
        let nodes = self.nodes.rows(self.node_counts.row()?)?;
        let edges = self.edges.rows(self.edge_counts.row()?)?;
        let kinds = self.kinds.clone();
        let labels = self.labels.clone();
        Ok(SourceRecord::new(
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
                Ok(Converted::new(graph, name.split(' ').map(Element::token)))
            },
        ))
    }
}

struct CsvTable<T> {
    path: PathBuf,
    rows: DeserializeRecordsIntoIter<TextReader, T>,
}

impl<T: DeserializeOwned> CsvTable<T> {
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

impl<T: DeserializeOwned> Iterator for CsvTable<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        Some(self.rows.next()?.with_context(|| self.path.display().to_string()))
    }
}

struct OgbMapping {
    name: String,
    texts: HashMap<u32, Text>,
}

impl OgbMapping {
    fn read(path: PathBuf) -> Result<Self> {
        let name = input::name(&path);
        // A string literal may hold a carriage return, and not be quoted for it.
        let rows = CsvTable::<(u32, Text)>::open_with(
            path,
            ReaderBuilder::new().terminator(Terminator::Any(b'\n')),
        )?;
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
