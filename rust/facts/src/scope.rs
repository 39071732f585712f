//! Which local declarations are in scope where.

use crate::bridge::*;
use crate::index::Slot;
use crate::{Node, NodeId, Program};
use rustc_hash::FxHashMap;

/// For each node that opens a scope, the declarations in it, in order.
pub(crate) type Scopes = FxHashMap<NodeId, Vec<NodeId>>;

fn scopes(program: &Program) -> Scopes {
    let mut scopes = Scopes::default();
    let is_local =
        |node: &Node<'_>| node.symbol().is_some_and(|symbol| symbol.is(SymbolFlag::Local));
    for local in program.nodes().filter(|node| node.is_declaration()).filter(is_local) {
        // A declaration after a label belongs to the block around the label.
        let opens = |outer: &Node<'_>| {
            !matches!(outer.kind(), Kind::Label | Kind::DeclStatement | Kind::Parameters)
        };
        if let Some(scope) = local.ancestors().find(opens) {
            scopes.entry(scope.id).or_default().push(local.id);
        }
    }
    scopes
}

impl<'p> Node<'p> {
    /// The local variables and parameters that are in scope here, innermost first.
    pub fn locals_in_scope(self) -> Vec<Node<'p>> {
        let program = self.program;
        let scopes = program.index.get_table(Slot::Scopes, || scopes(program));
        let around = self.ancestors().filter_map(|scope| scopes.get(&scope.id));
        let earlier = around
            .flat_map(|locals| locals[..locals.partition_point(|&id| id < self.id)].iter().rev());
        earlier.map(|&id| program.node(id)).collect()
    }
}
