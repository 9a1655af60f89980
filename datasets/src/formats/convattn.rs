//! The convolutional attention data set: a JSON array of tokenized methods.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tocopo_example::{Element, Text};

use crate::entry::{self, Entries, Outcome};
use crate::shapes::token_chain;
use crate::{input, json_array};

#[derive(Deserialize)]
struct Method {
    tokens: Vec<Text>,
    name: Vec<Text>,
}

pub fn read(path: &Path) -> Result<Entries> {
    Ok(entry::each(json_array::objects(path)?, |object| {
        let Method { tokens, name } = input::json(object)?;
        Ok(Outcome::new(token_chain(tokens), name.into_iter().map(Element::Token)))
    }))
}
