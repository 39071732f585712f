//! Splits a compiler command into one entry for each source file.

use std::collections::{HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::{CompileEntry, Invocation, LinkEntry, is_configure_probe};
use crate::{Argument, Command, Dialect, Driver, Role, gcc, paths};

/// The options that stop before the link, each with the extension of its default output file.
#[rustfmt::skip]
const COMPILE_PHASES: &[(&str, Option<&str>)] = &[
    ("-fsyntax-only", None), ("-S", Some("s")), ("-ptx", Some("ptx")), ("--ptx", Some("ptx")),
    ("-cubin", Some("cubin")), ("--cubin", Some("cubin")), ("-fatbin", Some("fatbin")),
    ("--fatbin", Some("fatbin")), ("-optix-ir", Some("optixir")), ("-ltoir", Some("ltoir")),
    ("-cuda", Some("cu.cpp.ii")), ("--cuda", Some("cu.cpp.ii")), ("-c", Some("o")),
    ("-dc", Some("o")), ("-dw", Some("o")), ("--device-w", Some("o")),
];

/// nvcc's phases that exclude `-c`.
const NVCC_LINK_PHASES: &[&str] = &["-link", "-lib", "-run", "--run", "-dlink", "--device-link"];

/// Options that clang reports as unused in a command that does not link.
const LINK_OPTIONS: &[&str] =
    &["-l", "-L", "-Xlinker", "-shared", "-static", "-rdynamic", "-pie", "-no-pie", "-s", "-z"];

/// Whether `command` runs the linker, the device linker or nvcc's archiver.
pub(super) fn is_link(command: &Command) -> bool {
    command.has("-dlink") || !COMPILE_PHASES.iter().any(|(option, _)| command.has(option))
}

/// The path of an input file, whether or not it is C, C++ or CUDA.
pub(super) fn get_operand(argument: &Argument) -> Option<&str> {
    match &argument.role {
        Role::Source(path) => Some(path.as_str()),
        Role::Other(other) if !other.name().starts_with('-') => Some(other.name()),
        _ => None,
    }
}

fn is_link_option(argument: &Argument, driver: Driver) -> bool {
    argument.role.as_other().is_some_and(|option| match driver {
        Driver::Gcc => LINK_OPTIONS.contains(&option.name()) || option.name().starts_with("-Wl,"),
        _ => !argument.for_host && NVCC_LINK_PHASES.contains(&option.name()),
    })
}

/// `argv` without its operands and link options, and the index at which each operand stood.
fn remove_operands<'a>(
    command: &Command,
    argv: &'a [String],
) -> (Vec<String>, HashMap<&'a str, usize>) {
    let is_removed = |argument: &&Argument| {
        get_operand(argument).is_some() || is_link_option(argument, command.driver)
    };
    let removed: HashSet<Vec<String>> =
        command.arguments.iter().filter(is_removed).map(|each| each.role.words()).collect();
    let (mut kept, mut operand_indices) = (argv[..1].to_vec(), HashMap::new());
    let mut rest = &argv[1..];
    while let Some(word) = rest.first() {
        let word_count =
            if gcc::takes_next_word(word) && command.driver == Driver::Gcc { 2 } else { 1 };
        let (argument, tail) = rest.split_at(word_count.min(rest.len()));
        let is_nvcc_value =
            kept.last().is_some_and(|last| ["-o", "-MT", "-include"].contains(&&**last));
        if removed.contains(argument) && !is_nvcc_value {
            operand_indices.insert(word.as_str(), kept.len());
        } else {
            kept.extend_from_slice(argument);
        }
        rest = tail;
    }
    (kept, operand_indices)
}

impl Invocation {
    /// clang's tools accept only one source file for each entry.
    pub(super) fn get_compile_entries(
        &self,
        command: &Command,
        argv: &[String],
        link_entry: Option<&LinkEntry>,
    ) -> Vec<CompileEntry> {
        let (options, operand_indices) = remove_operands(command, argv);
        let create_entry = |(source, dialect): (&Utf8Path, Dialect)| {
            let file = paths::resolve(&self.directory, source);
            if !file.is_file() || is_configure_probe(&file) {
                return None;
            }
            let mut arguments = options.clone();
            // gcc's `-x` applies to the files after it.
            arguments.insert(*operand_indices.get(source.as_str())?, source.to_string());
            if link_entry.is_some() {
                arguments.insert(1, "-c".to_owned());
            }
            arguments.extend(self.get_include_options(dialect));
            let output = match link_entry {
                Some(link) => Some(link.output.clone()),
                None => self.get_object_path(command, source),
            };
            Some(CompileEntry { directory: self.directory.clone(), file, arguments, output })
        };
        command.sources().filter_map(create_entry).collect()
    }

    fn get_object_path(&self, command: &Command, source: &Utf8Path) -> Option<Utf8PathBuf> {
        let extension = COMPILE_PHASES.iter().find(|(option, _)| command.has(option))?.1?;
        let default_name = Utf8Path::new(source.file_name()?).with_extension(extension);
        let is_printed = command.output().is_some_and(|output| output == "-");
        (!is_printed).then(|| self.resolve_compiler_output(command, &default_name))
    }

    /// The options that are equivalent to the build's `CPATH` and its counterpart for `dialect`.
    fn get_include_options(&self, dialect: Dialect) -> impl Iterator<Item = String> {
        let variable = if dialect == Dialect::C { "C_INCLUDE_PATH" } else { "CPLUS_INCLUDE_PATH" };
        let user = self.get_search_path("CPATH").map(|directory| format!("-I{directory}"));
        let system = self.get_search_path(variable).flat_map(|directory| ["-isystem", directory]);
        user.chain(system.map(str::to_owned))
    }
}
