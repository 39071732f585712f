//! Finds the outermost statement around an operation that can share its bridges.

use crate::control_flow::syntax::get_keyword;
use cudaxform_facts::{Kind, Node, Program, Role, SymbolFlag};
use rustc_hash::FxHashMap;

/// Returns, by operation, an `if` or a loop whose only work is on the operation's stream.
/// `shares_stream` tells whether a node queues no work, or moves to that stream.
pub fn find_bridge_anchors<'p>(
    program: &'p Program,
    operations: impl Iterator<Item = Node<'p>>,
    shares_stream: impl Fn(Node<'p>, Node<'p>) -> bool,
) -> FxHashMap<Node<'p>, Node<'p>> {
    // An exception could skip a bridge that does not directly follow its operation.
    let has_handlers =
        program.nodes_of(Kind::Other).any(|it| it.role() == Role::Body && get_keyword(it) == "try");
    let mut verdicts = FxHashMap::default();
    let mut is_uniform = |operation: Node<'p>, statement: Node<'p>| {
        let is_allowed = |node: Node<'p>| match node.kind() {
            Kind::Return | Kind::Jump | Kind::Label | Kind::Lambda => false,
            Kind::Call | Kind::Effect | Kind::Construct | Kind::Operator
                if has_handlers
                    && node != operation
                    && !node.symbol().is_some_and(|it| it.is(SymbolFlag::System)) =>
            {
                false
            }
            _ => shares_stream(operation, node),
        };
        *verdicts.entry(statement).or_insert_with(|| statement.subtree().all(is_allowed))
    };
    let anchors = operations.filter_map(|operation| {
        let ancestors = operation.ancestors().take_while(|it| it.kind() != Kind::Function);
        let statements = ancestors
            .filter(|it| matches!(it.kind(), Kind::If | Kind::Loop) && !it.anchor().in_macro());
        let anchor = statements.take_while(|&it| is_uniform(operation, it)).last()?;
        Some((operation, anchor))
    });
    anchors.collect()
}
