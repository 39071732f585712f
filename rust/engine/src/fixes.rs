//! Splits an outcome's edits into fixes, each of which is whole without the others.

use crate::outcome::{Edit, Finding, Outcome, Rewrite};
use crate::source_map::RegionId;
use crate::template::KEYWORDS;
use cudaxform_facts::{Position, Program, Source, SymbolFlag, UnionFind, lex};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The same for all findings that can only be fixed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FixId(u32);

/// An edit, or the part of one that some changes need and the others in it do not.
struct Piece {
    rewrite_index: usize,
    edit: Edit,
    /// Empty for the text of a helper header, which every fix includes.
    changes: Vec<usize>,
}

pub struct Fixes<'a> {
    outcome: &'a Outcome,
    program: &'a Program,
    /// In the order of the result.
    pieces: Vec<Piece>,
    piece_indices: FxHashMap<FixId, Vec<usize>>,
    common_piece_indices: Vec<usize>,
    /// By the position of a match and the id of its rule.
    ids: FxHashMap<(Position, &'a str), FixId>,
}

/// One rule may use a name that another declares, so the changes that write it form one fix.
fn join_by_new_names(outcome: &Outcome, program: &Program, pieces: &[Piece], sets: &mut UnionFind) {
    let mut writers = FxHashMap::<(usize, &[u8]), Vec<usize>>::default();
    for piece in pieces {
        let original = &outcome.rewrites[piece.rewrite_index].original;
        let replaced = lex::words(&original[piece.edit.range.clone()]);
        for word in lex::words(&piece.edit.text) {
            let name = str::from_utf8(word).unwrap_or_default();
            let is_new = name.starts_with(|it: char| it.is_alphabetic() || it == '_')
                && !replaced.contains(&word)
                && !KEYWORDS.split(' ').any(|keyword| keyword == name)
                && program.symbols_named(name).all(|it| it.is(SymbolFlag::Local));
            if is_new {
                writers.entry((piece.rewrite_index, word)).or_default().extend(&piece.changes);
            }
        }
    }
    let get_rule = |change: &usize| &outcome.change_origins[*change].rule;
    for changes in writers.values() {
        if changes.iter().any(|change| get_rule(change) != get_rule(&changes[0])) {
            changes.array_windows().for_each(|&[a, b]| sets.join(a as u32, b as u32));
        }
    }
}

impl<'a> Fixes<'a> {
    /// `outcome` is that of a run on `program`, and has not been formatted.
    pub fn new(outcome: &'a Outcome, program: &'a Program) -> Fixes<'a> {
        let (mut sets, mut first_changes) = (UnionFind::default(), FxHashMap::default());
        let mut first_coupled = None;
        for (index, origin) in (0..).zip(&outcome.change_origins) {
            sets.join(index, origin.group as u32);
            if origin.is_coupled {
                sets.join(index, *first_coupled.get_or_insert(index));
            }
            sets.join(
                index,
                *first_changes.entry((origin.position, &*origin.rule)).or_insert(index),
            );
        }
        let pieces = split_edits(outcome, program);
        for piece in &pieces {
            let source = program.file(&outcome.rewrites[piece.rewrite_index].path);
            if source.is_some_and(|file| !inserts_whole_lines(&piece.edit, program.source(file))) {
                piece.changes.array_windows().for_each(|&[a, b]| sets.join(a as u32, b as u32));
            }
        }
        join_by_new_names(outcome, program, &pieces, &mut sets);
        let mut piece_indices = FxHashMap::<_, Vec<_>>::default();
        for (index, piece) in pieces.iter().enumerate() {
            let ids = piece.changes.iter().map(|&change| FixId(sets.find(change as u32)));
            for id in ids.collect::<BTreeSet<_>>() {
                piece_indices.entry(id).or_default().push(index);
            }
        }
        let common_piece_indices =
            (0..pieces.len()).filter(|&index| pieces[index].changes.is_empty()).collect();
        let ids = first_changes.into_iter().map(|(key, change)| (key, FixId(sets.find(change))));
        Fixes { outcome, program, ids: ids.collect(), pieces, piece_indices, common_piece_indices }
    }

    /// None if the change of `finding` is not among the outcome's rewrites.
    pub fn get_id(&self, finding: &Finding) -> Option<FixId> {
        let file = self.program.file(&finding.place.path).filter(|_| finding.changed)?;
        self.ids.get(&(Position { file, offset: finding.place.offset }, &*finding.rule)).copied()
    }

    /// The edits that fix `findings`, and any others that cannot be left as they are then.
    pub fn create_rewrites<'f>(
        &self,
        findings: impl IntoIterator<Item = &'f Finding>,
    ) -> Vec<Rewrite> {
        let ids: BTreeSet<_> = findings.into_iter().filter_map(|each| self.get_id(each)).collect();
        let indices = ids.iter().filter_map(|id| self.piece_indices.get(id)).flatten();
        let indices = indices.chain(self.common_piece_indices.iter().filter(|_| !ids.is_empty()));
        let mut rewrites: Vec<Rewrite> = Vec::new();
        for &index in indices.collect::<BTreeSet<_>>() {
            let Piece { rewrite_index, edit, .. } = &self.pieces[index];
            let Rewrite { path, original, .. } = &self.outcome.rewrites[*rewrite_index];
            let edits = match rewrites.last_mut().filter(|last| last.path == *path) {
                Some(last) => &mut last.edits,
                None => {
                    let (path, original) = (path.clone(), original.clone());
                    &mut rewrites.push_mut(Rewrite { path, original, edits: Vec::new() }).edits
                }
            };
            match edits.last_mut().filter(|last| last.range.end == edit.range.start) {
                Some(last) => last.text.extend(&edit.text),
                None => edits.push(edit.clone()),
            }
        }
        rewrites
    }
}

/// Such text, as an `#include` or a helper's definition, is harmless to the other changes that
/// need it. Any other shared edit, as in a macro's body, is correct only with all of them.
fn inserts_whole_lines(edit: &Edit, source: &Source) -> bool {
    let offset = edit.range.start;
    edit.range.is_empty()
        && source.line_at(offset).start == offset
        && edit.text.ends_with(b"\n")
        && source.definition_at(offset).is_none_or(|directive| directive.bytes.start == offset)
}

/// Insertions at one offset are split by the changes that need them. Other edits stay whole.
fn split_edits(outcome: &Outcome, program: &Program) -> Vec<Piece> {
    let map = &outcome.source_map;
    let get_root = |id: RegionId| map.get_enclosing(id).last().unwrap_or(id);
    // Each outermost region, by file and offset, with the changes of all regions in it.
    let mut changes_by_root = FxHashMap::<RegionId, Vec<usize>>::default();
    for (id, region) in map.list_regions() {
        changes_by_root.entry(get_root(id)).or_default().extend(&region.changes);
    }
    let get_key = |id: RegionId| (map.get_region(id).file, map.get_region(id).range.start);
    let mut roots: Vec<_> = changes_by_root.keys().copied().collect();
    roots.sort_by_key(|&id| (get_key(id), id));

    let mut pieces = Vec::new();
    for (rewrite_index, rewrite) in outcome.rewrites.iter().enumerate() {
        let mut add_piece = |edit, changes| pieces.push(Piece { rewrite_index, edit, changes });
        let Some(file) = program.file(&rewrite.path) else {
            rewrite.edits.iter().for_each(|edit| add_piece(edit.clone(), Vec::new()));
            continue;
        };
        let (mut original_end, mut result_end) = (0, 0);
        for edit in &rewrite.edits {
            let result_start = result_end + edit.range.start - original_end;
            (original_end, result_end) = (edit.range.end, result_start + edit.text.len());
            let byte_roots = (result_start..result_end)
                .map(|offset| map.get_origin(Position { file, offset }).region.map(get_root));
            match byte_roots.collect::<Option<Vec<_>>>().filter(|_| edit.range.is_empty()) {
                Some(byte_roots) => {
                    let mut rest = &edit.text[..];
                    for run in byte_roots.chunk_by(PartialEq::eq) {
                        let text = rest.split_off(..run.len()).unwrap_or_default().to_vec();
                        let range = edit.range.clone();
                        add_piece(Edit { range, text }, changes_by_root[&run[0]].clone());
                    }
                }
                None => {
                    let first = roots.partition_point(|&id| get_key(id) < (file, edit.range.start));
                    let inside = roots[first..]
                        .iter()
                        .take_while(|&&id| get_key(id) <= (file, edit.range.end));
                    add_piece(
                        edit.clone(),
                        inside.flat_map(|id| &changes_by_root[id]).copied().collect(),
                    );
                }
            }
        }
    }
    pieces
}
