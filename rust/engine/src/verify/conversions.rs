//! Checks that the operands which a fix copies keep their implicit conversions.

use super::comparison::{Comparison, Fault};
use super::trees::TreePair;
use crate::change::RefusalReason;
use crate::difference::Difference;
use crate::pattern::{include_conversions, strip_transparent};
use cudaxform_facts::{Builtin, Kind, Node, NodeFlag, Number, Role, Tok, Type, TypeKind};

pub const RETYPE_REMEDY: &str =
    "narrow the rule with `types`, cast in the fix, or set `allow_retype = true`";

impl<'p> Comparison<'p> {
    /// `fmaf(i, j, x)` to `i * j + x` would multiply integers where the original multiplied floats.
    pub fn check_lost_conversion(
        &mut self,
        pair: &TreePair<'p>,
        operation: Node<'p>,
    ) -> Option<Fault> {
        (operation.kind() == Kind::Variable || pair.is_inserted(operation)).then_some(())?;
        let operands =
            get_unprototyped_operands(operation).filter(|new| new.is(NodeFlag::Expression));
        let (old, new_type) = operands.map(strip_transparent).find_map(|new| {
            let old = pair.find_counterparts(new).find(|old| old.kind() == new.kind())?;
            let (old, new_type) =
                (include_conversions(old), include_conversions(new).converted_type());
            may_differ(operation, old, new_type).then_some((old, new_type))
        })?;
        let author = find_auto(operation).unwrap_or(operation.get_primary_token());
        let mut suspects = self.find_authors(author);
        suspects.retain(|change| {
            let mut differences = self.edits.get_differences(std::slice::from_ref(change));
            differences.any(|it| *it == Difference::SameConversions)
        });
        let (text, from, to) =
            (old.text().unwrap_or_default(), old.converted_type().spelling(), new_type.spelling());
        let reason = format!(
            "after the fix, `{text}` would be an operand of type `{to}` instead of `{from}`"
        );
        let obstacle = RefusalReason::new(old.position(), reason, RETYPE_REMEDY);
        (!suspects.is_empty()).then_some(Fault { obstacle, suspects })
    }
}

/// The operands whose converted type the fix neither spells nor takes from a declaration.
fn get_unprototyped_operands(operation: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let first_index = match operation.kind() {
        Kind::Call => operation.symbol().and_then(|callee| {
            let index = callee.get_parameter_names().iter().position(|name| *name == "...")?;
            Some(index + 1)
        }),
        Kind::Variable => find_auto(operation).map(|_| 0),
        Kind::Binary | Kind::Conditional | Kind::Assign | Kind::Unary | Kind::Subscript => Some(0),
        Kind::If | Kind::Loop | Kind::Switch | Kind::Cast | Kind::Member | Kind::Unevaluated => {
            Some(0)
        }
        _ => None,
    };
    operation
        .children()
        .skip(first_index.unwrap_or(usize::MAX))
        .filter(|it| it.role() != Role::Body)
}

fn find_auto(variable: Node<'_>) -> Option<Tok<'_>> {
    let tokens = variable.tokens().filter(|_| variable.kind() == Kind::Variable)?.iter();
    tokens.take_while(|&token| token != variable.anchor()).find(|token| token.text() == "auto")
}

/// Whether `operation` may compute something else with `old` converted to `new_type`.
fn may_differ(operation: Node<'_>, old: Node<'_>, new_type: Type<'_>) -> bool {
    let old_type = old.converted_type();
    if matches!(operation.kind(), Kind::Member | Kind::Unevaluated) {
        // A base class has other members than the derived one, and a pointer another size than the array.
        let get_class = |ty: Type<'_>| match ty.shape() {
            TypeKind::Pointer if operation.kind() == Kind::Member => {
                ty.element().canonical().to_owned()
            }
            _ => ty.canonical().to_owned(),
        };
        return old.role() == Role::Argument
            && !old_type.is_dependent()
            && get_class(old_type) != get_class(old.ty());
    }
    let is_kept = old_type.is_same_as(new_type)
        || operation.kind() == Kind::Cast && old_type.is_same_as(operation.ty());
    if !old.ty().is_number() || !old_type.is_number() || !new_type.is_number() || is_kept {
        return false;
    }
    let was_converted = !old_type.is_same_as(old.ty());
    let is_floating = |ty: Type<'_>| ty.shape() == TypeKind::Floating;
    let is_same_class = is_floating(old_type) == is_floating(new_type);
    let keeps_value = is_exact(old, old_type) && is_exact(old, new_type);
    // A comparison and an operator convert their operands for each other, and a context does not.
    let was_operand = old.role() == Role::Operand
        && old.parent().is_some_and(|it| matches!(it.kind(), Kind::Binary | Kind::Conditional));
    let loses_conversion = was_converted && !was_operand && !is_exact(old, old_type);
    match (operation.kind(), operation.word()) {
        (Kind::Call, _) => was_converted && (!is_same_class || old_type.bits() > new_type.bits()),
        (Kind::Cast, _) => loses_conversion,
        (Kind::Variable, _) => was_converted && old.role() == Role::Init,
        _ if new_type.is(Builtin::Bool) => loses_conversion,
        (Kind::Conditional, _) => !keeps_value && (!was_operand || !is_exact(old, new_type)),
        // A negative index is invalid either way.
        (Kind::Subscript, _) if is_same_class && old_type.bits() > old.ty().bits() => false,
        (Kind::Unary, "-" | "~") => was_converted && !was_operand,
        (Kind::Assign | Kind::Unary | Kind::Subscript | Kind::Switch, _) | (_, ",") => {
            loses_conversion
        }
        (_, "<" | "<=" | ">" | ">=" | "==" | "!=") => !keeps_value && !was_operand && was_converted,
        _ if old.is_folded() && keeps_value && (is_same_class || is_floating(new_type)) => false,
        (_, operator) => {
            let is_narrowed =
                new_type.bits() > 0 && (!is_same_class || old_type.bits() > new_type.bits());
            let is_arithmetic = matches!(operator, "+" | "-" | "*" | "/" | "<<");
            was_converted && (old.role() == Role::Argument || is_arithmetic && is_narrowed)
        }
    }
}

/// Whether `ty` holds each value of `operand`.
fn is_exact(operand: Node<'_>, ty: Type<'_>) -> bool {
    let own = operand.ty();
    let get_precision = |ty: Type<'_>| match (ty.shape(), ty.get_builtin()) {
        (_, Builtin::Float) => 24,
        (TypeKind::Floating, _) => 53,
        (shape, _) => ty.bits() - u32::from(shape == TypeKind::Signed),
    };
    match (operand.constant().filter(|_| operand.is_folded()), own.shape(), ty.shape()) {
        (Some(Number::Integer(value)), _, shape) => {
            (value >= 0 || shape != TypeKind::Unsigned)
                && value.unsigned_abs().checked_shr(get_precision(ty)).unwrap_or(0) == 0
        }
        (_, TypeKind::Floating, TypeKind::Signed | TypeKind::Unsigned)
        | (_, TypeKind::Signed, TypeKind::Unsigned) => false,
        _ => get_precision(own) <= get_precision(ty),
    }
}
