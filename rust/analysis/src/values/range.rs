//! Bounds on the value that an integer expression would have if nothing overflowed.

use super::arithmetic::{include_parentheses, is_ordering, strip_parentheses};
use super::storage::Storage;
use crate::calls::get_standard_callee_name;
use crate::control_flow::syntax::get_loop_parts;
use cudaxform_facts::{Kind, Node, NodeFlag, Role, SymbolFlag, Type, TypeKind};

/// The bound of a value about which nothing is known. It is beyond every 32-bit type, since a
/// caller's value may be too.
const UNBOUNDED: i128 = 1 << 62;
/// The most nodes that one query visits.
const MAX_STEPS: u32 = 300;

#[derive(Clone, Copy)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    fn new(low: i128, high: i128) -> Range {
        Range { low: low.clamp(-UNBOUNDED, UNBOUNDED), high: high.clamp(-UNBOUNDED, UNBOUNDED) }
    }

    fn of_unknown(ty: Type<'_>) -> Range {
        let high = if (1..32).contains(&ty.bits()) { (1 << ty.bits()) - 1 } else { UNBOUNDED };
        Range::new(if ty.shape() == TypeKind::Unsigned { 0 } else { -high }, high)
    }

    fn unite(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// Whether a 32-bit `int` holds every value.
    pub fn is_small(self) -> bool {
        self.low >= i32::MIN.into() && self.high <= i32::MAX.into()
    }

    fn get_magnitude(self) -> i128 {
        self.high.max(-self.low)
    }

    fn apply(self, operator: &str, other: Range) -> Option<Range> {
        let corners = |combine: fn(i128, i128) -> i128| {
            let pairs = [self.low, self.high]
                .into_iter()
                .flat_map(|a| [other.low, other.high].map(|b| combine(a, b)));
            pairs.map(|value| Range::new(value, value)).reduce(Range::unite)
        };
        let is_shift_count = other.low >= 0 && other.high < 63;
        let with_sign = |magnitude: i128| {
            Some(Range::new(if self.low < 0 { -magnitude } else { 0 }, magnitude))
        };
        match operator {
            "+" => corners(|a, b| a + b),
            "-" => corners(|a, b| a - b),
            "*" => corners(|a, b| a * b),
            "/" if other.low > 0 => corners(|a, b| a / b),
            "<<" if is_shift_count => corners(|a, b| a << b),
            ">>" if is_shift_count => corners(|a, b| a >> b),
            "/" | ">>" => with_sign(self.get_magnitude()),
            "%" => with_sign(self.get_magnitude().min(other.get_magnitude() - 1)),
            "&" => [self, other]
                .into_iter()
                .filter(|it| it.low >= 0)
                .map(|it| it.high)
                .min()
                .map(|it| Range::new(0, it)),
            "|" | "^" if self.low >= 0 && other.low >= 0 => {
                Some(Range::new(0, self.high + other.high))
            }
            "min" => corners(i128::min),
            "max" => corners(i128::max),
            _ => None,
        }
    }
}

pub fn get_range(node: Node<'_>) -> Range {
    evaluate(node, &mut { MAX_STEPS })
}

fn evaluate(node: Node<'_>, steps: &mut u32) -> Range {
    try_evaluate(node, steps).unwrap_or_else(|| Range::of_unknown(node.ty()))
}

fn try_evaluate(node: Node<'_>, steps: &mut u32) -> Option<Range> {
    *steps = steps.checked_sub(1)?;
    let is_operation = matches!(node.kind(), Kind::Binary | Kind::Paren);
    if let Some(value) =
        node.value_text().parse().ok().filter(|_| node.is_folded() && !is_operation)
    {
        return Some(Range::new(value, value));
    }
    let mut get_operand = |index| Some(evaluate(node.operand(index)?, steps));
    match node.kind() {
        Kind::Paren => get_operand(0),
        Kind::Cast if node.ty().bits() >= 32 && node.operand(0)?.ty().bits() > 0 => get_operand(0),
        Kind::Unary if node.word() == "-" => Range::new(0, 0).apply("-", get_operand(0)?),
        Kind::Binary => get_operand(0)?.apply(node.word(), get_operand(1)?),
        Kind::Conditional => Some(get_operand(1)?.unite(get_operand(2)?)),
        Kind::Call => {
            let name =
                get_standard_callee_name(node).filter(|name| matches!(*name, "min" | "max"))?;
            let mut ranges = node.arguments().map(|argument| evaluate(argument, steps));
            ranges.next()?.apply(name, ranges.next()?)
        }
        // An element may be overwritten, so only a negative initial value is of interest.
        Kind::Subscript => {
            let array = node.operand(0)?.variable()?.declaration_near(node)?;
            let list = array.child(Role::Init).filter(|it| it.kind() == Kind::InitList)?;
            let unknown = Range::of_unknown(node.ty());
            let low = list.children().map(|element| evaluate(element, steps).low).min()?;
            Some(Range::new(low.min(unknown.low), unknown.high))
        }
        Kind::Name | Kind::Member => {
            get_builtin_range(node).or_else(|| evaluate_variable(node, steps))
        }
        _ => None,
    }
}

/// The limits of every CUDA device.
pub fn get_builtin_range(node: Node<'_>) -> Option<Range> {
    let object = if node.kind() == Kind::Member { node.operand(0)? } else { node };
    let name = object.symbol().filter(|symbol| symbol.is(SymbolFlag::System))?.qualified_name();
    let count = match (name, node.word()) {
        ("warpSize", _) => return Some(Range::new(32, 64)),
        ("threadIdx" | "blockDim", _) => 1024,
        ("blockIdx" | "gridDim", "x") => i32::MAX.into(),
        ("blockIdx" | "gridDim", _) => 65535,
        _ => return None,
    };
    Some(if name.ends_with("Idx") { Range::new(0, count - 1) } else { Range::new(1, count) })
}

fn evaluate_variable(name: Node<'_>, steps: &mut u32) -> Option<Range> {
    let storage = Storage::of_expression(name).filter(|_| name.kind() == Kind::Name)?;
    let is_local = matches!(storage, Storage::Variable(it) if it.any(SymbolFlag::Local));
    let mentions = name.symbol()?.mentions_in(name.root());
    let (mut values, mut updates) = (Vec::new(), Vec::new());
    for mention in mentions.filter(|_| is_local) {
        let target = include_parentheses(mention);
        match target.parent().filter(|it| it.is_write() && it.operand(0) == Some(target)) {
            _ if mention.is_declaration() => {
                values.extend(mention.child(Role::Init));
                (mention.ty().shape() != TypeKind::Reference).then_some(())?;
                // The variable of a range-based loop has values that no node shows.
                (mention.ancestors().nth(1)?.kind() != Kind::Loop
                    || mention.child(Role::Init).is_some())
                .then_some(())?;
            }
            Some(write) if write.word() == "=" => values.extend(write.operand(1)),
            Some(write) => updates.push(write),
            None => {
                (mention.only_reads() || mention.is(NodeFlag::InTemplateDefinition)).then_some(())?
            }
        }
    }
    let mut range = values.into_iter().map(|value| evaluate(value, steps)).reduce(Range::unite)?;
    for update in updates {
        let amount = update.operand(1).map_or(Range::new(1, 1), |it| evaluate(it, steps));
        range = match update.word() {
            "/=" | ">>=" => range.unite(Range::new(0, 0)),
            "++" | "+=" | "*=" | "<<=" if amount.low >= 0 && range.low >= 0 => {
                let bound = find_bound(update, storage, ["<", "<="]).map(|it| evaluate(it, steps));
                let operator = &update.word()[..update.word().len() - 1];
                let next = bound.and_then(|it| it.apply(operator, amount));
                Range::new(range.low, next.map_or(UNBOUNDED, |it| it.high.max(range.high)))
            }
            "--" | "-=" if amount.low >= 0 => {
                let bound = find_bound(update, storage, [">", ">="]).map(|it| evaluate(it, steps));
                Range::new(
                    bound.map_or(-UNBOUNDED, |it| range.low.min(it.low - amount.high)),
                    range.high,
                )
            }
            _ => return None,
        };
    }
    Some(range)
}

/// If `update` is the step of a loop whose condition is `storage OPERATOR bound`, that bound.
fn find_bound<'p>(
    update: Node<'p>,
    storage: Storage<'p>,
    operators: [&str; 2],
) -> Option<Node<'p>> {
    let parts = get_loop_parts(update.ancestors().find(|outer| outer.kind() == Kind::Loop)?);
    let is_step = parts.step.iter().any(|step| step.contains(update));
    let condition = parts.condition.last().filter(|_| is_step)?;
    let mut conjuncts = condition.walk(|it| it.kind() == Kind::Paren || it.word() == "&&");
    let comparison = conjuncts.find(|&it| {
        is_ordering(it)
            && operators.contains(&it.word())
            && it.operand(0).and_then(Storage::of_expression) == Some(storage)
    });
    comparison?.operand(1).map(strip_parentheses)
}
