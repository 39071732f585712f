//! The bytes of a file, and places in them.

use crate::FileId;
use crate::lex::{self, BOM, Directive, Lexed};
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A byte of one of a program's files.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Position {
    pub file: FileId,
    pub offset: usize,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Source {
    pub path: Utf8PathBuf,
    /// Empty for a system header.
    #[serde(skip)]
    pub bytes: Arc<[u8]>,
    pub system: bool,
    /// It is compiled as CUDA, and not only included.
    pub cuda: bool,
    #[serde(skip)]
    line_starts: OnceLock<Vec<usize>>,
    #[serde(skip)]
    lexed: OnceLock<Lexed>,
}

impl Source {
    pub fn new(path: Utf8PathBuf, bytes: Arc<[u8]>, system: bool) -> Source {
        Source { path, bytes, system, ..Source::default() }
    }

    /// Returns each directive with the number of open brackets, and whether the code before it has ended.
    pub fn list_directive_contexts(&self) -> Vec<(&Directive, i32, bool)> {
        let (mut depth, mut ended, mut next) = (0, true, 0);
        // Branches may each open the same bracket.
        let mut at_if = Vec::new();
        let directives = self.lexed().directives.iter().map(|directive| {
            for word in (next..directive.lexemes.start).map(|index| self.word(index)) {
                depth +=
                    i32::from(matches!(word, b"{" | b"(")) - i32::from(matches!(word, b"}" | b")"));
                ended = matches!(word, b";" | b"}");
            }
            next = directive.lexemes.end;
            match self.keyword(directive) {
                b"endif" => drop(at_if.pop()),
                keyword if keyword.starts_with(b"if") => at_if.push((depth, ended)),
                keyword if keyword.starts_with(b"el") => {
                    (depth, ended) = at_if.last().copied().unwrap_or((depth, ended));
                }
                _ => {}
            }
            (directive, depth, ended)
        });
        directives.collect()
    }

    pub fn lexed(&self) -> &Lexed {
        self.lexed.get_or_init(|| lex::lex(&self.bytes))
    }

    /// The text of a lexeme; empty past either end of the file.
    pub fn word(&self, index: usize) -> &[u8] {
        self.lexed().lexemes.get(index).map_or(&[], |lexeme| &self.bytes[lexeme.range()])
    }

    /// `define`, `if`, `include` and so on.
    pub fn keyword(&self, directive: &Directive) -> &[u8] {
        if directive.lexemes.len() > 1 { self.word(directive.lexemes.start + 1) } else { &[] }
    }

    /// The `#define` that holds a byte.
    pub fn definition_at(&self, offset: usize) -> Option<&Directive> {
        self.lexed().directive_at(offset).filter(|each| self.keyword(each) == b"define")
    }

    /// Whether a lexeme in a macro's body stands for any number of arguments.
    pub fn is_variadic_parameter(&self, index: usize) -> bool {
        let word = self.word(index);
        let lexeme = self.lexed().lexemes.get(index);
        let definition = lexeme.and_then(|lexeme| self.definition_at(lexeme.start as usize));
        let named = definition.is_some_and(|definition| {
            let end = self.macro_parameters(definition).end;
            end > 4 && self.word(end - 1) == b"." && self.word(end - 4) == word
        });
        named || word == b"__VA_ARGS__"
    }

    pub fn macro_name(&self, definition: &Directive) -> &[u8] {
        self.word(definition.lexemes.start + 2)
    }

    /// The lexemes between the parentheses of a function-like macro's head.
    pub fn macro_parameters(&self, definition: &Directive) -> Range<usize> {
        let name = definition.lexemes.start + 2;
        let lexemes = &self.lexed().lexemes;
        if lexemes.get(name).is_none_or(|name| self.bytes.get(name.end as usize) != Some(&b'(')) {
            return 0..0;
        }
        let close = (name + 2..definition.lexemes.end).find(|&index| self.word(index) == b")");
        name + 2..close.unwrap_or(name + 2)
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let first = if self.bytes.starts_with(BOM) { BOM.len() } else { 0 };
            let breaks = memchr::memchr2_iter(b'\n', b'\r', &self.bytes)
                .filter(|&at| !self.bytes[at..].starts_with(b"\r\n"));
            std::iter::once(first).chain(breaks.map(|at| at + 1)).collect()
        })
    }

    /// Line and column, counted from 1; the column in bytes, as compilers count it.
    pub fn line_column(&self, offset: usize) -> (usize, usize) {
        let line = self.line_starts().partition_point(|&start| start <= offset).max(1);
        (line, offset.saturating_sub(self.line_starts()[line - 1]) + 1)
    }

    /// The line that holds a byte, without its line break.
    pub fn line_at(&self, offset: usize) -> Range<usize> {
        let start = self.line_starts()[self.line_column(offset).0 - 1];
        let length = memchr::memchr2(b'\n', b'\r', &self.bytes[start..]);
        start..length.map_or(self.bytes.len(), |length| start + length)
    }

    /// Where the line after the one that holds a byte starts, or the end of the file.
    pub fn next_line(&self, offset: usize) -> usize {
        self.line_starts().get(self.line_column(offset).0).copied().unwrap_or(self.bytes.len())
    }

    pub fn indentation(&self, offset: usize) -> &[u8] {
        let line = &self.bytes[self.line_at(offset)];
        &line[..line.len() - line.trim_ascii_start().len()]
    }

    /// The line break of the line that holds a byte; on an unended last line, of the one before.
    pub fn line_break(&self, offset: usize) -> &[u8] {
        let line = self.line_at(offset);
        match &self.bytes[line.end..self.next_line(offset)] {
            [] if line.start > self.line_starts()[0] => self.line_break(line.start - 1),
            [] => b"\n",
            written => written,
        }
    }
}
