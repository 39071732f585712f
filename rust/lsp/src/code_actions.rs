//! Fixes as code actions. Listing them is cheap; an edit is planned and verified once it is chosen.

use crate::diagnostics::{Analysis, FindingId};
use crate::edits::{create_workspace_edit, describe_refusal, plan_changes};
use crate::uri::resolve_uri;
use crate::workspace::Workspace;
use camino::Utf8PathBuf;
use cudaxform_driver::open_helper_header;
use cudaxform_engine::{Fixes, Refusal};
use gen_lsp_types::{CodeAction, CodeActionKind, CodeActionParams, Diagnostic, WorkspaceEdit};
use miette::{IntoDiagnostic, Result, bail, miette};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const FIX_ALL: &str = "source.fixAll.cudaxform";

/// The `data` of a code action: which findings it fixes. None stands for all.
#[derive(Serialize, Deserialize)]
struct Selection {
    path: Utf8PathBuf,
    /// That of the document, for which `offset` holds.
    version: Option<i32>,
    rule: Option<String>,
    offset: Option<usize>,
}

pub fn list_actions(
    workspace: &Workspace<'_>,
    analysis: &Analysis,
    parameters: &CodeActionParams,
) -> Vec<CodeAction> {
    let Some(path) = resolve_uri(&parameters.text_document.uri) else { return Vec::new() };
    let version = workspace.documents.identify_file(&path).1;
    let create_action = |title, kind, rule, offset| CodeAction {
        title,
        kind: Some(kind),
        data: serde_json::to_value(Selection { path: path.clone(), version, rule, offset }).ok(),
        ..CodeAction::default()
    };
    let diagnostics = analysis.diagnostics.get(&path).into_iter().flatten();
    let fixable: Vec<(&Diagnostic, FindingId)> = diagnostics
        .filter_map(|each| Some((each, serde_json::from_value(each.data.clone()?).ok()?)))
        .collect();
    // A finding marks one token, and the cursor may be anywhere on its line.
    let lines = parameters.range.start.line..=parameters.range.end.line;
    let (mut actions, mut finding_counts) = (Vec::new(), BTreeMap::new());
    for (diagnostic, id) in
        fixable.iter().filter(|(each, _)| lines.contains(&each.range.start.line))
    {
        let gen_lsp_types::Message::String(message) = &diagnostic.message else { continue };
        let title = format!("Fix {}: {}", id.rule, message.lines().next().unwrap_or_default());
        actions.push(CodeAction {
            diagnostics: Some(vec![(*diagnostic).clone()]),
            is_preferred: Some(true),
            ..create_action(title, CodeActionKind::QuickFix, Some(id.rule.clone()), Some(id.offset))
        });
        finding_counts.insert(&id.rule, 0);
    }
    for (_, id) in &fixable {
        finding_counts.entry(&id.rule).and_modify(|count| *count += 1);
    }
    for (rule, count) in finding_counts.into_iter().filter(|&(_, count)| count > 1) {
        let title = format!("Fix all {count} findings of {rule} in this file");
        actions.push(create_action(title, CodeActionKind::QuickFix, Some(rule.clone()), None));
    }
    if !fixable.is_empty() {
        let title = "Fix all findings of cudaxform in this file".to_owned();
        actions.push(create_action(title, CodeActionKind::new(FIX_ALL), None, None));
    }
    if let Some(only) = &parameters.context.only {
        let is_requested = |kind: &CodeActionKind| {
            let kind = format!("{}.", kind.as_str());
            only.iter().any(|prefix| kind.starts_with(&format!("{}.", prefix.as_str())))
        };
        actions.retain(|action| action.kind.iter().any(is_requested));
    }
    actions
}

pub fn resolve_edit(workspace: &mut Workspace<'_>, action: &CodeAction) -> Result<WorkspaceEdit> {
    let Selection { path, version, rule, offset } =
        serde_json::from_value(action.data.clone().unwrap_or_default()).into_diagnostic()?;
    if offset.is_some() && workspace.documents.identify_file(&path).1 != version {
        bail!(help = "request the fix again", "{path} has changed since the fix was offered");
    }
    workspace.invalidate_project();
    let snapshot = workspace.take_snapshot()?;
    let mut rules = workspace.load_rules(&snapshot)?;
    let files = workspace.list_open_sources()?;
    workspace.with_project(&snapshot, files, |project, documents| {
        open_helper_header(&mut rules, &project.scope.root)?;
        for header in rules.helper_header.iter_mut().filter(|header| header.text.is_some()) {
            header.text = Some(documents.read_text(&header.path));
        }
        let (session, outcome) = plan_changes(project, &rules)?;
        let is_selected = |location: &cudaxform_engine::SourceLocation, id: &String| {
            location.path == path
                && rule.as_ref().is_none_or(|rule| rule == id)
                && offset.is_none_or(|offset| offset == location.offset)
        };
        let findings = outcome.findings.iter().filter(|each| is_selected(&each.place, &each.rule));
        let rewrites = Fixes::new(&outcome, &session.program).create_rewrites(findings);
        if rewrites.is_empty() {
            let is_cause = |refusal: &&Refusal| is_selected(&refusal.matched, &refusal.rule);
            match outcome.refusals.iter().find(is_cause).or(outcome.refusals.first()) {
                Some(refusal) => return Err(describe_refusal(refusal, project)),
                None => return Err(miette!("the finding no longer exists")),
            }
        }
        create_workspace_edit(&rewrites, documents)
    })
}
