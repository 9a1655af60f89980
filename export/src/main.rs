//! `tocopo-export`: a checkpoint to a verified bundle.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tocopo_engine::Runtime;
use tocopo_models::checkpoint::Checkpoint;

/// Freezes a checkpoint into an ONNX bundle, and checks it against what the trainer computed.
#[derive(Parser)]
#[command(name = "tocopo-export", version)]
struct Arguments {
    checkpoint: PathBuf,
    /// The bundle's folder.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

fn export(arguments: &Arguments) -> Result<()> {
    let checkpoint = Checkpoint::load(&arguments.checkpoint)?;
    let bundle = tocopo_export::freeze(&checkpoint)?;
    let difference = tocopo_export::verify(&bundle, &checkpoint.header.probe, &Runtime::load(None)?)?;
    bundle.save(&arguments.out)?;
    let (manifest, folder) = (&bundle.manifest, arguments.out.display());
    println!(
        "wrote {} {} to {folder}; its logits are within {difference:.1e} of the trainer's",
        manifest.description.name,
        manifest.version()
    );
    Ok(())
}

fn main() -> ExitCode {
    match export(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
