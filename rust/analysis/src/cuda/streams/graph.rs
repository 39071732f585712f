//! Host code as an interprocedural graph of the steps that concern streams.

use super::actions::{Action, ActionFinder, get_instance};
use super::classes::is_destructor;
use super::events::{Event, EventFinder};
use super::library::is_undefined;
use super::values::is_automatic;
use crate::control_flow::syntax::get_evaluated_nodes;
use crate::control_flow::{ControlFlowGraph, Point};
use crate::cuda::space::get_execution_space;
use cudaxform_facts::{Entity, Kind, Node, NodeFlag, Program, SymbolFlag};
use indexmap::IndexSet;
use petgraph::Direction;
use rustc_hash::{FxHashMap, FxHashSet};

pub const ENTRY: usize = 0;
pub const EXIT: usize = 1;

pub struct Step<'p> {
    pub node: Node<'p>,
    pub action: Action<'p>,
    pub successors: Vec<usize>,
}

/// One definition of a function or a lambda, in one instance and one build.
pub struct Procedure<'p> {
    pub body: Node<'p>,
    /// Empty if neither it nor any callee has an event.
    pub steps: Vec<Step<'p>>,
    /// No code in view calls it.
    pub is_root: bool,
    /// A library or another file may call it at any time or, for `main`, may queue work around it.
    pub has_unseen_callers: bool,
}

pub struct HostGraph<'p> {
    pub procedures: Vec<Procedure<'p>>,
    /// A library may call a function of the project that queues work.
    pub has_working_callback: bool,
    /// The same for one that changes the device.
    pub has_device_callback: bool,
}

/// Whether other files may call the functions in view. `is_partial`: only one file is in view.
pub fn has_unseen_callers(program: &Program, is_partial: bool) -> bool {
    let mut functions =
        program.nodes_of(Kind::Function).filter(|node| node.is(NodeFlag::Definition));
    let mut callees = program.nodes_of(Kind::Call).filter_map(Node::entity);
    is_partial
        && (!functions.any(|function| function.entity().is_some_and(is_main))
            || callees.any(|callee| is_undefined(callee) && !callee.any(SymbolFlag::ExternC)))
}

fn is_in_discarded_branch(node: Node<'_>) -> bool {
    let mut outer = std::iter::once(node).chain(node.ancestors());
    outer.find(|it| !it.is_most_instantiated()).is_some_and(|it| it.kind() == Kind::If)
}

pub fn is_main(function: Entity<'_>) -> bool {
    function.symbol().qualified_name() == "main"
}

impl<'p> HostGraph<'p> {
    pub fn build(program: &'p Program, finder: &EventFinder) -> HostGraph<'p> {
        let is_host_code = |function: &Node<'p>| {
            // Another build may instantiate a branch of `if constexpr` that no instance has.
            let has_discarded_call = |body: Node<'p>| {
                let mut calls = get_evaluated_nodes(body)
                    .filter(|it| matches!(it.kind(), Kind::Call | Kind::Launch));
                calls.any(|it| it.is_most_instantiated() && is_in_discarded_branch(it))
            };
            function.body().is_some_and(|body| {
                (body.is_most_instantiated() || has_discarded_call(body))
                    && get_execution_space(body).starts_with("host")
            })
        };
        let bodies: IndexSet<_> = program.nodes_of(Kind::Function).filter(is_host_code).collect();
        let mut builder = ActionFinder::new(finder, bodies.clone());
        let mut is_escaped = builder.resolve_pointers();
        let actions: Vec<_> = bodies.iter().map(|&body| builder.find_actions(body)).collect();
        let mut callers = vec![Vec::new(); bodies.len()];
        let mut is_called = vec![false; bodies.len()];
        for (caller, actions) in actions.iter().enumerate() {
            for (node, action) in actions {
                let Action::Call { targets, .. } = action else { continue };
                for &target in targets.iter().filter(|&&target| target != caller) {
                    callers[target].push(caller);
                    is_called[target] |= node.kind() != Kind::Lambda;
                }
            }
        }
        let find_reaching = |has_event: fn(&Event<'p>) -> bool| {
            let is_source = |index: &usize| {
                actions[*index]
                    .iter()
                    .any(|(_, it)| matches!(it, Action::Event(event) if has_event(event)))
            };
            let mut reaching: IndexSet<_> = (0..bodies.len()).filter(is_source).collect();
            let mut next = 0;
            while let Some(&callee) = reaching.get_index(next) {
                next += 1;
                reaching.extend(&callers[callee]);
            }
            reaching
        };
        let relevant = find_reaching(|_| true);
        let working =
            find_reaching(|event| matches!(event, Event::Work { .. } | Event::BlockingWork));
        for (index, body) in bodies.iter().enumerate() {
            // Libraries call lambdas, operators and destructors without the project naming them.
            let is_special = body.symbol().is_some_and(|it| it.name().starts_with("operator"));
            is_escaped[index] |=
                !is_called[index] && (body.is_lambda() || is_special || is_destructor(*body));
        }
        let is_open = has_unseen_callers(program, finder.is_partial);
        let has_working_callback = working.iter().any(|&index| is_escaped[index]);
        let has_device_callback = find_reaching(|event| *event == Event::SetDevice)
            .iter()
            .any(|&index| is_escaped[index]);
        let statics = program
            .nodes_of(Kind::Variable)
            .filter(|it| it.entity().is_some_and(|it| !is_automatic(it)));
        let mut static_calls =
            statics.flat_map(Node::subtree).flat_map(|node| builder.find_targets(node).0);
        let has_work_outside_main =
            has_working_callback || static_calls.any(|index| working.contains(&index));
        let procedures =
            bodies.iter().zip(&actions).enumerate().map(|(index, (&body, actions))| {
                let has_unseen_callers = body.entity().is_some_and(|it| match is_main(it) {
                    true => has_work_outside_main || is_open,
                    false => is_open && it.any(SymbolFlag::External),
                });
                Procedure {
                    body,
                    steps: if relevant.contains(&index) {
                        create_steps(body, actions, &relevant)
                    } else {
                        Vec::new()
                    },
                    is_root: callers[index].is_empty(),
                    has_unseen_callers: is_escaped[index] || has_unseen_callers,
                }
            });
        HostGraph { procedures: procedures.collect(), has_working_callback, has_device_callback }
    }
}

/// Reduces the control-flow graph of `body` to its actions and the points where paths join.
fn create_steps<'p>(
    body: Node<'p>,
    actions: &[(Node<'p>, Action<'p>)],
    relevant: &IndexSet<usize>,
) -> Vec<Step<'p>> {
    let graph = ControlFlowGraph::get(body);
    let create_step = |node, action| Step { node, action, successors: Vec::new() };
    let mut steps = vec![create_step(body, Action::None), create_step(body, Action::None)];
    // By point: its first and its last step.
    let mut ranges = FxHashMap::<Point, (usize, usize)>::default();
    ranges.extend([(graph.get_start(body), (ENTRY, ENTRY)), (graph.get_end(body), (EXIT, EXIT))]);
    // The actions of a `return` follow those of its value.
    let (returns, others): (Vec<_>, Vec<_>) =
        actions.iter().partition(|(node, _)| node.kind() == Kind::Return);
    for (node, action) in others.into_iter().chain(returns) {
        let mut action = action.clone();
        if let Action::Call { targets, is_optional } = &mut action {
            *is_optional |= targets.iter().any(|target| !relevant.contains(target));
            targets.retain(|target| relevant.contains(target));
            if targets.is_empty() {
                continue;
            }
        }
        // A jump has no end that is reached.
        let point = match node.kind() {
            Kind::Return => {
                node.children().last().map_or(graph.get_start(*node), |value| graph.get_end(value))
            }
            Kind::Jump => graph.get_start(*node),
            _ => graph.get_end(*node),
        };
        let index = steps.len();
        steps.push(create_step(get_instance(*node), action));
        let range = ranges.entry(point).or_insert((index, index));
        if range.1 != index {
            steps[range.1].successors.push(index);
            range.1 = index;
        }
    }
    let mut worklist = vec![(ENTRY, graph.get_start(body))];
    let mut visited = FxHashSet::default();
    while let Some((step, point)) = worklist.pop() {
        let mut edges: Vec<_> =
            graph.get_neighbors(point, Direction::Outgoing).map(|next| (step, next)).collect();
        for next in graph.get_bypasses(point, Direction::Outgoing) {
            let bypass = steps.len();
            steps.push(create_step(body, Action::Event(Event::Bypass)));
            steps[step].successors.push(bypass);
            edges.push((bypass, next));
        }
        for (step, next) in edges {
            let bypasses = graph.get_bypasses(next, Direction::Incoming);
            if !ranges.contains_key(&next)
                && graph.get_neighbors(next, Direction::Incoming).chain(bypasses).nth(1).is_some()
            {
                ranges.insert(next, (steps.len(), steps.len()));
                steps.push(create_step(body, Action::None));
            }
            let Some(&(first, last)) = ranges.get(&next) else {
                worklist.push((step, next));
                continue;
            };
            steps[step].successors.push(first);
            worklist.extend(visited.insert(next).then_some((last, next)));
        }
    }
    steps
}
