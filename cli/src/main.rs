//! The `tocopo` command.
#![cfg_attr(not(unix), allow(dead_code, reason = "some helpers serve `fix` alone"))]

mod analyser;
mod cache_file;
mod check;
#[cfg(unix)]
mod fix;
mod index;
mod init;
mod lsp;
mod mcp;
mod models;
mod project;
mod replay;
mod report;
mod review;
mod rule;
mod scope;
mod serve;
mod source;

use std::process::ExitCode;

use anstream::eprintln;
use clap::Parser;

/// Changes with the source of all that decides a finding, which the version does not. See `build.rs`.
const BUILD: &str = env!("TOCOPO_BUILD");

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Finds and repairs the mistakes in Python that linters cannot see.
#[derive(Parser)]
#[command(name = "tocopo", version)]
enum Command {
    /// Sets a repository up: settings, a baseline, a CI job and a git hook.
    Init(init::Arguments),
    /// Checks files and folders for bugs.
    Check(check::Arguments),
    /// Finds a patch that makes failing tests pass, by running them in a sandbox.
    #[cfg(unix)]
    Fix(fix::Arguments),
    /// Posts a review, with suggestions, on a pull or merge request.
    Review(review::Arguments),
    /// Reviews a repository's past commits, to show the bugs that would have been caught and the noise.
    Replay(replay::Arguments),
    /// Explains a rule or a kind of advice.
    Rule(rule::Arguments),
    /// Serves an editor, by the Language Server Protocol on standard input and output.
    Lsp(lsp::Arguments),
    /// Serves a coding agent, by the Model Context Protocol on standard input and output.
    Mcp(mcp::Arguments),
    /// Serves the models over HTTP.
    Serve(serve::Arguments),
    /// Measures a generator, rankers and feedback on benchmarks.
    #[cfg(unix)]
    #[command(subcommand)]
    Eval(tocopo_benchmarks::Evaluation),
    /// Has a generator write problems, tests and solutions, and keeps those that pass.
    #[cfg(unix)]
    SelfInstruct(tocopo_benchmarks::SelfInstruct),
}

fn main() -> ExitCode {
    tocopo_inference::Runtime::disable_telemetry();
    let outcome = match Command::parse() {
        Command::Init(arguments) => init::run(arguments),
        Command::Lsp(arguments) => lsp::run(arguments),
        Command::Mcp(arguments) => mcp::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Review(arguments) => review::run(arguments),
        Command::Replay(arguments) => replay::run(arguments),
        Command::Rule(arguments) => rule::run(arguments),
        Command::Serve(arguments) => serve::run(arguments),
        #[cfg(unix)]
        Command::Fix(arguments) => fix::run(arguments),
        #[cfg(unix)]
        Command::Eval(evaluation) => evaluation.run().map(|is_sound| u8::from(!is_sound).into()),
        #[cfg(unix)]
        Command::SelfInstruct(arguments) => arguments.run().map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", report::printable_lines(&format!("{error:#}")));
        ExitCode::from(2)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_flags_collide() {
        <super::Command as clap::CommandFactory>::command().debug_assert();
    }
}
