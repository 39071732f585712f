//! Checks that each expression keeps its type, value and instance, unless a change retypes.
//!
//! A name takes these from its declaration, which is compared itself, and a literal such as
//! `__LINE__` from its position. A difference in any other expression must come from an operand.

use super::bindings::get_call;
use super::comparison::{Comparison, Fault};
use super::trees::TreePair;
use crate::change::RefusalReason;
use cudaxform_facts::{Kind, Node, NodeFlag, Role, SymbolKind, Type};

impl<'p> Comparison<'p> {
    pub fn check_values(&mut self, pair: &TreePair<'p>, faults: &mut Vec<Fault>) {
        let nodes: Vec<_> = pair.root.subtree().collect();
        // By node: something below it is new or differs.
        let mut has_cause = vec![false; nodes.len()];
        for (index, &new) in nodes.iter().enumerate().rev() {
            let is_alike =
                |old: &Node<'p>| old.kind() == new.kind() && old.is(NodeFlag::Expression);
            let counterparts = pair.find_counterparts(new).filter(is_alike);
            let mut differs = pair.is_inserted(new);
            if let Some(first) = counterparts.clone().next() {
                differs =
                    counterparts.clone().all(|old| self.describe_difference(old, new).is_some());
                let unexplained =
                    counterparts.map(|old| match self.describe_difference(old, new) {
                        None => self.describe_conversion(pair, old, new),
                        Some(_) if has_cause[index] || self.is_own_cause(old, new) => None,
                        difference => difference,
                    });
                // One counterpart that agrees is enough, and None is the least.
                let difference = unexplained.min().flatten();
                faults
                    .extend(difference.map(|difference| self.make_value_fault(first, &difference)));
            }
            if let Some(parent) = new.parent() {
                has_cause[pair.get_index(parent)] |= differs || has_cause[index];
            }
        }
    }

    /// Whether `new` takes its type and value from a declaration or from its position.
    fn is_own_cause(&self, old: Node<'p>, new: Node<'p>) -> bool {
        match new.kind() {
            Kind::Name => !self.is_deduction_changed(old, new),
            Kind::Member | Kind::Literal | Kind::Call | Kind::Operator | Kind::Other => true,
            _ => new.ty().holds_function(),
        }
    }

    fn is_same_type(&self, old: Type<'p>, new: Type<'p>) -> bool {
        old.is_dependent()
            || new.is_dependent()
            || self.edits.is_printed_alike(old.canonical(), new.canonical())
    }

    fn describe_difference(&self, old: Node<'p>, new: Node<'p>) -> Option<String> {
        let (old_value, new_value) = (old.value_text(), new.value_text());
        if !old_value.is_empty()
            && !new_value.is_empty()
            && !self.edits.is_printed_alike(old_value, new_value)
        {
            return Some(format!("be `{new_value}` instead of `{old_value}`"));
        }
        let (old, new) = (old.ty(), new.ty());
        (!self.is_same_type(old, new))
            .then(|| format!("have type `{}` instead of `{}`", new.spelling(), old.spelling()))
    }

    /// An argument that stays in a call of the same function must reach a parameter of its old type.
    fn describe_conversion(
        &mut self,
        pair: &TreePair<'p>,
        old: Node<'p>,
        new: Node<'p>,
    ) -> Option<String> {
        let (old_type, new_type) = (old.converted_type(), new.converted_type());
        if new.role() != Role::Argument
            || new_type.holds_function()
            || self.is_same_type(old_type, new_type)
        {
            return None;
        }
        let (old_call, new_call) = (old.parent()?, new.parent()?);
        let is_same_call = pair.find_counterparts(new_call).any(|each| each == old_call)
            && self.is_same_symbol(old_call.symbol()?, new_call.symbol()?)
            && !new_call.arguments().any(|argument| argument.ty().holds_function());
        is_same_call.then(|| {
            format!(
                "be converted to `{}` instead of `{}`",
                new_type.spelling(),
                old_type.spelling()
            )
        })
    }

    /// Whether a function template's own new signature makes a call select another instance. A
    /// launch wrapper is meant to: its instance follows the kernel that it is given.
    fn is_deduction_changed(&self, old: Node<'p>, new: Node<'p>) -> bool {
        let Some((old_symbol, new_symbol)) = old.symbol().zip(new.symbol()) else { return false };
        old_symbol.kind() == SymbolKind::Function
            && !self.edits.is_printed_alike(old_symbol.signature(), new_symbol.signature())
            && !old.value_text().is_empty()
            && !self.edits.is_printed_alike(old.value_text(), new.value_text())
            && !get_call(new).arguments().any(|argument| argument.ty().holds_function())
    }

    fn make_value_fault(&self, old: Node<'p>, difference: &str) -> Fault {
        let text = old.text().unwrap_or_default();
        let reason = format!("after the change, `{text}` would {difference}");
        let call = old.parent().filter(|_| old.role() == Role::Argument).unwrap_or(get_call(old));
        Fault {
            obstacle: RefusalReason::by_hand(old.position(), reason),
            suspects: self.edits.find_changes_in(call),
        }
    }
}
