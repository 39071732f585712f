//! Lines, spaces and comments around edits.

use cudaxform_facts::Source;
use cudaxform_facts::lex::{self, Lexeme};
use std::ops::Range;

pub fn has_directive(text: &[u8]) -> bool {
    text.contains(&b'#') && !lex::lex(text).directives.is_empty()
}

/// Whether text ends in a `//` comment or a directive.
pub fn ends_open(text: &[u8]) -> bool {
    let lexed = lex::lex(text);
    let comment = lexed.comments.last().filter(|comment| text[comment.start + 1] == b'/');
    comment
        .into_iter()
        .chain(lexed.directives.last().map(|directive| &directive.bytes))
        .any(|last| last.end == text.len())
}

/// The same code on one line: gaps with a line break or a `//` comment become a space.
pub fn one_line(text: &[u8]) -> Vec<u8> {
    let mut line = Vec::with_capacity(text.len());
    let mut done = 0;
    let end = Lexeme { class: lex::Class::Mark, start: text.len() as u32, end: text.len() as u32 };
    for lexeme in lex::lex(text).lexemes.into_iter().chain([end]) {
        line.extend(flatten_gap(&text[done..lexeme.start as usize]));
        line.extend(&text[lexeme.range()]);
        done = lexeme.end as usize;
    }
    line
}

/// The text between two lexemes, or a space if it has a line break or a `//` comment.
pub fn flatten_gap(gap: &[u8]) -> &[u8] {
    let breaks = gap.iter().any(|byte| matches!(byte, b'\n' | b'\r'))
        || gap.windows(2).any(|pair| pair == b"//");
    if breaks { b" " } else { gap }
}

pub fn line_breaks(text: &[u8]) -> usize {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count()
}

/// `text` in place of `range`, such that all that follows stays on its line.
pub fn keeping_lines(source: &Source, range: Range<usize>, text: Vec<u8>) -> Vec<u8> {
    let (had, newline) =
        (line_breaks(&source.bytes[range.clone()]), source.line_break(range.start));
    if line_breaks(&text) == had {
        return text;
    }
    let in_directive = source.lexed().directive_at(range.start).is_some_and(|directive| {
        directive.bytes.start < range.start && range.end <= directive.bytes.end
    });
    let flat = if has_directive(&text) { text } else { one_line(&text) };
    match had.checked_sub(line_breaks(&flat)).filter(|_| {
        !has_directive(&flat) && (in_directive || !precedes_directive(source, range.end))
    }) {
        Some(missing) => {
            [flat, [if in_directive { &b" \\"[..] } else { b"" }, newline].concat().repeat(missing)]
                .concat()
        }
        None => [
            &flat,
            newline,
            format!("#line {}", source.line_column(range.end).0).as_bytes(),
            newline,
        ]
        .concat(),
    }
}

/// Whether a directive follows `offset` on its line, so that new text there must end its own line.
pub fn precedes_directive(source: &Source, offset: usize) -> bool {
    source.bytes[offset..source.line_at(offset).end.max(offset)]
        .trim_ascii_start()
        .starts_with(b"#")
}

/// How much further in the line of `offset` is than the one that opens its block.
pub fn indentation_step(source: &Source, offset: usize) -> &[u8] {
    let own = source.indentation(offset);
    let starts = std::iter::successors(Some(source.line_at(offset).start), |&start| {
        Some(source.line_at(start.checked_sub(1)?).start)
    });
    let is_code = |start: &usize| {
        !matches!(source.bytes[source.line_at(*start)].trim_ascii(), [] | [b'#' | b'/' | b'*', ..])
    };
    let mut outer = starts.take(40).filter(is_code).map(|start| source.indentation(start));
    let step = outer.find(|outer| outer.len() < own.len()).map_or(own, |outer| &own[outer.len()..]);
    match step {
        _ if own.contains(&b'\t') => b"\t",
        [_, _] | [_, _, _] => step,
        _ => b"    ",
    }
}

/// Whether no code stands before `offset` on its line.
pub fn starts_line(source: &Source, offset: usize) -> bool {
    let lexed = source.lexed();
    let previous =
        lexed.index_at(offset).checked_sub(1).map(|index| lexed.lexemes[index].end as usize);
    let start = source.line_at(offset).start;
    previous.is_none_or(|end| end <= start) && !in_comment(source, start)
}

/// The end of the line of `offset`, if no code stands between.
pub fn rest_of_line(source: &Source, offset: usize) -> Option<usize> {
    let end = source.line_at(offset).end;
    let next = source.lexed().lexemes.get(source.lexed().index_at(offset));
    (next.is_none_or(|next| next.start as usize >= end)
        && !in_comment(source, end)
        && !source.bytes[..end].ends_with(b"\\"))
    .then_some(end)
}

fn in_comment(source: &Source, offset: usize) -> bool {
    let comments = &source.lexed().comments;
    comments
        .get(comments.partition_point(|comment| comment.end <= offset))
        .is_some_and(|comment| comment.start < offset)
}

pub fn comments_in(source: &Source, range: Range<usize>) -> &[Range<usize>] {
    let comments = &source.lexed().comments;
    &comments[comments.partition_point(|c| c.start < range.start)
        ..comments.partition_point(|c| c.start < range.end)]
}

/// The start of the line of `offset`, or of the comment lines directly above it.
pub fn above_comments(source: &Source, offset: usize) -> usize {
    let mut start = source.line_at(offset).start;
    for comment in comments_in(source, 0..start).iter().rev() {
        let line = source.line_at(comment.start).start;
        if source.next_line(comment.end) != start
            || !starts_line(source, comment.start)
            || rest_of_line(source, comment.end).is_none()
        {
            break;
        }
        start = line;
    }
    start
}

/// Whether `text` is a documentation comment for the declaration that follows it.
fn is_declaration_comment(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text).to_lowercase();
    let mut words = text.split(|it: char| !it.is_alphabetic() && !"@\\".contains(it));
    ["/**", "/*!", "///", "//!"].iter().any(|start| text.starts_with(start))
        && !text.starts_with("/***")
        && !text.starts_with("////")
        && !words.any(|it| matches!(it, "@file" | "\\file" | "copyright" | "license" | "spdx"))
}

/// The start of the line before which the first new line of a file goes.
pub fn find_code_start(source: &Source) -> usize {
    let first = source.lexed().lexemes.first().map_or(0, |first| first.start as usize);
    let (top, above) = (source.line_at(0).start, above_comments(source, first));
    match starts_line(source, first) {
        // A comment at the very top is about the file, and stays there.
        true if above == top && !is_declaration_comment(&source.bytes[top..first]) => {
            source.line_at(crate::syntax::include_ignore_comments(source, first)).start
        }
        true => above,
        false => top,
    }
}

/// What to delete with `range` so that no blank line or double space stays. A `//` comment
/// right after a leading comma is about the item before, and stays too.
pub fn removal(source: &Source, range: Range<usize>) -> Vec<Range<usize>> {
    let bytes = &source.bytes;
    let is_blank = |byte: &&u8| matches!(byte, b' ' | b'\t');
    if let Some(include) = source
        .lexed()
        .directive_at(range.start)
        .filter(|directive| source.keyword(directive) == b"include")
    {
        let line = source.line_at(include.bytes.start).start..source.next_line(include.bytes.end);
        return vec![line];
    }
    let item = source
        .lexed()
        .lexemes
        .get(source.lexed().index_at(range.start + 1))
        .map_or(range.end, |item| item.start as usize);
    if bytes[range.start] == b','
        && item < range.end
        && comments_in(source, range.start..item).iter().any(|c| bytes[c.start + 1] == b'/')
    {
        return std::iter::once(range.start..range.start + 1)
            .chain(removal(source, item..range.end))
            .collect();
    }
    let start = range.start - bytes[..range.start].iter().rev().take_while(is_blank).count();
    let end = range.end + bytes[range.end..].iter().take_while(is_blank).count();
    let (opens, closes) = (start == source.line_at(start).start, end == source.line_at(end).end);
    let range = match bytes.get(end) {
        _ if opens && closes => start..source.next_line(end),
        _ if closes => start..end,
        Some(b',' | b')' | b';') if !opens => start..range.end,
        _ if bytes[range.start] == b',' || bytes[range.start] == b'=' => start..range.end,
        _ => range.start..end,
    };
    vec![range]
}
