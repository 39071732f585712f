//! Checks that a `break`, a `continue` or a `return` in a copied statement keeps its target, and
//! `__func__` its function.

use super::OpResult;
use crate::change::RefusalReason;
use crate::pattern::Match;
use crate::text::{Piece, Text};
use cudaxform_facts::lex::words;
use cudaxform_facts::{Kind, Node, Role};

pub fn check_jump_targets<'p>(matched: Node<'p>, found: &Match<'p>, text: &Text<'p>) -> OpResult {
    for (index, piece) in text.0.iter().enumerate() {
        let tokens = match piece {
            Piece::Code { node, .. } => node.tokens(),
            Piece::Copy(tokens) => Some(*tokens),
            _ => None,
        };
        let mut tokens = tokens.into_iter().flat_map(|all| all.iter());
        if let Some(name) = tokens.find(|it| matches!(it.text(), "__func__" | "__FUNCTION__"))
            && has_open_lambda(&Text(text.0[..index].to_vec()).plain())
        {
            let reason = format!("after the fix, `{}` would name a lambda", name.text());
            return Err(RefusalReason::by_hand(name.position(), reason));
        }
    }
    let statements = found.get_captured_nodes().filter(|(_, node)| node.role() == Role::Body);
    for (_, statement) in statements {
        let mut own = statement.walk(|node| node.kind() != Kind::Function);
        let is_in_lambda = |index: usize| has_open_lambda(&Text(text.0[..index].to_vec()).plain());
        if let Some(exit) = own.find(|node| node.kind() == Kind::Return)
            && find_statement_copies(statement, text).any(is_in_lambda)
        {
            let reason = "after the fix, this `return` would leave a lambda only";
            return Err(RefusalReason::by_hand(exit.position(), reason));
        }
        let inner = statement.walk(|node| !matches!(node.kind(), Kind::Loop | Kind::Function));
        for jump in inner.filter(|node| node.kind() == Kind::Jump) {
            let keyword = get_keyword(jump);
            let is_target = |construct: &&str| keyword == "break" || *construct != "switch";
            let constructs = jump.ancestors().take_while(|outer| outer.id >= matched.id);
            let constructs = constructs.filter(|it| matches!(it.kind(), Kind::Loop | Kind::Switch));
            let targets: Vec<_> = constructs.filter(|&it| is_target(&get_keyword(it))).collect();
            if !matches!(keyword, "break" | "continue")
                || targets.first().is_some_and(|&target| statement.contains(target))
            {
                continue;
            }
            let keeps_target = |index: usize| {
                let before = Text(text.0[..index].to_vec()).plain();
                if is_in_looping_macro(&before, matched) {
                    return false;
                }
                let mut open = find_open_constructs(&before);
                open.retain(is_target);
                // Of nested loops, a fix may have exchanged the inner and the outer one.
                match (&targets[..], &open[..]) {
                    ([], []) => true,
                    ([old], [new]) => keyword == "break" || get_keyword(*old) == *new,
                    _ => false,
                }
            };
            if !find_statement_copies(statement, text).all(keeps_target) {
                let reason = format!("after the fix, this `{keyword}` may have another target");
                return Err(RefusalReason::by_hand(jump.position(), reason));
            }
        }
    }
    Ok(())
}

/// Whether `code` ends in an argument of a macro that has a loop or a `switch`.
fn is_in_looping_macro(code: &str, user: Node<'_>) -> bool {
    let (words, mut callees) = (words(code.as_bytes()), Vec::new());
    for [previous, word] in words.array_windows() {
        match *word {
            b"(" => callees.push(*previous),
            b")" => drop(callees.pop()),
            _ => {}
        }
    }
    has_macro_with_keyword(callees, &[b"for", b"while", b"switch"], user)
}

/// Whether `text` uses a macro with a `break` or a `continue`, which a `do` loop would capture.
pub(super) fn has_jumping_macro(user: Node<'_>, text: &Text<'_>) -> bool {
    has_macro_with_keyword(words(text.outline().as_bytes()), &[b"break", b"continue"], user)
}

/// Whether one of `names` is a macro that `user` sees, with one of `keywords` in its body.
fn has_macro_with_keyword(names: Vec<&[u8]>, keywords: &[&[u8]], user: Node<'_>) -> bool {
    let file = user.position().file;
    let mut definitions =
        names.into_iter().flat_map(|name| user.program.find_visible_macros(name, file));
    definitions.any(|it| words(it.get_body_text()).iter().any(|word| keywords.contains(word)))
}

fn get_keyword(statement: Node<'_>) -> &str {
    statement.tokens().map_or("", |tokens| tokens.first.text())
}

/// The keywords of the loops and switches whose bodies are open at the end of `code`.
fn find_open_constructs(code: &str) -> Vec<&'static str> {
    let words = words(code.as_bytes());
    let (mut open, mut block_starts, mut parenthesis_depth) = (Vec::new(), Vec::new(), 0);
    for (index, &word) in words.iter().enumerate() {
        parenthesis_depth += i32::from(word == b"(") - i32::from(word == b")");
        match word {
            _ if parenthesis_depth > 0 => {}
            b"{" => block_starts.push(open.len()),
            b";" | b"}" => {
                block_starts.truncate(block_starts.len().saturating_sub(usize::from(word == b"}")));
                if words.get(index + 1).is_none_or(|next| *next != b"else") {
                    open.truncate(block_starts.last().copied().unwrap_or(0));
                }
            }
            _ => open.extend(
                ["for", "while", "do", "switch"].into_iter().find(|it| it.as_bytes() == word),
            ),
        }
    }
    open
}

/// Whether the body of a lambda is open at the end of `code`.
fn has_open_lambda(code: &str) -> bool {
    let (mut blocks, mut has_introducer, mut previous) = (Vec::new(), false, &b"("[..]);
    for word in words(code.as_bytes()) {
        match word {
            b"[" => {
                has_introducer |= matches!(previous, b"(" | b"," | b"=" | b"{" | b";" | b"return")
            }
            b"{" => blocks.push(std::mem::take(&mut has_introducer)),
            b"}" => drop(blocks.pop()),
            b";" => has_introducer = false,
            _ => {}
        }
        previous = word;
    }
    blocks.contains(&true)
}

/// The indices of the pieces of `text` that copy `statement`.
pub(super) fn find_statement_copies<'p>(
    statement: Node<'p>,
    text: &Text<'p>,
) -> impl Iterator<Item = usize> {
    let is_copy = move |piece: &Piece<'p>| matches!((piece, statement.tokens()), (Piece::Copy(all), Some(own)) if all.contains(own));
    text.0.iter().enumerate().filter(move |(_, piece)| is_copy(piece)).map(|(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::find_open_constructs;

    #[test]
    fn only_unfinished_constructs_are_open() {
        assert_eq!(find_open_constructs("for (;;) { a; switch (b) {"), ["for", "switch"]);
        assert_eq!(
            find_open_constructs("do { a; } while (b); while (c) if (d) e; else"),
            ["while"]
        );
        assert!(find_open_constructs("{ for (;;) { a; }").is_empty());
    }
}
