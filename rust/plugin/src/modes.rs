//! What the plugin does in a user's compile.

use crate::bridge::{self, Level, Message, Pass, Replacement, Response};
use crate::options::{Mode, Options};
use crate::parse::InProcess;
use crate::reader::get_working_directory;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::{Compilation, Dialect, RealPaths};
use cudaxform_driver::{Cache, Session, default_root, load_rules, nearest_rules};
use cudaxform_engine::{
    Outcome, ParseDepth, Rewrite, Rules, Scope, Settings, Severity, SourceLocation,
};
use cudaxform_facts::Program;
use miette::{Context, IntoDiagnostic, Report, Result, bail, miette};
use std::io::Write;

/// Before version 22, clang does not tell a pass which architectures the others are for.
const ARCHITECTURES: [u32; 15] =
    [350, 500, 520, 530, 600, 610, 700, 720, 750, 800, 860, 890, 900, 1000, 1200];

pub fn run(pass: &Pass) -> Result<Response> {
    let options = Options::parse(&pass.options)?;
    let directory = get_working_directory().map_err(Report::msg)?;
    let mut compilation = compilation(pass, &directory)?;
    let source = get_real_path(&compilation.file)?;
    let parser = InProcess::default();
    let mut session = Session::new(&parser, Cache::open());
    session.in_build = true;
    if options.mode == Mode::Facts {
        let root = root(&options, &directory, &source, None)?;
        compilation.separate_libraries(&root, &RealPaths::default());
        read(&mut session, compilation, ParseDepth::Libraries)?;
        let facts = cudaxform_engine::export(&session.program, &root, &|_, _| true);
        print(&options, &source, "json", &facts.text())?;
        return Ok(Response::default());
    }
    let rules_file = options.rules.clone().or_else(|| nearest_rules(source.parent()?));
    let rules_file = rules_file.ok_or_else(|| miette!("there is no rules.toml at or above {source}; name one with -fplugin-arg-cudaxform-rules=FILE"))?;
    let rules = load_rules(&rules_file, &Settings::new())?;
    let root = root(&options, &directory, &source, rules.files.first().map(Utf8PathBuf::as_path))?;
    let scope = Scope {
        root,
        selected: Vec::new(),
        build_directories: Vec::new(),
        only_built: false,
        one_file: true,
        has_spare_core: false,
        expands_helper_header: false,
        keep_lines: matches!(options.mode, Mode::Compile | Mode::Check),
    };
    session.stand_ins = rules.stand_ins.clone();
    compilation.separate_libraries(&scope.root, &RealPaths::default());
    read(&mut session, compilation, rules.get_parse_depth())?;
    let mut outcome = session.run_to_fixed_point(&rules, &scope, Vec::new)?;
    check_for_crash(&session)?;
    if outcome.refusals.is_empty() && options.mode != Mode::Check {
        session.verify(&mut outcome, (&rules, &scope), false, &())?;
    }
    let mut response = Response {
        messages: messages(&outcome, &rules, options.mode, &directory),
        replacements: Vec::new(),
        rule_files: cudaxform_driver::get_rule_dependencies(&rules)
            .into_iter()
            .map(String::from)
            .collect(),
    };
    if !outcome.refusals.is_empty() {
        return Ok(response);
    }
    let results: Vec<_> =
        outcome.rewrites.iter().map(|rewrite| (rewrite, commit(rewrite))).collect();
    match options.mode {
        Mode::Diff => {
            let patches = results.iter().map(|(old, new)| {
                cudaxform_engine::patch(
                    old.path.strip_prefix(&scope.root).unwrap_or(&old.path),
                    &old.original,
                    new,
                )
            });
            print(&options, &source, "diff", &patches.collect::<Vec<_>>().concat())?;
        }
        Mode::Emit => emit(
            &session.program,
            &results,
            &scope.root,
            options.out.as_deref().unwrap_or(&directory),
        )?,
        _ => {}
    }
    // A check leaves the program as it is, but does not report the errors that its rules repair.
    if options.mode != Mode::Check || (pass.syntax_only && !session.errors().is_empty()) {
        response.replacements = results
            .into_iter()
            .map(|(rewrite, text)| Replacement { path: rewrite.path.to_string(), text })
            .collect();
    }
    Ok(response)
}

/// With no facts at all, compiling the original would pass for a rewrite.
fn read(session: &mut Session<'_>, compilation: Compilation, depth: ParseDepth) -> Result<()> {
    session.read(vec![compilation], depth)?;
    check_for_crash(session)
}

fn check_for_crash(session: &Session<'_>) -> Result<()> {
    let failed = session.program.parses.iter().find(|parse| parse.failed && !parse.speculative);
    failed.and_then(|parse| parse.errors.first()).map_or(Ok(()), |(_, why)| Err(miette!("{why}")))
}

fn get_real_path(path: &Utf8Path) -> Result<Utf8PathBuf> {
    path.canonicalize_utf8().into_diagnostic().wrap_err_with(|| format!("cannot find {path}"))
}

fn compilation(pass: &Pass, directory: &Utf8Path) -> Result<Compilation> {
    let flags = crate::arguments::joined(&pass.arguments);
    let language = flags.iter().skip_while(|flag| *flag != "-x").nth(1).map_or("", String::as_str);
    if language.ends_with("cpp-output") || pass.source == "-" {
        bail!(
            "the rules need the source file itself; compile it without -save-temps, and not from standard input"
        );
    }
    if flags.iter().any(|flag| flag == "-include-pch") {
        bail!("the rules cannot reach into a precompiled header; compile without it");
    }
    let dialect = match language {
        "cuda" => Dialect::ClangCuda,
        "c" => Dialect::C,
        _ => Dialect::Cxx,
    };
    let listed = flags
        .iter()
        .find_map(|flag| flag.strip_prefix("-D__CUDA_ARCH_LIST__="))
        .map(|list| list.split(',').flat_map(str::parse).collect());
    let architectures =
        if dialect.is_cuda() { listed.unwrap_or(ARCHITECTURES.to_vec()) } else { Vec::new() };
    Ok(Compilation {
        directory: directory.to_owned(),
        file: directory.join(&pass.source),
        dialect,
        flags,
        architectures,
        ..Compilation::default()
    })
}

/// A build often runs outside the sources, so the default is the first candidate that holds them.
fn root(
    options: &Options,
    directory: &Utf8Path,
    source: &Utf8Path,
    rules: Option<&Utf8Path>,
) -> Result<Utf8PathBuf> {
    let candidates = match &options.root {
        Some(root) => vec![get_real_path(root)?],
        None => [Some(directory), rules.and_then(Utf8Path::parent), source.parent()]
            .into_iter()
            .flatten()
            .map(default_root)
            .collect(),
    };
    candidates
        .into_iter()
        .find(|root| source.starts_with(root))
        .ok_or_else(|| miette!("{source} is outside the root"))
}

fn commit(rewrite: &Rewrite) -> Vec<u8> {
    let edits = rewrite.edits.iter().map(|edit| bridge::Edit {
        offset: edit.range.start as u32,
        length: edit.range.len() as u32,
        text: edit.text.clone(),
    });
    bridge::commit(&rewrite.original, &edits.collect::<Vec<_>>())
}

fn messages(outcome: &Outcome, rules: &Rules, mode: Mode, directory: &Utf8Path) -> Vec<Message> {
    let message = |level, place: &SourceLocation, text| Message {
        level,
        path: place.path.strip_prefix(directory).unwrap_or(&place.path).to_string(),
        offset: place.offset as u32,
        text,
    };
    let only_reports = |id: &str| rules.rules.iter().any(|rule| rule.id == id && !rule.edits());
    let findings = outcome
        .findings
        .iter()
        .filter(|finding| mode == Mode::Check || (!finding.changed && only_reports(&finding.rule)));
    let findings = findings.map(|finding| {
        let level = match finding.severity {
            Severity::Note => Level::Remark,
            Severity::Warning => Level::Warning,
            Severity::Error => Level::Error,
        };
        message(level, &finding.place, format!("{} [cudaxform:{}]", finding.message, finding.rule))
    });
    let refusals = outcome.refusals.iter().flat_map(|refusal| {
        let error = message(
            Level::Error,
            &refusal.place,
            format!("{}; {} [cudaxform:{}]", refusal.reason, refusal.remedy, refusal.rule),
        );
        let note = (refusal.matched != refusal.place)
            .then(|| message(Level::Note, &refusal.matched, "the rule matched here".to_owned()));
        std::iter::once(error).chain(note)
    });
    findings.chain(refusals).collect()
}

/// To standard output, to the file `out`, or to a file named after the source in the directory `out`.
fn print(options: &Options, source: &Utf8Path, extension: &str, bytes: &[u8]) -> Result<()> {
    let Some(out) = &options.out else {
        return std::io::stdout()
            .write_all(bytes)
            .and_then(|()| std::io::stdout().flush())
            .into_diagnostic();
    };
    let is_directory = out.is_dir() || out.as_str().ends_with('/');
    let path = if is_directory {
        out.join(source.file_name().unwrap_or("source")).with_added_extension(extension)
    } else {
        out.clone()
    };
    write(&path, bytes, &|existing| existing == source)
}

/// Copies every file of the project that was read, so that includes find each other under `out`.
fn emit(
    program: &Program,
    results: &[(&Rewrite, Vec<u8>)],
    root: &Utf8Path,
    out: &Utf8Path,
) -> Result<()> {
    for (_, source) in program.project_sources() {
        let Ok(relative) = source.path.strip_prefix(root) else { continue };
        let rewritten = results.iter().find(|(rewrite, _)| rewrite.path == source.path);
        write(
            &out.join(relative),
            rewritten.map_or(&source.bytes[..], |(_, text)| text),
            &|existing| program.file(existing).is_some(),
        )?;
    }
    Ok(())
}

fn write(path: &Utf8Path, bytes: &[u8], is_source: &dyn Fn(&Utf8Path) -> bool) -> Result<()> {
    if path.canonicalize_utf8().is_ok_and(|existing| is_source(&existing)) {
        bail!(
            "out= would overwrite the source file {path}; to change sources, use `cudaxform apply`"
        );
    }
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.and_then(|()| std::fs::write(path, bytes))
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot write {path}"))
}
