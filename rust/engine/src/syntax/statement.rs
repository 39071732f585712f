//! What stands before a statement or declaration in the source text, in any build.

use super::{Macros, find_partner};
use cudaxform_facts::lex::{self, Directive};
use cudaxform_facts::{FileId, Position, Program, Source, SymbolKind};
use indexmap::IndexSet;

/// Words of the pragmas that must directly precede their loop, statement or function.
const ATTACHED_PRAGMAS: &str = "atomic distribute for hd_warning_disable ivdep loop loop_count \
    nounroll nounroll_and_jam novector nv_exec_check_disable routine simd taskloop tile unroll \
    unroll_and_jam vector";

/// What the preceding code means for a statement. The greatest over all builds applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Predecessor {
    /// It is complete, as after `;`, a brace or a label.
    Terminator,
    /// A macro that is not known to be complete.
    Unknown,
    /// It continues into the statement, as `if (x)` or `object.` does.
    Prefix,
}

/// The text before and after statements that makes them one, which a semicolon must follow.
pub fn get_statement_wrapper(statements: &str) -> [&'static str; 2] {
    let words = lex::words(statements.as_bytes());
    // A `do` loop would capture these jumps.
    if words.iter().any(|word| matches!(*word, b"break" | b"continue")) {
        ["if (1) ", " else (void)0"]
    } else {
        ["do ", " while (0)"]
    }
}

/// The directive that ends just before the lexeme `index`, unless that is in it too.
fn get_previous_directive(source: &Source, index: usize) -> Option<&Directive> {
    let lexed = source.lexed();
    let previous = lexed.lexemes.get(index.checked_sub(1)?)?;
    lexed.directive_at(previous.start as usize).filter(|each| each.lexemes.end == index)
}

/// The name of the macro use, or the keyword of the head, that ends before the lexeme `index`.
fn find_previous_name(source: &Source, index: usize) -> Option<usize> {
    let last = index.checked_sub(1)?;
    match source.word(last) {
        b")" => find_partner(|at| source.word(at), last)?.checked_sub(1),
        _ => Some(last),
    }
}

/// The earlier directives of the conditional that `directive` is part of; its `#if` is the last.
fn find_earlier_branches<'s>(source: &'s Source, directive: &Directive) -> Vec<&'s Directive> {
    let directives = &source.lexed().directives;
    let count = directives.partition_point(|each| each.bytes.start < directive.bytes.start);
    let (mut branches, mut depth) = (Vec::new(), 0);
    for each in directives[..count].iter().rev() {
        match source.keyword(each) {
            b"endif" => depth += 1,
            [b'i', b'f', ..] if depth > 0 => depth -= 1,
            [b'e', b'l', ..] if depth == 0 => branches.push(each),
            [b'i', b'f', ..] => {
                branches.push(each);
                break;
            }
            _ => {}
        }
    }
    branches
}

/// Whether the words of a pragma are an OpenMP or OpenACC directive for the one statement after it.
fn governs_statement<'w>(words: &mut impl Iterator<Item = &'w [u8]>) -> bool {
    const STANDALONE: [&[u8]; 8] = [
        b"barrier",
        b"declare",
        b"end",
        b"flush",
        b"routine",
        b"taskwait",
        b"threadprivate",
        b"wait",
    ];
    matches!(words.next(), Some(b"omp" | b"acc"))
        && words.next().is_some_and(|word| !STANDALONE.contains(&word))
}

/// How many nested loops the directive in front of the loop at `code` treats as one.
pub fn count_collapsed_loops(program: &Program, code: Position) -> usize {
    let (source, start) = (program.source(code.file), find_attached_start(program, code));
    let prefix =
        String::from_utf8_lossy(&source.bytes[start..code.offset]).replace(char::is_whitespace, "");
    let clause = prefix.split_once("collapse(").and_then(|(_, rest)| rest.split_once(')'));
    clause.map_or(1, |(count, _)| count.parse().unwrap_or(usize::MAX))
}

pub fn classify_predecessor(program: &Program, statement: Position) -> Predecessor {
    let source = program.source(statement.file);
    let mut starts = IndexSet::from([source.lexed().index_at(statement.offset)]);
    let (mut worst, mut next) = (Predecessor::Terminator, 0);
    while let Some(&index) = starts.get_index(next) {
        next += 1;
        let Some(directive) = get_previous_directive(source, index) else {
            worst = worst.max(classify_previous_code(program, statement.file, index));
            continue;
        };
        let mut words = directive.lexemes.clone().skip(2).map(|index| source.word(index));
        if source.keyword(directive) == b"pragma" && governs_statement(&mut words) {
            return Predecessor::Prefix;
        }
        let earlier = || find_earlier_branches(source, directive).into_iter();
        let skipped: Vec<_> = match source.keyword(directive) {
            b"endif" => earlier().chain([directive]).collect(),
            [b'e', b'l', ..] => earlier().last().into_iter().collect(),
            _ => vec![directive],
        };
        // The code before an `#else` ends the previous branch, which an `#endif` reaches directly.
        starts.extend(skipped.into_iter().map(|each| each.lexemes.start));
    }
    worst
}

fn classify_previous_code(program: &Program, file: FileId, index: usize) -> Predecessor {
    let source = program.source(file);
    let Some(name_index) = find_previous_name(source, index) else {
        return Predecessor::Terminator;
    };
    let is_macro_head = source.word(name_index.wrapping_sub(1)) == b"define";
    match source.word(index - 1) {
        b";" | b"{" | b"}" => return Predecessor::Terminator,
        _ if is_macro_head => return Predecessor::Terminator,
        b"(" | b"," => return Predecessor::Unknown,
        b":" => {
            let earlier = (0..index - 1).rev().map(|at| source.word(at));
            let mut earlier =
                earlier.take_while(|word| !matches!(*word, b";" | b"{" | b"}" | b"case"));
            let is_label =
                source.word(index.wrapping_sub(2)) != b":" && earlier.all(|word| word != b"?");
            return if is_label { Predecessor::Terminator } else { Predecessor::Prefix };
        }
        _ => {}
    }
    let name = source.word(name_index);
    let is_directive = |literal: &[u8]| {
        let text = literal.strip_prefix(b"\"").unwrap_or_default();
        governs_statement(&mut text.split(|byte| !lex::is_word_byte(*byte)))
    };
    if name == b"_Pragma" && is_directive(source.word(name_index + 2)) {
        return Predecessor::Prefix;
    }
    let definitions = Macros::new(program, file).find_definitions(name);
    let classes = definitions.into_iter().map(|(definition, _)| {
        let is_control =
            |word: &[u8]| matches!(word, b"if" | b"else" | b"for" | b"while") || is_directive(word);
        match definition.get_body_words().next_back() {
            Some(b";" | b"{" | b"}") => Predecessor::Terminator,
            _ if definition.get_body_words().any(is_control) => Predecessor::Prefix,
            _ => Predecessor::Unknown,
        }
    });
    classes.max().unwrap_or_else(|| {
        let mut symbols = program.symbols_named(str::from_utf8(name).unwrap_or_default());
        let is_library_macro = symbols.any(|symbol| symbol.kind() == SymbolKind::Macro);
        if is_library_macro || name == b"_Pragma" {
            Predecessor::Unknown
        } else {
            Predecessor::Prefix
        }
    })
}

/// Where the pragmas and `cudaxform: ignore` comments start that belong to the code at `code`.
pub fn find_attached_start(program: &Program, code: Position) -> usize {
    let source = program.source(code.file);
    let mut index = source.lexed().index_at(code.offset);
    let is_loop = matches!(source.word(index), b"for" | b"while" | b"do");
    // A pragma in a conditional is attached together with the whole conditional.
    let (mut start, mut depth, mut has_pragma) = (code.offset, 0, false);
    loop {
        if let Some(directive) = get_previous_directive(source, index) {
            match source.keyword(directive) {
                b"pragma" if is_attached_pragma(source, directive) => has_pragma = true,
                b"endif" => depth += 1,
                [b'i', b'f', ..] if depth > 0 => depth -= 1,
                _ if depth > 0 => {}
                _ => break,
            }
            index = directive.lexemes.start;
        } else {
            let name = find_previous_name(source, index);
            let is_pragma = |&at: &usize| is_pragma_macro(program, code.file, source.word(at));
            let Some(name) = name.filter(|at| is_loop && is_pragma(at)) else { break };
            (index, has_pragma) = (name, true);
        }
        if depth == 0 && std::mem::take(&mut has_pragma) {
            start = program.get_lexeme_position(code.file, index).offset;
        }
    }
    include_ignore_comments(source, start)
}

/// Where the declaration at `code` starts in any build: before a specifier that is under an `#if`,
/// or that a macro gives only in another build.
pub fn find_declaration_start(program: &Program, code: Position) -> usize {
    let source = program.source(code.file);
    let is_specifier = |index: usize| {
        let word = source.word(index);
        let definitions = program.find_macros_transitively([word], code.file);
        let mut words = definitions.iter().flat_map(|it| it.get_body_words()).chain([word]);
        words.all(|word| !matches!(word, b";" | b"{" | b"}" | b":" | b"_Pragma"))
    };
    let has_only_specifiers = |conditional: &[&Directive]| {
        let mut lexemes =
            conditional.windows(2).flat_map(|it| it[0].lexemes.end..it[1].lexemes.start).peekable();
        let is_code = |index| {
            source
                .lexed()
                .directive_at(program.get_lexeme_position(code.file, index).offset)
                .is_none()
        };
        lexemes.peek().is_some() && lexemes.all(|index| is_code(index) && is_specifier(index))
    };
    let mut start = source.lexed().index_at(code.offset);
    loop {
        let previous = match get_previous_directive(source, start) {
            Some(directive) => {
                let conditional = source.find_conditional(directive.bytes.start);
                conditional
                    .first()
                    .filter(|_| has_only_specifiers(&conditional))
                    .map(|it| it.lexemes.start)
            }
            None => find_previous_name(source, start).filter(|&name| {
                let definitions = program.find_visible_macros(source.word(name), code.file);
                is_specifier(name) && definitions.iter().any(|it| !it.get_body_range().is_empty())
            }),
        };
        match previous {
            Some(index) => start = index,
            None => return code.offset.min(program.get_lexeme_position(code.file, start).offset),
        }
    }
}

fn is_attached_pragma(source: &Source, pragma: &Directive) -> bool {
    let words = pragma.lexemes.clone().map(|index| source.word(index));
    let mut words = words.take_while(|word| *word != b"(");
    words.any(|word| ATTACHED_PRAGMAS.split_whitespace().any(|name| name.as_bytes() == word))
}

/// Whether `name` is `_Pragma`, or a macro that gives a pragma and no statement.
fn is_pragma_macro(program: &Program, file: FileId, name: &[u8]) -> bool {
    let definitions = program.find_macros_transitively([name], file);
    let words = || definitions.iter().flat_map(|definition| definition.get_body_words());
    // A library's definitions are not in view, so its names must tell.
    let is_pragma =
        |word: &[u8]| memchr::memmem::find(&word.to_ascii_lowercase(), b"pragma").is_some();
    words().chain([name]).any(is_pragma) && words().all(|word| !matches!(word, b";" | b"{" | b"}"))
}

/// The start of the `cudaxform: ignore` comment on the line above `offset`, or else `offset`.
pub fn include_ignore_comments(source: &Source, offset: usize) -> usize {
    let line_start = source.line_at(offset).start;
    let comments = &source.lexed().comments;
    let earlier = &comments[..comments.partition_point(|comment| comment.end <= line_start)];
    let is_attached = |comment: &&std::ops::Range<usize>| {
        let is_blank = |range: std::ops::Range<usize>| source.bytes[range].trim_ascii().is_empty();
        source.next_line(comment.end) == line_start
            && is_blank(source.line_at(comment.start).start..comment.start)
            && is_blank(comment.end..offset)
            && memchr::memmem::find(&source.bytes[(*comment).clone()], b"cudaxform:").is_some()
    };
    earlier.last().filter(is_attached).map_or(offset, |comment| comment.start)
}
