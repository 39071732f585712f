//! The brace style and the indentation of a file.

use super::layout;
use cudaxform_facts::{FileId, Program, Source};
use std::sync::Arc;

pub struct Style {
    /// Most control statements have their `{` at the end of their own line.
    pub attaches_control_braces: bool,
    /// Most functions have their `{` on a line of its own.
    breaks_before_function_braces: bool,
    breaks_before_control_braces: bool,
    indentation_step: Vec<u8>,
}

fn get_line_widths(source: &Source) -> impl Iterator<Item = usize> {
    let ends = memchr::memchr_iter(b'\n', &source.bytes).chain([source.bytes.len()]);
    ends.scan(0, |start, end| {
        Some(source.bytes[std::mem::replace(start, end + 1)..end].trim_ascii_end().len())
    })
}

/// Returns a usual limit that several lines approach and hardly any exceeds.
fn detect_column_limit(source: &Source) -> Option<usize> {
    let widths: Vec<_> = get_line_widths(source).collect();
    [80, 100, 120].into_iter().find(|&limit| {
        let near_count =
            widths.iter().filter(|&&width| (limit - 8..=limit).contains(&width)).count();
        let over_count = widths.iter().filter(|&&width| width > limit).count();
        near_count >= 5 + 10 * over_count
    })
}

/// The width at which `file` evidently wraps its lines.
pub fn get_column_limit(program: &Program, file: FileId) -> Option<usize> {
    let source = program.source(file);
    // A short header has too few lines to tell, and follows a source that includes it.
    detect_column_limit(source).or_else(|| {
        let main_file = *program.parses[*program.parses_of(file).first()?].files.first()?;
        let limit =
            (main_file != file).then(|| detect_column_limit(program.source(main_file)))??;
        get_line_widths(source).all(|width| width <= limit).then_some(limit)
    })
}

impl Style {
    pub fn get(program: &Program, file: FileId) -> Arc<Style> {
        program.memoize(file, || Style::detect(program.source(file)))
    }

    fn detect(source: &Source) -> Style {
        // Attached braces minus detached ones, for functions and for control statements.
        let (mut balances, mut indentation_step) = ([0, 0], None);
        let (mut is_control_stack, mut is_control) = (Vec::new(), false);
        let lexed = source.lexed();
        for (index, lexeme) in lexed.lexemes.iter().enumerate().skip(1) {
            let (offset, previous) = (lexeme.start as usize, source.word(index - 1));
            match source.word(index) {
                b"(" => {
                    is_control_stack.push(matches!(previous, b"if" | b"for" | b"while" | b"switch"))
                }
                b")" => is_control = is_control_stack.pop().unwrap_or(false),
                b"{" if previous == b")" && layout::rest_of_line(source, offset + 1).is_some() => {
                    let is_detached = layout::starts_line(source, offset);
                    balances[usize::from(is_control)] += if is_detached { -1 } else { 1 };
                    let next = lexed.lexemes.get(index + 1).map(|next| next.start as usize);
                    let body = next.filter(|&next| !source.indentation(next).is_empty());
                    if indentation_step.is_none() {
                        indentation_step = body.map(|body| layout::indentation_step(source, body));
                    }
                }
                _ => {}
            }
        }
        Style {
            attaches_control_braces: balances[1] > 0,
            breaks_before_function_braces: balances[0] < 0,
            breaks_before_control_braces: balances[1] < 0,
            indentation_step: indentation_step.unwrap_or(b"    ").to_vec(),
        }
    }

    /// Converts `text` from attached braces and an indentation of four spaces to this style.
    pub fn format_definitions(&self, text: &str) -> String {
        let step = String::from_utf8_lossy(&self.indentation_step);
        let lines = text.lines().map(|line| {
            let level_count = (line.len() - line.trim_start_matches(' ').len()) / 4;
            let (indentation, code) = (step.repeat(level_count), &line[4 * level_count..]);
            let is_control = ["if ", "for ", "while "].iter().any(|word| code.starts_with(word));
            let is_detached = match is_control {
                true => self.breaks_before_control_braces,
                false => self.breaks_before_function_braces,
            };
            match code.strip_suffix(") {").filter(|_| is_detached && !code.starts_with('}')) {
                Some(head) => format!("{indentation}{head})\n{indentation}{{"),
                None => format!("{indentation}{code}"),
            }
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}
