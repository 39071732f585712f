//! What GCC, or a compiler that follows it, prints for `-E -dM -v`.

use std::collections::BTreeMap;
use std::env::consts::ARCH;

use camino::{Utf8Path, Utf8PathBuf};

use super::Probe;
use crate::{Compilation, Dialect, launcher, paths};

/// The macros that identify a compiler and its language version.
#[rustfmt::skip]
const IDENTITY_MACROS: [&str; 13] = [
    "__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__", "__GNUG__", "__GXX_ABI_VERSION",
    "__VERSION__", "__clang__", "__clang_major__", "__clang_minor__", "__clang_patchlevel__",
    "__clang_version__", "__llvm__", "__cplusplus",
];

/// The starts of the flags that change the default include directories.
#[rustfmt::skip]
const SEARCH_FLAGS: [&str; 8] = [
    "--sysroot=", "-isysroot", "--target=", "--gcc-toolchain=", "--gcc-install-dir=", "-stdlib=",
    "-m32", "-nostdinc",
];

pub(super) fn create_probe(
    program: Utf8PathBuf,
    compilation: &Compilation,
    names_standard: bool,
) -> Probe {
    let language = if compilation.dialect == Dialect::C { "-xc" } else { "-xc++" };
    let is_relevant = |flag: &&String| {
        SEARCH_FLAGS.iter().any(|start| flag.starts_with(start))
            || names_standard && (flag.starts_with("-std=") || *flag == "-ansi")
    };
    let fixed = ["-E", "-dM", "-v", language, "/dev/null"].map(str::to_owned);
    let flags = compilation.flags.iter().filter(is_relevant).cloned();
    Probe { program, arguments: flags.chain(fixed).collect() }
}

pub(super) struct HostSetup {
    identity_macros: BTreeMap<String, Option<String>>,
    /// The compiler's default language standard, as a flag.
    standard: Option<String>,
    flags: Vec<String>,
}

impl HostSetup {
    pub(super) fn parse(output: &str) -> Option<HostSetup> {
        let definitions = output.lines().filter_map(|line| line.strip_prefix("#define "));
        let macros: BTreeMap<_, _> = definitions.filter_map(|text| text.split_once(' ')).collect();
        let list = output.split_once("#include <...> search starts here:\n")?.1;
        let list = list.split_once("End of search list.")?.0;
        let mut flags = vec!["-nostdlibinc".to_owned()];
        flags.extend(convert_directories(
            list.lines().map(|line| paths::resolve("/".into(), line.trim())),
        ));
        let target = output.lines().find_map(|line| line.strip_prefix("Target: "));
        flags.extend(
            target.filter(|name| !name.starts_with(ARCH)).map(|name| format!("--target={name}")),
        );
        // Names that are not reserved come from a wrapper, such as `mpicxx`.
        let added = macros.iter().filter(|(name, _)| {
            !name.starts_with('_') && !["linux", "unix", "i386"].contains(name)
        });
        flags.extend(added.map(|(name, value)| format!("-D{name}={value}")));
        let get_value = |name: &str| macros.get(name).map(|&value| value.to_owned());
        let identity_macros = IDENTITY_MACROS.map(|name| (name.to_owned(), get_value(name))).into();
        Some(HostSetup { identity_macros, standard: get_standard(&macros), flags })
    }

    pub(super) fn apply(&self, compilation: &mut Compilation, names_standard: bool) {
        if let Some(standard) = self.standard.as_ref().filter(|_| !names_standard) {
            let assumed = compilation.flags.iter_mut().filter(|flag| flag.starts_with("-std="));
            assumed.for_each(|flag| flag.clone_from(standard));
        }
        compilation.flags.extend_from_slice(&self.flags);
        compilation.host_macros = self.identity_macros.clone();
    }
}

/// Clang's own headers take the position of the compiler's, which move last for `omp.h` and its kin.
fn convert_directories(directories: impl Iterator<Item = Utf8PathBuf>) -> Vec<String> {
    let is_in = |directory: &Utf8Path, depth: usize, name: &str| {
        directory.ends_with("include")
            && directory.iter().nth_back(depth).is_some_and(|part| part.starts_with(name))
    };
    let (mut flags, mut last, mut option) = (Vec::new(), None, "-isystem");
    for directory in directories {
        if is_in(&directory, 2, "clang") {
            option = "-idirafter";
        } else if is_in(&directory, 3, "gcc") && last.is_none() {
            option = "-idirafter";
            last = Some(format!("{option}{directory}"));
        } else {
            flags.push(format!("{option}{directory}"));
        }
    }
    flags.extend(last);
    flags
}

fn get_standard(macros: &BTreeMap<&str, &str>) -> Option<String> {
    let get_year = |name| macros.get(name)?.get(2..4);
    match (get_year("__cplusplus"), get_year("__STDC_VERSION__")) {
        (Some(year @ ("11" | "14" | "17" | "20" | "23")), _) => Some(format!("-std=gnu++{year}")),
        (None, Some(year @ ("11" | "17" | "23"))) => Some(format!("-std=gnu{year}")),
        _ => None,
    }
}

/// Without its cross-compiler a file is parsed for this machine, which has other instruction sets.
pub(super) fn drop_foreign_options(compilation: &mut Compilation, compiler: &str) {
    let name = launcher::program_name(compiler);
    if name.contains("-linux-") && !name.starts_with(ARCH) {
        compilation.flags.retain(|flag| !flag.starts_with("-m"));
    }
}
