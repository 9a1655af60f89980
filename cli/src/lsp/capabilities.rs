//! What the server tells a client that it can do, and asks of it.

use gen_lsp_types::{ClientCapabilities, TextDocumentSyncKind};
use lsp_server::Request;
use serde_json::{Value, json};

use super::positions::Encoding;

/// A change to any of these can change a finding in an open file. Git adds to the last with each commit and checkout.
const WATCHED: [&str; 5] = [
    "**/*.{py,pyi,pyw,ipynb}",
    "**/{pyproject,tocopo,.tocopo}.toml",
    "**/tocopo-baseline.json",
    "**/.gitignore",
    "**/.git/logs/HEAD",
];

pub fn of_server(encoding: Encoding) -> Value {
    json!({
        "serverInfo": {"name": "tocopo", "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {
            "positionEncoding": encoding.kind(),
            "textDocumentSync": {"openClose": true, "change": TextDocumentSyncKind::Incremental, "save": true},
            "notebookDocumentSync": {"notebookSelector": [{"cells": [{"language": "python"}]}], "save": true},
            "codeActionProvider": {"codeActionKinds": ["quickfix"]},
            "completionProvider": {},
        },
    })
}

/// `None` if the client cannot. Files are then read again whenever one is opened or saved.
pub fn watch_files(client: &ClientCapabilities) -> Option<Request> {
    let watching = client.workspace.as_ref()?.did_change_watched_files.as_ref()?;
    let registration = json!({
        "id": "files",
        "method": "workspace/didChangeWatchedFiles",
        "registerOptions": {"watchers": WATCHED.map(|pattern| json!({"globPattern": pattern}))},
    });
    let parameters = json!({"registrations": [registration]});
    (watching.dynamic_registration?)
        .then(|| Request::new(1.into(), "client/registerCapability".into(), parameters))
}
