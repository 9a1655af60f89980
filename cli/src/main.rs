//! The `tocopo` command.

mod models;
mod serve;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Finds and repairs the mistakes in Python that linters cannot see.
#[derive(Parser)]
#[command(name = "tocopo", version)]
enum Command {
    /// Serves the models over HTTP.
    Serve(serve::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Serve(arguments) => serve::run(arguments),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
