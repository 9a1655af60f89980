//! CuBERT's variable-misuse repair: subword pieces and three masks on each line.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tocopo_graph::{Element, Example, Graph, NodeIndex, REPAIR_CANDIDATE, Text};
use tocopo_storage::text;

use crate::source_record::{self, SourceRecords};

#[derive(Deserialize)]
struct CubertVmrRecord {
    function: Vec<Text>,
    error_location_mask: Vec<u8>,
    target_mask: Vec<u8>,
    candidate_mask: Vec<u8>,
    #[serde(default)]
    provenance: String,
}

pub fn read(path: &Path) -> Result<SourceRecords> {
    Ok(source_record::each(text::lines(path)?, |line| {
        Ok(convert(text::parse_record(line)?)?.into())
    }))
}

fn convert(record: CubertVmrRecord) -> Result<Example> {
    let pieces = &record.function;
    let marked = |name: &str, mask: &[u8]| {
        ensure!(
            mask.len() == pieces.len(),
            "{name} has {} items for {} tokens",
            mask.len(),
            pieces.len()
        );
        Ok((0..mask.len())
            .filter(|&index| mask[index] != 0)
            .collect::<Vec<_>>())
    };
    let [error] = marked("error_location_mask", &record.error_location_mask)?[..] else {
        bail!("error_location_mask must mark exactly one token");
    };
    let repair = match (error, marked("target_mask", &record.target_mask)?.first()) {
        (0, None) => &[],
        (0, Some(_)) => bail!("target_mask marks a repair, and there is no bug"),
        (_, None) => bail!("there is a bug, and target_mask marks no repair"),
        (_, Some(&target)) => first_token(&pieces[target..]).context("the repair's token has no end")?,
    };
    let mut graph = Graph::default();
    for label in ["[CLS]"]
        .into_iter()
        .chain(pieces.iter().map(Text::as_str))
        .chain(["[SEP]"])
    {
        graph.add_node("TOKEN", label, Vec::new());
    }
    for candidate in marked("candidate_mask", &record.candidate_mask)? {
        graph.nodes[candidate + 1]
            .features
            .push(Text::const_new(REPAIR_CANDIDATE));
    }
    let mut output = vec![Element::Pointer(error as NodeIndex + 1)];
    output.extend(repair.iter().cloned().map(Element::Token));
    Ok(Example {
        graph,
        output,
        provenance: record.provenance,
        task: None,
    })
}

/// The pieces of the first whole token. `_` ends a word, and a `^` before that says the token goes on.
fn first_token(pieces: &[Text]) -> Option<&[Text]> {
    let mut spelled = String::new();
    let last = pieces.iter().position(|piece| {
        spelled.push_str(piece);
        spelled.ends_with('_') && !spelled.ends_with("^_")
    })?;
    Some(&pieces[..=last])
}
