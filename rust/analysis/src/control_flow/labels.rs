//! Propagates a small set of labels through functions and their calls, forwards or backwards.
//!
//! Each function is solved with [`BOUNDARY`] at its boundary, which gives its summary. The labels
//! at its calls then replace that one, so a label returns only to the call that it entered by.

use super::syntax::get_evaluated_nodes;
use super::{ControlFlowGraph, Point};
use crate::calls::{CallerGraph, get_caller};
use cudaxform_facts::{Entity, Kind, Node, NodeId};
use indexmap::IndexSet;
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// A bit set.
pub type Labels = u8;
/// Some path leads to the function's entry or exit. In a result, no caller is in view there.
pub const BOUNDARY: Labels = 1;

pub trait LabelProblem<'p> {
    const DIRECTION: Direction;

    /// Returns the labels beyond the start of `node`, given those that arrive there.
    fn cross_start(&self, node: Node<'p>, labels: Labels) -> Labels;
    /// The same for its end.
    fn cross_end(&self, node: Node<'p>, labels: Labels) -> Labels;
}

struct Solver<'a, 'p, P> {
    problem: &'a P,
    callers: CallerGraph<'p>,
    summaries: FxHashMap<Entity<'p>, Labels>,
    /// By call, lambda and launch: the labels that arrive at its end.
    arrivals: FxHashMap<Node<'p>, Labels>,
}

/// Returns, by the id of each call and launch, the labels that arrive at it. `nodes` must have
/// each node that changes the labels, and each for which the result is needed.
pub fn propagate_labels<'p, P: LabelProblem<'p>>(
    problem: &P,
    nodes: impl Iterator<Item = Node<'p>>,
) -> FxHashMap<NodeId, Labels> {
    let (summaries, arrivals) = Default::default();
    let mut solver = Solver { problem, callers: CallerGraph::build(nodes), summaries, arrivals };
    solver.compute_summaries();
    let contexts = solver.compute_contexts();
    let resolve = |(node, &labels): (&Node<'p>, &Labels)| {
        let context = get_caller(*node).and_then(|it| contexts.get(&it));
        (node.id, replace_boundary(labels, context.copied().unwrap_or(BOUNDARY)))
    };
    solver.arrivals.iter().map(resolve).collect()
}

fn replace_boundary(labels: Labels, outer: Labels) -> Labels {
    labels & !BOUNDARY | if labels & BOUNDARY == 0 { 0 } else { outer }
}

impl<'p, P: LabelProblem<'p>> Solver<'_, 'p, P> {
    /// Callees come first, so only recursion makes a function be solved again.
    fn compute_summaries(&mut self) {
        let functions = &self.callers.functions;
        let mut graph = DiGraph::<_, ()>::new();
        for &function in functions {
            graph.add_node(function);
        }
        for (&call, callees) in &self.callers.calls {
            let Some(caller) = get_caller(call).and_then(|it| functions.get_index_of(&it)) else {
                continue;
            };
            for callee in callees.iter().filter_map(|it| functions.get_index_of(it)) {
                graph.add_edge(NodeIndex::new(caller), NodeIndex::new(callee), ());
            }
        }
        let (mut search, mut order) = (DfsPostOrder::empty(&graph), IndexSet::new());
        for root in graph.node_indices() {
            search.move_to(root);
            order.extend(std::iter::from_fn(|| search.next(&graph)));
        }
        let mut worklist: BTreeSet<_> = (0..order.len()).collect();
        while let Some(rank) = worklist.pop_first() {
            let function = graph[order[rank]];
            let summary = function.bodies().fold(0, |all, body| all | self.solve_body(body));
            if self.summaries.insert(function, summary) != Some(summary) {
                let callers = graph.neighbors_directed(order[rank], Direction::Incoming);
                worklist.extend(callers.filter_map(|it| order.get_index_of(&it)));
            }
        }
    }

    /// Returns the labels at the far boundary of `body`.
    fn solve_body(&mut self, body: Node<'p>) -> Labels {
        let graph = ControlFlowGraph::get(body);
        let mut ends = [graph.get_start(body), graph.get_end(body)];
        let points =
            get_evaluated_nodes(body).flat_map(|it| [graph.get_start(it), graph.get_end(it)]);
        let mut worklist: Vec<Point> = points.collect();
        match P::DIRECTION {
            Direction::Outgoing => worklist.reverse(),
            Direction::Incoming => ends.reverse(),
        }
        let mut arrivals = vec![0; 2 * body.subtree().count()];
        arrivals[ends[0].index()] = BOUNDARY;
        while let Some(point) = worklist.pop() {
            let node = body.program.node(body.id + point.index() as u32 / 2);
            let labels = match point == graph.get_start(node) {
                true => self.problem.cross_start(node, arrivals[point.index()]),
                false => self.cross_end(node, arrivals[point.index()]),
            };
            let bypasses = graph.get_bypasses(point, P::DIRECTION);
            for next in graph.get_neighbors(point, P::DIRECTION).chain(bypasses) {
                if labels & !arrivals[next.index()] != 0 {
                    arrivals[next.index()] |= labels;
                    worklist.push(next);
                }
            }
        }
        let calls = get_evaluated_nodes(body).filter(|it| {
            matches!(it.kind(), Kind::Call | Kind::Launch) || self.callers.calls.contains_key(it)
        });
        self.arrivals.extend(calls.map(|it| (it, arrivals[graph.get_end(it).index()])));
        arrivals[ends[1].index()]
    }

    fn cross_end(&self, node: Node<'p>, labels: Labels) -> Labels {
        let labels = self.callers.calls.get(&node).map_or(labels, |callees| {
            let summaries = callees.iter().filter_map(|it| self.summaries.get(it));
            // A lambda may not run, and a pointer may hold another function.
            let bypass =
                if node.symbol().is_none() || node.kind() == Kind::Function { labels } else { 0 };
            summaries.fold(bypass, |all, &summary| all | replace_boundary(summary, labels))
        });
        self.problem.cross_end(node, labels)
    }

    /// Returns, by function that has a caller, the labels that arrive at its calls.
    fn compute_contexts(&self) -> FxHashMap<Entity<'p>, Labels> {
        let called: FxHashSet<_> = self.callers.calls.values().flatten().collect();
        let (mut transparent_calls, mut worklist) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for (&call, callees) in &self.callers.calls {
            let Some(&labels) = self.arrivals.get(&call) else { continue };
            let caller = get_caller(call).filter(|it| called.contains(it));
            let own = replace_boundary(labels, if caller.is_some() { 0 } else { BOUNDARY });
            worklist.extend(callees.iter().map(|&callee| (callee, own)));
            if let Some(caller) = caller.filter(|_| labels & BOUNDARY != 0) {
                transparent_calls.entry(caller).or_default().extend(callees);
            }
        }
        let mut contexts = FxHashMap::<_, Labels>::default();
        while let Some((function, labels)) = worklist.pop() {
            let known = contexts.entry(function).or_default();
            if labels & !*known != 0 {
                *known |= labels;
                let callees = transparent_calls.get(&function).into_iter().flatten();
                worklist.extend(callees.map(|&callee| (callee, labels)));
            }
        }
        contexts
    }
}
