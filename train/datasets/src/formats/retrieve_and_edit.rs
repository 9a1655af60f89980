//! Retrieve and Edit: a function's name, comment, arguments and body on each line, between tabs.

use std::path::Path;

use anyhow::{Result, bail};
use tocopo_graph::{Element, Graph};
use tocopo_storage::text;

use crate::graph_ext::GraphExt;
use crate::input;
use crate::source_record::{self, Converted, SourceRecords};

pub fn read(path: &Path) -> Result<SourceRecords> {
    Ok(source_record::each(text::lines(path)?, convert))
}

fn convert(line: &[u8]) -> Result<Converted> {
    let columns: Vec<_> = input::utf8(line)?.trim().split('\t').collect();
    let [name, comment, arguments, body] = columns[..] else {
        bail!("expected 4 columns between tabs, and found {}", columns.len());
    };
    let mut graph = Graph::default();
    let root = graph.add_node("RETRIEVE_AND_EDIT_ROOT", "RETRIEVE_AND_EDIT_ROOT", Vec::new());
    for (text, part, token, next) in [
        (
            name,
            "FUNCTION_NAME",
            "FUNCTION_NAME_TOKEN",
            "NEXT_FUNCTION_NAME_TOKEN",
        ),
        (
            comment,
            "BLOCK_COMMENTS",
            "BLOCK_COMMENT_TOKEN",
            "NEXT_BLOCK_COMMENT_TOKEN",
        ),
        (arguments, "ARGUMENTS", "ARGUMENT_TOKEN", "NEXT_ARGUMENT_TOKEN"),
    ] {
        let tokens = graph.add_chain(token, text.split(' '), next);
        let parent = graph.add_parent(part, tokens, token);
        graph.add_edge(root, parent, part);
    }
    Ok(Converted::new(graph, body.split(' ').map(Element::token)))
}
