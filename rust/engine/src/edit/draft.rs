//! Edits that have a place in a file, and the simple ways to make them.

use super::layout;
pub use super::writer::Part;
use super::writer::Writer;
use crate::change::{Rank, RefusalReason};
use crate::text::Text;
use cudaxform_facts::{
    Context, Edge, FileId, Invocation, Node, Position, Side, Source, SpellingRange, Tok, Tokens,
    lex,
};
use std::ops::Range;

/// One thing to do, in whichever of its candidates is the first that can be made.
pub struct Request {
    pub owners: Vec<usize>,
    pub at: Position,
    pub candidates: Vec<Attempt>,
}

/// A candidate, or the reason for which its text cannot be written at that location.
pub type Attempt = Result<Candidate, RefusalReason>;

pub struct Candidate {
    /// None for text that is read just once.
    pub context: Option<Context>,
    /// Every reading of these places must want the same drafts.
    pub edges: Vec<(Position, Side)>,
    pub drafts: Vec<Draft>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Draft {
    pub file: FileId,
    pub range: Range<usize>,
    pub parts: Vec<Part>,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Replacement(Rank),
    /// Belongs to the construct of `extent` bytes that begins or ends here. If `whole`, it is all
    /// that goes there, so that different text for the same construct contradicts it.
    Insertion {
        side: Side,
        extent: usize,
        whole: bool,
    },
}

impl Draft {
    pub fn insertion(
        at: Position,
        parts: Vec<Part>,
        side: Side,
        extent: usize,
        whole: bool,
    ) -> Draft {
        Draft {
            file: at.file,
            range: at.offset..at.offset,
            parts,
            form: Form::Insertion { side, extent, whole },
        }
    }
}

impl Candidate {
    pub fn new(context: Context, edges: Vec<(Position, Side)>, drafts: Vec<Draft>) -> Candidate {
        Candidate { context: (!context.is_plain()).then_some(context), edges, drafts }
    }

    pub fn around(writing: &SpellingRange, drafts: Vec<Draft>) -> Candidate {
        let edge = |offset, side| (Position { file: writing.file, offset }, side);
        Candidate::new(
            writing.context,
            vec![edge(writing.range.start, Side::Begin), edge(writing.range.end, Side::End)],
            drafts,
        )
    }

    pub fn plain(drafts: Vec<Draft>) -> Candidate {
        Candidate { context: None, edges: Vec::new(), drafts }
    }
}

/// The writings of `tokens` in the text that `home` is written in, then those in macro arguments.
fn writings_near(tokens: Tokens<'_>, home: Tok<'_>) -> Vec<SpellingRange> {
    let homes = home.all_edges(Side::Begin);
    let mut writings = tokens.get_spelling_ranges();
    let distance =
        |writing: &SpellingRange| homes.iter().position(|edge| edge.context == writing.context);
    let is_local = |writing: &SpellingRange| {
        homes.iter().any(|edge| edge.context.shares_text_with(writing.context))
    };
    writings.retain(|writing| {
        distance(writing).is_some()
            || (writing.context.in_argument() && is_local(writing) && !is_pasted(tokens))
    });
    writings.sort_by_key(|writing| distance(writing).unwrap_or(usize::MAX));
    writings
}

/// Whether a macro also pastes this argument into a name, which an edit of it would change.
fn is_pasted(tokens: Tokens<'_>) -> bool {
    tokens.first == tokens.last && tokens.first.pasted_into().is_some()
}

/// Whether a comma next to `token`, written in `context`, stays within its macro argument.
pub fn takes_commas(token: Tok<'_>, context: Context) -> bool {
    // A comma that the argument already has shows that a library's macro lets commas through.
    let finds_parenthesis_or_comma = |step: i32| {
        let mut depth = 0;
        let first = if step < 0 { token.previous() } else { token.next() };
        let tokens = std::iter::successors(Some(first), |token| Some(token.step(step)));
        let mut same = tokens.take_while(|token| {
            token.in_macro()
                && token.all_edges(Side::Begin).iter().any(|edge| edge.context == context)
        });
        same.any(|token| {
            depth += step * (i32::from(token.text() == ")") - i32::from(token.text() == "("));
            (step < 0 && depth > 0) || (depth == 0 && token.text() == ",")
        })
    };
    !context.in_argument()
        || token.has_only_variadic_carriers()
        || finds_parenthesis_or_comma(-1)
        || finds_parenthesis_or_comma(1)
}

/// Refuses if directives inside `replaced`, which starts at `at`, would be lost or separated.
fn check_directives(
    source: &Source,
    at: Position,
    replaced: &Range<usize>,
    parts: &[Part],
) -> Result<(), RefusalReason> {
    let keeps_all = |part: &Part| match part {
        Part::Copy { range, .. } if replaced.start <= range.start && range.end <= replaced.end => {
            !source.lexed().has_directive(replaced.start..range.start)
                && !source.lexed().has_directive(range.end..replaced.end)
        }
        _ => false,
    };
    if source.lexed().has_directive(replaced.clone()) && !parts.iter().any(keeps_all) {
        let reason = "this code contains a directive, which the edit would delete";
        return Err(RefusalReason::new(at, reason, "move the directive out of this code"));
    }
    Ok(())
}

pub fn create_comma_refusal(at: Position) -> RefusalReason {
    let reason = "the new text has a comma, which would split this macro argument";
    RefusalReason::new(at, reason, "make the macro variadic, or parenthesize the argument")
}

fn create_pasting_refusal(token: Tok<'_>) -> RefusalReason {
    let reason = format!("`{}` takes part in a `##` of a macro", token.text());
    RefusalReason::new(token.position(), reason, "pass the whole name to the macro")
}

/// Whether parentheses may go around it, as around `int2{1, 2}` or `get<1, 2>(x)`.
fn is_value(text: &Text<'_>) -> bool {
    let outline = text.outline();
    outline.ends_with([')', '}']) && !outline.starts_with('{') && !outline.contains([';', '='])
}

pub fn replacements<'p>(
    tokens: Tokens<'p>,
    home: Tok<'p>,
    text: &Text<'p>,
    rank: Rank,
) -> Vec<Attempt> {
    let (program, writings) = (home.program, writings_near(tokens, home));
    if rank == Rank::Name && home.spelling().is_none() || writings.is_empty() && is_pasted(tokens) {
        return vec![Err(create_pasting_refusal(tokens.first))];
    }
    // Text that is made from one use's argument must not stand for the parameter in every use.
    let is_parameter = |writing: &SpellingRange| {
        writing.context.in_definition && tokens.iter().all(|it| it.is_carried_into(writing.context))
    };
    let is_literal = rank == Rank::Slot
        && tokens.first == tokens.last
        && text.spliced().next().is_none()
        && text.plain().contains(tokens.first.text());
    let candidates =
        writings.into_iter().filter(|it| !(is_literal && is_parameter(it))).map(|writing| {
            let at = Position { file: writing.file, offset: writing.range.start };
            let splits =
                text.splits_macro_argument() && !takes_commas(tokens.first, writing.context);
            if splits && !(rank == Rank::Match && is_value(text)) {
                return Err(create_comma_refusal(at));
            }
            let [open, close]: [&[u8]; 2] = if splits { [b"(", b")"] } else { [b"", b""] };
            let writer = Writer::new(program, writing.context, at).bytes(open);
            let parts = writer.text(text).bytes(close).finish(false)?;
            check_directives(program.source(at.file), at, &writing.range, &parts)?;
            Ok(Candidate::around(
                &writing,
                vec![Draft {
                    file: at.file,
                    range: writing.range.clone(),
                    parts,
                    form: Form::Replacement(rank),
                }],
            ))
        });
    candidates.collect()
}

pub fn respell(at: Position, length: usize, name: &str) -> Candidate {
    let (range, parts) = (at.offset..at.offset + length, vec![Part::Bytes(name.into())]);
    Candidate::plain(vec![Draft {
        file: at.file,
        range,
        parts,
        form: Form::Replacement(Rank::Name),
    }])
}

pub fn replace_comment(at: Position, length: usize, text: &str) -> Candidate {
    match length {
        0 => {
            let parts = vec![Part::Bytes(text.into())];
            Candidate::plain(vec![Draft::insertion(at, parts, Side::Begin, 0, false)])
        }
        _ => respell(at, length, text),
    }
}

/// Replaces the use of a macro where it is written, which serves every expansion of that text.
pub fn replace_invocation<'p>(macro_use: Node<'p>, text: &Text<'p>) -> Option<Attempt> {
    let Invocation { file, range, .. } = macro_use.get_invocation()?;
    let (source, at) = (macro_use.source(), macro_use.position());
    let mut context = macro_use.anchor().all_edges(Side::Begin).first()?.context;
    context.in_definition = source.definition_at(at.offset).is_some();
    Some(Writer::new(macro_use.program, context, at).text(text).finish(false).and_then(|parts| {
        if !context.in_definition {
            check_directives(source, at, &range, &parts)?;
        }
        Ok(Candidate::plain(vec![Draft {
            file,
            range,
            parts,
            form: Form::Replacement(Rank::Match),
        }]))
    }))
}

pub fn deletions<'p>(tokens: Tokens<'p>, home: Tok<'p>) -> Vec<Attempt> {
    // The tokens may also be part of a macro that stands for several items of a list.
    let mut writings = writings_near(tokens, home);
    let far: Vec<_> = tokens
        .get_spelling_ranges()
        .into_iter()
        .filter(|each| !writings.contains(each) && !each.context.in_argument())
        .collect();
    writings.extend(far);
    let candidates = writings.into_iter().map(|writing| {
        let source = home.program.source(writing.file);
        let at = Position { file: writing.file, offset: writing.range.start };
        check_directives(source, at, &writing.range, &[])?;
        let ranges = layout::removal(source, writing.range.clone());
        let draft = |range| Draft {
            file: writing.file,
            range,
            parts: Vec::new(),
            form: Form::Replacement(Rank::Deletion),
        };
        Ok(Candidate::around(&writing, ranges.into_iter().map(draft).collect()))
    });
    candidates.collect()
}

pub fn suffix<'p>(token: Tok<'p>, text: &Text<'p>) -> Option<Attempt> {
    let Edge { context, at } = *token.all_edges(Side::End).first()?;
    Some(Writer::new(token.program, context, at).text(text).finish(false).map(|parts| {
        let draft = Draft::insertion(at, parts, Side::End, 0, false);
        Candidate::new(context, vec![(at, Side::End)], vec![draft])
    }))
}

pub fn prefixes<'p>(token: Tok<'p>, text: &Text<'p>) -> Vec<Attempt> {
    // The outermost place keeps a macro that only names a type or an attribute as it is.
    let candidates = token.edges(Side::Begin).into_iter().rev().map(|Edge { context, at }| {
        if context.in_argument() && is_pasted(token.alone()) {
            return Err(create_pasting_refusal(token));
        }
        let glued = token.program.source(at.file).bytes[..at.offset]
            .last()
            .is_some_and(|&byte| lex::is_word_byte(byte));
        let writer = Writer::new(token.program, context, at)
            .bytes(if glued { b" " } else { b"" })
            .text(text);
        let parts = writer
            .bytes(if token.nesting() < 0 || token.text() == "," { b"" } else { b" " })
            .finish(false)?;
        Ok(Candidate::new(
            context,
            vec![(at, Side::Begin)],
            vec![Draft::insertion(at, parts, Side::Begin, 0, false)],
        ))
    });
    candidates.collect()
}
