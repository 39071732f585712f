//! Nodes for text as it is written, whether or not a parse read it: tokens, and whole files.

use crate::bridge::*;
use crate::lex::{Class, Directive};
use crate::program::Written;
use crate::{FileId, Node, NodeId, Position, Program, Source};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

impl Program {
    /// Makes a node of each project file, and of each token in them whose name is wanted.
    pub fn add_written(&mut self, requested: &dyn Fn(&str) -> bool) {
        self.drop_written();
        let mut found = Vec::new();
        let mut verdicts = FxHashMap::default();
        for (file, source) in self.project_sources() {
            let start = source.lexed().lexemes.first().map(|first| first.start as usize);
            found.extend(start.map(|start| (Kind::File, file, start..start, String::new())));
            for (range, name) in tokens(source) {
                let is_name_requested = || str::from_utf8(name).is_ok_and(requested);
                if *verdicts.entry(name).or_insert_with(is_name_requested) {
                    found.push((Kind::Token, file, range, String::from_utf8_lossy(name).into()));
                }
            }
        }
        let places = found.iter().filter(|(kind, ..)| *kind == Kind::Token);
        let places =
            places.map(|(_, file, range, _)| Position { file: *file, offset: range.start });
        let readings = self.readings(&places.collect());
        let (nodes, tokens) = (self.nodes.len(), self.tokens.len());
        let mut files = FxHashMap::default();
        let spaces =
            (0..).zip(&self.spaces).filter(|(_, space)| space.kind == SourceEntryKind::File);
        let spaces: FxHashMap<FileId, u32> =
            spaces.map(|(id, space)| (FileId(space.file), id)).collect();
        for (kind, file, range, name) in found {
            let Some(&space) = spaces.get(&file) else { continue };
            let span = Span { space, offset: range.start as u32, len: range.len() as u32 };
            files.entry(file).or_insert(NodeId::from_index(self.nodes.len()));
            let token = self.tokens.len() as u32;
            self.tokens.push(Token { span, text: self.texts.insert_full(name.into()).0 as u32 });
            self.nodes.push(RawNode {
                kind,
                role: Role::Other,
                flags: 0,
                up: 0,
                size: 1,
                first: token,
                last: token,
                name: token,
                symbol: 0,
                ty: 0,
                converted: 0,
                value: 0,
            });
        }
        self.written = Some(Written { nodes, tokens, files, readings });
        self.relist();
    }

    pub(crate) fn drop_written(&mut self) {
        if let Some(written) = self.written.take() {
            self.nodes.truncate(written.nodes);
            self.tokens.truncate(written.tokens);
            self.relist();
        }
    }

    fn readings(&self, places: &FxHashSet<Position>) -> FxHashMap<Position, Vec<NodeId>> {
        let mut readings = FxHashMap::<_, Vec<_>>::default();
        for node in self.nodes() {
            let own = match node.kind() {
                Kind::Literal | Kind::Asm | Kind::Jump => node.tokens().map(|tokens| tokens.first),
                // These share the name of their callee or type.
                Kind::Call | Kind::Construct | Kind::Launch => None,
                _ => node.name_token(),
            };
            if let Some(at) = own.and_then(|own| own.spelling()).filter(|at| places.contains(at)) {
                readings.entry(at).or_default().push(node.id);
            }
        }
        readings
    }
}

impl<'p> Node<'p> {
    /// For a token, what the parses made of it: once for each expansion and instance.
    pub fn readings(self) -> impl Iterator<Item = Node<'p>> {
        let (program, at) = (self.program, self.position());
        let ids = program.written.iter().flat_map(move |written| written.readings.get(&at));
        ids.flatten().map(move |&id| program.node(id))
    }

    pub fn source(self) -> &'p Source {
        self.program.source(self.position().file)
    }

    /// For a token, the directive that it is in.
    pub fn directive(self) -> Option<&'p Directive> {
        self.source().lexed().directive_at(self.position().offset)
    }

    /// For a token, the node of its file.
    pub fn file_node(self) -> Option<Node<'p>> {
        let files = &self.program.written.as_ref()?.files;
        files.get(&self.position().file).map(|&id| self.program.node(id))
    }

    pub fn is_header(self) -> bool {
        let header = self.directive().and_then(|each| self.source().header(each));
        self.kind() == Kind::Token && header.is_some()
    }

    /// For a token, the lexeme some steps after it or before it, unless a directive's edge is between.
    pub fn neighbour(self, steps: isize) -> &'p [u8] {
        let (source, lexed) = (self.source(), self.source().lexed());
        let index = lexed.index_at(self.position().offset);
        let directive = |index: usize| {
            let start = lexed.lexemes.get(index)?.start as usize;
            Some(lexed.directive_at(start)?.bytes.start)
        };
        let other = index.wrapping_add_signed(steps);
        if directive(index) == directive(other) { source.word(other) } else { &[] }
    }
}

impl Source {
    /// The bytes of an `#include` from bracket to bracket or quote to quote, and the name inside.
    fn header(&self, directive: &Directive) -> Option<(Range<usize>, &[u8])> {
        let lexemes = self.lexed().lexemes[directive.lexemes.clone()].get(2..)?;
        let range = lexemes.first()?.start as usize..lexemes.last()?.end as usize;
        match (self.keyword(directive), &self.bytes[range.clone()]) {
            (b"include", [b'<', name @ .., b'>'] | [b'"', name @ .., b'"']) => Some((range, name)),
            _ => None,
        }
    }

    /// The headers that this file has included whenever it gets to a byte.
    pub fn included_before(&self, offset: usize) -> Vec<&[u8]> {
        let (mut headers, mut branches) = (Vec::new(), Vec::new());
        for directive in self.lexed().directives.iter().take_while(|each| each.bytes.end < offset) {
            match self.keyword(directive) {
                [b'i', b'f', ..] => branches.push(headers.len()),
                [b'e', b'l', ..] => headers.truncate(branches.last().copied().unwrap_or(0)),
                b"endif" => headers.truncate(branches.pop().unwrap_or(0)),
                _ => headers.extend(self.header(directive).map(|(_, name)| name)),
            }
        }
        headers
    }

    /// The headers that it always includes before its first code, and before any that `ends` them.
    pub fn leading_includes(&self, ends: impl Fn(&[u8]) -> bool) -> Vec<&[u8]> {
        let mut next = 0;
        let leading = self.lexed().directives.iter().take_while(|directive| {
            std::mem::replace(&mut next, directive.lexemes.end) == directive.lexemes.start
                && self.header(directive).is_none_or(|(_, name)| !ends(name))
        });
        let Some(last) = leading.last() else { return Vec::new() };
        let end = last.bytes.end + 1;
        let open = self.conditions_at(end).first().map(|outer| outer.branch);
        self.included_before(open.unwrap_or(end))
    }
}

/// The words, numbers, header names and chevrons of a file, each with its name.
fn tokens(source: &Source) -> Vec<(Range<usize>, &[u8])> {
    let lexed = source.lexed();
    let mut headers = lexed.directives.iter().filter_map(|each| source.header(each)).peekable();
    let three =
        |first: usize| lexed.lexemes[first].start as usize..lexed.lexemes[first + 2].end as usize;
    let mut tokens = Vec::new();
    // The depth of brackets in a launch's configuration.
    let mut depth = None;
    let mut index = 0;
    while let Some(lexeme) = lexed.lexemes.get(index) {
        let word = source.word(index);
        let run = || (index..).take_while(|&next| source.word(next) == word).count();
        let mut step = 1;
        if let Some(header) = headers.next_if(|(range, _)| range.start == lexeme.start as usize) {
            step = lexed.index_at(header.0.end) - index;
            tokens.push(header);
        } else if matches!(lexeme.class, Class::Word | Class::Number) {
            tokens.push((lexeme.range(), word));
        } else if matches!(word, b"<" | b">") {
            step = run();
            if word == b"<" && step == 3 && source.word(index.wrapping_sub(1)) != b"operator" {
                tokens.push((three(index), b"<<<"));
                depth = Some(0);
            } else if step >= 3 && depth == Some(0) && source.word(index + step) == b"(" {
                tokens.push((three(index + step - 3), b">>>"));
                depth = None;
            }
        } else {
            let change = i32::from(word == b"(") - i32::from(word == b")");
            depth = depth.filter(|_| word != b";").map(|depth| depth + change);
        }
        index += step;
    }
    tokens
}
