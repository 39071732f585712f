//! Checks that a variable in a copied statement is destroyed when it was.

use super::jumps::find_statement_copies;
use crate::change::RefusalReason;
use crate::pattern::Match;
use crate::text::Text;
use cudaxform_facts::lex::words;
use cudaxform_facts::{Kind, Node, NodeFlag};

/// Whether `text` takes a declaration out of its block, and so needs braces. Fails if it puts
/// one in a block that ends before code which could depend on the variable's lifetime.
pub fn widens_scope<'p>(
    matched: Node<'p>,
    found: &Match<'p>,
    text: &Text<'p>,
) -> Result<bool, RefusalReason> {
    let has_later_code = found.last_statement.unwrap_or(matched).next_sibling().is_some();
    let mut is_widened = false;
    for (_, statement) in
        found.get_captured_nodes().filter(|(_, it)| it.kind() == Kind::DeclStatement)
    {
        let was_nested = statement.parent().is_some_and(|block| block.id >= matched.id);
        for index in find_statement_copies(statement, text) {
            let prefix = Text(text.0[..index].to_vec()).outline();
            let count =
                |brace: &[u8]| words(prefix.as_bytes()).iter().filter(|it| **it == brace).count();
            let is_nested = count(b"{") > count(b"}");
            is_widened |= was_nested && !is_nested;
            let variable = statement.children().find(|&variable| has_observable_lifetime(variable));
            if let Some(variable) = variable.filter(|_| is_nested && !was_nested && has_later_code)
            {
                let reason =
                    format!("after the fix, `{}` would be destroyed earlier", variable.word());
                return Err(RefusalReason::by_hand(variable.position(), reason));
            }
        }
    }
    Ok(is_widened)
}

fn has_observable_lifetime(variable: Node<'_>) -> bool {
    let is_destructor =
        |member: &Node<'_>| member.symbol().is_some_and(|it| it.name().starts_with('~'));
    let mut names = variable.symbol().into_iter().flat_map(|it| it.mentions_in(variable.root()));
    variable.children().any(|it| it.is(NodeFlag::CallsConstructor))
        || variable.members_of_class().iter().any(is_destructor)
        || names.any(|name| {
            name.kind() == Kind::Name
                && name.may_change_object()
                && !name.accessed_part().parent().is_some_and(Node::is_write)
        })
}
