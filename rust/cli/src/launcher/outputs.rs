//! Makes what a compiler writes about its inputs name the rule files too, and not the witness.

use super::overlay::WITNESS;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::{Command, Dependency, Role};
use cudaxform_driver::State;
use memchr::memmem;
use miette::{Context, IntoDiagnostic, Result};
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

/// Without `-MD` or the like, GCC appends a rule to the file that one of these names.
const DEPENDENCY_VARIABLES: [&str; 2] = ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"];

#[derive(Clone, Copy)]
enum Listing {
    /// Rules for Make. With `phony`, each input is also a target of its own.
    Dependencies { phony: bool },
    /// The same, after `length` bytes that other compiles wrote.
    AppendedDependencies { length: usize },
    /// Preprocessed text, from whose line markers a ccache that runs us learns what to watch.
    Preprocessed,
}

pub struct Outputs {
    /// The rule files, and the compiler if a cache must watch it.
    inputs: Vec<Utf8PathBuf>,
    /// A line marker that changes with that compiler, for a cache that hashes only the text.
    compiler_marker: Option<String>,
    /// Where the compiler might write, with what was there before it ran.
    files: Vec<(Utf8PathBuf, State, Listing)>,
    printed: Option<Listing>,
}

impl Outputs {
    pub fn of(
        command: &Command,
        rule_files: &[Utf8PathBuf],
        compiler: Option<Utf8PathBuf>,
    ) -> Outputs {
        let roles = || command.effective_arguments().map(|argument| &argument.role);
        // Which of several files is written depends on the compiler.
        let mut named = get_clang_dependency_files(command);
        let (mut only, mut while_compiling, mut phony) = (false, !named.is_empty(), false);
        for role in roles() {
            match role {
                Role::Dependency(Dependency::File(path)) => named.push(path.clone()),
                Role::Dependency(Dependency::Only { .. }) => only = true,
                Role::Dependency(Dependency::WhileCompiling { .. }) => while_compiling = true,
                Role::Dependency(Dependency::PhonyTargets) => phony = true,
                _ => {}
            }
        }
        let dependencies = Listing::Dependencies { phony };
        let compiler_marker = compiler
            .as_ref()
            .and_then(|path| path.metadata().ok())
            .map(|file| format!("# 1 \"<compiler {} {}>\"\n", file.size(), file.mtime()));
        let inputs = rule_files.iter().cloned().chain(compiler).collect();
        let mut outputs = Outputs { inputs, compiler_marker, files: Vec::new(), printed: None };
        if only {
            outputs.expect(named.last().map(AsRef::as_ref).or(command.output()), dependencies);
        } else if command.has("-E") && !command.has("-P") && !command.has("-dM") {
            outputs.expect(command.output(), Listing::Preprocessed);
        }
        if while_compiling && !only {
            // nvcc and its host compiler may each write one.
            named.extend(usual_names(command));
            let paths = named.iter().flat_map(|path| {
                if path == "-" { Ok(path.clone()) } else { camino::absolute_utf8(path) }
            });
            for path in paths.collect::<BTreeSet<_>>() {
                outputs.expect(Some(&path), dependencies);
            }
        } else if !only
            && let Some(value) =
                DEPENDENCY_VARIABLES.iter().find_map(|name| command.get_variable(name))
        {
            let path = Utf8Path::new(value.split(' ').next().unwrap_or_default());
            let length = path.metadata().map_or(0, |file| file.len() as usize);
            outputs.expect(Some(path), Listing::AppendedDependencies { length });
        }
        outputs
    }

    fn expect(&mut self, path: Option<&Utf8Path>, listing: Listing) {
        match path.filter(|path| !["-", "/dev/stdout"].contains(&path.as_str())) {
            Some(path) => self.files.push((path.to_owned(), State::of(path.as_str()), listing)),
            None => self.printed = Some(listing),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.printed.is_none()
    }

    pub fn needs_standard_output(&self) -> bool {
        self.printed.is_some()
    }

    /// Amends the files that the compiler wrote, and prints what it `printed`.
    pub fn amend(&self, printed: &[u8]) -> Result<()> {
        for (path, before, listing) in &self.files {
            if path.is_file() && State::of(path.as_str()) != *before {
                std::fs::read(path)
                    .and_then(|text| std::fs::write(path, self.amended(&text, *listing)))
                    .into_diagnostic()
                    .wrap_err_with(|| format!("cannot add the rule files to {path}"))?;
            }
        }
        if let Some(listing) = self.printed.filter(|_| !printed.is_empty()) {
            crate::output::print(&self.amended(printed, listing))?;
        }
        Ok(())
    }

    fn amended(&self, text: &[u8], listing: Listing) -> Vec<u8> {
        match listing {
            Listing::Dependencies { phony } => with_inputs(text, &self.inputs, phony),
            Listing::AppendedDependencies { length } => {
                let (earlier, appended) = text.split_at(length.min(text.len()));
                [earlier, &with_inputs(appended, &self.inputs, false)].concat()
            }
            Listing::Preprocessed => {
                let quoted = |file: &Utf8PathBuf| {
                    file.as_str().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
                };
                let markers = self.inputs.iter().map(|file| format!("# 1 \"{}\"\n", quoted(file)));
                let markers = markers.chain(self.compiler_marker.clone());
                let mut text = text.to_vec();
                // A name in angle brackets is no file.
                while let Some(at) = memmem::find(&text, WITNESS.as_bytes()) {
                    text.splice(at..at + WITNESS.len(), *b"<cudaxform>");
                }
                [&text, markers.collect::<String>().as_bytes()].concat()
            }
        }
    }
}

/// The values of `-Xclang -dependency-file -Xclang FILE`.
fn get_clang_dependency_files(command: &Command) -> Vec<Utf8PathBuf> {
    let options = command.effective_arguments().filter_map(|argument| match &argument.role {
        Role::Other(option) if option.name() == "-Xclang" => option.value(),
        _ => None,
    });
    let options: Vec<_> = options.collect();
    let pairs = options.array_windows().filter(|[name, _]| *name == "-dependency-file");
    pairs.map(|[_, path]| path.into()).collect()
}

/// The names that gcc, clang and nvcc give a dependency file when `-MF` does not.
fn usual_names(command: &Command) -> Vec<Utf8PathBuf> {
    let output = command.output().unwrap_or("a.out".into());
    let mut names = vec![output.with_extension("d")];
    for (source, _) in command.sources() {
        let stem = source.file_stem().unwrap_or_default();
        names.push(format!("{stem}.d").into());
        names.push(format!("{}-{stem}.d", output.with_extension("")).into());
        let prefix = command.value("-dumpdir").unwrap_or_default();
        let base = command.value("-dumpbase").unwrap_or(stem);
        let base =
            base.strip_suffix(command.value("-dumpbase-ext").unwrap_or_default()).unwrap_or(base);
        names.extend([
            format!("{prefix}{base}.d").into(),
            format!("{prefix}{base}-{stem}.d").into(),
        ]);
    }
    if let Some(directory) = command.value("-odir") {
        names.extend(names.clone().iter().map(|name| Utf8Path::new(directory).join(name)));
    }
    names
}

/// Adds `inputs` to each of Make's rules that has any, and drops the witness.
fn with_inputs(text: &[u8], inputs: &[Utf8PathBuf], phony: bool) -> Vec<u8> {
    let escaped = |path: &Utf8PathBuf| {
        path.as_str().replace(' ', r"\ ").replace('#', r"\#").replace('$', "$$")
    };
    let mut result = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        let mut line = line.to_vec();
        if let Some(at) = memmem::find(&line, WITNESS.as_bytes()) {
            line.drain(at..at + WITNESS.len());
        }
        let content = line.trim_ascii();
        let is_continued = result.ends_with(b"\\\n");
        if content == b":" || content == b"\\" || (content.is_empty() && !is_continued) {
            continue;
        }
        result.extend(line.trim_ascii_end());
        // The other lines are those of C++ modules: `.PHONY: NAME` and `VARIABLE += NAME`.
        let lists_inputs = !content.ends_with(b"\\")
            && !content.ends_with(b":")
            && !content.starts_with(b".PHONY:")
            && memmem::find(content, b" += ").is_none();
        // FindCUDA takes each line for one path.
        for path in inputs.iter().filter(|_| lists_inputs) {
            result.extend(format!(" \\\n {}", escaped(path)).bytes());
        }
        result.push(b'\n');
    }
    for path in inputs.iter().filter(|_| phony) {
        result.extend(format!("{}:\n", escaped(path)).bytes());
    }
    result
}
