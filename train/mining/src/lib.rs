//! Mines real bugs from git history: functions before and after a commit that fixed one name, one
//! operator, one swap or one missing step.
//!
//! Mining needs git and the rules, and no libtorch.

mod arrival;
mod left_out;
mod mine;
mod other_kinds;
mod recognise;
pub mod replay;
mod reserved;
mod snapshots;

use std::path::Path;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use tocopo_python::{Context, Edit, Function};
use tocopo_rules::{Change, Injection, RealBug, Rule, Sample, Task, TaskOptions, Truth};
use tocopo_storage::text::read_json_lines;

pub use self::arrival::Arrival;
pub use self::left_out::LeftOut;
pub use self::mine::{History, Kinds, mine, rebuild};
use self::recognise::recognise;
pub use self::reserved::Exclusions;
pub use self::snapshots::Snapshots;

const FORMAT: u32 = 1;

/// Where a fix is in a repository's history. It is enough to find the fix again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FixPointer {
    pub format: u32,
    pub repository: String,
    pub commit: String,
    pub path: String,
    /// The bug's line, in the commit's parent.
    pub line: u32,
}

impl std::fmt::Display for FixPointer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:.10} {}:{}", self.commit, self.path, self.line)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MinedFix {
    #[serde(flatten)]
    pub pointer: FixPointer,
    /// The rule that repairs it, or else the name of its kind.
    pub rule: String,
    /// The first line of the commit's message.
    pub subject: String,
    pub before: String,
    pub after: String,
    /// The function's context, taken from its file before the fix.
    #[serde(default)]
    pub context: Context,
}

impl MinedFix {
    /// The rule that its kind belongs to. That rule need not have this very repair.
    pub fn rule(&self) -> Option<Rule> {
        match self.rule.as_str() {
            other_kinds::WRONG_GLOBAL => Some(Rule::VARIABLE_MISUSE),
            other_kinds::WRONG_ASSIGNMENT => Some(Rule::WRONG_OPERATOR),
            name => name.parse().ok(),
        }
    }

    /// The function with its bug, or fixed. `None` if no rule has its kind.
    pub fn sample(&self, buggy: bool) -> Option<Sample> {
        let bug = Injection {
            rule: self.rule()?,
            undo: Edit::between(&self.before, &self.after),
        };
        let source = if buggy { &self.before } else { &self.after };
        Some(Sample {
            source: source.clone(),
            options: TaskOptions {
                context: self.context.clone(),
                ..TaskOptions::default()
            },
            truth: Truth::Bugs {
                injected: Vec::from_iter(buggy.then_some(bug)),
                dense: None,
            },
        })
    }

    /// The bug, as a change to the fixed function, if `task` can inject it.
    pub fn real_bug(&self, task: Task) -> Option<RealBug> {
        let rule = self.rule().filter(|rule| task.rules().contains(rule))?;
        let function = task.prepare(Function::parse(&self.after).ok()?, &self.context);
        let mistake = Edit::between(&self.after, &self.before);
        let mutation = Change::equal_to(&mistake, &function, |site| rule.mutations(&function, site))?;
        Some(RealBug { function, mutation })
    }
}

impl AsRef<FixPointer> for FixPointer {
    fn as_ref(&self) -> &FixPointer {
        self
    }
}

impl AsRef<FixPointer> for MinedFix {
    fn as_ref(&self) -> &FixPointer {
        &self.pointer
    }
}

/// Reads fixes, or only their pointers.
pub fn load<T: AsRef<FixPointer> + serde::de::DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let lines: Vec<T> = read_json_lines(path)?;
    let newest = lines
        .iter()
        .map(|line| line.as_ref().format)
        .max()
        .unwrap_or(FORMAT);
    tocopo_storage::check_format(newest, FORMAT).with_context(|| path.display().to_string())?;
    Ok(lines)
}

pub fn save<T: Serialize>(path: &Path, lines: impl IntoIterator<Item = T>) -> Result<()> {
    let text = lines
        .into_iter()
        .map(|line| Ok(serde_json::to_string(&line)? + "\n"))
        .collect::<Result<String>>()?;
    std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    Ok(tocopo_storage::replace_file(path, text.as_bytes())?)
}
