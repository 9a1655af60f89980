//! The convolutional attention data set: a JSON array of tokenized methods.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tocopo_graph::{Element, Text};
use tocopo_storage::text;

use crate::graph_ext::token_chain;
use crate::json_array;
use crate::source_record::{self, Converted, SourceRecords};

#[derive(Deserialize)]
struct ConvattnMethod {
    tokens: Vec<Text>,
    name: Vec<Text>,
}

pub fn read(path: &Path) -> Result<SourceRecords> {
    Ok(source_record::each(json_array::objects(path)?, |object| {
        let ConvattnMethod { tokens, name } = text::parse_record(object)?;
        Ok(Converted::new(
            token_chain(tokens),
            name.into_iter().map(Element::Token),
        ))
    }))
}
