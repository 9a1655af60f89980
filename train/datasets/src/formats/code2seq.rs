//! code2seq's `.c2s`: on each line a name, then paths such as `a|b,Nm0|Cal|Nm1,c`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tocopo_storage::text;

use crate::input;
use crate::paths::{AstPath, PathOptions, SEPARATOR};
use crate::source_record::{self, Converted, SourceRecords};

pub fn read(path: &Path, path_options: PathOptions) -> Result<SourceRecords> {
    Ok(source_record::each(text::lines(path)?, move |line| {
        convert(line, path_options)
    }))
}

fn convert(line: &[u8], path_options: PathOptions) -> Result<Converted> {
    let mut fields = input::utf8(line)?.split_ascii_whitespace();
    let name = fields.next().context("there is no name")?;
    ensure!(
        !name.contains(','),
        "the line starts with {name:?}, and not with a name"
    );
    let paths = fields.map(|field| match field.split(',').collect::<Vec<_>>()[..] {
        [start, nodes, end] => Ok(AstPath {
            start,
            nodes: nodes.split(SEPARATOR).collect(),
            end,
        }),
        _ => bail!("the path {field:?} is not of the form leaf,nodes,leaf"),
    });
    Ok(path_options.example(name, paths.collect::<Result<_>>()?))
}
