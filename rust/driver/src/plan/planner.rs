//! The state from which further parses are planned.

use crate::{Disk, Job};
use cudaxform_commands::Compilation;
use cudaxform_facts::Program;
use rustc_hash::FxHashSet;

/// A view of what a session has parsed so far.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub program: &'a Program,
    /// The job of each of the program's parses.
    pub jobs: &'a [Job],
    pub tried: &'a FxHashSet<Job>,
    pub compilations: &'a [Compilation],
    pub disk: &'a Disk,
    pub thread_count: usize,
}
