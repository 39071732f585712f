//! `check`, `diff` and `apply`.

use crate::arguments::{Change, Check, Format, Verification};
use crate::baseline::Baseline;
use crate::compile_check::CompileCheck;
use crate::format_code::Formatter;
use crate::formats::{self, Checked};
use crate::output::{Status, print};
use crate::report::{Report, coloured, note};
use crate::write::{self, Access};
use camino::Utf8Path;
use cudaxform_driver::{
    CompilerError, ExternalTools, Project, Purpose, Session, VerificationResult,
    open_helper_header, refuse_unread_sources,
};
use cudaxform_engine::{Outcome, Rewrite, Rules, Scope, Severity};
use cudaxform_facts::{FileId, Parse, Program};
use miette::{Result, bail, miette};

fn status(attention: bool) -> Status {
    if attention { Status::Attention } else { Status::Clean }
}

pub fn check(arguments: &Check) -> Result<Status> {
    let mut rules = arguments.rules.load()?;
    let baseline_path = arguments.baseline.as_deref();
    let mut baseline =
        baseline_path.filter(|_| !arguments.update_baseline).map(Baseline::read).transpose()?;
    let (project, lock) = arguments.sources.open_project(Access::Read)?;
    // A port's definitions are findings until the header has them.
    if rules.target.is_some() {
        open_helper_header(&mut rules, &project.scope.root)?;
    }
    let (mut session, mut outcome) = project.run_rules(&rules)?;
    refuse_unread_sources(&project, &rules, &session, &mut outcome, Purpose::Check);
    // A report carries only the fixes that `apply --partial` would write.
    if matches!(arguments.format, Format::Sarif) || arguments.export_fixes.is_some() {
        project.verify(&rules, &mut session, &mut outcome, true, &())?;
    }
    drop(lock);
    if let Some(path) = baseline_path.filter(|_| arguments.update_baseline) {
        baseline
            .insert(Baseline::from_outcome(&session.program, &project.scope.root, &outcome))
            .write(path)?;
    }
    if let Some(baseline) = baseline {
        let count = baseline.suppress_findings(&session.program, &project.scope.root, &mut outcome);
        note(&format!("{count} in the baseline"));
    }
    let report = Report::new(&session, &outcome);
    let checked =
        Checked { session: &session, outcome: &outcome, rules: &rules, root: &project.scope.root };
    if let Some(path) = &arguments.export_fixes {
        std::fs::write(path, formats::format_replacements(&checked)?)
            .map_err(|error| miette!("cannot write {path}: {error}"))?;
    }
    match arguments.format {
        Format::Text => report.findings().map(|()| report.problems())?,
        Format::Json => drop(print(formats::json(&checked).as_bytes())?),
        Format::Sarif => drop(print(formats::sarif(&checked).as_bytes())?),
        Format::Github => drop(print(formats::github(&checked).as_bytes())?),
    }
    report.summary("to change");
    Ok(status(
        !outcome.refusals.is_empty()
            || outcome.findings.iter().any(|finding| finding.severity > Severity::Note)
            || unparsed(&session, &rules, &project.scope).next().is_some(),
    ))
}

/// The parses whose errors could hide a match.
fn unparsed<'a>(
    session: &'a Session<'_>,
    rules: &Rules,
    scope: &Scope,
) -> impl Iterator<Item = &'a Parse> {
    let path = |file: &FileId| &session.program.source(*file).path;
    let is_selected =
        move |file| scope.selected.iter().any(|chosen| path(file).starts_with(chosen));
    let is_excluded = move |file| rules.excludes(path(file), &scope.root);
    let built = session.program.parses.iter().filter(|parse| !parse.speculative);
    built.filter(move |parse| {
        // Nobody knows what a file includes if clang failed on it.
        !parse.errors.is_empty()
            && !parse.files.first().is_some_and(is_excluded)
            && (scope.selected.is_empty() || parse.failed || parse.files.iter().any(is_selected))
    })
}

/// Past an error, the engine refuses what it cannot see. Where clang failed, it may not even know.
fn change_status(session: &Session<'_>, outcome: &Outcome, rules: &Rules, scope: &Scope) -> Status {
    status(
        !outcome.refusals.is_empty() || unparsed(session, rules, scope).any(|parse| parse.failed),
    )
}

/// The programs that the command line asks for beside clang.
struct Tools<'a> {
    formatter: Option<Formatter>,
    compile_check: Option<CompileCheck<'a>>,
}

impl ExternalTools for Tools<'_> {
    fn format(&self, program: &Program, outcome: &mut Outcome) -> Result<()> {
        self.formatter.iter().try_for_each(|formatter| formatter.format_all(program, outcome))
    }

    fn compile(&self, files: &[&Utf8Path], rewrites: &[Rewrite]) -> Result<Vec<CompilerError>> {
        self.compile_check
            .as_ref()
            .map_or(Ok(Vec::new()), |check| check.find_errors(files, rewrites))
    }
}

/// The changes to make, after reporting their refusals. There are none if one was refused, unless
/// they may be partial. A change that fails `verification` is refused too.
fn plan<'a>(
    arguments: &Change,
    project: &'a Project,
    rules: &Rules,
    verification: Option<Verification>,
) -> Result<Option<(Session<'a>, Outcome, Status)>> {
    let find = || Formatter::find(arguments.sources.timeout);
    let create_check = || CompileCheck::new(project, arguments.sources.timeout);
    let tools = Tools {
        formatter: arguments.format_code.then(find).transpose()?,
        compile_check: (verification == Some(Verification::Compiler))
            .then(create_check)
            .transpose()?,
    };
    if tools.compile_check.is_some()
        && let Some(platform) = rules.target
    {
        bail!(
            help = "leave it out; the result is parsed with the target's toolkit",
            "--verify=compiler runs the commands of the present toolkit, and the rules port to {platform}"
        );
    }
    let (mut session, mut outcome) = project.run_rules(rules)?;
    let warning = refuse_unread_sources(project, rules, &session, &mut outcome, Purpose::Change);
    warning.iter().for_each(|warning| note(warning));
    let is_usable = |outcome: &Outcome| outcome.refusals.is_empty() || arguments.partial;
    let mut verdict = VerificationResult::default();
    if is_usable(&outcome) && verification.is_some() {
        verdict = project.verify(rules, &mut session, &mut outcome, arguments.partial, &tools)?;
    } else if is_usable(&outcome) {
        tools.format(&session.program, &mut outcome)?;
    }
    let report = Report::new(&session, &outcome);
    report.remarks(rules);
    report.problems();
    report.verdict(&verdict);
    if !is_usable(&outcome) {
        report.summary("to change");
        return Ok(None);
    }
    let is_port_incomplete =
        verdict.port.iter().any(|port| port.files.values().any(Option::is_some));
    let status = match is_port_incomplete {
        true => Status::Attention,
        false => change_status(&session, &outcome, rules, &project.scope),
    };
    Ok(Some((session, outcome, status)))
}

pub fn diff(arguments: &Change) -> Result<Status> {
    let mut rules = arguments.rules.load()?;
    let (project, lock) = arguments.sources.open_project(Access::Read)?;
    open_helper_header(&mut rules, &project.scope.root)?;
    let Some((session, outcome, status)) = plan(arguments, &project, &rules, arguments.verify)?
    else {
        note("there is no patch; --partial prints the changes that are whole");
        return Ok(Status::Attention);
    };
    // A pager may hold the patch for long.
    drop(lock);
    let patches = outcome.rewrites.iter().map(|rewrite| {
        cudaxform_engine::patch(
            rewrite.path.strip_prefix(&project.scope.root).unwrap_or(&rewrite.path),
            &rewrite.original,
            &rewrite.result(),
        )
    });
    print(&coloured(patches.collect::<Vec<_>>().concat()))?;
    Report::new(&session, &outcome).summary("to change");
    Ok(status)
}

pub fn apply(arguments: &Change) -> Result<Status> {
    let mut rules = arguments.rules.load()?;
    let (project, _lock) = arguments.sources.open_project(Access::Write)?;
    open_helper_header(&mut rules, &project.scope.root)?;
    let Some((session, outcome, status)) =
        plan(arguments, &project, &rules, Some(arguments.verify.unwrap_or(Verification::Parse)))?
    else {
        note("nothing was written; --partial writes the changes that are whole");
        return Ok(Status::Attention);
    };
    write::all(&project.scope.root, &outcome.rewrites)?;
    Report::new(&session, &outcome).summary("changed");
    Ok(status)
}
