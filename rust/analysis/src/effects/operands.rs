//! Whether an expression can be evaluated at another time, or a second time, with the same result.

use super::{SideEffects, may_alias_other_object};
use cudaxform_facts::{Kind, Node, NodeFlag, Role, Symbol, SymbolFlag, SymbolKind, TypeKind};

impl SideEffects {
    /// It has no side effect, and reads nothing that another thread or a kernel could write.
    pub fn is_repeatable(&self, expression: Node<'_>) -> bool {
        self.is_pure(expression) && !get_runtime_parts(expression).any(reads_memory)
    }

    /// It has the same value whenever it is evaluated, also before `main` starts.
    pub fn is_invariant(&self, expression: Node<'_>) -> bool {
        let is_invariant_variable = |name: Node<'_>| {
            let Some(symbol) = name.symbol() else { return true };
            let is_variable = matches!(symbol.kind(), SymbolKind::Variable | SymbolKind::Param);
            let is_address = name.accessed_part().ty().shape() == TypeKind::Array
                || name
                    .accessed_part()
                    .parent()
                    .is_some_and(|it| it.kind() == Kind::Unary && it.word() == "&");
            let initializer = name.get_initializer_if_unmodified().filter(|_| name.ty().is_const());
            !is_variable || is_address || initializer.is_some_and(|value| self.is_invariant(value))
        };
        let is_opaque = |node: Node<'_>| {
            node.is_folded() || matches!(node.kind(), Kind::Lambda | Kind::Unevaluated)
        };
        let mut parts = expression.walk(|node| !is_opaque(node)).filter(|&node| !is_opaque(node));
        self.is_pure(expression)
            && parts.all(|node| match node.kind() {
                Kind::Name => is_invariant_variable(node),
                Kind::Construct => node.symbol().is_none_or(uses_no_global),
                _ => !reads_memory(node),
            })
    }

    /// Whether the order in which the two are evaluated may matter.
    pub fn may_interfere<'p>(&self, first: Node<'p>, second: Node<'p>) -> bool {
        let may_change = |writer: Node<'p>, reader: Node<'p>| {
            let is_address_escaped = |name: Node<'p>| {
                let variable = name.variable().filter(|_| name.kind() == Kind::Name);
                variable.is_some_and(|variable| may_write_variable(writer, variable))
            };
            !self.is_pure(writer)
                && (!self.is_repeatable(reader)
                    || get_runtime_parts(reader).any(is_address_escaped))
        };
        may_change(first, second) || may_change(second, first)
    }

    /// A temporary in `expression` whose destructor must not run before the value has been used:
    /// it may free what the value points to.
    pub fn find_owning_temporary<'p>(&self, expression: Node<'p>) -> Option<Node<'p>> {
        // The temporary that is the value itself initialises the variable that holds the value.
        let is_value = |node: Node<'p>| {
            let mut around = node.ancestors().take_while(|&outer| expression.contains(outer));
            let is_same_type = |it: Node<'p>| it.ty().is_same_as(expression.converted_type());
            is_same_type(node)
                && around.all(|outer| outer.kind() != Kind::Call && is_same_type(outer))
        };
        let is_arithmetic = expression.ty().is_number();
        let mut parts =
            expression.walk(|node| !matches!(node.kind(), Kind::Function | Kind::Unevaluated));
        parts.find(|&node| {
            node.is(NodeFlag::DestroysTemporary)
                && !is_value(node)
                && !(is_arithmetic && self.is_pure(node))
        })
    }
}

/// Whether two lvalues may designate one object.
pub fn may_alias<'p>(first: Node<'p>, second: Node<'p>) -> bool {
    match is_private_variable(first) || is_private_variable(second) {
        true => first.symbol() == second.symbol(),
        false => first.ty().is_same_as(second.ty()),
    }
}

/// Whether `name` is a local variable that only its name reaches.
pub fn is_private_variable(name: Node<'_>) -> bool {
    let variable = name.symbol().filter(|it| name.kind() == Kind::Name && it.is(SymbolFlag::Local));
    let is_addressed = |it: Node<'_>| it.parent().is_some_and(|outer| outer.word() == "&");
    variable.is_some_and(|variable| {
        variable.declaration_near(name).is_some_and(|it| it.ty().shape() != TypeKind::Reference)
            && !may_alias_other_object(name)
            && !variable.mentions_in(name.root()).any(is_addressed)
    })
}

/// The nodes of `expression` that are evaluated and whose value is not known at compile time.
fn get_runtime_parts(expression: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let is_entered = |node: Node<'_>| {
        !matches!(node.kind(), Kind::Lambda | Kind::Unevaluated | Kind::Pack)
            && node.constant().is_none()
    };
    expression.walk(is_entered).filter(|node| node.constant().is_none())
}

/// Whether `code`, which has side effects, could write `variable`.
fn may_write_variable<'p>(code: Node<'p>, variable: Symbol<'p>) -> bool {
    let is_automatic = variable.is(SymbolFlag::Local) && !variable.is(SymbolFlag::StaticStorage);
    let names = variable.mentions_in(code.root()).filter(|node| node.kind() == Kind::Name);
    let mut writers = names.filter(|name| name.may_change_object());
    !is_automatic
        || writers.any(|name| {
            let is_assigned = name.accessed_part().parent().is_some_and(Node::is_write);
            code.contains(name) || !is_assigned || name.enclosing_body() != code.enclosing_body()
        })
}

fn uses_no_global(function: Symbol<'_>) -> bool {
    function
        .entity()
        .reach()
        .entities
        .iter()
        .all(|each| each.symbol().kind() == SymbolKind::Function)
}

/// Whether this one node reads something other than a variable that it names.
fn reads_memory(node: Node<'_>) -> bool {
    if matches!(node.kind(), Kind::Call | Kind::Operator) {
        let takes_values =
            node.children_as(Role::Argument).all(|argument| argument.ty().is_number());
        let is_closed =
            |function: Symbol<'_>| !function.is(SymbolFlag::Member) && uses_no_global(function);
        return !(takes_values && node.symbol().is_some_and(is_closed));
    }
    let is_part = node.parent().is_some_and(|outer| outer.kind() == Kind::Member);
    let is_read = match node.ty().shape() {
        TypeKind::Array | TypeKind::Other => false,
        TypeKind::Record => node.is(NodeFlag::LValue) && !is_part,
        _ => node.is(NodeFlag::Loaded),
    };
    let is_private = |variable: Node<'_>| {
        variable.ty().shape() != TypeKind::Reference && variable.memory_space().is_none()
    };
    let declared = || node.object()?.symbol()?.declaration_near(node);
    let is_built_in = || node.object()?.symbol().filter(|name| name.is(SymbolFlag::System));
    is_read
        && (!declared().is_some_and(is_private) || may_alias_other_object(node))
        && is_built_in().is_none()
}
