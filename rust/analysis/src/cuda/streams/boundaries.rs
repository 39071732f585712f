//! Bridges at the start and the end of an entry point, for the work that stays on the default stream.
//!
//! Its callers order their work only by the stream that they pass, and so do two calls of it.

use super::actions::Action;
use super::events::Event;
use super::graph::{HostGraph, Procedure, Step, is_main};
use super::supply::{Suppliers, Supply};
use crate::cuda::checks::get_written_statement;
use crate::{Answer, control_flow};
use cudaxform_facts::{Kind, Node, NodeFlag, NodeId};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// An expression of an entry point that is or leads to work which stays.
pub struct Boundary<'p> {
    pub node: Node<'p>,
    /// The group of the work that moves to the entry point's stream.
    pub group: u32,
    /// Code of the entry point that is given that stream.
    pub stream_user: Node<'p>,
    /// It may be the first work, so it must wait for that stream.
    pub is_first: bool,
    /// It may be the last, so the host must wait for it.
    pub is_last: bool,
}

/// Returns, by procedure, a value that `get_value` has for one of its steps or of its callees'.
fn propagate_to_callers<'p, T: Copy>(
    graph: &HostGraph<'p>,
    get_value: impl Fn(&Step<'p>) -> Option<T>,
) -> IndexMap<usize, T> {
    let (mut callers, mut values) = (FxHashMap::<_, Vec<_>>::default(), IndexMap::new());
    for (index, procedure) in graph.procedures.iter().enumerate() {
        values.extend(procedure.steps.iter().find_map(&get_value).map(|it| (index, it)));
        let targets = procedure.steps.iter().flat_map(get_targets);
        targets.for_each(|&target| callers.entry(target).or_default().push(index));
    }
    let mut next = 0;
    while let Some((callee, &value)) = values.get_index(next) {
        next += 1;
        for &caller in callers.get(callee).into_iter().flatten() {
            values.entry(caller).or_insert(value);
        }
    }
    values
}

fn get_targets<'a>(step: &'a Step<'_>) -> &'a [usize] {
    if let Action::Call { targets, .. } = &step.action { targets } else { &[] }
}

/// Whether `later` runs after `earlier` on every path.
fn always_follows(later: Node<'_>, earlier: Node<'_>) -> bool {
    let block =
        get_written_statement(later).filter(|it| it.kind() != Kind::If || it.anchor().in_macro());
    let mut between = NodeId::iter_range(earlier.id..later.id).map(|id| later.program.node(id));
    earlier.id < later.id
        && block
            .and_then(Node::parent)
            .is_some_and(|it| it.kind() == Kind::Block && it.contains(earlier))
        && !between
            .any(|it| matches!(it.kind(), Kind::Return | Kind::Jump) && !it.anchor().in_macro())
}

/// `groups` has the operations that move, and `staying` the known work that does not.
pub(super) fn find_boundaries<'p>(
    graph: &HostGraph<'p>,
    suppliers: &Suppliers<'p>,
    groups: &FxHashMap<Node<'p>, u32>,
    staying: &FxHashSet<Node<'p>>,
) -> Vec<Boundary<'p>> {
    let is_staying =
        |step: &Step<'p>| matches!(step.action, Action::Event(_)) && staying.contains(&step.node);
    let is_pending = |step: &Step<'p>| {
        is_staying(step)
            && !matches!(
                step.action,
                Action::Event(Event::BlockingWork | Event::Work { waits: true, .. })
            )
    };
    let moving = propagate_to_callers(graph, |step| groups.get(&step.node).copied());
    let [with_work, with_pending] = [&is_staying as &dyn Fn(&Step<'p>) -> bool, &is_pending]
        .map(|test| propagate_to_callers(graph, |step| test(step).then_some(())));
    let is_entry_point = |procedure: &Procedure<'p>| {
        procedure.body.entity().is_some_and(|function| match suppliers.scope.has_entries() {
            true => suppliers.scope.is_entry(function),
            false => procedure.is_root && !is_main(function),
        })
    };
    let has_callers_stream = |step: &&Step<'p>| {
        (groups.contains_key(&step.node)
            || get_targets(step).iter().any(|it| moving.contains_key(it)))
            && match suppliers.get_supply(step.node) {
                Supply::Variable(declaration) => declaration.kind() != Kind::Variable,
                supply => matches!(supply, Supply::Parameter(_)),
            }
    };
    let mut boundaries = Vec::new();
    for (&index, &group) in moving.iter().filter(|(index, _)| with_work.contains_key(*index)) {
        let procedure = &graph.procedures[index];
        let steps = procedure
            .steps
            .iter()
            .filter(|it| it.node.is(NodeFlag::Expression) && is_entry_point(procedure));
        let Some(user) = steps.clone().find(has_callers_stream) else { continue };
        // A bridge between two operations covers all that precedes or follows it.
        let moved: Vec<_> =
            steps.clone().map(|it| it.node).filter(|it| groups.contains_key(it)).collect();
        for step in steps {
            let reaches = |procedures: &IndexMap<usize, ()>| {
                get_targets(step).iter().any(|it| procedures.contains_key(it))
            };
            let node = step.node;
            let is_first = (is_staying(step) || reaches(&with_work))
                && !moved
                    .iter()
                    .any(|&it| it != node && control_flow::dominates(it, node) == Answer::Yes);
            let is_last = (is_pending(step) || reaches(&with_pending))
                && !moved.iter().rev().any(|&it| always_follows(it, node));
            boundaries.extend((is_first || is_last).then_some(Boundary {
                node,
                group,
                stream_user: user.node,
                is_first,
                is_last,
            }));
        }
    }
    boundaries
}
