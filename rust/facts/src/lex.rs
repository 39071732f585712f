//! Splits source text as written, before any preprocessing.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Number,
    /// A string or character literal.
    Quoted,
    /// One byte of punctuation: `<<<` is three lexemes.
    Mark,
}

#[derive(Clone, Copy, Debug)]
pub struct Lexeme {
    pub class: Class,
    pub start: u32,
    pub end: u32,
}

impl Lexeme {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Debug)]
pub struct Directive {
    /// Its lexemes, from the `#` on.
    pub lexemes: Range<usize>,
    /// From the `#` to the end of its last line, without the line break.
    pub bytes: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Lexed {
    pub lexemes: Vec<Lexeme>,
    pub comments: Vec<Range<usize>>,
    pub directives: Vec<Directive>,
}

impl Lexed {
    /// The index of the first lexeme that ends after `offset`.
    pub fn index_at(&self, offset: usize) -> usize {
        self.lexemes.partition_point(|lexeme| lexeme.end as usize <= offset)
    }

    pub fn directive_at(&self, offset: usize) -> Option<&Directive> {
        let index = self.directives.partition_point(|directive| directive.bytes.end < offset);
        self.directives.get(index).filter(|directive| directive.bytes.start <= offset)
    }

    /// Whether a directive starts inside `range`.
    pub fn has_directive(&self, range: Range<usize>) -> bool {
        let index = self.directives.partition_point(|each| each.bytes.start < range.start);
        self.directives.get(index).is_some_and(|directive| directive.bytes.start < range.end)
    }
}

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

pub fn lex(text: &[u8]) -> Lexed {
    let mut lexed = Lexed::default();
    let mut at = if text.starts_with(BOM) { BOM.len() } else { 0 };
    let mut line_is_empty = true;
    let mut directive: Option<(usize, usize)> = None;
    while at <= text.len() {
        let start = at;
        let byte = text.get(at).copied().unwrap_or(b'\n');
        let next = text.get(at + 1).copied().unwrap_or(0);
        at += 1;
        let class = match byte {
            b'\n' | b'\r' => {
                if let Some((lexeme, hash)) = directive.take() {
                    let lexemes = lexeme..lexed.lexemes.len();
                    lexed.directives.push(Directive { lexemes, bytes: hash..start });
                }
                line_is_empty = true;
                continue;
            }
            b' ' | b'\t' | 0x0B | 0x0C => continue,
            b'\\' if continuation(text, start) > 0 => {
                at = start + continuation(text, start);
                continue;
            }
            b'/' if matches!(next, b'/' | b'*') => {
                at = if next == b'/' { line_end(text, at) } else { after(text, at + 1, b"*/") };
                lexed.comments.push(start..at);
                continue;
            }
            b'"' | b'\'' => {
                at = quoted_end(text, start);
                Class::Quoted
            }
            b'0'..=b'9' => {
                at = number_end(text, at);
                Class::Number
            }
            b'.' if next.is_ascii_digit() && !text[..start].ends_with(b"..") => {
                at = number_end(text, at);
                Class::Number
            }
            _ if is_word_byte(byte) => {
                at += text[at..].iter().take_while(|&&byte| is_word_byte(byte)).count();
                let raw = matches!(&text[start..at], b"R" | b"LR" | b"uR" | b"UR" | b"u8R");
                if raw && text.get(at) == Some(&b'"') {
                    at = raw_string_end(text, at);
                    Class::Quoted
                } else {
                    Class::Word
                }
            }
            _ => Class::Mark,
        };
        if byte == b'#' && line_is_empty {
            directive = Some((lexed.lexemes.len(), start));
        }
        line_is_empty = false;
        lexed.lexemes.push(Lexeme { class, start: start as u32, end: at as u32 });
    }
    lexed
}

/// The lexemes of `text`, which compare equal for texts that differ only in layout and comments.
pub fn words(text: &[u8]) -> Vec<&[u8]> {
    lex(text).lexemes.iter().map(|lexeme| &text[lexeme.range()]).collect()
}

/// The length of the backslash and line break at `at`, or 0.
fn continuation(text: &[u8], at: usize) -> usize {
    let blanks = text[at + 1..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    match &text[at + 1 + blanks..] {
        [b'\r', b'\n', ..] => blanks + 3,
        [b'\n' | b'\r', ..] => blanks + 2,
        _ => 0,
    }
}

fn line_end(text: &[u8], mut at: usize) -> usize {
    while let Some(found) = memchr::memchr3(b'\n', b'\r', b'\\', &text[at..]) {
        at += found;
        if text[at] != b'\\' {
            return at;
        }
        at += continuation(text, at).max(1);
    }
    text.len()
}

fn after(text: &[u8], from: usize, closer: &[u8]) -> usize {
    memchr::memmem::find(&text[from..], closer).map_or(text.len(), |at| from + at + closer.len())
}

/// An unclosed quote, such as an apostrophe in text that `#if 0` hides, ends with its line.
fn quoted_end(text: &[u8], open: usize) -> usize {
    let mut at = open + 1;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'\n' | b'\r' => return at,
            b'\\' => at += continuation(text, at).max(2),
            _ if byte == text[open] => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

fn raw_string_end(text: &[u8], quote: usize) -> usize {
    let body = after(text, quote, b"(");
    let delimiter = text.get(quote + 1..body - 1).unwrap_or_default();
    after(text, body, &[b")", delimiter, b"\""].concat())
}

fn number_end(text: &[u8], mut at: usize) -> usize {
    while let Some(&byte) = text.get(at) {
        let exponent = matches!(byte, b'+' | b'-') && b"eEpP".contains(&text[at - 1]);
        let separator = byte == b'\'' && text.get(at + 1).is_some_and(u8::is_ascii_alphanumeric);
        if !(is_word_byte(byte) || byte == b'.' || exponent || separator) {
            break;
        }
        at += 1;
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> String {
        String::from_utf8(words(text.as_bytes()).join(&b'|')).unwrap()
    }

    #[test]
    fn comments_and_literals_hide_their_contents() {
        assert_eq!(split("a /* b */ c // d \\\n e\nf"), "a|c|f");
        assert_eq!(
            split(r#"x "a \" b" '\'' R"z(q )" r)z" y"#),
            r#"x|"a \" b"|'\''|R"z(q )" r)z"|y"#
        );
        assert_eq!(split("1'000 1e-3f don't stop\nnext"), "1'000|1e-3f|don|'t stop|next");
    }

    #[test]
    fn a_number_may_start_with_its_point() {
        assert_eq!(split("x*.25e-1f+a.b, 1 ...5"), "x|*|.25e-1f|+|a|.|b|,|1|.|.|.|5");
    }

    #[test]
    fn a_directive_spans_its_continued_lines() {
        let text = b"\xEF\xBB\xBF #define A \\\r\n  b # c\r\nd # e";
        let directives = lex(text).directives;
        assert_eq!(directives.len(), 1);
        assert_eq!(&text[directives[0].bytes.clone()], b"#define A \\\r\n  b # c");
    }

    #[test]
    fn unclosed_text_ends_with_the_file() {
        for text in ["/*", "/*/", "\"\\", "R\"", "R\"x(", "//\\", "\\"] {
            assert!(
                lex(text.as_bytes()).lexemes.iter().all(|each| each.end as usize <= text.len())
            );
        }
    }
}
