//! Whether every definition of a macro uses an argument as a statement.

use super::{Macros, get_token, tokenize};
use cudaxform_facts::{Program, SpellingRange};

/// False if `writing` is a whole argument of a macro that some build uses in an expression.
pub fn accepts_statement(program: &Program, writing: &SpellingRange) -> bool {
    let (source, macros) = (program.source(writing.file), Macros::new(program, writing.file));
    let start = source.lexed().index_at(writing.range.start);
    let call = writing.context.in_argument().then(|| find_call(|at| source.word(at), start));
    call.flatten().is_none_or(|(name, index)| {
        // With one definition of each macro, the parse has shown that it is a statement.
        let mut definitions = program.find_macros_transitively([name], writing.file).into_iter();
        let has_alternatives = definitions.any(|it| {
            program.find_visible_macros(it.source.macro_name(it.directive), writing.file).len() > 1
        });
        !has_alternatives || uses_as_statement(name, index, macros)
    })
}

/// If an argument starts at the token `start`: the name before its list, and its index.
fn find_call<'t>(get_token: impl Fn(usize) -> &'t [u8], start: usize) -> Option<(&'t [u8], usize)> {
    let (mut depth, mut index) = (0, 0);
    let starts_argument = matches!(get_token(start.checked_sub(1)?), b"(" | b",");
    for at in (0..start).rev().take_while(|_| starts_argument) {
        match get_token(at) {
            b"(" if depth == 0 => return Some((get_token(at.wrapping_sub(1)), index)),
            b"(" => depth -= 1,
            b")" => depth += 1,
            b"," if depth == 0 => index += 1,
            _ => {}
        }
    }
    None
}

fn uses_as_statement(name: &[u8], argument_index: usize, macros: Macros<'_>) -> bool {
    let definitions = macros.find_definitions(name);
    !definitions.is_empty()
        && definitions.into_iter().all(|(definition, inner)| {
            let (parameters, body) =
                (definition.get_parameters(), tokenize(definition.get_body_text()));
            let parameter = parameters.get(argument_index).or(parameters.last());
            (0..body.len()).filter(|&at| Some(&body[at]) == parameter).all(|at| {
                match (get_token(&body, at.wrapping_sub(1)), get_token(&body, at + 1)) {
                    (b"#", _) => true,
                    (b")", _) if get_token(&body, at.wrapping_sub(2)) == b"void" => false,
                    (b"" | b"{" | b"}" | b";" | b")" | b"else" | b"do", b"" | b";" | b"}") => true,
                    (_, b")" | b",") => find_call(|at| get_token(&body, at), at)
                        .is_some_and(|(name, index)| uses_as_statement(name, index, inner)),
                    _ => false,
                }
            })
        })
}
