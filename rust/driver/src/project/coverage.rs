//! Refuses a rule if it could apply to a source that was not read.

use crate::{Project, Session};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_engine::{Outcome, Refusal, Rule, Rules, SourceLocation};

const OMITTED_REMEDY: &str = "write a complete database with `cudaxform record -- BUILD_COMMAND`; \
    if the file is not part of the build, list it in the rule file's `exclude` or in --exclude";
const UNREADABLE_REMEDY: &str =
    "make it readable, or list it in the rule file's `exclude` or in --exclude";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Every unread source could hide a finding.
    Check,
    /// A change to the programs of the database is complete without the sources of other programs.
    Change,
}

/// Adds to `outcome` a refusal for each CUDA source under the root that the database omits, and
/// for each directory that could hold one and cannot be read. Returns a warning about the sources
/// of other programs, if there are any.
pub fn refuse_unread_sources(
    project: &Project,
    rules: &Rules,
    session: &Session<'_>,
    outcome: &mut Outcome,
    purpose: Purpose,
) -> Option<String> {
    let scope = &project.scope;
    let is_relevant = |rule: &&Rule| purpose == Purpose::Check || rule.edits();
    let relevant_rules: Vec<_> = rules.rules.iter().filter(is_relevant).collect();
    // Without a database, the command line names the sources.
    let first_rule = relevant_rules.first().filter(|_| !scope.only_built)?;
    let listing = project.root_listing.get_listing(&scope.root);
    let mut files = [&listing.files[..], &project.operands.files].concat();
    files.retain(|file| file.starts_with(&scope.root) && !rules.excludes(file, &scope.root));
    files.sort();
    files.dedup();
    let may_match = |rule: &Rule, source: &_| rules.may_match(rule, &scope.root, source);
    let mut omitted = session.get_planner().find_omitted_sources(
        &files,
        &project.compilations,
        scope,
        &relevant_rules,
        may_match,
    );

    let other_programs: Vec<_> = omitted
        .extract_if(.., |source| source.is_in_other_program && purpose == Purpose::Change)
        .collect();
    let warning = other_programs.first().map(|first| {
        let path = first.path.strip_prefix(&scope.root).unwrap_or(&first.path);
        let others = match other_programs.len() - 1 {
            0 => String::new(),
            count => format!(" and {count} more CUDA sources"),
        };
        format!("warning: not read, since the database builds other programs only: {path}{others}")
    });
    for source in omitted {
        let reason = "the compilation database has no command for this file, so it was not read";
        outcome.refusals.push(create_refusal(&source.path, source.rule, reason, OMITTED_REMEDY));
    }
    for (path, cause) in &listing.unreadable {
        if scope.is_selected(path) && !rules.excludes_tree(path, &scope.root) {
            let reason = format!("this path could hold sources, and cannot be read: {cause}");
            outcome.refusals.push(create_refusal(path, first_rule, &reason, UNREADABLE_REMEDY));
        }
    }
    let is_generated = |path: &&Utf8PathBuf| {
        scope.build_directories.iter().any(|it| path.starts_with(it))
            && !rules.excludes(path, &scope.root)
    };
    for path in
        project.missing_files.iter().filter(is_generated).filter(|_| !outcome.gaps.names.is_empty())
    {
        let reason = "the build has not generated this source yet, and it could use what changes";
        outcome.refusals.push(create_refusal(path, first_rule, reason, "build the project first"));
    }
    warning
}

fn create_refusal(path: &Utf8Path, rule: &Rule, reason: &str, remedy: &str) -> Refusal {
    let place = SourceLocation { path: path.to_owned(), offset: 0, line: 1, column: 1 };
    let (rule, reason, remedy) = (rule.id.clone(), reason.to_owned(), remedy.to_owned());
    Refusal { matched: place.clone(), place, rule, reason, remedy }
}
