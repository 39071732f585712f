//! What a parse depended on.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use std::os::unix::fs::MetadataExt;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Input {
    /// Absolute, as clang named it.
    pub path: String,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum State {
    Absent,
    Directory,
    /// A system header, by size, inode and the times of its last change.
    Stamp([i64; 6]),
    /// A file of the project, by its real path and its bytes.
    Content(Utf8PathBuf, blake3::Hash),
    /// An entry of the cache that lists more inputs.
    List,
}

impl State {
    pub fn of(path: &str) -> State {
        match std::fs::metadata(path) {
            Err(_) => State::Absent,
            Ok(file) if file.is_dir() => State::Directory,
            Ok(file) => State::Stamp([
                file.size() as i64,
                file.ino() as i64,
                file.mtime(),
                file.mtime_nsec(),
                file.ctime(),
                file.ctime_nsec(),
            ]),
        }
    }
}
