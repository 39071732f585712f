//! The other names under which an address can be read, where no type leads to them.

use super::library::{carries, is_container};
use crate::bridge::*;
use crate::{Entity, EntityId, Node, Program, Symbol};
use rustc_hash::FxHashMap;

fn is_erased(declaration: Node<'_>) -> bool {
    let ty = declaration.ty();
    carries(ty) && !ty.holds_function() && !ty.is_dependent()
}

/// By field: the other fields of its union, and the structured bindings that name it.
pub(super) fn field_aliases(program: &Program) -> FxHashMap<EntityId, Vec<EntityId>> {
    let mut pairs = Vec::new();
    for binding in program.nodes_of(Kind::Variable).filter(|&binding| is_binding(binding)) {
        pairs.extend(is_erased(binding).then(|| bound_field(binding)).flatten().zip(Some(binding)));
    }
    for field in program.nodes_of(Kind::Field).filter(|&field| is_erased(field)) {
        let is_union =
            |class: &Node<'_>| class.first_specifier().is_some_and(|it| it.text() == "union");
        let members = field.parent().filter(is_union).into_iter().flat_map(Node::children);
        for other in members.filter(|other| other.kind() == Kind::Field && carries(other.ty())) {
            pairs.extend([(field, other), (other, field)]);
        }
    }
    let mut aliases = FxHashMap::<EntityId, Vec<EntityId>>::default();
    for (field, alias) in pairs.into_iter().filter_map(|(a, b)| a.entity().zip(b.entity())) {
        aliases.entry(field.id).or_default().push(alias.id);
    }
    aliases
}

fn is_binding(variable: Node<'_>) -> bool {
    variable.parent().is_some_and(|whole| whole.kind() == Kind::Variable)
}

/// The field of one of the project's classes that a structured binding names.
pub(crate) fn bound_field(binding: Node<'_>) -> Option<Node<'_>> {
    let whole = binding.parent()?;
    let index = whole
        .children()
        .filter(|child| child.kind() == Kind::Variable)
        .position(|child| child == binding)?;
    let name = whole.ty().without_reference().get_class_name()?;
    let classes =
        binding.program.symbols_named(name).flat_map(|class| class.entity().declarations());
    let fields = |class: Node<'_>| {
        class
            .children()
            .filter(|member| member.kind() == Kind::Field)
            .map(|field| field.id)
            .nth(index)
    };
    classes.filter_map(fields).map(|id| binding.program.node(id)).next()
}

/// Whether a function may be called where no name says so: through a pointer, or by a library.
pub(super) fn has_unseen_calls(function: Node<'_>) -> bool {
    let is_called = |lambda: Entity<'_>| {
        lambda.symbols().flat_map(Symbol::mentions).any(|node| node.kind() == Kind::Call)
    };
    function.entity().is_none_or(|entity| match function.is_lambda() {
        true => !is_called(entity),
        false => entity.is_addressed(),
    })
}

/// What the result of a call may be part of: a container, or what the function returns.
pub(super) fn returned_by<'p>(call: Node<'p>, function: Symbol<'p>) -> Vec<Node<'p>> {
    if function.is(SymbolFlag::System) {
        let object = call.child(Role::Callee).and_then(|method| method.operand(0));
        return object.into_iter().filter(|_| is_container(function)).collect();
    }
    let own = |body: Node<'p>| body.walk(|node| node.kind() != Kind::Lambda);
    let returns = function.entity().bodies().flat_map(own);
    returns.filter(|node| node.kind() == Kind::Return).filter_map(|node| node.operand(0)).collect()
}

/// What a `void *&` or a `void **` was given to stand for. A store through it goes there too, and
/// no signature in its type would lead there.
pub(super) fn aliased_by<'p>(alias: Symbol<'p>, name: Node<'p>) -> Vec<Node<'p>> {
    let is_alias = |declaration: &Node<'p>| {
        let ty = declaration.ty();
        let is_indirect = ty.shape() == TypeKind::Reference
            || (ty.shape() == TypeKind::Pointer && carries(ty.element()));
        is_indirect && !ty.holds_function()
    };
    let Some(declaration) = alias.declaration_near(name).filter(is_alias) else {
        return Vec::new();
    };
    let given: Vec<_> = match declaration.owner().and_then(Node::entity) {
        Some(function) => {
            let calls = function
                .symbols()
                .flat_map(Symbol::mentions)
                .filter(|call| call.is_most_instantiated());
            calls.filter_map(|call| call.arguments().nth(declaration.index())).collect()
        }
        None => {
            let assigned = alias.references().filter_map(Node::assigned_value);
            let is_pointer = declaration.ty().shape() == TypeKind::Pointer;
            assigned.filter(|_| is_pointer).chain(declaration.initializer()).collect()
        }
    };
    // A null pointer and fresh memory have no other name.
    let is_fresh = |node: Node<'p>| {
        let allocates = node.callees().iter().any(|callee| callee.name().ends_with("alloc"));
        allocates || matches!(node.kind(), Kind::Literal | Kind::Effect | Kind::DefaultArgument)
    };
    given.into_iter().filter(|node| !is_fresh(node.ignore_parentheses_and_casts())).collect()
}
