//! How tightly an expression binds, and how tightly its context requires.

use super::{Macros, find_partner, get_nesting, get_token, tokenize};
use cudaxform_facts::lex::is_word_byte;
use cudaxform_facts::{Kind, Node, Role};

/// Coarser than the grammar: an operand with any operator gets parentheses, as a reader expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Comma,
    Operator,
    Cast,
    Postfix,
}

/// The precedence of the loosest operator of `text`, under any definition of its macros.
pub fn get_precedence(text: &[u8], macros: Macros<'_>) -> Precedence {
    classify_tokens(&tokenize(text), &[], macros)
}

/// `parameters` are those of the macro whose body `tokens` is. Each may stand for any expression.
fn classify_tokens(tokens: &[&[u8]], parameters: &[&[u8]], macros: Macros<'_>) -> Precedence {
    let (mut lowest, mut index) = (Precedence::Postfix, 0);
    while let Some(&token) = tokens.get(index) {
        let previous = get_token(tokens, index.wrapping_sub(1));
        let mut last = index;
        let precedence = match token {
            b"," => Precedence::Comma,
            b"." | b"->" | b"::" | b"##" => Precedence::Postfix,
            b"++" | b"--" if index > 0 => Precedence::Postfix,
            b"<" => {
                last = find_template_arguments_end(tokens, index).unwrap_or(index);
                if last > index { Precedence::Postfix } else { Precedence::Operator }
            }
            _ if get_nesting(token) > 0 => {
                last = find_partner(|at| get_token(tokens, at), index).unwrap_or(tokens.len());
                let next = get_token(tokens, last + 1);
                let is_cast = index == 0 && token == b"(" && (next == b"(" || is_atom(next));
                if is_cast { Precedence::Cast } else { Precedence::Postfix }
            }
            _ if !is_atom(token) || parameters.contains(&token) => Precedence::Operator,
            // As in `new T` and `sizeof x`; adjacent string literals are one.
            _ if is_name(previous) && !token.ends_with(b"\"") => Precedence::Operator,
            _ => {
                let bodies =
                    macros.find_definitions(token).into_iter().map(|(definition, inner)| {
                        let body = tokenize(definition.get_body_text());
                        classify_tokens(&body, &definition.get_parameters(), inner)
                    });
                bodies.min().unwrap_or(Precedence::Postfix)
            }
        };
        (lowest, index) = (lowest.min(precedence), last + 1);
    }
    lowest
}

fn is_name(token: &[u8]) -> bool {
    token != b"template" && token.first().is_some_and(|&byte| is_word_byte(byte))
}

/// A name or a literal.
fn is_atom(token: &[u8]) -> bool {
    matches!(token, [b'"' | b'\'', ..] | [b'.', _, ..])
        || token.first().is_some_and(|&byte| is_word_byte(byte))
}

/// The `>` for the `<` at `open`, unless the tokens could be comparisons.
fn find_template_arguments_end(tokens: &[&[u8]], open: usize) -> Option<usize> {
    let (mut depth, mut index) = (0, open);
    loop {
        let (token, next) = (*tokens.get(index)?, get_token(tokens, index + 1));
        match token {
            b"<" => depth += 1,
            b">" if depth == 1 => {
                return matches!(next, b"" | b"(" | b"{" | b"::").then_some(index);
            }
            b">" => depth -= 1,
            b"(" | b"[" => index = find_partner(|at| get_token(tokens, at), index)?,
            b"&" if matches!(next, b">" | b",") => {}
            b"::" | b"," | b"*" | b"+" | b"-" | b"/" | b"." => {}
            _ if is_atom(token) => {}
            _ => return None,
        }
        index += 1;
    }
}

/// The lowest precedence that can replace the expression `node` without parentheses.
pub fn get_required_precedence(node: Node<'_>) -> Precedence {
    let node = node.converted();
    let Some(parent) = node.parent() else { return Precedence::Operator };
    let next = node.tokens().map_or("", |tokens| tokens.last.next().text());
    match parent.kind() {
        _ if node.role() == Role::Callee || matches!(next, "." | "->" | "[" | "++" | "--") => {
            Precedence::Postfix
        }
        Kind::Unevaluated => Precedence::Postfix,
        Kind::Paren | Kind::Return => Precedence::Comma,
        // In a template argument, `>` would end the list.
        _ if node.role() == Role::Other && !parent.is_declaration() => Precedence::Cast,
        Kind::Cast if parent.binds_tightly() => Precedence::Operator,
        Kind::Subscript | Kind::Assign if node.index() == 1 => Precedence::Operator,
        Kind::Call | Kind::Launch | Kind::Construct | Kind::InitList | Kind::FieldInit => {
            Precedence::Operator
        }
        _ if parent.is(cudaxform_facts::NodeFlag::Expression) => Precedence::Cast,
        _ => Precedence::Operator,
    }
}

#[cfg(test)]
mod tests {
    use super::Precedence::*;
    use super::*;
    use cudaxform_facts::Program;

    #[test]
    fn precedence_depends_on_tokens_and_not_on_spacing() {
        let cases = [
            (
                Postfix,
                &["x", ".5f", "a::b<int, 2>(c + d)->e[f - 1]++", "int2{1, 2}", "(a + b)"][..],
            ),
            (Postfix, &["static_cast<const float *>(p)", "v<v<int>>::size", "\"a\" \"b\"", ""]),
            (Cast, &["(float)x", "(int)(a + b)"]),
            (Operator, &["a<<b", "a>>b", "a<b", "a<b>c", "a<b&&c>(d)", "-x", "++x", "(a)-b"]),
            (Operator, &["new T", "sizeof x", "a?b:c", "a.*b", "a and b", "1e3+x"]),
            (Comma, &["f(), g()", "a<b, c"]),
        ];
        let program = Program::default();
        for (expected, texts) in cases {
            for text in texts {
                let actual =
                    get_precedence(text.as_bytes(), Macros::new(&program, Default::default()));
                assert_eq!(actual, expected, "{text}");
            }
        }
    }
}
