//! PLUR's `GraphToOutputExample`, one to a line.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tocopo_storage::text;

use crate::entry::{self, Entries};
use crate::store;

pub fn read(path: &Path, task: Option<String>) -> Result<Entries> {
    let lines = text::lines(path)?.filter(move |line| match (line, &task) {
        (Ok((_, line)), Some(task)) => !is_of_another(line, task),
        _ => true,
    });
    Ok(entry::each(lines, |line| Ok(store::decode(line)?.into())))
}

/// A malformed line is of no other task: it stays, to be reported.
fn is_of_another(line: &[u8], task: &str) -> bool {
    #[derive(Deserialize)]
    struct Tagged {
        task: Option<String>,
    }
    text::parse_record::<Tagged>(line).is_ok_and(|tagged| tagged.task.as_deref() != Some(task))
}
