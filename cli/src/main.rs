//! The `tocopo` command.

mod analysis;
mod check;
mod git;
mod models;
mod project;
mod report;
mod review;
mod serve;
mod source;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Finds and repairs the mistakes in Python that linters cannot see.
#[derive(Parser)]
#[command(name = "tocopo", version)]
enum Command {
    /// Checks files and folders for bugs.
    Check(check::Arguments),
    /// Posts a review, with suggestions, on a pull or merge request.
    #[command(subcommand)]
    Review(review::Command),
    /// Serves the models over HTTP.
    Serve(serve::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Check(arguments) => check::run(arguments),
        Command::Review(command) => review::run(command),
        Command::Serve(arguments) => serve::run(arguments),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", report::printable_lines(&format!("{error:#}")));
        ExitCode::from(2)
    })
}
