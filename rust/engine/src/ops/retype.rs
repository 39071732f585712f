//! Replacing a type or a whole parameter, on every declaration.

use super::{Declarator, OpContext, OpResult};
use crate::change::{Intent, Rank, RefusalReason};
use crate::text::Text;
use cudaxform_facts::Builtin;
use cudaxform_facts::{Forwarding, Kind, Node, Use, lex};

pub fn replace_type<'p>(work: &mut OpContext<'_, 'p>, node: Node<'p>, text: &Text<'p>) -> OpResult {
    for declaration in work.redeclarations(node)? {
        let at = declaration.position();
        let tokens = declaration.type_tokens().filter(|_| declaration.is_declaration());
        let tokens = tokens.ok_or_else(|| RefusalReason::by_hand(at, "no type is written here"))?;
        let follows = declaration.name_token().map_or("", |name| name.next().text());
        let is_open = tokens.iter().map(|token| token.nesting()).sum::<i32>() != 0;
        if is_open || follows == "[" {
            return Err(RefusalReason::by_hand(
                at,
                "this type is written on both sides of the name",
            ));
        }
        if !text.is_written_as(tokens) {
            work.check_shared_specifiers(declaration)?;
            check_new_type(work, declaration, &text.plain())?;
            let pointer = |end: &str| end.ends_with(['*', '&']);
            let glued = pointer(tokens.last.text())
                && !pointer(&text.outline())
                && declaration.name_token().is_some();
            let text = if glued { text.clone().then(" ") } else { text.clone() };
            work.add_intent(Intent::Replace {
                tokens,
                home: declaration.anchor(),
                text,
                rank: Rank::Slot,
            });
        }
    }
    Ok(())
}

/// Each declaration keeps its own default argument, unless `text` has one.
pub fn replace_parameter<'p>(
    work: &mut OpContext<'_, 'p>,
    parameter: Node<'p>,
    text: &Text<'p>,
) -> OpResult {
    let plain = text.plain();
    let declarator = Declarator::parse(&plain).ok();
    let declarations = work.redeclarations(parameter)?;
    let with_default =
        declarations.iter().find(|it| it.initializer().is_some()).or(declarations.first()).copied();
    for declaration in declarations {
        let Some(mut tokens) = declaration.declaration_tokens() else { continue };
        let new_text = match declarator.as_ref().filter(|it| !it.default.is_empty()) {
            Some(_) if Some(declaration) == with_default => text.clone(),
            Some(declarator) => declarator.parameter().into(),
            None => {
                let equals = tokens.iter().find(|token| token.text() == "=");
                tokens.last = equals.map_or(tokens.last, |equals| equals.previous());
                text.clone()
            }
        };
        if !new_text.is_written_as(tokens) {
            check_new_type(
                work,
                declaration,
                &declarator.as_ref().map_or(plain.clone(), Declarator::ty),
            )?;
            work.add_intent(Intent::Replace {
                tokens,
                home: declaration.anchor(),
                text: new_text,
                rank: Rank::Slot,
            });
        }
    }
    Ok(())
}

/// Refuses another type for a parameter or a result wherever no conversion would adapt a use to it.
fn check_new_type<'p>(
    work: &mut OpContext<'_, 'p>,
    declaration: Node<'p>,
    new_type: &str,
) -> OpResult {
    let get_unqualified = |ty: &str| -> Vec<Vec<u8>> {
        let words = lex::words(ty.as_bytes()).into_iter();
        let words = words.filter(|word| {
            !matches!(*word, b"const" | b"volatile") && !word.starts_with(b"__restrict")
        });
        words.map(<[u8]>::to_vec).collect()
    };
    let old_type = declaration.type_tokens().map(|tokens| tokens.text()).unwrap_or_default();
    if get_unqualified(&old_type) == get_unqualified(new_type) {
        return Ok(());
    }
    if let Some(address) = find_untyped_address(declaration) {
        let name = declaration.word();
        let reason = format!(
            "the address of `{name}` is stored as a `void *`, whose user expects the old type"
        );
        return Err(RefusalReason::by_hand(address.position(), reason));
    }
    let owner = declaration.owner().or(Some(declaration).filter(|it| it.kind() == Kind::Function));
    let Some(function) = owner.and_then(Node::entity) else { return Ok(()) };
    work.check_linkage(function)?;
    work.check_blind_launches(function)?;
    work.check_indexed_nodes(function)?;
    let uses = function
        .get_signature_group()
        .map(|signature_group| signature_group.uses())
        .unwrap_or_default();
    let name = function.symbol().name();
    let obstacle = uses.into_iter().find_map(|each| match each {
        Use::Array { array, .. } => {
            Some((array, format!("this array points to arguments of the old types of `{name}`")))
        }
        Use::Call { node, forwarded: Some(Forwarding { exact: true, .. }) } => {
            Some((node, format!("this passes its arguments to `{name}` without a conversion")))
        }
        Use::Escape { node, why } => Some((node, format!("`{name}` {why}"))),
        Use::Call { .. } => None,
    });
    obstacle.map_or(Ok(()), |(node, reason)| Err(RefusalReason::by_hand(node.position(), reason)))
}

/// Where the address of a variable goes into an array of arguments, or into another `void *`.
fn find_untyped_address(declaration: Node<'_>) -> Option<Node<'_>> {
    let variable = declaration.symbol().filter(|_| declaration.kind() != Kind::Function)?;
    let mut addresses = variable
        .references()
        .filter_map(Node::parent)
        .filter(|it| it.kind() == Kind::Unary && it.word() == "&");
    addresses.find(|&address| {
        let casts =
            address.ancestors().take_while(|it| matches!(it.kind(), Kind::Cast | Kind::Paren));
        let value = casts.last().unwrap_or(address);
        value.converted_type().element().is(Builtin::Void)
            && value.parent().is_some_and(|it| matches!(it.kind(), Kind::InitList | Kind::Assign))
    })
}
