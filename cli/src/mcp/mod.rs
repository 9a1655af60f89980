//! `tocopo mcp`: reviews for coding agents.

mod answer;
mod reviewer;
mod tools;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rmcp::ServiceExt;

use self::reviewer::Reviewer;
use self::tools::Tools;
use crate::analyser::AnalyserArguments;
use crate::check::CacheArguments;
use crate::project::Roots;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folders that it may read in. Relative paths count from the first.
    #[arg(value_name = "ROOT", default_value = ".")]
    roots: Vec<PathBuf>,
    #[command(flatten)]
    cache: CacheArguments,
    #[command(flatten)]
    analyser: AnalyserArguments,
}

pub fn run(
    Arguments {
        roots,
        cache,
        analyser,
    }: Arguments,
) -> Result<ExitCode> {
    let tools = Tools::new(Reviewer {
        roots: Roots::new(&roots)?,
        cache_folder: cache.folder(),
        analyser,
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        tools.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(ExitCode::SUCCESS)
    })
}
