//! Gets the facts of jobs, from the cache or from a parser, into a session's program.

use crate::map_in_order;
use crate::pch::{PchPlanner, preload};
use crate::plan::architectures::excuse_device_code;
use crate::wire::ParseResponse;
use crate::{Cache, Error, Input, Job, Parsed, Request, Session, State, closure};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_facts::{File, ParseError, Program, SourceEntry, SourceEntryKind, Span, Unit};
use rustc_hash::FxHashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};

/// Prefixes of the macros that name another system or compiler. They open the project's branches,
/// and are hidden from the installed libraries, which would otherwise have to be parsed again.
const FOREIGN_PLATFORM_MACROS: [&str; 8] =
    ["_WIN", "__WIN", "WIN32", "WIN64", "_MSC_", "__MINGW", "__APPLE__", "__CUDACC_VER_"];

impl Session<'_> {
    /// Adds the jobs that have not been tried, in order. Returns how many those were.
    pub(crate) fn run(&mut self, jobs: Vec<Job>, speculative: bool) -> Result<usize, Error> {
        self.run_ahead_of(jobs, Vec::new(), speculative)
    }

    /// Also gets the facts of the `likely` jobs into the cache, from where a later call adds them.
    pub(crate) fn run_ahead_of(
        &mut self,
        mut jobs: Vec<Job>,
        likely: Vec<Job>,
        speculative: bool,
    ) -> Result<usize, Error> {
        jobs.retain(|job| self.tried.insert(job.clone()));
        let all = [&jobs[..], &likely].concat();
        self.parser.add_jobs(all.len());
        let mut program = Arc::into_inner(std::mem::take(&mut self.program))
            .expect("no fact outlives a run of the rules");
        let mut inputs = std::mem::take(&mut self.inputs);
        let fresh = AtomicBool::new(false);
        let fetch = |job: &Job| self.fetch(job, &fresh);
        let add = |job: &Job, parsed| match likely.contains(job) {
            _ if self.parser.is_cancelled() => Err(Error::Cancelled),
            true => Ok(()),
            false => self.add(&mut program, job, parsed, speculative).map(|own| inputs.extend(own)),
        };
        let added = map_in_order(&all, &self.schedule(&all), self.parser.threads(), &fetch, add);
        if added.is_ok() {
            excuse_device_code(&mut program, &jobs);
        }
        (self.program, self.inputs) = (Arc::new(program), inputs);
        self.cache.iter().filter(|_| fresh.load(Ordering::Relaxed)).for_each(Cache::trim);
        self.jobs.extend(jobs.iter().cloned());
        added.map(|()| jobs.len())
    }

    /// A job has an entry for the text on disk and one for rewritten text, so that neither evicts
    /// the other. This session's own comes first. Either serves if its inputs are current.
    fn get_entries(&self, job: &Job) -> Option<[Utf8PathBuf; 2]> {
        let (cache, is_rewritten) = (self.cache.as_ref()?, self.disk.overlay.is_some());
        let get_path =
            |slot| cache.path(&(self.parser.identity(), job, &self.stand_ins, slot), "facts");
        Some([is_rewritten, !is_rewritten].map(get_path))
    }

    /// The order in which to start the jobs. Those that will precompile a header for others come
    /// first, so that no thread waits for one.
    fn schedule(&self, jobs: &[Job]) -> Vec<usize> {
        let mut groups = FxHashSet::default();
        let mut leads = |job: &Job| {
            let group = || {
                let Request { preload, preamble, defines, .. } = self.create_request(job);
                let preamble = preamble.map(|preamble| (preamble.digest, defines));
                (preload::family(&job.compilation), preload, preamble)
            };
            self.get_entries(job).is_some_and(|[own, _]| !own.exists()) && groups.insert(group())
        };
        let (first, mut rest): (Vec<_>, _) =
            (0..jobs.len()).partition(|&index| leads(&jobs[index]));
        // CUDA takes longest. Results wait in memory for their turn, so only a few are reordered.
        if self.is_few_jobs(jobs.len()) {
            rest.sort_by_key(|&index| !jobs[index].compilation.dialect.is_cuda());
        }
        [first, rest].concat()
    }

    /// Whether the wait for the last of `job_count` jobs is a noticeable part of the whole.
    pub(crate) fn is_few_jobs(&self, job_count: usize) -> bool {
        self.parser.threads() > 1 && job_count < 16 * self.parser.threads()
    }

    fn fetch(&self, job: &Job, fresh: &AtomicBool) -> Result<Parsed, String> {
        let entries = self.get_entries(job);
        let mut cached =
            entries.iter().flatten().filter_map(|entry| Cache::get::<ParseResponse>(entry)?.ok());
        let parse = || {
            fresh.store(true, Ordering::Relaxed);
            let mut parsed = self.parse(job)?;
            let encoded = parsed.encoded_response.take();
            if let Some((cache, [entry, _])) = self.cache.as_ref().zip(entries.as_ref()) {
                match encoded {
                    Some(body) => cache.put_encoded(entry, &body),
                    None => cache.put(entry, &Ok::<_, String>(&parsed)),
                }
            }
            Ok(parsed)
        };
        let parsed = cached.find(|parsed| self.is_usable(parsed)).map_or_else(parse, Ok);
        self.parser.finish_job();
        parsed
    }

    fn parse(&self, job: &Job) -> Result<Parsed, String> {
        let text = self.disk.text(&job.compilation.file);
        if text.is_some_and(|text| matches!(text.bytes[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..])) {
            let why = "the file is UTF-16, which compilers on Linux do not read; save it as UTF-8";
            return Err(why.to_owned());
        }
        let request = self.create_request(job);
        let parsed = self.parser.parse(&job.compilation, &request)?;
        if parsed.preamble.is_none() || self.is_usable(&parsed) {
            return Ok(parsed);
        }
        self.parser.parse(&job.compilation, &Request { preamble: None, ..request })
    }

    fn create_request(&self, job: &Job) -> Request {
        let Job { compilation, defines, libraries, library_uses } = job;
        let architecture =
            defines.get("__CUDA_ARCH__").and_then(|value| value.as_ref()?.parse().ok());
        let device_macros = architecture.and_then(|number| compilation.device_macros.get(&number));
        // The macros that open a branch are seldom needed twice.
        let is_built = defines.keys().all(|name| name == "__CUDA_ARCH__");
        // Library code that uses the project must be read after it, and so not from a precompiled header.
        let has_preamble = is_built && self.cache.is_some() && !library_uses;
        let pch = PchPlanner {
            plans: &self.pch_plans,
            compilations: &self.compilations,
            disk: &self.disk,
            cache: self.cache.as_ref(),
            in_build: self.in_build,
        };
        let is_foreign = |name: &str| FOREIGN_PLATFORM_MACROS.iter().any(|it| name.starts_with(it));
        let mut host_macros = compilation.host_macros.clone();
        host_macros.extend(defines.clone().into_iter().filter(|(name, _)| is_foreign(name)));
        Request {
            dialect: compilation.dialect,
            defines: defines.clone(),
            libraries: *libraries,
            library_uses: *library_uses,
            accepts_any_error: !is_built || self.accepts_any_error,
            library_paths: compilation.libraries.clone(),
            host_macros,
            device_macros: device_macros.cloned().unwrap_or_default(),
            stand_ins: self.stand_ins.clone(),
            overlay: self.disk.overlay.clone(),
            cache: self.cache.as_ref().map(|cache| cache.directory.clone()),
            preload: if *library_uses { Vec::new() } else { pch.get_preload(compilation).to_vec() },
            common_macros: pch.get_common_macros(compilation).to_vec(),
            preamble: has_preamble.then(|| pch.get_preamble(compilation)).flatten().cloned(),
        }
    }

    fn is_usable(&self, parsed: &Parsed) -> bool {
        parsed.inputs.iter().all(|input| self.disk.is_current(input))
            && parsed.preamble.iter().all(|entry| self.preamble_unit(entry).is_some())
    }

    fn preamble_unit(&self, entry: &Utf8Path) -> Option<Arc<Unit>> {
        let mut units = self.preamble_units.lock().unwrap_or_else(PoisonError::into_inner);
        if !units.contains_key(entry) {
            units.insert(entry.to_owned(), Arc::new(Cache::get(entry)?));
        }
        units.get(entry).cloned()
    }

    /// Returns what the parse depends on.
    fn add(
        &self,
        program: &mut Program,
        job: &Job,
        parsed: Result<Parsed, String>,
        speculative: bool,
    ) -> Result<Vec<Input>, Error> {
        let text = |path: &Utf8Path| {
            self.disk.text(path).ok_or_else(|| Error::Unreadable(path.to_owned()))
        };
        let failed = parsed.is_err();
        let (unit, inputs, preamble) = match parsed {
            Ok(parsed) => (parsed.unit, parsed.inputs, parsed.preamble),
            Err(why) => {
                (failed_unit(&text(&job.compilation.file)?.real_path, why), Vec::new(), None)
            }
        };
        if let Some(changed) = inputs
            .iter()
            .find(|input| matches!(input.state, State::Content(..)) && !self.disk.is_current(input))
        {
            text(changed.path.as_str().into())?;
            return Err(Error::Changed(changed.path.as_str().into()));
        }
        let earlier = preamble.as_deref().and_then(|entry| self.preamble_unit(entry));
        let preamble = preamble.as_deref().map(Utf8Path::as_str).zip(earlier.as_deref());
        let parse = program.add(&unit, preamble, |path| text(path).map(|text| text.bytes))?;
        (parse.speculative, parse.libraries, parse.failed) = (speculative, job.libraries, failed);
        parse.unbuilt = self.pch_plans.is_unbuilt(&job.compilation);
        if failed {
            parse.unread_headers.extend(closure(
                &job.compilation.file,
                &job.compilation,
                &self.disk,
            ));
        }
        if let Some(outputs) = self.linkage.get(&job.compilation.file) {
            parse.outputs.targets.extend(&outputs.targets);
            parse.outputs.directories.extend(&outputs.directories);
        }
        Ok(inputs)
    }
}

/// A unit that has only its main file, and one error at the start of that.
fn failed_unit(path: &Utf8Path, message: String) -> Unit {
    let mut unit = Unit::empty();
    unit.files.push(File { path: path.to_string(), system: false });
    unit.spaces.push(SourceEntry { kind: SourceEntryKind::File, file: 1, ..unit.spaces[0] });
    let span = Span { space: 1, offset: 0, len: 0 };
    unit.errors.push(ParseError { span, message, ..ParseError::default() });
    unit
}
