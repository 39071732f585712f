//! Adapts what is stored in a changed storage, and what uses its value.

use super::operations::is_division;
use super::planner::{Planner, Widened, is_signed};
use crate::calls::get_library_callee;
use crate::values::arithmetic::{
    find_deduced_arguments, find_outermost_carrier, get_other_operand, get_typed_operands,
    has_modular_result, is_comparison, is_integer, is_ordering, strip_parentheses,
};
use crate::values::constraints::find_modular_write;
use crate::values::format::find_format_index;
use crate::values::plan::Follow;
use crate::values::range::get_range;
use crate::values::signs::{may_be_below_zero, may_have_wrapped};
use crate::values::sinks::{
    accepts_new_width, is_braced, is_launch_dimension, is_stored, needs_old_instance,
};
use crate::values::storage::{Storage, needs_exact_type};
use crate::values::uses::{Usage, classify_use};
use cudaxform_facts::{Builtin, Kind, Node, Role, SymbolFlag, SymbolKind, Type, TypeKind};

impl<'p> Planner<'_, '_, 'p> {
    pub fn visit_storage(&mut self, storage: Storage<'p>, is_signed: bool) {
        let request = self.closure.request;
        let is_changed = !request.has_new_type(storage);
        for reference in storage.find_references().into_iter().filter(|_| is_changed) {
            match classify_use(reference) {
                Ok(Usage::Scanned(address)) => self.update_format(address, is_signed),
                _ if request.is_widening => self.visit_context(reference),
                _ => self.visit_converted_reference(reference),
            }
        }
        if is_changed && request.is_widening {
            self.check_writes(storage);
        }
        for write in storage.find_writes().into_iter().filter(|_| is_changed && request.is_widening)
        {
            self.widen_bitwise_assignment(write);
        }
        for value in storage.find_stored_values() {
            let widened = self.widen(value);
            let is_assignment = value.parent().is_some_and(|it| it.kind() == Kind::Assign);
            let is_name = Storage::of_expression(value).and_then(|it| self.closure.find_member(it));
            let has_new_type = request.new_type.is_same_as(value.ty())
                || is_name.is_some_and(|(_, own)| own == is_signed)
                || (storage.is_deduced() && widened == Some(is_signed));
            if !has_new_type
                && ((storage.is_deduced() && !is_assignment) || needs_exact_type(value))
            {
                self.cast_to_new_type(value, is_signed);
            } else if request.is_widening && is_changed {
                self.keep_converted_value(value, widened, storage, is_signed);
            } else if is_changed && !has_new_type {
                self.convert_braced_value(value, is_signed);
            }
        }
    }

    /// Refuses a write that is meant to lose the upper bits, or that may make a small `unsigned` wrap.
    fn check_writes(&mut self, storage: Storage<'p>) {
        if let Some(write) = find_modular_write(storage) {
            self.refuse(write, "relies on the width of the variable that it writes");
        }
        let is_small = |ty: Type<'_>| ty.bits() < 32 && !is_signed(ty);
        let inputs = storage.find_writes().into_iter().chain(storage.find_stored_values());
        let mut inputs = inputs.filter(|_| storage.get_value_type().is_some_and(is_small));
        if let Some(input) = inputs.find(|&it| may_be_below_zero(it)) {
            self.refuse_wrapped(input);
        }
    }

    /// Gives the mask of `&=` or `^=` the upper bits that it had, as a negative number.
    fn widen_bitwise_assignment(&mut self, write: Node<'p>) {
        let Some(mask) = write.operand(1).filter(|_| matches!(write.word(), "&=" | "^=")) else {
            return;
        };
        if self.widen(mask).is_none() {
            self.extend_sign(mask);
        }
    }

    /// `value` is stored in `storage`, whose new type has the signedness `to_signed`.
    fn keep_converted_value(
        &mut self,
        value: Node<'p>,
        widened: Widened,
        storage: Storage<'p>,
        to_signed: bool,
    ) {
        let Some(old) = storage.get_value_type() else { return };
        let inner = strip_parentheses(value);
        let is_truncation = inner.kind() == Kind::Cast
            && self.closure.request.is_narrow(inner.ty())
            && inner
                .operand(0)
                .is_some_and(|it| is_integer(it.ty()) && !self.closure.request.is_narrow(it.ty()));
        let is_step =
            value.parent().is_some_and(|it| it.kind() == Kind::Assign && it.word() != "=");
        let is_kept = widened.is_none() && self.closure.request.is_narrow(value.ty());
        let is_converted = is_signed(old) != is_signed(value.ty()) && value.ty().bits() >= 32;
        let has_sign_bit = |it: Node<'p>| {
            it.ty().is(Builtin::UnsignedInt)
                && it.is_folded()
                && get_range(it).low > i32::MAX.into()
        };
        if is_truncation && self.closure.request.follow != Follow::Required {
            self.recast(inner, to_signed);
        } else if is_kept && is_converted && has_modular_result(value) && !is_step {
            self.cast(value, old.canonical());
        } else if is_kept && is_converted && is_signed(old) && !is_step {
            if !get_range(value).is_small() && get_typed_operands(inner).is_empty()
                || may_have_wrapped(value)
                || has_sign_bit(value)
            {
                self.cast(value, old.canonical());
            }
        } else if is_signed(old)
            && is_converted
            && value.subtree().any(|it| {
                has_sign_bit(it) && it.parent().is_some_and(|it| it.word().starts_with(['|', '^']))
            })
        {
            match is_kept {
                true => self.cast(value, old.canonical()),
                false => self.refuse(value, "sets the sign bit of the old type"),
            }
        } else if is_kept && (is_step || may_be_below_zero(value)) {
            self.extend_sign(value);
        }
        let is_cast = self.casts.contains_key(&inner);
        let is_narrowing = match widened {
            Some(widened) => widened != to_signed,
            None if is_kept => !to_signed && (is_signed(value.ty()) || is_cast),
            None => is_signed(value.ty()) != to_signed && !is_truncation,
        };
        if is_narrowing && is_braced(value) && (!value.is_folded() || may_be_below_zero(value)) {
            if is_cast && is_kept {
                self.refuse(value, "needs a conversion that braces do not allow");
            }
            self.cast_to_new_type(value, to_signed);
        }
    }

    /// Widens the largest expression whose type follows that of `node`, and adapts what uses it.
    pub fn visit_context(&mut self, mut node: Node<'p>) {
        while let Some(parent) = node.parent().filter(|it| {
            self.closure.request.is_narrow(it.ty()) && get_typed_operands(*it).contains(&node)
        }) {
            node = parent;
        }
        let Some((widened, parent)) = self.widen(node).zip(node.parent()) else { return };
        let converted = node.converted_type();
        let target = Storage::find_target(node);
        if let Some((member, _)) = target.and_then(|it| self.closure.find_member(it)) {
            self.closure.join(self.member, member);
        } else if is_division(parent)
            && parent.is_write()
            && self.closure.request.is_narrow(parent.ty())
        {
            self.widen_division(parent);
        } else if is_comparison(parent) && is_integer(converted) {
            self.keep_comparison(node, widened);
        } else if needs_exact_type(node)
            || (parent.kind() == Kind::Switch && has_sentinel_label(parent))
            || (is_streamed_as_bits(node) && is_signed(node.ty()) && self.may_be_negative(node))
            || (self.closure.request.is_narrow(converted)
                && find_format_index(node).is_none()
                && rejects_narrowing(node, target))
        {
            self.cast(node, converted.canonical());
        } else if node.ty().bits() == 8
            && converted.bits() == 8
            && get_library_callee(parent).is_some()
        {
            // A stream prints a character, and not its number.
            self.cast(node, converted.canonical());
        } else if self.ignores_upper_bits(node, target) {
        } else if may_have_wrapped(node)
            && !is_size_or_offset(node)
            && parent.kind() != Kind::Switch
        {
            self.keep_wrapping(node);
        } else {
            self.keep_signedness(node, widened, target);
        }
    }

    /// Whether the use of `node` sees only its old bits, whether it is 0, or the address it gives.
    fn ignores_upper_bits(&self, node: Node<'p>, target: Option<Storage<'p>>) -> bool {
        let Some(parent) = node.parent().filter(|_| node.result_used()) else { return true };
        if parent.kind() == Kind::Switch {
            return false;
        }
        let is_generic = target.and_then(Storage::get_type).is_some_and(Type::is_dependent)
            || get_library_callee(parent).is_some()
                && accepts_new_width(node)
                && !is_launch_dimension(node);
        let stored =
            if parent.kind() == Kind::Assign { parent.ty() } else { node.converted_type() };
        let stored = if parent.kind() == Kind::Cast { parent.ty() } else { stored };
        !is_generic
            && find_format_index(node).is_none()
            && (stored.is(Builtin::Bool)
                || self.closure.request.is_narrow(stored)
                || stored.shape() == TypeKind::Pointer)
    }

    /// `node` has a new type with the sign `widened`, and its user sees all of its value.
    fn keep_signedness(&mut self, node: Node<'p>, mut widened: bool, target: Option<Storage<'p>>) {
        let generic = target.and_then(Storage::get_type).filter(|it| it.is_dependent());
        let converted = node.converted_type();
        let is_in_signed_division = node.parent().is_some_and(is_division) && is_signed(converted);
        let must_keep_sign = match is_signed(node.ty()) {
            _ if generic.is_some() || node.parent().is_some_and(|it| it.kind() == Kind::Switch) => {
                true
            }
            true => {
                is_in_signed_division
                    || self.may_be_negative(node)
                        && !(is_integer(converted) && converted.bits() == 64 && is_stored(node))
                    || node
                        .parent()
                        .is_some_and(|it| it.kind() == Kind::Binary && is_signed(it.ty()))
            }
            false => false,
        };
        if must_keep_sign && widened != is_signed(node.ty()) {
            widened = !widened;
            self.cast_to_new_type(node, widened);
        }
        if find_format_index(node).is_some() {
            self.update_format(node, widened);
        } else if let Some((call, ty)) = node.parent().zip(generic) {
            for argument in find_deduced_arguments(call, ty) {
                if argument != node && self.widen(argument) != Some(widened) {
                    self.cast_to_new_type(argument, widened);
                }
            }
        }
    }

    /// Keeps a comparison signed or unsigned. `operand` has a new type with the sign `widened`.
    fn keep_comparison(&mut self, operand: Node<'p>, widened: bool) {
        let Some(other) = get_other_operand(operand) else { return };
        let converted = operand.converted_type();
        let has_negative = self.may_be_negative(operand) || self.may_be_negative(other);
        if !self.closure.request.is_narrow(converted) {
            if has_negative && is_signed(converted) && is_signed(operand.ty()) && !widened {
                self.cast_to_new_type(operand, true);
            } else if may_have_wrapped(operand)
                && (is_signed(converted) || self.closure.request.follow != Follow::Indices)
            {
                self.refuse_wrapped(operand);
            }
            return;
        }
        let sum = strip_parentheses(operand);
        let mut terms = sum.children_as(Role::Operand).filter(|_| sum.word() == "+");
        if !is_signed(converted) && terms.any(|term| term.text() == other.text()) {
            return self.refuse(operand, "is tested for an overflow at its old width");
        }
        let is_equality = !operand.parent().is_some_and(is_ordering);
        if is_sentinel(other) && (is_equality || may_be_below_zero(operand)) {
            return self.cast(operand, converted.canonical());
        }
        let (other_widened, was_signed) = (self.widen(other), is_signed(converted));
        if other_widened.is_none() && !was_signed && may_be_below_zero(operand) {
            self.extend_sign(other);
        }
        let is_now_signed = widened && other_widened != Some(false);
        if is_now_signed == was_signed || !has_negative {
            return;
        }
        // Of two signed operands, one cast suffices; the first is chosen from both sides.
        let is_second =
            other_widened == Some(true) && other.id < operand.id && self.has_member(other);
        if widened != was_signed && (was_signed || !is_second) {
            self.cast_to_new_type(operand, was_signed);
        }
        if was_signed && other_widened == Some(false) {
            self.cast_to_new_type(other, true);
        }
    }
}

/// Whether a wider `value` would be an error, or could select another function or instance.
fn rejects_narrowing(value: Node<'_>, target: Option<Storage<'_>>) -> bool {
    let Some(parent) = value.parent() else { return false };
    let is_braced = is_braced(value);
    let Some(target @ Storage::Parameter(function, _)) = target else {
        let is_library_argument = value.role() == Role::Argument
            && parent.callees().first().is_some_and(|callee| callee.is(SymbolFlag::System));
        return is_braced || (is_library_argument && is_stored(value) && !accepts_new_width(value));
    };
    let (program, symbol) = (value.program, function.symbol());
    let mut namesakes = program.symbols_named(symbol.name());
    let is_overloaded = namesakes.any(|it| {
        it.kind() == SymbolKind::Function && it.entity() != function && function.meets(it.entity())
    });
    is_braced || is_overloaded || needs_old_instance(target)
}

/// Whether `node` is an offset from a pointer or a number of bytes, for which no wrapped value is valid.
fn is_size_or_offset(node: Node<'_>) -> bool {
    let value = find_outermost_carrier(node);
    let is_offset = value
        .parent()
        .is_some_and(|it| it.kind() == Kind::Subscript || it.ty().shape() == TypeKind::Pointer);
    is_offset || value.subtree().any(|it| it.kind() == Kind::Unevaluated)
}

/// Whether `node` is a constant such as `UINT_MAX`, which a wrapped or negative value equals only at
/// the old width.
fn is_sentinel(node: Node<'_>) -> bool {
    node.converted_type().is(Builtin::UnsignedInt)
        && node.constant().is_some()
        && !(0..=i32::MAX.into()).contains(&get_range(node).low)
}

fn has_sentinel_label(switch: Node<'_>) -> bool {
    let labels = switch.subtree().filter(|it| it.kind() == Kind::Label);
    labels.flat_map(Node::children).filter(|it| it.role() != Role::Body).any(is_sentinel)
}

/// Whether `node` goes to a stream that may print the bits of a negative number.
fn is_streamed_as_bits(node: Node<'_>) -> bool {
    let is_base = |it: Node<'_>| it.kind() == Kind::Name && matches!(it.word(), "hex" | "oct");
    node.parent().and_then(get_library_callee).is_some_and(|it| it.name() == "operator<<")
        && node.root().subtree().any(is_base)
}
