//! Finds code that tests a signature or a member at compile time, and selects other code afterwards.

use super::comparison::{Comparison, Fault, UnitContext};
use super::trees::{TreePair, identify_node};
use crate::change::RefusalReason;
use cudaxform_facts::{Builtin, Kind, Node, NodeFlag, Parse, Program};
use rustc_hash::FxHashSet;

impl<'p> Comparison<'p> {
    /// Checks that each Boolean constant whose text stays keeps its value.
    pub fn check_conditions(
        &self,
        unit: &UnitContext<'p>,
        pair: &TreePair<'p>,
        faults: &mut Vec<Fault>,
    ) {
        for new in pair.root.subtree() {
            let Some(value) = get_truth_value(new) else { continue };
            let mut counterparts = pair.find_counterparts(new).filter(|it| it.kind() == new.kind());
            let Some(old) = counterparts.clone().next() else { continue };
            if counterparts.all(|old| get_truth_value(old) == Some(!value)) {
                faults.extend(self.make_flip_fault(unit, old));
            }
        }
    }

    /// The same for instances that have no counterpart, since their arguments hold a changed type.
    pub fn find_flipped_instance(
        &mut self,
        unit: &UnitContext<'p>,
        new: &'p Parse,
    ) -> Option<Fault> {
        let get_conditions = |program, parse| {
            get_instance_nodes(program, parse).filter_map(|it| Some((it, get_truth_value(it)?)))
        };
        let values: FxHashSet<_> = get_conditions(self.result, new)
            .map(|(node, value)| (identify_node(&mut self.new_tokens, node), node.kind(), value))
            .collect();
        get_conditions(self.original, unit.old).find_map(|(node, value)| {
            let id = Some(identify_node(&mut self.old_tokens, node)?);
            let has_value = |value| values.contains(&(id, node.kind(), value));
            (!has_value(value) && has_value(!value)).then(|| self.make_flip_fault(unit, node))?
        })
    }

    /// A trait or a concept that tests a kernel's type may select code without the launch.
    pub fn find_lost_launch(&mut self, old: &'p Parse, new: &'p Parse) -> Option<Fault> {
        let get_launches = |program, parse| {
            get_instance_nodes(program, parse).filter(|node| node.kind() == Kind::Launch)
        };
        let kept: FxHashSet<_> = get_launches(self.result, new)
            .map(|node| identify_node(&mut self.new_tokens, node))
            .collect();
        let lost = get_launches(self.original, old)
            .find(|&node| !kept.contains(&identify_node(&mut self.old_tokens, node)))?;
        let reason = "after the change, no instance of this template would make this launch";
        Some(Fault {
            obstacle: RefusalReason::by_hand(lost.position(), reason),
            suspects: Vec::new(),
        })
    }

    /// None if a rule may intend `condition` of the original to flip.
    fn make_flip_fault(&self, unit: &UnitContext<'p>, condition: Node<'p>) -> Option<Fault> {
        // Replacing a constant or a type is meant to affect the conditions on it.
        let is_edited = || !self.edits.find_changes_in(condition).is_empty();
        if unit.may_retype && (!may_test_interface(condition) || is_edited()) {
            return None;
        }
        let symbols = condition.subtree().filter_map(Node::symbol);
        let reason = "after the change, this condition would select the other branch";
        Some(Fault {
            obstacle: RefusalReason::by_hand(condition.position(), reason),
            suspects: symbols.flat_map(|symbol| self.edits.find_changes_of(symbol)).collect(),
        })
    }
}

fn get_instance_nodes<'p>(
    program: &'p Program,
    parse: &'p Parse,
) -> impl Iterator<Item = Node<'p>> {
    program.get_roots(parse).filter(|root| root.is(NodeFlag::Instance)).flat_map(Node::subtree)
}

fn get_truth_value(node: Node<'_>) -> Option<bool> {
    let is_boolean = node.ty().is(Builtin::Bool) || node.converted_type().is(Builtin::Bool);
    (is_boolean && node.is_folded() && node.kind() != Kind::Literal)
        .then(|| node.value_text() != "0")
}

/// Whether `condition` has a concept, a `requires` expression or a function's type.
fn may_test_interface(condition: Node<'_>) -> bool {
    let is_test = |node: Node<'_>| match node.kind() {
        Kind::Other => node.ty().is(Builtin::Bool),
        Kind::Name | Kind::Member => node.ty().holds_function(),
        _ => false,
    };
    condition.subtree().any(is_test)
        || condition.root().parameters().iter().any(|it| it.ty().holds_function())
}
