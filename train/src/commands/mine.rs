//! `tocopo-train mine`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use tocopo_mining::{Exclusions, History, Kinds, LeftOut, load, mine, rebuild, save};

#[derive(clap::Args)]
pub struct MineArguments {
    /// A git repository's folder, or NAME=FOLDER.
    #[arg(required = true, value_name = "REPO")]
    repositories: Vec<String>,
    #[arg(long, value_name = "FILE", default_value = "work/fixes.jsonl")]
    out: PathBuf,
    /// Also writes only the fixes' pointers, which hold no code.
    #[arg(long, value_name = "FILE")]
    pointers: Option<PathBuf>,
    /// Rebuilds the fixes that this file points to, instead of searching.
    #[arg(long, value_name = "FILE")]
    rebuild: Option<PathBuf>,
    /// Finds every change that a fixing commit makes to one line of a function, whether a rule can make it or not.
    #[arg(long, conflicts_with = "rebuild")]
    one_line: bool,
    /// Refuses the projects that are reserved for evaluating tocopo, and leaves out vendored code.
    #[arg(long)]
    skip_reserved: bool,
}

impl MineArguments {
    pub fn run(&self) -> Result<()> {
        let open = |argument: &String| History::open(argument, Exclusions::new(self.skip_reserved));
        let histories = self.repositories.iter().map(open).collect::<Result<Vec<_>>>()?;
        let kinds = if self.one_line {
            Kinds::OneLine
        } else {
            Kinds::OfRules
        };
        let mut left_out = LeftOut::default();
        let found = match &self.rebuild {
            Some(path) => rebuild(&histories, &load(path)?)?,
            None => mine(&histories, kinds, &mut left_out)?,
        };
        eprint!("{left_out}");
        save(&self.out, &found)?;
        let mut counts = BTreeMap::<&str, usize>::new();
        found
            .iter()
            .for_each(|fix| *counts.entry(&fix.rule).or_default() += 1);
        for (kind, count) in counts {
            eprintln!(
                "{count:>8} {kind} ({:.1}%)",
                100.0 * count as f64 / found.len() as f64
            );
        }
        println!("{} fixes in {}", found.len(), self.out.display());
        self.pointers
            .iter()
            .try_for_each(|path| save(path, found.iter().map(|fix| &fix.pointer)))
    }
}
