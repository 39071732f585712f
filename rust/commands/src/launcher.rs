//! What stands before the compiler in a command: ccache, `env` and their kin.

use camino::Utf8Path;

const LAUNCHERS: &[&str] =
    &["buildcache", "ccache", "distcc", "env", "icecc", "nice", "sccache", "time"];

const COMPILERS: &[&str] = &["c++", "cc", "clang", "clang++", "g++", "gcc", "nvcc"];

const MPI_WRAPPERS: &[&str] = &["mpicc", "mpicxx", "mpic++", "mpiCC"];

/// Options of `env` and `nice` whose value is the next word.
const OPTIONS_WITH_VALUE: &[&str] = &["-u", "--unset", "-n"];

pub(crate) fn program_name(program: &str) -> &str {
    let name = Utf8Path::new(program).file_name().unwrap_or(program);
    name.strip_suffix(".exe").unwrap_or(name)
}

/// The index of the compiler in `argv`.
pub(crate) fn compiler_index(argv: &[String]) -> Option<usize> {
    let mut index = 0;
    loop {
        let word = argv.get(index)?.as_str();
        let following = |count: usize| argv.iter().skip(index + 1).take(count);
        index += match program_name(word) {
            // Once it is installed as a launcher, it shows in the databases that it reads.
            "cudaxform" => match argv[index..].iter().position(|word| word == "--") {
                Some(dashes) => dashes + 1,
                None => argv[index..].iter().position(|word| is_compiler(program_name(word)))?,
            },
            "cmake" if following(2).eq(["-E", "env"]) => 3,
            _ if OPTIONS_WITH_VALUE.contains(&word) => 2,
            name if LAUNCHERS.contains(&name) => 1,
            _ if word.starts_with('-') || is_assignment(word) => 1,
            name if is_compiler(name) => return Some(index),
            _ => return Some(index + wrapped_compiler(&argv[index..]).unwrap_or(0)),
        };
    }
}

/// Where the compiler stands behind a launcher of the user's own, as in `sh log.sh nvcc`.
fn wrapped_compiler(argv: &[String]) -> Option<usize> {
    // After an option, a compiler's name is that option's value, as in `mpicxx -ccbin g++`.
    let mut operands = argv.iter().take_while(|word| !word.starts_with('-'));
    operands.position(|word| is_compiler(program_name(word)))
}

/// Also with a target before it or a version after it, as in `x86_64-linux-gnu-g++-12`.
pub(crate) fn is_compiler(name: &str) -> bool {
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-'));
    bare.rsplit('-').next().is_some_and(|last| COMPILERS.contains(&last))
}

/// Whether a program is a compiler, or a wrapper that takes a compiler's options.
pub(crate) fn is_driver(name: &str) -> bool {
    is_compiler(name) || MPI_WRAPPERS.contains(&name.split('.').next().unwrap_or(name))
}

/// The value that the compiler sees for an environment variable.
pub(crate) fn variable(launcher: &[String], name: &str) -> Option<String> {
    let assigned =
        launcher.iter().rev().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
    assigned.map(str::to_owned).or_else(|| std::env::var(name).ok())
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| is_identifier(name))
}

pub(crate) fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
