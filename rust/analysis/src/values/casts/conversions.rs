//! Adapts the uses of a storage whose new type is not a wider integer.

use super::operations::is_division;
use super::planner::{Planner, is_signed};
use crate::values::arithmetic::{
    find_outermost_of_type, get_typed_operands, include_parentheses, is_comparison, is_integer,
};
use crate::values::format::find_format_index;
use crate::values::plan::TypeClass;
use crate::values::signs::may_be_below_zero;
use crate::values::sinks::{is_braced, is_stored};
use crate::values::storage::{Storage, needs_exact_type};
use cudaxform_facts::{Kind, Node, Role, Type, TypeKind};

impl<'p> Planner<'_, '_, 'p> {
    /// Whether a narrower integer type, or one of the other signedness, for `reference` could change
    /// the value of `expression`, whose type follows it.
    fn changes_arithmetic(&self, reference: Node<'p>, expression: Node<'p>) -> bool {
        let TypeClass::Integer { bits, is_signed: to_signed } = self.closure.request.new_type.class
        else {
            return false;
        };
        let old = reference.ty();
        if !is_integer(old) || !reference.only_reads() {
            return false;
        }
        let has_operator = |operators: &[&str]| {
            let mut path = reference.ancestors().take_while(|&it| expression.contains(it));
            path.any(|it| operators.contains(&it.word()))
        };
        let (comparison, converted) =
            (expression.parent().filter(|&it| is_comparison(it)), expression.converted_type());
        // A sum or a product that is stored in an integer of at most this width has the same bits.
        let stored =
            expression.parent().filter(|it| it.kind() == Kind::Assign).map_or(converted, Node::ty);
        let is_generic = Storage::find_target(expression)
            .and_then(Storage::get_type)
            .is_none_or(Type::is_dependent)
            && expression.role() == Role::Argument;
        let is_modular = is_stored(expression)
            && is_integer(stored)
            && stored.bits() <= bits
            && !is_generic
            && !reference
                .ancestors()
                .take_while(|&it| expression.contains(it))
                .any(|it| it.kind() == Kind::Call || is_division(it));
        let comparison = comparison.or(expression.parent().filter(|&it| is_division(it)));
        let depends_on_sign = !is_modular && (expression.result_used() || comparison.is_some());
        let mut parts = comparison
            .unwrap_or(expression)
            .walk(|it| is_comparison(it) || !get_typed_operands(it).is_empty());
        let switch = expression.parent().filter(|it| it.kind() == Kind::Switch);
        if switch.is_some() && to_signed != is_signed(old) {
            return true;
        }
        let is_negative = |part: Node<'p>| {
            part.word() == "-"
                || is_integer(part.ty())
                    && get_typed_operands(part).is_empty()
                    && self.may_be_negative(part)
        };
        let is_sum = |it: Node<'p>| {
            matches!(it.word(), "+" | "-") && it.children().all(|it| !it.is_folded())
        };
        let has_sum = reference.ancestors().take_while(|&it| expression.contains(it)).any(is_sum);
        (bits < old.bits() && bits >= 32 && (has_operator(&["*", "<<"]) || has_sum && !is_modular))
            || (to_signed != is_signed(old) && depends_on_sign && parts.any(is_negative))
    }

    /// For a change that is not a widening.
    pub fn visit_converted_reference(&mut self, reference: Node<'p>) {
        let node = find_outermost_of_type(reference);
        let new_type = self.closure.request.new_type;
        let is_member =
            Storage::find_target(node).is_some_and(|it| self.closure.find_member(it).is_some());
        if new_type.class == TypeClass::Floating {
            self.unify_arguments(reference, node);
        }
        if (needs_exact_type(node) || is_braced(node) && node.ty().is_number()) && !is_member {
            return self.cast(node, node.converted_type().canonical());
        }
        if self.changes_arithmetic(reference, node) {
            return self.cast(reference, reference.ty().canonical());
        }
        let write = include_parentheses(reference)
            .parent()
            .filter(|it| it.is_write() && it.operand(0) == Some(include_parentheses(reference)));
        if let (Some(write), TypeClass::Integer { is_signed: to_signed, .. }) =
            (write, new_type.class)
            && to_signed != is_signed(reference.ty())
            && write.subtree().any(may_be_below_zero)
        {
            if is_division(write) {
                self.refuse(write, "would change its signedness, and an operand may be negative");
            } else if write.result_used() {
                return self.cast(write, reference.ty().canonical());
            }
        }
        match new_type.class {
            _ if find_format_index(node).is_none() => {}
            TypeClass::Floating if node.ty().shape() == TypeKind::Floating => {}
            TypeClass::Integer { is_signed, .. } if is_integer(node.ty()) && node == reference => {
                self.update_format(node, is_signed)
            }
            _ if node.ty().shape() == TypeKind::Pointer && node.ty().element().bits() != 8 => {}
            _ if node.ty().is_number() => self.cast(node, node.ty().canonical()),
            _ => self.refuse(node, "is a variadic argument, and must keep its type"),
        }
    }

    /// Casts the other arguments of each overloaded math function between `reference` and `expression`.
    fn unify_arguments(&mut self, reference: Node<'p>, expression: Node<'p>) {
        let path = reference.ancestors().take_while(|&it| expression.contains(it));
        for argument in path.filter(|it| it.kind() == Kind::Call).flat_map(get_typed_operands) {
            if !self.has_member(argument) {
                self.cast_to_new_type(argument, true);
            }
        }
    }

    /// Casts `value` where braces would reject its conversion to the new type.
    pub fn convert_braced_value(&mut self, value: Node<'p>, to_signed: bool) {
        let new_type = self.closure.request.new_type;
        let is_small_integer =
            value.ty().bits() > 0 && value.value_text().parse::<u8>().is_ok_and(|it| it < 128);
        let is_lossless = match new_type.class {
            TypeClass::Floating => {
                value.ty().shape() == TypeKind::Floating
                    && (value.is_folded() || new_type.canonical != "float")
            }
            TypeClass::Integer { .. } => false,
            TypeClass::Other => true,
        };
        if is_braced(value) && !is_small_integer && !is_lossless {
            self.cast_to_new_type(value, to_signed);
        }
    }
}
