//! Whole new lines: in a body, around a declaration, among the includes.

use super::draft::{Attempt, Candidate, Draft, Part};
use super::layout;
use super::present::is_present;
use super::writer::Writer;
use crate::change::When;
use crate::run::Run;
use crate::syntax;
use crate::text::Text;
use cudaxform_facts::lex::Directive;
use cudaxform_facts::{Edge, Node, Position, Side, SpellingRange, Tokens};

fn nothing_to_do() -> Vec<Attempt> {
    vec![Ok(Candidate::plain(Vec::new()))]
}

pub fn inside<'p>(run: &Run<'p>, block: Node<'p>, when: When, text: &Text<'p>) -> Vec<Attempt> {
    let Some(Tokens { first: open, last: close }) = block.tokens() else { return Vec::new() };
    let (brace, side, direction) = if when == When::Before {
        (open, Side::End, When::After)
    } else {
        (close, Side::Begin, When::Before)
    };
    let mut candidates = Vec::new();
    for writing in brace.alone().get_spelling_ranges() {
        let others =
            || block.parent().map(|function| run.insertions(function, when)).unwrap_or_default();
        if is_present(run, &writing, direction, text, &others) {
            return nothing_to_do();
        }
        let SpellingRange { context, file, range } = writing.clone();
        let source = run.program.source(file);
        let closing = close.position();
        let spread = context.is_plain()
            && !run.scope.keep_lines
            && closing.file == file
            && layout::starts_line(source, closing.offset);
        let first = block.children().next().map(Node::position).filter(|first| {
            first.file == file
                && source.line_at(first.offset) != source.line_at(open.position().offset)
        });
        let indentation = first.map_or_else(
            || [source.indentation(closing.offset), b"  "].concat(),
            |first| source.indentation(first.offset).to_vec(),
        );
        let writer = Writer::new(run.program, context, Position { file, offset: range.start })
            .indented(source, range.start, &indentation);
        let (offset, parts) =
            match (when, layout::rest_of_line(source, range.end).filter(|_| spread)) {
                (When::Before, Some(line_end)) => {
                    (line_end, writer.newline().text(text).finish(true))
                }
                (When::Before, None) => (range.end, writer.bytes(b" ").text(text).finish(false)),
                (When::After, _) if spread => (
                    source.line_at(range.start).start,
                    writer
                        .bytes(&indentation)
                        .text(text)
                        .bytes(source.line_break(range.start))
                        .finish(true),
                ),
                (When::After, _) => (range.start, writer.text(text).bytes(b" ").finish(false)),
            };
        let drafts = parts.map(|parts| {
            vec![Draft::insertion(Position { file, offset }, parts, side, usize::MAX, false)]
        });
        candidates.push(drafts.map(|drafts| Candidate::around(&writing, drafts)));
    }
    candidates
}

/// With `is_required`, the lines are added even if the same text is already there.
pub fn around<'p>(
    run: &Run<'p>,
    tokens: Tokens<'p>,
    when: When,
    text: &Text<'p>,
    is_required: bool,
) -> Vec<Attempt> {
    let (token, side) =
        if when == When::Before { (tokens.first, Side::Begin) } else { (tokens.last, Side::End) };
    let mut candidates = Vec::new();
    for Edge { context, at } in token.edges(side).into_iter().rev() {
        let source = run.program.source(at.file);
        let directive = source.lexed().directive_at(at.offset).filter(|_| !context.in_definition);
        let offset = directive.map_or(at.offset, |directive| {
            if when == When::Before { directive.bytes.start } else { directive.bytes.end }
        });
        let is_declaration_start =
            when == When::Before && directive.is_none() && context.is_plain();
        let (offset, attached) = if is_declaration_start {
            let offset = syntax::find_declaration_start(run.program, at);
            (offset, syntax::find_attached_start(run.program, Position { offset, ..at }))
        } else {
            (offset, offset)
        };
        let is_moved = text.0.iter().any(|piece| matches!(piece, crate::text::Piece::Copy(_)));
        if !is_moved
            && !is_required
            && is_present(
                run,
                &SpellingRange { context, file: at.file, range: offset..offset },
                when,
                text,
                &Vec::new,
            )
        {
            return nothing_to_do();
        }
        let own_line = context.is_plain()
            && (!run.scope.keep_lines || directive.is_some() || attached != at.offset);
        let line = Position { offset: tokens.first.position().offset, ..at };
        let writer = Writer::new(
            run.program,
            context,
            if tokens.first.position().file == at.file { line } else { at },
        );
        let (offset, parts) =
            match (when, layout::rest_of_line(source, offset).filter(|_| own_line)) {
                (When::Before, _) if own_line && layout::starts_line(source, offset) => {
                    let above = if is_moved {
                        layout::above_comments(source, attached)
                    } else {
                        source.line_at(attached).start
                    };
                    (
                        above,
                        writer
                            .bytes(source.indentation(offset))
                            .text(text)
                            .bytes(source.line_break(offset))
                            .finish(true),
                    )
                }
                (When::Before, _) => (offset, writer.text(text).bytes(b" ").finish(false)),
                (When::After, Some(line_end)) => {
                    (line_end, writer.newline().text(text).finish(true))
                }
                (When::After, None) => (offset, writer.bytes(b" ").text(text).finish(false)),
            };
        let drafts = parts.map(|parts| {
            vec![Draft::insertion(Position { offset, ..at }, parts, side, usize::MAX - 1, false)]
        });
        candidates.push(drafts.map(|drafts| Candidate::new(context, vec![(at, side)], drafts)));
    }
    candidates
}

pub fn include(run: &Run<'_>, user: Position, header: &str) -> Candidate {
    let source = run.program.source(user.file);
    if crate::includes::is_included_before(source, user.offset, header) {
        return Candidate::plain(Vec::new());
    }
    let lexed = source.lexed();
    let guard = if source.guard().is_some() { 2 } else { 0 };
    let (mut depth, mut before_code, mut has_include) = (0, true, false);
    let mut after: Option<&Directive> = None;
    let mut expected = 0;
    for (index, directive) in
        lexed.directives.iter().enumerate().take_while(|(_, each)| each.bytes.start < user.offset)
    {
        before_code &= directive.lexemes.start == expected;
        expected = directive.lexemes.end;
        let keyword = if index < guard { b"guard" } else { source.keyword(directive) };
        depth += i32::from(keyword.starts_with(b"if")) - i32::from(keyword == b"endif");
        // A feature-test macro such as `_GNU_SOURCE` must precede every header.
        let is_feature_test =
            keyword == b"define" && source.macro_name(directive).ends_with(b"_SOURCE");
        has_include |= (keyword == b"include" || is_feature_test) && depth > 0;
        let named: Vec<u8> = directive
            .lexemes
            .clone()
            .skip(2)
            .flat_map(|index| source.word(index))
            .copied()
            .collect();
        let fits = matches!(keyword, b"guard" | b"include")
            || is_feature_test
            || named == b"once"
            || (keyword == b"endif" && std::mem::take(&mut has_include));
        if before_code && depth == 0 && fits && directive.bytes.end < user.offset {
            after = Some(directive);
        }
    }
    let line = format!("#include {header}").into_bytes();
    let (offset, bytes) = match after {
        Some(directive) => (
            source.next_line(directive.bytes.end),
            [&line, source.line_break(directive.bytes.end)].concat(),
        ),
        None => {
            let start = layout::find_code_start(source);
            (start, [&line, source.line_break(start)].concat())
        }
    };
    Candidate::plain(vec![Draft::insertion(
        Position { offset, ..user },
        vec![Part::Bytes(bytes)],
        Side::Begin,
        usize::MAX,
        false,
    )])
}
