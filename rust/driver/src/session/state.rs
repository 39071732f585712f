//! The state of a session.

use crate::pch::PchPlans;
use crate::plan::Planner;
use crate::{Cache, Disk, Input, Job, Overlay, Parser};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::{Compilation, Linkage};
use cudaxform_engine::{SourceLocation, StandIn};
use cudaxform_facts::{Program, Unit};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error("cannot read {0}: it is gone, not a regular file, or larger than 256 MiB")]
    Unreadable(Utf8PathBuf),
    #[error("{0} changed while it was being read")]
    #[diagnostic(help("run the command again"))]
    Changed(Utf8PathBuf),
    #[error("the analysis was cancelled")]
    Cancelled,
    #[error("cannot keep the rewritten text to check it")]
    Scratch(#[from] std::io::Error),
}

/// Plans, caches and runs the parses of one state of a project's files.
pub struct Session<'a> {
    pub program: Arc<Program>,
    /// The job of each of the program's parses.
    pub jobs: Vec<Job>,
    /// The files are one step of a build, so the rest of the project is not in view.
    pub in_build: bool,
    /// Those of the rules that will run.
    pub stand_ins: Vec<StandIn>,
    /// Set before reading, where a database gives it.
    pub linkage: Arc<Linkage>,
    /// As in [`crate::Request`], for each parse.
    pub(crate) accepts_any_error: bool,
    pub(crate) pch_plans: PchPlans,
    /// The units of the preambles that parses have continued, by cache entry.
    pub(crate) preamble_units: Mutex<FxHashMap<Utf8PathBuf, Arc<Unit>>>,
    pub(crate) compilations: Vec<Compilation>,
    pub(crate) parser: &'a dyn Parser,
    pub(crate) cache: Option<Cache>,
    pub(crate) overlay: Arc<Overlay>,
    pub(crate) disk: Disk,
    pub(crate) tried: FxHashSet<Job>,
    /// All that the parses depend on.
    pub(crate) inputs: FxHashSet<Input>,
}

impl<'a> Session<'a> {
    /// A session on the files as they are on disk.
    pub fn new(parser: &'a dyn Parser, cache: Option<Cache>) -> Session<'a> {
        Session::with_overlay(parser, cache, Arc::default())
    }

    pub fn with_overlay(
        parser: &'a dyn Parser,
        cache: Option<Cache>,
        overlay: Arc<Overlay>,
    ) -> Session<'a> {
        Session {
            program: Arc::default(),
            jobs: Vec::new(),
            in_build: false,
            stand_ins: Vec::new(),
            linkage: Arc::default(),
            accepts_any_error: false,
            pch_plans: PchPlans::default(),
            preamble_units: Mutex::default(),
            compilations: Vec::new(),
            parser,
            cache,
            disk: overlay.create_disk(),
            overlay,
            tried: FxHashSet::default(),
            inputs: FxHashSet::default(),
        }
    }

    /// A session with no parses yet, on the same project with the text of `overlay`.
    pub(crate) fn fork(&self, overlay: Arc<Overlay>) -> Session<'a> {
        Session {
            in_build: self.in_build,
            stand_ins: self.stand_ins.clone(),
            linkage: self.linkage.clone(),
            compilations: self.compilations.clone(),
            pch_plans: self.pch_plans.for_rewritten(),
            ..Session::with_overlay(self.parser, self.cache.clone(), overlay)
        }
    }

    pub(crate) fn get_planner(&self) -> Planner<'_> {
        let Session { program, jobs, tried, compilations, disk, parser, .. } = self;
        Planner { program, jobs, tried, compilations, disk, thread_count: parser.threads() }
    }

    /// Has headers precompiled for these compilations, in place of the project's own.
    pub(crate) fn plan_preloads(&mut self, compilations: Vec<Compilation>) {
        (self.compilations, self.pch_plans) = (compilations, PchPlans::default());
    }

    pub(crate) fn program_mut(&mut self) -> &mut Program {
        Arc::get_mut(&mut self.program).expect("no fact outlives a run of the rules")
    }

    /// The first error of each file that the build compiles and clang could not read in full.
    pub fn errors(&self) -> BTreeMap<&Utf8Path, (SourceLocation, &str)> {
        let built = self
            .jobs
            .iter()
            .zip(&self.program.parses)
            .filter(|(_, parse)| !parse.speculative)
            .rev();
        let first = built.filter_map(|(job, parse)| {
            Some((job.compilation.file.as_path(), parse.errors.first()?))
        });
        first
            .map(|(file, (at, message))| {
                (file, (SourceLocation::new(&self.program, *at), message.as_str()))
            })
            .collect()
    }
}
