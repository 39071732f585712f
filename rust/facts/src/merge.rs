//! Adds a unit to a program. A declaration that many units see the same way is stored once.

use crate::bridge::*;
use crate::program::{Interned, Merged};
use crate::{FileId, NodeId, Parse, Position, Program, Source, SuppressedError, SymbolId};
use camino::Utf8Path;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::sync::Arc;

/// For each table of a unit, the program's index of each of its records.
#[derive(Default)]
struct Renumbering {
    texts: Vec<u32>,
    files: Vec<u32>,
    spaces: Vec<u32>,
    symbols: Vec<u32>,
    types: Vec<u32>,
    tokens: Vec<u32>,
}

impl Renumbering {
    fn span(&self, span: Span) -> Span {
        Span { space: self.spaces.get(span.space as usize).copied().unwrap_or(0), ..span }
    }

    fn text(&self, text: u32) -> u32 {
        self.texts[text as usize]
    }

    fn node(&self, node: &RawNode, borrowed: &[u32]) -> RawNode {
        let token = |index: u32| match index.checked_sub(TokenFlag::Borrowed.repr) {
            Some(index) => borrowed[index as usize],
            None => self.tokens[index as usize],
        };
        RawNode {
            first: token(node.first),
            last: token(node.last),
            name: token(node.name),
            symbol: self.symbols[node.symbol as usize],
            ty: self.types[node.ty as usize],
            converted: self.types[node.converted as usize],
            value: self.text(node.value),
            ..*node
        }
    }
}

impl ParseError {
    pub fn is_missing_header(&self) -> bool {
        self.id.starts_with("err_pp_file_not_found")
            || matches!(&*self.id, "err_pp_error_opening_file" | "err_cannot_open_file")
    }
}

impl Unit {
    /// A unit with nothing but the records that stand for "none".
    pub fn empty() -> Unit {
        let (span, text) = (Span::default(), 0);
        Unit {
            texts: vec![String::new()],
            files: vec![File::default()],
            spaces: vec![SourceEntry {
                kind: SourceEntryKind::Scratch,
                file: 0,
                spelling: span,
                begin: span,
                end: span,
                is_variadic: false,
            }],
            tokens: vec![Token::default()],
            directive_tokens: 1,
            symbols: vec![RawSymbol {
                kind: SymbolKind::Other,
                flags: 0,
                name: text,
                qualified_name: text,
                signature: text,
                parameter_names: text,
                span,
            }],
            types: vec![RawType {
                shape: TypeKind::Other,
                constant: false,
                is_volatile: false,
                holds_function: false,
                bits: 0,
                spelling: text,
                canonical: text,
                name: text,
                builtin: Builtin::Other,
                is_closure: false,
                is_declarator: false,
                is_rvalue_reference: false,
                is_unnameable: false,
                unqualified: 0,
                arguments: 0,
                value: 0,
                element: 0,
            }],
            ..Unit::default()
        }
    }
}

impl Program {
    /// Merges `unit`, which may go on from a preamble, given with a name that tells it from others.
    /// `read` gives the bytes that were parsed of each project file not yet known.
    pub fn add<E>(
        &mut self,
        unit: &Unit,
        preamble: Option<(&str, &Unit)>,
        mut read: impl FnMut(&Utf8Path) -> Result<Arc<[u8]>, E>,
    ) -> Result<&mut Parse, E> {
        if let Some((name, unit)) = preamble.filter(|(name, _)| !self.preambles.contains_key(*name))
        {
            let merged = self.merge(unit, &[], &mut read)?;
            self.preambles.insert(name.to_owned(), Arc::new(merged));
        }
        let preamble = preamble.map(|(name, _)| self.preambles[name].clone()).unwrap_or_default();
        let own = self.merge(unit, &preamble.tokens, read)?;
        let mut seen = FxHashSet::default();
        let files = own.files.iter().take(1).chain(&preamble.files).chain(&own.files).copied();
        let declared = preamble.declared.iter().chain(&own.declared).copied();
        // A weak definition yields to any other, as a declaration does.
        let is_weak = |id: &SymbolId| self.symbol(*id).is(SymbolFlag::Weak);
        let weak = own.defined.iter().chain(&preamble.defined).copied().filter(is_weak);
        let is_import = |id: &SymbolId| !own.defined.contains(id) && !preamble.defined.contains(id);
        self.parses.push(Parse {
            files: files.filter(|&id| seen.insert(id)).collect(),
            imports: declared.filter(is_import).chain(weak).collect(),
            exports: own.defined.iter().chain(&preamble.defined).copied().collect(),
            skipped: [&preamble.skipped[..], &own.skipped].concat(),
            missing_headers: (unit.errors.iter().zip(&own.errors))
                .filter(|(error, _)| error.is_missing_header())
                .map(|(_, (position, _))| *position)
                .collect(),
            errors: own.errors,
            suppressed_errors: [&preamble.suppressed_errors[..], &own.suppressed_errors].concat(),
            node_ranges: [&preamble.node_ranges[..], &own.node_ranges].concat(),
            ..Parse::default()
        });
        Ok(self.parses.last_mut().expect("a parse was just added"))
    }

    fn merge<E>(
        &mut self,
        unit: &Unit,
        borrowed: &[u32],
        read: impl FnMut(&Utf8Path) -> Result<Arc<[u8]>, E>,
    ) -> Result<Merged, E> {
        self.drop_written();
        let mut new = Renumbering { files: self.add_files(unit, read)?, ..Renumbering::default() };
        self.add_tables(unit, &mut new);
        self.add_tokens(unit, &mut new);
        let mut node_ranges: Vec<Range<NodeId>> = Vec::new();
        for tree in trees(unit) {
            let nodes: Vec<_> = tree.iter().map(|node| new.node(node, borrowed)).collect();
            let known = self.known_trees.entry(FxBuildHasher.hash_one(&nodes));
            let start =
                NodeId::from_index(store(&mut self.nodes, known.or_insert(usize::MAX), &nodes));
            let end = start + nodes.len() as u32;
            match node_ranges.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => node_ranges.push(start..end),
            }
        }
        self.relist();
        let position = |span: Span| Position {
            file: FileId(new.files[unit.spaces[span.space as usize].file as usize]),
            offset: span.offset as usize,
        };
        let project = unit.files.iter().zip(&new.files).skip(1).filter(|(file, _)| !file.system);
        let linked = |as_definition: bool| {
            let nodes = unit.nodes.iter().filter(move |node| {
                matches!(node.kind, Kind::Function | Kind::Variable)
                    && unit.symbols[node.symbol as usize].flags & SymbolFlag::External.repr != 0
                    && (node.flags & NodeFlag::Definition.repr != 0) == as_definition
            });
            nodes.map(|node| new.symbols[node.symbol as usize])
        };
        // C code may call a function that it does not declare.
        let c_functions = unit.symbols.iter().zip(&new.symbols).filter_map(|(symbol, &id)| {
            let mask = SymbolFlag::ExternC.repr | SymbolFlag::System.repr;
            (symbol.flags & mask == SymbolFlag::ExternC.repr).then_some(id)
        });
        Ok(Merged {
            files: project.map(|(_, &id)| FileId(id)).collect(),
            skipped: (unit.skipped.iter().map(|&span| (position(span), span.len as usize)))
                .map(|(at, len)| (at.file, at.offset..at.offset + len))
                .collect(),
            errors: unit.errors.iter().map(|e| (position(e.span), e.message.clone())).collect(),
            suppressed_errors: (unit.suppressed_errors.iter())
                .map(|error| SuppressedError {
                    position: position(error.span),
                    origin: position(error.origin),
                    is_instantiated: error.is_instantiated,
                    id: error.id.clone(),
                    message: error.message.clone(),
                })
                .collect(),
            node_ranges,
            declared: linked(false).chain(c_functions).map(SymbolId).collect(),
            defined: linked(true).map(SymbolId).collect(),
            tokens: new.tokens,
        })
    }

    fn add_files<E>(
        &mut self,
        unit: &Unit,
        mut read: impl FnMut(&Utf8Path) -> Result<Arc<[u8]>, E>,
    ) -> Result<Vec<u32>, E> {
        let ids = unit.files.iter().map(|file| {
            let system = file.system || file.path.is_empty();
            match self.sources.get_full(&file.path) {
                Some((id, _, known)) if system || !known.system => Ok(id as u32),
                _ => {
                    let path = Utf8Path::new(&file.path);
                    let bytes = if system { Arc::default() } else { read(path)? };
                    let source = Source::new(path.to_owned(), bytes, system);
                    Ok(self.sources.insert_full(file.path.clone(), source).0 as u32)
                }
            }
        });
        ids.collect()
    }

    /// A record refers only to earlier ones of its table, so one pass renumbers each.
    fn add_tables(&mut self, unit: &Unit, new: &mut Renumbering) {
        for text in &unit.texts {
            let id = self.text_id(text);
            new.texts.push(id.unwrap_or_else(|| intern(&mut self.texts, text.as_str().into())));
        }
        for space in &unit.spaces {
            let space = SourceEntry {
                file: new.files[space.file as usize],
                spelling: new.span(space.spelling),
                begin: new.span(space.begin),
                end: new.span(space.end),
                ..*space
            };
            new.spaces.push(intern(&mut self.spaces, space));
        }
        for symbol in &unit.symbols {
            let entry = self.symbols.entry(RawSymbol {
                kind: symbol.kind,
                flags: 0,
                name: new.text(symbol.name),
                qualified_name: new.text(symbol.qualified_name),
                signature: new.text(symbol.signature),
                parameter_names: new.text(symbol.parameter_names),
                span: new.span(symbol.span),
            });
            new.symbols.push(entry.index() as u32);
            *entry.or_default() |= symbol.flags;
        }
        for ty in &unit.types {
            let ty = RawType {
                spelling: new.text(ty.spelling),
                canonical: new.text(ty.canonical),
                name: new.text(ty.name),
                arguments: new.types.get(ty.arguments as usize).copied().unwrap_or(0),
                unqualified: new.types.get(ty.unqualified as usize).copied().unwrap_or(0),
                element: new.types.get(ty.element as usize).copied().unwrap_or(0),
                ..*ty
            };
            new.types.push(intern(&mut self.types, ty));
        }
        let symbol = |id: u32| new.symbols[id as usize];
        let links = unit.links.iter();
        self.links.extend(links.map(|l| Link { from: symbol(l.from), to: symbol(l.to), ..*l }));
    }

    fn add_tokens(&mut self, unit: &Unit, new: &mut Renumbering) {
        let mut start = 0;
        for end in run_ends(unit) {
            let run: Vec<_> = (unit.tokens[start..end].iter())
                .map(|token| Token { span: new.span(token.span), text: new.text(token.text) })
                .collect();
            let known = self.known_runs.entry(FxBuildHasher.hash_one(&run));
            let first = store(&mut self.tokens, known.or_insert(usize::MAX), &run);
            new.tokens.extend(first as u32..(first + run.len()) as u32);
            start = end;
        }
    }
}

fn intern<T: Hash + Eq>(table: &mut Interned<T>, record: T) -> u32 {
    table.insert_full(record).0 as u32
}

/// Appends `records` unless `known` is where the same ones already start. Returns their start.
fn store<T: Clone + PartialEq>(table: &mut Vec<T>, known: &mut usize, records: &[T]) -> usize {
    if !table.get(*known..).is_some_and(|stored| stored.starts_with(records)) {
        *known = table.len();
        // Room costs nothing until it is used, and each move holds the table twice.
        if table.capacity() - table.len() < records.len() {
            table.reserve(7 * table.len() + records.len());
        }
        table.extend_from_slice(records);
    }
    *known
}

fn trees(unit: &Unit) -> impl Iterator<Item = &[RawNode]> {
    let mut rest = unit.nodes.as_slice();
    std::iter::from_fn(move || rest.split_off(..rest.first()?.size as usize))
}

/// Cuts the tokens between top-level declarations, but never inside one macro's expansion.
fn run_ends(unit: &Unit) -> Vec<usize> {
    let parsed = unit.directive_tokens as usize;
    let mut extents: Vec<_> = (trees(unit)
        .map(|tree| (tree[0].first as usize, tree[0].last as usize)))
    .filter(|&(first, last)| first != 0 && first.max(last) < parsed)
    .collect();
    extents.sort_unstable();
    let in_file = |token: usize| {
        unit.spaces[unit.tokens[token].span.space as usize].kind == SourceEntryKind::File
    };
    let mut ends = vec![1];
    let mut reached = 0;
    for (first, last) in extents {
        if reached != 0 && first > reached {
            let closes =
                |token: usize| matches!(&*unit.texts[unit.tokens[token].text as usize], ";" | "}");
            let cut = (reached..first).rev().find(|&token| closes(token));
            ends.extend(cut.filter(|&cut| in_file(cut) || in_file(cut + 1)).map(|cut| cut + 1));
        }
        reached = reached.max(last);
    }
    ends.extend(parsed..=unit.tokens.len());
    ends.dedup();
    ends
}
