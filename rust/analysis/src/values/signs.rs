//! Which integers may be below zero. An `unsigned` one has then wrapped, and its value depends on
//! its width.
//!
//! A value may be below zero if it derives from a negative constant, a negation, a subtraction that
//! is not proved safe, or a signed or floating-point number in memory.

use super::arithmetic::{get_typed_operands, is_integer};
use super::guards::{is_nonnegative_difference, is_tested_nonnegative};
use super::range::get_range;
use super::storage::Storage;
use crate::calls::get_standard_callee_name;
use cudaxform_facts::{Kind, Node, NodeFlag, NodeId, Program, Role, TypeKind};
use rustc_hash::FxHashSet;

/// From here on, a 32-bit `unsigned` constant stands for a negative number.
const FIRST_WRAPPED_CONSTANT: i128 = (1 << 32) - (1 << 16);

struct NegativeValues(FxHashSet<NodeId>);

pub fn may_be_below_zero(node: Node<'_>) -> bool {
    node.program.memoize_global(|| find_negative_values(node.program)).0.contains(&node.id)
}

/// Whether `node` is `unsigned`, and may have wrapped below zero.
pub fn may_have_wrapped(node: Node<'_>) -> bool {
    node.ty().shape() == TypeKind::Unsigned && may_be_below_zero(node)
}

/// Whether `node` reads through a pointer or from an array.
pub fn is_element(node: Node<'_>) -> bool {
    match node.kind() {
        Kind::Operator => node.word() == "[" || node.word() == "]",
        kind => kind == Kind::Subscript || kind == Kind::Unary && node.word() == "*",
    }
}

fn is_source(node: Node<'_>) -> bool {
    if !is_integer(node.ty()) {
        let is_converted = is_integer(node.converted_type())
            || node.parent().is_some_and(|it| it.kind() == Kind::Cast && is_integer(it.ty()));
        return node.ty().shape() == TypeKind::Floating && is_converted && !node.is_folded();
    }
    if let Ok(value) = node.value_text().parse::<i128>() {
        return value < 0 || node.ty().bits() == 32 && value >= FIRST_WRAPPED_CONSTANT;
    }
    match (node.kind(), node.word(), node.operand(0)) {
        (Kind::Unary, "-" | "~", _) => true,
        (Kind::Binary | Kind::Assign | Kind::Unary, "-" | "-=" | "--", Some(minuend)) => {
            !is_nonnegative_difference(node, minuend, node.operand(1))
        }
        _ => is_element(node) && node.ty().shape() == TypeKind::Signed,
    }
}

/// Whether `parent` may be below zero, given that `operand` and the rest of `found` may.
fn inherits_sign(parent: Node<'_>, operand: Node<'_>, found: &FxHashSet<NodeId>) -> bool {
    let is_unsigned = parent.ty().shape() == TypeKind::Unsigned;
    match parent.kind() {
        _ if parent.is_folded() => return false,
        Kind::Cast => return parent.ty().bits() >= 32 || !is_unsigned,
        Kind::InitList => return true,
        _ if !is_integer(parent.ty()) || is_element(parent) => {
            // An array or a pointer stands for its elements.
            return matches!(operand.ty().shape(), TypeKind::Array | TypeKind::Pointer)
                && operand.role() == Role::Operand;
        }
        _ => {}
    }
    let operands = get_typed_operands(parent);
    let are_all_negative = || operands.iter().all(|it| found.contains(&it.id));
    operands.contains(&operand)
        && match get_standard_callee_name(parent).unwrap_or(parent.word()) {
            "abs" => false,
            "/" | "%" | ">>" if is_unsigned => false,
            "%" => operand == operands[0],
            "&" => are_all_negative(),
            "min" if is_unsigned => are_all_negative(),
            "max" if !is_unsigned => {
                operands.iter().all(|&it| found.contains(&it.id) || get_range(it).low < 0)
            }
            _ => true,
        }
}

/// The storage that `value` changes or is stored in; for an element, its array.
fn find_receivers(value: Node<'_>) -> impl Iterator<Item = Storage<'_>> {
    let write = value.parent().filter(|it| it.kind() == Kind::Assign && value.index() == 1);
    let write = write.filter(|it| !matches!(it.word(), "&=" | "%=" | "<<=" | ">>="));
    let objects = write.into_iter().chain(Some(value).filter(|it| it.is_write()));
    let objects = objects.filter_map(|it| {
        let path =
            std::iter::successors(it.operand(0), |it| it.operand(0).filter(|_| is_element(*it)));
        Storage::of_expression(path.last()?)
    });
    objects.chain(Storage::find_target(value))
}

fn find_negative_values(program: &Program) -> NegativeValues {
    let expressions = program.nodes().filter(|node| node.is(NodeFlag::Expression));
    let mut pending: Vec<_> = expressions.filter(|&node| is_source(node)).collect();
    let (mut found, mut visited) = (FxHashSet::default(), FxHashSet::default());
    while let Some(node) = pending.pop() {
        if !found.insert(node.id) {
            continue;
        }
        pending.extend(node.parent().filter(|&parent| inherits_sign(parent, node, &found)));
        for storage in find_receivers(node).filter(|&it| visited.insert(it)) {
            let references = storage.find_references().into_iter();
            pending.extend(references.filter(|&it| !is_tested_nonnegative(it)));
            let aliased = storage.find_stored_values().into_iter().filter(|_| storage.is_alias());
            pending.extend(
                aliased.filter_map(Storage::of_expression).flat_map(Storage::find_references),
            );
        }
    }
    NegativeValues(found)
}
