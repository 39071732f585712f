//! Maps each byte of a rewritten file to the text that it copies and to the edit that wrote it.

use cudaxform_facts::{FileId, Position, lex};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// An index into [`SourceMap::regions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RegionId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    /// New text between tokens. It may wrap its neighbours, as braces do.
    Insertion,
    /// New text that must stand where the replaced text stood in the syntax tree.
    Replacement,
    /// One name in place of another. It is the same token for the comparison.
    Rename,
    /// Original text that an edit copies into its own.
    Splice,
}

/// A stretch of a rewritten file. Regions nest: an edit holds splices, which hold other edits.
#[derive(Clone, Debug)]
pub struct Region {
    pub kind: RegionKind,
    pub parent: Option<RegionId>,
    /// The original text that it replaces or copies.
    pub file: FileId,
    pub range: Range<usize>,
    /// The indices of the changes that need it.
    pub changes: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The original byte; None for new text.
    pub position: Option<Position>,
    /// The innermost region; None outside all edits.
    pub region: Option<RegionId>,
}

impl Origin {
    fn advance(self, byte_count: usize) -> Origin {
        let advance = |at: Position| Position { offset: at.offset + byte_count, ..at };
        Origin { position: self.position.map(advance), ..self }
    }
}

/// Text with the origin of each byte.
#[derive(Clone, Debug, Default)]
pub struct MappedText {
    pub bytes: Vec<u8>,
    /// The offset at which each run starts, and the origin of its first byte.
    runs: Vec<(usize, Origin)>,
}

impl MappedText {
    pub fn push(&mut self, bytes: &[u8], origin: Origin) {
        self.start_run(self.bytes.len(), origin);
        self.bytes.extend(bytes);
    }

    pub fn append(&mut self, other: &MappedText) {
        for &(offset, origin) in &other.runs {
            self.start_run(self.bytes.len() + offset, origin);
        }
        self.bytes.extend(&other.bytes);
    }

    fn start_run(&mut self, offset: usize, origin: Origin) {
        if self.runs.last().is_none_or(|(start, last)| last.advance(offset - start) != origin) {
            self.runs.push((offset, origin));
        }
    }

    pub fn get_origin(&self, offset: usize) -> Origin {
        let earlier = &self.runs[..self.runs.partition_point(|&(start, _)| start <= offset)];
        earlier.last().map_or(Origin::default(), |(start, origin)| origin.advance(offset - start))
    }

    /// Lays the text out anew with `transform`. Each lexeme that survives keeps its origin.
    pub fn reformat(self, transform: impl FnOnce(Vec<u8>) -> Vec<u8>) -> MappedText {
        let bytes = transform(self.bytes.clone());
        if bytes == self.bytes {
            return self;
        }
        let [old, new] = [&self.bytes, &bytes].map(|text| lex::lex(text).lexemes);
        let mut input = imara_diff::InternedInput::default();
        input.update_before(old.iter().map(|lexeme| &self.bytes[lexeme.range()]));
        input.update_after(new.iter().map(|lexeme| &bytes[lexeme.range()]));
        let diff = imara_diff::Diff::compute(imara_diff::Algorithm::Myers, &input);
        let mut survivors = (0..).zip(&old).filter(|&(index, _)| !diff.is_removed(index));
        let mut origin = self.get_origin(0);
        let mut result = MappedText::default();
        result.start_run(0, Origin { position: None, ..origin });
        for (index, lexeme) in (0..).zip(&new) {
            origin = match (!diff.is_added(index)).then(|| survivors.next()).flatten() {
                Some((_, survivor)) => self.get_origin(survivor.start as usize),
                None => Origin { position: None, ..origin },
            };
            result.start_run(lexeme.start as usize, origin);
        }
        MappedText { bytes, ..result }
    }
}

#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    regions: Vec<Region>,
    /// The result of each edited file, by its index in the original program.
    files: FxHashMap<FileId, MappedText>,
}

impl SourceMap {
    pub(crate) fn add_region(&mut self, region: Region) -> RegionId {
        self.regions.push(region);
        RegionId(self.regions.len() as u32 - 1)
    }

    pub(crate) fn get_region(&self, id: RegionId) -> &Region {
        &self.regions[id.0 as usize]
    }

    pub(crate) fn get_regions(&self) -> &[Region] {
        &self.regions
    }

    pub(crate) fn list_regions(&self) -> impl Iterator<Item = (RegionId, &Region)> {
        (0..).map(RegionId).zip(&self.regions)
    }

    /// Each renamed token, with its new name.
    pub(crate) fn get_renames(&self) -> impl Iterator<Item = (&Region, &[u8])> {
        self.files.values().flat_map(move |text| {
            text.runs.iter().filter_map(move |&(start, origin)| {
                let region = self.get_region(origin.region?);
                let name = text.bytes[start..].split(|&byte| !lex::is_word_byte(byte)).next()?;
                (region.kind == RegionKind::Rename).then_some((region, name))
            })
        })
    }

    /// `id` and the regions around it, innermost first.
    pub(crate) fn get_enclosing(&self, id: RegionId) -> impl Iterator<Item = RegionId> {
        std::iter::successors(Some(id), |&id| self.get_region(id).parent)
    }

    /// Records the result of applying `edits`, which are in order, to the `original` text of `file`.
    pub(crate) fn add_file(
        &mut self,
        file: FileId,
        original: &[u8],
        edits: &[(Range<usize>, MappedText)],
    ) {
        let origin = |offset| Origin { position: Some(Position { file, offset }), region: None };
        let (mut result, mut done) = (MappedText::default(), 0);
        for (range, text) in edits {
            result.push(&original[done..range.start], origin(done));
            result.append(text);
            done = range.end;
        }
        result.push(&original[done..], origin(done));
        self.files.insert(file, result);
    }

    /// Notes that a formatter has turned the result of `file` into `formatted`.
    pub fn reformat(&mut self, file: FileId, formatted: Vec<u8>) {
        if let Some(text) = self.files.get_mut(&file) {
            *text = std::mem::take(text).reformat(|_| formatted);
        }
    }

    /// `position` is in the result of a file, which has its index in the original program.
    pub(crate) fn get_origin(&self, position: Position) -> Origin {
        match self.files.get(&position.file) {
            Some(text) => text.get_origin(position.offset),
            None => Origin { position: Some(position), region: None },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy_from(offset: usize) -> Origin {
        Origin { position: Some(Position { file: FileId::from_index(1), offset }), region: None }
    }

    #[test]
    fn bytes_after_an_edit_map_to_their_original_offsets() {
        let mut inserted = MappedText::default();
        inserted.push(b", 0", Origin::default());
        let mut map = SourceMap::default();
        map.add_file(FileId::from_index(1), b"f(a);", &[(3..3, inserted)]);
        let origins = [2, 5, 7]
            .map(|offset| map.get_origin(Position { file: FileId::from_index(1), offset }));
        assert_eq!(origins, [copy_from(2), Origin::default(), copy_from(4)]);
    }

    #[test]
    fn lexemes_keep_their_origins_in_a_new_layout() {
        let mut text = MappedText::default();
        text.push(b"f(a,\n    b)", copy_from(100));
        let text = text.reformat(|_| b"f(a, b)\n#line 2\n".to_vec());
        let origins = [2, 5, 9].map(|offset| text.get_origin(offset));
        assert_eq!(origins, [copy_from(102), copy_from(109), Origin::default()]);
    }
}
