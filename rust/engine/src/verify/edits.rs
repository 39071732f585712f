//! Queries on the edits of a run: which changes touch some text, and what those intend.

use crate::difference::Difference;
use crate::outcome::Outcome;
use crate::source_map::{Region, RegionId, RegionKind, SourceMap};
use cudaxform_facts::{FileId, Node, Parse, Position, Program, Symbol, lex};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::RangeInclusive;

pub struct Edits<'p> {
    pub source_map: &'p SourceMap,
    differences: &'p [Vec<Difference>],
    /// All regions but splices, by where they start in the original.
    regions: Vec<(Position, &'p Region)>,
    /// By name, where it may bind to something else. None is everywhere.
    rebinds: FxHashMap<&'p str, Vec<Option<&'p RangeInclusive<Position>>>>,
    /// The old and the new names of renamed entities.
    renamed_words: FxHashSet<&'p [u8]>,
    retyped_files: FxHashSet<FileId>,
    pub has_fixes: bool,
}

impl<'p> Edits<'p> {
    pub fn new(original: &'p Program, outcome: &'p Outcome) -> Edits<'p> {
        let Outcome { source_map, differences, .. } = outcome;
        let mut regions: Vec<_> = (source_map.get_regions().iter())
            .filter(|region| region.kind != RegionKind::Splice)
            .map(|region| (Position { file: region.file, offset: region.range.start }, region))
            .collect();
        regions.sort_by_key(|&(start, _)| start);
        let (rebinds, renamed_words, retyped_files) = Default::default();
        let has_fixes =
            differences.iter().flatten().any(|it| matches!(it, Difference::GlobalNames(_)));
        let mut edits = Edits {
            source_map,
            differences,
            regions,
            rebinds,
            renamed_words,
            retyped_files,
            has_fixes,
        };
        for difference in differences.iter().flatten() {
            if let Difference::Rebind { name, range } = difference
                && !name.is_empty()
            {
                edits.rebinds.entry(name).or_default().push(range.as_ref());
            }
        }
        let retyping = edits.regions.iter().filter(|(_, region)| edits.is_retyping(region));
        edits.retyped_files = retyping.map(|(start, _)| start.file).collect();
        for (region, new_name) in source_map.get_renames() {
            if !edits.is_retyping(region) {
                let old_name = &original.source(region.file).bytes[region.range.clone()];
                edits.renamed_words.extend([old_name, new_name]);
            }
        }
        edits
    }

    pub fn get_differences(&self, changes: &[usize]) -> impl Iterator<Item = &'p Difference> {
        changes.iter().flat_map(|&change| &self.differences[change])
    }

    pub fn is_retyping(&self, region: &Region) -> bool {
        region.changes.iter().any(|&change| self.differences[change].contains(&Difference::Retype))
    }

    pub fn may_retype(&self, parse: &Parse) -> bool {
        parse.files.iter().any(|file| self.retyped_files.contains(file))
    }

    pub fn may_rebind(&self, name: &str, position: Position) -> bool {
        let mut ranges = self.rebinds.get(name).into_iter().flatten();
        ranges.any(|range| range.is_none_or(|range| range.contains(&position)))
    }

    /// A hash of a printed type or instance. It ignores renamed words, and the line and column
    /// that clang prints for a lambda.
    pub fn hash_printed(&self, text: &str) -> u64 {
        let mut words = lex::words(text.as_bytes());
        for index in 0..words.len() {
            let is_location =
                index > 0 && words[index - 1] == b":" && words[index][0].is_ascii_digit();
            if is_location || self.renamed_words.contains(words[index]) {
                words[index] = b"";
            }
        }
        super::tokens::hash(words)
    }

    pub fn is_printed_alike(&self, old: &str, new: &str) -> bool {
        old == new || self.hash_printed(old) == self.hash_printed(new)
    }

    /// The edits that start in `range` of the original.
    pub fn find_regions(
        &self,
        range: RangeInclusive<Position>,
    ) -> impl Iterator<Item = &'p Region> {
        let first = self.regions.partition_point(|(start, _)| start < range.start());
        let inside =
            self.regions[first..].iter().take_while(move |(start, _)| start <= range.end());
        inside.map(|&(_, region)| region)
    }

    pub fn find_regions_in_unit(&self, parse: &Parse) -> impl Iterator<Item = &'p Region> {
        parse.files.iter().flat_map(|&file| {
            self.find_regions(Position { file, offset: 0 }..=Position { file, offset: usize::MAX })
        })
    }

    pub fn find_changes(&self, range: RangeInclusive<Position>) -> Vec<usize> {
        self.find_regions(range).flat_map(|region| region.changes.iter().copied()).collect()
    }

    /// The changes that edit the text of `node` in the original, apart from a function's body.
    pub fn find_changes_in(&self, node: Node<'_>) -> Vec<usize> {
        let Some(tokens) = node.tokens() else { return Vec::new() };
        let body = node.body().filter(|_| node.is_declaration()).and_then(Node::tokens);
        let last = body.map_or(tokens.last, |body| body.first.previous());
        let (start, mut end) = (tokens.first.position(), last.position());
        end.offset += last.span().len as usize;
        if start.file == end.file { self.find_changes(start..=end) } else { Vec::new() }
    }

    /// The changes that edit a declaration of `symbol` in the original.
    pub fn find_changes_of(&self, symbol: Symbol<'_>) -> Vec<usize> {
        let macros = symbol.program.find_macro_definitions(symbol.name().as_bytes());
        let in_macros = macros.flat_map(|definition| {
            let (file, range) = (definition.file, &definition.directive.bytes);
            self.find_changes(
                Position { file, offset: range.start }..=Position { file, offset: range.end },
            )
        });
        let declarations = symbol.entity().declarations();
        declarations.flat_map(|node| self.find_changes_in(node)).chain(in_macros).collect()
    }

    pub fn get_changes(&self, regions: &[RegionId]) -> Vec<usize> {
        let changes = regions.iter().flat_map(|&id| &self.source_map.get_region(id).changes);
        changes.copied().collect()
    }

    pub fn has_kind(&self, regions: &[RegionId], kind: RegionKind) -> bool {
        regions.iter().any(|&id| self.source_map.get_region(id).kind == kind)
    }
}
