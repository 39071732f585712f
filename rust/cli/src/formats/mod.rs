//! What `check` tells a program.

mod export_fixes;
mod github;
mod json;
mod sarif;

use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_driver::{Session, default_root};
use cudaxform_engine::{Finding, FixId, Fixes, Outcome, Rewrite, Rules, Severity, SourceLocation};
use std::collections::HashSet;

pub use export_fixes::format_replacements;
pub use github::github;
pub use json::json;
pub use sarif::sarif;

/// No rule can have this id.
const NOT_PARSED: &str = "cudaxform:not-parsed";

/// All that a check came to.
pub struct Checked<'a> {
    pub session: &'a Session<'a>,
    pub outcome: &'a Outcome,
    pub rules: &'a Rules,
    pub root: &'a Utf8Path,
}

/// A finding, a refusal or a parse error, for formats that have one list of them all.
struct Annotation<'a> {
    place: SourceLocation,
    rule: &'a str,
    severity: Severity,
    message: String,
    /// For a refusal, the match that it is in the way of.
    matched: Option<&'a SourceLocation>,
    finding: Option<&'a Finding>,
}

impl Annotation<'_> {
    /// None if there is no fix, if it is among `seen_ids`, or if a report cannot express it: one
    /// holds only UTF-8, and creates no file.
    fn create_fix(&self, fixes: &Fixes<'_>, seen_ids: &mut HashSet<FixId>) -> Option<Vec<Rewrite>> {
        let id = fixes.get_id(self.finding?)?;
        let rewrites = seen_ids.insert(id).then(|| fixes.create_rewrites(self.finding))?;
        let is_expressible = |rewrite: &Rewrite| {
            rewrite.path.exists()
                && rewrite.edits.iter().all(|edit| str::from_utf8(&edit.text).is_ok())
        };
        if !rewrites.iter().all(is_expressible) {
            let SourceLocation { path, line, .. } = &self.place;
            crate::report::note(&format!(
                "the report omits the fix at {path}:{line}, which copies text that is not UTF-8 or creates a file; use `cudaxform apply`"
            ));
            return None;
        }
        Some(rewrites)
    }
}

impl Checked<'_> {
    /// Code hosts name files from the top of the repository, whatever the root is.
    fn repository(&self) -> Utf8PathBuf {
        default_root(self.root)
    }

    /// The gravest kinds come first, since hosts show only so many.
    fn annotations(&self) -> Vec<Annotation<'_>> {
        let unparsed = self.session.errors().into_iter().map(|(file, (place, why))| Annotation {
            place,
            rule: NOT_PARSED,
            severity: Severity::Error,
            message: format!("{} was not parsed: {why}", relative(file, self.root)),
            matched: None,
            finding: None,
        });
        let refusals = self.outcome.refusals.iter().map(|refusal| Annotation {
            place: refusal.place.clone(),
            rule: &refusal.rule,
            severity: Severity::Error,
            message: format!("refused: {}; {}", refusal.reason, refusal.remedy),
            matched: Some(&refusal.matched),
            finding: None,
        });
        let findings = self.outcome.findings.iter().map(|finding| Annotation {
            place: finding.place.clone(),
            rule: &finding.rule,
            severity: finding.severity,
            message: finding.message.clone(),
            finding: Some(finding),
            matched: None,
        });
        unparsed.chain(refusals).chain(findings).collect()
    }

    /// The text of a place's line before it; None in a system header, whose text is not kept.
    fn line_before(&self, place: &SourceLocation) -> Option<String> {
        let program = &self.session.program;
        let source = program.source(program.file(&place.path)?);
        let bytes =
            source.bytes.get((place.offset + 1).checked_sub(place.column)?..place.offset)?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }
}

fn relative<'a>(path: &'a Utf8Path, directory: &Utf8Path) -> &'a Utf8Path {
    path.strip_prefix(directory).unwrap_or(path)
}
