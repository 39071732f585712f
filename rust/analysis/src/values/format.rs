//! The conversions in the format strings of `printf`, `scanf` and functions like them.

use crate::Unknown;
use crate::calls::get_standard_callee_name;
use cudaxform_facts::{Kind, Node, NodeFlag, Role, Tok};
use std::ops::Range;

#[derive(Clone)]
pub struct Conversion<'p> {
    pub token: Tok<'p>,
    /// The length modifier and the letter, in the token's text. None for the `*` of a width.
    pub range: Option<Range<usize>>,
}

/// For an argument that matches a `...` or a pack after a format, the index of that format.
pub fn find_format_index(argument: Node<'_>) -> Option<usize> {
    let call = argument
        .parent()
        .filter(|it| it.kind() == Kind::Call && argument.role() == Role::Argument)?;
    let callee = *call.callees().first()?;
    let names = callee.get_parameter_names();
    let variadic = names.iter().position(|name| *name == "...").or_else(|| {
        let pack =
            callee.entity().primary()?.parameters().iter().position(|it| it.is(NodeFlag::Pack))?;
        let format = call.arguments().nth(pack.checked_sub(1)?)?.ignore_parentheses_and_casts();
        (format.kind() == Kind::Literal && format.text()?.contains('%')).then_some(pack)
    });
    variadic.filter(|&first| argument.index() >= first).map(|first| first.saturating_sub(1))
}

pub fn is_scanf(call: Node<'_>) -> bool {
    matches!(get_standard_callee_name(call), Some("scanf" | "fscanf" | "sscanf"))
}

/// The conversion that reads `argument`, in the format at `format_index` of its call.
pub fn find_conversion(argument: Node<'_>, format_index: usize) -> Result<Conversion<'_>, Unknown> {
    let call = argument.parent().unwrap_or(argument);
    let format = call.arguments().nth(format_index).map(Node::ignore_parentheses_and_casts);
    let tokens = format.filter(|it| it.kind() == Kind::Literal).and_then(Node::tokens);
    let mut conversions = tokens.into_iter().flat_map(|all| all.iter()).flat_map(|token| {
        let parsed = parse_conversions(token.text(), is_scanf(call));
        parsed.into_iter().map(move |it| it.map(|range| Conversion { token, range }))
    });
    let earlier_count = argument.index().saturating_sub(format_index + 1);
    let is_aligned = conversions.by_ref().take(earlier_count).all(|it| it.is_some());
    conversions.next().flatten().filter(|_| is_aligned).ok_or_else(|| {
        let text = argument.text().unwrap_or_default();
        Unknown::new(
            argument,
            format!("`{text}` is a variadic argument, and no literal format gives its type"),
        )
    })
}

/// For each argument that `literal` reads, the range of a [`Conversion`]. An outer None is a
/// conversion that cannot be followed.
fn parse_conversions(literal: &str, is_scanf: bool) -> Vec<Option<Option<Range<usize>>>> {
    let (bytes, mut conversions, mut index) = (literal.as_bytes(), Vec::new(), 0);
    let skip = |from: usize, set: &[u8]| {
        from + bytes[from..].iter().take_while(|it| set.contains(it)).count()
    };
    while let Some(offset) =
        bytes.get(index..).and_then(|rest| rest.iter().position(|&it| it == b'%'))
    {
        let start = index + offset + 1;
        let modifier = skip(start, b"-+ #'0123456789.*");
        let letter = skip(modifier, b"hlLjztq");
        let star_count = bytes[start..modifier].iter().filter(|&&it| it == b'*').count();
        index = letter + 1;
        match bytes.get(letter) {
            Some(b'%' | b'm') => {}
            Some(_) if is_scanf && star_count > 0 => {}
            Some(byte)
                if (byte.is_ascii_alphabetic() || *byte == b'[')
                    && !literal.contains(char::REPLACEMENT_CHARACTER) =>
            {
                conversions.extend(std::iter::repeat_n(Some(None), star_count));
                conversions.push(Some(Some(modifier..index)));
            }
            _ => conversions.push(None),
        }
    }
    conversions
}

/// The length modifier of a type that is the same on every platform.
pub fn get_length_modifier(spelling: &str) -> Option<&'static str> {
    let words: Vec<_> =
        spelling.split(' ').filter(|it| !matches!(*it, "unsigned" | "signed" | "int")).collect();
    match words[..] {
        [] => Some(""),
        ["char"] => Some("hh"),
        ["short"] => Some("h"),
        ["long"] => Some("l"),
        ["long", "long"] => Some("ll"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_conversions(literal: &str, is_scanf: bool) -> Vec<&str> {
        let conversions = parse_conversions(literal, is_scanf).into_iter();
        conversions
            .map(|it| it.map_or("?", |range| range.map_or("*", |range| &literal[range])))
            .collect()
    }

    #[test]
    fn each_argument_has_one_conversion() {
        assert_eq!(
            list_conversions(r#""%-5d 100%% %*.*lf %llu\n""#, false),
            ["d", "*", "*", "lf", "llu"]
        );
        assert_eq!(list_conversions(r#""%*d %5u %[a-z]""#, true), ["u", "["]);
        assert_eq!(list_conversions(r#""%1$d %""#, false), ["?", "?"]);
    }
}
