//! Turns the metavariables in a `fix`, or in another template of a pattern's rule, into Jinja.

use super::term::{MetavariableKind, Pattern, PatternError, WILDCARD};
use cudaxform_facts::lex::is_word_byte;

/// A noncharacter that stands for an empty list of arguments, which takes one comma with it.
pub const EMPTY_LIST: char = '\u{FDD2}';

/// The length of the Jinja tag that `text` starts with.
fn get_tag_length(text: &str) -> Option<usize> {
    let tags = [("{{", "}}"), ("{%", "%}"), ("{#", "#}")];
    let (_, close) = tags.into_iter().find(|(open, _)| text.starts_with(open))?;
    Some(text[2..].find(close).map_or(text.len(), |index| index + 4))
}

/// A Jinja expression with each `$x` outside its string literals as `x`.
pub fn expand_condition(source: &str) -> String {
    let mut quote = None;
    let mut expanded = source.to_owned();
    expanded.retain(|character| {
        if matches!(character, '"' | '\'') && quote.is_none_or(|open| open == character) {
            quote = quote.xor(Some(character));
        }
        quote.is_some() || character != '$'
    });
    expanded
}

/// `source` with each `$x` as `{{ x }}`. `is_code`: it is C++, and not a message.
pub fn expand_template(
    source: &str,
    pattern: &Pattern,
    is_code: bool,
) -> Result<String, PatternError> {
    let (mut expanded, mut rest) = (String::new(), source);
    while let Some(character) = rest.chars().next() {
        let length = if let Some(length) = get_tag_length(rest) {
            expanded += &expand_condition(&rest[..length]);
            length
        } else if rest.starts_with("$$") && !rest.starts_with("$$$") {
            expanded.push('$');
            2
        } else if character == '$' {
            let sigil_length = if rest.starts_with("$$$") { 3 } else { 1 };
            let name =
                rest[sigil_length..].bytes().take_while(|&byte| byte != b'$' && is_word_byte(byte));
            let (start, length) = (source.len() - rest.len(), sigil_length + name.count());
            let name = &rest[sigil_length..length];
            let kind = get_kind(pattern, name, sigil_length == 3).map_err(|(message, help)| {
                PatternError { message, help: Some(help), span: start..start + length }
            })?;
            let before = source[..start].trim_end();
            // A brace directly before a tag would be read as part of it.
            if expanded.ends_with('{') {
                expanded.replace_range(expanded.len() - 1.., "{{ '{' }}");
            }
            expanded += &match kind {
                MetavariableKind::ExpressionList if is_code => {
                    format!("{{{{ {name} if {name} | length > 0 else '{EMPTY_LIST}' }}}}")
                }
                MetavariableKind::StatementList
                    if is_code && [")", "else", "do"].iter().any(|end| before.ends_with(end)) =>
                {
                    format!("{{ {{{{ {name} }}}} }}")
                }
                MetavariableKind::ExpressionList | MetavariableKind::StatementList if !is_code => {
                    format!("{{{{ {name} | join(', ') }}}}")
                }
                _ => format!("{{{{ {name} }}}}"),
            };
            let is_terminated =
                kind == MetavariableKind::StatementList && rest[length..].starts_with(';');
            length + usize::from(is_code && is_terminated)
        } else {
            expanded.push(character);
            character.len_utf8()
        };
        rest = &rest[length..];
    }
    Ok(expanded)
}

fn get_kind(
    pattern: &Pattern,
    name: &str,
    is_list: bool,
) -> Result<MetavariableKind, (String, &'static str)> {
    match pattern.metavariables.get(name) {
        _ if name == WILDCARD => {
            Err(("`$_` binds nothing".to_owned(), "give it a name in the pattern"))
        }
        None => Err((
            format!("the pattern has no metavariable `${name}`"),
            "write a dollar sign as `$$`",
        )),
        Some(&kind) if (kind >= MetavariableKind::ExpressionList) != is_list => {
            let sigil = if is_list { "$" } else { "$$$" };
            Err((format!("the pattern spells this `{sigil}{name}`"), "spell it the same way here"))
        }
        Some(&kind) => Ok(kind),
    }
}
