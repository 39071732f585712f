//! Changes to the text that clang reads, and the way back to the locations in the user's own.

use cudaxform_commands::Dialect;
use cudaxform_facts::{Solution, SourceEntryKind, Span, Unit};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::ops::Range;

/// Replacements in one file, in order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Patches(Vec<Patch>);

#[derive(Clone, Serialize, Deserialize)]
struct Patch {
    original: Range<usize>,
    text: Cow<'static, str>,
    /// Where the text starts in the patched file.
    start: usize,
}

impl Patches {
    /// `forced` are the macros that the file's own directives must leave alone; None for a system header.
    pub fn find(bytes: &[u8], dialect: Dialect, forced: Option<&Solution>) -> Patches {
        let mut found = super::spelling::changes(bytes, dialect, forced);
        found.sort_by_key(|(range, _)| (range.start, range.end));
        let mut growth = 0;
        let patches = found.into_iter().map(|(original, text)| {
            let start = original.start.wrapping_add(growth);
            growth = growth.wrapping_add(text.len()).wrapping_sub(original.len());
            Patch { original, text: text.into(), start }
        });
        Patches(patches.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, bytes: &[u8]) -> Vec<u8> {
        let (mut patched, mut done) = (Vec::with_capacity(bytes.len()), 0);
        for patch in &self.0 {
            patched.extend(&bytes[done..patch.original.start]);
            patched.extend(patch.text.as_bytes());
            done = patch.original.end;
        }
        patched.extend(&bytes[done..]);
        patched
    }

    /// The original's offset for the start or the `end` of something in the patched text.
    fn original(&self, offset: u32, end: bool) -> u32 {
        let offset = offset as usize;
        let before =
            self.0.partition_point(
                |patch| if end { patch.start < offset } else { patch.start <= offset },
            );
        let Some(patch) = before.checked_sub(1).map(|index| &self.0[index]) else {
            return offset as u32;
        };
        let past = offset.checked_sub(patch.start + patch.text.len());
        past.map_or(if end { patch.original.end } else { patch.original.start }, |past| {
            patch.original.end + past
        }) as u32
    }
}

/// Moves every place in `unit` from the patched text to the original. `patches` are by file.
pub fn map_back(unit: &mut Unit, patches: &[Option<&Patches>]) {
    // For each space that a patched file spells: its patches, and where the space starts in it.
    let mut bases: Vec<Option<(&Patches, u32)>> = Vec::new();
    for space in &unit.spaces {
        bases.push(match space.kind {
            SourceEntryKind::File => patches[space.file as usize].map(|patches| (patches, 0)),
            SourceEntryKind::Scratch => None,
            _ => bases[space.spelling.space as usize]
                .map(|(patches, base)| (patches, base + space.spelling.offset)),
        });
    }
    let map = |span: &mut Span| {
        if let Some((patches, base)) = bases.get(span.space as usize).copied().flatten() {
            let start = patches.original(base + span.offset, false);
            span.len = if span.len == 0 {
                0
            } else {
                patches.original(base + span.offset + span.len, true) - start
            };
            span.offset = start - patches.original(base, false);
        }
    };
    unit.spaces
        .iter_mut()
        .flat_map(|space| [&mut space.spelling, &mut space.begin, &mut space.end])
        .for_each(map);
    unit.tokens.iter_mut().map(|token| &mut token.span).for_each(map);
    unit.symbols.iter_mut().map(|symbol| &mut symbol.span).for_each(map);
    let errors = unit.errors.iter_mut().flat_map(|error| [&mut error.span, &mut error.origin]);
    errors.chain(&mut unit.skipped).for_each(map);
}
