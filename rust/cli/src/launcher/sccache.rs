//! sccache compiles in its server, which removes `LD_PRELOAD` and hashes the files on disk. So a
//! command that must read rewritten text runs the compiler without it.

use camino::Utf8Path;
use cudaxform_commands::Command;
use std::ffi::OsString;
use std::path::Path;

/// Also through a symlink that is named as a compiler.
fn is_sccache(program: &Path) -> bool {
    let has_name = |path: &Path| path.file_name().is_some_and(|name| name == "sccache");
    has_name(program) || program.canonicalize().is_ok_and(|path| has_name(&path))
}

/// `words`, which spell `command`, without sccache.
pub fn remove_sccache(command: &Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let compiler_index = command.launcher.len();
    let compiler = Utf8Path::new(&command.compiler);
    if crate::toolchain::program(compiler.as_str()).is_some_and(|path| is_sccache(path.as_ref())) {
        let directories = std::env::var_os("PATH").unwrap_or_default();
        let name = compiler.file_name().unwrap_or_default();
        let mut paths = std::env::split_paths(&directories).map(|directory| directory.join(name));
        let real_compiler = paths.find(|path| path.is_file() && !is_sccache(path));
        real_compiler.into_iter().for_each(|path| words[compiler_index] = path.into());
    }
    words.extract_if(..compiler_index, |word| is_sccache(Path::new(word))).for_each(drop);
    words
}
