//! Computations in `double` that have only `float` inputs and a `float` result.

mod estimate;
mod operands;

use super::arithmetic::{get_other_operand, is_comparison, is_ordering, strip_parentheses};
use cudaxform_facts::{Builtin, Kind, Node, Role};
use estimate::{Error, Estimator};
use operands::{get_double_operands, get_float, is_double, is_float};
use std::cmp::{Ordering, Reverse};

/// The decimal exponents of the bounds on inputs for which a computation is examined.
const INPUT_EXPONENTS: [u8; 5] = [30, 18, 12, 9, 6];

/// Whether `node` is `1.0 * x` for a `float` x, which has no other purpose than to promote it.
fn is_explicit_promotion(node: Node<'_>, operands: &[Node<'_>]) -> bool {
    // In `x * 1.0 / y`, it is part of a reciprocal.
    node.word() == "*"
        && node.parent().is_none_or(|parent| parent.word() != "/")
        && operands.iter().any(|&it| is_float(it))
        && operands.iter().any(|&it| it.kind() == Kind::Literal && get_float(it) == Some(1.0))
}

/// What a computation in `double` that has only literals, `float`s and integers as inputs needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    /// `float` suffices for inputs between 10 to the minus and the plus of this exponent.
    Single(Reverse<u8>),
    /// With the reason.
    Double(&'static str),
}

/// The precision that the computation around `node` needs in all instances. None if it has a
/// `double` variable as an input, or if its result is used as a `double`.
pub fn find_needed_precision(node: Node<'_>) -> Option<Precision> {
    // A macro may use one argument several times.
    let token = node.get_primary_token();
    let is_copy = |it: &Node<'_>| {
        it.kind() == node.kind() && it.get_primary_token().spelling() == token.spelling()
    };
    let scope = node.enclosing_body().filter(|_| is_double(node) && !token.carriers().is_empty());
    let copies = scope.into_iter().flat_map(Node::subtree).filter(is_copy).chain([node]);
    let instances =
        copies.flat_map(Node::find_nodes_at_same_location).filter(|it| it.is_most_instantiated());
    instances.map(find_precision_in_instance).reduce(|a, b| Some(a?.max(b?)))?
}

/// If `comparison` orders a `float` and a `double` constant, and rounding the constant would change
/// a result: the operator that restores it, as `>=` does for `x > 0.1`.
pub fn find_rounded_comparison(comparison: Node<'_>) -> Option<&'static str> {
    let (left, right) = (comparison.operand(0)?, comparison.operand(1)?);
    let (input, constant) = if is_float(left) { (left, right) } else { (right, left) };
    let is_written = !comparison.anchor().in_macro() && is_ordering(comparison);
    let value = get_float(constant).filter(|_| is_written && is_double(constant))?;
    let mut instances =
        comparison.find_nodes_at_same_location().filter(|it| it.is_most_instantiated());
    let is_same = instances.all(|it| it.operand(input.index()).is_some_and(is_float));
    (is_same && input.constant().is_none()).then_some(())?;
    get_restoring_operator(comparison.word(), value, constant == right)
}

/// The operator that must replace `operator` when its constant operand `value` becomes a `float`.
fn get_restoring_operator(operator: &str, value: f64, is_right: bool) -> Option<&'static str> {
    let rounded = Some(value as f32).filter(|it| it.is_normal()).map(f64::from)?;
    // Only an input that equals `rounded` can get another result.
    let (left, right) = if is_right { (rounded, value) } else { (value, rounded) };
    match (operator, left.partial_cmp(&right)?) {
        ("<", Ordering::Less) => Some("<="),
        ("<=", Ordering::Greater) => Some("<"),
        (">", Ordering::Greater) => Some(">="),
        (">=", Ordering::Less) => Some(">"),
        _ => None,
    }
}

/// Why `comparison` could have another result in `float`.
fn check_comparison(comparison: Node<'_>, estimator: &Estimator) -> Result<(), &'static str> {
    for operand in comparison.children_as(Role::Operand) {
        let other = get_other_operand(operand).unwrap_or(operand);
        let mut inner = strip_parentheses(operand);
        if inner.kind() == Kind::Unary {
            inner = inner.operand(0).map_or(inner, strip_parentheses);
        }
        let literal = get_float(operand).filter(|_| inner.kind() == Kind::Literal);
        match literal {
            _ if estimator.estimate(operand)?.error == Error::None => {}
            _ if operand.ty().bits() > 0 => {
                return Err("it compares integers, which `float` would round");
            }
            Some(_) if !is_ordering(comparison) => {
                return Err("no `float` is equal to this constant");
            }
            Some(value)
                if other.constant().is_none()
                    && get_restoring_operator(comparison.word(), value, operand.index() == 1)
                        .is_none() => {}
            _ => return Err("it is compared, and one bit can change that result"),
        }
    }
    Ok(())
}

fn find_precision_in_instance(node: Node<'_>) -> Option<Precision> {
    let mut root = node;
    while let Some(parent) =
        root.parent().filter(|&it| get_double_operands(it).is_some_and(|all| all.contains(&root)))
    {
        root = parent;
    }
    // A cast of a constant is folded, and costs nothing.
    let is_folded_cast = |it: &Node<'_>| it.kind() == Kind::Cast && it.is_folded();
    let parent = root.parent().filter(|it| is_double(node) && !is_folded_cast(it))?;
    let is_compared = is_comparison(parent);
    if is_compared && find_rounded_comparison(parent).is_some() {
        return None;
    }
    let mut pending = vec![root];
    pending.extend(get_other_operand(root).filter(|_| is_compared));
    let mut is_promoted = false;
    while let Some(part) = pending.pop() {
        let is_input = part.ty().bits() > 0
            || is_float(part)
            || (is_double(part) && part.kind() == Kind::Literal);
        let operands = get_double_operands(part).or_else(|| is_input.then(Vec::new))?;
        is_promoted |= is_explicit_promotion(part, &operands);
        pending.extend(operands);
    }
    let result = match parent.kind() {
        Kind::Assign | Kind::Cast => parent.ty(),
        _ => root.converted_type(),
    };
    match is_compared || result.is(Builtin::Float) {
        true if is_promoted => {
            return Some(Precision::Double("a factor of `1.0` promotes it on purpose"));
        }
        true => {}
        false => {
            let reason = "it is converted to an integer, which one bit can change";
            return (result.bits() > 0).then_some(Precision::Double(reason));
        }
    }
    let check = |exponent: u8| {
        let estimator =
            Estimator { input_exponent: f64::from(exponent) * std::f64::consts::LOG2_10 };
        match parent.kind() {
            _ if is_compared => check_comparison(parent, &estimator),
            Kind::Assign if parent.word() != "=" => {
                let operands: Vec<_> = parent.children_as(Role::Operand).collect();
                estimator.estimate_operation(parent, &operands).map(drop)
            }
            _ => estimator.estimate(root).map(drop),
        }
    };
    let mut reason = "";
    let exponent =
        INPUT_EXPONENTS.into_iter().find(|&it| check(it).inspect_err(|it| reason = it).is_ok());
    Some(exponent.map_or(Precision::Double(reason), |it| Precision::Single(Reverse(it))))
}
