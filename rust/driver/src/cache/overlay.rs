//! Text that replaces files for a parse: an editor's unsaved buffers, or a rewritten result.

use crate::Disk;
use camino::{Utf8Path, Utf8PathBuf};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use tempfile::TempDir;

/// By real path.
pub type FileContents = BTreeMap<Utf8PathBuf, Arc<[u8]>>;

/// A temporary directory with a copy of each text under its real path, for clang to read.
#[derive(Default)]
pub struct Overlay {
    pub contents: FileContents,
    /// None if `contents` is empty.
    directory: Option<(TempDir, Utf8PathBuf)>,
}

impl Overlay {
    pub fn create(contents: FileContents) -> io::Result<Overlay> {
        if contents.is_empty() {
            return Ok(Overlay::default());
        }
        let directory = tempfile::Builder::new()
            .prefix("cudaxform")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let root = Utf8PathBuf::try_from(directory.path().to_owned())
            .map_err(|error| error.into_io_error())?;
        for (path, bytes) in &contents {
            let copy = Utf8PathBuf::from(format!("{root}{path}"));
            std::fs::create_dir_all(copy.parent().unwrap_or(Utf8Path::new("/")))?;
            std::fs::write(copy, bytes)?;
        }
        Ok(Overlay { contents, directory: Some((directory, root)) })
    }

    /// Returns the flags with which a relative `#include` finds a file that is not on disk yet.
    pub(crate) fn get_include_flags(&self) -> BTreeSet<String> {
        let has_new_file = self.contents.keys().any(|path| !path.exists());
        let Some((_, root)) = self.directory.as_ref().filter(|_| has_new_file) else {
            return BTreeSet::new();
        };
        let directories = self.contents.keys().filter_map(|path| path.parent());
        directories.map(|directory| format!("-iquote{root}{directory}")).collect()
    }

    pub fn create_disk(&self) -> Disk {
        Disk::with_overlay(self.directory.as_ref().map(|(_, root)| root.clone()))
    }
}
