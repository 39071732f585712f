//! One question to a compiler.

use camino::Utf8PathBuf;
use serde::Serialize;

/// A command that writes no file and whose output describes a compiler.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Probe {
    pub program: Utf8PathBuf,
    pub arguments: Vec<String>,
}
