//! Where an argument is in a call, and how one is written there.

use crate::change::RefusalReason;
use crate::ops::Declarator;
use crate::text::Text;
use cudaxform_facts::{
    Kind, Launch, List, Node, NodeFlag, Role, SignatureGroup, SymbolFlag, SymbolKind, Use, lex,
};

/// Whether every function of a signature group has `count` parameters. Behind a `void *` or a template's
/// parameter they can differ, and a pack gives each instance its own number.
pub fn is_uniform(signature_group: &SignatureGroup<'_>, count: usize) -> bool {
    signature_group.functions.iter().all(|function| function.arity() == Some(count))
}

/// How many parameters the function has that this use reaches, as far as the use shows.
pub fn count_at(each: Use<'_>) -> Option<usize> {
    match each {
        Use::Call { node, forwarded: Some(forwarding) } => {
            node.arguments().count().checked_add_signed(-forwarding.offset)
        }
        Use::Call { node, .. } if node.kind() == Kind::Broken => Some(node.list()?.items.len()),
        Use::Call { node, .. } => {
            let declared = node.callees().first().and_then(|callee| callee.entity().arity());
            Some(declared.unwrap_or_else(|| node.arguments().count()))
        }
        Use::Array { launch, array } => {
            let declared = launch.kernel().and_then(|kernel| kernel.entity().arity());
            declared.or_else(|| Launch::length_of(array))
        }
        Use::Escape { .. } => None,
    }
}

/// Where argument `requested` of `count` is in a written list, which may have a pack or omit some.
pub fn place_in(
    call: Node<'_>,
    list: &List<'_>,
    requested: usize,
    count: usize,
    adding: bool,
) -> Result<usize, RefusalReason> {
    let Some(pack) = list.pack else { return Ok(requested) };
    let is_before_pack =
        if adding { requested <= pack && requested < count } else { requested < pack };
    if is_before_pack {
        return Ok(requested);
    }
    let given = if call.is(NodeFlag::InTemplateDefinition) {
        let callees = call.callees();
        let has_defaults = callees
            .iter()
            .any(|callee| callee.entity().default_argument(count.saturating_sub(1)).is_some());
        (!has_defaults).then_some(count)
    } else {
        Some(call.arguments().filter(|argument| argument.kind() != Kind::DefaultArgument).count())
    };
    let place = given.and_then(|given| (requested + list.items.len()).checked_sub(given));
    place.filter(|&place| place > pack).ok_or_else(|| {
        let at = list.items[pack].first.position();
        RefusalReason::by_hand(at, "the argument's place is inside this pack")
    })
}

/// The default of argument `index`, as the call would have to write it.
pub fn spell_default(call: Node<'_>, index: usize) -> Result<Text<'_>, RefusalReason> {
    let declared = call.visible_default(index);
    // `__LINE__` and its kin would have another value in the call.
    let is_portable = |default: &Node<'_>| {
        default.tokens().is_none_or(|all| all.iter().all(|it| it.spelling().is_some()))
    };
    let text =
        declared.filter(is_portable).and_then(|default| Text::default_argument(default, call));
    let supplied = || call.arguments().nth(index)?.spell_value().map(Text::from);
    // A default takes no part in deduction, but a written argument does.
    let is_generic = declared
        .and_then(|default| default.ancestors().find(|outer| outer.kind() == Kind::Param))
        .is_some_and(|parameter| parameter.ty().is_dependent());
    let deduces = call
        .child(cudaxform_facts::Role::Callee)
        .is_some_and(|name| name.anchor().next().text() != "<");
    let text = if is_generic && deduces { supplied().or(text) } else { text.or_else(supplied) };
    text.ok_or_else(|| {
        RefusalReason::new(
            call.position(),
            "this relies on a default argument that cannot be spelled out here",
            "pass that argument explicitly",
        )
    })
}

/// A pack keeps an argument's own type, so `0` stops being a pointer and braces have none.
pub fn forwardable<'p>(value: Text<'p>, declarator: &Declarator, exact: bool) -> Text<'p> {
    let (outline, ty) = (value.outline(), declarator.ty());
    if outline.starts_with('{') {
        return Text::from(ty).then(value);
    }
    let is_exact = ty == "int" && outline.parse::<i32>().is_ok();
    if !is_exact && (exact || matches!(&*outline, "0" | "NULL")) {
        Text::from(format!("static_cast<{ty}>(")).then(value).then(")")
    } else {
        value
    }
}

/// Whether `call` gets `value` from the default of the new parameter, if it passes nothing.
pub fn is_default_argument(call: Node<'_>, declarator: &Declarator, value: &Text<'_>) -> bool {
    let (program, text) = (call.program, value.plain());
    let words = lex::words(text.as_bytes());
    // A default is evaluated in the scope of the declaration.
    let depends_on_scope = |word: &&[u8]| {
        let mut symbols = program.symbols_named(str::from_utf8(word).unwrap_or_default());
        word.starts_with(b"__")
            || program.find_macro_definitions(word).next().is_some()
            || symbols.any(|it| it.is(SymbolFlag::Local) || !it.scope().is_empty())
    };
    let callee =
        call.child(Role::Callee).filter(|it| matches!(it.kind(), Kind::Name | Kind::Member));
    // A declaration at block scope has no default of its own.
    let is_direct = callee.and_then(Node::symbol).is_some_and(|function| {
        function.kind() == SymbolKind::Function
            && function
                .entity()
                .declarations()
                .all(|it| it.enclosing_function().is_none_or(|outer| outer == it))
    });
    is_direct
        && lex::words(declarator.default.trim_start_matches('=').as_bytes()) == words
        && !words.iter().any(depends_on_scope)
}
