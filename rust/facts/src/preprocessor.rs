//! Indexes of the text that differs between builds: macro definitions and inactive branches.

use crate::index::Slot;
use crate::lex::{Class, Directive};
use crate::{FileId, Node, Position, Program, Source};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// One `#define` in the project's text, whether or not any parse executed it.
#[derive(Clone, Copy)]
pub struct MacroDefinition<'p> {
    pub file: FileId,
    pub source: &'p Source,
    pub directive: &'p Directive,
}

/// By macro name: the file and the index of each directive that defines it.
pub(crate) type MacroIndex = FxHashMap<Box<[u8]>, Vec<(FileId, usize)>>;

/// The identifiers that every parse skipped, outside directives other than `#define`.
#[derive(Default)]
pub(crate) struct SkippedWords {
    /// Sorted indices of lexemes.
    by_file: FxHashMap<FileId, Vec<usize>>,
    by_spelling: FxHashMap<Box<[u8]>, Vec<Position>>,
}

impl<'p> MacroDefinition<'p> {
    pub fn get_position(self) -> Position {
        Position { file: self.file, offset: self.directive.bytes.start }
    }

    /// The names of its parameters; `__VA_ARGS__` for an unnamed `...`.
    pub fn get_parameters(self) -> Vec<&'p [u8]> {
        let words: Vec<_> =
            self.source.macro_parameters(self.directive).map(|at| self.source.word(at)).collect();
        let names = words.split(|word| *word == b",").filter_map(|words| words.first().copied());
        names.map(|name| if name == b"." { b"__VA_ARGS__" } else { name }).collect()
    }

    /// The lexemes of its replacement list.
    pub fn get_body_range(self) -> Range<usize> {
        let parameters = self.source.macro_parameters(self.directive);
        let start = (self.directive.lexemes.start + 3).max(parameters.end + 1);
        start.min(self.directive.lexemes.end)..self.directive.lexemes.end
    }

    pub fn get_body_words(self) -> impl DoubleEndedIterator<Item = &'p [u8]> {
        self.get_body_range().map(|index| self.source.word(index))
    }

    pub fn get_body_text(self) -> &'p [u8] {
        let start = self.get_body_range().next().map(|at| self.source.lexed().lexemes[at].start);
        start.map_or(&[], |start| &self.source.bytes[start as usize..self.directive.bytes.end])
    }

    /// Whether it is a default under `#ifndef NAME`, which a command line can override.
    pub fn is_default(self) -> bool {
        let name = self.source.macro_name(self.directive);
        self.source
            .conditions_at(self.directive.bytes.start)
            .iter()
            .any(|condition| crate::lex::words(condition.expression.as_bytes()).contains(&name))
    }
}

impl Program {
    pub fn find_macro_definitions(&self, name: &[u8]) -> impl Iterator<Item = MacroDefinition<'_>> {
        let index = self.index.get_table(Slot::Macros, || {
            let mut index = MacroIndex::default();
            for (file, source) in self.project_sources() {
                let directives = source.lexed().directives.iter().enumerate();
                for (at, each) in directives.filter(|(_, each)| source.keyword(each) == b"define") {
                    index.entry(source.macro_name(each).into()).or_default().push((file, at));
                }
            }
            index
        });
        index.get(name).into_iter().flatten().map(|&(file, at)| {
            let source = self.source(file);
            MacroDefinition { file, source, directive: &source.lexed().directives[at] }
        })
    }

    /// The definitions of `name` in the files that are compiled together with `file`.
    pub fn find_visible_macros(&self, name: &[u8], file: FileId) -> Vec<MacroDefinition<'_>> {
        let definitions = self.find_macro_definitions(name);
        definitions.filter(|each| self.are_compiled_together(each.file, file)).collect()
    }

    /// The visible definitions of `words`, of the macros that those use, and so on.
    pub fn find_macros_transitively<'p>(
        &'p self,
        words: impl IntoIterator<Item = &'p [u8]>,
        file: FileId,
    ) -> Vec<MacroDefinition<'p>> {
        let mut names: IndexSet<_> = words.into_iter().collect();
        let (mut definitions, mut next) = (Vec::new(), 0);
        while let Some(&name) = names.get_index(next) {
            next += 1;
            for definition in self.find_visible_macros(name, file) {
                names.extend(definition.get_body_words());
                definitions.push(definition);
            }
        }
        definitions
    }

    /// Whether some parse read both files.
    pub fn are_compiled_together(&self, file: FileId, other: FileId) -> bool {
        let (own, others) = (self.parses_of(file), self.parses_of(other));
        let (shorter, longer) =
            if own.len() < others.len() { (own, others) } else { (others, own) };
        file == other || shorter.iter().any(|parse| longer.binary_search(parse).is_ok())
    }

    /// Where `name` is spelled in a branch that every parse skipped.
    pub fn find_skipped_spellings(&self, name: &[u8]) -> &[Position] {
        self.get_skipped_words().by_spelling.get(name).map_or(&[], Vec::as_slice)
    }

    /// The positions, in order, of the skipped identifiers that `is_relevant` accepts.
    pub fn filter_skipped_words(&self, is_relevant: impl Fn(&str) -> bool) -> Vec<Position> {
        let words = self.get_skipped_words().by_spelling.iter();
        let words = words.filter(|(word, _)| str::from_utf8(word).is_ok_and(&is_relevant));
        let mut positions: Vec<_> = words.flat_map(|(_, positions)| positions).copied().collect();
        positions.sort_unstable();
        positions
    }

    /// The identifiers among `lexemes` of `file` that every parse skipped.
    pub fn find_skipped_words(
        &self,
        file: FileId,
        lexemes: Range<usize>,
    ) -> impl Iterator<Item = Position> {
        let words = self.get_skipped_words().by_file.get(&file).map_or(&[][..], Vec::as_slice);
        let later = words[words.partition_point(|&word| word < lexemes.start)..].iter();
        let inside = later.take_while(move |&&word| word < lexemes.end);
        inside.map(move |&word| self.get_lexeme_position(file, word))
    }

    /// The first lexeme of each branch that opens among `lexemes` and that every parse skipped.
    /// Unlike [`Self::find_skipped_words`], this finds a branch that has no identifier.
    pub fn find_skipped_branches(&self, file: FileId, lexemes: Range<usize>) -> Vec<Position> {
        let (source, directives) = (self.source(file), &self.source(file).lexed().directives);
        let later =
            &directives[directives.partition_point(|it| it.lexemes.start < lexemes.start)..];
        let inside = later.iter().take_while(|it| it.lexemes.end < lexemes.end);
        let opening =
            inside.filter(|it| matches!(source.keyword(it), [b'i', b'f', ..] | [b'e', b'l', ..]));
        let is_always_skipped = |start: &Position| {
            self.parses_of(file).iter().all(|&parse| {
                let mut skipped = self.parses[parse].skipped.iter();
                skipped.any(|(own, range)| *own == file && range.contains(&start.offset))
            })
        };
        let starts = opening.map(|it| self.get_lexeme_position(file, it.lexemes.end));
        starts.filter(is_always_skipped).collect()
    }

    pub fn get_lexeme_position(&self, file: FileId, lexeme: usize) -> Position {
        Position { file, offset: self.source(file).lexed().lexemes[lexeme].start as usize }
    }

    fn get_skipped_words(&self) -> &SkippedWords {
        self.index.get_table(Slot::SkippedWords, || {
            let mut index = SkippedWords::default();
            for (file, source) in self.project_sources() {
                let words = self.collect_skipped_words(file, source);
                for &word in &words {
                    let positions = index.by_spelling.entry(source.word(word).into()).or_default();
                    positions.push(self.get_lexeme_position(file, word));
                }
                index.by_file.insert(file, words);
            }
            index
        })
    }

    fn collect_skipped_words(&self, file: FileId, source: &Source) -> Vec<usize> {
        let skipped = self.parses_of(file).iter().map(|&parse| {
            let all = self.parses[parse].skipped.iter();
            all.filter(|(own, _)| *own == file).map(|(_, range)| range).collect::<Vec<_>>()
        });
        let (configurations, lexed): (IndexSet<_>, _) = (skipped.collect(), source.lexed());
        let ranges = configurations.first().into_iter().flatten();
        let indices =
            ranges.flat_map(|range| lexed.index_at(range.start)..lexed.index_at(range.end));
        let is_always_skipped = |&index: &usize| {
            let (lexeme, offset) = (lexed.lexemes[index], lexed.lexemes[index].start as usize);
            lexeme.class == Class::Word
                && lexed.directive_at(offset).is_none_or(|each| source.keyword(each) == b"define")
                && configurations.iter().all(|all| all.iter().any(|range| range.contains(&offset)))
        };
        let mut words: Vec<_> = indices.filter(is_always_skipped).collect();
        words.sort_unstable();
        words
    }
}

impl Node<'_> {
    /// Whether a compile command produces it, and not only the parse of an inactive branch.
    pub fn is_built(self) -> bool {
        let parses = self.program.parses_of(self.position().file).iter();
        let mut built = parses.map(|&it| &self.program.parses[it]).filter(|it| !it.speculative);
        built.any(|parse| parse.node_ranges.iter().any(|ids| ids.contains(&self.id)))
    }

    /// The file and the lexemes of its text, with the macro invocations that it starts or ends in.
    pub fn get_lexeme_range(self) -> Option<(FileId, Range<usize>)> {
        let tokens =
            self.declaration_tokens().filter(|_| self.is_declaration()).or(self.tokens())?;
        let outside_macros = |token: crate::Tok<'_>, side| {
            let mut edges = token.all_edges(side).into_iter();
            Some(edges.find(|edge| !edge.context.in_definition)?.at)
        };
        let start = outside_macros(tokens.first, crate::Side::Begin)?;
        let end = outside_macros(tokens.last, crate::Side::End)?;
        let lexed = self.program.source(start.file).lexed();
        let (first, last) = (lexed.index_at(start.offset), lexed.index_at(end.offset));
        (start.file == end.file).then_some((start.file, first.min(last)..first.max(last)))
    }
}
