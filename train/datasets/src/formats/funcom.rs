//! funcom: a file of functions and one of comments, with an id, a tab and tokens on each line.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tocopo_graph::Element;
use tocopo_storage::text;

use crate::graph_ext::token_chain;
use crate::input;
use crate::source_record::{Converted, SourceRecord, SourceRecords};

pub fn read(path: &Path) -> Result<SourceRecords> {
    let name = input::name(path);
    ensure!(
        name.contains("functions"),
        "{} is not named like functions.train",
        path.display()
    );
    let mut functions = text::lines(path)?;
    let beside = input::plain_or_gzipped(path.with_file_name(name.replacen("functions", "comments", 1)));
    let mut comments = text::lines(&beside)?;
    let mut pair = move || match (functions.next().transpose()?, comments.next().transpose()?) {
        (Some((at, function)), Some((comment_at, comment))) => Ok(Some(SourceRecord::new(at, move || {
            convert(&function, &comment, &comment_at)
        }))),
        (Some((at, _)), None) => bail!("{at}: {} has no more comments", beside.display()),
        (None, Some((at, _))) => bail!("{at}: there is no function for this comment"),
        (None, None) => Ok(None),
    };
    Ok(Box::new(text::until_error(std::iter::from_fn(move || {
        pair().transpose()
    }))))
}

fn convert(function: &[u8], comment: &[u8], comment_at: &str) -> Result<Converted> {
    let (id, function) = fields(function)?;
    let (comment_id, comment) = fields(comment).with_context(|| format!("its comment, {comment_at}"))?;
    ensure!(
        id == comment_id,
        "its id is {id}, and that of {comment_at} is {comment_id}"
    );
    Ok(Converted::new(
        token_chain(function.split(' ')),
        comment.split(' ').map(Element::token),
    ))
}

fn fields(line: &[u8]) -> Result<(&str, &str)> {
    input::utf8(line)?
        .trim_end()
        .split_once('\t')
        .context("expected an id, a tab and tokens")
}
