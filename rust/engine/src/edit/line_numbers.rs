//! Lays out an edit for a compile, in which original code must keep its line numbers.

use super::layout::{flatten_gap, has_directive, keeping_lines, line_breaks, precedes_directive};
use crate::source_map::MappedText;
use cudaxform_facts::{FileId, Program, SymbolKind, lex};
use std::cmp::Ordering;
use std::ops::Range;

/// `text` in place of `range` of `file`, such that the code that it copies, and all that follows
/// it, stays on its original line.
pub fn preserve_line_numbers(
    program: &Program,
    file: FileId,
    range: Range<usize>,
    text: &MappedText,
) -> Vec<u8> {
    let source = program.source(file);
    // A macro's body takes the line of its expansion, and a directive needs its line breaks.
    if source.lexed().directive_at(range.start).is_some() {
        return keeping_lines(source, range, text.bytes.clone());
    }
    if has_directive(&text.bytes) || precedes_directive(source, range.end) {
        return number_copied_lines(program, file, range, text);
    }
    let get_line = |offset| source.line_column(offset).0;
    let (mut line, last_line) = (get_line(range.start), get_line(range.end));
    let has_line_macro = memchr::memmem::find(&text.bytes, b"__LINE__").is_some();
    if line == last_line && line_breaks(&text.bytes) == 0 && !has_line_macro {
        return text.bytes.clone();
    }
    let newline = source.line_break(range.start);
    let create_line_change = |from: usize, to: usize| match to.cmp(&from) {
        Ordering::Equal => Vec::new(),
        Ordering::Greater if to <= last_line => newline.repeat(to - from),
        _ => [newline, format!("#line {to}").as_bytes(), newline].concat(),
    };

    let lexemes = lex::lex(&text.bytes).lexemes;
    let (mut result, mut done) = (Vec::with_capacity(text.bytes.len()), 0);
    for (index, lexeme) in lexemes.iter().enumerate() {
        let word = &text.bytes[lexeme.range()];
        let next_word = lexemes.get(index + 1).map(|next| &text.bytes[next.range()]);
        let origin = text.get_origin(lexeme.start as usize).position.filter(|at| at.file == file);
        // `#line` is not portable inside a macro's arguments, so it is written only where it matters.
        let expected_line = origin.and_then(|at| {
            let expected = get_line(at.offset);
            let is_needed = (line..=last_line).contains(&expected)
                || word == b"__LINE__"
                || (range.contains(&at.offset) && may_read_line_number(program, word, next_word));
            is_needed.then_some(expected)
        });
        match expected_line.filter(|&expected| expected != line) {
            Some(expected) => {
                result.extend(create_line_change(line, expected));
                line = expected;
            }
            None => result.extend(flatten_gap(&text.bytes[done..lexeme.start as usize])),
        }
        result.extend(word);
        line += line_breaks(word);
        done = lexeme.end as usize;
    }
    result.extend(flatten_gap(&text.bytes[done..]));
    result.extend(create_line_change(line, last_line));
    result
}

/// Keeps the lines of `text`, with a `#line` before each copy that may read its line number.
fn number_copied_lines(
    program: &Program,
    file: FileId,
    range: Range<usize>,
    text: &MappedText,
) -> Vec<u8> {
    let (source, lexed) = (program.source(file), lex::lex(&text.bytes));
    let newline = source.line_break(range.start);
    let write_line = |offset| {
        [newline, format!("#line {}", source.line_column(offset).0).as_bytes(), newline].concat()
    };
    let (mut result, mut done) = (Vec::new(), 0);
    for lexeme in lexed.lexemes.iter().filter(|it| lexed.directive_at(it.start as usize).is_none())
    {
        let (start, word) = (lexeme.start as usize, &text.bytes[lexeme.range()]);
        let origin = text
            .get_origin(start)
            .position
            .filter(|at| at.file == file && range.contains(&at.offset));
        if let Some(at) =
            origin.filter(|_| word == b"__LINE__" || may_read_line_number(program, word, None))
        {
            result.extend([&text.bytes[done..start], &write_line(at.offset)].concat());
            done = start;
        }
    }
    match result.is_empty() {
        true => keeping_lines(source, range, text.bytes.clone()),
        false => [&result, &text.bytes[done..], &write_line(range.end)].concat(),
    }
}

/// Whether `word` is a macro that could expand to `__LINE__`, or a function whose default
/// argument could be a `std::source_location`.
fn may_read_line_number(program: &Program, word: &[u8], next_word: Option<&[u8]>) -> bool {
    let is_macro =
        |name| program.symbols_named(name).any(|symbol| symbol.kind() == SymbolKind::Macro);
    lex::is_word_byte(word[0])
        && (next_word == Some(b"(") || str::from_utf8(word).is_ok_and(is_macro))
}
