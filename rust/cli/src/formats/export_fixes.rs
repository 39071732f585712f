//! `--export-fixes`: the YAML of clang-tidy's option, which clang-apply-replacements reads.

use super::Checked;
use camino::Utf8Path;
use cudaxform_engine::{Fixes, Rewrite, Severity, SourceLocation};
use miette::{IntoDiagnostic, Result};
use serde::Serialize;
use std::collections::{HashMap, HashSet};

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct TranslationUnitDiagnostics<'a> {
    main_source_file: &'a str,
    diagnostics: Vec<Diagnostic<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Diagnostic<'a> {
    diagnostic_name: &'a str,
    diagnostic_message: DiagnosticMessage<'a>,
    level: &'static str,
    build_directory: &'a Utf8Path,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct DiagnosticMessage<'a> {
    message: String,
    file_path: &'a Utf8Path,
    file_offset: usize,
    replacements: Vec<Replacement<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Replacement<'a> {
    file_path: &'a Utf8Path,
    offset: usize,
    length: usize,
    replacement_text: String,
}

/// Whether an edited statement has a comma that clang-apply-replacements takes for a leftover.
fn has_empty_argument(rewrite: &Rewrite) -> bool {
    let is_boundary = |byte: &u8| matches!(byte, b';' | b'{' | b'}');
    rewrite.edits.iter().any(|edit| {
        let (before, after) = rewrite.original.split_at(edit.range.start);
        let start = before.iter().rposition(is_boundary).unwrap_or(0);
        let end = before.len() + after.iter().position(is_boundary).unwrap_or(after.len());
        let words = cudaxform_facts::lex::words(&rewrite.original[start..end]);
        words.array_windows().any(|pair| matches!(pair, [b"," | b"(", b","] | [b",", b")"]))
    })
}

/// The tool applies all replacements together, so each is listed once: with the first finding that
/// needs it.
pub fn format_replacements(checked: &Checked<'_>) -> Result<String> {
    let fixes = Fixes::new(checked.outcome, &checked.session.program);
    let annotations = checked.annotations();
    let (mut seen_ids, mut findings, mut owners) = (HashSet::new(), Vec::new(), HashMap::new());
    for (index, annotation) in annotations.iter().enumerate() {
        let Some(rewrites) = annotation.create_fix(&fixes, &mut seen_ids) else { continue };
        if rewrites.iter().any(has_empty_argument) {
            let SourceLocation { path, line, .. } = &annotation.place;
            crate::report::note(&format!(
                "the report omits the fix at {path}:{line}, since clang-apply-replacements would remove an empty macro argument beside it; use `cudaxform apply`"
            ));
            continue;
        }
        findings.extend(annotation.finding);
        for rewrite in rewrites {
            for edit in rewrite.edits {
                owners.entry((rewrite.path.clone(), edit.range.start)).or_insert(index);
            }
        }
    }
    let diagnostics = annotations.iter().map(|annotation| Diagnostic {
        diagnostic_name: annotation.rule,
        diagnostic_message: DiagnosticMessage {
            message: annotation.message.clone(),
            file_path: &annotation.place.path,
            file_offset: annotation.place.offset,
            replacements: Vec::new(),
        },
        level: match annotation.severity {
            Severity::Note => "Remark",
            Severity::Warning => "Warning",
            Severity::Error => "Error",
        },
        build_directory: checked.root,
    });
    let rewrites = fixes.create_rewrites(findings);
    let mut diagnostics: Vec<_> = diagnostics.collect();
    for rewrite in &rewrites {
        for edit in &rewrite.edits {
            let owner = owners[&(rewrite.path.clone(), edit.range.start)];
            diagnostics[owner].diagnostic_message.replacements.push(Replacement {
                file_path: &rewrite.path,
                offset: edit.range.start,
                length: edit.range.len(),
                replacement_text: String::from_utf8_lossy(&edit.text).into_owned(),
            });
        }
    }
    let document = TranslationUnitDiagnostics { main_source_file: "", diagnostics };
    // JSON is YAML too, and its strings keep the line breaks and indentation of C++ exactly.
    Ok(format!("---\n{}\n...\n", serde_json::to_string_pretty(&document).into_diagnostic()?))
}
