//! Definitions that new code needs: once in a file, after the includes that precede that code.

use super::OwnedIntent;
use super::draft::{Candidate, Draft, Part, Request};
use super::helper_header::is_shareable;
use super::layout;
use super::style::Style;
use crate::change::Intent;
use crate::includes::{find_visible_files, is_included_before};
use crate::outcome::Rewrite;
use crate::run::Run;
use crate::scope::get_relative_path;
use cudaxform_facts::lex::{Directive, words};
use cudaxform_facts::{Condition, Position, Side, Source};
use indexmap::{IndexMap, IndexSet};

/// A helper that a file has or gets.
struct Definition {
    offset: usize,
    /// What must hold for it to be compiled, as after `#if`.
    tests: Vec<String>,
    /// None if the file has it.
    draft: Option<Draft>,
}

/// Returns the helpers that the helper header lacks, in the style of the first file that needs each.
fn format_new_helpers(run: &Run<'_>, requested: &[OwnedIntent<'_>]) -> String {
    let Some(header) = &run.rules.helper_header else { return String::new() };
    let helpers = requested.iter().filter_map(|(_, intent)| match intent {
        Intent::Helper { user, text } if is_shareable(text) => Some((user.file, text)),
        _ => None,
    });
    let (mut first_lines, mut texts) = (IndexSet::new(), Vec::new());
    for (file, text) in helpers {
        if written(run.program.source(file), text).is_empty()
            && first_lines.insert(text.lines().next())
            && !header.contains_helper(text)
        {
            texts.push(Style::get(run.program, file).format_definitions(text));
        }
    }
    texts.join("\n\n")
}

/// Returns the change to the helper header, if it needs one.
pub fn rewrite_header(run: &Run<'_>, requested: &[OwnedIntent<'_>]) -> Option<Rewrite> {
    let header = run.rules.helper_header.as_ref().filter(|_| !run.scope.expands_helper_header)?;
    let definitions = format_new_helpers(run, requested);
    (!definitions.is_empty()).then(|| header.create_rewrite(&definitions))
}

/// Other edits may have changed the helper header too.
pub fn merge_header(rewrites: &mut Vec<Rewrite>, header: Option<Rewrite>) {
    let Some(header) = header else { return };
    match rewrites.binary_search_by(|other| other.path.cmp(&header.path)) {
        Ok(index) => rewrites[index].edits.extend(header.edits),
        Err(index) => rewrites.insert(index, header),
    }
}

/// Returns the lines that make the helper `text` available at `user`. They may be empty.
fn format_helper(run: &Run<'_>, user: Position, text: &str, new_helpers: &str) -> String {
    let source = run.program.source(user.file);
    let header = run.rules.helper_header.as_ref().filter(|_| is_shareable(text));
    let Some(header) = header.filter(|header| header.path != source.path) else {
        let headers = find_visible_files(run.program, user);
        let is_duplicate = |line: &str| {
            let Some(name) = line.strip_prefix("#include ") else { return false };
            let mut headers = headers.iter().map(|&file| run.program.source(file));
            is_included_before(source, user.offset, name)
                || headers.any(|it| {
                    // The last directive may be the `#endif` of the guard.
                    let guard_end = it.guard().and(it.lexed().directives.last());
                    is_included_before(
                        it,
                        guard_end.map_or(it.bytes.len() + 1, |it| it.bytes.start),
                        name,
                    )
                })
        };
        let lines: Vec<_> = text.lines().filter(|line| !is_duplicate(line)).collect();
        return Style::get(run.program, user.file).format_definitions(&lines.join("\n"));
    };
    let path = get_relative_path(&source.path, &header.path);
    let is_expanded = run.scope.expands_helper_header;
    let needs_include = !is_included_before(source, user.offset, path.as_str())
        && (header.text.is_some() || !is_expanded);
    let include = if needs_include { format!("#include \"{path}\"\n") } else { String::new() };
    (include + if is_expanded { new_helpers } else { "" }).trim_end().to_owned()
}

pub fn requests(run: &Run<'_>, requested: &[OwnedIntent<'_>]) -> Vec<Request> {
    // In the order of the ops, since one helper may use another.
    let mut users = IndexMap::<_, Vec<_>>::new();
    for (owner, intent) in requested {
        if let Intent::Helper { user, text } = intent {
            users.entry((user.file, text)).or_default().push((
                *user,
                owner.change,
                run.program.source(user.file).conditions_at(user.offset),
            ));
        }
    }
    let (mut requests, new_helpers) = (Vec::new(), format_new_helpers(run, requested));
    for ((file, text), mut users) in users {
        let source = run.program.source(file);
        let outer = between_declarations(source);
        let mut definitions = written(source, text);
        users.sort_by_key(|(user, _, conditions)| (conditions.len(), *user));
        for (user, change, conditions) in users {
            let tests: Vec<_> = conditions.iter().map(test).collect();
            let serves = |known: &Definition| {
                known.offset <= user.offset && known.tests.iter().all(|each| tests.contains(each))
            };
            let index = definitions.iter().position(serves).unwrap_or_else(|| {
                let offset = place(source, &outer, user.offset, &conditions);
                let open = source.conditions_at(offset).len();
                // An include counts only if it precedes the helper.
                let text =
                    format_helper(run, Position { file, offset: offset + 1 }, text, &new_helpers);
                let parts = vec![Part::Bytes(lines(source, offset, &tests[open..], &text))];
                let at = Position { file, offset };
                let draft = Draft::insertion(at, parts, Side::Begin, usize::MAX - 2, false);
                definitions.push(Definition {
                    offset,
                    tests: tests.clone(),
                    draft: (!text.is_empty()).then_some(draft),
                });
                definitions.len() - 1
            });
            let drafts = definitions[index].draft.iter().cloned().collect();
            let candidates = vec![Ok(Candidate::plain(drafts))];
            requests.push(Request { owners: vec![change], at: user, candidates });
        }
    }
    requests
}

fn test(condition: &Condition) -> String {
    let expression = &condition.expression;
    if condition.holds { expression.clone() } else { format!("!({expression})") }
}

/// A helper is known by its first line.
fn written(source: &Source, text: &str) -> Vec<Definition> {
    let first = words(text.lines().next().unwrap_or("").as_bytes());
    let starts = source
        .lexed()
        .directives
        .iter()
        .filter(|directive| words(&source.bytes[directive.bytes.clone()]) == first);
    let definitions = starts.map(|directive| {
        let offset = directive.bytes.start;
        let tests = source.conditions_at(offset).iter().map(test).collect();
        Definition { offset, tests, draft: None }
    });
    definitions.collect()
}

/// Each directive, and whether it stands at file scope with no declaration left open.
fn between_declarations(source: &Source) -> Vec<(&Directive, bool)> {
    let directives = source.list_directive_contexts().into_iter();
    directives.map(|(it, depth, has_ended)| (it, depth == 0 && has_ended)).collect()
}

/// The start of the line after the last include before `user`, or after the last directive that
/// opens or decides one of the branches that it is in.
fn place(
    source: &Source,
    directives: &[(&Directive, bool)],
    user: usize,
    conditions: &[Condition],
) -> usize {
    let tested: Vec<_> =
        conditions.iter().flat_map(|each| words(each.expression.as_bytes())).collect();
    let mut offset = layout::find_code_start(source);
    // For each open branch, whether the user is in it.
    let (mut branches, mut due) = (Vec::new(), false);
    for &(directive, outer) in directives.iter().take_while(|(each, _)| each.bytes.end < user) {
        let keyword = source.keyword(directive);
        if keyword == b"endif" || keyword.starts_with(b"el") {
            branches.pop();
        }
        let holds_user = conditions.iter().any(|each| each.branch == directive.bytes.start);
        if keyword.starts_with(b"if") || keyword.starts_with(b"el") {
            branches.push(holds_user);
        }
        let name = source.macro_name(directive);
        due |= holds_user
            || match keyword {
                b"include" => outer,
                b"define" | b"undef" => tested.contains(&name),
                b"pragma" => name == b"once",
                _ => false,
            };
        if due && outer && !branches.contains(&false) {
            (offset, due) = (source.next_line(directive.bytes.end), false);
        }
    }
    offset
}

fn lines(source: &Source, offset: usize, tests: &[String], text: &str) -> Vec<u8> {
    let tests: Vec<_> =
        tests.iter().filter(|test| !matches!(test.as_str(), "1" | "!(0)")).collect();
    let opening: String = tests.iter().map(|test| format!("#if {test}\n")).collect();
    let closing = "#endif\n".repeat(tests.len());
    let all = match source.bytes[source.line_at(offset)].trim_ascii() {
        _ if tests.is_empty() && text.starts_with("#include") && !text.contains('\n') => {
            format!("{text}\n")
        }
        [] => format!("\n{opening}{text}\n{closing}"),
        _ => format!("{opening}{text}\n{closing}\n"),
    };
    let line_break = source.line_break(offset);
    all.lines().flat_map(|line| [line.as_bytes(), line_break]).flatten().copied().collect()
}
