//! CuBERT's five classification tasks: a Python function and its label on each line.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tocopo_graph::{Element, Example, Graph, Text};
use tocopo_storage::text;

use crate::graph_ext::GraphExt;
use crate::lex::python;
use crate::source_record::{self, SourceRecords};

#[derive(Deserialize)]
struct CubertRecord {
    function: String,
    docstring: Option<String>,
    label: Text,
    #[serde(default)]
    info: String,
}

pub fn read(path: &Path) -> Result<SourceRecords> {
    Ok(source_record::each(text::lines(path)?, |line| {
        Ok(convert(text::parse_record(line)?).into())
    }))
}

fn convert(
    CubertRecord {
        function,
        docstring,
        label,
        info,
    }: CubertRecord,
) -> Example {
    let mut graph = Graph::default();
    let function = python::tokens(&function);
    match docstring {
        None => graph.add_nodes("TOKEN", ["[CLS]"].into_iter().chain(function).chain(["[SEP]"])),
        Some(docstring) => {
            let words = python::words(&docstring);
            graph.add_nodes("DOCSTRING", ["[CLS]_"].into_iter().chain(words).chain(["[SEP]_"]));
            graph.add_nodes("TOKEN", function.into_iter().chain(["[SEP]_"]))
        }
    };
    Example {
        graph,
        output: vec![Element::Class(label)],
        provenance: info,
        task: None,
    }
}
