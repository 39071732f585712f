//! Adapts the rendered text of a fix to the source text that it replaces.

use crate::syntax::{self, Macros, Precedence};
use crate::text::{Piece, Text};
use cudaxform_facts::lex::words;
use cudaxform_facts::{FileId, Invocation, Node, Position, Side, SpellingRange, Tokens};

/// Whether `text` is one statement, and has no `if` that could take a following `else`.
pub fn is_simple_statement(text: &Text<'_>, precedes_else: bool) -> bool {
    let outline = text.outline();
    let (words, mut depth) = (words(outline.as_bytes()), 0);
    let ends = words.iter().enumerate().filter(|&(index, &word)| {
        depth += i32::from(matches!(word, b"(" | b"{")) - i32::from(matches!(word, b")" | b"}"));
        let continues = words.get(index + 1).is_some_and(|next| matches!(*next, b"else" | b";"));
        depth == 0 && matches!(word, b";" | b"}") && !continues
    });
    ends.count() == 1 && !text.declares() && !(precedes_else && words.contains(&&b"if"[..]))
}

/// Puts braces around each copied statement whose `if` could take an `else` of the new text.
pub fn enclose_dangling_ifs(mut text: Text<'_>) -> Text<'_> {
    for index in (1..text.0.len()).rev() {
        if let [Piece::Copy(tokens), Piece::Literal(next)] = &mut text.0[index - 1..=index]
            && next.trim_start().starts_with("else")
            && tokens.first.text() != "{"
            && tokens.iter().any(|token| token.text() == "if")
        {
            next.insert_str(0, " }");
            text.0.insert(index - 1, Piece::Literal("{ ".to_owned()));
        }
    }
    text
}

/// Whether `text` only wraps what `writing` holds in a call, and that call is already there.
pub fn is_wrapped(node: Node<'_>, writing: &SpellingRange, text: &Text<'_>) -> bool {
    let (plain, source) = (text.plain(), node.program.source(writing.file));
    let (new, old) = (words(plain.as_bytes()), words(node.program.bytes(writing)));
    let start = source.lexed().index_at(writing.range.start);
    let is_call = matches!(&new[..], [first, .., b")"] if *first != b"(")
        && syntax::get_precedence(plain.as_bytes(), Macros::new(&Default::default(), FileId::NONE))
            == Precedence::Postfix;
    let mut offsets =
        (1..new.len().saturating_sub(old.len())).filter(|&at| new[at..].starts_with(&old));
    is_call
        && offsets.any(|offset| {
            let first = start.checked_sub(offset);
            first.is_some_and(|first| {
                new.iter().zip(first..).all(|(word, at)| source.word(at) == *word)
            })
        })
}

/// Keeps the line breaks and comments between arguments that `text` copies one after the other.
pub fn keep_separators(mut text: Text<'_>) -> Text<'_> {
    for index in 2..text.0.len() {
        let [
            Piece::Code { node: first, .. },
            Piece::Literal(separator),
            Piece::Code { node: second, .. },
        ] = &text.0[index - 2..=index]
        else {
            continue;
        };
        let Some((before, after)) = first.tokens().zip(second.tokens()) else { continue };
        let comma = before.last.next();
        if separator != ", "
            || comma.text() != ","
            || comma.next() != after.first
            || comma.in_macro()
        {
            continue;
        }
        let ends = [(before.last, Side::End), (after.first, Side::Begin)]
            .map(|(it, side)| it.all_edges(side).pop());
        if let [Some(start), Some(end)] = ends
            && start.at.file == end.at.file
            && start.at.offset < end.at.offset
        {
            let piece =
                Piece::written(first.program, start.at.file, start.at.offset..end.at.offset, false);
            if matches!(&piece, Piece::Written { text, .. } if text.contains(['\n', '/']) && words(text.as_bytes()).len() == 1)
            {
                text.0[index - 1] = piece;
            }
        }
    }
    text
}

/// Joins the consecutive arguments that one macro parameter supplies, so that the copy is
/// `__VA_ARGS__` however many a use passes.
pub fn join_variadic_arguments(text: Text<'_>) -> Text<'_> {
    let mut pieces = Vec::new();
    for piece in text.0 {
        let joined = match (&pieces[..], &piece) {
            ([.., previous, Piece::Literal(separator)], Piece::Code { node, .. })
                if separator == ", " =>
            {
                let before = match previous {
                    Piece::Code { node, .. } => node.tokens(),
                    Piece::Copy(tokens) => Some(*tokens),
                    _ => None,
                };
                let pair = before.zip(node.tokens()).filter(|(before, after)| {
                    let comma = before.last.next();
                    comma.text() == ","
                        && comma.next() == after.first
                        && !comma.carriers().is_empty()
                });
                pair.map(|(before, after)| before.first.through(after.last))
            }
            _ => None,
        };
        pieces.truncate(pieces.len() - if joined.is_some() { 2 } else { 0 });
        pieces.push(joined.map_or(piece, Piece::Copy));
    }
    Text(pieces)
}

/// `text`, with each spliced expression that is written inside `invocation` as a copy of those bytes.
pub fn copy_written_arguments<'p>(
    macro_use: Node<'p>,
    invocation: &Invocation,
    text: Text<'p>,
) -> Text<'p> {
    let (program, Invocation { file, range, arguments }) = (macro_use.program, invocation);
    let in_definition = macro_use.source().definition_at(range.start).is_some();
    let expansions = macro_use.find_expansions();
    let pieces = text.0.into_iter().flat_map(|piece| {
        let Piece::Code { node, operand } = piece else { return vec![piece] };
        let writings = node.tokens().map(Tokens::get_spelling_ranges).unwrap_or_default();
        let mut ranges = writings.into_iter().filter(|it| it.file == *file).map(|it| it.range);
        let is_in_argument = |inner: &std::ops::Range<usize>| {
            arguments.iter().any(|it| it.start <= inner.start && inner.end <= it.end)
        };
        let whole = (node == macro_use || expansions.contains(&node)).then(|| range.clone());
        let Some(written) = ranges.rfind(is_in_argument).or(whole) else { return vec![piece] };
        let precedence = syntax::get_precedence(
            &macro_use.source().bytes[written.clone()],
            Macros::new(program, *file),
        );
        // In a macro's body, a name may be a parameter that stands for any expression.
        let is_enclosed = operand && (precedence < Precedence::Postfix || in_definition);
        let copy = Piece::written(program, *file, written, operand && !is_enclosed);
        if is_enclosed {
            vec![Piece::Literal("(".into()), copy, Piece::Literal(")".into())]
        } else {
            vec![copy]
        }
    });
    Text(pieces.collect())
}

/// Extends each copied statement of `text` over the comments and pragmas between it and its
/// neighbours in `replaced`.
pub fn keep_comments<'p>(mut text: Text<'p>, replaced: Tokens<'p>) -> Text<'p> {
    let program = replaced.first.program;
    let mut kept = Vec::new();
    for index in 0..text.0.len() {
        let &Piece::Copy(tokens) = &text.0[index] else { continue };
        let Some(SpellingRange { context, file, mut range }) = tokens.get_spelling_ranges().pop()
        else {
            continue;
        };
        let Some(outer) = replaced.get_spelling_ranges().pop().filter(|it| it.file == file) else {
            continue;
        };
        if !context.is_plain() || !matches!(tokens.last.text(), ";" | "}") {
            continue;
        }
        let (source, own) = (program.source(file), range.clone());
        let lexemes = &source.lexed().lexemes;
        let start = syntax::find_attached_start(program, Position { file, offset: own.start });
        let previous =
            source.lexed().index_at(start).checked_sub(1).map(|it| lexemes[it].end as usize);
        let next = lexemes.get(source.lexed().index_at(own.end)).map(|it| it.start as usize);
        let gaps = [previous.unwrap_or(own.start)..own.start, own.end..next.unwrap_or(own.end)];
        let [before, after] = gaps.map(|gap| {
            let is_inside = outer.range.start < gap.start && gap.end < outer.range.end;
            let is_free = is_inside
                && !kept.contains(&gap)
                && !source.bytes[gap.clone()].trim_ascii().is_empty();
            kept.extend(is_free.then(|| gap.clone()));
            is_free.then_some(gap)
        });
        if let (Some(gap), Some(Piece::Literal(literal))) = (before, text.0[..index].last_mut()) {
            literal.truncate(literal.trim_end().len());
            range.start = gap.start;
        }
        if let (Some(gap), Some(Piece::Literal(literal))) = (after, text.0.get_mut(index + 1)) {
            *literal = literal.trim_start().to_owned();
            range.end = gap.end;
        }
        if range != own {
            text.0[index] = Piece::written(program, file, range, false);
        }
    }
    text
}

/// Extends each copied statement of `text` over its attributes in `replaced`, such as `[[likely]]`.
pub fn keep_attributes<'p>(mut text: Text<'p>, replaced: Tokens<'p>) -> Text<'p> {
    for piece in &mut text.0 {
        while let Piece::Copy(tokens) = piece
            && matches!(tokens.last.text(), ";" | "}")
            && tokens.first.previous().text() == "]"
            && let Some(open) = tokens.first.previous().partner()
            && open.next().text() == "["
            && replaced.contains(open.alone())
        {
            *tokens = open.through(tokens.last);
        }
    }
    text
}

/// Puts the comments between the statements of `replaced` that `text` does not copy in front of it.
pub fn keep_detached_comments<'p>(text: Text<'p>, replaced: Tokens<'p>) -> Text<'p> {
    let Some(writing) = replaced.get_spelling_ranges().pop().filter(|it| it.context.is_plain())
    else {
        return text;
    };
    let (source, plain) = (replaced.first.program.source(writing.file), text.plain());
    let (mut comments, mut depth) = (String::new(), 0);
    for token in replaced.iter().filter(|&token| token != replaced.last) {
        depth += token.nesting();
        let pair = token.through(token.next());
        let is_copied =
            || text.0.iter().any(|it| matches!(it, Piece::Copy(all) if all.contains(pair)));
        if depth != 0 || !matches!(token.text(), ";" | "}") || token.in_macro() || is_copied() {
            continue;
        }
        let (lexed, at) = (source.lexed(), token.position());
        let index = lexed.index_at(at.offset);
        let Some([own, next]) =
            lexed.lexemes.get(index..index + 2).filter(|_| at.file == writing.file)
        else {
            continue;
        };
        let gap = String::from_utf8_lossy(&source.bytes[own.end as usize..next.start as usize]);
        if !plain.contains(gap.trim()) {
            comments.extend(gap.trim().lines().flat_map(|line| [line.trim(), "\n"]));
        }
    }
    if comments.is_empty() { text } else { Text::from(comments).then(text) }
}

/// Writes each comment of the expression `replaced` that `text` would lose after the operand that it
/// follows, or else in front.
pub fn keep_operand_comments<'p>(mut text: Text<'p>, replaced: Tokens<'p>) -> Text<'p> {
    let Some(writing) = replaced.get_spelling_ranges().pop().filter(|it| it.context.is_plain())
    else {
        return text;
    };
    let (source, plain) = (replaced.first.program.source(writing.file), text.plain());
    let lexed = source.lexed();
    let lexemes =
        &lexed.lexemes[lexed.index_at(writing.range.start)..lexed.index_at(writing.range.end)];
    let get_range = |piece: &Piece<'p>| match piece {
        Piece::Code { node, .. } => Some(node.tokens()?.get_spelling_ranges().pop()?.range),
        Piece::Copy(tokens) => Some(tokens.get_spelling_ranges().pop()?.range),
        Piece::Written { range, .. } => Some(range.clone()),
        _ => None,
    };
    for [previous, next] in lexemes.array_windows().rev() {
        let start = previous.end as usize;
        let gap = String::from_utf8_lossy(&source.bytes[start..next.start as usize]);
        let is_copied = |piece| get_range(piece).is_some_and(|it| it.contains(&start));
        if !gap.contains('/') || plain.contains(gap.trim()) || text.0.iter().any(is_copied) {
            continue;
        }
        let lines = gap.trim().lines().map(|line| match line.trim().strip_prefix("//") {
            Some(comment) => format!("/* {} */", comment.trim().replace("*/", "* /")),
            None => line.trim().to_owned(),
        });
        let comment = lines.collect::<Vec<_>>().join(" ");
        let ends =
            text.0.iter().enumerate().filter_map(|(index, it)| Some((get_range(it)?.end, index)));
        match ends.filter(|&(end, _)| end <= start).max() {
            Some((_, index)) => text.0.insert(index + 1, Piece::Literal(format!(" {comment}"))),
            None => text.0.insert(0, Piece::Literal(comment + " ")),
        }
    }
    text
}
