//! The variable of a `for` loop, and how often its body runs.

use super::syntax::{get_jump_target, get_keyword, get_loop_parts};
use cudaxform_facts::{Kind, Node, Number, Symbol, SymbolFlag, TypeKind};

/// A loop that multiplies, divides or shifts its variable ends within this many iterations, or never.
const MAX_GEOMETRIC_ITERATIONS: u64 = 128;

/// The variable that the head of a `for` loop declares or assigns first, and its initial value.
pub fn get_loop_variable(statement: Node<'_>) -> Option<(Symbol<'_>, Option<Node<'_>>)> {
    let init = *get_loop_parts(statement).init.first()?;
    match init.kind() {
        Kind::DeclStatement => {
            let variable = init.children().find(|child| child.kind() == Kind::Variable)?;
            Some((variable.symbol()?, variable.initializer()))
        }
        Kind::Assign if init.word() == "=" => Some((init.operand(0)?.variable()?, init.operand(1))),
        _ => None,
    }
}

fn get_integer(node: Node<'_>) -> Option<i128> {
    if let Number::Integer(value) = node.constant()? { Some(value) } else { None }
}

/// The number of iterations, if the head fixes it and the body cannot change it.
pub fn get_trip_count(statement: Node<'_>) -> Option<u64> {
    let parts = get_loop_parts(statement);
    let (variable, start) = get_loop_variable(statement)?;
    let (condition, step) = (parts.condition.last()?.ignore_parentheses_and_casts(), parts.step?);
    let is_variable = |node: &Node<'_>| {
        let mut inner = std::iter::successors(Some(*node), |it| {
            it.operand(0).filter(|_| it.kind() == Kind::Paren)
        });
        inner.any(|it| it.kind() == Kind::Name && it.symbol() == Some(variable))
    };
    let (left, right) = (condition.operand(0)?, condition.operand(1)?);
    let (counter, bound, comparison) = match (is_variable(&left), condition.word()) {
        (true, comparison) => (left, right, comparison),
        (false, "<") => (right, left, ">"),
        (false, "<=") => (right, left, ">="),
        (false, ">") => (right, left, "<"),
        (false, ">=") => (right, left, "<="),
        (false, comparison) => (right, left, comparison),
    };
    let is_stepped = is_variable(&counter) && is_variable(&step.operand(0)?);
    if !is_stepped || may_leave_early(statement) || may_be_modified(variable, statement, step) {
        return None;
    }
    // A value that the variable or the comparison cannot represent would wrap around.
    let fits = |value: i128| {
        [counter.ty(), counter.converted_type()].iter().all(|ty| match (ty.shape(), ty.bits()) {
            (TypeKind::Unsigned, bits @ 1..=64) => (0..1 << bits).contains(&value),
            (TypeKind::Signed, bits @ 1..=64) => {
                (-(1 << (bits - 1))..1 << (bits - 1)).contains(&value)
            }
            _ => false,
        })
    };
    let (start, bound) = (get_integer(start?)?, get_integer(bound)?);
    let amount = step.operand(1).map_or(Some(1), get_integer)?;
    (fits(start) && fits(bound))
        .then(|| count_iterations(start, (comparison, bound), (step.word(), amount), fits))?
}

fn count_iterations(
    start: i128,
    (comparison, bound): (&str, i128),
    (operator, amount): (&str, i128),
    fits: impl Fn(i128) -> bool,
) -> Option<u64> {
    let continues = |value: i128| match comparison {
        "<" => Some(value < bound),
        "<=" => Some(value <= bound),
        ">" => Some(value > bound),
        ">=" => Some(value >= bound),
        "!=" => Some(value != bound),
        _ => None,
    };
    if !continues(start)? {
        return Some(0);
    }
    if matches!(operator, "++" | "+=" | "--" | "-=") {
        let stride = if operator.starts_with('-') { -amount } else { amount };
        let whole_steps = (bound - start).checked_div(stride).filter(|&count| count >= 0)?;
        let ends = |count: &i128| continues(start + count * stride) == Some(false);
        let count = [whole_steps, whole_steps + 1].into_iter().find(ends)?;
        return count.try_into().ok().filter(|_| fits(start + count * stride));
    }
    let (mut value, shift) = (start, u32::try_from(amount).ok().filter(|&shift| shift < 64));
    for count in 1..=MAX_GEOMETRIC_ITERATIONS {
        value = match operator {
            "*=" => value.checked_mul(amount)?,
            "/=" => value.checked_div(amount)?,
            "<<=" => value << shift?,
            ">>=" => value >> shift?,
            _ => return None,
        };
        if !continues(Some(value).filter(|&value| fits(value))?)? {
            return Some(count);
        }
    }
    None
}

fn may_leave_early(statement: Node<'_>) -> bool {
    statement.walk(|node| node.kind() != Kind::Function).any(|node| match node.kind() {
        Kind::Jump => get_jump_target(node).is_none_or(|target| {
            !statement.contains(target) || (target == statement && get_keyword(node) == "break")
        }),
        Kind::Effect => get_keyword(node) == "throw",
        kind => kind == Kind::Return,
    })
}

fn may_be_modified<'p>(variable: Symbol<'p>, statement: Node<'p>, step: Node<'p>) -> bool {
    let init = get_loop_parts(statement).init;
    let mut names = variable.mentions_in(statement.root()).filter(|it| it.kind() == Kind::Name);
    let is_reference = variable
        .declaration_near(statement)
        .is_none_or(|it| it.ty().shape() == TypeKind::Reference);
    !variable.is(SymbolFlag::Local)
        || variable.is(SymbolFlag::StaticStorage)
        || is_reference
        || names.any(|name| {
            // Outside the loop an assignment is harmless, but an alias is not.
            let is_harmless = name.parent().is_some_and(|parent| {
                parent.is_write()
                    && (parent == step
                        || init.contains(&parent)
                        || (!statement.contains(name)
                            && name.enclosing_body() == statement.enclosing_body()))
            });
            !is_harmless && !name.only_reads()
        })
}

#[cfg(test)]
mod tests {
    use super::count_iterations;

    #[test]
    fn counts_agree_with_running_the_loop() {
        let fits = |value| (0..256).contains(&value);
        for (start, bound, amount) in
            [(0, 7, 1), (0, 8, 3), (9, 0, 3), (16, 0, 2), (1, 200, 2), (5, 5, 0)]
        {
            for comparison in ["<", "<=", ">", ">=", "!="] {
                for operator in ["+=", "-=", "*="] {
                    let values = std::iter::successors(Some(start), |&value: &i128| {
                        let next = [value + amount, value - amount, value * amount];
                        Some(next["+-*".find(&operator[..1])?]).filter(|&next| fits(next))
                    });
                    let expected = values.take(300).position(|value| match comparison {
                        "<" => value >= bound,
                        "<=" => value > bound,
                        ">" => value <= bound,
                        ">=" => value < bound,
                        _ => value == bound,
                    });
                    let actual =
                        count_iterations(start, (comparison, bound), (operator, amount), fits);
                    assert_eq!(
                        actual,
                        expected.map(|count| count as u64),
                        "{start} {comparison} {bound}, {operator} {amount}"
                    );
                }
            }
        }
    }
}
