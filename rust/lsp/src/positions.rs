//! Converts between byte offsets and the protocol's lines and UTF-16 columns.

use cudaxform_facts::lex::is_word_byte;
use gen_lsp_types::{Position, Range};
use line_index::{LineIndex, TextSize, WideEncoding, WideLineCol};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct PositionMap {
    /// The text as an editor shows it. A byte that is not UTF-8 is one character, as in Latin-1.
    text: String,
    /// The length of the byte order mark, which editors do not count in a file on disk.
    start: usize,
    /// The column of the first character: 1 if the editor's own text has the byte order mark.
    first_column: u32,
    lines: LineIndex,
}

impl PositionMap {
    pub fn new(bytes: &[u8], is_from_editor: bool) -> PositionMap {
        let visible = bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(bytes);
        let mut text = String::with_capacity(visible.len());
        for chunk in visible.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| '?'));
        }
        // The protocol also ends a line at a lone carriage return.
        let line_feeds = text.replace("\r\n", " \n").replace('\r', "\n");
        let start = bytes.len() - visible.len();
        let first_column = u32::from(is_from_editor && start > 0);
        PositionMap { lines: LineIndex::new(&line_feeds), start, first_column, text }
    }

    pub fn get_position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset.saturating_sub(self.start));
        let narrow = self.lines.line_col(TextSize::new(offset as u32));
        let wide = self.lines.to_wide(WideEncoding::Utf16, narrow);
        let column = wide.map_or(narrow.col, |wide| wide.col);
        Position::new(narrow.line, column + self.get_first_column(narrow.line))
    }

    fn get_first_column(&self, line: u32) -> u32 {
        if line == 0 { self.first_column } else { 0 }
    }

    pub fn get_range(&self, bytes: std::ops::Range<usize>) -> Range {
        Range::new(self.get_position(bytes.start), self.get_position(bytes.end))
    }

    /// The range of the identifier that starts at `offset`, or else of one character.
    pub fn get_token_range(&self, offset: usize) -> Range {
        let rest = self.text.get(offset.saturating_sub(self.start)..).unwrap_or_default();
        let word_length = rest.bytes().take_while(|&byte| is_word_byte(byte)).count();
        let first = rest.chars().next().filter(|first| !first.is_control());
        self.get_range(offset..offset + word_length.max(first.map_or(0, char::len_utf8)))
    }

    /// None if the text has no such line. A column past the end of its line means that end.
    pub fn get_offset(&self, position: Position) -> Option<usize> {
        let line = &self.text[self.lines.line(position.line)?];
        let length = line.trim_end_matches(['\r', '\n']).encode_utf16().count() as u32;
        let column = position.character.saturating_sub(self.get_first_column(position.line));
        let wide = WideLineCol { line: position.line, col: column.min(length) };
        let offset = self.lines.offset(self.lines.to_utf8(WideEncoding::Utf16, wide)?)?;
        Some(self.start + usize::from(offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_utf16_units_without_the_byte_order_mark() {
        let bytes = ["\u{feff}a\r\né😀".as_bytes(), b"\xe9 name\rb"].concat();
        let counted = PositionMap::new(&bytes, true);
        assert_eq!(counted.get_position(3), Position::new(0, 1));
        assert_eq!(counted.get_offset(Position::new(0, 1)), Some(3));
        let map = PositionMap::new(&bytes, false);
        for (offset, line, column) in [(3, 0, 0), (6, 1, 0), (14, 1, 5), (19, 2, 0)] {
            assert_eq!(map.get_position(offset), Position::new(line, column));
            assert_eq!(map.get_offset(Position::new(line, column)), Some(offset));
        }
        assert_eq!(map.get_token_range(14).end, Position::new(1, 9));
        assert_eq!(map.get_offset(Position::new(0, 99)), Some(4));
        assert_eq!(map.get_offset(Position::new(3, 0)), None);
    }
}
