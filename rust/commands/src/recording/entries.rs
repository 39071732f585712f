//! The processes of a build, and the database entries that they become.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// Prefixes of the directories under `CMakeFiles` in which CMake tests the compiler.
const CMAKE_PROBE_DIRECTORIES: &[&str] =
    &["CMakeScratch", "CMakeTmp", "CompilerId", "_CMakeLTOTest"];
/// Prefixes of the directories in which Meson, SCons and Waf do so.
const OTHER_PROBE_DIRECTORIES: &[&str] = &["meson-private", ".sconf_temp", ".conf_check_"];

/// An entry of `compile_commands.json`. clang's tools reject any other key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CompileEntry {
    pub directory: Utf8PathBuf,
    pub file: Utf8PathBuf,
    pub arguments: Vec<String>,
    /// The object file, or the executable if the command also links.
    pub output: Option<Utf8PathBuf>,
}

/// An entry of `link_commands.json`. All paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkEntry {
    pub directory: Utf8PathBuf,
    pub arguments: Vec<String>,
    pub output: Utf8PathBuf,
    /// Objects, archives, shared libraries, and the sources that the same command compiles.
    pub inputs: Vec<Utf8PathBuf>,
}

/// What one process contributes to the databases.
#[derive(Debug, Default)]
pub struct BuildStep {
    pub compile_entries: Vec<CompileEntry>,
    pub link_entry: Option<LinkEntry>,
    /// `link_entry` adds members to an existing archive, which keeps its other members.
    pub extends_archive: bool,
}

/// A process that has just started, so that its response files still exist.
pub struct Invocation {
    pub directory: Utf8PathBuf,
    /// From the tool's own name on, without a script's interpreter.
    pub argv: Vec<String>,
    pub environment: HashMap<String, String>,
}

/// Whether `path` is one that a build system uses to test the compiler.
pub fn is_configure_probe(path: &Utf8Path) -> bool {
    let has_prefix = |name: &str, prefixes: &[&str]| prefixes.iter().any(|p| name.starts_with(p));
    let mut under_cmake_files = path.iter().skip_while(|name| *name != "CMakeFiles");
    under_cmake_files.any(|name| has_prefix(name, CMAKE_PROBE_DIRECTORIES))
        || path.iter().any(|name| has_prefix(name, OTHER_PROBE_DIRECTORIES))
        || (path.file_stem() == Some("conftest") && !path.is_dir())
}
