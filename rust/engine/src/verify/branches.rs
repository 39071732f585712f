//! Checks that conditional directives skip the same text.

use super::comparison::{Comparison, Fault};
use crate::change::RefusalReason;
use crate::source_map::RegionKind;
use cudaxform_facts::{FileId, Parse, Position, Program};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::ops::Range;

/// A skipped range in the original, by the start of its first and of its last directive.
type Skipped = (Position, Position);

fn get_directives(program: &Program, (file, range): &(FileId, Range<usize>)) -> Option<Skipped> {
    let directives = &program.source(*file).lexed().directives;
    let earlier = &directives[..directives.partition_point(|each| each.bytes.start < range.end)];
    let get_position = |offset| Position { file: *file, offset };
    Some((get_position(range.start), get_position(earlier.last()?.bytes.start)))
}

impl<'p> Comparison<'p> {
    /// Returns the text of the original that the result no longer compiles.
    pub fn check_branches(
        &mut self,
        old: &'p Parse,
        new: &'p Parse,
        faults: &mut Vec<Fault>,
    ) -> Vec<(FileId, Range<usize>)> {
        let (original, result) = (self.original, self.result);
        let new_files =
            new.files.iter().filter_map(|&file| original.file(&result.source(file).path));
        let (new_files, old_files): (FxHashSet<_>, FxHashSet<_>) =
            (new_files.collect(), old.files.iter().copied().collect());
        let old_skipped: BTreeSet<_> =
            old.skipped.iter().filter_map(|range| get_directives(original, range)).collect();
        let new_skipped = new.skipped.iter().filter_map(|range| {
            let (first, last) = get_directives(result, range)?;
            let [first, last] = [first, last].map(|each| self.new_tokens.get_origin(each).position);
            first.zip(last)
        });
        let new_skipped: BTreeSet<_> = new_skipped.collect();
        let mut dropped: Vec<_> =
            old_files.difference(&new_files).map(|&file| (file, 0..usize::MAX)).collect();
        for &(first, last) in old_skipped.symmetric_difference(&new_skipped) {
            if !old_files.contains(&first.file) || !new_files.contains(&first.file) {
                continue;
            }
            // A guard skips its header only on a second inclusion, which may have come or gone.
            let is_skipped_now = new_skipped.contains(&(first, last));
            let body =
                Position { offset: original.source(first.file).next_line(first.offset), ..first }
                    ..last;
            let is_also_compiled = match is_skipped_now {
                true => result
                    .get_roots(new)
                    .any(|root| self.locate(root.position()).is_some_and(|at| body.contains(&at))),
                false => original.get_roots(old).any(|root| body.contains(&root.position())),
            };
            if is_also_compiled {
                continue;
            }
            dropped.extend(is_skipped_now.then_some((first.file, first.offset..last.offset)));
            if !self.is_branch_change_intended(old, first) {
                let reason = "after the change, this directive would select another branch";
                let obstacle = RefusalReason::new(
                    first,
                    reason,
                    "make the new text leave the macros that it tests as they are",
                );
                faults.push(Fault { obstacle, suspects: Vec::new() });
            }
        }
        dropped
    }

    /// Whether a change rebinds a macro that `directive` tests, or edits the text of a directive.
    fn is_branch_change_intended(&self, parse: &Parse, directive: Position) -> bool {
        let source = self.original.source(directive.file);
        let lexemes =
            source.lexed().directive_at(directive.offset).map(|each| each.lexemes.clone());
        let mut words =
            lexemes.into_iter().flatten().flat_map(|index| str::from_utf8(source.word(index)));
        words.any(|word| self.edits.may_rebind(word, directive))
            || self.edits.find_regions_in_unit(parse).any(|region| {
                let source = self.original.source(region.file);
                let is_code_in_macro = region.kind == RegionKind::Replacement
                    && source.definition_at(region.range.start).is_some();
                !region.range.is_empty()
                    && !is_code_in_macro
                    && source.lexed().directive_at(region.range.start).is_some()
                    && self.edits.is_retyping(region)
            })
    }
}
