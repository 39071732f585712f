//! Identifies a token of the result with the token of the original that it copies.

use crate::source_map::{Origin, RegionId, SourceMap};
use cudaxform_facts::{FileId, Position, Program, SourceEntryKind, Span};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use std::hash::{BuildHasher, Hash};

/// A hash of where a token is spelled in the original, and of the macro invocations whose bodies
/// produced it. A token keeps it when it becomes, or ceases to be, a macro's argument.
pub type TokenId = u64;

/// An interned set of regions. The default is the empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegionSet(usize);

#[derive(Clone, Copy, Default)]
pub struct Provenance {
    /// None for new text, and for what a macro invocation in new text expands to.
    pub id: Option<TokenId>,
    /// The innermost region of each text that produced it: its spelling, the invocations around it,
    /// and the parameters that carried it.
    pub regions: RegionSet,
}

/// One of the two programs that are compared.
pub struct TokenTracer<'p> {
    program: &'p Program,
    original: &'p Program,
    /// None if `program` is the original.
    source_map: Option<&'p SourceMap>,
    /// By space, the provenance of the invocation or parameter that it expands.
    expansions: Vec<Option<Provenance>>,
    /// By file, its index in the original if it is a project file there, and a hash of its path.
    files: Vec<Option<(Option<FileId>, u64)>>,
    region_sets: IndexSet<Vec<RegionId>, FxBuildHasher>,
}

pub fn hash(value: impl Hash) -> u64 {
    // Fx alone collides when hashes are fed back into it with small offsets.
    FxBuildHasher.hash_one(FxBuildHasher.hash_one(value).rotate_left(32))
}

fn get_slot<T: Clone>(table: &mut Vec<Option<T>>, index: u32) -> &mut Option<T> {
    table.resize(table.len().max(index as usize + 1), None);
    &mut table[index as usize]
}

impl<'p> TokenTracer<'p> {
    pub fn new(
        program: &'p Program,
        original: &'p Program,
        source_map: Option<&'p SourceMap>,
    ) -> TokenTracer<'p> {
        let (expansions, files) = Default::default();
        let region_sets = IndexSet::from_iter([Vec::new()]);
        TokenTracer { program, original, source_map, expansions, files, region_sets }
    }

    fn get_file(&mut self, file: FileId) -> (Option<FileId>, u64) {
        *get_slot(&mut self.files, file.into()).get_or_insert_with(|| {
            let source = self.program.source(file);
            (
                self.original.file(&source.path).filter(|_| !source.system),
                hash(source.path.as_str()),
            )
        })
    }

    /// The default for a file that is not among the original's project files.
    pub fn get_origin(&mut self, position: Position) -> Origin {
        let Some(file) = self.get_file(position.file).0 else { return Origin::default() };
        let position = Position { file, ..position };
        let unchanged = Origin { position: Some(position), region: None };
        self.source_map.map_or(unchanged, |map| map.get_origin(position))
    }

    pub fn get_regions(&self, set: RegionSet) -> &[RegionId] {
        &self.region_sets[set.0]
    }

    pub fn trace(&mut self, span: Span) -> Provenance {
        let space = self.program.space(span.space);
        match space.kind {
            SourceEntryKind::Argument => {
                let offset = space.spelling.offset + span.offset;
                let argument = self.trace(Span { offset, ..space.spelling });
                let parameter = self.trace_expansion(span.space);
                Provenance { regions: self.unite(argument.regions, parameter.regions), ..argument }
            }
            SourceEntryKind::Body => {
                let (spelling, invocation) =
                    (self.trace_spelling(span), self.trace_expansion(span.space));
                let regions = self.unite(spelling.regions, invocation.regions);
                Provenance { id: spelling.id.zip(invocation.id).map(hash), regions }
            }
            _ => self.trace_spelling(span),
        }
    }

    fn trace_spelling(&mut self, span: Span) -> Provenance {
        let Some(position) = self.program.spelling(span) else {
            return Provenance { id: Some(0), regions: RegionSet::default() };
        };
        let (Some(_), _) = self.get_file(position.file) else {
            let id = Some(hash((self.get_file(position.file).1, position.offset)));
            return Provenance { id, regions: RegionSet::default() };
        };
        let Origin { position, region } = self.get_origin(position);
        let regions = region.map_or(0, |region| self.region_sets.insert_full(vec![region]).0);
        Provenance { id: position.map(hash), regions: RegionSet(regions) }
    }

    fn trace_expansion(&mut self, space_id: u32) -> Provenance {
        if let Some(known) = *get_slot(&mut self.expansions, space_id) {
            return known;
        }
        let space = self.program.space(space_id);
        let mut provenance = self.trace(space.begin);
        // A pasted token spans its operands, of which the last may be the one that is edited.
        if space.kind == SourceEntryKind::Body && space.spelling.space == 0 {
            let end = self.trace(space.end);
            let regions = self.unite(provenance.regions, end.regions);
            provenance = Provenance { id: provenance.id.zip(end.id).map(hash), regions };
        }
        *get_slot(&mut self.expansions, space_id).insert(provenance)
    }

    fn unite(&mut self, first: RegionSet, second: RegionSet) -> RegionSet {
        if first.0 == 0 || second.0 == 0 || first == second {
            return RegionSet(first.0.max(second.0));
        }
        let mut regions = [self.get_regions(first), self.get_regions(second)].concat();
        regions.sort_unstable();
        regions.dedup();
        RegionSet(self.region_sets.insert_full(regions).0)
    }
}
