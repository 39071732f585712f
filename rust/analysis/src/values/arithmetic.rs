//! Which operands give an arithmetic expression its type, and which its magnitude.

use crate::calls::{get_library_callee, get_standard_callee_name};
use cudaxform_facts::{Builtin, Kind, Node, Number, Role, Type, TypeKind};

/// The functions of `<math.h>` and CUDA that take only floating-point values, and have a
/// single-precision version.
#[rustfmt::skip]
pub const MATH_FUNCTIONS: &[&str] = &[
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "ceil", "copysign",
    "cos", "cosh", "cospi", "erf", "erfc", "erfinv", "exp", "exp10", "exp2", "expm1", "fabs", "fdim",
    "floor", "fma", "fmax", "fmin", "fmod", "hypot", "lgamma", "log", "log10", "log1p", "log2",
    "max", "min", "nearbyint", "normcdf", "pow", "rcbrt", "remainder", "rint", "round", "rsqrt",
    "sin", "sinh", "sinpi", "sqrt", "tan", "tanh", "tgamma", "trunc",
];

/// False for `bool` and for enumerations.
pub fn is_integer(ty: Type<'_>) -> bool {
    (2..=64).contains(&ty.bits()) && ty.get_qualified_name().is_empty()
}

pub fn is_ordering(node: Node<'_>) -> bool {
    node.kind() == Kind::Binary && matches!(node.word(), "<" | "<=" | ">" | ">=")
}

pub fn is_comparison(node: Node<'_>) -> bool {
    is_ordering(node) || (node.kind() == Kind::Binary && matches!(node.word(), "==" | "!="))
}

pub fn get_other_operand(operand: Node<'_>) -> Option<Node<'_>> {
    operand.parent()?.children_as(Role::Operand).find(|&other| other != operand)
}

pub fn strip_parentheses(node: Node<'_>) -> Node<'_> {
    node.operand(0).filter(|_| node.kind() == Kind::Paren).map_or(node, strip_parentheses)
}

/// `node` with the parentheses around it.
pub fn include_parentheses(node: Node<'_>) -> Node<'_> {
    node.ancestors().take_while(|outer| outer.kind() == Kind::Paren).last().unwrap_or(node)
}

/// The arguments of `call` for the parameters that its template declares with the type `ty`.
pub fn find_deduced_arguments<'p>(call: Node<'p>, ty: Type<'p>) -> Vec<Node<'p>> {
    let is_explicit = call.child(Role::Callee).is_none_or(|it| it.anchor().next().text() == "<");
    let primary = call.entity().and_then(|callee| callee.primary());
    let parameters = primary.filter(|_| ty.is_dependent() && !is_explicit).map(Node::parameters);
    let has_type =
        |parameter: Node<'p>| parameter.ty().without_reference().is_same_as(ty.without_reference());
    let pairs = parameters.into_iter().flatten().zip(call.arguments());
    pairs.filter(|&(it, _)| has_type(it)).map(|(_, it)| it).collect()
}

/// The arguments that must have one type, which is also that of the result of `call`.
fn find_uniform_arguments(call: Node<'_>) -> Vec<Node<'_>> {
    let is_explicit = || call.child(Role::Callee).is_none_or(|it| it.anchor().next().text() == "<");
    match get_standard_callee_name(call) {
        Some("min" | "max" | "abs") if !is_explicit() => call.arguments().collect(),
        Some(name) if (MATH_FUNCTIONS.contains(&name) || name == "nextafter") && !is_explicit() => {
            call.arguments().filter(|it| it.ty().shape() == TypeKind::Floating).collect()
        }
        Some(name) if name.starts_with("__shfl") => call.arguments().skip(1).take(1).collect(),
        _ if get_library_callee(call).is_some() => Vec::new(),
        _ => {
            let primary = call.entity().and_then(|callee| callee.primary());
            primary.map_or(Vec::new(), |it| find_deduced_arguments(call, it.converted_type()))
        }
    }
}

/// The operands whose type decides that of `node`.
pub fn get_typed_operands(node: Node<'_>) -> Vec<Node<'_>> {
    let operands = node.children_as(Role::Operand);
    match (node.kind(), node.word()) {
        _ if !node.ty().is_number() => Vec::new(),
        (Kind::Paren, _) | (Kind::Unary, "+" | "-" | "~" | "++" | "--") => operands.collect(),
        (Kind::Binary, "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^") => operands.collect(),
        (Kind::Binary, "<<" | ">>") | (Kind::Assign, _) => operands.take(1).collect(),
        (Kind::Binary, ",") | (Kind::Conditional, _) => operands.skip(1).collect(),
        (Kind::Call, _) => find_uniform_arguments(node),
        // Any other cast to `unsigned`, or one to a smaller type, truncates on purpose.
        (Kind::Cast, _) => {
            let user = include_parentheses(node).parent();
            let is_bounds_test = node.ty().is(Builtin::UnsignedInt)
                && user.is_some_and(|it| is_ordering(it) || it.kind() == Kind::Subscript);
            let is_kept = |operand: &Node<'_>| {
                let (from, to) = (operand.ty(), node.ty());
                is_integer(from) && (to.is(Builtin::Int) || to.is_same_as(from) || is_bounds_test)
            };
            operands.filter(is_kept).collect()
        }
        _ => Vec::new(),
    }
}

fn get_integer(node: Node<'_>) -> Option<i128> {
    match node.constant()? {
        Number::Integer(value) => Some(value),
        Number::Float(_) => None,
    }
}

/// Whether `node` is a product such as `blockIdx.x * blockDim.x`, which is not meant to wrap.
pub fn is_block_offset(node: Node<'_>) -> bool {
    let names = |name| node.subtree().any(|it| it.word() == name);
    names("blockDim") && (names("blockIdx") || names("gridDim"))
}

/// Whether `node` is an `unsigned` product of which only some bits are used, as in `i * 7919u % 13`
/// or `(key * multiplier) >> shift`. A shift by a few bits is a division.
fn is_reduced_product(node: Node<'_>) -> bool {
    let is_term =
        |it: &Node<'_>| it.kind() == Kind::Paren || matches!(it.word(), "+" | "-" | "*" | "^");
    let is_reduction = |outer: Node<'_>| {
        let is_division = || outer.operand(1).and_then(get_integer).is_some_and(|count| count < 8);
        outer.operand(0).is_some_and(|dividend| dividend.contains(node))
            && (outer.word() == "%" || outer.word() == ">>" && !is_division())
    };
    node.ty().is(Builtin::UnsignedInt)
        && !is_block_offset(node)
        && node.ancestors().find(|it| !is_term(it)).is_some_and(is_reduction)
}

/// Whether `node` relies on wrapping at its width, as a hash or a rotation does.
pub fn is_modular(node: Node<'_>) -> bool {
    // An odd factor with the suffix `u`, such as `69069u`, is a multiplier at a smaller size.
    let is_multiplier = |it: Node<'_>| {
        let is_suffixed = it.kind() == Kind::Literal && it.ty().is(Builtin::UnsignedInt);
        let is_block_factor = || node.subtree().any(|it| it.word() == "blockIdx");
        let limit = if is_suffixed && !is_block_factor() { 1 << 12 } else { 1 << 20 };
        get_integer(it).is_some_and(|it| it > limit && it % 2 == 1)
    };
    let is_left_shift = |it: Node<'_>| strip_parentheses(it).word() == "<<";
    let has_shifted_variable = |it: Node<'_>| is_left_shift(it) && it.constant().is_none();
    let has_right_shift = |it: Node<'_>| strip_parentheses(it).word() == ">>";
    let operands = || node.children_as(Role::Operand);
    match node.word() {
        _ if !matches!(node.kind(), Kind::Binary | Kind::Assign) || !is_integer(node.ty()) => false,
        "*" | "*=" => operands().any(is_multiplier) || is_reduced_product(node),
        // `hash + (hash << 10)`.
        "+" | "+=" | "-" => operands().any(|shift| {
            let shifted = strip_parentheses(shift).operand(0).filter(|_| is_left_shift(shift));
            let variable = shifted.and_then(Node::variable);
            variable.is_some() && variable == get_other_operand(shift).and_then(Node::variable)
        }),
        // `(x << 24) >> 24` drops the upper bits, and extends the sign.
        ">>" => operands().next().is_some_and(has_shifted_variable),
        "^" | "^=" => operands().any(has_shifted_variable),
        "|" => operands().any(has_shifted_variable) && operands().any(has_right_shift),
        _ => false,
    }
}

/// Whether `node` is modular, or continues a modular computation at the same width.
pub fn has_modular_result(node: Node<'_>) -> bool {
    let is_continued = |it: Node<'_>| {
        it.kind() == Kind::Paren || matches!(it.word(), "+" | "-" | "*" | "^" | "|" | "~" | "<<")
    };
    // The complement of an `unsigned` has as many ones as it is wide, unless it is a mask.
    let is_complement = |it: Node<'_>| {
        it.word() == "~"
            && it.ty().is(Builtin::UnsignedInt)
            && include_parentheses(it).parent().is_none_or(|user| !user.word().starts_with('&'))
            && it.constant().is_none()
    };
    node.walk(is_continued).any(|it| is_modular(it) || is_complement(it))
}

/// The operands of `node` with whose magnitude its own grows.
pub fn get_carrying_operands(node: Node<'_>) -> Vec<Node<'_>> {
    let mut operands = get_typed_operands(node);
    let is_small = |it: &Node<'_>| get_integer(*it).is_some_and(|it| (0..1 << 30).contains(&it));
    match node.word() {
        _ if is_modular(node) => operands.clear(),
        "/" if is_integer(node.ty()) => operands.truncate(1),
        "%" if operands.len() == 2 => drop(operands.remove(0)),
        // Only a mask that aligns keeps the high bits.
        "&" if !operands.iter().any(|it| {
            matches!(strip_parentheses(*it).word(), "~" | "-")
                && strip_parentheses(*it).kind() == Kind::Unary
        }) =>
        {
            operands.clear()
        }
        _ if get_standard_callee_name(node) == Some("min") && operands.iter().any(is_small) => {
            operands.clear();
        }
        _ => {}
    }
    operands
}

/// The outermost expression whose magnitude grows with that of `node`.
pub fn find_outermost_carrier(mut node: Node<'_>) -> Node<'_> {
    while let Some(parent) = node.parent().filter(|&it| get_carrying_operands(it).contains(&node)) {
        node = parent;
    }
    node
}

/// The outermost expression whose type follows that of `node`.
pub fn find_outermost_of_type(mut node: Node<'_>) -> Node<'_> {
    let follows = |outer: Node<'_>, inner| {
        outer.kind() != Kind::Cast && get_typed_operands(outer).iter().any(|it| it.id == inner)
    };
    while let Some(parent) = node.parent().filter(|&it| follows(it, node.id)) {
        node = parent;
    }
    node
}
