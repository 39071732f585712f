//! Plans and verifies changes, and converts them to the editor's edits.

use crate::documents::Documents;
use crate::positions::PositionMap;
use cudaxform_driver::{Project, Purpose, Session, refuse_unread_sources};
use cudaxform_engine::{Outcome, Refusal, Rewrite, Rules};
use gen_lsp_types::{
    CreateFile, DocumentChange, OptionalVersionedTextDocumentIdentifier, TextDocumentEdit,
    TextDocumentIdentifier, TextEdit, WorkspaceEdit,
};
use miette::{Report, Result, bail, miette};

/// The outcome that `cudaxform apply --partial` would write.
pub fn plan_changes<'a>(project: &'a Project, rules: &Rules) -> Result<(Session<'a>, Outcome)> {
    let (mut session, mut outcome) = project.run_rules(rules)?;
    refuse_unread_sources(project, rules, &session, &mut outcome, Purpose::Change);
    project.verify(rules, &mut session, &mut outcome, true, &())?;
    // Without facts, the engine cannot tell whether a change reaches a file.
    let mut parses = session.jobs.iter().zip(&session.program.parses);
    if let Some((job, parse)) = parses.find(|(job, parse)| {
        parse.failed
            && !parse.speculative
            && !rules.excludes(&job.compilation.file, &project.scope.root)
    }) {
        let cause = parse.errors.first().map_or("", |(_, message)| message);
        bail!(
            help = "correct that, or list the file in the rule file's `exclude`",
            "{} was not parsed: {cause}",
            job.compilation.file
        );
    }
    Ok((session, outcome))
}

pub fn describe_refusal(refusal: &Refusal, project: &Project) -> Report {
    let Refusal { place, reason, remedy, .. } = refusal;
    let path = place.path.strip_prefix(&project.scope.root).unwrap_or(&place.path);
    miette!(help = remedy, "refused at {path}:{}:{}: {reason}", place.line, place.column)
}

/// The edit names the version of each open document, so the editor rejects it after further typing.
pub fn create_workspace_edit(rewrites: &[Rewrite], documents: &Documents) -> Result<WorkspaceEdit> {
    let mut changes = Vec::new();
    for Rewrite { path, original, edits } in rewrites {
        let (uri, version) = documents.identify_file(path);
        if !path.exists() {
            changes.push(DocumentChange::CreateFile(CreateFile::new(uri.clone(), None, None)));
        }
        let positions = PositionMap::new(original, version.is_some());
        let edits = edits.iter().map(|edit| {
            let new_text = String::from_utf8(edit.text.clone()).map_err(|_| {
                miette!(
                    help = "open the file in the editor, or use `cudaxform apply`",
                    "the edit copies text of {path} that is not UTF-8"
                )
            })?;
            if has_unknown_column(original, edit.range.end) {
                return Err(miette!(
                    help = "open the file in the editor, or use `cudaxform apply`",
                    "an edited line of {path} is not UTF-8, so its columns depend on the encoding"
                ));
            }
            Ok(TextEdit { range: positions.get_range(edit.range.clone()), new_text }.into())
        });
        let text_document_identifier = TextDocumentIdentifier { uri };
        changes.push(DocumentChange::TextDocumentEdit(TextDocumentEdit {
            text_document: OptionalVersionedTextDocumentIdentifier {
                version,
                text_document_identifier,
            },
            edits: edits.collect::<Result<_>>()?,
        }));
    }
    Ok(WorkspaceEdit { document_changes: Some(changes), ..WorkspaceEdit::default() })
}

/// Whether `text` is not UTF-8, and its line has bytes before `offset` that may form one character.
fn has_unknown_column(text: &[u8], offset: usize) -> bool {
    let line = text[..offset].rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    line.array_windows().any(|&[a, b]| a >= 0x80 && b >= 0x40) && str::from_utf8(text).is_err()
}

/// For a client that has no `documentChanges`.
pub fn remove_versions(edit: WorkspaceEdit) -> Result<WorkspaceEdit> {
    let changes = edit.document_changes.into_iter().flatten().map(|change| {
        let DocumentChange::TextDocumentEdit(TextDocumentEdit { text_document, edits }) = change
        else {
            bail!(
                help = "use `cudaxform apply`",
                "the edit creates a file, and this editor cannot"
            );
        };
        let edits = edits.into_iter().filter_map(|edit| match edit {
            gen_lsp_types::Edit::TextEdit(edit) => Some(edit),
            _ => None,
        });
        Ok((text_document.text_document_identifier.uri, edits.collect()))
    });
    Ok(WorkspaceEdit { changes: Some(changes.collect::<Result<_>>()?), ..WorkspaceEdit::default() })
}

#[cfg(test)]
mod tests {
    use super::has_unknown_column;

    #[test]
    fn only_a_possible_multibyte_character_makes_a_column_unknown() {
        assert!(has_unknown_column(b"/* \xd6\xd0 */ f", 9));
        assert!(!has_unknown_column(b"/* \xe9 */ f", 8));
        assert!(!has_unknown_column(b"// \xd6\xd0\nf", 6));
        assert!(!has_unknown_column("/* é */ f".as_bytes(), 9));
    }
}
