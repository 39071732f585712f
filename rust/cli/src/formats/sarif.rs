//! `--format sarif`: a SARIF 2.1.0 log.

use super::{Annotation, Checked, NOT_PARSED};
use crate::report::unmatched_message;
use camino::Utf8Path;
use cudaxform_engine::{Fixes, Rewrite, Severity, SourceLocation};
use cudaxform_facts::Position;
use cudaxform_lsp::encode_path;
use serde_json::{Value, json};
use std::collections::HashSet;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn sarif(checked: &Checked<'_>) -> String {
    let repository = checked.repository();
    let own = checked.rules.rules.iter().map(|each| rule(&each.id, &each.about, each.severity));
    let not_parsed = rule(NOT_PARSED, "A file could not be read in full.", Severity::Error);
    let unmatched = checked.outcome.unmatched.iter().map(|each| {
        json!({
            "level": "warning",
            "message": message(&unmatched_message(each)),
            "associatedRule": { "id": each.rule },
        })
    });
    let (fixes, mut seen_ids) =
        (Fixes::new(checked.outcome, &checked.session.program), HashSet::new());
    let results = checked.annotations().into_iter().map(|each| {
        let fix = each.create_fix(&fixes, &mut seen_ids);
        let description = message(&format!("Apply {}", each.rule));
        let mut result = result(checked, &repository, each);
        if let Some(rewrites) = fix {
            let changes = rewrites.iter().map(|each| create_artifact_change(checked, &repository, each));
            result["fixes"] = json!([{ "description": description, "artifactChanges": Value::from_iter(changes) }]);
        }
        result
    });
    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "cudaxform",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(own.chain([not_parsed])),
            }},
            "invocations": [{
                "executionSuccessful": true,
                "toolConfigurationNotifications": Value::from_iter(unmatched),
            }],
            "originalUriBaseIds": {
                "SRCROOT": { "uri": format!("file://{}/", encode_path(&repository).trim_end_matches('/')) },
            },
            "columnKind": "utf16CodeUnits",
            "newlineSequences": ["\r\n", "\r", "\n"],
            "results": Value::from_iter(results),
        }],
    });
    format!("{log:#}\n")
}

fn rule(id: &str, about: &str, severity: Severity) -> Value {
    let about = Some(about.trim()).filter(|about| !about.is_empty()).unwrap_or(id);
    json!({
        "id": id,
        "shortDescription": message(about.lines().next().unwrap_or(id)),
        "fullDescription": message(about),
        "help": message(about),
        "defaultConfiguration": { "level": severity },
    })
}

fn result(checked: &Checked<'_>, repository: &Utf8Path, annotation: Annotation<'_>) -> Value {
    let Annotation { place, rule, severity, message: text, matched, .. } = annotation;
    let mut result = json!({
        "ruleId": rule,
        "level": severity,
        "message": message(if text.is_empty() { rule } else { &text }),
        "locations": [{ "physicalLocation": location(checked, repository, &place) }],
    });
    if let Some(matched) = matched.filter(|matched| **matched != place) {
        result["relatedLocations"] = json!([{
            "physicalLocation": location(checked, repository, matched),
            "message": message("the rule matched here"),
        }]);
    }
    result
}

fn create_artifact_change(
    checked: &Checked<'_>,
    repository: &Utf8Path,
    rewrite: &Rewrite,
) -> Value {
    let program = &checked.session.program;
    let file = program.file(&rewrite.path).unwrap_or_default();
    let replacements = rewrite.edits.iter().map(|edit| {
        let [start, end] = [edit.range.start, edit.range.end]
            .map(|offset| SourceLocation::new(program, Position { file, offset }));
        json!({
            "deletedRegion": {
                "startLine": start.line,
                "startColumn": get_column(checked, &start),
                "endLine": end.line,
                "endColumn": get_column(checked, &end),
            },
            "insertedContent": { "text": String::from_utf8_lossy(&edit.text) },
        })
    });
    json!({
        "artifactLocation": locate_artifact(repository, &rewrite.path),
        "replacements": Value::from_iter(replacements),
    })
}

fn location(checked: &Checked<'_>, repository: &Utf8Path, place: &SourceLocation) -> Value {
    json!({
        "artifactLocation": locate_artifact(repository, &place.path),
        "region": { "startLine": place.line, "startColumn": get_column(checked, place) },
    })
}

fn locate_artifact(repository: &Utf8Path, path: &Utf8Path) -> Value {
    match path.strip_prefix(repository) {
        Ok(relative) => json!({ "uri": encode_path(relative), "uriBaseId": "SRCROOT" }),
        Err(_) => json!({ "uri": format!("file://{}", encode_path(path)) }),
    }
}

fn get_column(checked: &Checked<'_>, place: &SourceLocation) -> usize {
    checked.line_before(place).map_or(place.column, |text| text.encode_utf16().count() + 1)
}

/// In SARIF `{0}` is a placeholder and `[a](0)` a link, and C++ is full of both.
fn message(text: &str) -> Value {
    let mut text = text.replace('{', "{{").replace('}', "}}");
    if text.contains("](") {
        text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    }
    json!({ "text": text })
}
