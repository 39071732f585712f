//! What a run of the rules comes to.

use crate::Severity;
use crate::difference::Difference;
use crate::source_map::SourceMap;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_facts::{FileId, ParseId, Position, Program};
use serde::{Deserialize, Serialize};
use similar::DiffOp;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceLocation {
    /// Absolute.
    pub path: Utf8PathBuf,
    pub offset: usize,
    pub line: usize,
    /// Counted in bytes from 1.
    pub column: usize,
}

impl SourceLocation {
    pub fn new(program: &Program, at: Position) -> SourceLocation {
        let source = program.source(at.file);
        let (line, column) = source.line_column(at.offset);
        SourceLocation { path: source.path.clone(), offset: at.offset, line, column }
    }
}

/// A match whose effect is not there yet, or one of a rule that only reports.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub place: SourceLocation,
    pub rule: String,
    pub message: String,
    pub severity: Severity,
    /// Its change is among the rewrites.
    pub changed: bool,
}

/// One obstacle to a change that is therefore not made.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Refusal {
    /// Where the obstacle is.
    pub place: SourceLocation,
    pub rule: String,
    pub reason: String,
    /// What would remove the obstacle.
    pub remedy: String,
    /// Where the match is.
    pub matched: SourceLocation,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: Vec<u8>,
}

/// All edits of one file: in order, and no two touch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    pub path: Utf8PathBuf,
    pub original: Arc<[u8]>,
    pub edits: Vec<Edit>,
}

impl Rewrite {
    pub fn result(&self) -> Vec<u8> {
        let mut result = Vec::with_capacity(self.original.len());
        let mut done = 0;
        for edit in &self.edits {
            result.extend(&self.original[done..edit.range.start]);
            result.extend(&edit.text);
            done = edit.range.end;
        }
        result.extend(&self.original[done..]);
        result
    }
}

/// A patch that `git apply` takes in the directory that `name` is relative to.
pub fn patch(name: &Utf8Path, original: &[u8], result: &[u8]) -> Vec<u8> {
    // Git ends lines at line feeds alone.
    let lines = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n').collect::<Vec<_>>();
    let (old, new) = (lines(original), lines(result));
    let label = |side: &str| match format!("{side}/{name}") {
        label if label.contains(['"', '\\', '\n', '\t']) => format!("{label:?}"),
        label if label.contains(' ') => label + "\t",
        label => label,
    };
    // No rule matches in an empty file, so an empty original is a file to create.
    let old_label = if original.is_empty() { "/dev/null".to_owned() } else { label("a") };
    let mut patch = format!("--- {old_label}\n+++ {}\n", label("b")).into_bytes();
    for hunk in similar::group_diff_ops(differences(&old, &new), 3) {
        patch.extend(format!("{}\n", similar::udiff::UnifiedHunkHeader::new(&hunk)).bytes());
        for change in hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
            patch.extend(change.tag().to_string().bytes());
            patch.extend(change.value());
            if !change.value().ends_with(b"\n") {
                patch.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
    patch
}

/// Found as git finds them; `similar` alone takes quadratic time where most lines change.
fn differences(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    let mut input = imara_diff::InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let mut operations = Vec::new();
    let (mut old_index, mut new_index) = (0, 0);
    for hunk in imara_diff::Diff::compute(imara_diff::Algorithm::Myers, &input).hunks() {
        let (old_len, new_len) = (hunk.before.len(), hunk.after.len());
        let len = hunk.before.start as usize - old_index;
        operations.extend((len > 0).then_some(DiffOp::Equal { old_index, new_index, len }));
        (old_index, new_index) = (old_index + len, new_index + len);
        operations.push(DiffOp::Replace { old_index, old_len, new_index, new_len });
        (old_index, new_index) = (old_index + old_len, new_index + new_len);
    }
    let len = old.len() - old_index;
    operations.extend((len > 0).then_some(DiffOp::Equal { old_index, new_index, len }));
    operations
}

/// A `name`, `files` or `pattern` that matches nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unmatched {
    pub rule: String,
    pub key: &'static str,
    /// For a pattern, which name is not declared.
    pub detail: Option<String>,
}

/// What more parses could show.
#[derive(Debug, Default)]
pub struct ParseRequests {
    /// Words that matter to the rules and that no fact explains.
    pub unexplained: Vec<Position>,
    /// The files with such a word, also where it is no obstacle as far as the parses tell.
    pub unexplained_files: std::collections::BTreeSet<FileId>,
    /// The names whose meaning changes, each with the files that declare it.
    pub names: Vec<(String, Vec<FileId>)>,
    /// The parses in which a library's function might use something that changes.
    pub libraries: Vec<ParseId>,
    /// If files are selected: the same for all that rules with edits match, changed or not.
    pub subjects: Vec<(String, Vec<FileId>)>,
    /// The outcome may depend on files that neither spell those names nor read an edited file.
    pub is_far_reaching: bool,
}

/// The match that a change is for, and the index of the change that represents its atomic group.
#[derive(Debug)]
pub(crate) struct ChangeOrigin {
    pub rule: String,
    pub position: Position,
    pub group: usize,
    /// It is part of a port or of a change of types, which may not compile in parts.
    pub is_coupled: bool,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub findings: Vec<Finding>,
    pub refusals: Vec<Refusal>,
    /// The changes that are whole.
    pub rewrites: Vec<Rewrite>,
    pub source_map: SourceMap,
    /// By change, what it intends to make different.
    pub(crate) differences: Vec<Vec<Difference>>,
    /// By change.
    pub(crate) change_origins: Vec<ChangeOrigin>,
    pub unmatched: Vec<Unmatched>,
    pub gaps: ParseRequests,
}
