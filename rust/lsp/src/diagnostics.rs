//! Findings, refusals and the errors of rule files, as the editor's diagnostics.

use crate::documents::Documents;
use crate::positions::PositionMap;
use crate::workspace::{Snapshot, Workspace};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_driver::{Project, load_rules_from};
use cudaxform_engine::{Refusal, Rules, Settings, Severity, SourceLocation, Unmatched};
use gen_lsp_types::{
    Code, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location, Range,
};
use miette::{Report, Result};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The `data` of a diagnostic that has a fix.
#[derive(Clone, Serialize, Deserialize)]
pub struct FindingId {
    pub rule: String,
    pub offset: usize,
}

#[derive(Default)]
pub struct Analysis {
    /// By real path.
    pub diagnostics: BTreeMap<Utf8PathBuf, Vec<Diagnostic>>,
    /// Why the analysis failed, if that has no location.
    pub error: Option<String>,
    position_maps: HashMap<Utf8PathBuf, PositionMap>,
}

/// The message of `error`, its causes and its help.
pub fn format_error(error: &Report) -> String {
    let causes = error.chain().map(ToString::to_string).collect::<Vec<_>>().join(": ");
    error.help().map_or(causes.clone(), |help| format!("{causes}; {help}"))
}

fn create_diagnostic(range: Range, severity: DiagnosticSeverity, message: String) -> Diagnostic {
    Diagnostic {
        range,
        severity: Some(severity),
        code: None,
        code_description: None,
        source: Some("cudaxform".to_owned()),
        message: message.into(),
        tags: None,
        related_information: None,
        data: None,
    }
}

impl Analysis {
    pub fn from_error(error: &Report) -> Analysis {
        Analysis { error: Some(format_error(error)), ..Analysis::default() }
    }

    /// Runs the rules on the open sources.
    pub fn run(workspace: &mut Workspace<'_>) -> Analysis {
        let mut analysis = Analysis::default();
        if let Err(error) = analysis.check_workspace(workspace)
            && !analysis.add_rule_error(&error, &workspace.documents)
        {
            analysis.error = Some(format_error(&error));
        }
        analysis
    }

    fn check_workspace(&mut self, workspace: &mut Workspace<'_>) -> Result<()> {
        let snapshot = workspace.take_snapshot()?;
        let rules = workspace.load_rules(&snapshot);
        let loaded = rules.as_ref().map_or(&[][..], |rules| &rules.files);
        self.check_rule_files(&snapshot, loaded, &workspace.documents);
        let files = workspace.list_open_sources()?;
        let rules = rules?;
        if files.is_empty() {
            return Ok(());
        }
        workspace.with_project(&snapshot, files, |project, documents| {
            self.check_sources(project, &rules, documents)
        })
    }

    /// Loads each open rule file that is not among the `loaded` ones.
    fn check_rule_files(
        &mut self,
        snapshot: &Snapshot,
        loaded: &[Utf8PathBuf],
        documents: &Documents,
    ) {
        for (path, text) in documents.list_files() {
            let is_rule_file = path.extension() == Some("toml")
                && text.split(|&byte| byte == b'\n').any(|line| line.trim_ascii() == b"[[rule]]");
            if is_rule_file
                && !loaded.contains(path)
                && let Err(error) =
                    load_rules_from(&snapshot.overlay.create_disk(), path, &Settings::new())
            {
                self.add_rule_error(&error.into(), documents);
            }
        }
    }

    /// Returns whether `error` has a location in a file.
    fn add_rule_error(&mut self, error: &Report, documents: &Documents) -> bool {
        let locate = || {
            let label = error.labels()?.next()?;
            let excerpt = error.source_code()?.read_span(label.inner(), 0, 0).ok()?;
            let path = Utf8Path::new(excerpt.name()?).canonicalize_utf8().ok()?;
            Some((path, label.offset()..label.offset() + label.len()))
        };
        let Some((path, bytes)) = locate() else { return false };
        let range = self.get_position_map(&path, documents).get_range(bytes);
        let diagnostic = create_diagnostic(range, DiagnosticSeverity::Error, format_error(error));
        let known = self.diagnostics.entry(path).or_default();
        if !known.contains(&diagnostic) {
            known.push(diagnostic);
        }
        true
    }

    fn check_sources(
        &mut self,
        project: &Project,
        rules: &Rules,
        documents: &Documents,
    ) -> Result<()> {
        let (session, outcome) = project.run_rules(rules)?;
        for finding in &outcome.findings {
            let severity = match finding.severity {
                Severity::Note => DiagnosticSeverity::Information,
                Severity::Warning => DiagnosticSeverity::Warning,
                Severity::Error => DiagnosticSeverity::Error,
            };
            let id = FindingId { rule: finding.rule.clone(), offset: finding.place.offset };
            let diagnostic = self.add(&finding.place, severity, finding.message.clone(), documents);
            diagnostic.code = Some(Code::String(finding.rule.clone()));
            diagnostic.data = serde_json::to_value(id).ok().filter(|_| finding.changed);
        }
        let mut refusals_by_match = BTreeMap::<_, Vec<_>>::new();
        for refusal in &outcome.refusals {
            refusals_by_match.entry((&refusal.matched, &refusal.rule)).or_default().push(refusal);
        }
        refusals_by_match.values().for_each(|refusals| self.add_refusals(refusals, documents));
        let is_open = |path: &Utf8Path| project.scope.is_selected(path);
        let errors = session.errors().into_iter();
        let errors =
            errors.filter(|(file, (location, _))| is_open(file) || is_open(&location.path));
        let errors: BTreeSet<_> = errors.map(|(_, error)| error).collect();
        for (location, message) in errors {
            let message = format!("not parsed, so findings may be missing: {message}");
            self.add(&location, DiagnosticSeverity::Information, message, documents);
        }
        outcome.unmatched.iter().for_each(|each| self.add_unmatched(each, rules, documents));
        Ok(())
    }

    /// One diagnostic at the match that all `refusals` share, related to the location of each.
    fn add_refusals(&mut self, refusals: &[&Refusal], documents: &Documents) {
        let related = refusals.iter().map(|Refusal { place, reason, .. }| {
            let range = self.get_position_map(&place.path, documents).get_token_range(place.offset);
            let location = Location { uri: documents.identify_file(&place.path).0, range };
            DiagnosticRelatedInformation { location, message: reason.clone() }
        });
        let related = related.collect();
        let Refusal { matched, rule, reason, remedy, .. } = refusals[0];
        let message = format!("refused: {reason}; {remedy}");
        let diagnostic = self.add(matched, DiagnosticSeverity::Error, message, documents);
        diagnostic.code = Some(Code::String(rule.clone()));
        diagnostic.related_information = Some(related);
    }

    /// A warning at the rule's key that matches nothing.
    fn add_unmatched(&mut self, unmatched: &Unmatched, rules: &Rules, documents: &Documents) {
        let Unmatched { rule, key, detail } = unmatched;
        for path in &rules.files {
            let Some(bytes) = find_rule_key(&documents.read_text(path), rule, key) else {
                continue;
            };
            let range = self.get_position_map(path, documents).get_range(bytes);
            let default = || format!("`{key}` matches nothing in this project");
            let message = detail.clone().unwrap_or_else(default);
            let diagnostic = create_diagnostic(range, DiagnosticSeverity::Warning, message);
            self.diagnostics.entry(path.clone()).or_default().push(diagnostic);
        }
    }

    fn add(
        &mut self,
        location: &SourceLocation,
        severity: DiagnosticSeverity,
        message: String,
        documents: &Documents,
    ) -> &mut Diagnostic {
        let range =
            self.get_position_map(&location.path, documents).get_token_range(location.offset);
        let diagnostics = self.diagnostics.entry(location.path.clone()).or_default();
        diagnostics.push_mut(create_diagnostic(range, severity, message))
    }

    fn get_position_map(&mut self, path: &Utf8Path, documents: &Documents) -> &PositionMap {
        let entry = self.position_maps.entry(path.to_owned());
        entry.or_insert_with(|| documents.create_position_map(path))
    }
}

/// The bytes of the value of `key` in the rule `id`.
fn find_rule_key(text: &[u8], id: &str, key: &str) -> Option<std::ops::Range<usize>> {
    let file = toml::de::DeTable::parse(str::from_utf8(text).ok()?).ok()?.into_inner();
    let mut rules = file.get("rule")?.get_ref().as_array()?.iter().map(|rule| rule.get_ref());
    let rule =
        rules.find(|rule| rule.get("id").and_then(|id| id.get_ref().as_str()) == Some(id))?;
    Some(rule.get(key)?.span())
}
