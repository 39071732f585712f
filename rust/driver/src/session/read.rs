//! Reads a project, then whatever more its rules turn out to need.

use crate::pch::includes::includes;
use crate::plan::NameIndex;
use crate::plan::architectures::get_library_jobs;
use crate::plan::architectures::{Architectures, DeviceCoverage, likely_device_jobs};
use crate::{Error, Job, Session};
use camino::Utf8PathBuf;
use cudaxform_commands::Compilation;
use cudaxform_engine::{Outcome, ParseDepth, ParseRequests, Rules, Scope};
use cudaxform_facts::{Parse, Program, Solution};
use rustc_hash::FxHashSet;
use std::cell::LazyCell;

/// Each round reads the branches inside those that the round before opened.
const MAX_ROUNDS: usize = 10;

/// What must be read before the rules run again.
#[derive(Default)]
struct NextParses {
    /// These come first, since they may explain what the others would be run for.
    device_jobs: Vec<Job>,
    jobs: Vec<Job>,
    /// The files among `jobs` that no command builds.
    unbuilt: Vec<Compilation>,
    library_uses: Vec<((String, bool), Utf8PathBuf)>,
}

impl NextParses {
    fn is_empty(&self) -> bool {
        self.device_jobs.is_empty() && self.jobs.is_empty() && self.library_uses.is_empty()
    }
}

impl Session<'_> {
    /// Parses each file for the host, and for the device where its text depends on that.
    pub fn read(&mut self, compilations: Vec<Compilation>, depth: ParseDepth) -> Result<(), Error> {
        self.compilations = compilations;
        let snapshot = self.snapshot_entry(depth);
        if snapshot.as_deref().and_then(|entry| self.restore(entry)).is_none() {
            self.read_each(depth)?;
            snapshot.and_then(|entry| self.keep(&entry));
        }
        Ok(())
    }

    fn read_each(&mut self, depth: ParseDepth) -> Result<(), Error> {
        let included = self.included_sources(&self.compilations);
        let jobs = self.compilations.iter().cloned().map(|compilation| Job {
            compilation,
            defines: Solution::new(),
            libraries: depth == ParseDepth::Libraries,
            library_uses: false,
        });
        let real_path = |job: &Job| {
            self.disk.text(&job.compilation.file).map(|text| text.real_path).unwrap_or_default()
        };
        let (mut parts, wholes): (Vec<_>, Vec<_>) =
            jobs.partition(|job| included.contains(&real_path(job)));
        // Parses for the device that waited for those of the host would leave cores idle.
        let has_room = self.cache.is_some() && self.is_few_jobs(wholes.len());
        let likely = wholes
            .iter()
            .filter(|_| has_room && matches!(depth, ParseDepth::Device | ParseDepth::Libraries));
        let likely = likely.flat_map(|job| likely_device_jobs(job, &self.disk)).collect();
        self.run_ahead_of(wholes, likely, false)?;
        // A source file that another includes is a part of that one, unless the include was inactive.
        parts.retain(|job| {
            self.disk
                .text(&job.compilation.file)
                .is_none_or(|text| self.program.file(&text.real_path).is_none())
        });
        self.run(parts, false)?;
        let mut coverage = DeviceCoverage::default();
        let jobs = self.plan_device_jobs(|program, parse| match depth {
            ParseDepth::Host => parse.has_device_errors,
            ParseDepth::DeviceBranches => coverage.add(program, parse) || parse.has_device_errors,
            _ => true,
        });
        self.run(jobs, false).map(drop)
    }

    /// The parses for the device of each built file whose host parse `is_needed`.
    fn plan_device_jobs(&self, mut is_needed: impl FnMut(&Program, &Parse) -> bool) -> Vec<Job> {
        let mut architectures = Architectures::default();
        let host_parses = self.jobs.iter().zip(&self.program.parses).filter(|(job, parse)| {
            job.defines.is_empty()
                && !(parse.failed || parse.speculative)
                && is_needed(&self.program, parse)
        });
        let jobs = host_parses
            .flat_map(|(job, parse)| architectures.device_jobs(job, &self.program, parse));
        jobs.collect()
    }

    fn included_sources(&self, compilations: &[Compilation]) -> FxHashSet<Utf8PathBuf> {
        let mut included = FxHashSet::default();
        for compilation in compilations.iter().filter(|_| compilations.len() > 1) {
            let Some(text) = self.disk.text(&compilation.file) else { continue };
            let sources = includes(&text.bytes).filter(|include| include.name.ends_with(".cu"));
            included.extend(sources.filter_map(|include| {
                Some(include.resolve(&text.real_path, compilation, &self.disk)?.real_path)
            }));
        }
        included
    }

    /// Runs the rules on what has been read.
    pub fn try_rules(&mut self, rules: &Rules, scope: &Scope) -> Outcome {
        self.mark_cuda();
        cudaxform_engine::run(rules, &mut self.program, scope)
    }

    /// Runs the rules, reading more until nothing that they could touch is left unread.
    /// `sources` gives the files under the root, among which some may have no command.
    pub fn run_to_fixed_point(
        &mut self,
        rules: &Rules,
        scope: &Scope,
        sources: impl FnOnce() -> Vec<Utf8PathBuf>,
    ) -> Result<Outcome, Error> {
        let mut name_index = LazyCell::new(|| {
            let mut files = sources();
            files.retain(|file| !rules.excludes(file, &scope.root));
            NameIndex::among(files)
        });
        let mut scanned_names = FxHashSet::default();
        let mut defers_device = rules.get_parse_depth() == ParseDepth::Host;
        let mut round = 0;
        loop {
            self.mark_cuda();
            cudaxform_engine::prepare(rules, &mut self.program);
            let mut next = NextParses::default();
            let mut is_complete = |gaps: &ParseRequests| {
                if std::mem::take(&mut defers_device) {
                    next.device_jobs = self.plan_deferred_device_jobs(gaps);
                }
                if next.device_jobs.is_empty() {
                    next = self.plan_round(rules, scope, gaps, round == 0, &mut name_index);
                    let planner = self.get_planner();
                    next.library_uses.extend(planner.find_unparsed_library_uses(
                        &gaps.names,
                        &mut scanned_names,
                        &self.inputs,
                    ));
                }
                next.is_empty() || round == MAX_ROUNDS
            };
            let outcome = cudaxform_engine::run_if_complete(
                rules,
                &self.program,
                scope,
                &[],
                &mut is_complete,
            );
            self.program_mut().unparsed_library_uses.extend(next.library_uses);
            if !next.unbuilt.is_empty() {
                self.pch_plans.add_unbuilt(next.unbuilt.into_iter());
            }
            match outcome {
                Some(outcome) => return Ok(outcome),
                None if next.device_jobs.is_empty() => {
                    round += 1;
                    self.run(next.jobs, true)?
                }
                None => self.run(next.device_jobs, false)?,
            };
        }
    }

    /// The parses for the device of the files in which the host's parse leaves a name unexplained.
    fn plan_deferred_device_jobs(&self, gaps: &ParseRequests) -> Vec<Job> {
        let mut files = gaps.unexplained_files.clone();
        files.extend(gaps.unexplained.iter().map(|at| at.file));
        let mut jobs =
            self.plan_device_jobs(|_, parse| parse.files.iter().any(|it| files.contains(it)));
        jobs.retain(|job| !self.tried.contains(job));
        jobs
    }

    fn plan_round(
        &self,
        rules: &Rules,
        scope: &Scope,
        gaps: &ParseRequests,
        is_first: bool,
        name_index: &mut LazyCell<NameIndex, impl FnOnce() -> NameIndex>,
    ) -> NextParses {
        let planner = self.get_planner();
        let mut locations = gaps.unexplained.clone();
        let mut jobs = Vec::new();
        // With a database, a source that it omits may also include one that it builds.
        let names = match scope.only_built {
            true => planner.declared_in_headers(&gaps.names),
            false => gaps.names.clone(),
        };
        if !names.is_empty() {
            jobs = planner.unbuilt(name_index, &names);
        }
        let names = planner.filter_external_names(&gaps.names);
        if jobs.iter().all(|job| self.tried.contains(job)) && !names.is_empty() && !scope.only_built
        {
            jobs.extend(planner.get_redeclaration_jobs(name_index, &names));
        }
        if is_first && !(scope.only_built || scope.one_file) && scope.selected.is_empty() {
            jobs.extend(planner.get_includer_jobs(name_index));
        }
        let unbuilt = jobs.iter().map(|job| job.compilation.clone()).collect();
        locations.extend(planner.inactive_includes(&gaps.names));
        locations.sort_unstable();
        locations.dedup();
        jobs.extend(planner.jobs_for_branches(&locations, &rules.never_defined, is_first));
        jobs.extend(gaps.libraries.iter().flat_map(|&parse| get_library_jobs(&self.jobs[parse])));
        let users = planner.find_parses_with_library_uses(&gaps.names).into_iter();
        jobs.extend(users.map(|parse| Job {
            libraries: true,
            library_uses: true,
            ..self.jobs[parse].clone()
        }));
        jobs.retain(|job| !self.tried.contains(job));
        let library_uses = match names.is_empty() || scope.only_built {
            true => Vec::new(),
            false => planner.find_foreign_uses(name_index, &names),
        };
        NextParses { jobs, unbuilt, library_uses, device_jobs: Vec::new() }
    }

    /// A file that no command builds counts by its name, as a header may be read for want of a user.
    fn mark_cuda(&mut self) {
        let unbuilt = self.jobs.iter().map(|job| &job.compilation);
        let unbuilt = unbuilt.filter(|each| each.file.extension() == Some("cu"));
        let cuda = self.compilations.iter().chain(unbuilt).filter(|each| each.dialect.is_cuda());
        let texts: Vec<_> = cuda.filter_map(|each| self.disk.text(&each.file)).collect();
        texts.iter().for_each(|text| self.program_mut().mark_cuda(&text.real_path));
    }
}
