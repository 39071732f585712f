//! Carries pieces of the original through a template's output, as numbers between two marks.

use crate::syntax::{self, Macros, Precedence};
use crate::text::{AXES, Piece, Text};
use cudaxform_facts::{Kind, Node, NodeId, Program, TokId, Tokens};
use std::fmt;

/// Noncharacters, which Unicode reserves for a program's own use, stand around a splice's numbers.
const MARKS: [char; 2] = ['\u{FDD0}', '\u{FDD1}'];

/// How an expression travels through a template's output.
pub struct Splice {
    pub node: NodeId,
    /// The expression is a `dim3`, and this field of it is meant.
    pub axis: Option<u8>,
}

/// In place of an axis: the node is a launch, and its name as a string is meant.
pub const QUOTED_NAME: u8 = 4;
/// In place of an axis: a [`Piece::Separator`].
pub const SEPARATOR: u8 = 5;

/// From here on, an axis less this is the index of an argument of the macro use that the node is.
const FIRST_ARGUMENT: usize = 8;
/// From here on, the node is a token, and the axis less this is the number of tokens after it.
const FIRST_TOKEN_COUNT: usize = 1000;

pub fn format_token_splice(tokens: Tokens<'_>) -> String {
    let count = FIRST_TOKEN_COUNT + tokens.last.id.index().saturating_sub(tokens.first.id.index());
    format!("{}{} {count}{}", MARKS[0], tokens.first.id, MARKS[1])
}

pub fn format_argument_splice(macro_use: Node<'_>, index: usize) -> String {
    format!("{}{} {}{}", MARKS[0], macro_use.id, FIRST_ARGUMENT + index, MARKS[1])
}

impl fmt::Display for Splice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{} {}{}", MARKS[0], self.node, self.axis.unwrap_or(3), MARKS[1])
    }
}

impl<'p> Text<'p> {
    /// Reads a template's output.
    pub fn parse(program: &'p Program, rendered: &str) -> Result<Text<'p>, String> {
        if rendered.contains(char::REPLACEMENT_CHARACTER) {
            return Err("the new text would lose bytes that are not UTF-8; splice the expression itself, not its `.text`".into());
        }
        let rendered = remove_empty_lists(rendered);
        let parts: Vec<_> = rendered.trim().split(MARKS).collect();
        let mut text = Text::from(parts[0]);
        for pair in parts[1..].chunks(2) {
            let numbers = pair[0]
                .split_once(' ')
                .and_then(|(node, axis)| Some((node.parse().ok()?, axis.parse().ok()?)));
            let (Some((node, axis)), Some(after)) = (numbers, pair.get(1)) else {
                return Err(
                    "a filter damaged an expression; apply it to the expression's `.text`".into()
                );
            };
            if let Some(count) = usize::checked_sub(axis, FIRST_TOKEN_COUNT) {
                let first = program.token(TokId::from_index(1)).step(node as i32 - 1);
                text.push_tokens(first.through(first.step(count as i32)), after);
                continue;
            }
            let node = program
                .try_node(NodeId::from_index(node))
                .ok_or("the template's text holds a reserved character")?;
            if node.kind() == Kind::DefaultArgument && node.text().is_none() {
                let position = node.index() + 1;
                return Err(format!(
                    "argument {position} is a library's default, whose value is not a constant"
                ));
            }
            if axis == usize::from(SEPARATOR) {
                text.0.push(Piece::Separator(node));
                text = text.then(*after);
                continue;
            }
            if let Some(index) = axis.checked_sub(FIRST_ARGUMENT) {
                text = text.with_macro_argument(node, index, after);
                continue;
            }
            if axis == usize::from(QUOTED_NAME) {
                text.0.extend(node.launch().and_then(Piece::quoted_name));
                text = text.then(*after);
                continue;
            }
            let axis = AXES.get::<usize>(axis);
            text.0.push(Piece::Code { node, operand: false });
            text.0.push(Piece::Literal(
                axis.map_or(String::new(), |axis| format!(".{axis}")) + after,
            ));
        }
        let mut uses = text.analyze_splices().into_iter();
        for piece in &mut text.0 {
            if let Piece::Code { operand, .. } = piece {
                *operand = uses.next().is_some_and(|(_, usage)| !usage.is_delimited);
            }
        }
        Ok(text)
    }

    /// Appends `tokens`, then `after`. Consecutive statements of a list become one copy, which keeps
    /// the comments between them.
    fn push_tokens(&mut self, mut tokens: Tokens<'p>, mut after: &str) {
        let ends_statement = |tokens: Tokens<'_>| matches!(tokens.last.text(), ";" | "}");
        if let [.., Piece::Copy(previous), Piece::Literal(separator)] = &self.0[..]
            && separator == ", "
            && ends_statement(*previous)
            && previous.last.id < tokens.first.id
        {
            tokens.first = previous.first;
            self.0.truncate(self.0.len() - 2);
        }
        if ends_statement(tokens) {
            after = after.strip_prefix(';').unwrap_or(after);
        }
        self.0.extend([Piece::Copy(tokens), Piece::Literal(after.to_owned())]);
    }

    /// Appends an argument of `macro_use` that has no node, then `after`.
    fn with_macro_argument(self, macro_use: Node<'p>, index: usize, after: &str) -> Text<'p> {
        let argument = macro_use.get_macro_argument_text(index).unwrap_or_default();
        let (before, next) = (self.outline(), after.trim_start());
        let is_delimited = (before.trim().is_empty()
            || before.trim_end().ends_with(['(', ',', '<']))
            && (next.is_empty() || next.starts_with([')', ',', '>']));
        let macros = Macros::new(macro_use.program, macro_use.position().file);
        let is_tight = syntax::get_precedence(argument.as_bytes(), macros) == Precedence::Postfix;
        self.then(if is_delimited || is_tight { argument } else { format!("({argument})") })
            .then(after)
    }
}

/// Removes each mark of an empty list, with the comma after it or else the one before it.
fn remove_empty_lists(rendered: &str) -> String {
    let mut parts = rendered.split(crate::pattern::EMPTY_LIST);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |before, after| match after.trim_start().strip_prefix(',') {
        Some(rest) => before + rest.trim_start(),
        None => before.trim_end().strip_suffix(',').unwrap_or(&before).to_owned() + after,
    })
}
