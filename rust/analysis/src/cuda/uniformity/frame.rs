//! What is known in one call of a function.

use crate::cuda::collective::Uniformity;
use cudaxform_facts::{Kind, Node, NodeId, Role, Symbol, SymbolId};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// The collective calls in a function, each with the uniformity of the control flow around it.
pub type CollectiveCalls = IndexMap<NodeId, Uniformity>;

#[derive(Default)]
pub struct Frame {
    /// The uniformity of `this`, and of what it points to.
    pub object: Uniformity,
    pub variables: FxHashMap<SymbolId, Uniformity>,
    /// By loop, switch or body: the threads that leave or repeat it together.
    pub jumps: FxHashMap<NodeId, Uniformity>,
    /// By branch: the uniformity of its condition.
    pub conditions: FxHashMap<NodeId, Uniformity>,
    /// The threads that have returned together so far.
    pub returned: Uniformity,
    pub result: Uniformity,
    pub collective_calls: CollectiveCalls,
    pub changed: bool,
}

impl Frame {
    pub fn raise(&mut self, variable: Option<Symbol<'_>>, to: Uniformity) {
        let Some(variable) = variable else { return };
        self.changed |= raise(&mut self.variables, variable.id, to);
    }

    /// The uniformity of the branches between the declaration of `name` and this write to it. The
    /// threads that other branches exclude never read the variable.
    pub fn get_write_control(&self, name: Node<'_>) -> Uniformity {
        let Some(declaration) = name.symbol().and_then(|it| it.declaration_near(name)) else {
            return Uniformity::Divergent;
        };
        let ancestors = name.ancestors().take_while(|outer| outer.kind() != Kind::Function);
        let levels =
            std::iter::once(name).chain(name.ancestors()).zip(ancestors).map(|(inner, outer)| {
                let is_in_head = outer.kind() == Kind::Loop && inner.role() != Role::Body;
                let is_local = match outer.kind() {
                    Kind::Block => false,
                    Kind::Switch => {
                        inner.children().any(|it| it.contains(declaration) && it.contains(name))
                    }
                    _ => inner.contains(declaration) || is_in_head && outer.contains(declaration),
                };
                let own = self.jumps.get(&outer.id).max(self.conditions.get(&outer.id));
                own.copied().filter(|_| !is_local).unwrap_or_default()
            });
        levels.max().unwrap_or_default()
    }

    pub fn add_collective_call(&mut self, id: NodeId, control_uniformity: Uniformity) {
        let known = self.collective_calls.entry(id).or_default();
        *known = control_uniformity.max(*known);
    }
}

pub fn raise<K: std::hash::Hash + Eq>(
    levels: &mut FxHashMap<K, Uniformity>,
    key: K,
    to: Uniformity,
) -> bool {
    let level = levels.entry(key).or_default();
    std::mem::replace(level, to.max(*level)) < to
}
