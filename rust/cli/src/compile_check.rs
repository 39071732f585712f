//! `--verify=compiler`: compiles each affected file with its own command, on the rewritten text.

use crate::launcher::overlay::Overlay;
use crate::report::note;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::Command;
use cudaxform_driver::Project;
use cudaxform_driver::child::{ChildResult, exchange};
use cudaxform_driver::{CompilerError, Parser, map_in_order};
use cudaxform_engine::Rewrite;
use miette::{Context, IntoDiagnostic, Result, bail, miette};
use std::time::Duration;

pub struct CompileCheck<'a> {
    project: &'a Project,
    timeout: Duration,
}

impl<'a> CompileCheck<'a> {
    pub fn new(project: &'a Project, timeout: u64) -> Result<CompileCheck<'a>> {
        if project.commands.is_empty() {
            bail!(
                help = "name its directory with -p, or write it with `cudaxform record -- BUILD_COMMAND`",
                "--verify=compiler needs the commands of a compile_commands.json"
            );
        }
        Ok(CompileCheck { project, timeout: Duration::from_secs(timeout) })
    }

    /// The first error of each of `files` that compiles as it is, and not with `rewrites`.
    pub fn find_errors(
        &self,
        files: &[&Utf8Path],
        rewrites: &[Rewrite],
    ) -> Result<Vec<CompilerError>> {
        let texts = rewrites.iter().map(|each| (each.path.clone(), each.result())).collect();
        let sources: Vec<_> = files.iter().flat_map(|file| file.canonicalize_utf8()).collect();
        let overlay = Overlay::new(texts, &sources)
            .into_diagnostic()
            .wrap_err("cannot keep the rewritten text for the compiler")?;
        let mut commands = Vec::new();
        for &file in files {
            match self.project.commands.get(file) {
                Some(own) => commands.extend(own.iter().map(|command| (file, command))),
                None => warn_unverified(file, "the database has no command for it"),
            }
        }
        let check = |&(file, command): &(&Utf8Path, &Command)| -> Result<_> {
            let Some(output) = self.compile(command, overlay.as_ref())? else { return Ok(None) };
            if self.compile(command, None)?.is_some() {
                warn_unverified(file, "its command fails on the original too");
                return Ok(None);
            }
            Ok(Some(parse_first_error(file, &command.directory, &output)))
        };
        let (schedule, mut errors) = (Vec::from_iter(0..commands.len()), Vec::new());
        map_in_order(&commands, &schedule, self.project.workers.threads(), &check, |_, error| {
            error.map(|error| errors.extend(error))
        })?;
        Ok(errors)
    }

    /// Returns the compiler's diagnostics if it fails.
    fn compile(&self, command: &Command, overlay: Option<&Overlay>) -> Result<Option<String>> {
        let directory = tempfile::Builder::new().prefix("cudaxform").tempdir().into_diagnostic()?;
        let output_directory = Utf8Path::from_path(directory.path())
            .ok_or_else(|| miette!("the temporary directory's path is not UTF-8"))?;
        let argv = command.compile_into(output_directory).to_argv();
        let mut process = match overlay {
            Some(overlay) => {
                overlay.command(argv.iter().map(Into::into).collect()).into_diagnostic()?
            }
            None => {
                let mut process = std::process::Command::new(&argv[0]);
                process.args(&argv[1..]);
                process
            }
        };
        process.current_dir(&command.directory).env("TMPDIR", output_directory);
        match exchange(&mut process, b"", self.timeout) {
            Ok(ChildResult::Output(_)) => Ok(None),
            Ok(ChildResult::Failed(diagnostics)) => Ok(Some(diagnostics)),
            Ok(ChildResult::TimedOut) => {
                Err(miette!("{} did not finish (see --timeout)", command.compiler))
            }
            Err(error) => Err(miette!("cannot run {}: {error}", command.compiler)),
        }
    }
}

fn warn_unverified(file: &Utf8Path, cause: &str) {
    note(&format!("warning: {file} is not verified by its compiler, since {cause}"));
}

/// The file and line of `file:line:column: error` or of nvcc's `file(line): error`.
fn parse_location(diagnostic: &str) -> Option<(&str, usize)> {
    let (location, _) = diagnostic.split_once(": ")?;
    let (file, line) = match location.strip_suffix(')') {
        Some(location) => location.rsplit_once('(')?,
        None => location.split_once(':')?,
    };
    Some((file, line.split(':').next()?.parse().ok()?))
}

fn parse_first_error(source: &Utf8Path, directory: &Utf8Path, output: &str) -> CompilerError {
    let errors = output.lines().filter(|line| line.contains("error") || line.contains("fatal"));
    let located = errors.clone().find(|line| parse_location(line).is_some());
    let diagnostic =
        located.or(errors.chain(output.lines()).next()).unwrap_or("it failed with no message");
    let location = parse_location(diagnostic).and_then(|(file, line)| {
        let path: Utf8PathBuf = directory.join(file).canonicalize_utf8().ok()?;
        Some((path, line))
    });
    let message = diagnostic
        .split_once(": ")
        .filter(|_| location.is_some())
        .map_or(diagnostic, |(_, message)| message);
    let message = format!("the compiler reports \"{}\"", message.trim());
    CompilerError { source: source.to_owned(), location, message }
}

#[cfg(test)]
mod tests {
    use super::parse_location;

    #[test]
    fn locations_of_gcc_and_nvcc_are_parsed() {
        assert_eq!(parse_location("src/a.cpp:3:9: error: no `x`"), Some(("src/a.cpp", 3)));
        assert_eq!(parse_location("a (1).cu(12): error: no `x`"), Some(("a (1).cu", 12)));
        assert_eq!(parse_location("ptxas fatal   : Unresolved extern function"), None);
    }
}
