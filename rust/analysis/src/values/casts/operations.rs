//! Makes operations compute in the new type, and keeps hashes at their width.

use super::planner::{Planner, Widened, is_signed, is_wrapped_negative};
use crate::values::arithmetic::{
    find_outermost_carrier, get_typed_operands, has_modular_result, strip_parentheses,
};
use crate::values::plan::Follow;
use crate::values::range::get_range;
use crate::values::signs::{may_be_below_zero, may_have_wrapped};
use crate::values::sinks::is_stored;
use crate::values::storage::Storage;
use cudaxform_facts::{Kind, Node, Role};

/// Whether `node` is a literal such as `0xffffffe0`, which must also keep the new upper bits.
fn is_alignment_mask(node: Node<'_>) -> bool {
    let value = node.value_text().parse::<u32>().ok().filter(|_| node.kind() == Kind::Literal);
    value
        .map(u32::wrapping_neg)
        .is_some_and(|size| size.is_power_of_two() && (2..=1 << 16).contains(&size))
}

pub fn is_division(node: Node<'_>) -> bool {
    matches!(node.kind(), Kind::Binary | Kind::Assign)
        && matches!(node.word().trim_end_matches('='), "/" | "%" | ">>")
}

impl<'p> Planner<'_, '_, 'p> {
    /// Makes `node` compute its value without wrapping at its old width.
    pub fn widen(&mut self, node: Node<'p>) -> Widened {
        if !self.closure.request.is_narrow(node.ty()) {
            return None;
        }
        if let Some(&(member, widened)) = self.results.get(&node) {
            self.closure.join(self.member, member);
            return widened;
        }
        let widened = self.widen_uncached(node);
        self.results.insert(node, (self.member, widened));
        widened
    }

    fn widen_uncached(&mut self, node: Node<'p>) -> Widened {
        let storage = Storage::of_expression(node).filter(|_| node.kind() != Kind::Paren);
        if let Some((member, is_signed)) = storage.and_then(|it| self.closure.find_member(it)) {
            self.closure.join(self.member, member);
            return Some(is_signed);
        }
        if matches!(node.kind(), Kind::Binary | Kind::Unary)
            && !node.is_write()
            && has_modular_result(node)
        {
            self.restore_operands(node);
            return None;
        }
        let operands = get_typed_operands(node);
        if is_division(node) {
            return self.widen_division(node);
        }
        let results: Vec<_> = operands.iter().map(|&operand| self.widen(operand)).collect();
        // An unsigned operand makes the result unsigned.
        let widened = results.iter().flatten().min().copied();
        let is_cast_needed = matches!(node.kind(), Kind::Binary | Kind::Unary)
            && widened.is_none()
            && self.may_wrap(node);
        let has_wrapped_member = || {
            operands
                .iter()
                .zip(&results)
                .any(|(&it, result)| result.is_some() && may_be_below_zero(it))
        };
        let is_extended = match node.word() {
            _ if widened.is_none() && !is_cast_needed => false,
            "+" | "-" | "*" | "|" | "^" | "<<" => true,
            "&" => has_wrapped_member(),
            _ => node.kind() != Kind::Cast && may_be_below_zero(node),
        };
        for (&operand, _) in operands.iter().zip(&results).filter(|(_, it)| it.is_none()) {
            if widened.is_some() && node.word() == "&" && is_alignment_mask(operand) {
                self.cast(operand, "int");
            } else if is_extended {
                self.extend_sign(operand);
            }
        }
        match (node.kind(), widened) {
            (Kind::Cast, Some(_)) if self.keeps_cast(node) => None,
            (Kind::Cast, Some(_)) => {
                self.recast(node, is_signed(node.ty()));
                Some(is_signed(node.ty()))
            }
            (Kind::Call, Some(_)) => {
                let is_signed = is_signed(node.ty())
                    || widened == Some(true)
                        && !operands.iter().any(|&it| self.may_be_negative(it));
                for (operand, _) in
                    operands.into_iter().zip(results).filter(|(_, it)| *it != Some(is_signed))
                {
                    self.cast_to_new_type(operand, is_signed);
                }
                Some(is_signed)
            }
            _ if is_cast_needed => {
                let is_generic = |it: &Node<'p>| it.as_written().ty().is_dependent();
                let candidates = operands.into_iter().filter(|it| !is_generic(it));
                let operand = candidates.min_by_key(|&it| {
                    (is_wrapped_negative(it), strip_parentheses(it).is_folded())
                })?;
                if is_wrapped_negative(operand) {
                    self.refuse_wrapped(operand);
                }
                let is_signed = self.closure.members[self.member]
                    || (is_signed(node.ty()) && self.may_be_negative(node) && node.word() == "-");
                self.cast_to_new_type(operand, is_signed)
            }
            _ => widened,
        }
    }

    /// A quotient depends on the signedness and the width of its operands.
    pub fn widen_division(&mut self, node: Node<'p>) -> Widened {
        let is_shift = node.word().starts_with(">>");
        let operands: Vec<_> =
            node.children_as(Role::Operand).take(if is_shift { 1 } else { 2 }).collect();
        let was_signed = operands.iter().all(|it| is_signed(it.ty()) || it.ty().bits() < 32);
        let mut results: Vec<_> = (operands.iter())
            .map(|&it| {
                let is_kept = !was_signed && may_be_below_zero(it) && !self.has_member(it);
                if is_kept { None } else { self.widen(it) }
            })
            .collect();
        let is_now_signed = results.iter().flatten().min().copied()?;
        let has_negative = operands.iter().any(|&operand| self.may_be_negative(operand));
        let is_mask = node.word().starts_with('%')
            && operands[1].value_text().parse().is_ok_and(u64::is_power_of_two);
        for (&operand, result) in operands.iter().zip(&mut results) {
            let is_assigned = node.is_write() && operand.index() == 0;
            match (was_signed, *result) {
                // One unsigned operand would make the whole operation unsigned.
                (true, Some(false)) if has_negative && !is_assigned => {
                    *result = self.cast_to_new_type(operand, true);
                }
                (true, Some(false)) if operands.iter().any(|&it| may_be_below_zero(it)) => {
                    self.refuse(node, "would be unsigned, and an operand may be negative");
                }
                (true, _) => {}
                (false, _) if is_assigned => {
                    if may_be_below_zero(operand) && (result.is_some() || is_signed(operand.ty())) {
                        self.refuse_wrapped(operand);
                    }
                }
                (false, Some(_)) if may_be_below_zero(operand) && !is_mask => {
                    *result = self.keep_wrapping(operand)
                }
                (false, None) if is_signed(operand.ty()) && self.may_be_negative(operand) => {
                    self.cast(operand, "unsigned int");
                }
                (false, Some(true)) if is_now_signed && self.may_be_negative(operand) => {
                    *result = self.cast_to_new_type(operand, false);
                }
                _ => {}
            }
        }
        if node.is_write() { results[0] } else { results.into_iter().flatten().min() }
    }

    /// Whether `cast` stays as it is, because what takes its value keeps a narrow type.
    fn keeps_cast(&self, cast: Node<'p>) -> bool {
        let (request, value) = (self.closure.request, find_outermost_carrier(cast));
        let is_followed =
            Storage::find_target(value).is_some_and(|it| self.closure.find_member(it).is_some());
        request.follow == Follow::Required
            || cast
                .operand(0)
                .is_some_and(|it| may_have_wrapped(it) && it.ty().is_same_as(cast.ty()))
            || (is_stored(value) && request.is_narrow(value.converted_type()) && !is_followed)
    }

    /// Whether the operation `node`, on operands of its old type, may wrap or overflow.
    fn may_wrap(&self, node: Node<'p>) -> bool {
        let (range, is_unsigned) = (get_range(node), !is_signed(node.ty()));
        let is_large = |operand: Node<'p>| !get_range(operand).is_small();
        let is_mask = || {
            node.ancestors()
                .find(|it| it.kind() != Kind::Paren)
                .is_some_and(|it| matches!(it.word(), "&" | "&="))
        };
        match (node.kind(), node.word()) {
            (Kind::Unary, "~") => is_unsigned && is_mask(),
            (_, "+" | "-") if is_unsigned && range.low < 0 && may_be_below_zero(node) => true,
            (Kind::Binary, "+") => node.children_as(Role::Operand).all(is_large),
            (Kind::Binary, "*") => !range.is_small(),
            (Kind::Binary, "<<") => {
                !range.is_small() && !node.children().all(|it| it.constant().is_some())
            }
            _ => false,
        }
    }

    /// Casts each changed storage in a modular computation back to its old type.
    fn restore_operands(&mut self, node: Node<'p>) {
        let storage = Storage::of_expression(node);
        match storage.and_then(|it| self.closure.find_member(it)) {
            Some((member, _)) if self.closure.request.is_narrow(node.ty()) => {
                self.closure.join(self.member, member);
                self.cast(node, node.ty().canonical());
            }
            _ if node.is_write() => {
                if self.widen(node).is_some() {
                    self.cast(node, node.ty().canonical());
                }
            }
            _ => get_typed_operands(node).into_iter().for_each(|it| self.restore_operands(it)),
        }
    }
}
