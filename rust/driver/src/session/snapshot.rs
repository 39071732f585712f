//! Keeps a whole project's program, for the next run in which no source has changed.

use crate::cache::Table;
use crate::{Cache, Input, Job, Session, State};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_engine::ParseDepth;
use cudaxform_facts::{ListedNodes, Program};
use std::sync::Arc;

/// Fewer parses than this are merged about as fast as they are restored.
const MIN_JOBS: usize = 4;

/// What the parses depend on, and where the nodes, the tokens and all else are.
type Head = (Vec<Input>, [Table; 3]);

impl Session<'_> {
    /// The cache's entry for what `read` makes of the session's compilations.
    pub(crate) fn snapshot_entry(&self, depth: ParseDepth) -> Option<Utf8PathBuf> {
        let key = (self.parser.identity(), &self.compilations, depth, &self.stand_ins);
        let key = (key, &*self.linkage);
        Some(self.cache.as_ref().filter(|_| !self.in_build)?.path(&key, "survey"))
    }

    pub(crate) fn keep(&self, entry: &Utf8Path) -> Option<()> {
        // A crash or a timeout may not happen again.
        let is_whole = self.program.parses.iter().all(|parse| !parse.failed);
        // Unsaved text is outdated by the next keystroke.
        self.overlay.contents.is_empty().then_some(())?;
        let cache = self.cache.as_ref().filter(|_| is_whole && self.jobs.len() >= MIN_JOBS)?;
        let (nodes, tokens) = self.program.bulk();
        let (nodes, tokens, rest) = std::thread::scope(|scope| {
            let nodes = scope.spawn(|| cache.put_table(&entry.with_extension("nodes"), nodes));
            let tokens = cache.put_table(&entry.with_extension("tokens"), tokens);
            let rest = postcard::to_vec(&(&*self.program, &self.jobs)).ok()?;
            let rest = cache.put_table(&entry.with_extension("tables"), &rest);
            Some((nodes.join().ok()??, tokens?, rest?))
        })?;
        cache.put(entry, &(&self.inputs, [nodes, tokens, rest]));
        Some(())
    }

    pub(crate) fn restore(&mut self, entry: &Utf8Path) -> Option<()> {
        let (inputs, [nodes, tokens, rest]): Head = Cache::get(entry)?;
        let disk = &self.disk;
        let (program, jobs) = std::thread::scope(|scope| {
            // An edit of the project is the usual reason for a miss, and the quickest to see.
            let (own, others): (Vec<_>, Vec<_>) =
                inputs.iter().partition(|input| matches!(input.state, State::Content(..)));
            let are_current =
                |inputs: Vec<&Input>| inputs.into_iter().all(|input| disk.is_current(input));
            let others = scope.spawn(move || are_current(others));
            are_current(own).then_some(())?;
            let nodes = scope.spawn(|| nodes.get().map(ListedNodes::new));
            let (program, jobs): (Program, Vec<Job>) = postcard::from_bytes(&rest.get()?).ok()?;
            let (tokens, nodes) = (tokens.get()?, nodes.join().ok()??);
            let program = program.restored((nodes, tokens), |path| Some(disk.text(path)?.bytes))?;
            others.join().ok()?.then_some((program, jobs))
        })?;
        self.inputs.extend(inputs);
        self.tried.extend(jobs.iter().cloned());
        (self.program, self.jobs) = (Arc::new(program), jobs);
        Some(())
    }
}
