//! Recognises the programs of a build by name.

use camino::Utf8Path;

use super::Invocation;
use crate::launcher::{is_compiler, program_name};
use crate::paths;

/// Launchers that may return an object file without starting the compiler on this machine.
const COMPILER_CACHES: &[&str] = &["buildcache", "ccache", "distcc", "icecc", "sccache"];

/// A program whose child processes are its own implementation, and no steps of the build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    /// A compiler driver, or a launcher that is given one.
    Compiler,
    Linker,
    Archiver,
    /// Runs compilers for its own purposes, as `cudaxform check` does.
    Opaque,
}

impl Tool {
    /// Classifies an executable by its path and its first argument.
    pub fn from_program(program: &str, first_argument: Option<&str>) -> Option<Tool> {
        let name = program_name(program);
        // As in `x86_64-linux-gnu-gcc-ar-12`.
        let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
        match unversioned.rsplit('-').next()? {
            "cudaxform" if first_argument == Some("run") => Some(Tool::Compiler),
            "cudaxform" => Some(Tool::Opaque),
            "ar" => Some(Tool::Archiver),
            "ld" | "ld.bfd" | "ld.gold" | "ld.lld" | "ld.mold" => Some(Tool::Linker),
            "icx" | "icpx" | "nvc" | "nvc++" => Some(Tool::Compiler),
            _ if is_compiler(name) || name.starts_with("nvcc") => Some(Tool::Compiler),
            _ => COMPILER_CACHES.contains(&name).then_some(Tool::Compiler),
        }
    }
}

impl Invocation {
    /// The absolute path of `program`, since the build's `PATH` is unknown to later readers.
    /// A symlink to ccache stands for the next program of that name on `PATH`.
    pub(super) fn resolve_program(&self, program: &str) -> String {
        let is_real_program = |path: &Utf8Path| {
            path.is_file()
                && !COMPILER_CACHES.contains(&program_name(paths::canonical(path).as_str()))
        };
        let explicit = program.contains('/').then(|| paths::resolve(&self.directory, program));
        let on_path = (self.get_search_path("PATH")).map(|directory| {
            paths::resolve(&self.directory, directory).join(program_name(program))
        });
        let found = explicit.into_iter().chain(on_path).find(|path| is_real_program(path));
        found.map_or_else(|| program.to_owned(), String::from)
    }
}
