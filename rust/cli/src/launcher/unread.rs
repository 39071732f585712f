//! Headers that only a branch left out by the parse includes. The real compiler, whose macros
//! differ from clang's, may still take that branch.

use super::overlay::Texts;
use camino::Utf8PathBuf;
use cudaxform_commands::{Command, Compilation};
use cudaxform_driver::{Disk, Parsed, Parser, Request, Session, closure};
use cudaxform_engine::{Rules, Scope, SourceLocation};
use cudaxform_facts::lex::words;
use cudaxform_facts::{FileId, Source};
use miette::{IntoDiagnostic, Result, bail};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const REMEDY: &str = "but the rules did not see this header: only a branch that clang leaves out \
    includes it. Include it for clang too, or add it to the rule file's exclude";

/// The project's files that the parsed ones include under some condition, and that no parse read.
pub fn headers(
    session: &Session,
    rules: &Rules,
    scope: &Scope,
    command: &Command,
) -> Result<Vec<Utf8PathBuf>> {
    let (program, disk) = (&session.program, Disk::default());
    let mut headers = BTreeSet::new();
    for (job, parse) in session.jobs.iter().zip(&program.parses) {
        for path in parse.files.iter().map(|&file| &program.source(file).path) {
            if !headers.contains(path) {
                headers.extend(closure(path, &job.compilation, &disk));
            }
        }
    }
    headers.retain(|path| program.file(path).is_none());

    let mut skipped = program.parses.iter().flat_map(|parse| &parse.skipped);
    let mut unread = headers.iter().filter_map(|path| disk.text(path));
    if skipped.any(|(file, range)| includes_by_macro(program.source(*file), range))
        || unread.any(|text| {
            includes_by_macro(&Source::new(text.real_path, text.bytes, false), &(0..usize::MAX))
        })
    {
        headers.extend(listed_by_compiler(command)?);
    }
    headers.retain(|path| {
        program.file(path).is_none()
            && path.starts_with(&scope.root)
            && !rules.excludes(path, &scope.root)
    });
    Ok(headers.into_iter().collect())
}

fn includes_by_macro(source: &Source, range: &Range<usize>) -> bool {
    let directives = &source.lexed().directives;
    let first = directives.partition_point(|each| each.bytes.start < range.start);
    directives[first..].iter().take_while(|each| each.bytes.start < range.end).any(|each| {
        let name = source.word(each.lexemes.start + 2);
        source.keyword(each) == b"include" && !matches!(name, [b'"' | b'<', ..])
    })
}

/// Costs a run of the preprocessor, so it is only for names that the text alone does not give.
fn listed_by_compiler(command: &Command) -> Result<Vec<Utf8PathBuf>> {
    let words = command.listing_headers().to_argv();
    let ran = std::process::Command::new(&words[0]).args(&words[1..]).output().into_diagnostic()?;
    if !ran.status.success() {
        bail!("the compiler cannot list the headers:\n{}", String::from_utf8_lossy(&ran.stderr));
    }
    // Make's words end at a space that is not escaped. NUL, which no path holds, marks the others.
    let rules = String::from_utf8_lossy(&ran.stdout).replace(r"\ ", "\0");
    let rules = rules.replace(r"\#", "#").replace("$$", "$");
    let paths = rules.split_whitespace().map(|word| Utf8PathBuf::from(word.replace('\0', " ")));
    Ok(paths.filter_map(|path| path.canonicalize_utf8().ok()).collect())
}

/// Gives no facts, which leaves every word of a file for the engine's audit to weigh.
struct TextOnly;

impl Parser for TextOnly {
    fn identity(&self) -> &str {
        "text only"
    }

    fn parse(&self, _: &Compilation, _: &Request) -> Result<Parsed, String> {
        Err(String::new())
    }
}

/// For each of `headers` that is still unread and that the rules might change, a text that stops
/// a compiler which reads it. `names` are those whose meaning the rules change.
pub fn create_error_headers(
    headers: &[Utf8PathBuf],
    session: &Session,
    rules: &Rules,
    scope: &Scope,
    names: &[(String, Vec<FileId>)],
) -> Result<Texts> {
    let Some(job) = session.jobs.first().filter(|_| !headers.is_empty()) else {
        return Ok(Vec::new());
    };
    let unread = headers.iter().filter(|path| session.program.file(path).is_none());
    let alone = unread.map(|file| Compilation { file: file.clone(), ..job.compilation.clone() });
    let mut texts = Session::new(&TextOnly, None);
    texts.read(alone.collect(), cudaxform_engine::ParseDepth::Device)?;
    let mut reasons = BTreeMap::new();
    if rules.rules.iter().any(|rule| rule.edits()) {
        for at in cudaxform_engine::run(rules, &mut texts.program, scope).gaps.unexplained {
            let SourceLocation { path, line, .. } = SourceLocation::new(&texts.program, at);
            reasons.entry(path).or_insert(format!("a rule may match on line {line}"));
        }
    }
    for (_, source) in texts.program.project_sources() {
        let words = words(&source.bytes);
        if names.iter().any(|(name, _)| words.contains(&name.as_bytes())) {
            reasons.entry(source.path.clone()).or_insert("a rule changes a name used here".into());
        }
    }
    let create_error_header =
        |reason| format!("#error \"cudaxform: {reason}, {REMEDY}\"\n").into_bytes();
    Ok(reasons.into_iter().map(|(path, reason)| (path, create_error_header(reason))).collect())
}
