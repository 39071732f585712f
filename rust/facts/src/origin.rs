//! Where tokens are written.
//!
//! A token that came out of a macro is written in several places at once: where it is spelled, as
//! each parameter that carried it, and as each invocation around it. Each place is an [`Edge`].

use crate::Tok;
use crate::bridge::*;
use crate::{FileId, Position, Program, TokId};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::ops::Range;

/// A run of tokens that is not empty.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tokens<'p> {
    pub first: Tok<'p>,
    pub last: Tok<'p>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Begin,
    End,
}

/// One reading of a piece of text. A macro's body has one for each expansion, and an argument one
/// for each time that the body uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context {
    space: u32,
    /// A hash of the parameters that carried the text; 0 outside any argument.
    via: u64,
    pub in_definition: bool,
}

impl Context {
    pub fn in_argument(self) -> bool {
        self.via != 0
    }

    /// The text is read just once.
    pub fn is_plain(self) -> bool {
        !self.in_definition && !self.in_argument()
    }

    pub fn has_carriers_of(self, other: Context) -> bool {
        self.via == other.via
    }

    /// Names written in `other` mean the same here.
    pub fn shares_text_with(self, other: Context) -> bool {
        self.space == other.space || !(self.in_definition || other.in_definition)
    }
}

/// One end of a piece of a project file that produced a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub context: Context,
    pub at: Position,
}

/// A piece of a project file that produced exactly some run of tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpellingRange {
    pub context: Context,
    pub file: FileId,
    pub range: Range<usize>,
}

/// Part of the text that reproduces a run of tokens somewhere else.
pub enum Fragment<'p> {
    Written(SpellingRange),
    Token(Tok<'p>),
}

impl Program {
    /// The bytes that spell a span, if a file holds them.
    pub fn spelling(&self, mut span: Span) -> Option<Position> {
        loop {
            let space = self.space(span.space);
            match space.kind {
                SourceEntryKind::File => {
                    return Some(Position {
                        file: FileId(space.file),
                        offset: span.offset as usize,
                    });
                }
                SourceEntryKind::Scratch => return None,
                _ => span = shifted(space.spelling, span),
            }
        }
    }

    /// Where a reader looks for a span: in an argument if it is one, else at the invocation.
    pub(crate) fn position(&self, span: Span) -> Position {
        let space = self.space(span.space);
        match space.kind {
            SourceEntryKind::Body => self.position(space.begin),
            SourceEntryKind::Argument => self.position(shifted(space.spelling, span)),
            _ => self.spelling(span).unwrap_or_default(),
        }
    }

    fn collect_edges(&self, span: Span, side: Side, via: u64, edges: &mut Vec<Edge>) {
        let space = self.space(span.space);
        // Macro libraries can nest so that the places multiply; the outer ones are then given up.
        if edges.len() >= 256 {
            return;
        }
        if space.kind == SourceEntryKind::Argument {
            let carried = FxBuildHasher.hash_one((via, space.begin)) | 1;
            self.collect_edges(shifted(space.spelling, span), side, carried, edges);
        } else if let Some(mut at) = self.spelling(span).filter(|at| !self.source(at.file).system) {
            at.offset += if side == Side::End { span.len as usize } else { 0 };
            let in_definition = space.kind == SourceEntryKind::Body;
            edges.push(Edge { context: Context { space: span.space, via, in_definition }, at });
        }
        if matches!(space.kind, SourceEntryKind::Argument | SourceEntryKind::Body) {
            let outer = if side == Side::Begin { space.begin } else { space.end };
            self.collect_edges(outer, side, via, edges);
        }
    }

    /// For each wanted side of a place, every context in which that text is read.
    pub fn readers(
        &self,
        requested: &FxHashSet<(Position, Side)>,
    ) -> FxHashMap<(Position, Side), FxHashSet<Context>> {
        let files: FxHashSet<FileId> = requested.iter().map(|(at, _)| at.file).collect();
        // A space refers only to earlier ones.
        let mut touches = vec![false; self.spaces.len()];
        for (index, space) in self.spaces.iter().enumerate() {
            touches[index] = match space.kind {
                SourceEntryKind::File => files.contains(&FileId(space.file)),
                _ => [space.spelling, space.begin, space.end]
                    .iter()
                    .any(|span| touches[span.space as usize]),
            };
        }
        let mut readers = FxHashMap::<_, FxHashSet<Context>>::default();
        let mut edges = Vec::new();
        let tokens = self.tokens().filter(|token| touches[token.span().space as usize]);
        for token in tokens.filter(|token| token.in_macro()) {
            for side in [Side::Begin, Side::End] {
                self.collect_edges(token.span(), side, 0, &mut edges);
                edges.retain(|edge| requested.contains(&(edge.at, side)));
                for (index, edge) in edges.iter().enumerate() {
                    // In `UNWRAP list`, text after `list` is outside what `UNWRAP` is given.
                    let is_outside = |outer: &Edge| {
                        outer.at == edge.at && outer.context.space == edge.context.space
                    };
                    if !edges[index + 1..].iter().any(is_outside) {
                        readers.entry((edge.at, side)).or_default().insert(edge.context);
                    }
                }
                edges.clear();
            }
        }
        readers
    }

    pub fn bytes(&self, writing: &SpellingRange) -> &[u8] {
        &self.source(writing.file).bytes[writing.range.clone()]
    }
}

fn shifted(start: Span, span: Span) -> Span {
    Span { space: start.space, offset: start.offset + span.offset, len: span.len }
}

impl<'p> Tok<'p> {
    pub fn span(self) -> Span {
        self.program.tokens[self.id].span
    }

    pub fn text_id(self) -> u32 {
        self.program.tokens[self.id].text
    }

    pub fn text(self) -> &'p str {
        self.program.text(self.text_id())
    }

    /// Past either end of the program this is a token with no text.
    pub fn step(self, by: i32) -> Tok<'p> {
        let id = self.id.0.wrapping_add_signed(by);
        Tok {
            id: TokId(if self.exists() && (id as usize) < self.program.tokens.len() {
                id
            } else {
                0
            }),
            ..self
        }
    }

    pub fn next(self) -> Tok<'p> {
        self.step(1)
    }

    pub fn previous(self) -> Tok<'p> {
        self.step(-1)
    }

    pub fn through(self, last: Tok<'p>) -> Tokens<'p> {
        Tokens { first: self, last }
    }

    pub fn alone(self) -> Tokens<'p> {
        self.through(self)
    }

    pub fn in_macro(self) -> bool {
        self.program.space(self.span().space).kind != SourceEntryKind::File
    }

    /// None for a token made by pasting or stringising.
    pub fn spelling(self) -> Option<Position> {
        self.program.spelling(self.span())
    }

    pub fn position(self) -> Position {
        self.program.position(self.span())
    }

    /// The bracket that pairs with this one.
    pub fn partner(self) -> Option<Tok<'p>> {
        let step = if matches!(self.text(), "(" | "[" | "{" | "<<<") { 1 } else { -1 };
        let mut depth = 0;
        let tokens = std::iter::successors(Some(self), |token| Some(token.step(step)));
        tokens.take_while(|token| token.exists()).find(|token| {
            depth += token.nesting();
            depth == 0
        })
    }

    /// 1 for an opening bracket, -1 for a closing one.
    pub fn nesting(self) -> i32 {
        match self.text() {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ => 0,
        }
    }

    /// One side of every piece of text that produced this token, innermost first.
    pub fn all_edges(self, side: Side) -> Vec<Edge> {
        let mut edges = Vec::new();
        self.program.collect_edges(self.span(), side, 0, &mut edges);
        edges
    }

    /// The places where text would land directly before or after this token.
    pub fn edges(self, side: Side) -> Vec<Edge> {
        let mut edges = self.all_edges(side);
        if self.in_macro() {
            // A keyword that only the dialect inserts has no text, and shares the edges of its name.
            let is_inserted = |token: Tok<'p>| token.span().len == 0 && token.text() == "template";
            let neighbor = match side {
                Side::Begin if is_inserted(self.previous()) => self.step(-2),
                Side::Begin => self.previous(),
                _ => self.next(),
            };
            let shared = neighbor.all_edges(side);
            edges.retain(|edge| !shared.contains(edge));
        }
        edges
    }

    /// The substitutions of parameters that carried this token, outermost macro last.
    pub fn carriers(self) -> Vec<&'p SourceEntry> {
        let mut carriers = Vec::new();
        let mut span = self.span();
        loop {
            let space = self.program.space(span.space);
            match space.kind {
                SourceEntryKind::Argument => {
                    carriers.push(space);
                    span = shifted(space.spelling, span);
                }
                SourceEntryKind::Body => span = space.begin,
                _ => return carriers,
            }
        }
    }

    /// Whether it comes from an argument of the macro expansion that `context` is.
    pub fn is_carried_into(self, context: Context) -> bool {
        self.carriers().iter().any(|carrier| carrier.begin.space == context.space)
    }

    /// Whether each parameter that carried this token takes any number of arguments.
    pub fn has_only_variadic_carriers(self) -> bool {
        let is_named_variadic = |at: Position| {
            let source = self.program.source(at.file);
            source.is_variadic_parameter(source.lexed().index_at(at.offset))
        };
        self.carriers().into_iter().all(|carrier| {
            carrier.is_variadic
                || self.program.spelling(carrier.begin).is_some_and(is_named_variadic)
        })
    }

    /// For a macro's argument, a name of which the same invocation may have made it a piece.
    pub fn pasted_into(self) -> Option<Tok<'p>> {
        if self.carriers().is_empty() {
            return None;
        }
        let own = self.text();
        let has_piece = |name: &str| {
            name != own
                && !name.starts_with('"')
                && (name.starts_with(own)
                    || name.ends_with(own)
                    || name.contains(&format!("_{own}_")))
        };
        self.invocation().iter().find(|made| made.spelling().is_none() && has_piece(made.text()))
    }

    /// All tokens of the outermost macro invocation that produced this one.
    pub fn invocation(self) -> Tokens<'p> {
        let outermost = |token: Tok<'p>| token.all_edges(Side::Begin).pop();
        let own = outermost(self);
        let reach = |by: i32| {
            let run = std::iter::successors(Some(self), |token| Some(token.step(by)));
            run.take_while(|&token| token.in_macro() && token.exists() && outermost(token) == own)
                .last()
        };
        reach(-1).unwrap_or(self).through(reach(1).unwrap_or(self))
    }
}

impl<'p> Tokens<'p> {
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Tok<'p>> {
        TokId::iter_range(self.first.id..self.last.id + 1)
            .map(move |id| self.first.program.token(id))
    }

    pub fn contains(self, other: Tokens<'_>) -> bool {
        self.first.id <= other.first.id && other.last.id <= self.last.id
    }

    /// Every piece of text that produced these tokens and no others, innermost first.
    pub fn get_spelling_ranges(self) -> Vec<SpellingRange> {
        let ends = self.last.edges(Side::End);
        let writings = self.first.edges(Side::Begin).into_iter().filter_map(|begin| {
            let Edge { at: end, .. } = ends.iter().find(|end| end.context == begin.context)?;
            let (file, range) = (begin.at.file, begin.at.offset..end.offset);
            (file == end.file && range.start <= range.end).then_some(SpellingRange {
                context: begin.context,
                file,
                range,
            })
        });
        writings.collect()
    }

    /// How to write these tokens in `context` (None: outside any macro), keeping macros unexpanded
    /// where that is possible.
    pub fn fragments(self, context: Option<Context>) -> Vec<Fragment<'p>> {
        let usable =
            |other: Context| context.map_or(!other.in_definition, |c| c.shares_text_with(other));
        let mut fragments = Vec::new();
        let mut first = self.first;
        while first.exists() && first.id <= self.last.id {
            let starts = first.edges(Side::Begin).iter().any(|edge| usable(edge.context));
            let longest =
                first.through(self.last).iter().rev().take_while(|_| starts).find_map(|last| {
                    let writings = first.through(last).get_spelling_ranges();
                    Some((writings.into_iter().rfind(|writing| usable(writing.context))?, last))
                });
            let (fragment, last) = match longest {
                Some((writing, last)) => (Fragment::Written(writing), last),
                None => (Fragment::Token(first), first),
            };
            fragments.push(fragment);
            first = last.next();
        }
        fragments
    }

    /// The text as it would be written outside any macro.
    pub fn text(self) -> String {
        let mut text = Vec::new();
        for fragment in self.fragments(None) {
            let bytes = match &fragment {
                Fragment::Written(writing) => self.first.program.bytes(writing),
                Fragment::Token(token) => token.text().as_bytes(),
            };
            if Fragment::need_space(&text, bytes) {
                text.push(b' ');
            }
            text.extend(bytes);
        }
        String::from_utf8_lossy(&text).into_owned()
    }
}

impl Fragment<'_> {
    /// Whether a person would put a space between two fragments.
    pub fn need_space(before: &[u8], after: &[u8]) -> bool {
        let binds = |text: &[u8], marks: &[&str], has: fn(&[u8], &[u8]) -> bool| {
            marks.iter().any(|mark| has(text, mark.as_bytes()))
        };
        let is_call = before.last().is_some_and(|&byte| crate::lex::is_word_byte(byte))
            && binds(after, &["(", "["], <[u8]>::starts_with);
        !(before.is_empty()
            || is_call
            || binds(before, &["(", "[", ".", "->", "::", "<<<"], <[u8]>::ends_with)
            || binds(
                after,
                &[")", "]", ",", ".", ";", "->", "::", "<<<", ">>>"],
                <[u8]>::starts_with,
            ))
    }
}
