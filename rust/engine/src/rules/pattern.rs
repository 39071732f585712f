//! Compiles the keys `pattern`, `types`, `fix` and `allow_retype` of a rule.

use super::error::Problem;
use super::file::{Alternatives, On, RuleEntry};
use crate::pattern::{self, MetavariableKind, Pattern, PatternError, TermKind, WILDCARD};
use cudaxform_facts::lex::words;
use std::collections::BTreeSet;
use std::ops::Range;
use toml::Spanned;

/// Names that a template of some rule has, or that Jinja reserves.
#[rustfmt::skip]
pub const RESERVED_NAMES: [&str; 17] = [
    "expression", "statement", "entry", "passed", "loop", "true", "false", "none", "True", "False",
    "None", "and", "or", "not", "if", "else", "is",
];

/// `source` is the value of a string that is written somewhere in `span` of `file`.
pub fn locate_error(error: PatternError, source: &str, span: Range<usize>, file: &str) -> Problem {
    // A string with escapes is not in the file as it is in memory; then all of it is marked.
    let start = file.get(span.clone()).and_then(|written| written.find(source));
    let inner =
        start.map(|start| span.start + start).map(|at| at + error.span.start..at + error.span.end);
    Problem {
        message: error.message,
        help: error.help.map(str::to_owned),
        span: inner.or(Some(span)),
    }
}

impl Alternatives {
    fn get_items(&self) -> &[String] {
        match self {
            Alternatives::One(item) => std::slice::from_ref(item),
            Alternatives::Many(items) => items,
        }
    }
}

/// Adds the `replace` that `fix` is short for, ahead of the rule's other edits.
pub fn expand_fix(entry: &mut RuleEntry, file: &str) -> Result<(), Problem> {
    let Some(fix) = &entry.fix else { return Ok(()) };
    pattern::check_fix_syntax(fix.get_ref())
        .map_err(|error| locate_error(error, fix.get_ref(), fix.span(), file))?;
    let keys = [("op", "replace"), ("with", fix.get_ref())].map(|(key, value)| {
        (Spanned::new(fix.span(), key.to_owned()), Spanned::new(fix.span(), value.into()))
    });
    entry.edits.insert(0, Spanned::new(fix.span(), keys.into_iter().collect()));
    Ok(())
}

/// The result has no alternatives if the rule has no `pattern`.
pub fn compile_pattern(entry: &RuleEntry, file: &str) -> Result<Pattern, Problem> {
    let mut compiled = Pattern { allows_retype: entry.allow_retype, ..Pattern::default() };
    if let Some(sources) = &entry.pattern {
        for source in sources.get_ref().get_items() {
            let alternative = pattern::parse_pattern(source)
                .map_err(|error| locate_error(error, source, sources.span(), file))?;
            for (name, kind) in alternative.collect_metavariables() {
                add_metavariable(&mut compiled, name, kind).map_err(|it| it.at(sources.span()))?;
            }
            compiled.alternatives.push(alternative);
        }
        if compiled.alternatives.is_empty() {
            return Err(Problem::new("`pattern` is an empty list").at(sources.span()));
        }
    }
    let in_pattern: Vec<_> = compiled.metavariables.keys().cloned().collect();
    for (key, sources) in &entry.types {
        let name = key.trim_start_matches('$');
        Problem::unless_known("metavariable", name, in_pattern.iter().map(String::as_str))
            .map_err(|problem| problem.at(sources.span()))?;
        for source in sources.get_ref().get_items() {
            let ty = pattern::parse_type(source)
                .map_err(|error| locate_error(error, source, sources.span(), file))?;
            for inner in ty.text.split(' ').filter_map(|word| word.strip_prefix('$')) {
                add_metavariable(&mut compiled, inner, MetavariableKind::Text)
                    .map_err(|problem| problem.at(sources.span()))?;
            }
            compiled.types.entry(name.to_owned()).or_default().push(ty);
        }
    }
    for edit in entry.edits.iter().map(Spanned::get_ref) {
        let get_key =
            |key: &str| edit.iter().find(|(own, _)| own.get_ref() == key)?.1.get_ref().as_str();
        let code = ["with", "text", "value"].into_iter().filter_map(get_key);
        let words: BTreeSet<_> = code.flat_map(collect_words).collect();
        if get_key("op") == Some("replace") && get_key("part").or(get_key("each")).is_none() {
            let names = words.iter().map(|word| word.trim_start_matches('$').to_owned());
            compiled.replacement_words.get_or_insert_default().extend(names);
        }
        compiled.new_names.extend(words);
        compiled.new_callees.extend(get_key("with").into_iter().flat_map(collect_callees));
    }
    Ok(compiled)
}

fn collect_callees(template: &str) -> Vec<String> {
    let words: Vec<_> = [String::new()].into_iter().chain(collect_words(template)).collect();
    let calls = words.array_windows().filter(|[before, _, after]| {
        !matches!(before.as_str(), "." | ">") && matches!(after.as_str(), "(" | "<")
    });
    calls.map(|[_, name, _]| name.clone()).collect()
}

fn collect_words(template: &str) -> impl Iterator<Item = String> {
    words(template.as_bytes()).into_iter().map(|word| String::from_utf8_lossy(word).into_owned())
}

fn add_metavariable(
    pattern: &mut Pattern,
    name: &str,
    kind: MetavariableKind,
) -> Result<(), Problem> {
    if name == WILDCARD {
        return Ok(());
    }
    if !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        return Err(Problem::new(format!("the metavariable `${name}` must start with a letter")));
    }
    let known = pattern.metavariables.entry(name.to_owned()).or_insert(kind);
    if (*known).max(kind) >= MetavariableKind::ExpressionList && *known != kind {
        return Err(Problem::new(format!(
            "`{name}` names both a list and another kind of metavariable"
        ))
        .help("give one of the two another name"));
    }
    *known = kind.max(*known);
    Ok(())
}

/// The rule's `on`, which must suit its pattern, or else the one that the pattern implies.
pub fn select_kind(entry: &RuleEntry, pattern: &Pattern) -> Result<On, Problem> {
    let Some(source) = &entry.pattern else {
        let problem = Problem::new("missing key `on`").help("a rule needs `on` or `pattern`");
        return entry.on.ok_or_else(|| problem.at(entry.id.span()));
    };
    let mut allowed =
        vec![On::Launch, On::Loop, On::Expression, On::Statement, On::Call, On::Macro];
    for alternative in &pattern.alternatives {
        let (first, is_single) = (&alternative.terms[0], alternative.terms.len() == 1);
        allowed.retain(|on| match on {
            On::Launch => alternative.is_expression && first.kind == TermKind::Launch,
            On::Loop => {
                is_single
                    && first.kind == TermKind::Syntax
                    && matches!(&*first.text, "for" | "while" | "do")
            }
            On::Expression => alternative.is_expression,
            On::Call | On::Macro => alternative.is_expression && first.kind == TermKind::Call,
            _ => true,
        });
    }
    match entry.on {
        Some(on) if !allowed.contains(&on) => {
            Err(Problem::new(format!("this pattern does not match a {}", on.word()))
                .help("remove `on`, which the pattern implies")
                .at(source.span()))
        }
        on => Ok(on.unwrap_or(allowed[0])),
    }
}
