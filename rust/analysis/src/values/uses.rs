//! What one reference to a storage requires of a change to its type.

use super::arithmetic::{find_outermost_of_type, include_parentheses};
use super::format::{find_format_index, is_scanf};
use super::storage::{Storage, find_array_parameters};
use crate::Unknown;
use crate::calls::get_standard_callee_name;
use cudaxform_facts::{Builtin, Kind, Node, NodeFlag, Role, TypeKind};

pub enum Usage<'p> {
    /// Its value is read or written, with whatever conversion that needs.
    Value,
    /// These see the same object, and so must have its type.
    Aliased(Vec<Storage<'p>>),
    /// This argument of `scanf` is its address.
    Scanned(Node<'p>),
}

pub fn classify_use(reference: Node<'_>) -> Result<Usage<'_>, Unknown> {
    let node = include_parentheses(reference);
    let Some(parent) = node.parent() else { return Ok(Usage::Value) };
    let unknown = |reason: &str| {
        let text = reference.text().unwrap_or_default();
        Err(Unknown::new(reference, format!("`{text}` {reason}")))
    };
    let is_bound = node.is(NodeFlag::LValue) && !node.is(NodeFlag::Loaded);
    let typed = find_outermost_of_type(reference);
    if typed.tokens().is_some_and(|all| all.first.step(-2).text() == "decltype") {
        let declaration =
            typed.ancestors().find(|it| it.is_declaration() || it.is(NodeFlag::Expression));
        let declared =
            declaration.filter(|it| it.ty().without_reference().is_same_as(reference.ty()));
        return match declared.and_then(Storage::of_declaration) {
            Some(storage) => Ok(Usage::Aliased(vec![storage])),
            None => unknown("is an operand of `decltype`, which would change another type"),
        };
    }
    match parent.kind() {
        Kind::Asm => unknown("is an operand of assembly, whose constraint expects the old type"),
        Kind::Unevaluated if parent.anchor().text() == "sizeof" => {
            unknown("is an operand of `sizeof`, whose user may expect the old size")
        }
        Kind::Unary if parent.word() == "&" => {
            let parameters = find_array_parameters(parent);
            let is_scanned =
                parent.parent().is_some_and(is_scanf) && find_format_index(parent).is_some();
            match parameters.is_empty() {
                false => Ok(Usage::Aliased(parameters)),
                true if is_scanned => Ok(Usage::Scanned(parent)),
                true => {
                    unknown("has its address taken, and the pointer's user expects the old type")
                }
            }
        }
        Kind::Cast if is_bound && parent.is(NodeFlag::LValue) => unknown("is cast to a reference"),
        Kind::Cast if node.ty().shape() == TypeKind::Pointer => {
            unknown("is cast to another pointer type")
        }
        _ if node.ty().shape() == TypeKind::Pointer
            && node.converted_type().element().is(Builtin::Void) =>
        {
            unknown("becomes a `void *`, whose user expects the old type")
        }
        _ if !is_bound => Ok(Usage::Value),
        Kind::Call if get_standard_callee_name(parent) == Some("swap") => {
            let operands: Option<_> = parent.arguments().map(Storage::of_expression).collect();
            operands.map_or_else(
                || unknown("is swapped with an object that keeps its type"),
                |it| Ok(Usage::Aliased(it)),
            )
        }
        Kind::Call
            if node.role() == Role::Argument
                && get_standard_callee_name(parent)
                    .is_some_and(|it| it.starts_with("cuda") && it.contains("Symbol")) =>
        {
            unknown("is accessed as a symbol, by code that expects the old type")
        }
        _ => {
            let alias = Storage::find_target(node).filter(|it| it.is_alias());
            Ok(alias.map_or(Usage::Value, |alias| Usage::Aliased(vec![alias])))
        }
    }
}
