//! What new text means where it lands, decided from its tokens, since no parse has seen it yet.

mod argument;
mod operand;
mod precedence;
mod statement;

pub use argument::accepts_statement;
pub use operand::{Evaluation, OperandUse, analyze_operand};
pub use precedence::{Precedence, get_precedence, get_required_precedence};
pub use statement::{
    Predecessor, classify_predecessor, count_collapsed_loops, find_attached_start,
    find_declaration_start, get_statement_wrapper, include_ignore_comments,
};

use cudaxform_facts::{FileId, MacroDefinition, Program, lex};

/// How far the analyses follow macros that use other macros.
const MAX_MACRO_DEPTH: usize = 8;

/// The project's macros, in any build, that text in `file` can name.
#[derive(Clone, Copy)]
pub struct Macros<'p> {
    program: &'p Program,
    file: FileId,
    depth: usize,
}

impl<'p> Macros<'p> {
    pub fn new(program: &'p Program, file: FileId) -> Macros<'p> {
        Macros { program, file, depth: 0 }
    }

    /// Each definition of `name`, and the macros for analysing its body.
    fn find_definitions(self, name: &[u8]) -> Vec<(MacroDefinition<'p>, Macros<'p>)> {
        let definitions = self.program.find_visible_macros(name, self.file);
        let inner = Macros { depth: self.depth + 1, ..self };
        let followed = definitions.into_iter().filter(|_| self.depth < MAX_MACRO_DEPTH);
        followed.map(|definition| (definition, inner)).collect()
    }
}

/// Like [`lex::words`], but an operator of two characters is one token. `>>` stays two, since it
/// may close two template argument lists.
pub fn tokenize(text: &[u8]) -> Vec<&[u8]> {
    const OPERATORS: [&[u8]; 12] =
        [b"::", b"->", b"<<", b"<=", b">=", b"==", b"!=", b"&&", b"||", b"++", b"--", b"##"];
    let mut ranges: Vec<std::ops::Range<usize>> = Vec::new();
    for range in lex::lex(text).lexemes.into_iter().map(lex::Lexeme::range) {
        match ranges.last_mut() {
            Some(last) if OPERATORS.contains(&&text[last.start..range.end]) => last.end = range.end,
            _ => ranges.push(range),
        }
    }
    ranges.into_iter().map(|range| &text[range]).collect()
}

/// The index of the bracket that pairs with the one at `index`.
pub fn find_partner<'t>(get_token: impl Fn(usize) -> &'t [u8], index: usize) -> Option<usize> {
    let step = get_nesting(get_token(index));
    let (mut depth, mut current) = (step, index);
    while depth != 0 {
        current = current.checked_add_signed(step)?;
        depth += get_nesting(Some(get_token(current)).filter(|token| !token.is_empty())?);
    }
    Some(current)
}

/// 1 for an opening bracket, -1 for a closing one.
fn get_nesting(token: &[u8]) -> isize {
    isize::from(matches!(token, b"(" | b"[" | b"{"))
        - isize::from(matches!(token, b")" | b"]" | b"}"))
}

/// Empty past either end of `tokens`.
pub fn get_token<'t>(tokens: &[&'t [u8]], index: usize) -> &'t [u8] {
    tokens.get(index).copied().unwrap_or_default()
}
