//! The fields that code can name, and the lambdas that outlive the scope which they capture.

use cudaxform_facts::{Kind, Node, NodeFlag, Role, Symbol, SymbolFlag, Tok};
use indexmap::{IndexMap, IndexSet};

/// Returns the fields, inherited ones too, of the object whose ordinary method contains `user`.
pub fn find_visible_fields(user: Node<'_>) -> Vec<Node<'_>> {
    let method = user.enclosing_function().and_then(Node::entity);
    let method = method.filter(|it| it.any(SymbolFlag::Member) && !it.any(SymbolFlag::Special));
    let is_static =
        |declaration: &Node<'_>| declaration.attributes().iter().any(|it| it.text == "static");
    let class = method.and_then(|method| {
        method.declarations().find(|it| it.parent().is_some() && !is_static(it))?.parent()
    });
    let (mut classes, mut members, mut next) =
        (IndexSet::<_>::from_iter(class), IndexMap::new(), 0);
    while let Some(&class) = classes.get_index(next) {
        next += 1;
        for member in class.children() {
            if member.kind() == Kind::TypeName {
                let base = member.entity().filter(|_| is_searched_base(member, class));
                let definitions = base.into_iter().flat_map(|it| it.declarations());
                classes.extend(definitions.filter(|it| it.children().next().is_some()).take(1));
            } else {
                // A member hides those of its name in the bases.
                members.entry(member.word()).or_insert(member);
            }
        }
    }
    let is_accessible = |field: &Node<'_>| field.parent() == class || !is_private(*field);
    members.into_values().filter(|it| it.kind() == Kind::Field).filter(is_accessible).collect()
}

/// Whether `name` is a base of `class` in which an unqualified name is looked up. It may also be
/// a friend, a template argument or a dependent base.
fn is_searched_base<'p>(name: Node<'p>, class: Node<'p>) -> bool {
    let head = || class.anchor().through(name.anchor()).iter();
    let is_generic = class.is(NodeFlag::Instance) || class.is(NodeFlag::InTemplateDefinition);
    head().all(|token| token.text() != "{")
        && head().map(Tok::angles).sum::<i32>() == 0
        && !(is_generic && name.anchor().next().text() == "<")
}

fn is_private(field: Node<'_>) -> bool {
    let Some(class) = field.parent().and_then(Node::tokens) else { return true };
    let (mut depth, mut is_private) = (0, false);
    for token in class.first.through(field.anchor()).iter() {
        depth += token.nesting();
        match (depth, token.text()) {
            (0, "class") | (1, "private") => is_private = true,
            (0, "struct") | (1, "public" | "protected") => is_private = false,
            _ => {}
        }
    }
    is_private
}

/// Whether `lambda` initializes a `static` variable, and so keeps the captures of the first call.
pub fn is_created_once(lambda: Node<'_>) -> bool {
    let variables = lambda.ancestors().filter(|it| it.kind() == Kind::Variable);
    variables
        .filter_map(Node::symbol)
        .any(|it| it.is(SymbolFlag::Local) && it.is(SymbolFlag::StaticStorage))
}

/// Whether a lambda is returned, or stored in an object such as a queue, a thread or a `std::function`.
pub fn may_be_deferred(lambda: Node<'_>) -> bool {
    let is_run_by = |user: Node<'_>| match user.parent() {
        Some(call) if call.kind() == Kind::Call => {
            let is_algorithm = |it: &Symbol<'_>| {
                !it.is(SymbolFlag::Member)
                    && !["std::async", "std::move", "std::bind"].contains(&it.qualified_name())
            };
            user.role() == Role::Callee || call.callees().first().is_some_and(is_algorithm)
        }
        _ => false,
    };
    let value =
        lambda.ancestors().take_while(|it| it.kind() == Kind::Paren).last().unwrap_or(lambda);
    let variable = value.parent().filter(|it| it.kind() == Kind::Variable).and_then(Node::entity);
    match variable.filter(|&it| it.any(SymbolFlag::Local) && !it.any(SymbolFlag::StaticStorage)) {
        Some(variable) => !variable.symbol().references().all(is_run_by),
        None => !is_run_by(value),
    }
}
