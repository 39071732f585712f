//! Device code that may not terminate until another block or thread has run.
//!
//! A cycle in the control flow may wait if one of its exit conditions depends on a coherent read
//! of global memory, unless it has a form that terminates with no other thread running.

use super::memory::{
    Writers, is_coherent_read, is_exposed_load, is_shared_memory, reads_coherently,
};
use super::slice::{Slice, find_writes, get_controlling_conditions};
use crate::calls::get_library_callee;
use crate::control_flow::syntax::{
    get_condition, get_evaluated_nodes, get_jump_target, get_keyword,
};
use crate::{Answer, control_flow};
use cudaxform_facts::TypeArgument;
use cudaxform_facts::{Kind, Node, NodeId, Number, Role, Symbol, SymbolFlag};

/// The methods of `cuda::barrier`, `latch`, `semaphore` and `atomic` that block.
const BLOCKING_METHODS: [&str; 5] =
    ["wait", "wait_parity", "arrive_and_wait", "acquire", "atomic_wait"];

/// Whether a loop, a `goto` or a call may wait for a write by another block.
pub fn waits_for_other_block(node: Node<'_>) -> Answer {
    check_wait(node, Writers::OtherBlocks)
}

/// The same for a write by any other thread, also to shared memory. A cycle with a barrier lets the
/// other threads of the block run, and does not count.
pub fn waits_for_other_thread(node: Node<'_>) -> Answer {
    let mut functions = node.functions_reached().into_iter();
    let has_barrier = functions.any(|it| it.symbol().name().starts_with("__syncthreads"));
    if has_barrier { Answer::No } else { check_wait(node, Writers::OtherThreads) }
}

fn check_wait(node: Node<'_>, writers: Writers) -> Answer {
    match node.kind() {
        Kind::Loop if !node.runs_once() => check_loop(node, writers),
        Kind::Jump if get_keyword(node) == "goto" => {
            let Some(label) = get_jump_target(node) else {
                return Answer::unknown(node, "the label of this `goto` was not found");
            };
            let is_back_edge = Answer::from(label.id < node.id).and(|| {
                if label.contains(node) {
                    Answer::Yes
                } else {
                    control_flow::reaches(label, node, None)
                }
            });
            is_back_edge.and(|| check_unstructured_cycle(node, label.id, writers))
        }
        Kind::Asm if is_coherent_read(node, writers) => {
            let text = node.tokens().map(|tokens| tokens.text()).unwrap_or_default();
            let has_branch = text.split(|it: char| !it.is_alphanumeric()).any(|it| it == "bra");
            if has_branch { create_unknown(node) } else { Answer::No }
        }
        Kind::Call => match get_library_callee(node) {
            Some(callee) => check_library_call(node, callee),
            None if is_recursive(node) => {
                check_unstructured_cycle(node, NodeId::default(), writers)
            }
            None => Answer::No,
        },
        _ => Answer::No,
    }
}

fn is_recursive(call: Node<'_>) -> bool {
    let caller = call.enclosing_function().and_then(Node::entity);
    let mut callees = call.callees().into_iter();
    caller.is_some_and(|caller| callees.any(|it| it.entity().reach().entities.contains(&caller)))
}

fn check_library_call(call: Node<'_>, callee: Symbol<'_>) -> Answer {
    if callee.scope().starts_with("cuda::") && BLOCKING_METHODS.contains(&callee.name()) {
        let method = call.child(Role::Callee).filter(|method| method.kind() == Kind::Member);
        let object = method.and_then(|method| method.operand(0)).or(call.arguments().next());
        let is_block_scoped = object.is_some_and(|object| {
            let is_narrow_scope = |argument| {
                matches!(
                    argument,
                    TypeArgument::Constant {
                        enumerator: "cuda::std::thread_scope_block"
                            | "cuda::std::thread_scope_thread"
                            | "cuda::thread_scope_block"
                            | "cuda::thread_scope_thread",
                        ..
                    }
                )
            };
            is_shared_memory(object)
                || object.ty().has_component(|ty| ty.get_arguments().any(is_narrow_scope))
        });
        return (!is_block_scoped).into();
    }
    // The toolkit's atomic operations are lock-free, though some are loops.
    let is_atomic = |function: Symbol<'_>| {
        function.qualified_name().contains("atomic") || function.scope().starts_with("cuda::")
    };
    if is_atomic(callee) || !reads_coherently(callee) {
        return Answer::No;
    }
    let mut functions = callee.entity().reach().entities.into_iter();
    let polling = functions.find(|function| {
        function.has_uncounted_loop()
            && !is_atomic(function.symbol())
            && reads_coherently(function.symbol())
    });
    polling.map_or(Answer::No, |function| {
        let name = function.symbol().qualified_name();
        Answer::unknown(call, format!("the library's `{name}` reads global memory and has a loop"))
    })
}

/// Checks a cycle made by `goto` or by recursion, against each condition from `first_id` on.
fn check_unstructured_cycle(back_edge: Node<'_>, first_id: NodeId, writers: Writers) -> Answer {
    let Some(function) = back_edge.enclosing_body() else { return Answer::No };
    let earlier =
        get_evaluated_nodes(function).filter(|node| (first_id..back_edge.id).contains(&node.id));
    let conditions = earlier.chain(back_edge.ancestors()).filter_map(get_condition);
    let slice = Slice::compute(function, conditions);
    let has_fence = has_fence(function);
    let poll = slice.get_nodes().find(|&node| is_poll(node, has_fence, writers));
    poll.map_or(Answer::No, create_unknown)
}

fn create_unknown(poll: Node<'_>) -> Answer {
    Answer::unknown(poll, "an exit condition depends on this read, which another block can change")
}

fn has_fence(region: Node<'_>) -> bool {
    let mut names = region.functions_reached().into_iter().map(|it| it.symbol().name());
    let is_fence = |text: &str| ["fence", "membar", "nanosleep"].iter().any(|it| text.contains(it));
    let mut assembly = region.subtree().filter(|node| node.kind() == Kind::Asm);
    names.any(is_fence) || assembly.any(|node| node.text().is_some_and(|text| is_fence(&text)))
}

/// After a fence, an ordinary load is repeated too.
fn is_poll(node: Node<'_>, has_fence: bool, writers: Writers) -> bool {
    is_coherent_read(node, writers) || has_fence && is_exposed_load(node, writers)
}

fn check_loop(region: Node<'_>, writers: Writers) -> Answer {
    let leaves_loop = |node: &Node<'_>| match node.kind() {
        Kind::Return => true,
        Kind::Jump => {
            get_jump_target(*node).is_none_or(|target| target == region || !region.contains(target))
        }
        _ => false,
    };
    let jumps: Vec<_> = get_evaluated_nodes(region).filter(leaves_loop).collect();
    let header = get_condition(region).filter(|condition| condition.constant().is_none());
    let guards = jumps.iter().flat_map(|&jump| get_controlling_conditions(jump, region));
    let slice = Slice::compute(region, header.into_iter().chain(guards));
    let has_fence = has_fence(region);
    let mut polls: Vec<_> =
        slice.get_nodes().filter(|&node| is_poll(node, has_fence, writers)).collect();
    if polls.is_empty() {
        // The loop changes nothing that its conditions read, so only another thread can end it.
        let has_load = slice.get_nodes().any(|node| is_exposed_load(node, writers));
        return (has_load && !slice.get_nodes().any(|node| makes_progress(node, region))).into();
    }
    if polls.iter().any(|&poll| is_retried_exchange(poll, region, &jumps)) {
        return Answer::No;
    }
    let header_slice = Slice::compute(region, header);
    let is_counted = header_slice.get_nodes().any(|node| makes_progress(node, region))
        && !header_slice.get_nodes().any(|node| is_poll(node, has_fence, writers));
    let is_only_poll = polls.len() == 1;
    polls.retain(|&poll| {
        let is_search = is_counted && has_varying_address(poll, region);
        !(is_search || is_only_poll && takes_ticket(poll, region) || reads_own_write(poll, region))
    });
    polls.first().copied().map_or(Answer::No, create_unknown)
}

/// Whether `node` gives a variable or a memory location another value in each iteration.
fn makes_progress<'p>(node: Node<'p>, region: Node<'p>) -> bool {
    match node.kind() {
        Kind::Assign if node.word() == "=" => node.operand(1).is_some_and(|value| {
            names_written_variable(value, region)
                || node.operand(0).and_then(Node::object).is_none()
        }),
        Kind::Call | Kind::Operator => {
            get_library_callee(node).is_some_and(|callee| !callee.name().starts_with("__sync"))
                && !node.program.memoize_global(crate::SideEffects::default).is_pure(node)
                || node.is_write()
        }
        kind => kind == Kind::Asm || node.is_write(),
    }
}

fn names_written_variable<'p>(expression: Node<'p>, region: Node<'p>) -> bool {
    let mut variables = expression.subtree().filter_map(Node::variable);
    variables.any(|variable| find_writes(variable, region).next().is_some())
}

fn has_varying_address<'p>(poll: Node<'p>, region: Node<'p>) -> bool {
    let is_free_function = get_library_callee(poll).is_some_and(|it| !it.is(SymbolFlag::Member));
    let address = if is_free_function { poll.arguments().next() } else { Some(poll) };
    region.contains(poll) && address.is_some_and(|address| names_written_variable(address, region))
}

/// Whether each iteration evaluates `node`, unless it leaves the loop earlier.
fn is_unconditional<'p>(node: Node<'p>, region: Node<'p>) -> bool {
    let mut conditions = get_controlling_conditions(node, region);
    let is_continue = |jump: Node<'_>| jump.kind() == Kind::Jump && get_keyword(jump) == "continue";
    region.contains(node)
        && conditions
            .all(|condition| condition.contains(node) || condition.parent() == Some(region))
        && !region.subtree().any(is_continue)
}

/// `atomicAdd(counter, 1)` as the only atomic operation in a loop: a work queue, which the thread
/// can drain alone.
fn takes_ticket<'p>(poll: Node<'p>, region: Node<'p>) -> bool {
    let is_positive = |step: Node<'_>| matches!(step.constant(), Some(Number::Integer(1..)));
    let get_address = |call: Node<'p>| call.arguments().next().and_then(Node::text);
    let mut others = region
        .subtree()
        .filter(|&node| node != poll && is_coherent_read(node, Writers::OtherThreads));
    get_library_callee(poll).is_some_and(|callee| callee.name() == "atomicAdd")
        && poll.arguments().nth(1).is_some_and(is_positive)
        && region.contains(poll)
        && others.all(|other| get_address(other) != get_address(poll))
}

/// A loop that stores a tag and repeats if another thread has overwritten it.
fn reads_own_write<'p>(poll: Node<'p>, region: Node<'p>) -> bool {
    let mut writes =
        region.subtree().filter(|node| node.kind() == Kind::Assign && node.word() == "=");
    writes.any(|write| {
        let tag = write.operand(1).and_then(Node::text);
        let comparison = get_condition(region)
            .map(Node::ignore_parentheses_and_casts)
            .filter(|it| it.word() == "!=");
        write.operand(0).and_then(Node::text) == poll.text()
            && is_unconditional(write, region)
            && comparison
                .is_some_and(|it| it.contains(poll) && it.children().any(|side| side.text() == tag))
    })
}

/// A compare-and-swap that expects the value last read, in a loop that ends when it succeeds.
fn is_retried_exchange<'p>(poll: Node<'p>, region: Node<'p>, jumps: &[Node<'p>]) -> bool {
    let Some(callee) = get_library_callee(poll).filter(|_| is_unconditional(poll, region)) else {
        return false;
    };
    let continues_on = split_operands(get_condition(region), "&&");
    if callee.name().starts_with("compare_exchange") {
        let expected = poll.arguments().next().and_then(Node::variable);
        return expected
            .is_some_and(|it| find_writes(it, region).all(|write| poll.contains(write)))
            && continues_on.iter().any(|test| {
                test.word() == "!"
                    && test.operand(0).map(Node::ignore_parentheses_and_casts) == Some(poll)
            });
    }
    let expected = poll.arguments().nth(1).filter(|_| callee.name().starts_with("atomicCAS"));
    let Some(expected) = expected.and_then(get_reinterpreted_variable) else { return false };
    let mut values =
        find_writes(expected, region).map(|it| it.assigned_value().or(it.initializer())).peekable();
    let is_copy = |value: Node<'_>| {
        !matches!(
            value.ignore_parentheses_and_casts().kind(),
            Kind::Binary | Kind::Literal | Kind::Conditional
        )
    };
    if values.peek().is_none() || !values.all(|value| value.is_some_and(is_copy)) {
        return false;
    }
    let is_result = |side: Node<'p>| {
        side.contains(poll)
            || get_reinterpreted_variable(side).is_some_and(|variable| {
                variable != expected
                    && find_writes(variable, region).any(|write| {
                        write
                            .assigned_value()
                            .or(write.initializer())
                            .is_some_and(|it| it.contains(poll))
                    })
            })
    };
    let compares = |test: &Node<'p>, operator: &str| {
        test.word() == operator
            && test.children().any(|side| get_reinterpreted_variable(side) == Some(expected))
            && test.children().any(is_result)
    };
    let exits = jumps.iter().filter_map(|&jump| {
        let branch = jump.ancestors().find(|outer| outer.kind() != Kind::Block)?;
        let is_taken_if_true = branch.kind() == Kind::If && branch.body()?.contains(jump);
        get_condition(branch).filter(|&test| is_taken_if_true && is_unconditional(test, region))
    });
    continues_on.iter().any(|test| compares(test, "!="))
        || exits.flat_map(|test| split_operands(Some(test), "||")).any(|test| compares(&test, "=="))
}

/// Returns `x` for `x` and for `__float_as_int(x)`.
fn get_reinterpreted_variable(expression: Node<'_>) -> Option<Symbol<'_>> {
    let core = expression.ignore_parentheses_and_casts();
    match get_library_callee(core) {
        Some(callee) if callee.name().contains("_as_") => core.arguments().next()?.variable(),
        _ => core.variable(),
    }
}

/// Returns the operands of a chain of one binary `operator`.
fn split_operands<'p>(expression: Option<Node<'p>>, operator: &str) -> Vec<Node<'p>> {
    match expression.map(Node::ignore_parentheses_and_casts) {
        Some(chain) if chain.kind() == Kind::Binary && chain.word() == operator => {
            chain.children().flat_map(|operand| split_operands(Some(operand), operator)).collect()
        }
        other => other.into_iter().collect(),
    }
}
