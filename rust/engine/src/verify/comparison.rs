//! What all checks of one result share.

use super::edits::Edits;
use super::tokens::{Provenance, TokenTracer};
use crate::change::RefusalReason;
use crate::outcome::Outcome;
use crate::source_map::{Origin, RegionId};
use cudaxform_facts::{FileId, Parse, Position, Program, Tok};
use std::ops::Range;

/// A difference that no change intends.
pub struct Fault {
    /// Located in the original.
    pub obstacle: RefusalReason,
    /// The changes that may have caused it; none if that cannot be told.
    pub suspects: Vec<usize>,
}

/// What holds for the whole of one translation unit.
pub struct UnitContext<'p> {
    pub old: &'p Parse,
    pub may_retype: bool,
    /// The text that the result no longer compiles: branches that it skips, and headers that it no
    /// longer includes.
    pub dropped_ranges: Vec<(FileId, Range<usize>)>,
}

/// Where a fault with no location of its own is reported: the start of the unit's main file.
pub fn get_start(unit: &Parse) -> Position {
    Position { file: unit.files.first().copied().unwrap_or(FileId::NONE), offset: 0 }
}

pub struct Comparison<'p> {
    pub original: &'p Program,
    pub result: &'p Program,
    pub edits: Edits<'p>,
    pub old_tokens: TokenTracer<'p>,
    pub new_tokens: TokenTracer<'p>,
}

impl<'p> Comparison<'p> {
    pub fn new(original: &'p Program, result: &'p Program, outcome: &'p Outcome) -> Self {
        Comparison {
            original,
            result,
            edits: Edits::new(original, outcome),
            old_tokens: TokenTracer::new(original, original, None),
            new_tokens: TokenTracer::new(result, original, Some(&outcome.source_map)),
        }
    }

    /// The position in the original that `position` of the result copies, or that of its edit.
    pub fn locate(&mut self, position: Position) -> Option<Position> {
        let Origin { position, region } = self.new_tokens.get_origin(position);
        let region = region.map(|id| self.edits.source_map.get_region(id));
        position.or(region.map(|edit| Position { file: edit.file, offset: edit.range.start }))
    }

    pub fn get_regions(&self, provenance: Provenance) -> &[RegionId] {
        self.new_tokens.get_regions(provenance.regions)
    }

    /// The changes that wrote or moved `token` of the result.
    pub fn find_authors(&mut self, token: Tok<'p>) -> Vec<usize> {
        let provenance = self.new_tokens.trace(token.span());
        self.edits.get_changes(self.get_regions(provenance))
    }

    /// The line of the result that holds `position`, for a message.
    pub fn quote_line(&self, position: Position) -> String {
        let source = self.result.source(position.file);
        let line = source.bytes.get(source.line_at(position.offset)).unwrap_or_default();
        String::from_utf8_lossy(line).trim().to_owned()
    }
}
