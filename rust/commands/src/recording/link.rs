//! Finds the output and the inputs of a command that links or archives.

use camino::{Utf8Path, Utf8PathBuf};

use super::compile::get_operand;
use super::{BuildStep, Invocation, LinkEntry};
use crate::{Command, Driver, Error, paths};

/// The linker's options whose value is the next word and may name a file that is no input.
#[rustfmt::skip]
const LINKER_OPTIONS_WITH_VALUE: &[&str] = &[
    "-h", "-soname", "--soname", "-T", "--script", "-Map", "--version-script", "-version-script",
    "--dynamic-list", "-dynamic-linker", "--dynamic-linker", "-plugin", "--dependency-file",
    "--exclude-libs", "--retain-symbols-file",
];

/// An input of the linker, as its command line spells it.
enum Input {
    File(String),
    Library { name: String, is_static: bool },
}

#[derive(Default)]
struct LinkerArguments {
    output: Option<String>,
    inputs: Vec<Input>,
    /// Each applies to every `-l`, wherever it stands.
    library_directories: Vec<String>,
}

impl LinkerArguments {
    fn parse(words: impl IntoIterator<Item = String>) -> Self {
        let (mut parsed, mut is_static) = (Self::default(), false);
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let mut get_value = |option: &str| match word.strip_prefix(option)? {
                "" => words.next(),
                value => Some(value.to_owned()),
            };
            if let Some(name) = get_value("-l") {
                parsed.inputs.push(Input::Library { name, is_static });
            } else if let Some(directory) = get_value("-L") {
                parsed.library_directories.push(directory);
            } else if let Some(path) = get_value("-o") {
                parsed.output = Some(path);
            } else if LINKER_OPTIONS_WITH_VALUE.contains(&word.as_str()) {
                words.next();
            } else if matches!(word.as_str(), "-static" | "-Bstatic" | "-Bdynamic") {
                is_static = word != "-Bdynamic";
            } else if !word.starts_with('-') {
                parsed.inputs.push(Input::File(word));
            }
        }
        parsed
    }
}

/// The arguments that a compiler driver passes to the linker, with sources for their objects.
fn get_linker_words(command: &Command) -> Vec<String> {
    let mut words = Vec::from_iter(command.has("-static").then(|| "-static".to_owned()));
    for argument in &command.arguments {
        words.extend(get_operand(argument).map(str::to_owned));
        let Some(option) = argument.role.as_other() else { continue };
        let is_list = command.driver == Driver::Nvcc;
        let items = option.value().unwrap_or_default().split(|c| is_list && c == ',');
        match option.name() {
            name @ ("-l" | "-L") => words.extend(items.map(|item| format!("{name}{item}"))),
            "-Xlinker" => {
                let items = items.flat_map(|item| item.split(|c| is_list && c == ' '));
                words.extend(items.map(str::to_owned));
            }
            name => {
                let items = name.strip_prefix("-Wl,").into_iter().flat_map(|list| list.split(','));
                words.extend(items.map(str::to_owned));
            }
        }
    }
    words
}

impl Invocation {
    pub(super) fn get_link_entry(
        &self,
        command: &Command,
        argv: &[String],
    ) -> Result<LinkEntry, Error> {
        let words = self.expand_response_files(get_linker_words(command), false)?;
        let default_name = match () {
            () if command.has("-lib") => "a.a",
            () if command.has("-dlink") || command.has("--device-link") => "a_dlink.o",
            () => "a.out",
        };
        Ok(LinkEntry {
            directory: self.directory.clone(),
            arguments: argv.to_vec(),
            output: self.resolve_compiler_output(command, default_name.into()),
            inputs: self.resolve_inputs(&LinkerArguments::parse(words)),
        })
    }

    pub(super) fn read_linker_command(&self) -> Result<BuildStep, Error> {
        let arguments = self.expand_response_files(self.argv.clone(), false)?;
        let parsed = LinkerArguments::parse(arguments[1..].iter().cloned());
        let entry = LinkEntry {
            directory: self.directory.clone(),
            output: self.resolve_output(parsed.output.as_deref().unwrap_or("a.out").into()),
            inputs: self.resolve_inputs(&parsed),
            arguments,
        };
        Ok(BuildStep { link_entry: Some(entry), ..BuildStep::default() })
    }

    /// `ar [OPTIONS] [-]OPERATION[MODIFIERS] [MEMBER] [COUNT] ARCHIVE FILE...`
    pub(super) fn read_archiver_command(&self) -> Result<BuildStep, Error> {
        let arguments = self.expand_response_files(self.argv.clone(), false)?;
        let (mut letters, mut operands) = (String::new(), Vec::new());
        let mut words = arguments[1..].iter();
        while let Some(word) = words.next() {
            if matches!(word.as_str(), "--plugin" | "--target" | "--output") {
                words.next();
            } else if word.starts_with("--") || word.starts_with("-X") {
                continue;
            } else if word.starts_with('-') || letters.is_empty() {
                letters += word;
            } else {
                operands.push(word);
            }
        }
        let skipped_count = letters.matches(['a', 'b', 'i', 'N', 'l']).count();
        let Some([archive, members @ ..]) =
            operands.get(skipped_count..).filter(|_| letters.contains(['r', 'q']))
        else {
            return Ok(BuildStep::default());
        };
        let output = self.resolve_output(Utf8Path::new(archive));
        let inputs = members.iter().filter_map(|path| self.find_file(path)).collect();
        Ok(BuildStep {
            extends_archive: output.is_file(),
            link_entry: Some(LinkEntry {
                directory: self.directory.clone(),
                arguments,
                output,
                inputs,
            }),
            compile_entries: Vec::new(),
        })
    }

    fn resolve_inputs(&self, arguments: &LinkerArguments) -> Vec<Utf8PathBuf> {
        let find_input = |input: &Input| match input {
            Input::File(path) => self.find_file(path),
            Input::Library { name, is_static } => {
                let file_names = match name.strip_prefix(':') {
                    Some(file_name) => vec![file_name.to_owned()],
                    None if *is_static => vec![format!("lib{name}.a")],
                    None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
                };
                let directories = arguments.library_directories.iter().map(String::as_str);
                directories.chain(self.get_search_path("LIBRARY_PATH")).find_map(|directory| {
                    file_names
                        .iter()
                        .find_map(|name| self.find_file(&format!("{directory}/{name}")))
                })
            }
        };
        arguments.inputs.iter().filter_map(find_input).collect()
    }

    /// The real path of an input, so that `libx.so` equals the output `libx.so.1` that it links to.
    /// A source keeps the spelling of its compile entry.
    fn find_file(&self, path: &str) -> Option<Utf8PathBuf> {
        let path = paths::resolve(&self.directory, path);
        let is_source = crate::Dialect::of_suffix(&path).is_some();
        path.is_file().then(|| if is_source { path } else { paths::canonical(&path) })
    }
}
