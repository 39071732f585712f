//! The statements that give a handle the stream of a call that moves, and its earlier stream afterwards.

use super::handles::{HandleUse, get_handle_use};
use super::owners::HandleOwners;
use crate::calls::ReachingNodes;
use crate::control_flow::syntax::get_keyword;
use crate::cuda::checks::{get_next_statement, get_written_statement, is_repeated_by_check};
use crate::{Answer, SideEffects, control_flow};
use cudaxform_facts::{Entity, Kind, Node, NodeId, Site, SymbolFlag};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

/// The statements that a call which moves needs for its handle.
#[derive(Clone, Copy, Default)]
pub struct HandleUpdate {
    /// The handle gets the new stream before the call.
    pub sets: bool,
    /// It gets its earlier stream back after the call, since other code may use it.
    pub restores: bool,
    /// It does so in the expression of the call, since its statement may return or throw.
    pub is_restored_inline: bool,
    /// That may be a caller's stream, so it is saved. The index of the variable in its function.
    pub saved_index: Option<usize>,
    /// The handle may have a side effect, so a variable holds it. Its index in its function.
    pub held_index: Option<usize>,
}

/// Whether the statement after that of `call` may not be the next to run.
fn may_leave_statement(call: Node<'_>) -> bool {
    struct Throws(ReachingNodes);
    let program = call.program;
    let throws = program.nodes_of(Kind::Effect).filter(|&it| get_keyword(it) == "throw");
    let throws = program.memoize_global(|| Throws(ReachingNodes::compute(throws)));
    get_written_statement(call).is_some_and(|statement| {
        let is_condition = statement.kind() == Kind::If && !statement.anchor().in_macro();
        call.result_used()
            && (is_condition
                || throws.0.is_reached_by(statement)
                || statement.subtree().any(|it| matches!(it.kind(), Kind::Return | Kind::Jump)))
    })
}

/// `calls` are all that may queue work, and `groups` has those that move.
pub fn plan_handle_updates<'p>(
    calls: &FxHashSet<Node<'p>>,
    groups: &FxHashMap<Node<'p>, u32>,
    entries: &IndexSet<Entity<'p>>,
    have_same_stream: &dyn Fn(Node<'p>, Node<'p>) -> bool,
    effects: &SideEffects,
) -> FxHashMap<Site, HandleUpdate> {
    let is_pure = |it: HandleUse<'p>| it.handle.is_none_or(|handle| effects.is_pure(handle));
    let calls = calls.iter().filter(|&&it| !is_repeated_by_check(it));
    let mut uses: Vec<_> = calls.filter_map(|&it| Some((it, get_handle_use(it)?))).collect();
    uses.sort_by_key(|(call, handle_use)| (handle_use.setter, call.id));
    let (mut updates, mut variable_counts) = (FxHashMap::default(), FxHashMap::default());
    let mut take_index = |kind: &'static str, user: Node<'p>| {
        let count =
            variable_counts.entry((kind, user.enclosing_body().map(Node::site))).or_insert(0);
        std::mem::replace(count, *count + 1)
    };
    for library_uses in uses.chunk_by(|a, b| a.1.setter == b.1.setter) {
        let (first, own) = library_uses[0];
        let HandleOwners { is_borrowed, is_lent } = own.get_owners(first.program);
        let is_borrowed = is_borrowed || entries.iter().any(|&it| own.is_parameter_of(it));
        let may_stay_set = !is_borrowed
            && !is_lent
            && library_uses.iter().all(|(call, _)| groups.get(call) == groups.get(&first));
        let moved: Vec<_> =
            library_uses.iter().filter(|(call, _)| groups.contains_key(call)).collect();
        let sequences = moved.chunk_by(|&&(earlier, other), &&(call, own)| {
            have_same_stream(earlier, call)
                && is_pure(own)
                && (may_stay_set || !may_leave_statement(earlier))
                && other.handle.and_then(Node::text) == own.handle.and_then(Node::text)
                && is_still_set(earlier, call, own, may_stay_set)
        });
        for sequence in sequences {
            let (start, end) = (sequence[0].0, sequence[sequence.len() - 1].0);
            // Instances and builds share the text.
            if updates.get(&start.site()).is_some_and(|it: &HandleUpdate| it.sets) {
                continue;
            }
            let saved_index =
                (is_borrowed && own.has_getter()).then(|| take_index("stream", start));
            let empty = HandleUpdate {
                sets: false,
                restores: false,
                is_restored_inline: may_leave_statement(end),
                saved_index,
                held_index: (!is_pure(sequence[0].1)).then(|| take_index("handle", start)),
            };
            updates.entry(start.site()).or_insert(empty).sets = true;
            updates.entry(end.site()).or_insert(empty).restores |= !may_stay_set;
        }
    }
    updates
}

/// Whether the handle of `call` has the stream that it had at `earlier`. Unless `may_stay_set`,
/// no other statement may run between the two.
fn is_still_set<'p>(
    earlier: Node<'p>,
    call: Node<'p>,
    own: HandleUse<'p>,
    may_stay_set: bool,
) -> bool {
    let Some(function) = call.enclosing_body().filter(|&it| earlier.enclosing_body() == Some(it))
    else {
        return false;
    };
    let statement =
        get_written_statement(call).filter(|it| it.kind() != Kind::If || it.anchor().in_macro());
    let is_adjacent = statement.is_some()
        && get_written_statement(earlier).and_then(get_next_statement) == statement;
    let is_between = |node: &Node<'p>| earlier.id < node.id && node.id < call.id;
    let is_unchanged = || {
        let keeps_value = |handle: Node<'p>| {
            let mentions = handle.variable().map(|it| it.mentions_in(function).filter(is_between));
            mentions.is_some_and(|mut all| all.all(Node::only_reads))
        };
        let nodes = NodeId::iter_range(earlier.id + 1..call.id).map(|id| call.program.node(id));
        let mut callees = nodes.filter(|it| it.kind() == Kind::Call).map(Node::symbol);
        // A loop that holds only `call` could change the handle after it.
        let is_in_other_loop = call
            .ancestors()
            .any(|it| it.kind() == Kind::Loop && !it.runs_once() && !it.contains(earlier));
        own.handle.is_none_or(keeps_value)
            && !is_in_other_loop
            && callees.all(|it| it.is_some_and(|it| it.is(SymbolFlag::System)))
    };
    (is_adjacent || may_stay_set && is_unchanged())
        && control_flow::dominates(earlier, call) == Answer::Yes
}
