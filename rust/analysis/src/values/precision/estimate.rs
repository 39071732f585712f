//! Bounds on the magnitude and the error of a computation in `double` that is done in `float`.
//!
//! Only the operations that are listed here are accepted, each for the operands that it is safe for.

use super::operands::{get_double_operands, get_float};
use crate::calls::get_standard_callee_name;
use crate::values::range::get_range;
use cudaxform_facts::{Builtin, Kind, Node, Role};

/// The binary exponent at which `float` overflows or underflows.
const FLOAT_LIMIT: f64 = 126.0;
/// The binary exponent of a magnitude about which nothing is known.
const UNBOUNDED: f64 = 1024.0;
/// The binary exponent by which constants may scale a value that has left the range of `float`.
const MAX_RESCALING: f64 = 20.0;

const RANGE: &str = "an intermediate value may exceed the range of `float`";
const CONSTANT: &str = "a constant needs the range or the precision of `double`";
const CANCELLATION: &str = "it subtracts terms that have more digits than a `float`";
const AMPLIFICATION: &str = "a function would amplify the rounding error of its argument";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Error {
    None,
    /// A few units in the last place of the value.
    Relative,
    /// A few units in the last place of its largest term.
    Absolute,
}

#[derive(Clone, Copy)]
pub struct Estimate {
    /// The binary exponents between which its magnitude is, unless it is 0.
    low: f64,
    high: f64,
    /// The exponent by which it was scaled since it may have left the range of `float`.
    rescaling: f64,
    is_nonnegative: bool,
    is_nonzero: bool,
    pub error: Error,
    /// It has a part that keeps few digits of an input: `cos`, `exp`, a large offset and the like.
    loses_digits: bool,
    has_large_integer: bool,
}

type Outcome = Result<Estimate, &'static str>;

impl Estimate {
    fn new(low: f64, high: f64, error: Error) -> Estimate {
        Estimate {
            low,
            high,
            rescaling: 0.0,
            is_nonnegative: false,
            is_nonzero: false,
            error,
            loses_digits: false,
            has_large_integer: false,
        }
    }

    fn of_constant(value: f64) -> Outcome {
        let rounded = value as f32;
        // `0.99999999` would become 1.
        if value != 0.0 && !rounded.is_normal() || value.fract() != 0.0 && rounded.fract() == 0.0 {
            return Err(CONSTANT);
        }
        let exponent = if value == 0.0 { 0.0 } else { value.abs().log2() };
        let error = if f64::from(rounded) == value { Error::None } else { Error::Relative };
        let estimate = Estimate::new(exponent, exponent, error);
        Ok(Estimate { is_nonnegative: value >= 0.0, is_nonzero: value != 0.0, ..estimate })
    }

    fn is_in_range(self) -> bool {
        self.low >= -FLOAT_LIMIT && self.high <= FLOAT_LIMIT
    }

    fn is_constant(self) -> bool {
        self.low == self.high && self.is_nonzero
    }

    fn is_power_of_two(self) -> bool {
        self.is_constant() && self.low.fract() == 0.0
    }

    fn unite(self, other: Estimate) -> Estimate {
        Estimate {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            rescaling: self.rescaling.max(other.rescaling),
            is_nonnegative: self.is_nonnegative && other.is_nonnegative,
            is_nonzero: self.is_nonzero && other.is_nonzero,
            error: self.error.max(other.error),
            loses_digits: self.loses_digits || other.loses_digits,
            has_large_integer: self.has_large_integer || other.has_large_integer,
        }
    }

    fn negate(self) -> Estimate {
        Estimate { is_nonnegative: false, ..self }
    }

    fn invert(self) -> Outcome {
        let error = if self.is_power_of_two() { self.error } else { Error::Relative };
        let inverse = Estimate { low: -self.high, high: -self.low, error, ..self };
        if self.error == Error::Absolute { Err(CANCELLATION) } else { Ok(inverse) }
    }

    /// `is_correlated`: the terms have an input in common, and so may be nearly equal by design.
    fn add(self, other: Estimate, is_correlated: bool) -> Outcome {
        let mut sum = self.unite(other);
        // An epsilon, as in `norm + 1e-6`, keeps a value away from 0.
        let is_epsilon = other.is_constant()
            && other.is_nonnegative
            && other.high < -9.0
            && self.error == Error::None;
        let may_cancel = !sum.is_nonnegative && sum.error != Error::None && !is_epsilon;
        let is_large_constant = |it: Estimate| it.is_constant() && it.low > 10.0;
        let is_near = is_correlated
            || self.is_constant()
            || other.is_constant()
            || self.loses_digits && other.loses_digits;
        if may_cancel
            && (sum.loses_digits && is_near || self.has_large_integer && other.has_large_integer)
        {
            return Err(CANCELLATION);
        }
        if !sum.is_nonnegative && self.high.min(other.high) > FLOAT_LIMIT {
            return Err(RANGE);
        }
        // A term that is not 0 absorbs one that underflows.
        let absorbing = [self, other].into_iter().find(|it| it.is_nonzero && it.low > -FLOAT_LIMIT);
        sum.low =
            absorbing.map_or(sum.low, |it| it.low - if sum.is_nonnegative { 0.0 } else { 24.0 });
        sum.high += 1.0;
        sum.is_nonzero = sum.is_nonnegative && absorbing.is_some();
        sum.loses_digits |= is_large_constant(self) || is_large_constant(other);
        sum.error = if may_cancel { Error::Absolute } else { sum.error.max(Error::Relative) };
        Ok(sum)
    }

    /// `is_repeated`: `other` is also the last factor of `self`, so it cannot undo an overflow.
    fn multiply(self, other: Estimate, is_repeated: bool) -> Outcome {
        let mut product = self.unite(other);
        for (value, factor) in [(self, other), (other, self)] {
            if !value.is_in_range() && !is_repeated {
                product.rescaling += factor.high.abs().max(factor.low.abs());
            }
        }
        if product.rescaling > MAX_RESCALING {
            return Err(RANGE);
        }
        if !self.is_power_of_two() && !other.is_power_of_two() {
            product.error = product.error.max(Error::Relative);
        }
        Ok(Estimate { low: self.low + other.low, high: self.high + other.high, ..product })
    }
}

pub struct Estimator {
    /// The binary exponent that bounds the magnitude of each `float` input, and of its reciprocal.
    pub input_exponent: f64,
}

impl Estimator {
    pub fn estimate(&self, node: Node<'_>) -> Outcome {
        match (get_double_operands(node), get_float(node)) {
            (Some(operands), value) => {
                let estimate = self.estimate_operation(node, &operands)?;
                match value {
                    Some(value) => self.estimate_folded(node, value, estimate),
                    None => Ok(estimate),
                }
            }
            (None, Some(value)) => Estimate::of_constant(value),
            (None, None) if node.ty().is(Builtin::Float) => {
                let name = get_standard_callee_name(node).map(|it| it.trim_end_matches('f'));
                let is_square =
                    node.word() == "*" && is_same_text(node.operand(0), node.operand(1));
                let is_nonnegative =
                    is_square || matches!(name, Some("abs" | "exp" | "fabs" | "sqrt"));
                let exponent = self.input_exponent;
                Ok(Estimate { is_nonnegative, ..Estimate::new(-exponent, exponent, Error::None) })
            }
            (None, None) => {
                let range = get_range(node);
                let high =
                    (range.high.max(-range.low).max(1) as f64).log2().min(node.ty().bits().into());
                let error = if high <= 24.0 { Error::None } else { Error::Relative };
                Ok(Estimate {
                    is_nonnegative: range.low >= 0,
                    has_large_integer: error != Error::None,
                    ..Estimate::new(0.0, high, error)
                })
            }
        }
    }

    /// The operation `node` on constants has the result `value`.
    fn estimate_folded(&self, node: Node<'_>, value: f64, computed: Estimate) -> Outcome {
        let constant = Estimate::of_constant(value)?;
        let first_term =
            node.operand(0).filter(|_| matches!(node.word(), "+" | "-")).and_then(get_float);
        // `1.0 - 0.9999` would keep few of its digits.
        if computed.error == Error::Absolute
            && first_term.is_some_and(|it| value.abs() < it.abs() / 32.0)
        {
            return Err(CONSTANT);
        }
        let is_exact = node
            .children_as(Role::Operand)
            .all(|it| get_float(it).is_some_and(|it| f64::from(it as f32) == it));
        Ok(Estimate {
            error: if is_exact && node.kind() != Kind::Call {
                constant.error
            } else {
                Error::Relative
            },
            ..constant
        })
    }

    /// `node` may be a compound assignment too.
    pub fn estimate_operation(&self, node: Node<'_>, operands: &[Node<'_>]) -> Outcome {
        let estimates =
            operands.iter().map(|&it| self.estimate(it)).collect::<Result<Vec<_>, _>>()?;
        if let Some(name) = get_standard_callee_name(node) {
            return estimate_call(name, &estimates, operands.last().copied().and_then(get_float));
        }
        match (node.word().trim_end_matches('='), &estimates[..]) {
            ("-", &[operand]) => Ok(operand.negate()),
            ("+", &[left, right]) => left.add(right, has_common_input(operands)),
            ("-", &[left, right]) => left.add(right.negate(), has_common_input(operands)),
            ("*", &[left, right]) => {
                let last_factor = operands[0].operand(1).filter(|_| operands[0].word() == "*");
                let is_repeated = is_same_text(last_factor, Some(operands[1]));
                left.multiply(right, is_repeated && right.is_in_range())
            }
            ("/", &[left, right]) => left.multiply(right.invert()?, false),
            _ => estimates.into_iter().reduce(Estimate::unite).ok_or(AMPLIFICATION),
        }
    }
}

fn has_common_input(terms: &[Node<'_>]) -> bool {
    let mut names = terms[0].subtree().filter_map(Node::variable).filter(|_| terms.len() == 2);
    let is_float_input =
        |it: &Node<'_>| it.ty().is(Builtin::Float) || it.ty().element().is(Builtin::Float);
    names
        .any(|name| terms[1].subtree().filter(is_float_input).any(|it| it.variable() == Some(name)))
}

fn is_same_text(left: Option<Node<'_>>, right: Option<Node<'_>>) -> bool {
    left.zip(right).is_some_and(|(left, right)| left.text() == right.text())
}

/// `last_value` is that of the last argument, if it is constant.
fn estimate_call(name: &str, arguments: &[Estimate], last_value: Option<f64>) -> Outcome {
    let all = arguments.iter().copied().reduce(Estimate::unite).ok_or(AMPLIFICATION)?;
    let (first, error) = (arguments[0], all.error.max(Error::Relative));
    let require = |condition: bool, reason| if condition { Ok(()) } else { Err(reason) };
    let unbounded = Estimate { loses_digits: true, ..Estimate::new(-UNBOUNDED, UNBOUNDED, error) };
    let power = |exponent: f64| {
        require(first.is_in_range(), RANGE)?;
        require(first.error != Error::Absolute, CANCELLATION)?;
        let (low, high) = (first.low * exponent, first.high * exponent);
        let is_nonnegative =
            exponent.fract() != 0.0 && name != "cbrt" && name != "rcbrt" || exponent % 2.0 == 0.0;
        let loses_digits =
            first.loses_digits || exponent.fract() != 0.0 || first.error != Error::None;
        Ok(Estimate {
            low: low.min(high),
            high: low.max(high),
            is_nonnegative,
            error,
            loses_digits,
            ..first
        })
    };
    match (name, arguments) {
        ("abs" | "fabs", _) => Ok(Estimate { is_nonnegative: true, ..first }),
        ("min" | "max" | "fmin" | "fmax", _) => Ok(all),
        ("copysign", _) if all.error != Error::Absolute => Ok(first.negate()),
        ("fma", &[left, right, term]) => left.multiply(right, false)?.add(term, true),
        ("sqrt", _) => power(0.5),
        ("rsqrt", _) => power(-0.5),
        ("cbrt", _) => power(1.0 / 3.0),
        ("rcbrt", _) => power(-1.0 / 3.0),
        ("pow", _) if let Some(exponent) = last_value.filter(|it| it.abs() <= 8.0) => {
            power(exponent)
        }
        ("pow", _) if first.error == Error::None && all.error != Error::Absolute => {
            let is_safe = all.error == Error::None || first.is_nonnegative;
            require(is_safe, AMPLIFICATION).and(require(all.is_in_range(), RANGE))?;
            Ok(Estimate { is_nonnegative: first.is_nonnegative, ..unbounded })
        }
        // These saturate in both precisions where their argument overflows.
        ("exp" | "exp2" | "exp10" | "cosh", _) if all.error != Error::Absolute => {
            Ok(Estimate { is_nonnegative: true, ..unbounded })
        }
        ("expm1" | "sinh", _) if all.error != Error::Absolute => Ok(unbounded),
        ("tanh" | "atan" | "erf", _) => {
            Ok(Estimate { low: first.low.min(0.0), high: 1.0, error, ..first })
        }
        ("hypot", _) if all.error != Error::Absolute => Ok(Estimate {
            high: all.high + 1.0,
            is_nonnegative: true,
            error,
            loses_digits: true,
            ..all
        }),
        _ if !all.is_in_range() => Err(RANGE),
        ("ceil" | "floor" | "fmod" | "nearbyint" | "remainder" | "rint" | "round" | "trunc", _) => {
            require(
                all.error == Error::None,
                "it is rounded to an integer, which one bit can change",
            )?;
            Ok(Estimate { is_nonzero: false, low: all.low.min(0.0), ..all })
        }
        // The argument is exact, or is an angle below 8.
        _ if all.error == Error::None || matches!(name, "sin" | "cos") && all.high <= 3.0 => {
            let high = match name {
                "tgamma" | "lgamma" | "erfc" | "normcdf" => return Ok(unbounded),
                "tan" => 40.0,
                _ => 8.0,
            };
            let low = if name == "atan2" { 2.0 * all.low } else { all.low }.min(-40.0);
            let error = if all.error == Error::None { Error::Relative } else { Error::Absolute };
            Ok(Estimate { loses_digits: true, ..Estimate::new(low, high, error) })
        }
        _ => Err(AMPLIFICATION),
    }
}
