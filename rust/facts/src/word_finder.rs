//! Finds many names in source text in one pass.

use crate::lex::{BOM, is_word_byte};
use aho_corasick::{AhoCorasick, MatchKind};

/// Does not lex, and so also finds words in comments and strings.
pub struct WordFinder(AhoCorasick);

impl WordFinder {
    pub fn new(names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> WordFinder {
        let mut builder = AhoCorasick::builder();
        // No match that hides another can be a whole word itself, so they need not overlap.
        builder.match_kind(MatchKind::LeftmostLongest);
        WordFinder(builder.build(names).expect("names are far below 2^31 bytes"))
    }

    /// The index of the name and the offset, for each occurrence of a name as a whole word.
    pub fn find_words<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = (usize, usize)> + 'a {
        let is_boundary = |offset: usize| text.get(offset).is_none_or(|&byte| !is_word_byte(byte));
        let starts_word =
            move |start: usize| is_boundary(start.wrapping_sub(1)) || &text[..start] == BOM;
        (self.0.find_iter(text))
            .filter(move |found| starts_word(found.start()) && is_boundary(found.end()))
            .map(|found| (found.pattern().as_usize(), found.start()))
    }

    pub fn has_word(&self, text: &[u8]) -> bool {
        self.find_words(text).next().is_some()
    }
}
