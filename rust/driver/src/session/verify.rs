//! Parses the rewritten text before any of it is used, and refuses the changes that fail the
//! engine's comparison with the original.

use super::round::Round;
use crate::plan::architectures::Architectures;
use crate::{Error, Job, Overlay, Port, Session};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::FatalWarnings;
use cudaxform_engine::verify::{NewError, Rejection, find_library_errors};
use cudaxform_engine::{Outcome, Rewrite, Rules, Scope};
use cudaxform_facts::{Kind, Parse, Position, Program, Symbol, SymbolFlag, SymbolKind, lex};
use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::sync::Arc;

/// After this many rounds that each refuse something, a fault refuses its whole unit.
const MAX_PRECISE_ROUNDS: usize = 4;

#[derive(Default)]
pub struct VerificationResult {
    /// Rules that would change their own output again. Not looked for in a build.
    pub non_idempotent_rules: BTreeSet<String>,
    /// Set if the rules name a `target`.
    pub port: Option<Port>,
}

/// The first error of a real compiler on the result.
pub struct CompilerError {
    /// The file that was compiled.
    pub source: Utf8PathBuf,
    /// The real path of a file, and a line of its result.
    pub location: Option<(Utf8PathBuf, usize)>,
    pub message: String,
}

/// Programs that a front end runs on each attempt at the result. `()` runs none.
pub trait ExternalTools {
    /// Lays out the text of `outcome` before it is parsed.
    fn format(&self, _program: &Program, _outcome: &mut Outcome) -> miette::Result<()> {
        Ok(())
    }

    /// Finds the errors that `rewrites`, which have passed all other checks, cause in `files`.
    fn compile(
        &self,
        _files: &[&Utf8Path],
        _rewrites: &[Rewrite],
    ) -> miette::Result<Vec<CompilerError>> {
        Ok(Vec::new())
    }
}

impl ExternalTools for () {}

/// The words of the pragmas in `parse` that turn a warning into an error, as options.
fn get_pragma_options(program: &Program, parse: &Parse) -> Vec<String> {
    let sources = parse.files.iter().map(|&file| program.source(file));
    let lines = sources.flat_map(|source| {
        let find = |text: &'static str| memchr::memmem::find_iter(&source.bytes, text);
        let offsets = find("diag_error").chain(find("diagnostic error"));
        offsets.map(|offset| String::from_utf8_lossy(&source.bytes[source.line_at(offset)]))
    });
    let options = lines.map(|line| line.replace("\"-W", " -Werror=").replace('"', " "));
    options
        .flat_map(|line| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
        .collect()
}

fn list_kinds_that_must_be_used(job: &Job, program: &Program, parse: &Parse) -> Vec<Kind> {
    let all = [
        job.compilation.fatal_warnings,
        FatalWarnings::from_words(&get_pragma_options(program, parse)),
    ];
    let unused_declaration = all.iter().any(|it| it.unused_declaration);
    let unused_parameter = all.iter().any(|it| it.unused_parameter);
    let kinds = [
        (Kind::Variable, unused_declaration),
        (Kind::Function, unused_declaration),
        (Kind::Param, unused_parameter),
    ];
    kinds.into_iter().filter_map(|(kind, is_fatal)| is_fatal.then_some(kind)).collect()
}

impl Session<'_> {
    /// Turns each change of `outcome` that fails verification into a refusal. If `is_partial`, the
    /// rewrites that remain are verified in turn; otherwise they must not be used after a refusal.
    pub fn verify(
        &mut self,
        outcome: &mut Outcome,
        (rules, scope): (&Rules, &Scope),
        is_partial: bool,
        tools: &dyn ExternalTools,
    ) -> miette::Result<VerificationResult> {
        let mut rejections = Vec::new();
        let header = rules.helper_header.as_ref().map(|header| &header.path);
        // A port is parsed and not compared with its original, so the overlay can hold the header.
        if rules.target.is_some()
            || !outcome.rewrites.iter().any(|rewrite| Some(&rewrite.path) == header)
        {
            return self.verify_rounds(outcome, (rules, scope), is_partial, tools, &mut rejections);
        }
        // The header is not on disk yet, so its new text is verified in place of each `#include`.
        let expanded = Scope { expands_helper_header: true, ..scope.clone() };
        self.rerun_rules(outcome, (rules, &expanded), &rejections);
        let verdict =
            self.verify_rounds(outcome, (rules, &expanded), is_partial, tools, &mut rejections)?;
        self.rerun_rules(outcome, (rules, scope), &rejections);
        tools.format(&self.program, outcome)?;
        Ok(verdict)
    }

    /// Replaces `outcome` with that of a run that refuses the changes in `rejections`.
    fn rerun_rules(
        &mut self,
        outcome: &mut Outcome,
        (rules, scope): (&Rules, &Scope),
        rejections: &[Rejection],
    ) {
        let again =
            cudaxform_engine::run_with_rejections(rules, &mut self.program, scope, rejections);
        // The caller may have amended these two from files that the program leaves out.
        let Outcome { unmatched, refusals, .. } = std::mem::replace(outcome, again);
        outcome.unmatched = unmatched;
        outcome.refusals.extend(refusals);
        outcome.refusals.sort();
        outcome.refusals.dedup();
    }

    fn verify_rounds(
        &mut self,
        outcome: &mut Outcome,
        (rules, scope): (&Rules, &Scope),
        is_partial: bool,
        tools: &dyn ExternalTools,
        rejections: &mut Vec<Rejection>,
    ) -> miette::Result<VerificationResult> {
        let mut round_count = 0;
        loop {
            tools.format(&self.program, outcome)?;
            let files = outcome.rewrites.iter().filter_map(|each| self.program.file(&each.path));
            let affected: BTreeSet<_> =
                files.flat_map(|file| self.program.parses_of(file)).collect();
            let affected = affected.into_iter().map(|&parse| parse.index()).collect();
            let round =
                Round { outcome, affected, rejects_whole_units: round_count >= MAX_PRECISE_ROUNDS };
            let (mut verdict, new_rejections) = self.run_round(&round, (rules, scope), tools)?;
            if new_rejections.is_empty() {
                // A second run proposes each refused change again, which is no fault of its rule.
                verdict.non_idempotent_rules.retain(|_| rejections.is_empty());
                return Ok(verdict);
            }
            rejections.extend(new_rejections);
            round_count += 1;
            self.rerun_rules(outcome, (rules, scope), rejections);
            if !is_partial {
                return Ok(VerificationResult::default());
            }
        }
    }

    fn run_round(
        &self,
        round: &Round<'_>,
        (rules, scope): (&Rules, &Scope),
        tools: &dyn ExternalTools,
    ) -> miette::Result<(VerificationResult, Vec<Rejection>)> {
        // In a build, the compiler has the target's toolkit and reports what is left to port.
        if round.outcome.rewrites.is_empty() || (self.in_build && rules.target.is_some()) {
            return Ok(Default::default());
        }
        let mut contents = self.overlay.contents.clone();
        let rewrites = round.outcome.rewrites.iter();
        contents.extend(rewrites.map(|each| (each.path.clone(), each.result().into())));
        let mut after = self.fork(Arc::new(Overlay::create(contents).map_err(Error::Scratch)?));
        if let Some(platform) = rules.target {
            let (port, rejections) = self.verify_port(platform, round, after)?;
            return Ok((
                VerificationResult { port: Some(port), ..VerificationResult::default() },
                rejections,
            ));
        }
        let mut rejections = self.compare_units(round, &mut after)?;
        if rejections.is_empty() {
            rejections = self.check_device_calls(round, &after)?;
        }
        if rejections.is_empty() {
            rejections = self.check_with_compiler(round, &after, tools)?;
        }
        let mut verdict = VerificationResult::default();
        let find_non_idempotent_rules = |after: &mut Session<'_>| -> BTreeSet<String> {
            let again = cudaxform_engine::run(rules, &mut after.program, scope).findings;
            // Another rule's change may have removed the obstacle of a refused match.
            let was_refused =
                |rule: &String| round.outcome.refusals.iter().any(|it| it.rule == *rule);
            let changed = again.into_iter().filter(|each| each.changed);
            changed.map(|finding| finding.rule).filter(|rule| !was_refused(rule)).collect()
        };
        // What settles a rule may be in a file that did not change, such as a checking function.
        if rejections.is_empty()
            && !self.in_build
            && !find_non_idempotent_rules(&mut after).is_empty()
        {
            after.run(self.jobs.clone(), true)?;
            verdict.non_idempotent_rules = find_non_idempotent_rules(&mut after);
        }
        Ok((verdict, rejections))
    }

    fn compare_units(
        &self,
        round: &Round<'_>,
        after: &mut Session<'_>,
    ) -> Result<Vec<Rejection>, Error> {
        after.run(round.affected.iter().map(|&parse| self.jobs[parse].clone()).collect(), false)?;
        let mut verifier = round.create_verifier(self, after);
        let [mut architectures, mut old_architectures]: [Architectures; 2] = Default::default();
        let names_conditional_code = self.names_conditional_code(round.outcome);
        // Parses that only look for errors, each with the index of its unit in the original.
        let mut extra_jobs = Vec::new();
        for (&index, new) in round.affected.iter().zip(&after.program.parses) {
            let (old, job) = (&self.program.parses[index], &self.jobs[index]);
            let needs_bodies = verifier.compare_unit(old, new);
            if !old.speculative {
                verifier.check_unused(
                    old,
                    new,
                    &list_kinds_that_must_be_used(job, &self.program, old),
                );
            }
            // Missing headers and forced macros leave errors in libraries that mean nothing.
            if !old.errors.is_empty() {
                continue;
            }
            // New text may be the first to test `__CUDA_ARCH__`. A build compiles that branch next.
            if job.defines.is_empty() && !old.speculative && !self.in_build {
                let device_jobs = architectures.device_jobs(job, &after.program, new).into_iter();
                let deferred = old_architectures.device_jobs(job, &self.program, old);
                let is_needed = |each: &Job| {
                    !self.tried.contains(each)
                        && (names_conditional_code || !deferred.contains(each))
                };
                extra_jobs.extend(device_jobs.filter(is_needed).map(|each| (index, each)));
            }
            if needs_bodies && !job.libraries {
                extra_jobs.push((index, Job { libraries: true, ..job.clone() }));
            } else if find_library_errors((&after.program, new), (&self.program, old))
                .next()
                .is_some()
            {
                extra_jobs.push((index, job.clone()));
            }
        }
        let rejections = verifier.into_rejections();
        if rejections.is_empty() {
            self.check_extra_jobs(round, after, extra_jobs)
        } else {
            Ok(rejections)
        }
    }

    /// Whether new text has a word that may mean something else in a parse for the device.
    fn names_conditional_code(&self, outcome: &Outcome) -> bool {
        let edits = outcome.rewrites.iter().flat_map(|rewrite| &rewrite.edits);
        let words: FxHashSet<_> = edits.flat_map(|edit| lex::words(&edit.text)).collect();
        let is_conditional = |symbol: Symbol<'_>| {
            let (source, offset) =
                (self.program.source(symbol.position().file), symbol.position().offset);
            symbol.kind() == SymbolKind::Macro
                || !symbol.is(SymbolFlag::Local)
                    && source.conditions_at(offset).len() > usize::from(source.guard().is_some())
        };
        words.into_iter().flat_map(str::from_utf8).any(|word| {
            word.starts_with("__") || self.program.symbols_named(word).any(is_conditional)
        })
    }

    fn check_with_compiler(
        &self,
        round: &Round<'_>,
        after: &Session<'_>,
        tools: &dyn ExternalTools,
    ) -> miette::Result<Vec<Rejection>> {
        let mut parses = IndexMap::new();
        for &index in
            round.affected.iter().filter(|&&index| !self.program.parses[index].speculative)
        {
            parses
                .entry(self.jobs[index].compilation.file.as_path())
                .or_insert(&self.program.parses[index]);
        }
        let errors =
            tools.compile(&Vec::from_iter(parses.keys().copied()), &round.outcome.rewrites)?;
        if errors.is_empty() {
            return Ok(Vec::new());
        }
        let mut verifier = round.create_verifier(self, after);
        for CompilerError { source, location, message } in errors {
            let position = location.and_then(|(path, line)| {
                let file = after.program.file(&path)?;
                let source = Some(after.program.source(file)).filter(|source| !source.system)?;
                let start = (1..line).fold(0, |offset, _| source.next_line(offset));
                Some(Position { file, offset: start + source.indentation(start).len() })
            });
            let error = NewError { position: position.unwrap_or_default(), message };
            verifier.reject_errors(parses[source.as_path()], &[error]);
        }
        Ok(verifier.into_rejections())
    }

    /// Runs `jobs` on the result, and for those with errors on the original too.
    fn check_extra_jobs(
        &self,
        round: &Round<'_>,
        after: &mut Session<'_>,
        jobs: Vec<(usize, Job)>,
    ) -> Result<Vec<Rejection>, Error> {
        after.run(jobs.iter().map(|(_, job)| job.clone()).collect(), true)?;
        let get_parse =
            |session: &Session<'_>, job: &Job| session.jobs.iter().position(|each| each == job);
        let mut rejections = Vec::new();
        for (index, job) in jobs {
            let Some(new) = get_parse(after, &job).map(|index| &after.program.parses[index]) else {
                continue;
            };
            let old = &self.program.parses[index];
            let library_errors: Vec<_> =
                find_library_errors((&after.program, new), (&self.program, old)).collect();
            if new.errors.is_empty() && library_errors.is_empty() {
                continue;
            }
            let mut baseline = self.fork(self.overlay.clone());
            // A precompiled header hides the errors outside instances.
            if library_errors.iter().any(|error| !error.is_instantiated) {
                baseline.cache = None;
            }
            baseline.run(vec![job], false)?;
            let mut verifier = round.create_verifier(self, after);
            verifier.check_all_errors(old, (&baseline.program, &baseline.program.parses[0]), new);
            rejections.extend(verifier.into_rejections());
        }
        Ok(rejections)
    }
}
