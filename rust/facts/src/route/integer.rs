//! Follows an address that is cast to an integer, to prove that it cannot become a pointer again.

use super::library::{is_container, is_non_capturing_function};
use crate::bridge::*;
use crate::index::Slot;
use crate::memo_table::MemoTable;
use crate::program::Interned;
use crate::route::AddressStorage;
use crate::{Node, Program, Symbol};

const COMPARISONS: [&str; 9] = ["==", "!=", "<", ">", "<=", ">=", "<=>", "&&", "||"];

/// What the parent of an expression does with its integer value.
enum Flow<'p> {
    /// The value is compared, printed, or used as an index or a key.
    Ends,
    Into(Node<'p>),
    Stored(AddressStorage),
    Escapes,
}

/// Whether `cast` is an operand of a hash or a comparison, and no value derived from it escapes.
pub(super) fn is_only_hashed(cast: Node<'_>) -> bool {
    let user = cast.ancestors().find(|outer| !matches!(outer.kind(), Kind::Paren | Kind::Cast));
    let is_operand = user.is_some_and(|user| match user.kind() {
        Kind::Binary => !matches!(user.word(), "," | "-" | "|" | "&"),
        Kind::Assign => matches!(user.word(), "^=" | "+="),
        _ => false,
    });
    let mut holders = Vec::new();
    is_operand
        && find_holders(cast, &mut holders)
        && holders.into_iter().all(|holder| is_contained(cast.program, holder))
}

/// Whether no value that is read from `start`, or from a holder that it flows into, escapes.
fn is_contained(program: &Program, start: AddressStorage) -> bool {
    let known = program.index.get_table(Slot::IntegerHolders, MemoTable::default);
    let search = || {
        let (mut holders, mut next_index) = (Interned::from_iter([start]), 0);
        while let Some(&holder) = holders.get_index(next_index) {
            next_index += 1;
            let mut found = holder.aliases(program);
            let mut sources =
                holder.sources(program).into_iter().filter(|it| it.is_most_instantiated());
            sources.all(|source| find_holders(source, &mut found)).then_some(())?;
            holders.extend(found);
        }
        Some(())
    };
    known.get(start, search).is_some()
}

/// Adds to `holders` those that the value of `node` is stored in. Returns false if it escapes.
fn find_holders(node: Node<'_>, holders: &mut Vec<AddressStorage>) -> bool {
    let Some(parent) = node.parent() else { return true };
    match classify_flow(node, parent).unwrap_or(Flow::Escapes) {
        Flow::Ends => true,
        Flow::Into(outer) => outer.ty().is_number() && find_holders(outer, holders),
        Flow::Stored(holder) => {
            holders.push(holder);
            parent.kind() != Kind::Assign || find_holders(parent, holders)
        }
        Flow::Escapes => false,
    }
}

fn classify_flow<'p>(node: Node<'p>, parent: Node<'p>) -> Option<Flow<'p>> {
    Some(match (parent.kind(), node.role()) {
        (_, Role::Argument) => classify_argument(node, parent)?,
        (Kind::Variable | Kind::FieldInit, _) => store_in(parent.symbol()?)?,
        (_, Role::Body) | (Kind::If | Kind::Loop | Kind::Switch | Kind::Unevaluated, _) => {
            Flow::Ends
        }
        (Kind::Subscript, _) => Flow::Ends,
        (Kind::Binary, _) if COMPARISONS.contains(&parent.word()) => Flow::Ends,
        (Kind::Conditional, _) if node.index() == 0 => Flow::Ends,
        (Kind::Cast, _) if parent.ty().is(Builtin::Void) => Flow::Ends,
        (Kind::Assign, _) if node.index() > 0 => {
            store_in(parent.operand(0)?.ignore_parentheses_and_casts().symbol()?)?
        }
        (Kind::Assign | Kind::Binary | Kind::Unary | Kind::Conditional, _)
        | (Kind::Paren | Kind::Cast, _) => Flow::Into(parent),
        (Kind::Return, _) => {
            let function = parent.enclosing_body()?.entity()?;
            // Other files may call a free function with external linkage.
            let is_exported =
                function.any(SymbolFlag::External) && !function.any(SymbolFlag::Member);
            (!is_exported && !function.is_addressed())
                .then_some(Flow::Stored(AddressStorage::Result(function.id)))?
        }
        _ => Flow::Escapes,
    })
}

/// None for a variable that a reference, a union or another file could read under another name.
fn store_in<'p>(variable: Symbol<'p>) -> Option<Flow<'p>> {
    let entity = variable.entity();
    let is_private = |declaration: Node<'_>| {
        let is_in_union = declaration.kind() == Kind::Field
            && declaration.parent().and_then(Node::tokens).is_none_or(|class| {
                class.iter().take_while(|it| it.text() != "{").any(|it| it.text() == "union")
            });
        declaration.ty().is_number() && !is_in_union
    };
    let is_visible = !variable.is(SymbolFlag::System)
        && variable.kind() != SymbolKind::Function
        && (variable.is(SymbolFlag::Local) || variable.is(SymbolFlag::Member));
    (is_visible && entity.all_declarations().all(is_private))
        .then_some(Flow::Stored(AddressStorage::Entity(entity.id)))
}

fn classify_argument<'p>(node: Node<'p>, call: Node<'p>) -> Option<Flow<'p>> {
    let [callee] = call.callees()[..] else { return None };
    if !callee.is(SymbolFlag::System) {
        let is_method_operator = call.kind() == Kind::Operator && callee.is(SymbolFlag::Member);
        let index = node.index().checked_sub(is_method_operator.into())?;
        let function = callee.entity();
        let is_followed = function.definitions().next().is_some()
            && !callee.is(SymbolFlag::Virtual)
            && function.arity().is_some_and(|arity| index < arity);
        return is_followed.then_some(Flow::Stored(AddressStorage::Parameter(function.id, index)));
    }
    if callee.scope().ends_with("hash::") {
        return Some(Flow::Into(call));
    }
    let program = call.program;
    let has_casts =
        || *program.index.get_table(Slot::IntegerToFunctionCasts, || has_pointer_casts(program));
    // A container gives its integers back at uses that are not followed.
    let is_printed = is_non_capturing_function(callee.name()) && !callee.name().starts_with('s');
    (is_printed || is_container(callee) && !has_casts()).then_some(Flow::Ends)
}

/// Whether the program casts an integer to a pointer that could be launched or called.
fn has_pointer_casts(program: &Program) -> bool {
    program.nodes_of(Kind::Cast).any(|cast| {
        let is_callable = cast.ty().holds_function()
            || cast.ty().has_component(|ty| ty.element().is(Builtin::Void));
        is_callable
            && cast.ignore_parentheses_and_casts().ty().is_number()
            && cast.ignore_parentheses_and_casts().constant().is_none()
    })
}
