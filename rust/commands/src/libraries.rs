//! Tells the project's files from those of libraries, whichever flag finds them.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Compilation, Libraries, RealPaths, paths};

/// Python environments often lie inside the project that builds against their headers.
const PACKAGE_DIRECTORIES: [&str; 2] = ["site-packages", "dist-packages"];

impl Libraries {
    pub fn contains_file(&self, real_path: &Utf8Path) -> bool {
        self.root.as_ref().is_some_and(|root| match real_path.strip_prefix(root) {
            Ok(relative) => relative.iter().any(|name| PACKAGE_DIRECTORIES.contains(&name)),
            Err(_) => true,
        })
    }

    pub fn is_under_directories(&self, path: &Utf8Path) -> bool {
        self.directories.iter().any(|directory| path.starts_with(directory))
    }

    fn contains_directory(&self, real_path: &Utf8Path) -> bool {
        self.contains_file(real_path)
            && self.root.as_ref().is_some_and(|root| !root.starts_with(real_path))
            && !is_default_directory(real_path)
    }
}

/// Compilers ignore `-I` for these, and `-isystem` would break the C++ library's `#include_next`.
fn is_default_directory(directory: &Utf8Path) -> bool {
    let is_default = |rest: &Utf8Path| {
        rest == "" || rest.starts_with("c++") || rest.as_str().ends_with("-linux-gnu")
    };
    directory == "/usr/local/include"
        || directory.strip_prefix("/usr/include").is_ok_and(is_default)
}

/// Whether one `#include` could find a different file in each directory.
fn can_shadow(first: &Utf8Path, second: &Utf8Path) -> bool {
    let mut entries = second.read_dir_utf8().into_iter().flatten().flatten();
    entries.any(|entry| {
        let other = first.join(entry.file_name());
        other.is_file() || other.is_dir() && can_shadow(&other, entry.path())
    })
}

/// Keeps a directory that one command gives as `-I` the project's where another gives it as
/// `-isystem`, as CMake does for the users of a `SYSTEM` target.
pub fn share_project_directories(compilations: &mut [Compilation]) {
    let get_directories = |compilation: &Compilation, flag: &str| -> Vec<Utf8PathBuf> {
        let written = compilation.flags.iter().filter_map(|it| it.strip_prefix(flag));
        written.map(|it| paths::resolve(&compilation.directory, it)).collect()
    };
    let ordinary: HashSet<_> =
        compilations.iter().flat_map(|it| get_directories(it, "-I")).collect();
    for compilation in compilations {
        let mut shared = get_directories(compilation, "-isystem");
        shared.retain(|it| ordinary.contains(it) && !compilation.libraries.contains_file(it));
        compilation.libraries.directories.extend(shared);
    }
}

impl Compilation {
    /// Makes every header outside `root` a library header. Library directories become system
    /// directories, which can be precompiled, where that keeps each `#include` finding its file.
    pub fn separate_libraries(&mut self, root: &Utf8Path, real_paths: &RealPaths) {
        let follow_links =
            |path: &Utf8Path| real_paths.resolve(path).unwrap_or_else(|| path.to_owned());
        let mut libraries = Libraries { root: Some(root.to_owned()), directories: Vec::new() };
        // The headers of a source outside the project may use the project's functions like any other.
        if libraries.contains_file(&follow_links(&self.file)) {
            return;
        }
        let mut later_directories = Vec::<Utf8PathBuf>::new();
        for index in (0..self.flags.len()).rev() {
            let Some(written) = self.flags[index].strip_prefix("-I") else { continue };
            let directory = paths::resolve(&self.directory, written);
            if !written.starts_with('=')
                && libraries.contains_directory(&follow_links(&directory))
                && !later_directories.iter().any(|later| can_shadow(&directory, later))
            {
                self.flags.remove(index);
                libraries.directories.insert(0, directory);
            } else {
                later_directories.push(directory);
            }
        }
        let first_system = self.flags.iter().position(|flag| flag.starts_with("-isystem"));
        let index = first_system.unwrap_or(self.flags.len());
        let moved = libraries.directories.iter().map(|directory| format!("-isystem{directory}"));
        self.flags.splice(index..index, moved);
        self.libraries = libraries;
    }
}
