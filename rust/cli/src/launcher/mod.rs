//! `run`: a compiler launcher. It runs the rules on what one command compiles, and has the
//! compiler read the result.

mod outputs;
pub mod overlay;
mod sccache;
mod unread;

use crate::arguments::RuleChoice;
use crate::output::Status;
use crate::report::Report;
use crate::toolchain;
use crate::toolchain::create_workers;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::{
    Command, Compilation, Driver, Toolkit, is_configure_probe, is_run_by_compiler_cache,
};
use cudaxform_driver::{Project, get_real_path};
use cudaxform_driver::{Session, default_root, get_rule_dependencies, nearest_rules};
use cudaxform_engine::{Finding, Outcome, Rules, Scope, Severity};
use cudaxform_facts::{FileId, Parse};
use miette::{Context, IntoDiagnostic, Result, bail, miette};
use outputs::Outputs;
use overlay::{Overlay, Texts, create_command};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Stdio};

const CANNOT_KEEP: &str = "cannot keep the rewritten text for the compiler";

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    rules: RuleChoice,
    /// Only files under this directory are changed [default: the git top level, else . or the rule file's directory]
    #[arg(long, value_name = "FOLDER")]
    root: Option<Utf8PathBuf>,
    /// Give up on a parse after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    timeout: u64,
    /// The compiler and its arguments
    // A ccache that runs this command drops the `--`, or moves it.
    #[arg(trailing_var_arg = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Returns only if the compiler did not run; otherwise the process ends with the compiler's status.
pub fn run(mut arguments: Run) -> Result<Status> {
    // There, before the source, is where ccache moves our `--`. Only clang would accept it.
    if let [_, .., dashes, source] = &arguments.command[..]
        && dashes == "--"
        && !source.as_encoded_bytes().starts_with(b"-")
    {
        arguments.command.remove(arguments.command.len() - 2);
    }
    let command = arguments.parse_command()?;
    let sources = project_sources(&command);
    if sources.is_empty() {
        return hand_over(&arguments.command);
    }
    let is_ours = |word: &String| Utf8Path::new(word).file_name() == Some("cudaxform");
    if Overlay::is_active() || command.launcher.iter().any(is_ours) {
        bail!(
            help = "keep one of them, and combine the rule files with `use`",
            "`cudaxform run` stands twice before the compiler"
        );
    }
    let rules = arguments.load_rules(&sources[0])?;
    let root = arguments.root(&rules, &sources)?;
    let project = Project::new(
        with_toolkits(command.compilations()?)?,
        Scope { root, one_file: true, keep_lines: true, ..Scope::default() },
        // The build system decides how much runs at once.
        create_workers(NonZeroUsize::new(1), arguments.timeout)?,
    );
    let Some(texts) = rewritten(&project, &rules, &command)? else { return Ok(Status::Attention) };
    let rule_files = get_rule_dependencies(&rules);
    // A cache that runs this process takes it for the compiler, and would miss an upgrade of that.
    let compiler = is_run_by_compiler_cache(1).then(|| toolchain::program(&command.compiler));
    let outputs = Outputs::of(&command, &rule_files, compiler.flatten());
    if texts.is_empty() && outputs.is_empty() {
        return hand_over(&arguments.command);
    }
    let overlay = Overlay::new(texts, &sources).into_diagnostic().wrap_err(CANNOT_KEEP)?;
    let exit_code = compile(&command, arguments.command, overlay.as_ref(), &outputs)?;
    drop(overlay);
    process::exit(exit_code)
}

/// Returns the compiler's exit code.
fn compile(
    command: &Command,
    words: Vec<OsString>,
    overlay: Option<&Overlay>,
    outputs: &Outputs,
) -> Result<i32> {
    let mut compiler = match overlay {
        Some(overlay) => overlay
            .command(sccache::remove_sccache(command, words))
            .into_diagnostic()
            .wrap_err(CANNOT_KEEP)?,
        None => create_command(&words),
    };
    let stdout = if outputs.needs_standard_output() { Stdio::piped() } else { Stdio::inherit() };
    let ran = compiler.stdout(stdout).spawn().and_then(process::Child::wait_with_output);
    let ran = ran.map_err(|error| cannot_run(&compiler, &error))?;
    outputs.amend(&ran.stdout)?;
    if let Some(file) = overlay.and_then(Overlay::bypassed) {
        // Make would take the output for up to date.
        if let Some(output) = command.output().filter(|output| output.is_file()) {
            let _ = std::fs::remove_file(output);
        }
        bail!(help = "build again", "{file} was replaced while it was being compiled");
    }
    Ok(ran.status.code().unwrap_or_else(|| 128 + ran.status.signal().unwrap_or(0)))
}

impl Run {
    fn parse_command(&self) -> Result<Command> {
        let words: Vec<_> = self.command.iter().map(|word| word.to_string_lossy()).collect();
        let mut command = Command::parse(".", &words)?;
        if let Some(word) = self.command.iter().find(|word| word.to_str().is_none())
            && command.sources().next().is_some()
        {
            bail!("the argument `{}` is not UTF-8", word.display());
        }
        // Unlike in a database, a bare `nvcc` is the one on this PATH, and so is its toolkit.
        if command.driver == Driver::Nvcc
            && let Some(nvcc) = toolchain::program(&command.compiler)
        {
            command.compiler = nvcc.into_string();
        }
        Ok(command)
    }

    fn load_rules(&self, source: &Utf8Path) -> Result<Rules> {
        let rules = self.rules.rules.clone().or_else(|| nearest_rules(source.parent()?));
        RuleChoice { rules, ..self.rules.clone() }.load()
    }

    /// A build often runs outside the sources, so the default is the first candidate that holds them.
    fn root(&self, rules: &Rules, sources: &[Utf8PathBuf]) -> Result<Utf8PathBuf> {
        if let Some(root) = &self.root {
            return get_real_path(root);
        }
        let here = get_real_path(".".into())?;
        let beside_rules = rules.files.first().and_then(|file| file.parent());
        let mut roots =
            [beside_rules, Some(&here)].into_iter().flatten().map(default_root).collect::<Vec<_>>();
        // Of two that hold the sources, the outer one also holds the headers that they share.
        roots.sort_by_key(|root| root.components().count());
        let holds_sources = |root: &Utf8PathBuf| sources.iter().all(|file| file.starts_with(root));
        roots.into_iter().find(holds_sources).ok_or_else(|| {
            miette!(
                help = "name the project's directory with --root",
                "{} is neither under the working directory nor beside the rules",
                sources[0]
            )
        })
    }
}

/// The real paths of the files to compile. None for a link, a query or a build system's probe.
fn project_sources(command: &Command) -> Vec<Utf8PathBuf> {
    let sources = command.sources().filter_map(|(file, _)| file.canonicalize_utf8().ok());
    let mut sources: Vec<_> = sources.filter(|file| file.is_file()).collect();
    sources.retain(|file| !is_configure_probe(file) && !is_configure_probe(&command.directory));
    sources
}

fn with_toolkits(compilations: Vec<Compilation>) -> Result<Vec<Compilation>> {
    match compilations.iter().find(|each| each.dialect.is_cuda() && each.toolkit.is_none()) {
        None => Ok(compilations),
        Some(cuda) => {
            bail!(help = Toolkit::REMEDY, "no CUDA toolkit was found for {}", cuda.file);
        }
    }
}

/// The text that the compiler is to read in place of each file. None if it must not run.
fn rewritten(project: &Project, rules: &Rules, command: &Command) -> Result<Option<Texts>> {
    let mut session = project.start_session(Some(rules))?;
    let unread = unread::headers(&session, rules, &project.scope, command)?;
    let mut outcome = project.run_to_fixed_point(rules, &mut session, &|| unread.clone())?;
    if outcome.refusals.is_empty() {
        project.verify(rules, &mut session, &mut outcome, false, &())?;
    }
    if !report(&session, &mut outcome, rules, &project.scope.root) {
        return Ok(None);
    }
    let names = &outcome.gaps.names;
    let mut texts = unread::create_error_headers(&unread, &session, rules, &project.scope, names)?;
    texts.extend(outcome.rewrites.iter().map(|rewrite| (rewrite.path.clone(), rewrite.result())));
    Ok(Some(texts))
}

/// Prints refusals, and the findings of rules that only report. Returns whether to compile.
fn report(session: &Session, outcome: &mut Outcome, rules: &Rules, root: &Utf8Path) -> bool {
    // What this file lacks may well be in another.
    outcome.unmatched.clear();
    let report = Report::new(session, outcome);
    report.remarks(rules);
    // With no facts from a file, nothing to do and nothing seen look the same.
    let is_unread = |parse: &Parse| {
        let is_excluded = |file: &FileId| rules.excludes(&session.program.source(*file).path, root);
        parse.failed && !parse.speculative && !parse.files.iter().any(is_excluded)
    };
    let is_blocked = !outcome.refusals.is_empty() || session.program.parses.iter().any(is_unread);
    // Otherwise the errors of a parse are the compiler's to report.
    if is_blocked {
        report.problems();
    }
    let is_fatal = |finding: &Finding| finding.severity == Severity::Error && !finding.changed;
    !is_blocked && !outcome.findings.iter().any(is_fatal)
}

fn hand_over(words: &[OsString]) -> Result<Status> {
    let mut compiler = create_command(words);
    let error = compiler.exec();
    Err(cannot_run(&compiler, &error))
}

fn cannot_run(compiler: &process::Command, error: &std::io::Error) -> miette::Report {
    miette!("cannot run {}: {error}", compiler.get_program().display())
}
