//! What the uses of a storage show about the types that it can have.

use super::arithmetic::{
    find_outermost_carrier, get_other_operand, has_modular_result, include_parentheses, is_modular,
    is_ordering, strip_parentheses,
};
use super::indices::is_index;
use super::range::get_range;
use super::signs::may_be_below_zero;
use super::storage::Storage;
use crate::calls::find_uses;
use cudaxform_facts::{Kind, Node, Role, SymbolFlag, TypeKind, Use};

/// Whether the code shows that `storage` is meant to hold negative values too.
pub fn holds_negative_values(storage: Storage<'_>) -> bool {
    let is_sign_test = |operand: Node<'_>| {
        let is_zero = get_other_operand(operand).is_some_and(|it| it.value_text() == "0");
        is_zero && operand.parent().is_some_and(|it| matches!(it.word(), "<" | ">="))
    };
    let references = storage.find_references();
    references.iter().any(|&it| may_be_below_zero(it) || is_sign_test(include_parentheses(it)))
        || storage.find_stored_values().into_iter().any(may_be_below_zero)
}

/// Whether `storage` is written by a computation that relies on its width.
pub fn holds_hash(storage: Storage<'_>) -> bool {
    find_modular_write(storage).is_some()
        || storage.find_stored_values().into_iter().any(has_modular_result)
}

/// A write of `storage` that is meant to lose its upper bits.
pub fn find_modular_write(storage: Storage<'_>) -> Option<Node<'_>> {
    let references = storage.find_references();
    let has_operator = |node: &Node<'_>, operators: &[&str]| {
        operators.contains(&node.word().trim_end_matches('='))
    };
    // `hash = hash * 31 + value`.
    let is_recurrence = |write: Node<'_>| {
        let mut products = write.subtree().filter(|it| has_operator(it, &["*", "<<"]));
        write.ty().shape() == TypeKind::Unsigned
            && products.any(|it| references.iter().any(|&own| it.contains(own)))
            && write.subtree().any(|it| has_operator(&it, &["+", "^", "|"]))
    };
    let is_self_assignment = |write: Node<'_>| {
        write.word() == "<<="
            || write.operand(1).is_some_and(|value| references.iter().any(|&it| value.contains(it)))
    };
    // `bits <<= 28`, and later `bits >> 28`.
    let is_shifted_right = references.iter().any(|&it| {
        let it = include_parentheses(it);
        it.index() == 0 && it.parent().is_some_and(|user| has_operator(&user, &[">>"]))
    });
    // `while (bits) bits <<= 1`, unlike `while (size < count) size <<= 1`.
    let is_bounded = references.iter().any(|&it| {
        let test = find_outermost_carrier(it).parent().filter(|&it| is_ordering(it));
        let user = test.and_then(|it| {
            it.ancestors().find(|it| !matches!(it.kind(), Kind::Paren | Kind::Binary))
        });
        user.is_some_and(|it| it.kind() == Kind::Loop)
    });
    let shifts_out = |node: Node<'_>| {
        let mut parts = node.walk(Node::is_write);
        (is_shifted_right || node.is_write() && !is_bounded && is_self_assignment(node))
            && parts.any(|it| has_operator(&it, &["<<"]) && !get_range(it).is_small())
    };
    let is_offset = references.iter().any(|&it| is_index(it));
    let mut writes = storage.find_writes().into_iter().chain(
        storage
            .find_stored_values()
            .into_iter()
            .map(strip_parentheses)
            .filter(|&it| shifts_out(it)),
    );
    writes.find(|&it| is_modular(it) || !is_offset && (shifts_out(it) || is_recurrence(it)))
}

/// Whether `value`, which `storage` takes, or an operation on `storage` may wrap.
pub fn has_wrapping_use(storage: Storage<'_>, value: Node<'_>) -> bool {
    let may_wrap = |node: Node<'_>| {
        matches!(node.kind(), Kind::Binary | Kind::Assign | Kind::Unary)
            && matches!(node.word().trim_end_matches('='), "*" | "^" | "|" | "~" | "<<" | ">>")
    };
    let references = storage.find_references().into_iter().map(include_parentheses);
    value.subtree().chain(references.filter_map(Node::parent)).any(may_wrap)
}

/// Why code that is not in view, or another object, decides the type of `storage`, if it does.
pub fn find_fixed_type_cause(storage: Storage<'_>) -> Option<&'static str> {
    let entity = storage.get_entity();
    let is_defined = entity.definitions().next().is_some() || entity.any(SymbolFlag::Member);
    let has_initializer = || entity.declarations().any(|it| it.child(Role::Init).is_some());
    let escapes = || find_uses(entity).iter().any(|usage| matches!(usage, Use::Escape { .. }));
    Some(match storage {
        _ if entity.any(SymbolFlag::System) => "a library declares it",
        _ if !is_defined && !entity.any(SymbolFlag::Local) => "its definition is not in view",
        Storage::Variable(_) if storage.get_type()?.shape() == TypeKind::Reference => {
            "it is a reference"
        }
        Storage::Variable(_) if storage.is_deduced() && !has_initializer() => "its type is deduced",
        Storage::Variable(_) => return None,
        _ if entity.symbol().qualified_name() == "main" => "the system calls `main`",
        _ if escapes() => "the address of its function cannot be followed",
        Storage::Result(_) if entity.is_addressed() => "a pointer type repeats it",
        Storage::Result(_) if storage.has_trailing_type() => "it has a trailing result type",
        _ => return None,
    })
}
