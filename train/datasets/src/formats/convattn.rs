//! The convolutional attention data set: a JSON array of tokenized methods.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tocopo_graph::{Element, Text};
use tocopo_storage::text;

use crate::entry::{self, Entries, Outcome};
use crate::json_array;
use crate::shapes::token_chain;

#[derive(Deserialize)]
struct Method {
    tokens: Vec<Text>,
    name: Vec<Text>,
}

pub fn read(path: &Path) -> Result<Entries> {
    Ok(entry::each(json_array::objects(path)?, |object| {
        let Method { tokens, name } = text::parse_record(object)?;
        Ok(Outcome::new(
            token_chain(tokens),
            name.into_iter().map(Element::Token),
        ))
    }))
}
