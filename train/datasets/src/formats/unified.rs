//! PLUR's `GraphToOutputExample`, one to a line.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tocopo_storage::text;

use crate::source_record::{self, SourceRecords};
use crate::store;

pub fn read(path: &Path, task: Option<String>) -> Result<SourceRecords> {
    let lines = text::lines(path)?.filter(move |line| match (line, &task) {
        (Ok((_, line)), Some(task)) => !is_of_another(line, task),
        _ => true,
    });
    Ok(source_record::each(lines, |line| Ok(store::decode(line)?.into())))
}

/// A malformed line does not count as another task's, so that it is kept and reported.
fn is_of_another(line: &[u8], task: &str) -> bool {
    #[derive(Deserialize)]
    struct Tagged {
        task: Option<String>,
    }
    text::parse_record::<Tagged>(line).is_ok_and(|tagged| tagged.task.as_deref() != Some(task))
}
