//! The state of the planning of casts, and its elementary edits.

use crate::Unknown;
use crate::values::arithmetic::{
    find_outermost_carrier, get_typed_operands, has_modular_result, strip_parentheses,
};
use crate::values::closure::Closure;
use crate::values::constraints::holds_negative_values;
use crate::values::indices::is_index;
use crate::values::plan::{ExpressionEdit, Follow, Seed};
use crate::values::range::get_range;
use crate::values::signs::{may_be_below_zero, may_have_wrapped};
use crate::values::sinks::is_stored;
use crate::values::storage::Storage;
use cudaxform_facts::{Builtin, Node, Role, Tok, Type, TypeKind};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// None if an expression keeps its type; otherwise whether its new type is signed.
pub type Widened = Option<bool>;

/// By start offset, the end and the new text of each conversion.
pub type Conversions = BTreeMap<usize, (usize, String)>;

pub struct Planner<'c, 'a, 'p> {
    pub closure: &'c mut Closure<'a, 'p>,
    /// The member for which expressions are being examined.
    pub member: usize,
    /// Each examined expression, with the member that it was examined for.
    pub results: FxHashMap<Node<'p>, (usize, Widened)>,
    /// By operand. A later cast replaces an earlier one.
    pub casts: IndexMap<Node<'p>, (usize, String)>,
    pub recasts: Vec<(usize, ExpressionEdit<'p>)>,
    /// By token of a format string, with a member that needs them.
    pub formats: IndexMap<Tok<'p>, (usize, Conversions)>,
}

pub fn is_signed(ty: Type<'_>) -> bool {
    ty.shape() == TypeKind::Signed
}

/// Whether `node` is an offset that relies on `unsigned` wrapping to be negative, and fits an `int`.
pub fn is_wrapped_negative(node: Node<'_>) -> bool {
    let range = get_range(node);
    let has_signed_values = |storage: Storage<'_>| {
        let values = storage.find_stored_values();
        !values.is_empty() && values.into_iter().all(|value| value.ty().is(Builtin::Int))
    };
    let is_constant = node.constant().is_some();
    node.ty().is(Builtin::UnsignedInt)
        && (may_have_wrapped(node) || range.low < 0 && range.is_small())
        && (range.is_small()
            || is_constant
            || Storage::of_expression(node).is_some_and(has_signed_values))
}

impl<'p> Planner<'_, '_, 'p> {
    pub fn cast(&mut self, operand: Node<'p>, ty: &str) {
        let entry = (self.member, ty.to_owned());
        // The parentheses of a constant such as `UINT_MAX` are in its definition.
        let is_macro_constant = operand.is_folded() && operand.anchor().in_macro();
        let operand = if is_macro_constant { operand } else { strip_parentheses(operand) };
        if let Some((earlier, _)) = self.casts.insert(operand, entry) {
            self.closure.join(self.member, earlier);
        }
    }

    /// `predicate` completes a sentence about `node`.
    pub fn refuse(&mut self, node: Node<'p>, predicate: &str) {
        let reason = format!("`{}` {predicate}", node.text().unwrap_or_default());
        self.closure.obstacles.push((self.member, Unknown::new(node, reason)));
    }

    pub fn cast_to_new_type(&mut self, operand: Node<'p>, is_signed: bool) -> Widened {
        let request = self.closure.request;
        self.cast(operand, request.new_type.get_spelling(is_signed));
        Some(is_signed)
    }

    pub fn recast(&mut self, cast: Node<'p>, is_signed: bool) {
        let ty = self.closure.request.new_type.get_spelling(is_signed).to_owned();
        self.recasts.push((self.member, ExpressionEdit::Recast { cast, ty }));
    }

    /// Whether `node` is not known to be at least 0. For a member that becomes unsigned, the request
    /// states that it is, unless the code shows otherwise.
    pub fn may_be_negative(&self, node: Node<'p>) -> bool {
        let storage = Storage::of_expression(node);
        let operands = get_typed_operands(node);
        match storage.and_then(|it| Some((it, self.closure.find_member(it)?.1))) {
            _ if may_be_below_zero(node) => true,
            Some((storage, _)) if !is_signed(node.ty()) => {
                let mut values = storage.find_stored_values().into_iter();
                values.any(|it| is_signed(it.ty()) && get_range(it).low < 0)
            }
            Some((storage, false)) => holds_negative_values(storage),
            _ if operands.is_empty() => get_range(node).low < 0,
            _ => {
                (get_range(node).low < 0 || !is_signed(node.ty()))
                    && operands.into_iter().any(|it| self.may_be_negative(it))
            }
        }
    }

    /// Whether the type of `node` follows that of a member.
    pub fn has_member(&self, node: Node<'p>) -> bool {
        Storage::of_expression(node).is_some_and(|it| self.closure.find_member(it).is_some())
            || self.closure.members.contains_key(&Seed::Expression(node))
            || get_typed_operands(node).into_iter().any(|it| self.has_member(it))
    }

    /// `operand` keeps its type, and is added to a wider value. If it has wrapped, it must do so at
    /// the new width.
    pub fn extend_sign(&mut self, operand: Node<'p>) {
        let value = find_outermost_carrier(operand);
        let is_followed =
            Storage::find_target(value).is_some_and(|it| self.closure.find_member(it).is_some());
        let is_truncated = is_stored(value)
            && self.closure.request.is_narrow(value.converted_type())
            && !is_followed
            && value.role() != Role::Argument;
        if is_wrapped_negative(operand) {
            self.cast(operand, "int");
        } else if may_have_wrapped(operand) && !has_modular_result(operand) && !is_truncated {
            self.refuse_wrapped(operand);
        }
    }

    /// The use of `node` depends on the width at which it wraps. What is no index can keep the old
    /// width, if only indices are to be widened.
    pub fn keep_wrapping(&mut self, node: Node<'p>) -> Widened {
        if self.closure.request.follow == Follow::Indices && !is_index(node) {
            self.cast(node, node.ty().canonical());
            return None;
        }
        self.refuse_wrapped(node);
        Some(false)
    }

    pub fn refuse_wrapped(&mut self, node: Node<'p>) {
        let reason = format!(
            "`{}` may be negative as an `unsigned`, and this use depends on the width at which it wraps",
            node.text().unwrap_or_default()
        );
        self.closure.wraps.push((self.member, Unknown::new(node, reason)));
    }
}
