//! Real bugs: functions before and after a commit that fixed one variable, one operator or one swap.

mod mine;
mod recognise;

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tocopo_graph::{Change, Context, Function};
use tocopo_tasks::{Exercise, Injection, Options, Slip, Truth};

pub use self::mine::{mine, rebuild};
use self::recognise::recognise;
use crate::corpus::read_json_lines;

const FORMAT: u32 = 1;

/// Where a fix is in a repository's history. It is enough to find the fix again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    pub format: u32,
    pub repository: String,
    pub commit: String,
    pub path: String,
    /// The bug's line, in the commit's parent.
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fix {
    #[serde(flatten)]
    pub pointer: Pointer,
    pub rule: String,
    /// The first line of the commit's message.
    pub subject: String,
    pub before: String,
    pub after: String,
    /// From the file before the fix.
    #[serde(default)]
    pub context: Context,
}

impl Fix {
    /// The function with its bug, or fixed. `None` if the two do not differ by one change.
    pub fn exercise(&self, buggy: bool) -> Option<Exercise> {
        let (before, after) = (Function::parse(&self.before).ok()?, Function::parse(&self.after).ok()?);
        let (site, change) = recognise(&before, &after)?;
        let injected = Vec::from_iter(buggy.then(|| Injection::undone_by(&before, site, &change)));
        let source = if buggy { &self.before } else { &self.after };
        Some(Exercise {
            source: source.clone(),
            options: Options { context: self.context.clone(), ..Options::default() },
            truth: Truth::Bugs { injected, dense: None },
        })
    }

    /// The bug, as a change to the fixed function.
    pub fn slip(&self) -> Option<Slip> {
        let (before, function) = (Function::parse(&self.before).ok()?, Function::parse(&self.after).ok()?);
        let (site, change) = match recognise(&before, &function)? {
            // It may have no value there, which no repair would propose.
            (site, Change::Variable(_)) => (site, Change::Variable(before.tree()[site].label.clone())),
            _ => recognise(&function, &before)?,
        };
        Some(Slip { function, site, change })
    }
}

impl AsRef<Pointer> for Pointer {
    fn as_ref(&self) -> &Pointer {
        self
    }
}

impl AsRef<Pointer> for Fix {
    fn as_ref(&self) -> &Pointer {
        &self.pointer
    }
}

/// Reads fixes, or only their pointers.
pub fn load<T: AsRef<Pointer> + serde::de::DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let lines: Vec<T> = read_json_lines(path)?;
    let newest = lines.iter().map(|line| line.as_ref().format).max().unwrap_or(FORMAT);
    ensure!(
        newest <= FORMAT,
        "{} has format {newest}, and this release reads formats up to {FORMAT}",
        path.display()
    );
    Ok(lines)
}

pub fn save<T: Serialize>(path: &Path, lines: impl IntoIterator<Item = T>) -> Result<()> {
    let text =
        lines.into_iter().map(|line| Ok(serde_json::to_string(&line)? + "\n")).collect::<Result<String>>()?;
    std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    Ok(tocopo_models::write_atomically(path, text.as_bytes())?)
}
