//! Proofs that a difference is not negative, from the conditions that control it.

use super::arithmetic::{include_parentheses, is_integer, strip_parentheses};
use super::range::get_range;
use crate::control_flow::syntax::{get_condition, get_loop_parts};
use cudaxform_facts::{Kind, Node, Number, Role, SymbolFlag, TypeKind};
use indexmap::IndexMap;

/// The most preceding statements of a block that are searched for an early exit.
const MAX_PRECEDING_STATEMENTS: usize = 64;

/// A sum of a constant and of terms, which are keyed by their text and have a coefficient.
#[derive(Clone, Default)]
struct LinearForm<'p> {
    constant: i128,
    terms: IndexMap<String, (Node<'p>, i128)>,
}

impl<'p> LinearForm<'p> {
    fn add(mut self, node: Node<'p>, sign: i128) -> Self {
        let node = strip_parentheses(node);
        match (node.constant(), node.kind(), node.operand(0).zip(node.operand(1))) {
            (Some(Number::Integer(value)), ..) => self.constant += sign * value,
            (_, Kind::Binary, Some((left, right))) if matches!(node.word(), "+" | "-") => {
                let right_sign = if node.word() == "+" { sign } else { -sign };
                return self.add(left, sign).add(right, right_sign);
            }
            _ => self.terms.entry(node.text().unwrap_or_default()).or_insert((node, 0)).1 += sign,
        }
        self
    }

    /// Assumes that no term is negative.
    fn is_nonnegative(&self) -> bool {
        let bounds = self.terms.values().map(|&(term, coefficient)| {
            let range = get_range(term);
            coefficient * if coefficient > 0 { range.low.max(0) } else { range.high }
        });
        self.constant + bounds.sum::<i128>() >= 0
    }
}

/// `larger >= smaller + margin`, where no `smaller` stands for 0.
#[derive(Clone, Copy)]
struct Guard<'p> {
    larger: Node<'p>,
    smaller: Option<Node<'p>>,
    margin: i128,
}

/// Adds to `guards` what follows from `condition` having the value `is_true`.
fn collect_guards<'p>(condition: Node<'p>, is_true: bool, guards: &mut Vec<Guard<'p>>) {
    let node = strip_parentheses(condition);
    let nonzero = |larger| Guard { larger, smaller: None, margin: 1 };
    match (node.kind(), node.word(), node.operand(0), node.operand(1)) {
        (Kind::Unary, "!", Some(operand), _) => collect_guards(operand, !is_true, guards),
        (Kind::Binary, word @ ("&&" | "||"), Some(left), Some(right)) => {
            for operand in [left, right].into_iter().filter(|_| is_true == (word == "&&")) {
                collect_guards(operand, is_true, guards);
            }
        }
        (Kind::Binary, word @ ("<" | "<=" | ">" | ">="), Some(left), Some(right)) => {
            let is_left_larger = word.starts_with('>') == is_true;
            let (larger, smaller) = if is_left_larger { (left, right) } else { (right, left) };
            let margin = i128::from(word.ends_with('=') != is_true);
            guards.push(Guard { larger, smaller: Some(smaller), margin });
        }
        (Kind::Binary, word @ ("==" | "!="), Some(left), Some(right)) => {
            let is_nonzero = is_true == (word == "!=") && right.value_text() == "0";
            guards.extend(is_nonzero.then(|| nonzero(left)));
        }
        _ => guards.extend((is_true && is_integer(node.ty())).then(|| nonzero(node))),
    }
}

fn ends_with_jump(statement: Node<'_>) -> bool {
    match statement.kind() {
        Kind::Block => statement.children().last().is_some_and(ends_with_jump),
        kind => matches!(kind, Kind::Return | Kind::Jump),
    }
}

/// Whether the variables of `condition` have the same values at `user`.
fn is_unchanged(condition: Node<'_>, user: Node<'_>) -> bool {
    // A write may precede `user` in a loop that does not repeat the test, or in the body of its step.
    let enclosing = user.ancestors().filter(|outer| outer.kind() == Kind::Loop);
    let repeated = enclosing
        .filter(|it| {
            !it.contains(condition) || it.child(Role::Body).is_some_and(|body| body.id > user.id)
        })
        .last();
    let step = condition
        .parent()
        .filter(|it| it.kind() == Kind::Loop)
        .and_then(|it| get_loop_parts(it).step);
    let is_between = |mention: &Node<'_>| {
        let write = include_parentheses(*mention).parent().filter(|it| it.is_write());
        let is_later = step.is_some_and(|it| it.contains(*mention) && !it.contains(user));
        mention.id > condition.id
            && !is_later
            && !condition.contains(*mention)
            && (mention.id < user.id && write.is_none_or(|it| !it.contains(user))
                || repeated.is_some_and(|it| {
                    it.contains(*mention) && (!it.contains(condition) || !user.contains(*mention))
                }))
    };
    let names = condition.subtree().filter(|it| it.kind() == Kind::Name);
    names.filter_map(Node::symbol).filter(|it| !it.is(SymbolFlag::System)).all(|symbol| {
        !symbol.mentions_in(user.root()).filter(is_between).any(Node::may_change_object)
    })
}

/// What the branches around `node`, and the early exits before it, have tested.
fn find_guards(node: Node<'_>) -> Vec<Guard<'_>> {
    let mut tests = Vec::new();
    let ancestors = node.ancestors().take_while(|outer| outer.kind() != Kind::Function);
    for (inner, outer) in std::iter::once(node).chain(node.ancestors()).zip(ancestors) {
        let condition = get_condition(outer).filter(|it| it.id < inner.id);
        let is_true = match outer.kind() {
            Kind::If => inner.index() == 0,
            Kind::Conditional => inner.index() == 1,
            _ => outer.word() != "||",
        };
        tests.extend(condition.filter(|_| outer.kind() != Kind::Switch).map(|it| (it, is_true)));
        let preceding = outer.children().take(MAX_PRECEDING_STATEMENTS);
        let is_exit = |it: &Node<'_>| {
            it.id < inner.id
                && it.kind() == Kind::If
                && it.child(Role::Body).is_some_and(ends_with_jump)
        };
        // A label may be reached without the statements before it.
        if outer.kind() == Kind::Block && outer.parent().is_some_and(|it| it.kind() != Kind::Switch)
        {
            tests.extend(preceding.filter(is_exit).filter_map(get_condition).map(|it| (it, false)));
        }
    }
    let mut guards = Vec::new();
    for (condition, is_true) in tests.into_iter().filter(|&(it, _)| is_unchanged(it, node)) {
        collect_guards(condition, is_true, &mut guards);
    }
    guards
}

/// Whether `minuend - subtrahend` is not negative at `operation`, given that no term of it is.
/// No `subtrahend` stands for 1.
pub fn is_nonnegative_difference<'p>(
    operation: Node<'p>,
    minuend: Node<'p>,
    subtrahend: Option<Node<'p>>,
) -> bool {
    let mut difference = LinearForm::default().add(minuend, 1);
    match subtrahend {
        Some(subtrahend) => difference = difference.add(subtrahend, -1),
        None => difference.constant -= 1,
    }
    // A divisor is not 0, as in `(count + size - 1) / size`.
    let divisions = operation.ancestors().filter(|it| matches!(it.word(), "/" | "%"));
    let divisors = divisions.filter_map(|it| it.operand(1)).filter(|it| !it.contains(operation));
    let nonzero = divisors.map(|larger| Guard { larger, smaller: None, margin: 1 });
    let is_implied = |guard: Guard<'p>| {
        let mut sides = guard.smaller.into_iter().chain([guard.larger]).flat_map(Node::subtree);
        let mut rest = difference.clone().add(guard.larger, -1);
        rest.constant += guard.margin;
        !sides.any(|it| it.word() == "-" || it.is_write())
            && guard.smaller.into_iter().fold(rest, |rest, it| rest.add(it, 1)).is_nonnegative()
    };
    difference.is_nonnegative() || nonzero.chain(find_guards(operation)).any(is_implied)
}

/// Whether a condition excludes that the variable `reference` is negative, or has wrapped, there.
pub fn is_tested_nonnegative(reference: Node<'_>) -> bool {
    let is_same = |node: Node<'_>| {
        let node = strip_parentheses(node);
        node.kind() == Kind::Name && node.symbol() == reference.symbol()
    };
    let is_nonnegative = |node: Node<'_>| get_range(node).low >= 0;
    let is_unsigned = |node: Node<'_>| node.converted_type().shape() == TypeKind::Unsigned;
    reference.kind() == Kind::Name
        && find_guards(reference).into_iter().any(|Guard { larger, smaller, .. }| match smaller {
            // `while (count--)`.
            _ if larger.word() == "--" && larger.anchor().next().text() != reference.word() => {
                larger.operand(0).is_some_and(is_same)
            }
            Some(smaller) if is_unsigned(smaller) => is_same(smaller) && is_nonnegative(larger),
            Some(smaller) => is_same(larger) && is_nonnegative(smaller),
            None => false,
        })
}
