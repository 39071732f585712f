//! The operations in `double` that `float` has too, and their constant values.

use crate::calls::get_standard_callee_name;
use crate::values::arithmetic::MATH_FUNCTIONS;
use cudaxform_facts::{Builtin, Kind, Node, Number, Role};

pub fn is_double(node: Node<'_>) -> bool {
    node.ty().is(Builtin::Double)
}

pub fn is_float(node: Node<'_>) -> bool {
    node.ty().is(Builtin::Float)
}

/// The operands of `node`, if it is an operation in `double` that `float` has too.
pub fn get_double_operands(node: Node<'_>) -> Option<Vec<Node<'_>>> {
    let operands = node.children_as(Role::Operand);
    match (node.kind(), node.word()) {
        _ if !is_double(node) => None,
        (Kind::Paren, _) | (Kind::Unary, "+" | "-") | (Kind::Binary, "+" | "-" | "*" | "/") => {
            Some(operands.collect())
        }
        (Kind::Conditional, _) => Some(operands.skip(1).collect()),
        (Kind::Call, _) => {
            let name = get_standard_callee_name(node)?;
            MATH_FUNCTIONS.contains(&name).then(|| node.arguments().collect())
        }
        _ => None,
    }
}

pub fn get_float(node: Node<'_>) -> Option<f64> {
    if get_standard_callee_name(node) == Some("pow") {
        let mut arguments = node.arguments().map(get_float);
        return Some(arguments.next()??.powf(arguments.next()??));
    }
    let operands =
        || get_double_operands(node)?.into_iter().map(get_float).collect::<Option<Vec<_>>>();
    match node.constant() {
        Some(Number::Float(value)) => Some(value),
        Some(Number::Integer(value)) => Some(value as f64),
        None => match (node.kind(), node.word(), &operands()?[..]) {
            (Kind::Paren, _, &[value]) => Some(value),
            (Kind::Unary, "-", &[value]) => Some(-value),
            (Kind::Binary, "+", &[left, right]) => Some(left + right),
            (Kind::Binary, "-", &[left, right]) => Some(left - right),
            (Kind::Binary, "*", &[left, right]) => Some(left * right),
            (Kind::Binary, "/", &[left, right]) => Some(left / right),
            _ => None,
        },
    }
}
