//! Weaves drafts into the edits of each file, nesting those inside copied text.

use super::Faults;
use super::draft::{Draft, Form, Part};
use super::line_numbers::preserve_line_numbers;
use crate::change::{Rank, RefusalReason};
use crate::outcome::{Edit, Rewrite};
use crate::run::Run;
use crate::scope::Scope;
use crate::source_map::{MappedText, Origin, Region, RegionId, RegionKind, SourceMap};
use crate::syntax::{Macros, Precedence, get_precedence};
use cudaxform_facts::{FileId, Position, Program, Side, lex};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::cmp::Reverse;
use std::ops::Range;

struct Loom<'a> {
    program: &'a Program,
    /// In the order of their text: at one offset, what ends there, what begins, then replacements.
    drafts: Vec<(Draft, Vec<usize>)>,
    used: Vec<bool>,
    /// The drafts being rendered, which a copy of their own text must not apply again.
    active: Vec<usize>,
    source_map: SourceMap,
}

fn order(draft: &Draft) -> impl Ord + use<> {
    let within = match draft.form {
        Form::Insertion { side: Side::End, extent, .. } => (0, extent, None),
        Form::Insertion { extent, .. } => (1, usize::MAX - extent, None),
        Form::Replacement(rank) => (2, usize::MAX - draft.range.end, Some(Reverse(rank))),
    };
    (draft.file, draft.range.start, within)
}

pub fn merge_edits<'r>(
    run: &Run<'_>,
    drafts: Vec<(Draft, Vec<usize>)>,
    rule_of: &dyn Fn(usize) -> &'r str,
    edited: &mut [bool],
    faults: &mut Faults,
) -> (Vec<Rewrite>, SourceMap) {
    let mut unique = IndexMap::<Draft, Vec<usize>, FxBuildHasher>::default();
    drafts.into_iter().for_each(|(draft, owners)| unique.entry(draft).or_default().extend(owners));
    let mut drafts: Vec<_> = unique.into_iter().collect();
    drafts.sort_by_key(|(draft, _)| order(draft));
    let (used, (active, source_map)) = (vec![false; drafts.len()], Default::default());
    let mut loom = Loom { program: run.program, used, drafts, active, source_map };
    let mut files: Vec<_> = loom.drafts.iter().map(|(draft, _)| draft.file).collect();
    files.dedup();
    let Scope { keep_lines, has_spare_core, .. } = *run.scope;
    let mut rewrites =
        Vec::from_iter(files.into_iter().map(|file| (file, loom.rewrite(file, keep_lines))));
    if !keep_lines {
        super::alignment::realign(run.program, &mut rewrites, &mut loom.source_map, has_spare_core);
    }
    let rewrites = rewrites.into_iter().map(|(_, rewrite)| rewrite);
    let mut rewrites: Vec<_> = rewrites.filter(|rewrite| !rewrite.edits.is_empty()).collect();
    rewrites.sort_by(|a, b| a.path.cmp(&b.path));
    for (outer, inner) in loom.clashes() {
        let [(_, first), (draft, second)] = [&loom.drafts[outer], &loom.drafts[inner]];
        let at = Position { file: draft.file, offset: draft.range.start };
        if first[..1] == second[..1] && run.program.parses_of(at.file).len() > 1 {
            let reason = "this text would have to be edited in two different ways, as for builds with different macros";
            faults.add(first.iter().chain(second).copied(), &RefusalReason::by_hand(at, reason));
            continue;
        }
        let reason = match (rule_of(first[0]), rule_of(second[0])) {
            (one, other) if one == other => {
                "this text would have to be edited in two different ways".to_owned()
            }
            (one, other) => format!(
                "the edits of `{one}` and `{other}` contradict each other here, or one would be lost in the other"
            ),
        };
        faults.add(
            first.iter().chain(second).copied(),
            &RefusalReason::new(
                at,
                reason,
                "narrow a rule with `where`, or apply the rules one after the other",
            ),
        );
    }
    loom.drafts.iter().flat_map(|(_, owners)| owners).for_each(|&owner| edited[owner] = true);
    (rewrites, loom.source_map)
}

impl Loom<'_> {
    fn rewrite(&mut self, file: FileId, keep_lines: bool) -> Rewrite {
        let source = self.program.source(file);
        let mut edits: Vec<(Range<usize>, MappedText)> = Vec::new();
        for (range, text) in self.edits(file, 0..source.bytes.len(), None) {
            match edits.last_mut().filter(|(last, _)| last.end == range.start) {
                Some((last, last_text)) => {
                    last.end = range.end;
                    last_text.append(&text);
                }
                None => edits.push((range, text)),
            }
        }
        edits.retain(|(range, text)| source.bytes[range.clone()] != text.bytes);
        for (range, text) in edits.iter_mut().filter(|_| keep_lines) {
            let bytes = preserve_line_numbers(self.program, file, range.clone(), text);
            *text = std::mem::take(text).reformat(|_| bytes);
        }
        self.source_map.add_file(file, &source.bytes, &edits);
        let edits =
            edits.into_iter().map(|(range, text)| Edit { range, text: text.bytes }).collect();
        Rewrite { path: source.path.clone(), original: source.bytes.clone(), edits }
    }

    /// The outermost edits in a range. A copy leaves out what is only beside the copied text, or
    /// only takes its place.
    fn edits(
        &mut self,
        file: FileId,
        range: Range<usize>,
        splice: Option<RegionId>,
    ) -> Vec<(Range<usize>, MappedText)> {
        let whole_file = splice.is_none();
        let mut edits = Vec::new();
        let mut done = range.start;
        let first = self
            .drafts
            .partition_point(|(draft, _)| (draft.file, draft.range.start) < (file, range.start));
        for index in first..self.drafts.len() {
            let Draft { file: own_file, range: own, form, .. } = self.drafts[index].0.clone();
            if own_file != file || own.start > range.end {
                break;
            }
            let applies = match form {
                Form::Insertion { .. } => {
                    whole_file || (range.start < own.start && own.start < range.end)
                }
                Form::Replacement(rank) => {
                    own.end <= range.end && (whole_file || own != range || rank < Rank::Slot)
                }
            };
            let overhangs = form == Form::Replacement(Rank::Deletion)
                && own.end > done
                && (whole_file || own.start > range.start);
            let applies = applies && (form != Form::Replacement(Rank::Deletion) || overhangs);
            if applies && (own.start >= done || overhangs) && !self.active.contains(&index) {
                edits.push((own.start.max(done)..own.end, self.render(index, splice)));
                done = own.end;
            }
        }
        edits
    }

    fn render(&mut self, index: usize, parent: Option<RegionId>) -> MappedText {
        self.used[index] = true;
        self.active.push(index);
        let (Draft { file, range, parts, .. }, changes) = self.drafts[index].clone();
        let kind = self.get_region_kind(index);
        let position =
            (kind == RegionKind::Rename).then_some(Position { file, offset: range.start });
        let edit = Region { kind, parent, file, range, changes };
        let region = Some(self.source_map.add_region(edit.clone()));
        let mut text = MappedText::default();
        for part in parts {
            match part {
                Part::Bytes(bytes) => text.push(&bytes, Origin { position, region }),
                Part::Copy { file, range, dedent, is_operand } => {
                    let (kind, changes) = (RegionKind::Splice, edit.changes.clone());
                    let copy = self.copy(Region {
                        kind,
                        parent: region,
                        file,
                        range: range.clone(),
                        changes,
                    });
                    let is_loose = is_operand && self.has_gained_operator(file, range, &copy.bytes);
                    let copy = copy.reformat(|bytes| dedented(bytes, dedent));
                    if is_loose {
                        text.push(b"(", Origin { position, region });
                        text.append(&copy);
                        text.push(b")", Origin { position, region });
                    } else {
                        text.append(&copy);
                    }
                }
            }
        }
        self.active.pop();
        let (bytes, range) = (&self.program.source(file).bytes, edit.range);
        let (before, old, after) =
            (&bytes[..range.start], &bytes[range.clone()], &bytes[range.end..]);
        if kind != RegionKind::Replacement || old.is_empty() {
            return text;
        }
        let (mut spaced, origin) = (MappedText::default(), Origin { position, region });
        spaced.push(get_separator((before, old), (before, &text.bytes)), origin);
        spaced.append(&text);
        spaced.push(get_separator((old, after), (&text.bytes, after)), origin);
        spaced
    }

    fn get_region_kind(&self, index: usize) -> RegionKind {
        let Draft { file, range, parts, form } = &self.drafts[index].0;
        let is_one_lexeme = |bytes: &[u8]| lex::words(bytes) == [bytes];
        match (form, &parts[..]) {
            (Form::Replacement(Rank::Name), [Part::Bytes(name)])
                if is_one_lexeme(name)
                    && is_one_lexeme(&self.program.source(*file).bytes[range.clone()]) =>
            {
                RegionKind::Rename
            }
            (Form::Insertion { .. } | Form::Replacement(Rank::Name), _) => RegionKind::Insertion,
            (Form::Replacement(_), _) => RegionKind::Replacement,
        }
    }

    /// Whether the edits in `range` turned it into `edited`, which cannot be an operand as it is.
    fn has_gained_operator(&self, file: FileId, range: Range<usize>, edited: &[u8]) -> bool {
        self.program.source(file).bytes[range] != *edited
            && get_precedence(edited, Macros::new(self.program, file)) < Precedence::Postfix
    }

    fn copy(&mut self, splice: Region) -> MappedText {
        let (file, range) = (splice.file, splice.range.clone());
        let region = Some(self.source_map.add_region(splice));
        let origin = |offset| Origin { position: Some(Position { file, offset }), region };
        let bytes = &self.program.source(file).bytes;
        let (mut text, mut done) = (MappedText::default(), range.start);
        for (edited, new_text) in self.edits(file, range.clone(), region) {
            text.push(&bytes[done..edited.start], origin(done));
            text.append(&new_text);
            done = edited.end;
        }
        text.push(&bytes[done..range.end], origin(done));
        text
    }

    /// Pairs of drafts that cannot both be made.
    fn clashes(&self) -> Vec<(usize, usize)> {
        let mut clashes = Vec::new();
        let mut around: Vec<usize> = Vec::new();
        for (index, (draft, _)) in self.drafts.iter().enumerate() {
            around.retain(|&outer| {
                self.drafts[outer].0.file == draft.file
                    && self.drafts[outer].0.range.end > draft.range.start
            });
            let previous = index.checked_sub(1).map(|previous| &self.drafts[previous].0);
            let is_whole = !matches!(
                draft.form,
                Form::Insertion { whole: false, .. } | Form::Replacement(Rank::Deletion)
            );
            if is_whole
                && previous.is_some_and(|other| {
                    (other.file, &other.range, other.form) == (draft.file, &draft.range, draft.form)
                })
            {
                clashes.push((index - 1, index));
            } else if let Some(&outer) =
                around.last().filter(|&&outer| !self.fits(index, outer, &around))
            {
                clashes.push((outer, index));
            }
            if !draft.range.is_empty() {
                around.push(index);
            }
        }
        clashes
    }

    /// Whether a draft that starts inside another is made, or no longer needs to be.
    fn fits(&self, index: usize, outer: usize, around: &[usize]) -> bool {
        let (inner, outer) = (&self.drafts[index].0, &self.drafts[outer].0);
        let deletion = Form::Replacement(Rank::Deletion);
        if inner.range.end > outer.range.end {
            return inner.form == deletion && outer.form == deletion;
        }
        let old = &self.program.source(inner.file).bytes[inner.range.clone()];
        let retypes =
            |part: &Part| matches!(part, Part::Bytes(bytes) if lex::words(bytes).contains(&old));
        let name_is_gone = inner.form == Form::Replacement(Rank::Name)
            && !around.iter().flat_map(|&each| &self.drafts[each].0.parts).any(retypes);
        self.used[index]
            || name_is_gone
            || around.iter().any(|&each| self.drafts[each].0.form == deletion)
    }
}

/// A space if the `new` pair of texts would join into one token, and the `old` pair did not.
fn get_separator(old: (&[u8], &[u8]), new: (&[u8], &[u8])) -> &'static [u8] {
    let joins = |(first, second): (&[u8], &[u8])| {
        first.last().zip(second.first()).is_some_and(|(&end, &start)| {
            lex::is_word_byte(end) && lex::is_word_byte(start)
                || matches!(&[end, start], b"++" | b"--" | b"&&" | b"/*")
        })
    };
    if joins(new) && !joins(old) { b" " } else { b"" }
}

fn dedented(text: Vec<u8>, by: usize) -> Vec<u8> {
    // A raw string's lines are its value.
    if by == 0 || text.windows(2).any(|pair| pair == b"R\"") {
        return text;
    }
    let lines = text.split_inclusive(|&byte| byte == b'\n').enumerate();
    let blanks =
        |line: &[u8]| line.iter().take(by).take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    lines
        .flat_map(|(index, line)| &line[if index == 0 { 0 } else { blanks(line) }..])
        .copied()
        .collect()
}
