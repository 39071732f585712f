//! Nothing is dropped in silence: each word that matters is explained by a fact, or is an obstacle.

mod branches;
mod imports;
mod lookup;
mod patterns;
mod reads;
mod scan;
mod scopes;
mod words;

pub use branches::{create_branch_obstacle, get_branch_remedy};
pub use lookup::{check_lookups, check_symbol_strings};
pub use reads::{FactRead, check_reads};
pub use scan::is_dead;

use crate::change::{Change, RefusalReason, Region, Watch};
use crate::outcome::ParseRequests;
use crate::rules::{On, Rule};
use crate::run::Run;
use cudaxform_facts::{Entity, FileId, ParseId, Position, Program, SymbolFlag, SymbolKind};
use rustc_hash::{FxHashMap, FxHashSet};
use scan::{Cause, UnresolvedToken};
use scopes::Scopes;
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;
use words::{CHEVRONS, SoughtWords};

/// Adds obstacles to changes. Returns those that are in the way of a rule and of no one match.
pub fn audit<'p>(
    run: &Run<'p>,
    changes: &mut [Change<'p>],
    gaps: &mut ParseRequests,
) -> Vec<(usize, RefusalReason)> {
    let rules = &run.rules.rules;
    let watches = || changes.iter().flat_map(|change| &change.watches);
    let mut sought = SoughtWords::default();
    sought.literals.extend(watches().map(|watch| watch.name.as_str()));
    let kernels_change =
        watches().any(|watch| matches!(watch.region, Region::Of(entity) if entity.is_kernel()));
    sought.literals.extend(kernels_change.then_some(CHEVRONS));
    rules.iter().for_each(|rule| sought.add_rule(rule));
    let unresolved_tokens = scan::find_unresolved_tokens(run, &sought);
    gaps.unexplained_files.extend(unresolved_tokens.iter().map(|unresolved| unresolved.at.file));
    let mut by_word = FxHashMap::<&str, Vec<&UnresolvedToken>>::default();
    unresolved_tokens
        .iter()
        .for_each(|unresolved| by_word.entry(&unresolved.word).or_default().push(unresolved));
    let missing = unread_text(run.program);
    let mut listed = FxHashSet::default();
    for change in changes.iter_mut() {
        for watch in std::mem::take(&mut change.watches) {
            let has_default = change.defaulted_names.contains(&watch.name.as_str());
            let found = by_word
                .get(watch.name.as_str())
                .into_iter()
                .flatten()
                .filter(|unresolved| !(has_default && unresolved.cause == Cause::Dependent))
                .filter(|unresolved| watch.covers(run.program, unresolved));
            for unresolved in found {
                gaps.unexplained.push(unresolved.at);
                change.refuse(unresolved.obstacle(run));
            }
            let Region::Of(entity) = watch.region else { continue };
            // One place is enough for a header that many files lack.
            let mut messages = FxHashSet::default();
            missing
                .iter()
                .filter(|header| header.could_use(entity) && messages.insert(header.message))
                .for_each(|header| change.refuse(header.obstacle()));
            if listed.insert(entity) {
                gaps.names.push((
                    watch.name,
                    entity.declarations().map(|node| node.position().file).collect(),
                ));
            }
        }
    }
    // Another definition of a macro may launch the kernel that this one only names.
    let in_macros = by_word.get(CHEVRONS).into_iter().flatten().filter(|unresolved| {
        run.program.source(unresolved.at.file).definition_at(unresolved.at.offset).is_some()
    });
    gaps.unexplained.extend(in_macros.map(|unresolved| unresolved.at));
    gaps.names.extend(sought_tokens(run, changes));
    let mut unseen = Vec::new();
    for (index, rule) in rules.iter().enumerate() {
        let imported = imports::find_imported_launch(run, rule);
        unseen.extend(imported.map(|obstacle| (index, obstacle)));
        let mut own_words = SoughtWords::default();
        if !by_word.is_empty() {
            own_words.add_rule(rule);
        }
        let requested = by_word
            .iter()
            .filter(|(word, _)| own_words.contains(word))
            .flat_map(|(_, unresolved_tokens)| unresolved_tokens);
        let scopes = LazyCell::new(|| Some(Scopes::new(run.program, rule.scopes.as_ref()?)));
        let is_in_scope = |at: Position| {
            let source = run.program.source(at.file);
            let index = source.lexed().index_at(at.offset);
            // Arguments can find a function in any scope.
            rule.on != On::Reference || scopes.iter().all(|scopes| scopes.could_hold(source, index))
        };
        let skipped = patterns::find_skipped_code(run, rule);
        for unresolved in requested.copied().chain(&skipped).filter(|unresolved| {
            run.files.admit(rule, unresolved.at.file)
                && !run.files.ignores(rule, unresolved.at)
                && rule.could_match(run.program, unresolved)
                && is_in_scope(unresolved.at)
        }) {
            gaps.unexplained.push(unresolved.at);
            // The name of a type does not show that one of its values would match.
            if rule.edits()
                && rule.on != On::Value
                && (rule.on.is_syntax() || matches!(rule.on, On::Launch | On::Call | On::Reference))
            {
                unseen.push((index, unresolved.obstacle(run)));
            }
        }
    }
    unseen
}

/// The words that rules on tokens change, each with the files in which those have a match. Other
/// files that are compiled with these must follow.
fn sought_tokens(run: &Run<'_>, changes: &[Change<'_>]) -> Vec<(String, Vec<FileId>)> {
    let changes_tokens = |rule: &Rule| rule.on == On::Token && rule.edits();
    let matches = changes.iter().filter(|change| changes_tokens(&run.rules.rules[change.rule]));
    let files: BTreeSet<_> = matches.map(|change| change.node.position().file).collect();
    let rules = run.rules.rules.iter().filter(|rule| changes_tokens(rule));
    let words = rules.flat_map(|rule| &rule.table_words);
    words.map(|word| (word.clone(), files.iter().copied().collect())).collect()
}

impl Rule {
    fn could_match(&self, program: &Program, unresolved: &UnresolvedToken) -> bool {
        let source = program.source(unresolved.at.file);
        let index = source.lexed().index_at(unresolved.at.offset);
        // A macro that the rule is told to use may have no use yet, and is not for it to change.
        let macro_name =
            source.definition_at(unresolved.at.offset).map(|each| source.macro_name(each));
        let parameters = &self.settings[0];
        let mut values =
            parameters.try_iter().into_iter().flatten().flat_map(|key| parameters.get_item(&key));
        if macro_name.is_some()
            && values.any(|value| value.as_str().map(str::as_bytes) == macro_name)
        {
            return false;
        }
        match (self.on, &self.name) {
            _ if self.has_pattern() => {
                let mut alternatives = self.pattern.alternatives.iter();
                let macro_name = macro_name.and_then(|name| str::from_utf8(name).ok());
                unresolved.cause != Cause::Dependent
                    && !macro_name.is_some_and(|name| self.pattern.introduces_callee(name))
                    && alternatives.any(|it| patterns::could_match_at(program, it, unresolved.at))
            }
            (On::Launch, Some(names)) => {
                let callee = String::from_utf8_lossy(source.word(index.wrapping_sub(1)));
                let is_kernel = program
                    .symbols_named(&callee)
                    .any(|symbol| symbol.kind() == SymbolKind::Function);
                !is_kernel || names.unqualified.is_empty() || names.unqualified.is_match(&*callee)
            }
            (On::Call, _) => {
                matches!(source.word(index + 1), b"(" | b"<")
                    && unresolved.cause != Cause::Dependent
            }
            (On::Reference, _) => {
                unresolved.cause != Cause::Dependent
                    && source.word(index.wrapping_sub(1)) != b"define"
            }
            (On::Token | On::Value, _) => unresolved.cause == Cause::Unread,
            _ => true,
        }
    }
}

impl<'p> Watch<'p> {
    fn covers(&self, program: &'p Program, unresolved: &UnresolvedToken) -> bool {
        let source = program.source(unresolved.at.file);
        let index = source.lexed().index_at(unresolved.at.offset);
        let start = index - usize::from(source.word(index.wrapping_sub(1)) == b"template");
        let is_member =
            match (source.word(start.wrapping_sub(2)), source.word(start.wrapping_sub(1))) {
                (_, b".") | (b"-", b">") => true,
                // Only a class can depend on a template's arguments.
                (b":", b":") | (_, b"::") => unresolved.cause == Cause::Dependent,
                _ => false,
            };
        let in_test = unresolved.cause == Cause::Tested;
        let parses = program.parses_of(unresolved.at.file);
        match &self.region {
            Region::Within(file, range) => {
                *file == unresolved.at.file
                    && range.contains(&unresolved.at.offset)
                    && !is_member
                    && !in_test
            }
            Region::With(file) => {
                program.parses_of(*file).iter().any(|parse| parses.contains(parse))
            }
            Region::Of(entity) if in_test || (is_member && !entity.any(SymbolFlag::Member)) => {
                false
            }
            Region::Of(entity) => {
                let declared_here =
                    |entity: Entity<'p>| entity.parses().iter().any(|parse| parses.contains(parse));
                let mut namesakes =
                    program.symbols_named(&self.name).filter(|other| !other.is(SymbolFlag::Local));
                declared_here(*entity)
                    || (parses.iter().any(|&parse| entity.may_link_with(parse))
                        && !namesakes.any(|other| declared_here(other.entity())))
            }
        }
    }
}

impl UnresolvedToken {
    fn obstacle(&self, run: &Run<'_>) -> RefusalReason {
        let (program, word) = (run.program, &self.word);
        let source = program.source(self.at.file);
        let parses = || program.parses_of(self.at.file).iter().map(|&parse| &program.parses[parse]);
        let built = parses().filter(|parse| !parse.speculative);
        let is_skipped = |range: &Range<usize>| range.contains(&self.at.offset);
        let skipped = built
            .clone()
            .map(|parse| {
                parse
                    .skipped
                    .iter()
                    .find(|(file, range)| *file == self.at.file && is_skipped(range))
            })
            .collect::<Option<Vec<_>>>();
        // An error that the build has as well is not what kept a branch from being read.
        let in_branch = skipped.as_ref().is_some_and(|skipped| !skipped.is_empty());
        let is_cause = |error: &&(Position, String)| {
            error.0.file == self.at.file
                && !(in_branch
                    && built.clone().any(|parse| !parse.failed && parse.errors.contains(error)))
        };
        let readers = parses().filter(|parse| {
            !parse.skipped.iter().any(|(file, range)| *file == self.at.file && is_skipped(range))
        });
        let errors = readers.clone().flat_map(|parse| &parse.errors);
        let is_missing = |at| readers.clone().any(|parse| parse.missing_headers.contains(at));
        let absent = errors.clone().find(|(at, _)| in_branch && is_missing(at));
        let errors = errors.filter(is_cause);
        let line = |offset| source.line_column(offset).0;
        let nearest = errors.min_by_key(|(at, _)| line(at.offset).abs_diff(line(self.at.offset)));
        let error = nearest.map_or(String::new(), |(at, message)| {
            format!(" (line {}: {message})", line(at.offset))
        });
        // The other errors follow from a header that is not there.
        let error = absent.map_or(error, |(_, message)| format!(" ({message})"));
        let (reason, remedy) = match (skipped.as_deref(), self.cause) {
            _ if parses().any(|parse| parse.failed) => (
                format!("`{word}` is in a file that could not be read{error}"),
                "correct the file or its compile command".to_owned(),
            ),
            (Some([]), _) => (
                format!(
                    "`{word}` is in a file that no command builds, and that did not parse{error}"
                ),
                "add the file to the compile commands, or to `exclude`".to_owned(),
            ),
            (Some([_, ..]), _) => {
                let reason = format!(
                    "`{word}` is in a branch that the build leaves out, and that could not be read{error}"
                );
                (reason, get_branch_remedy(program, self.at))
            }
            (_, Cause::Dependent) if is_in_concept(source, self.at.offset) => (
                format!("`{word}` is required by a concept, which may apply to other types too"),
                "change this by hand".to_owned(),
            ),
            (_, Cause::Dependent) => (
                format!(
                    "`{word}` here depends on the arguments of a template that nothing instantiates"
                ),
                "instantiate the template, or change this by hand".to_owned(),
            ),
            (_, Cause::Unread | Cause::Tested)
                if source.definition_at(self.at.offset).is_some() =>
            {
                (
                    format!("`{word}` is in a macro that nothing expands"),
                    "use or delete the macro, or change it by hand".to_owned(),
                )
            }
            (_, Cause::Unread | Cause::Tested) => (
                format!("`{word}` is in a macro argument that this build drops"),
                "add a compile command under which the macro uses it".to_owned(),
            ),
            (_, Cause::Unparsed) => (
                format!("`{word}` is in code that clang could not make sense of{error}"),
                "correct the code, or its compile command".to_owned(),
            ),
        };
        RefusalReason { at: self.at, reason, remedy }
    }
}

fn is_in_concept(source: &cudaxform_facts::Source, offset: usize) -> bool {
    let words = (0..source.lexed().index_at(offset)).rev().map(|index| source.word(index));
    words.take_while(|word| *word != b"template").any(|word| word == b"concept")
}

/// A header that was not found, or a file on which clang failed: text that nothing has seen.
struct Unread<'p> {
    parse: ParseId,
    at: Position,
    message: &'p str,
}

fn unread_text(program: &Program) -> Vec<Unread<'_>> {
    let built = ParseId::iter_all().zip(&program.parses).filter(|(_, parse)| !parse.speculative);
    let errors = built.flat_map(|(index, parse)| {
        let fatal = parse.errors.iter().filter(|(at, _)| {
            parse.failed || (parse.missing_headers.contains(at) && !program.source(at.file).system)
        });
        fatal.map(move |(at, message)| Unread { parse: index, at: *at, message })
    });
    errors.collect()
}

impl Unread<'_> {
    fn could_use(&self, entity: Entity<'_>) -> bool {
        let program = entity.program;
        let failed = program.parses[self.parse].failed;
        let mut paths =
            entity.declarations().map(|node| &program.source(node.position().file).path);
        // A header in quotes is probably the project's own, yet to be generated.
        let is_own =
            failed || program.source(self.at.file).bytes.get(self.at.offset) != Some(&b'<');
        let may_include = |path: &camino::Utf8PathBuf| match failed {
            true => program.parses[self.parse].unread_headers.contains(path),
            // The header that was not found may be the very one that declares it.
            false => {
                let source = program.source(self.at.file);
                let line = source.bytes.get(source.line_at(self.at.offset)).unwrap_or_default();
                let mut parts = line.split(|byte| b"\"</>".contains(byte));
                path.file_name().is_some_and(|name| parts.any(|part| part == name.as_bytes()))
            }
        };
        entity.parses().contains(&self.parse)
            || (is_own && entity.may_link_with(self.parse))
            || paths.any(may_include)
    }

    /// The same for every name, so that it is reported once.
    fn obstacle(&self) -> RefusalReason {
        let remedy = "correct the file or its compile command; a header that the build generates must exist first";
        RefusalReason::new(
            self.at,
            format!("{}, and what was not read could use a name that changes", self.message),
            remedy,
        )
    }
}
