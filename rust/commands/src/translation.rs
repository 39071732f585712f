//! Works out how to parse each source file from the command that compiles it.

use crate::flags::Selection;
use crate::{Command, Compilers, Driver, Error, Role, Toolkit, architectures, nvcc_macros, paths};
use crate::{Compilation, Dialect, FatalWarnings};
use camino::Utf8Path;

/// One compilation for each source file that `argv` names; none if it only links or prints.
pub fn from_command(
    directory: impl AsRef<Utf8Path>,
    argv: &[impl AsRef<str>],
) -> Result<Vec<Compilation>, Error> {
    Command::parse(directory, argv)?.compilations()
}

/// The compilation of `file` with flags for nvcc or clang, or a mix of both.
///
/// CUDA is taken to be nvcc's unless the flags say `-x cuda`.
pub fn from_flags(
    directory: impl AsRef<Utf8Path>,
    file: impl AsRef<Utf8Path>,
    flags: &[impl AsRef<str>],
) -> Result<Compilation, Error> {
    let file = file.as_ref();
    let flags = flags.iter().map(|flag| flag.as_ref().to_owned()).collect();
    let command = Command::unnamed(directory.as_ref(), flags)?;
    let is_header = matches!(file.extension(), Some("cuh" | "h" | "hh" | "hpp" | "hxx"));
    let dialect = (command.dialect(file, command.value("-x")))
        .or(is_header.then_some(Dialect::NvccCuda))
        .ok_or_else(|| Error::UnknownLanguage { file: file.to_owned() })?;
    command.compilation(file, dialect)
}

impl Command {
    /// One compilation for each source file, in the order of the arguments.
    pub fn compilations(&self) -> Result<Vec<Compilation>, Error> {
        self.sources().map(|(file, dialect)| self.compilation(file, dialect)).collect()
    }

    /// The files to compile, as they are written; none if the command only links or prints.
    pub fn sources(&self) -> impl Iterator<Item = (&Utf8Path, Dialect)> {
        // Bear also records the `-cc1` process that clang's driver starts.
        let compiles = !["--version", "-V", "--help", "-cc1"].iter().any(|option| self.has(option));
        self.arguments.iter().zip(self.named_languages()).filter_map(move |(argument, language)| {
            match &argument.role {
                Role::Source(file) if compiles => Some((&**file, self.dialect(file, language)?)),
                _ => None,
            }
        })
    }

    pub(crate) fn compilation(
        &self,
        file: &Utf8Path,
        dialect: Dialect,
    ) -> Result<Compilation, Error> {
        let toolkit = self.named_toolkit().or_else(Toolkit::find);
        let by_nvcc = self.driver == Driver::Nvcc || dialect == Dialect::NvccCuda;
        let architectures = if by_nvcc || dialect.is_cuda() {
            architectures::of(self, toolkit.as_ref())?
        } else {
            Vec::new()
        };

        let selection = Selection { command: self, dialect, toolkit: toolkit.as_ref() };
        let (own, of_toolkit) = (selection.of_arguments(), selection.of_toolkit());
        let names_standard = own.iter().any(|flag| flag.starts_with("-std=") || flag == "-ansi");
        let mut flags = match dialect {
            _ if names_standard => Vec::new(),
            Dialect::C => vec!["-std=gnu17".to_owned()],
            _ => vec!["-std=gnu++17".to_owned()],
        };
        let mut assumed_flags = Vec::new();
        if by_nvcc {
            assumed_flags = nvcc_macros::of(self, dialect, toolkit.as_ref(), &architectures);
            // The user's system directories come after nvcc's own headers, and before CCCL.
            let (cccl, runtime): (Vec<_>, Vec<_>) =
                of_toolkit.iter().cloned().partition(|flag| flag.ends_with("/cccl"));
            flags.extend([assumed_flags.clone(), runtime, own, cccl].concat());
            assumed_flags.extend(of_toolkit);
        } else {
            flags.extend(own.into_iter().chain(of_toolkit));
        }

        let compilers =
            Compilers::from_command(self, dialect, toolkit.as_ref(), assumed_flags, names_standard);
        let words: Vec<_> = self.effective_arguments().flat_map(|it| it.role.words()).collect();
        Ok(Compilation {
            directory: self.directory.clone(),
            file: paths::resolve(&self.directory, file),
            dialect,
            flags,
            toolkit,
            architectures: if dialect.is_cuda() { architectures } else { Vec::new() },
            compilers,
            fatal_warnings: FatalWarnings::from_words(&words),
            ..Compilation::default()
        })
    }

    fn named_toolkit(&self) -> Option<Toolkit> {
        let resolve = |path: &str| paths::resolve(&self.directory, path);
        let of_compiler = match self.driver {
            Driver::Nvcc if self.compiler.contains('/') => {
                Toolkit::of_nvcc(resolve(&self.compiler))
            }
            // A bare `nvcc` is whichever the build had on its PATH, which the command does not say.
            _ => None,
        };
        let of_include_path = || {
            self.effective_arguments().find_map(|argument| match &argument.role {
                Role::IncludeDir(_, path) => Toolkit::of_include_dir(&resolve(path.as_str())),
                _ => None,
            })
        };
        of_compiler
            .or_else(|| Toolkit::at(resolve(self.value("--cuda-path")?)))
            .or_else(of_include_path)
    }
}
