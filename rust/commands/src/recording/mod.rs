//! Turns a process of a running build into entries for the compilation and link databases.

mod compile;
mod entries;
mod link;
mod program;

pub use entries::{BuildStep, CompileEntry, Invocation, LinkEntry, is_configure_probe};

use camino::{Utf8Path, Utf8PathBuf};

use crate::options_file::{Syntax, Words};
use crate::{Command, Dependency, Driver, Error, Role, paths};

pub use program::Tool;

/// Options with which a compiler generates no code.
const QUERY_OPTIONS: &[&str] = &["-E", "-###", "-dryrun", "--dryrun", "--version", "-V", "--help"];

impl Invocation {
    pub fn get_build_step(&self, tool: Tool) -> Result<BuildStep, Error> {
        if is_configure_probe(&self.directory) {
            return Ok(BuildStep::default());
        }
        let mut step = match tool {
            Tool::Compiler => self.read_compiler_command(),
            Tool::Linker => self.read_linker_command(),
            Tool::Archiver => self.read_archiver_command(),
            Tool::Opaque => Ok(BuildStep::default()),
        }?;
        // A query such as `gcc -dumpversion` has no input, and precompiling has only a header.
        let is_header =
            |path: &Utf8PathBuf| matches!(path.extension(), Some("h" | "hh" | "hpp" | "hxx"));
        step.link_entry.take_if(|entry| entry.inputs.iter().all(is_header));
        Ok(step)
    }

    fn read_compiler_command(&self) -> Result<BuildStep, Error> {
        let Some(argv) = self.get_standalone_argv()? else { return Ok(BuildStep::default()) };
        let command = Command::parse(&self.directory, &argv)?;
        let lists_dependencies = command.arguments.iter().any(|argument| {
            !argument.for_host && matches!(argument.role, Role::Dependency(Dependency::Only { .. }))
        });
        if lists_dependencies
            || QUERY_OPTIONS.iter().any(|option| command.has(option))
            || command.output().is_some_and(|output| output == "/dev/null")
        {
            return Ok(BuildStep::default());
        }
        let link_entry = compile::is_link(&command).then(|| self.get_link_entry(&command, &argv));
        let link_entry = link_entry.transpose()?;
        let compile_entries = self.get_compile_entries(&command, &argv, link_entry.as_ref());
        Ok(BuildStep { compile_entries, link_entry, extends_archive: false })
    }

    /// The command without launchers, response files or a dependence on `PATH` or nvcc's
    /// variables. None if a launcher runs no compiler, as in `ccache --show-stats`.
    fn get_standalone_argv(&self) -> Result<Option<Vec<String>>, Error> {
        let Some(index) = crate::launcher::compiler_index(&self.argv) else { return Ok(None) };
        let mut argv = self.argv[index..].to_vec();
        argv[0] = self.resolve_program(&argv[0]);
        let is_nvcc = Command::parse(&self.directory, &argv[..1])?.driver == Driver::Nvcc;
        if is_nvcc {
            argv.splice(1..1, self.split_variable("NVCC_PREPEND_FLAGS")?);
            argv.extend(self.split_variable("NVCC_APPEND_FLAGS")?);
        }
        let mut argv = self.expand_response_files(argv, is_nvcc)?;
        if is_nvcc {
            let command = Command::parse(&self.directory, &argv)?;
            // Only the full parser finds a response file inside `-Xcompiler`.
            if argv
                .iter()
                .any(|word| word.starts_with('@') || word.contains(",@") || word.contains("=@"))
            {
                argv = command.to_argv();
            }
            let host_compiler = self.environment.get("NVCC_CCBIN");
            if let Some(path) = host_compiler.filter(|_| !command.has("-ccbin")) {
                argv.extend(["-ccbin".to_owned(), path.clone()]);
            }
        }
        Ok(Some(argv))
    }

    fn split_variable(&self, name: &str) -> Result<Vec<String>, Error> {
        let text = self.environment.get(name).cloned().unwrap_or_default();
        shlex::split(&text).ok_or(Error::UnclosedQuote { text })
    }

    /// The items of a colon-separated environment variable.
    fn get_search_path(&self, name: &str) -> impl Iterator<Item = &str> {
        let value = self.environment.get(name);
        value.into_iter().flat_map(|value| value.split(':')).filter(|item| !item.is_empty())
    }

    /// Replaces `@file` and nvcc's `--options-file` by their words, and keeps every other word.
    fn expand_response_files(
        &self,
        argv: Vec<String>,
        is_nvcc: bool,
    ) -> Result<Vec<String>, Error> {
        let mut words = Words::new(&self.directory, argv);
        let mut expanded = Vec::new();
        while let Some(word) = words.next_argument()? {
            let (name, value) = word.split_once('=').map_or((&*word, None), |(n, v)| (n, Some(v)));
            match name {
                "-optf" | "--options-file" if is_nvcc => {
                    let list = value.map_or_else(|| words.value_of(name), |v| Ok(v.to_owned()))?;
                    match list.split_once(',').filter(|_| !list.starts_with('"')) {
                        Some((first, rest)) => {
                            words.splice([first, rest].map(|item| format!("-optf={item}")).into());
                        }
                        None => words.splice_file(list.trim_matches('"'), Syntax::Nvcc)?,
                    }
                }
                "-Xcompiler" | "--compiler-options" | "-Xlinker" if value.is_none() => {
                    expanded.extend([word.clone(), words.value_of(name)?]);
                }
                _ => expanded.push(word),
            }
        }
        Ok(expanded)
    }

    /// The real path of a file that may not exist yet, as the inputs of a later link name it.
    fn resolve_output(&self, path: &Utf8Path) -> Utf8PathBuf {
        let path = paths::resolve(&self.directory, path);
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => paths::canonical(parent).join(name),
            _ => path,
        }
    }

    /// The file that `-o` names, else `default_name` under nvcc's `--output-directory`.
    fn resolve_compiler_output(&self, command: &Command, default_name: &Utf8Path) -> Utf8PathBuf {
        let default_path = Utf8Path::new(command.value("-odir").unwrap_or("")).join(default_name);
        self.resolve_output(command.output().unwrap_or(&default_path))
    }
}
