//! `test`: runs each `[[rule.test]]`.

use crate::arguments::Test;
use crate::output::{Status, print};
use crate::report::{note, port_summary};
use crate::toolchain::create_workers;
use camino::Utf8Path;
use cudaxform_driver::load_rules;
use cudaxform_driver::{Project, get_real_path};
use cudaxform_engine::{Example, Outcome, PACKS, Rules, Scope};
use cudaxform_facts::lex::words;
use miette::{IntoDiagnostic, Result, miette};

pub fn run(arguments: &Test) -> Result<Status> {
    // A pack's tests bring the parameters that it requires.
    let name =
        arguments.rules.rules.as_ref().and_then(|name| name.as_str().strip_prefix("builtin:"));
    let examples = match PACKS
        .iter()
        .find(|pack| Some(pack.name) == name && arguments.rules.with.is_empty())
    {
        Some(pack) => {
            let mut rules = pack.load();
            rules.choose(&arguments.rules.only, &arguments.rules.skip)?;
            rules.examples
        }
        None => arguments.rules.load()?.examples,
    };
    let mut failed = 0;
    for example in &examples {
        if let Err(why) = try_example(example, &arguments.flags)? {
            failed += 1;
            print(
                format!(
                    "{}:{}: a test of `{}` failed: {why}\n",
                    example.file, example.line, example.rule
                )
                .as_bytes(),
            )?;
        }
    }
    print(format!("{} passed, {failed} failed\n", examples.len() - failed).as_bytes())?;
    Ok(if failed == 0 { Status::Clean } else { Status::Attention })
}

/// All rules of the test's file run, since they are meant to work together.
fn try_example(example: &Example, flags: &[String]) -> Result<Result<(), String>> {
    let mut rules = load_rules(&example.file, &example.with)?;
    rules.apply_to_every_file();
    let _delay = cudaxform_driver::interrupt::delay();
    let scratch = tempfile::Builder::new().prefix("cudaxform").tempdir().into_diagnostic()?;
    let root = get_real_path(
        Utf8Path::from_path(scratch.path())
            .ok_or_else(|| miette!("the temporary directory's path is not UTF-8"))?,
    )?;
    let file = root.join("test.cu");
    std::fs::write(&file, &example.before).into_diagnostic()?;
    let compilations =
        vec![cudaxform_commands::from_flags(get_real_path(".".into())?, &file, flags)?];
    let scope = Scope { root, ..Scope::default() };
    let project = Project::new(compilations, scope, create_workers(None, 600)?).checked()?;
    let mut session = project.start_session(Some(&rules))?;
    if let Some((place, message)) = session.errors().into_values().next() {
        return Ok(Err(format!("line {} of `before` does not compile: {message}", place.line)));
    }
    let mut outcome = session.run_to_fixed_point(&rules, &project.scope, Vec::new)?;
    let verdict = project.verify(&rules, &mut session, &mut outcome, false, &())?;
    let unchecked = verdict.port.iter().filter(|port| port.toolkit.is_none());
    unchecked.for_each(|port| note(&port_summary(port)));
    // A test of what a port reports or refuses has, by its nature, something left to port.
    let port = verdict
        .port
        .iter()
        .filter(|_| example.expect.reports.is_none() && example.expect.refusal.is_none());
    let mut errors = port.flat_map(|port| port.files.values().flatten());
    Ok(compare(example, &rules, &outcome).and_then(|()| match errors.next() {
        Some((_, message, line)) => {
            Err(format!("the result does not compile: {message}\n    {line}"))
        }
        None => Ok(()),
    }))
}

fn compare(example: &Example, rules: &Rules, outcome: &Outcome) -> Result<(), String> {
    let expect = &example.expect;
    let refusals: Vec<_> = outcome
        .refusals
        .iter()
        .map(|refusal| format!("test.cu:{}: {}", refusal.place.line, refusal.reason))
        .collect();
    match &expect.refusal {
        Some(expected) if refusals.iter().any(|refusal| refusal.contains(expected)) => {
            return Ok(());
        }
        Some(expected) => {
            return Err(format!("no refusal says `{expected}`; there are {refusals:?}"));
        }
        None if !refusals.is_empty() => return Err(format!("refused: {}", refusals.join("; "))),
        None => {}
    }
    let messages: Vec<_> = outcome
        .findings
        .iter()
        .filter(|finding| finding.rule == example.rule)
        .map(|finding| &finding.message)
        .collect();
    let edits = rules.rules.iter().any(|rule| rule.id == example.rule && rule.edits());
    if let Some(expected) = expect.reports.as_deref().or((!edits).then_some(&[]))
        && !(expected.len() == messages.len()
            && expected.iter().zip(&messages).all(|(part, message)| message.contains(part)))
    {
        return Err(format!("it reports {messages:?}, not {expected:?}"));
    }
    let result = outcome
        .rewrites
        .first()
        .map_or(example.before.clone().into_bytes(), |rewrite| rewrite.result());
    let expected = expect.after.as_ref().unwrap_or(&example.before).as_bytes();
    if words(&result) == words(expected) || (expect.after.is_none() && expect.reports.is_some()) {
        return Ok(());
    }
    Err(format!(
        "the result (+) is not what was expected (-)\n{}",
        String::from_utf8_lossy(&cudaxform_engine::patch("test.cu".into(), expected, &result))
    ))
}
