//! Finds the functions that a change makes recursive, as `a += b` does in `operator+=`.

use super::comparison::{Comparison, Fault};
use super::trees::TreePair;
use crate::change::RefusalReason;
use cudaxform_analysis::calls::find_callees;
use cudaxform_facts::{Kind, Node, Symbol, SymbolFlag};
use rustc_hash::FxHashSet;

/// The names of the project's functions that `function` calls directly.
fn get_callee_names(function: Node<'_>) -> FxHashSet<&str> {
    let calls = function.subtree().filter(|it| matches!(it.kind(), Kind::Call | Kind::Operator));
    let callees = calls.filter_map(Node::symbol).filter(|it| !it.is(SymbolFlag::System));
    callees.map(Symbol::qualified_name).collect()
}

fn is_recursive(function: Node<'_>) -> bool {
    function.entity().is_some_and(|it| find_callees(std::iter::once(function)).contains(&it))
}

impl<'p> Comparison<'p> {
    pub fn check_recursion(&self, root: Node<'p>, pair: &TreePair<'p>, faults: &mut Vec<Fault>) {
        for new in root.subtree().filter(|it| it.kind() == Kind::Function && it.body().is_some()) {
            let Some(old) = pair.find_counterparts(new).next() else { continue };
            let suspects = old.body().map(|it| self.edits.find_changes_in(it)).unwrap_or_default();
            if !suspects.is_empty()
                && !get_callee_names(new).is_subset(&get_callee_names(old))
                && is_recursive(new)
                && !is_recursive(old)
            {
                let name = old.symbol().map_or("", Symbol::qualified_name);
                let reason = format!("after the change, `{name}` would call itself");
                let obstacle = RefusalReason::by_hand(old.position(), reason);
                faults.push(Fault { obstacle, suspects });
            }
        }
    }
}
