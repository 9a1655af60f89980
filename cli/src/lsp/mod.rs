//! `tocopo lsp`: findings in the editor, as they are typed.
//!
//! One thread does everything, in this order: it takes in the client's messages, reviews what was just edited, and
//! once the client is quiet reviews all that the edit could have affected. A new message cuts a review short.

mod actions;
mod capabilities;
mod documents;
mod inbox;
mod names;
mod positions;
mod remarks;
mod server;
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use gen_lsp_types::InitializeParams;
use lsp_server::Connection;

use self::positions::Encoding;
use self::server::Server;
use self::workspace::Workspace;
use crate::analyser::LocalAnalyser;
use crate::check::CacheArguments;
use crate::project::Overrides;

#[derive(clap::Args)]
pub struct Arguments {
    /// A bundle's folder.
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,
    /// Some clients add this. Standard input and output are the only way.
    #[arg(long, hide = true)]
    stdio: bool,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    cache: CacheArguments,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let analyser = LocalAnalyser::open(arguments.model, None)?;
    let workspace = Workspace::new(analyser, arguments.overrides, arguments.cache.folder())?;

    let (connection, threads) = Connection::stdio();
    let (id, parameters) = connection.initialize_start()?;
    let client = serde_json::from_value::<InitializeParams>(parameters)?.capabilities;
    let encoding = Encoding::negotiate(&client);
    connection.initialize_finish(id, capabilities::of_server(encoding))?;
    if let Some(request) = capabilities::watch_files(&client) {
        connection.sender.send(request.into())?;
    }

    let was_shut_down = Server::new(&connection, workspace, encoding).run();
    drop(connection);
    threads.join()?;
    Ok(u8::from(!was_shut_down).into())
}
