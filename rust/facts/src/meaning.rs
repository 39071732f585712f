//! Whose name a written token is.

use crate::bridge::*;
use crate::index::Slot;
use crate::lex::is_word_byte;
use crate::{FileId, Node, Program, Symbol, SymbolId};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Library,
    Project,
    /// No parse shows what it names, and the project has nothing of that name.
    Nobody,
    /// It may name something of the project's, but no parse shows it, or some parses disagree.
    Unclear,
}

/// What tells a project's names from a library's, beyond where they are declared.
pub(crate) struct Owners {
    /// The project's declarations that take a library's place in some build, as a stub does.
    stand_ins: FxHashSet<SymbolId>,
    /// By file, the names that text which no parse read seems to declare.
    unread: FxHashSet<(FileId, u32)>,
}

impl Program {
    fn owners(&self) -> &Owners {
        self.index.get_table(Slot::Owners, || {
            let mut owners = Owners { stand_ins: Default::default(), unread: Default::default() };
            for token in self.nodes_of(Kind::Token) {
                let (libraries, own): (Vec<_>, Vec<_>) =
                    token.meanings().partition(|symbol| symbol.is(SymbolFlag::System));
                let stands_in = |own: &&Symbol<'_>| {
                    libraries.iter().any(|other| other.qualified_name() == own.qualified_name())
                        && !own.is(SymbolFlag::Local)
                };
                owners.stand_ins.extend(own.iter().filter(stands_in).map(|symbol| symbol.id));
                if token.readings().next().is_none() && token.seems_declared() {
                    owners.unread.insert((token.position().file, token.anchor().text_id()));
                }
            }
            owners
        })
    }

    /// Whether a header's name could lead to one of the project's files that are read with `file`.
    pub fn could_be_own_header(&self, file: FileId, name: &str) -> bool {
        let name = name.rsplit("./").next().unwrap_or(name);
        let parses = self.parses_of(file).iter().map(|&parse| &self.parses[parse]);
        parses.flat_map(|parse| &parse.files).any(|&other| self.source(other).path.ends_with(name))
    }

    /// What the project declares under this name in the parses of `file`.
    pub fn own_namesakes(&self, file: FileId, name: &str) -> impl Iterator<Item = Symbol<'_>> {
        let parses = self.parses_of(file);
        self.symbols_named(name).filter(move |symbol| {
            let declaring = self.parses_of(symbol.position().file);
            symbol.is_own() && declaring.iter().any(|parse| parses.binary_search(parse).is_ok())
        })
    }
}

impl Symbol<'_> {
    fn is_own(self) -> bool {
        // `struct cudaArray;` only announces a type that a library's header defines.
        let is_announced = || {
            let mut declarations = self.mentions().filter(|node| node.is_declaration());
            self.kind() == SymbolKind::Type
                && self.scope().is_empty()
                && declarations.all(|node| node.tokens().is_none_or(|all| all.last.text() != "}"))
        };
        !self.is(SymbolFlag::System)
            && !self.program.owners().stand_ins.contains(&self.id)
            && !is_announced()
    }
}

impl<'p> Node<'p> {
    /// What a token names in the parses that read it.
    pub fn meanings(self) -> impl Iterator<Item = Symbol<'p>> {
        let symbols = self.readings().filter_map(Node::symbol);
        symbols
            .filter(move |symbol| symbol.name() == self.word() && !symbol.is(SymbolFlag::Special))
    }

    pub fn name_owner(self) -> Owner {
        let (program, file) = (self.program, self.position().file);
        let (mut own, mut library) = (false, false);
        for symbol in self.meanings() {
            let is_own = match symbol.kind() {
                SymbolKind::Header => self.includes_own(symbol),
                _ => symbol.is_own(),
            };
            *(if is_own { &mut own } else { &mut library }) = true;
        }
        let could_be_own = || match self.is_header() {
            true => program.could_be_own_header(file, self.word()),
            false => {
                program.own_namesakes(file, self.word()).next().is_some()
                    || program.owners().unread.contains(&(file, self.anchor().text_id()))
            }
        };
        match (own, library) {
            (true, true) => Owner::Unclear,
            (true, false) => Owner::Project,
            (false, true) => Owner::Library,
            _ if self.is_macro_parameter() => Owner::Project,
            _ if self.is_member() || could_be_own() => Owner::Unclear,
            _ => Owner::Nobody,
        }
    }

    fn includes_own(self, header: Symbol<'p>) -> bool {
        let file = self.program.file(header.qualified_name().into());
        file.is_some_and(|file| !self.program.source(file).system)
    }

    /// Whether a token follows `.`, `->` or a scope, which only a parse could see into.
    fn is_member(self) -> bool {
        match [-3, -2, -1].map(|steps| self.neighbour(steps)) {
            [_, _, b"."] | [_, b"-", b">"] => true,
            [scope, b":", b":"] => is_type_like(scope) || scope == b">",
            _ => false,
        }
    }

    fn is_macro_parameter(self) -> bool {
        let source = self.source();
        let definition = source.definition_at(self.position().offset);
        let mut parameters = definition.into_iter().flat_map(|each| source.macro_parameters(each));
        parameters.any(|index| source.word(index) == self.word().as_bytes())
    }

    /// Whether a token stands where a declaration has its name: after a type.
    fn seems_declared(self) -> bool {
        is_type_like(self.neighbour(-1))
            && self.neighbour(-2) != b"define"
            && matches!(self.neighbour(1), b"=" | b";" | b"," | b"(" | b")" | b"[")
    }
}

/// A word that is none of those which stand before the use of a name.
fn is_type_like(word: &[u8]) -> bool {
    const KEYWORDS: &str =
        "case const define defined do elif else enum if new return struct throw union using";
    word.first().is_some_and(|&byte| is_word_byte(byte))
        && !KEYWORDS.split(' ').any(|keyword| keyword.as_bytes() == word)
}
