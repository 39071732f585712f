//! Finds a project's root.

use camino::{Utf8Path, Utf8PathBuf};

/// The git top level at or above `directory`, else `directory`.
pub fn default_root(directory: &Utf8Path) -> Utf8PathBuf {
    directory.ancestors().find(|above| above.join(".git").exists()).unwrap_or(directory).to_owned()
}
