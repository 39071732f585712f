//! Parses a result that is meant for another toolkit with that toolkit.

use super::round::Round;
use crate::plan::architectures::differs_between_passes;
use crate::{Error, Job, Session};
use camino::Utf8PathBuf;
use cudaxform_commands::Target;
use cudaxform_engine::verify::{NewError, Rejection};
use cudaxform_engine::{Platform, SourceLocation, find_hip_switches};
use cudaxform_facts::Position;
use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// How a result fares with the toolkit that it is for.
pub struct Port {
    pub platform: Platform,
    /// None if that toolkit was not found, and so nothing was parsed.
    pub toolkit: Option<Utf8PathBuf>,
    /// For each file parsed, its first error in the new text, if it has one.
    pub files: BTreeMap<Utf8PathBuf, Option<(SourceLocation, String, String)>>,
}

impl Session<'_> {
    /// Parses the result with the toolkit of `platform`. A port may be incomplete, so most errors
    /// are only reported.
    pub(crate) fn verify_port(
        &self,
        platform: Platform,
        round: &Round<'_>,
        mut after: Session<'_>,
    ) -> Result<(Port, Vec<Rejection>), Error> {
        // The toolkit is to judge the result as it is.
        after.stand_ins.clear();
        let known = self.compilations.iter().flat_map(|each| &each.toolkit);
        let target = match platform {
            Platform::Cuda(major) => Target::cuda(major, known),
            Platform::Hip => Target::hip(),
        };
        let toolkit = target.as_ref().map(|target| target.root().to_owned());
        let mut port = Port { platform, toolkit, files: BTreeMap::new() };
        let Some(target) = target else { return Ok((port, Vec::new())) };
        let is_hip = platform == Platform::Hip;
        // Errors of a HIP parse refuse nothing, and only one of each file is printed.
        after.accepts_any_error = is_hip;
        let include_flags = after.overlay.get_include_flags();
        let built = round.affected.iter().filter(|&&it| !self.program.parses[it].speculative);
        let jobs = built.map(|&parse| {
            let mut compilation = target.retarget(&self.jobs[parse].compilation);
            compilation.flags.extend(include_flags.iter().cloned());
            (Job { compilation, ..self.jobs[parse].clone() }, parse)
        });
        let old_parses = if is_hip { self.plan_hip_passes(jobs) } else { jobs.collect() };
        let jobs: Vec<_> = old_parses.keys().cloned().collect();
        after.plan_preloads(jobs.iter().map(|job| job.compilation.clone()).collect());
        after.run(jobs, false)?;
        for (job, parse) in after.jobs.iter().zip(&after.program.parses) {
            // Unlike CUDA's headers, HIP's are written for clang, so errors in them count.
            let in_headers = parse.suppressed_errors.iter().filter(|_| is_hip);
            let in_headers = in_headers.map(|it| (it.origin, it.message.clone()));
            let first = parse.errors.iter().cloned().chain(in_headers).next();
            let error = port.files.entry(job.compilation.file.clone()).or_default();
            *error = error.take().or_else(|| Some(after.quote(&first?)));
        }
        // That HIP reads an original says nothing, since it skips the branches for CUDA.
        let rejections = match is_hip {
            true => Vec::new(),
            false => self.reject_new_errors(round, &after, &port, &old_parses)?,
        };
        Ok((port, rejections))
    }

    /// Rejects the causes of the errors in files that the toolkit read without error before.
    fn reject_new_errors(
        &self,
        round: &Round<'_>,
        after: &Session<'_>,
        port: &Port,
        old_parses: &IndexMap<Job, usize>,
    ) -> Result<Vec<Rejection>, Error> {
        let failing = after.jobs.iter().filter(|job| port.files[&job.compilation.file].is_some());
        let mut before =
            Session::with_overlay(self.parser, self.cache.clone(), self.overlay.clone());
        before.plan_preloads(after.compilations.clone());
        before.run(failing.cloned().collect(), false)?;
        let failed = before.errors();
        let mut verifier = round.create_verifier(self, after);
        for (job, parse) in after.jobs.iter().zip(&after.program.parses) {
            if !failed.contains_key(job.compilation.file.as_path()) {
                let errors = parse.errors.iter().cloned();
                let errors: Vec<_> =
                    errors.map(|(position, message)| NewError { position, message }).collect();
                verifier.reject_errors(&self.program.parses[old_parses[job]], &errors);
            }
        }
        Ok(verifier.into_rejections())
    }

    /// Turns the retargeted `jobs` into HIP's device pass of each file, which checks host code too,
    /// and a host pass for one includer of each source that names `__CUDA_ARCH__` or `__host__`.
    fn plan_hip_passes(&self, jobs: impl Iterator<Item = (Job, usize)>) -> IndexMap<Job, usize> {
        let switches = find_hip_switches(&self.program);
        let (mut passes, mut covered_files) = (IndexMap::new(), FxHashSet::default());
        // CUDA's architectures mean nothing to HIP.
        for (mut job, parse) in jobs.filter(|(job, _)| job.defines.is_empty()) {
            job.compilation.flags.extend(switches.iter().map(|name| format!("-D{name}")));
            // HIP rejects masks and types by assertions in the bodies of its templates.
            job.libraries = true;
            passes.insert(job.clone(), parse);
            if job.compilation.dialect.is_cuda() {
                let files = self.program.parses[parse].files.iter();
                let new_files = files.filter(|&&file| covered_files.insert(file));
                if new_files.filter(|&&it| differs_between_passes(self.program.source(it))).count()
                    > 0
                {
                    job.compilation.flags.push("--cuda-host-only".to_owned());
                    passes.insert(job, parse);
                }
            }
        }
        passes
    }

    /// An error's place, message and line.
    fn quote(&self, (at, message): &(Position, String)) -> (SourceLocation, String, String) {
        let source = self.program.source(at.file);
        let line = source.bytes.get(source.line_at(at.offset)).unwrap_or_default();
        let line = String::from_utf8_lossy(line).trim().to_owned();
        (SourceLocation::new(&self.program, *at), message.clone(), line)
    }
}
