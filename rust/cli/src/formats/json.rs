//! `--format json`, which docs/command.md describes.

use super::{Checked, relative};
use cudaxform_engine::SourceLocation;
use serde_json::{Value, json};

/// Raised when a key goes or changes its meaning.
const VERSION: u32 = 1;

pub fn json(checked: &Checked<'_>) -> String {
    let Checked { session, outcome, root, .. } = checked;
    let place = |place: &SourceLocation| {
        json!({
            "file": relative(&place.path, root),
            "line": place.line,
            "column": place.column,
            "offset": place.offset,
        })
    };
    let findings = outcome.findings.iter().map(|finding| {
        json!({
            "rule": finding.rule,
            "severity": finding.severity,
            "message": finding.message,
            "place": place(&finding.place),
            "fixable": finding.changed,
        })
    });
    let refusals = outcome.refusals.iter().map(|refusal| {
        json!({
            "rule": refusal.rule,
            "reason": refusal.reason,
            "remedy": refusal.remedy,
            "place": place(&refusal.place),
            "match": place(&refusal.matched),
        })
    });
    let not_parsed = session.errors().into_iter().map(|(file, (at, message))| {
        json!({ "file": relative(file, root), "message": message, "place": place(&at) })
    });
    let unmatched = outcome.unmatched.iter().map(|each| {
        let mut entry = json!({ "rule": each.rule, "key": each.key });
        each.detail.iter().for_each(|detail| entry["message"] = detail.as_str().into());
        entry
    });
    let report = json!({
        "version": VERSION,
        "root": root,
        "findings": Value::from_iter(findings),
        "refusals": Value::from_iter(refusals),
        "not_parsed": Value::from_iter(not_parsed),
        "unmatched": Value::from_iter(unmatched),
    });
    format!("{report:#}\n")
}
