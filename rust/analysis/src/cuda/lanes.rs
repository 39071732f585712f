//! Which branches decide the set of a warp's lanes that execute a piece of device code.
//!
//! A lane that returns from its kernel has exited, and no warp intrinsic waits for it. Such a
//! `return` therefore does not count as a branch.

use super::uniformity::is_divergent_branch;
use crate::calls::find_calls;
use crate::control_flow::syntax::{
    get_condition, get_evaluated_nodes, get_jump_target, get_keyword, get_loop_parts,
};
use crate::{Answer, Unknown};
use cudaxform_facts::{Entity, Kind, Node, NodeId, Role, Symbol, SymbolFlag, Tok};
use indexmap::IndexSet;

/// A jump that only some lanes take, and the statement or function that it leaves.
#[derive(Clone, Copy)]
struct DivergentJump<'p> {
    jump: Node<'p>,
    target: Node<'p>,
}

struct DivergentJumps(Vec<(NodeId, NodeId)>);

struct PartialWarps(Answer);

fn get_ancestors_in_function(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.ancestors().take_while(|outer| outer.kind() != Kind::Function)
}

fn find_divergent_jumps(function: Node<'_>) -> Vec<DivergentJump<'_>> {
    let program = function.program;
    let known = program.memoize(function.id, || {
        let is_kernel = function.entity().is_some_and(Entity::is_kernel);
        let jumps = get_evaluated_nodes(function).filter_map(|jump| match jump.kind() {
            Kind::Return if !is_kernel => Some((jump, function)),
            Kind::Jump if get_keyword(jump) == "goto" => Some((jump, function)),
            Kind::Jump => Some((jump, get_jump_target(jump)?)),
            _ => None,
        });
        let (direct, others): (Vec<_>, Vec<_>) = jumps.partition(|&(jump, target)| {
            jump.ancestors().take_while(|&outer| outer != target).any(is_divergent_branch)
        });
        // Lanes that took one jump skip the other jumps in its target.
        let skipped = others.into_iter().filter(|&(jump, target)| {
            direct.iter().any(|&(other, left)| match left == target {
                true => get_keyword(other) == "continue" && other.id < jump.id,
                false => target.contains(left) && left.contains(jump),
            })
        });
        let all = direct.iter().copied().chain(skipped);
        let mut ids: Vec<_> = all.map(|(jump, target)| (jump.id, target.id)).collect();
        ids.sort_unstable();
        DivergentJumps(ids)
    });
    let resolve =
        |&(jump, target)| DivergentJump { jump: program.node(jump), target: program.node(target) };
    known.0.iter().map(resolve).collect()
}

impl<'p> DivergentJump<'p> {
    fn leaves(self, statement: Node<'p>) -> bool {
        statement.contains(self.jump) && self.target != statement && self.target.contains(statement)
    }

    fn exits_loop(self, statement: Node<'p>) -> bool {
        self.leaves(statement) || self.target == statement && get_keyword(self.jump) == "break"
    }

    fn create_unknown(self) -> Unknown {
        let keyword = get_keyword(self.jump);
        let reason = format!("no single `if` decides which lanes take this `{keyword}`");
        Unknown::new(self.jump, reason)
    }
}

/// Whether `statement` is a divergent `if` of which one branch always jumps, and the other never.
fn is_guard<'p>(statement: Node<'p>, jumps: &[DivergentJump<'p>]) -> bool {
    let leaving: Vec<_> = jumps.iter().filter(|each| each.leaves(statement)).collect();
    let Some(last) = leaving.last() else { return false };
    let ends_with_jump = |branch: Node<'p>| {
        let last_statements = std::iter::successors(Some(branch), |outer| {
            outer.children().last().filter(|_| outer.kind() == Kind::Block)
        });
        last_statements.last() == Some(last.jump)
            && leaving.iter().all(|each| {
                branch.contains(each.jump) && get_keyword(each.jump) == get_keyword(last.jump)
            })
    };
    statement.kind() == Kind::If
        && is_divergent_branch(statement)
        && statement.children_as(Role::Body).any(ends_with_jump)
}

/// Returns the innermost `if`, `?:`, `&&`, `||` or loop of the same function that lets only some
/// lanes reach `node`. An `if` that precedes `node` counts if the other lanes jump past `node`.
pub fn find_controlling_branch(node: Node<'_>) -> Result<Option<Node<'_>>, Unknown> {
    let Some(function) = node.enclosing_body() else {
        return Err(Unknown::new(node, "this is not in the body of a function"));
    };
    let is_logical_fold = |it: Tok<'_>| {
        it.text() == "..."
            && [it.previous(), it.next()].iter().any(|it| matches!(it.text(), "&&" | "||"))
    };
    let tokens =
        node.statement().filter(|it| it.child(Role::Body).is_none()).and_then(Node::tokens);
    if tokens.is_some_and(|all| all.iter().any(is_logical_fold)) {
        return Err(Unknown::new(node, "lanes may skip operands of this fold expression"));
    }
    let jumps = find_divergent_jumps(function);
    if let Some(each) = jumps.iter().find(|each| get_keyword(each.jump) == "goto") {
        return Err(Unknown::new(each.jump, "only some lanes take this `goto`"));
    }
    let enclosing_loop =
        |inner| get_ancestors_in_function(inner).find(|it| it.kind() == Kind::Loop);
    for (inner, outer) in
        std::iter::once(node).chain(node.ancestors()).zip(get_ancestors_in_function(node))
    {
        match outer.kind() {
            Kind::Param => return Err(Unknown::new(node, "this is in a default argument")),
            Kind::Block => {
                // The mask of a loop accounts for the jumps that exit it.
                let is_exit = |each: &DivergentJump<'_>| {
                    enclosing_loop(outer).is_some_and(|it| each.exits_loop(it))
                };
                let mut earlier = jumps.iter().filter(|each| each.jump.id < inner.id);
                let Some(last) = earlier.rfind(|each| each.leaves(outer) && !is_exit(each)) else {
                    continue;
                };
                let rest = outer.children().skip_while(|child| !child.contains(last.jump));
                let between: Vec<_> = rest.take_while(|child| child.id <= inner.id).collect();
                let has_label = between.iter().any(|child| child.kind() == Kind::Label);
                return match is_guard(between[0], &jumps) && !has_label {
                    true => Ok(Some(between[0])),
                    false => Err(last.create_unknown()),
                };
            }
            Kind::Loop if !get_loop_parts(outer).init.contains(&inner) => {
                if is_divergent_branch(outer) || jumps.iter().any(|each| each.exits_loop(outer)) {
                    return Ok(Some(outer));
                }
            }
            Kind::Loop => {}
            kind if get_condition(outer).is_some_and(|condition| condition.id < inner.id)
                && is_divergent_branch(outer) =>
            {
                return match kind {
                    Kind::Switch => Err(Unknown::new(outer, "lanes diverge at this `switch`")),
                    _ => Ok(Some(outer)),
                };
            }
            _ => {}
        }
    }
    Ok(None)
}

/// Returns the `if` statements at which some lanes exit the loop `statement` and others stay.
pub fn find_exit_guards(statement: Node<'_>) -> Result<Vec<Node<'_>>, Unknown> {
    let jumps = statement.enclosing_body().map(find_divergent_jumps).unwrap_or_default();
    let mut guards = IndexSet::new();
    for exit in jumps.iter().filter(|each| each.exits_loop(statement)) {
        let inside = exit.jump.ancestors().take_while(|&outer| outer != statement);
        let guard = inside.filter(|&outer| is_divergent_branch(outer)).last();
        match guard.filter(|&guard| is_guard(guard, &jumps)) {
            Some(guard) if find_controlling_branch(guard)? == Some(statement) => {
                guards.insert(guard)
            }
            _ => return Err(exit.create_unknown()),
        };
    }
    Ok(guards.into_iter().collect())
}

/// Whether some call of `function`, or of a caller of it, is made by only some lanes of a warp.
pub fn may_get_partial_warps(function: Entity<'_>) -> Answer {
    function.program.memoize(function.id, || PartialWarps(search_callers(function))).0.clone()
}

fn search_callers(function: Entity<'_>) -> Answer {
    let (mut functions, mut next) = (IndexSet::from([function]), 0);
    let mut answer = Answer::No;
    while let Some(&callee) = functions.get_index(next) {
        next += 1;
        let Some(declaration) = callee.primary() else { continue };
        if callee.is_kernel() || !declaration.is_lambda() && callee.execution_space() == "host" {
            continue;
        }
        if !declaration.is_lambda() && (callee.any(SymbolFlag::Virtual) || callee.is_addressed()) {
            let reason = "this function is virtual or has its address taken, so other lanes may call another";
            answer = Answer::unknown(declaration, reason);
            continue;
        }
        let mut calls = find_calls(callee);
        let is_unnamed = declaration.is_lambda() || callee.any(SymbolFlag::Special);
        if is_unnamed {
            calls.extend(callee.symbols().flat_map(Symbol::references));
        }
        // Its callers are elsewhere, so they must supply the mask.
        if calls.is_empty() && !is_unnamed {
            return Answer::Yes;
        }
        if calls.is_empty() || callee.get_library_users().next().is_some() {
            answer = Answer::unknown(declaration, "not every call of this function is in view");
        }
        for call in calls.into_iter().filter(|call| call.is_most_instantiated()) {
            if find_controlling_branch(call) != Ok(None) {
                return Answer::Yes;
            }
            functions.extend(call.enclosing_body().and_then(Node::entity));
        }
    }
    answer
}
