//! A compiler's command line, taken apart so that it can be inspected, changed and run.

use crate::Driver;
use camino::{Utf8Path, Utf8PathBuf};

use crate::argument::{Argument, Dependency, Role};
use crate::options_file::Words;
use crate::{Dialect, Error, gcc, launcher, nvcc, paths};

/// The options that say where a compiler stops.
#[rustfmt::skip]
const PHASES: &[&str] = &[
    "-E", "-S", "-c", "-cubin", "--cubin", "-cuda", "--cuda", "-dc", "-dw", "--device-w", "-fatbin",
    "--fatbin", "-lib", "-link", "-ltoir", "-optix-ir", "-ptx", "--ptx", "-run", "--run",
];

/// The starts of options that write files beside the output.
const KEEPS_FILES: [&str; 4] = ["-keep", "--keep", "-save-temps", "--save-temps"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// Absolute. Relative paths in the arguments start here.
    pub directory: Utf8PathBuf,
    /// The words before the compiler, such as `ccache` or `env NAME=value`.
    pub launcher: Vec<String>,
    pub compiler: String,
    pub driver: Driver,
    /// In order, with options files expanded.
    pub arguments: Vec<Argument>,
    /// From `NVCC_PREPEND_FLAGS` and `NVCC_APPEND_FLAGS`. Never written: nvcc adds them itself.
    prepended: Vec<Argument>,
    appended: Vec<Argument>,
}

impl Command {
    pub fn parse(directory: impl AsRef<Utf8Path>, argv: &[impl AsRef<str>]) -> Result<Self, Error> {
        let directory = paths::absolute(directory.as_ref())?;
        let mut launcher: Vec<String> = argv.iter().map(|word| word.as_ref().to_owned()).collect();
        let index = launcher::compiler_index(&launcher).ok_or(Error::NoCompiler)?;
        let words = launcher.split_off(index + 1);
        let compiler = launcher.remove(index);
        let is_nvcc = launcher::program_name(&compiler).contains("nvcc");
        let driver = if is_nvcc { Driver::Nvcc } else { Driver::Gcc };

        let read_variable = |name| match launcher::variable(&launcher, name) {
            Some(text) if is_nvcc => nvcc::read(&directory, nvcc::split_variable(text)?, driver),
            _ => Ok(Vec::new()),
        };
        let prepended = read_variable("NVCC_PREPEND_FLAGS")?;
        let appended = read_variable("NVCC_APPEND_FLAGS")?;
        let arguments = if is_nvcc {
            nvcc::read(&directory, words, driver)?
        } else {
            gcc::read(Words::new(&directory, words))?.into_iter().map(Argument::from).collect()
        };
        let mut command =
            Self { directory, launcher, compiler, driver, arguments, prepended, appended };
        command.mark_sources();
        Ok(command)
    }

    pub(crate) fn unnamed(directory: &Utf8Path, flags: Vec<String>) -> Result<Self, Error> {
        let directory = paths::absolute(directory)?;
        Ok(Self {
            arguments: nvcc::read(&directory, flags, Driver::Unnamed)?,
            directory,
            launcher: Vec::new(),
            compiler: String::new(),
            driver: Driver::Unnamed,
            prepended: Vec::new(),
            appended: Vec::new(),
        })
    }

    /// A command line, launcher included, that means what `arguments` now say.
    pub fn to_argv(&self) -> Vec<String> {
        let words = self.arguments.iter().flat_map(|argument| match self.driver {
            Driver::Gcc => argument.role.words(),
            Driver::Nvcc | Driver::Unnamed => nvcc::write(argument),
        });
        self.launcher.iter().chain([&self.compiler]).cloned().chain(words).collect()
    }

    /// The command that prints this one's headers, as rules for Make, and writes nothing.
    pub fn listing_headers(&self) -> Self {
        let mut listing = self.clone();
        listing.arguments.retain(|argument| match &argument.role {
            Role::Output(_) | Role::Dependency(_) => false,
            Role::Other(option) => !PHASES.contains(&option.name()),
            _ => true,
        });
        listing.arguments.push(Role::Dependency(Dependency::Only { system_headers: false }).into());
        listing
    }

    /// The command that compiles this one's source without linking, and writes only under
    /// `output_directory`. Of its launchers only `env` stays, so that no cache answers for it.
    pub fn compile_into(&self, output_directory: &Utf8Path) -> Self {
        let mut command = self.clone();
        let is_assignment = |word: &String| word.contains('=') && !word.starts_with('-');
        command.launcher.retain(is_assignment);
        if !command.launcher.is_empty() {
            command.launcher.insert(0, "env".to_owned());
        }
        command.arguments.retain(|argument| match &argument.role {
            Role::Output(_) | Role::Dependency(_) => false,
            Role::Other(option) => !KEEPS_FILES.iter().any(|name| option.name().starts_with(name)),
            _ => true,
        });
        if !PHASES.iter().any(|phase| command.has(phase)) {
            command.arguments.push(Role::of_option("-c", None, vec!["-c".to_owned()]).into());
        }
        command.arguments.push(Role::Output(output_directory.join("output.o")).into());
        command
    }

    /// Every argument that the compiler acts on, those from its environment too.
    pub fn effective_arguments(&self) -> impl DoubleEndedIterator<Item = &Argument> {
        self.prepended.iter().chain(&self.arguments).chain(&self.appended)
    }

    /// The names and values of the compiler's own options, other than those with a role.
    pub(crate) fn options(&self) -> impl DoubleEndedIterator<Item = (&str, Option<&str>)> {
        self.effective_arguments()
            .filter(|argument| !argument.for_host)
            .filter_map(|argument| argument.role.as_other())
            .map(|other| (other.name(), other.value()))
    }

    /// The value that the compiler sees for an environment variable, also through `env`.
    pub fn get_variable(&self, name: &str) -> Option<String> {
        launcher::variable(&self.launcher, name)
    }

    /// What `-o` names.
    pub fn output(&self) -> Option<&Utf8Path> {
        self.effective_arguments().rev().find_map(|argument| match &argument.role {
            Role::Output(path) => Some(path.as_path()),
            _ => None,
        })
    }

    /// Whether an option is given, by its short name.
    pub fn has(&self, option: &str) -> bool {
        self.options().any(|(name, _)| name == option)
    }

    /// The last value given to an option, which is the one that counts.
    pub fn value(&self, option: &str) -> Option<&str> {
        self.options().rfind(|(name, _)| *name == option)?.1
    }

    /// For each argument, the value of the `-x` that governs it.
    pub(crate) fn named_languages(&self) -> Vec<Option<&str>> {
        // nvcc's covers the whole command; gcc's, the files after it.
        if self.driver != Driver::Gcc {
            return vec![self.value("-x"); self.arguments.len()];
        }
        let mut language = None;
        (self.arguments.iter())
            .map(|argument| {
                if let Some(option) = argument.role.as_other().filter(|other| other.name == "-x") {
                    language = option.value();
                }
                language
            })
            .collect()
    }

    /// The dialect of an input, if it is C, C++ or CUDA.
    pub(crate) fn dialect(&self, file: &Utf8Path, language: Option<&str>) -> Option<Dialect> {
        let compiler = launcher::program_name(&self.compiler);
        match language {
            Some("c") => Some(Dialect::C),
            Some("c++") => Some(Dialect::Cxx),
            Some("cu") => Some(Dialect::NvccCuda),
            Some("cuda") => Some(Dialect::ClangCuda),
            None | Some("none") => match Dialect::of_suffix(file)? {
                Dialect::NvccCuda if self.driver == Driver::Gcc => Some(Dialect::ClangCuda),
                // Kokkos's wrapper gives nvcc every C++ file as CUDA.
                Dialect::Cxx if compiler == "nvcc_wrapper" && !self.has("--host-only") => {
                    Some(Dialect::NvccCuda)
                }
                Dialect::C if compiler.contains("++") || compiler.ends_with("cxx") => {
                    Some(Dialect::Cxx)
                }
                dialect => Some(dialect),
            },
            Some(_) => None,
        }
    }

    fn mark_sources(&mut self) {
        let source = |(argument, language): (&Argument, Option<&str>)| {
            let word = argument.role.as_other().filter(|_| !argument.for_host)?.name();
            let is_input = !word.is_empty() && !word.starts_with('-');
            (is_input && self.dialect(word.into(), language).is_some()).then(|| word.into())
        };
        let sources: Vec<Option<Utf8PathBuf>> =
            self.arguments.iter().zip(self.named_languages()).map(source).collect();
        for (argument, source) in self.arguments.iter_mut().zip(sources) {
            if let Some(path) = source {
                argument.role = Role::Source(path);
            }
        }
    }
}
