use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::{env, io};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use crate::Error;

/// `path` as seen from `directory`, with no `.` or `..`. Links stay as they are spelled.
pub(crate) fn resolve(directory: &Utf8Path, path: impl AsRef<Utf8Path>) -> Utf8PathBuf {
    let mut resolved = Utf8PathBuf::new();
    for component in directory.join(path).components() {
        match component {
            Utf8Component::CurDir => {}
            Utf8Component::ParentDir => {
                // `link/..` is the parent of the link's target.
                if resolved.is_symlink() {
                    resolved = canonical(&resolved);
                }
                resolved.pop();
            }
            _ => resolved.push(component),
        }
    }
    resolved
}

pub(crate) fn absolute(path: &Utf8Path) -> Result<Utf8PathBuf, Error> {
    if path.is_absolute() {
        return Ok(resolve(path, ""));
    }
    env::current_dir()
        .and_then(|current| Utf8PathBuf::try_from(current).map_err(io::Error::other))
        .map(|current| resolve(&current, path))
        .map_err(|source| Error::WorkingDirectory { source })
}

/// `path` with its links followed, or as it is if it does not exist.
pub(crate) fn canonical(path: &Utf8Path) -> Utf8PathBuf {
    path.canonicalize_utf8().unwrap_or_else(|_| path.to_owned())
}

/// Follows symlinks, and examines each directory once. `realpath` makes a system call for every
/// component of every path, which is a tenth of a run on cached facts.
#[derive(Default)]
pub struct RealPaths(Mutex<HashMap<String, Option<Utf8PathBuf>>>);

impl RealPaths {
    /// None if `path` does not exist.
    pub fn resolve(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().get(path.as_str()) {
            return known.clone();
        }
        let is_plain = |name: &&str| {
            path.is_absolute()
                && path.as_str().ends_with(name)
                && path.symlink_metadata().is_ok_and(|metadata| !metadata.is_symlink())
        };
        let real_path = match path.parent().zip(path.file_name().filter(is_plain)) {
            Some((parent, name)) => self.resolve(parent).map(|parent| parent.join(name)),
            None => path.canonicalize_utf8().ok(),
        };
        lock().insert(path.to_string(), real_path.clone());
        real_path
    }
}

/// The text of a file as an editor on any system may have saved it.
pub(crate) fn decode(path: &Utf8Path, bytes: &[u8]) -> Result<String, Error> {
    if matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [_, 0, ..] | [0, _, ..]) {
        return Err(Error::Utf16 { path: path.to_owned() });
    }
    Ok(String::from_utf8_lossy(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes)).into_owned())
}
