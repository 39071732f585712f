//! Lists the C, C++ and CUDA files in a directory.

use crate::plan::spellings::is_foreign;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::is_configure_probe;
use ignore::{DirEntry, WalkBuilder};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

const UNIT_EXTENSIONS: [&str; 9] = ["cu", "c", "cc", "cp", "cpp", "cxx", "c++", "C", "CPP"];
/// Also the sources that are read only when a change reaches them.
#[rustfmt::skip]
const HEADER_EXTENSIONS: [&str; 17] = [
    "cuh", "h", "hh", "hpp", "hxx", "inl", "inc", "ipp", "tpp", "tcc", "txx", "cuinc", "cuinl",
    "hip", "cppm", "ixx", "mm",
];
/// Each marks the output directory of a build, a cache or an environment of installed packages.
const GENERATED_DIRECTORY_MARKERS: [&str; 5] =
    ["CMakeCache.txt", "meson-private", "CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];

/// Whether `path` is named as a file that a compiler is run on.
pub fn is_translation_unit(path: &Utf8Path) -> bool {
    path.extension().is_some_and(|extension| UNIT_EXTENSIONS.contains(&extension))
}

/// Whether `path` is named as a translation unit or a header.
pub fn is_source(path: &Path) -> bool {
    // A change to a generated source must reach its template, such as `config.h.in`.
    let path = path
        .file_stem()
        .filter(|_| path.extension() == Some("in".as_ref()))
        .map_or(path, Path::new);
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    UNIT_EXTENSIONS.contains(&extension) || HEADER_EXTENSIONS.contains(&extension)
}

#[derive(Default)]
pub struct Listing {
    /// Sorted. Also the files of other languages, which may name a function.
    pub files: Vec<Utf8PathBuf>,
    /// Sources and directories that cannot be read, each with the cause.
    pub unreadable: Vec<(Utf8PathBuf, String)>,
}

impl Listing {
    /// Follows symlinks, and includes what git ignores: the user has named `directories`.
    pub fn from_operands<'a>(mut directories: impl Iterator<Item = &'a Utf8PathBuf>) -> Listing {
        let Some(mut walker) = directories.next().map(WalkBuilder::new) else {
            return Listing::default();
        };
        for directory in directories {
            walker.add(directory);
        }
        Listing::collect(walker.standard_filters(false).hidden(true).follow_links(true))
    }

    /// One path for each translation unit under `root`. The other units become `unreadable`.
    pub fn select_units(&mut self, root: &Utf8Path) -> Vec<Utf8PathBuf> {
        let mut path_by_real_path = BTreeMap::new();
        for path in self.files.iter().filter(|path| is_translation_unit(path)) {
            match std::fs::File::open(path).and_then(|_| path.canonicalize_utf8()) {
                // An operand may be above the root.
                Ok(real_path) if real_path.starts_with(root) || !path.starts_with(root) => {
                    // A quoted include starts beside the path as it is spelled.
                    if real_path == *path || !path_by_real_path.contains_key(&real_path) {
                        path_by_real_path.insert(real_path, path.clone());
                    }
                }
                Ok(real_path) => {
                    let cause = format!("it is a symlink to {real_path}, outside the root {root}");
                    self.unreadable.push((path.clone(), cause));
                }
                Err(error) => self.unreadable.push((path.clone(), error.to_string())),
            }
        }
        path_by_real_path.into_values().collect()
    }

    /// Leaves out what git ignores and does not track. A symlink's target is either listed under
    /// its own path or outside `root`.
    fn from_root(root: &Utf8Path) -> Listing {
        let mut listing = Listing::collect(WalkBuilder::new(root).require_git(false).ignore(false));
        listing.files.extend(list_tracked_ignored_files(root));
        listing.files.sort();
        listing.files.dedup();
        listing
    }

    fn collect(walker: &mut WalkBuilder) -> Listing {
        let mut listing = Listing::default();
        for entry in walker.filter_entry(|entry| !is_generated_directory(entry)).build() {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                    match Utf8PathBuf::try_from(entry.into_path()) {
                        Ok(path) if is_source(path.as_ref()) || is_foreign(&path) => {
                            listing.files.push(path)
                        }
                        Ok(_) => {}
                        Err(error) if is_source(error.as_path()) => {
                            listing.add_unreadable(error.as_path(), "its path is not UTF-8".into());
                        }
                        Err(_) => {}
                    }
                }
                Ok(_) => {}
                Err(error) => listing.add_error(&error),
            }
        }
        listing.files.sort();
        listing.unreadable.sort();
        listing
    }

    /// A symlink cycle hides nothing, nor does a dangling symlink that is not named as a source.
    fn add_error(&mut self, error: &ignore::Error) {
        match error {
            ignore::Error::WithDepth { err, .. } => self.add_error(err),
            ignore::Error::WithPath { path, .. } => {
                let is_hidden =
                    path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.');
                let cause = match path.is_dir() {
                    true => path.read_dir().err(),
                    false => path.metadata().err().filter(|_| is_source(path) && !is_hidden),
                };
                cause.into_iter().for_each(|cause| self.add_unreadable(path, cause.to_string()));
            }
            _ => {}
        }
    }

    fn add_unreadable(&mut self, path: &Path, cause: String) {
        self.unreadable.push((path.to_string_lossy().as_ref().into(), cause));
    }
}

/// An in-source CMake build has a cache too, but also its `CMakeLists.txt`.
pub fn is_build_directory(directory: &std::path::Path) -> bool {
    let contains = |name: &str| directory.join(name).exists();
    GENERATED_DIRECTORY_MARKERS.into_iter().any(contains) && !contains("CMakeLists.txt")
}

fn is_generated_directory(entry: &DirEntry) -> bool {
    entry.depth() > 0
        && entry.file_type().is_some_and(|kind| kind.is_dir())
        && (entry.file_name() == "CMakeFiles"
            || Utf8Path::from_path(entry.path()).is_some_and(is_configure_probe)
            || is_build_directory(entry.path()))
}

/// Empty outside a git work tree.
fn list_tracked_ignored_files(root: &Utf8Path) -> Vec<Utf8PathBuf> {
    if !root.ancestors().any(|directory| directory.join(".git").exists()) {
        return Vec::new();
    }
    let mut git = Command::new("git");
    // A repository's configuration could name a program for `core.fsmonitor`.
    git.args(["-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--ignored"]);
    let output = git.arg("--exclude-standard").current_dir(root).stderr(Stdio::null()).output();
    let names = output.map(|output| output.stdout).unwrap_or_default();
    let paths = names.split(|&byte| byte == 0).flat_map(str::from_utf8).map(|name| root.join(name));
    paths.filter(|path| is_source(path.as_ref()) && path.is_file() && !path.is_symlink()).collect()
}

/// The listing of a root, which is made at most once.
#[derive(Clone, Default)]
pub struct RootListing(Arc<OnceLock<Listing>>);

impl RootListing {
    pub fn get_listing(&self, root: &Utf8Path) -> &Listing {
        self.0.get_or_init(|| Listing::from_root(root))
    }

    /// Lists `root` in another thread, so that the result is there when the parses end.
    pub fn start_listing(&self, root: &Utf8Path) {
        let (shared, root) = (self.clone(), root.to_owned());
        std::thread::spawn(move || {
            shared.get_listing(&root);
        });
    }
}
