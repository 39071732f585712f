//! A new parameter whose type names a parameter of the function's template.

use crate::change::RefusalReason;
use crate::ops::Declarator;
use cudaxform_facts::{List, Node, SymbolKind, Tok};

pub fn template_parameters(function: Node<'_>) -> Vec<&str> {
    let declared = function.children().filter(|child| child.is_declaration());
    let is_generic =
        |child: &Node<'_>| child.symbol().is_some_and(|s| s.kind() == SymbolKind::TemplateParam);
    declared.filter(is_generic).map(Node::word).collect()
}

/// The parameter as it is written in the declaration that has `name`: with that declaration's
/// `own` names for the template's parameters, or else with the arguments that follow the name.
pub fn adapted(
    declarator: &Declarator,
    primary: Node<'_>,
    name: Tok<'_>,
    own: &[&str],
) -> Result<Declarator, RefusalReason> {
    let generic = template_parameters(primary);
    let written: Vec<String> = match own.len() == generic.len() {
        true => own.iter().map(|&name| name.to_owned()).collect(),
        false => template_arguments(name),
    };
    let mut substitutions = Vec::new();
    for (index, &parameter) in
        generic.iter().enumerate().filter(|(_, each)| declarator.mentions(each))
    {
        // `const T` is not `const float *` where `T` is `float *`.
        let is_simple = |text: &&String| {
            let is_compound = text.contains(['(', '['])
                || (text.contains(['*', '&']) && declarator.mentions("const"));
            !text.is_empty() && !is_compound
        };
        let Some(text) = written.get(index).filter(is_simple) else {
            let reason = format!(
                "the new parameter's type needs `{parameter}`, which is not written out here"
            );
            return Err(RefusalReason::new(
                name.position(),
                reason,
                "write the template's arguments",
            ));
        };
        substitutions.push((parameter, text.as_str()));
    }
    Ok(declarator.substituted(&substitutions))
}

fn template_arguments(name: Tok<'_>) -> Vec<String> {
    let mut angles = 0;
    let mut tokens = std::iter::successors(Some(name.next()), |token| Some(token.next()));
    let close = tokens.find(|token| {
        angles += token.angles();
        angles <= 0 || !token.exists()
    });
    let list =
        close.filter(|close| close.text() == ">").map(|close| List::of_types(name.next(), close));
    list.into_iter().flat_map(|list| list.items).map(|item| item.text()).collect()
}
