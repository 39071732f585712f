//! Keeps the template arguments and the qualifier that a matched name has and its pattern omits.

use crate::change::RefusalReason;
use crate::pattern::Match;
use crate::text::{Piece, Text};
use cudaxform_facts::{Kind, Node, Tokens, lex};
use indexmap::IndexSet;

/// `text` with each such name as the code spells it. Fails if `text` has no position for one.
pub fn restore_names<'p>(found: &Match<'p>, mut text: Text<'p>) -> Result<Text<'p>, RefusalReason> {
    let is_copied = |name: &&Node<'p>| text.spliced().any(|node| node.contains(**name));
    let names: IndexSet<_> = found.abbreviated_names.iter().filter(|it| !is_copied(it)).collect();
    for &&name in &names {
        let Some(tokens) = get_full_name(name) else { continue };
        let count = text.0.len();
        text = Text(
            text.0
                .into_iter()
                .flat_map(|piece| split_at_name(piece, name.word(), tokens))
                .collect(),
        );
        let has_namesake = names.iter().any(|other| **other != name && other.word() == name.word());
        if text.0.len() == count || has_namesake {
            let reason = format!(
                "the fix would drop the template arguments or the qualifier of `{}`",
                tokens.text()
            );
            let remedy = "write the template arguments in the pattern and the fix, as in `f<$T>`, or change this by hand";
            return Err(RefusalReason::new(name.position(), reason, remedy));
        }
    }
    Ok(text)
}

/// For a member, all that follows its object. For another name, the word and its template arguments.
fn get_full_name(name: Node<'_>) -> Option<Tokens<'_>> {
    let (all, word) = (name.tokens()?, name.name_token()?);
    let object = name.operand(0).and_then(Node::tokens);
    let first = match object.filter(|it| matches!(it.last.next().text(), "." | "->")) {
        Some(object) => object.last.step(2),
        None if name.kind() == Kind::Member => all.first,
        None => word,
    };
    Some(first.through(all.last))
}

/// Puts `tokens` in place of each `word` in a literal that gives it no template arguments.
fn split_at_name<'p>(piece: Piece<'p>, word: &str, tokens: Tokens<'p>) -> Vec<Piece<'p>> {
    let Piece::Literal(literal) = &piece else { return vec![piece] };
    let (mut pieces, mut done) = (Vec::new(), 0);
    for range in lex::lex(literal.as_bytes()).lexemes.iter().map(|lexeme| lexeme.range()) {
        let rest = literal[range.end..].trim_start();
        if literal[range.clone()] == *word && (!rest.starts_with('<') || rest.starts_with("<<<")) {
            pieces.extend([
                Piece::Literal(literal[done..range.start].to_owned()),
                Piece::Copy(tokens),
            ]);
            done = range.end;
        }
    }
    pieces.push(Piece::Literal(literal[done..].to_owned()));
    pieces
}
