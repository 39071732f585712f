//! What `nvcc --dryrun` shows of the commands that preprocess a file.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::Probe;
use crate::{Command, Compilation, Dialect, Role, SearchList, Toolkit, paths};

/// The options from which nvcc derives macros or include directories.
#[rustfmt::skip]
const OPTIONS: &[&str] = &[
    "-G", "-arch", "-code", "-dc", "-default-stream", "-dlto", "-dopt", "-enable-tile",
    "--enable-tile", "-ewp", "-expt-extended-lambda", "-expt-relaxed-constexpr", "-extended-lambda",
    "-gencode", "-lto", "-rdc", "-target-dir", "-use_fast_math", "--use_fast_math",
];

/// Stands for the command's system directories, which nvcc searches between its own.
const USER_DIRECTORY: &str = "/cudaxform-user-directory";

pub(super) fn select_options(command: &Command) -> Vec<String> {
    // nvcc passes values through a shell.
    let is_plain = |value: &str| {
        value.chars().all(|each| each.is_ascii_alphanumeric() || "_-=,[]\"".contains(each))
    };
    let options = command.options().filter_map(|(name, value)| match (name, value) {
        ("-fgpu-rdc", _) => Some("-rdc=true".to_owned()),
        ("-fgpu-default-stream=per-thread", _) => Some("-default-stream=per-thread".to_owned()),
        ("--offload-arch", Some(list)) if is_plain(list) => {
            let names = list.split(',').filter_map(|name| name.strip_prefix("sm_"));
            let options = names.map(|name| format!("-gencode=arch=compute_{name},code=sm_{name}"));
            Some(options.collect::<Vec<_>>().join(" "))
        }
        _ if !OPTIONS.contains(&name) => None,
        (_, Some(value)) => is_plain(value).then(|| format!("{name}={}", value.replace('"', ""))),
        (_, None) => Some(name.to_owned()),
    });
    options.flat_map(|words| Vec::from_iter(words.split_whitespace().map(str::to_owned))).collect()
}

pub(super) fn create_probe(
    program: Utf8PathBuf,
    options: &[String],
    host: Option<&Utf8Path>,
    dialect: Dialect,
) -> Probe {
    let language = match dialect {
        Dialect::C => "c",
        Dialect::Cxx => "c++",
        Dialect::NvccCuda | Dialect::ClangCuda => "cu",
    };
    let fixed = ["--dryrun", "-isystem", USER_DIRECTORY, "-x", language, "/dev/null"];
    let mut arguments = Vec::from(fixed.map(str::to_owned));
    arguments.extend(host.map(|host| format!("-ccbin={host}")));
    arguments.extend((!options.iter().any(|option| option == "-dc")).then(|| "-c".to_owned()));
    arguments.extend_from_slice(options);
    Probe { program, arguments }
}

#[derive(Default)]
pub(super) struct NvccSetup {
    host_macros: Vec<String>,
    /// By value of `__CUDA_ARCH__`: the other macros that only its pass defines.
    device_macros: BTreeMap<u32, Vec<String>>,
    /// Those that are searched before the command's system directories, and those after.
    directories: [Vec<Utf8PathBuf>; 2],
}

impl NvccSetup {
    pub(super) fn parse(output: &str) -> Option<NvccSetup> {
        let lines = output.lines().filter(|line| line.contains(" -D__NVCC__ "));
        let words = lines.filter_map(|line| shlex::split(line.strip_prefix("#$ ")?));
        let mut setup = NvccSetup::default();
        for command in words.filter_map(|words| Command::parse("/", &words).ok()) {
            let definitions = command.options().filter(|(name, _)| *name == "-D");
            let macros: Vec<String> =
                definitions.filter_map(|(_, text)| Some(text?.into())).collect();
            let architecture =
                macros.iter().find_map(|text| text.strip_prefix("__CUDA_ARCH__=")?.parse().ok());
            match architecture {
                // CUDA 12 compiles `sm_90a` twice, once without its features.
                Some(number) => setup.device_macros.entry(number).or_default().extend(macros),
                None => {
                    setup.host_macros = macros;
                    setup.directories = split_directories(&command);
                }
            }
        }
        for macros in setup.device_macros.values_mut() {
            macros.retain(|text| {
                !setup.host_macros.contains(text) && !text.starts_with("__CUDA_ARCH__=")
            });
            macros.sort();
            macros.dedup();
        }
        (!setup.host_macros.is_empty()).then_some(setup)
    }

    pub(super) fn apply(&self, compilation: &mut Compilation, assumed_flags: &[String]) {
        let [before, after] = self.directories.each_ref().map(|directories| {
            // Ahead of its usual position, it breaks the C++ library's `#include_next`.
            let moved = directories.iter().filter(|directory| *directory != "/usr/include");
            moved.map(|directory| format!("-isystem{directory}"))
        });
        let macros = self.host_macros.iter().map(|definition| format!("-D{definition}"));
        let own = compilation.flags.iter().filter(|flag| !assumed_flags.contains(flag)).cloned();
        compilation.flags = macros.chain(before).chain(own).chain(after).collect();
        // Only its output tells which toolkit a script named `nvcc` runs.
        let toolkit = self.directories[0].iter().find_map(|path| Toolkit::of_include_dir(path));
        compilation.toolkit = toolkit.or(compilation.toolkit.take());
        if compilation.dialect.is_cuda() && !self.device_macros.is_empty() {
            compilation.architectures = self.device_macros.keys().copied().collect();
            compilation.device_macros = self.device_macros.clone();
        }
    }
}

fn split_directories(command: &Command) -> [Vec<Utf8PathBuf>; 2] {
    let (mut directories, mut is_after) = ([Vec::new(), Vec::new()], false);
    for argument in &command.arguments {
        match &argument.role {
            Role::IncludeDir(_, path) if path == USER_DIRECTORY => is_after = true,
            Role::IncludeDir(list, path) => {
                let side = usize::from(is_after && *list == SearchList::System);
                directories[side].push(paths::canonical(path));
            }
            _ => {}
        }
    }
    directories
}
