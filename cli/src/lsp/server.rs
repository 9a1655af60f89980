//! Answers the client's messages, and decides what is reviewed when.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use gen_lsp_types as lsp;
use gen_lsp_types::{MessageType, Uri};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde::Serialize;
use serde_json::{from_value, json};

use super::documents::Documents;
use super::inbox::Inbox;
use super::positions::{Encoding, Positions};
use super::remarks::{self, FunctionEdit, Remark};
use super::workspace::{Outcome, Workspace};
use super::{actions, names};

/// How long the client must be quiet before the rest of an edited file, and the other open ones, are reviewed.
const PAUSE: Duration = Duration::from_millis(300);

pub struct Server<'a> {
    connection: &'a Connection,
    inbox: Inbox,
    workspace: Workspace,
    documents: Documents,
    /// The documents whose text has changed since their last review.
    edited: Vec<Uri>,
    /// Those in which a finding may have come or gone, through an edit somewhere else.
    outdated: Vec<Uri>,
    /// Those of them whose last review was of one function.
    partly_reviewed: HashSet<Uri>,
    /// By buffer.
    published: HashMap<Uri, Published>,
    /// Why each document's last review failed. The user is told once, and not with every key.
    failures: HashMap<Uri, String>,
    logged: HashSet<String>,
    is_shut_down: bool,
}

struct Published {
    version: i32,
    text: String,
    remarks: Vec<Remark>,
}

#[derive(Clone, Copy, PartialEq)]
enum Review {
    /// If all that changed is in one function, only that.
    OfTheEdit,
    /// The same for a request that waits, so nothing cuts it short.
    ForARequest,
    Whole,
}

impl<'a> Server<'a> {
    pub fn new(connection: &'a Connection, workspace: Workspace, encoding: Encoding) -> Self {
        Self {
            connection,
            inbox: Inbox::new(connection),
            workspace,
            documents: Documents {
                encoding,
                open: HashMap::new(),
            },
            edited: Vec::new(),
            outdated: Vec::new(),
            partly_reviewed: HashSet::new(),
            published: HashMap::new(),
            failures: HashMap::new(),
            logged: HashSet::new(),
            is_shut_down: false,
        }
    }

    /// Until the client says to exit, or goes. Gives whether it asked for a shutdown first.
    pub fn run(mut self) -> bool {
        let mut pause = PAUSE;
        loop {
            let patience = match (self.edited.last(), self.outdated.last()) {
                (Some(_), _) => Duration::ZERO,
                (None, Some(_)) => pause,
                (None, None) => Duration::MAX,
            };
            let Ok(message) = self.inbox.next(patience) else {
                break;
            };
            pause = if message.is_none() && self.edited.is_empty() {
                Duration::ZERO
            } else {
                PAUSE
            };
            match message {
                Some(Message::Request(request)) => self.respond(request),
                Some(Message::Notification(notification)) if notification.method == "exit" => break,
                Some(Message::Notification(notification)) => {
                    if let Err(error) = self.take_note(notification) {
                        self.show_error(format!("tocopo: {error:#}"));
                    }
                }
                Some(Message::Response(_)) => {}
                None => match (self.edited.last(), self.outdated.last()) {
                    (Some(uri), _) => self.review(&uri.clone(), Review::OfTheEdit),
                    (None, Some(uri)) => self.review(&uri.clone(), Review::Whole),
                    (None, None) => {}
                },
            }
        }
        self.is_shut_down
    }

    fn respond(&mut self, Request { id, method, params }: Request) {
        let answer = match method.as_str() {
            _ if self.is_shut_down => Err((ErrorCode::InvalidRequest, "the server is shut down".into())),
            _ if self.inbox.is_cancelled(&id) => Err((ErrorCode::RequestCanceled, "it was cancelled".into())),
            "shutdown" => {
                self.is_shut_down = true;
                (self.edited, self.outdated) = Default::default();
                Ok(json!(null))
            }
            "textDocument/codeAction" => call(params, |request| Ok(self.code_actions(&request))),
            "textDocument/completion" => call(params, |request| self.complete(request)),
            _ => Err((
                ErrorCode::MethodNotFound,
                format!("tocopo has no method {method}"),
            )),
        };
        self.send(match answer {
            Ok(result) => Response::new_ok(id, result),
            Err((code, message)) => Response::new_err(id, code as i32, message),
        });
    }

    fn code_actions(&mut self, request: &lsp::CodeActionParams) -> Vec<lsp::CodeAction> {
        let uri = &request.text_document.uri;
        let owner = self.documents.buffer(uri).map(|(owner, _)| owner.clone());
        if let Some(owner) = owner.filter(|owner| self.edited.contains(owner)) {
            self.review(&owner, Review::ForARequest);
        }
        actions::offer(
            self.published
                .get(uri)
                .map_or(&[], |published| &published.remarks),
            request,
        )
    }

    fn complete(&self, request: lsp::CompletionParams) -> Result<Vec<lsp::CompletionItem>> {
        let at = request.text_document_position_params;
        let Some((_, buffer)) = self.documents.buffer(&at.text_document.uri) else {
            return Ok(Vec::new());
        };
        names::complete(
            &self.workspace.analyser,
            &Positions::new(&buffer.text, self.documents.encoding),
            at.position,
        )
    }

    fn take_note(&mut self, Notification { method, params }: Notification) -> Result<()> {
        let edited = match method.as_str() {
            _ if self.is_shut_down => return Ok(()),
            "textDocument/didOpen" => {
                let item = from_value::<lsp::DidOpenTextDocumentParams>(params)?.text_document;
                let uri = item.uri.clone();
                self.documents.open_file(item);
                Some(uri)
            }
            "notebookDocument/didOpen" => {
                let opened = from_value::<lsp::DidOpenNotebookDocumentParams>(params)?;
                let uri = opened.notebook_document.uri.clone();
                self.documents
                    .open_notebook(opened.notebook_document, opened.cell_text_documents);
                Some(uri)
            }
            "textDocument/didChange" => {
                let lsp::DidChangeTextDocumentParams {
                    text_document,
                    content_changes,
                } = from_value(params)?;
                let uri = text_document.text_document_identifier.uri;
                self.documents
                    .edit_file(&uri, text_document.version, content_changes);
                Some(uri)
            }
            "notebookDocument/didChange" => {
                let lsp::DidChangeNotebookDocumentParams {
                    notebook_document,
                    change,
                } = from_value(params)?;
                self.documents
                    .edit_notebook(&notebook_document.uri, change.cells.unwrap_or_default());
                Some(notebook_document.uri)
            }
            "textDocument/didClose" => {
                self.documents.open.remove(
                    &from_value::<lsp::DidCloseTextDocumentParams>(params)?
                        .text_document
                        .uri,
                );
                None
            }
            "notebookDocument/didClose" => {
                let closed = from_value::<lsp::DidCloseNotebookDocumentParams>(params)?;
                self.documents.open.remove(&closed.notebook_document.uri);
                None
            }
            "textDocument/didSave" | "notebookDocument/didSave" | "workspace/didChangeWatchedFiles" => None,
            _ => return Ok(()),
        };
        if !method.ends_with("/didChange") {
            self.workspace.forget_disk();
        }
        self.edited
            .retain(|uri| Some(uri) != edited.as_ref() && self.documents.open.contains_key(uri));
        self.edited
            .extend(edited.filter(|uri| self.documents.open.contains_key(uri)));
        // The last comes first. The index must have all of an edited document before the others are held against it.
        let is_behind = |uri: &Uri| self.edited.contains(uri) || self.partly_reviewed.contains(uri);
        self.outdated = self.documents.open.keys().cloned().collect();
        self.outdated.sort_by_key(is_behind);
        self.failures
            .retain(|uri, _| self.documents.open.contains_key(uri));
        let closed = self
            .published
            .extract_if(|uri, _| self.documents.buffer(uri).is_none());
        for (uri, _) in Vec::from_iter(closed) {
            self.notify(
                "textDocument/publishDiagnostics",
                json!({"uri": uri, "diagnostics": []}),
            );
        }
        Ok(())
    }

    fn review(&mut self, uri: &Uri, kind: Review) {
        let document = &self.documents.open[uri];
        let earlier = self.published.get(uri).filter(|_| kind != Review::Whole);
        let edit = earlier.and_then(|earlier| FunctionEdit::between(&earlier.text, &document.source()));
        let function = edit.as_ref().map(|edit| &edit.function);
        let mut is_interrupted = || kind != Review::ForARequest && self.inbox.has_mail();
        let outcome = self
            .workspace
            .review(document, &self.documents, function, &mut is_interrupted);

        let mut by_buffer = vec![Vec::new(); document.buffers.len()];
        let mut is_whole = true;
        match outcome {
            Ok(Outcome::Interrupted) => return,
            Ok(Outcome::Reviewed(result, root)) => {
                self.failures.remove(uri);
                for ((remarks, buffer), number) in by_buffer.iter_mut().zip(&document.buffers).zip(1..) {
                    let cell = document.is_notebook().then_some(number);
                    *remarks = remarks::of_buffer(&result, buffer, cell, &root, self.documents.encoding);
                }
                if let Some((edit, earlier)) = edit.zip(earlier).filter(|_| result.error.is_none()) {
                    by_buffer = vec![edit.merge(uri, &earlier.remarks, by_buffer.remove(0))];
                    is_whole = false;
                }
            }
            Ok(Outcome::LeftOut(reason)) => {
                let message = format!("{uri} is left out: {reason}");
                if self.logged.insert(message.clone()) {
                    self.notify(
                        "window/logMessage",
                        lsp::LogMessageParams::new(MessageType::Info, message),
                    );
                }
            }
            Err(error) => {
                let message = format!("tocopo: {error:#}");
                if !self.failures.values().any(|known| *known == message) {
                    self.show_error(message.clone());
                }
                self.failures.insert(uri.clone(), message);
            }
        }
        self.edited.retain(|other| other != uri);
        if is_whole {
            self.outdated.retain(|other| other != uri);
            self.partly_reviewed.remove(uri);
        } else {
            self.partly_reviewed.insert(uri.clone());
        }
        self.publish(uri, by_buffer);
    }

    /// Sends those of a document's buffers that the client does not have yet.
    fn publish(&mut self, document: &Uri, by_buffer: Vec<Vec<Remark>>) {
        for (buffer, mut remarks) in self.documents.open[document].buffers.iter().zip(by_buffer) {
            remarks.sort_by_key(|remark| remark.diagnostic.range.start);
            let is_known = |known: &Published| known.version == buffer.version && known.remarks == remarks;
            if !self.published.get(&buffer.uri).is_some_and(is_known) {
                let diagnostics = remarks.iter().map(|remark| remark.diagnostic.clone()).collect();
                let parameters =
                    lsp::PublishDiagnosticsParams::new(buffer.uri.clone(), Some(buffer.version), diagnostics);
                self.notify("textDocument/publishDiagnostics", parameters);
            }
            let published = Published {
                version: buffer.version,
                text: buffer.text.clone(),
                remarks,
            };
            self.published.insert(buffer.uri.clone(), published);
        }
    }

    fn show_error(&self, message: String) {
        self.notify(
            "window/showMessage",
            lsp::ShowMessageParams::new(MessageType::Error, message),
        );
    }

    fn notify(&self, method: &str, parameters: impl Serialize) {
        self.send(Notification::new(method.into(), parameters));
    }

    /// If the client has gone, the inbox says so next.
    fn send(&self, message: impl Into<Message>) {
        let _ = self.connection.sender.send(message.into());
    }
}

fn call<P: serde::de::DeserializeOwned, R: Serialize>(
    parameters: serde_json::Value,
    method: impl FnOnce(P) -> Result<R>,
) -> Result<serde_json::Value, (ErrorCode, String)> {
    let parameters = from_value(parameters).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))?;
    let result = method(parameters).map_err(|error| (ErrorCode::InternalError, format!("{error:#}")))?;
    Ok(json!(result))
}
