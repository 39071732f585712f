//! File identities, and the include graph over them.

use crate::reader::Inclusion;
use rustc_hash::{FxHashMap, FxHashSet};
use std::os::unix::fs::MetadataExt;

/// A file, whatever name it is reached by.
pub type FileId = (u64, u64);

/// Where the prelude's includes come from.
pub const PRELUDE: FileId = (0, 0);

#[derive(Default)]
pub struct Ids<'a>(FxHashMap<&'a str, FileId>);

impl<'a> Ids<'a> {
    pub fn of(&mut self, path: &'a str) -> FileId {
        *self.0.entry(path).or_insert_with(|| {
            std::fs::metadata(path).map_or(PRELUDE, |file| (file.dev(), file.ino()))
        })
    }

    pub fn edges(
        &mut self,
        inclusions: impl Iterator<Item = &'a Inclusion>,
    ) -> Vec<(FileId, FileId)> {
        inclusions.map(|each| (self.of(&each.includer), self.of(&each.found))).collect()
    }
}

/// The files that have been included so far.
#[derive(Default)]
pub struct Reached {
    includes: FxHashMap<FileId, Vec<FileId>>,
    pub files: FxHashSet<FileId>,
}

impl Reached {
    pub fn from_prelude(edges: impl Iterator<Item = (FileId, FileId)>) -> Reached {
        let mut reached = Reached::default();
        edges.for_each(|(from, to)| reached.includes.entry(from).or_default().push(to));
        reached.add(PRELUDE);
        reached
    }

    pub fn add(&mut self, file: FileId) {
        let mut pending = vec![file];
        while let Some(file) = pending.pop() {
            if self.files.insert(file) {
                pending.extend(self.includes.get(&file).into_iter().flatten());
            }
        }
    }
}
