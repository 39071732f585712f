//! Dominance and reachability within one function or lambda.

mod graph;
pub mod labels;
pub mod syntax;
mod trip_count;

pub use graph::{ControlFlowGraph, Point};
pub use trip_count::{get_loop_variable, get_trip_count};

use crate::Answer;
use crate::conditionals::find_unshared_branch;
use cudaxform_facts::{Kind, Node, NodeFlag, NodeId, Position, Role};

/// Whether every path to the start of `second` has completed `first`.
pub fn dominates(first: Node<'_>, second: Node<'_>) -> Answer {
    let Some(function) = get_common_function(first, second) else {
        return Answer::unknown(second, "the two locations are not in the same function body");
    };
    if are_unsequenced(first, second) {
        return Answer::unknown(second, "the operands are evaluated in an unspecified order");
    }
    let graph = ControlFlowGraph::get(function);
    graph.dominates(graph.get_end(first), graph.get_start(second)).into()
}

/// Whether a path leads from the end of `first` to the start of `second` that does not complete
/// `avoided`. Takes time linear in the size of the function.
pub fn reaches(first: Node<'_>, second: Node<'_>, avoided: Option<Node<'_>>) -> Answer {
    let Some(function) = get_common_function(first, second) else {
        return Answer::unknown(second, "the two locations are not in the same function body");
    };
    if are_unsequenced(first, second) {
        return Answer::unknown(second, "the operands are evaluated in an unspecified order");
    }
    let graph = ControlFlowGraph::get(function);
    let avoided = avoided.filter(|&node| function.contains(node)).map(|node| graph.get_end(node));
    graph.has_path(graph.get_end(first), graph.get_start(second), avoided).into()
}

/// Returns the directive by which a build can compile `user` without the declaration `variable`,
/// or without the write that gives it a value.
pub fn find_branch_of_value<'p>(
    variable: Node<'p>,
    user: Node<'p>,
    never_defined: &[String],
) -> Option<Position> {
    struct Writes(Vec<NodeId>);
    let program = variable.program;
    let find_branch = |code: Node<'p>| find_unshared_branch(code, user.position(), never_defined);
    if let Some(branch) = find_branch(variable) {
        return Some(branch);
    }
    let symbol = variable.symbol()?;
    let writes = program.memoize(variable.id, || {
        let is_field = variable.kind() == Kind::Field;
        let names = symbol.mentions().filter(|it| is_field || variable.root().contains(*it));
        let writes = names.filter(|it| !it.is_declaration() && it.may_change_object());
        let has_value = variable.kind() == Kind::Param || variable.initializer().is_some();
        Writes(writes.take_while(|_| !has_value).map(|it| it.id).collect())
    });
    let mut first_branch = None;
    for write in writes.0.iter().map(|&id| program.node(id)) {
        match find_branch(write) {
            None if variable.kind() == Kind::Field || dominates(write, user) == Answer::Yes => {
                return None;
            }
            branch => first_branch = first_branch.or(branch),
        }
    }
    first_branch
}

fn get_common_function<'p>(first: Node<'p>, second: Node<'p>) -> Option<Node<'p>> {
    first.enclosing_body().filter(|&function| second.enclosing_body() == Some(function))
}

/// Whether the two nodes are in different operands of an expression that does not sequence them.
fn are_unsequenced(first: Node<'_>, second: Node<'_>) -> bool {
    if first.contains(second) || second.contains(first) {
        return false;
    }
    first.ancestors().find(|ancestor| ancestor.contains(second)).is_some_and(|common| {
        let is_sequenced = match common.kind() {
            Kind::Binary => matches!(common.word(), "," | "&&" | "||"),
            Kind::Conditional | Kind::InitList => true,
            _ => common.child(Role::Body).is_some(),
        };
        common.is(NodeFlag::Expression) && !is_sequenced
    })
}
