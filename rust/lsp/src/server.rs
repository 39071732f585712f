//! The message loop.

use crate::code_actions::{FIX_ALL, list_actions, resolve_edit};
use crate::diagnostics::{Analysis, format_error};
use crate::edits::remove_versions;
use crate::inbox::Inbox;
use crate::refactor;
use crate::uri::resolve_uri;
use crate::workspace::{Configuration, Workspace};
use cudaxform_driver::Progress;
use gen_lsp_types::{
    self as lsp, CodeAction, LspNotificationMethod, LspRequestMethod, WorkspaceEdit,
};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use miette::{Context, IntoDiagnostic, Result, miette};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

/// An analysis starts once no message has arrived for this long.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(50);

struct Server<'a> {
    connection: &'a Connection,
    inbox: Inbox,
    workspace: Workspace<'a>,
    /// What was last published.
    analysis: Analysis,
    is_analysis_stale: bool,
    client_resolves_edits: bool,
    client_has_document_changes: bool,
}

/// Serves one editor on standard input and output, until it shuts the server down.
pub fn serve(configuration: Configuration<'_>) -> Result<()> {
    let (connection, io_threads) = Connection::stdio();
    let (id, parameters) = connection.initialize_start().into_diagnostic()?;
    let directory = parameters.pointer("/workspaceFolders/0/uri").unwrap_or(&parameters["rootUri"]);
    if let Some(path) = directory.as_str().and_then(|uri| resolve_uri(&lsp::Uri(uri.to_owned()))) {
        std::env::set_current_dir(&path)
            .into_diagnostic()
            .wrap_err_with(|| format!("cannot enter the workspace {path}"))?;
    }
    let result = json!({
        "serverInfo": { "name": "cudaxform", "version": env!("CARGO_PKG_VERSION") },
        "capabilities": {
            "textDocumentSync": { "openClose": true, "change": lsp::TextDocumentSyncKind::Full, "save": true },
            "codeActionProvider": { "codeActionKinds": ["quickfix", FIX_ALL], "resolveProvider": true },
            "renameProvider": { "prepareProvider": true },
        },
    });
    connection.initialize_finish(id, result).into_diagnostic()?;
    let capabilities = &parameters["capabilities"];
    let edit_capabilities = &capabilities["workspace"]["workspaceEdit"];
    let resolved = &capabilities["textDocument"]["codeAction"]["resolveSupport"]["properties"];
    let inbox = Inbox::start(connection.receiver.clone());
    Server {
        connection: &connection,
        workspace: Workspace::new(configuration, inbox.cancellation.clone()),
        inbox,
        analysis: Analysis::default(),
        is_analysis_stale: false,
        client_resolves_edits: resolved
            .as_array()
            .is_some_and(|names| names.contains(&json!("edit"))),
        // Neovim names only the operations, which are a part of `documentChanges`.
        client_has_document_changes: edit_capabilities["documentChanges"] == true
            || edit_capabilities["resourceOperations"].is_array(),
    }
    .run()?;
    drop(connection);
    io_threads.join().into_diagnostic()
}

/// A panic fails one request or analysis, and the server continues.
fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(miette!("internal error; the server's log has the details")))
}

/// An error has the protocol's code and a message.
fn call_handler<P: DeserializeOwned, R: Serialize>(
    parameters: Value,
    handle: impl FnOnce(P) -> Result<R>,
) -> Result<Value, (ErrorCode, String)> {
    let parameters = serde_json::from_value(parameters)
        .map_err(|error| (ErrorCode::InvalidParams, error.to_string()))?;
    catch_panic(|| serde_json::to_value(handle(parameters)?).into_diagnostic())
        .map_err(|error| (ErrorCode::RequestFailed, format_error(&error)))
}

impl Server<'_> {
    fn run(mut self) -> Result<()> {
        let mut is_shut_down = false;
        loop {
            let is_analysis_due = self.is_analysis_stale && !is_shut_down;
            let timeout = if is_analysis_due { DEBOUNCE_INTERVAL } else { Duration::MAX };
            match self.inbox.receive_message(timeout) {
                Err(RecvTimeoutError::Timeout) => self.update_analysis(),
                // The transport closes after the `exit` notification.
                Err(RecvTimeoutError::Disconnected) if is_shut_down => return Ok(()),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(miette!("the editor disconnected without a shutdown request"));
                }
                Ok(Message::Request(request)) if request.method == "shutdown" => {
                    is_shut_down = true;
                    self.send(Response::new_ok(request.id, ()));
                }
                Ok(Message::Request(request)) => self.handle_request(request),
                Ok(Message::Notification(notification)) => {
                    let method = notification.method.clone();
                    if let Err(error) = self.handle_notification(notification) {
                        eprintln!("cudaxform: invalid parameters of {method}: {error}");
                    }
                }
                Ok(Message::Response(_)) => {}
            }
        }
    }

    fn handle_notification(&mut self, notification: Notification) -> serde_json::Result<()> {
        let Notification { method, params } = notification;
        let documents = &mut self.workspace.documents;
        match LspNotificationMethod::from(method.as_str()) {
            LspNotificationMethod::TextDocumentDidOpen => {
                let lsp::DidOpenTextDocumentParams { text_document: document } =
                    serde_json::from_value(params)?;
                documents.set_text(document.uri, document.version, document.text);
            }
            LspNotificationMethod::TextDocumentDidChange => {
                let text = params["contentChanges"].as_array().and_then(|changes| changes.last());
                let text = String::deserialize(&text.unwrap_or(&Value::Null)["text"])?;
                let document =
                    lsp::VersionedTextDocumentIdentifier::deserialize(&params["textDocument"])?;
                documents.set_text(document.text_document_identifier.uri, document.version, text);
            }
            LspNotificationMethod::TextDocumentDidClose => {
                documents.close(&lsp::Uri::deserialize(&params["textDocument"]["uri"])?);
            }
            LspNotificationMethod::TextDocumentDidSave => {
                documents.mark_saved(&lsp::Uri::deserialize(&params["textDocument"]["uri"])?);
                self.workspace.invalidate_project();
                self.workspace.restart_workers();
            }
            LspNotificationMethod::WorkspaceDidChangeWatchedFiles => {
                self.workspace.invalidate_project();
            }
            _ => return Ok(()),
        }
        self.is_analysis_stale = true;
        Ok(())
    }

    fn handle_request(&mut self, Request { id, method, params }: Request) {
        let result = match LspRequestMethod::from(method.as_str()) {
            LspRequestMethod::TextDocumentCodeAction => {
                call_handler(params, |parameters| Ok(self.list_code_actions(&parameters)))
            }
            LspRequestMethod::CodeActionResolve => {
                call_handler(params, |action| self.resolve_code_action(action))
            }
            LspRequestMethod::TextDocumentPrepareRename => call_handler(params, |cursor| {
                refactor::prepare_rename(&mut self.workspace, &cursor)
            }),
            LspRequestMethod::TextDocumentRename => {
                call_handler(params, |parameters: lsp::RenameParams| {
                    let cursor = &parameters.text_document_position_params;
                    let edit = refactor::rename(&mut self.workspace, cursor, &parameters.new_name)?;
                    self.adapt_edit(edit)
                })
            }
            _ => Err((ErrorCode::MethodNotFound, format!("unknown method {method}"))),
        };
        self.send(match result {
            _ if self.inbox.cancellation.is_cancelled() => {
                let message = "the text changed while the request was being answered".to_owned();
                Response::new_err(id, ErrorCode::ContentModified as i32, message)
            }
            Ok(value) => Response::new_ok(id, value),
            Err((code, message)) => Response::new_err(id, code as i32, message),
        });
    }

    fn list_code_actions(&mut self, parameters: &lsp::CodeActionParams) -> Vec<CodeAction> {
        if self.is_analysis_stale {
            self.update_analysis();
        }
        let actions = list_actions(&self.workspace, &self.analysis, parameters);
        if self.client_resolves_edits {
            return actions;
        }
        actions.into_iter().filter_map(|action| self.resolve_code_action(action).ok()).collect()
    }

    fn resolve_code_action(&mut self, action: CodeAction) -> Result<CodeAction> {
        let edit = resolve_edit(&mut self.workspace, &action)?;
        Ok(CodeAction { edit: Some(self.adapt_edit(edit)?), ..action })
    }

    fn adapt_edit(&self, edit: WorkspaceEdit) -> Result<WorkspaceEdit> {
        if self.client_has_document_changes { Ok(edit) } else { remove_versions(edit) }
    }

    fn update_analysis(&mut self) {
        let analysis = catch_panic(|| Ok(Analysis::run(&mut self.workspace)))
            .unwrap_or_else(|error| Analysis::from_error(&error));
        if self.inbox.cancellation.is_cancelled() {
            return;
        }
        self.is_analysis_stale = false;
        let previous = std::mem::replace(&mut self.analysis, analysis);
        let documents = &self.workspace.documents;
        // An empty list clears a file's diagnostics, and tells the editor that a version is clean.
        let open_paths = documents.list_files().map(|(path, _)| path);
        let paths = previous.diagnostics.keys().chain(self.analysis.diagnostics.keys());
        for path in paths.chain(open_paths).collect::<std::collections::BTreeSet<_>>() {
            let (uri, version) = documents.identify_file(path);
            let diagnostics = self.analysis.diagnostics.get(path).cloned().unwrap_or_default();
            let parameters = lsp::PublishDiagnosticsParams { uri, version, diagnostics };
            self.notify::<lsp::PublishDiagnosticsNotification>(parameters);
        }
        if let Some(error) = &self.analysis.error
            && self.analysis.error != previous.error
        {
            self.notify::<lsp::ShowMessageNotification>(lsp::ShowMessageParams {
                kind: lsp::MessageType::Warning,
                message: format!("cudaxform: {error}"),
            });
        }
    }

    fn notify<N: lsp::Notification>(&self, parameters: N::Params) {
        self.send(Notification::new(N::METHOD.into(), parameters));
    }

    /// If the editor has disconnected, the next read reports that.
    fn send(&self, message: impl Into<Message>) {
        let _ = self.connection.sender.send(message.into());
    }
}
