//! Where a run may match and edit.

use camino::{Utf8Path, Utf8PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Only files under it are matched or edited.
    pub root: Utf8PathBuf,
    /// Only matches in these files or directories count; all do if it is empty.
    pub selected: Vec<Utf8PathBuf>,
    /// The build directories under the root. An edit there would be lost.
    pub build_directories: Vec<Utf8PathBuf>,
    /// A file that is read only because a change reaches it has no matches of its own.
    pub only_built: bool,
    /// The program is one translation unit of many, each of which is rewritten on its own.
    pub one_file: bool,
    /// The result is for a compiler: each original line keeps its number.
    pub keep_lines: bool,
    /// New helpers stand in each file in place of the helper header, which a parse cannot yet read.
    pub expands_helper_header: bool,
    /// A second thread may prepare what the rules will need.
    pub has_spare_core: bool,
}

impl Scope {
    /// Whether rules may match at `path`, by the files and directories on the command line.
    pub fn is_selected(&self, path: &Utf8Path) -> bool {
        self.selected.is_empty() || self.selected.iter().any(|chosen| path.starts_with(chosen))
    }
}

/// Returns `path` relative to the directory of the file `includer`.
pub fn get_relative_path(includer: &Utf8Path, path: &Utf8Path) -> Utf8PathBuf {
    let mut directories = includer.ancestors().skip(1).enumerate();
    let relative = directories.find_map(|(level_count, directory)| {
        Some(Utf8PathBuf::from("../".repeat(level_count)).join(path.strip_prefix(directory).ok()?))
    });
    relative.unwrap_or_else(|| path.to_owned())
}
