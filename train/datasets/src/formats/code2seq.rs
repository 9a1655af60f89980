//! code2seq's `.c2s`: on each line a name, then paths such as `a|b,Nm0|Cal|Nm1,c`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tocopo_storage::text;

use crate::entry::{self, Entries, Outcome};
use crate::input;
use crate::paths::{AstPath, Layout, SEPARATOR};

pub fn read(path: &Path, layout: Layout) -> Result<Entries> {
    Ok(entry::each(text::lines(path)?, move |line| convert(line, layout)))
}

fn convert(line: &[u8], layout: Layout) -> Result<Outcome> {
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
    Ok(layout.example(name, paths.collect::<Result<_>>()?))
}
