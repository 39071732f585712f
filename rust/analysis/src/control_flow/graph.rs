//! The control-flow graph of one function, with two points for each node: its start and its end.

use super::syntax::{
    evaluates_children, get_evaluated_nodes, get_jump_target, get_keyword, get_loop_parts,
};
use crate::conditionals::find_conditions_after;
use cudaxform_facts::{Kind, Node, NodeFlag, NodeId, Number, Role};
use indexmap::IndexMap;
use petgraph::Direction;
use petgraph::algo::{dominators, has_path_connecting};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::NodeFiltered;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub type Point = NodeIndex;

/// It may have paths that no execution takes. Operands are evaluated from left to right, and an
/// exception that a callee throws is followed only to a handler in the same function.
pub struct ControlFlowGraph {
    function_id: NodeId,
    graph: DiGraph<(), ()>,
    /// By direction and point: the edges around the statements that another build omits.
    bypasses: [FxHashMap<Point, Vec<Point>>; 2],
    /// By point: when a traversal of the dominator tree enters and leaves it. Empty if unreachable.
    dominator_intervals: OnceLock<Vec<Range<usize>>>,
}

impl ControlFlowGraph {
    pub fn get(function: Node<'_>) -> Arc<ControlFlowGraph> {
        function.program.memoize(function.id, || ControlFlowGraph::build(function))
    }

    fn build(function: Node<'_>) -> ControlFlowGraph {
        let mut graph = DiGraph::new();
        for _ in 0..2 * function.subtree().count() {
            graph.add_node(());
        }
        let mut result = ControlFlowGraph {
            function_id: function.id,
            graph,
            bypasses: Default::default(),
            dominator_intervals: OnceLock::new(),
        };
        get_evaluated_nodes(function).for_each(|node| result.add_edges(node, function));
        for (first, last) in find_optional_statements(function) {
            let (start, end) = (result.get_start(first), result.get_end(last));
            for next in result.graph.neighbors(end) {
                result.bypasses[Direction::Outgoing.index()].entry(start).or_default().push(next);
                result.bypasses[Direction::Incoming.index()].entry(next).or_default().push(start);
            }
        }
        result
    }

    /// The start of the function's own node is its entry, and the end is its exit.
    pub fn get_start(&self, node: Node<'_>) -> Point {
        Point::new(2 * (node.id.index() - self.function_id.index()))
    }

    pub fn get_end(&self, node: Node<'_>) -> Point {
        Point::new(self.get_start(node).index() + 1)
    }

    pub fn get_neighbors(&self, point: Point, direction: Direction) -> impl Iterator<Item = Point> {
        self.graph.neighbors_directed(point, direction)
    }

    /// The further neighbors of `point` in a build that omits an active `#if` branch.
    pub fn get_bypasses(&self, point: Point, direction: Direction) -> impl Iterator<Item = Point> {
        self.bypasses[direction.index()].get(&point).into_iter().flatten().copied()
    }

    pub fn has_path(&self, from: Point, to: Point, avoided: Option<Point>) -> bool {
        let graph =
            NodeFiltered::from_fn(&self.graph, |point| point == from || Some(point) != avoided);
        has_path_connecting(&graph, from, to, None)
    }

    /// False if `second` is unreachable.
    pub fn dominates(&self, first: Point, second: Point) -> bool {
        let intervals = self.dominator_intervals.get_or_init(|| self.number_dominator_tree());
        let inner = &intervals[second.index()];
        !inner.is_empty() && intervals[first.index()].contains(&inner.start)
    }

    fn number_dominator_tree(&self) -> Vec<Range<usize>> {
        let entry = Point::new(0);
        let dominators = dominators::simple_fast(&self.graph, entry);
        let mut children = vec![Vec::new(); self.graph.node_count()];
        for point in self.graph.node_indices() {
            if let Some(parent) = dominators.immediate_dominator(point) {
                children[parent.index()].push(point.index());
            }
        }
        // The tree is as deep as the function is long, so the traversal has an explicit stack.
        let mut intervals = vec![0..0; children.len()];
        let (mut stack, mut time) = (vec![entry.index()], 1);
        while let Some(&point) = stack.last() {
            if let Some(child) = children[point].pop() {
                intervals[child].start = time;
                stack.push(child);
            } else {
                intervals[point].end = time;
                stack.pop();
            }
            time += 1;
        }
        intervals
    }

    fn connect(&mut self, from: Point, to: Point) {
        self.graph.add_edge(from, to, ());
    }

    /// Evaluates `nodes` in order after `from`, and returns the point after the last.
    fn connect_sequence<'p>(
        &mut self,
        from: Point,
        nodes: impl IntoIterator<Item = Node<'p>>,
    ) -> Point {
        nodes.into_iter().fold(from, |previous, node| {
            self.connect(previous, self.get_start(node));
            self.get_end(node)
        })
    }

    fn connect_through<'p>(
        &mut self,
        from: Point,
        nodes: impl IntoIterator<Item = Node<'p>>,
        to: Point,
    ) {
        let last = self.connect_sequence(from, nodes);
        self.connect(last, to);
    }

    fn add_edges(&mut self, node: Node<'_>, function: Node<'_>) {
        let (start, end) = (self.get_start(node), self.get_end(node));
        let (exit, keyword) = (self.get_end(function), get_keyword(node));
        let (operands, bodies) = (node.children_as(Role::Operand), node.children_as(Role::Body));
        match node.kind() {
            _ if node != function && !evaluates_children(node) => self.connect(start, end),
            Kind::If => {
                let tested = self.connect_sequence(start, operands);
                let branches: Vec<_> = bodies.collect();
                branches.iter().for_each(|&branch| self.connect_through(tested, [branch], end));
                if branches.len() < 2 {
                    self.connect(tested, end);
                }
            }
            Kind::Conditional => {
                let tested = self.connect_sequence(start, node.operand(0));
                operands.skip(1).for_each(|branch| self.connect_through(tested, [branch], end));
            }
            Kind::Binary if matches!(node.word(), "&&" | "||") => {
                let tested = self.connect_sequence(start, node.operand(0));
                self.connect_through(tested, node.operand(1), end);
                self.connect(tested, end);
            }
            Kind::Loop => self.add_loop_edges(node),
            Kind::Switch => self.add_switch_edges(node),
            Kind::Return => self.connect_through(start, node.children(), exit),
            Kind::Jump => match (get_jump_target(node), keyword) {
                (Some(target), "break") => self.connect(start, self.get_end(target)),
                (Some(target), "continue") => {
                    self.connect(start, self.get_end(target.body().unwrap_or(target)));
                }
                (Some(label), _) => self.connect(start, self.get_start(label)),
                (None, _) => self.connect(start, exit),
            },
            // A computed `goto`.
            Kind::Other if keyword == "goto" => {
                let evaluated = self.connect_sequence(start, node.children());
                for label in function.subtree().filter(|label| label.kind() == Kind::Label) {
                    self.connect(evaluated, self.get_start(label));
                }
            }
            // The first block, then the handlers, which `add_exception_edges` enters.
            Kind::Other if keyword == "try" => {
                self.connect_through(start, node.body(), end);
                bodies.skip(1).for_each(|handler| self.connect(self.get_end(handler), end));
            }
            Kind::Effect if keyword == "throw" => {
                let thrown = self.connect_sequence(start, node.children());
                self.add_exception_edges(node, thrown);
                self.connect(thrown, exit);
            }
            kind => {
                self.connect_through(start, node.children(), end);
                if matches!(kind, Kind::Call | Kind::Construct | Kind::Operator | Kind::Effect) {
                    self.add_exception_edges(node, start);
                    self.add_exception_edges(node, end);
                }
            }
        }
    }

    fn add_exception_edges(&mut self, node: Node<'_>, from: Point) {
        let ancestors = node.ancestors().take_while(|outer| outer.kind() != Kind::Function);
        let is_try = |outer: &Node<'_>| {
            outer.kind() == Kind::Other
                && !outer.is(NodeFlag::Expression)
                && get_keyword(*outer) == "try"
                && outer.body().is_some_and(|block| block.contains(node))
        };
        for handler in
            ancestors.filter(is_try).flat_map(|outer| outer.children_as(Role::Body).skip(1))
        {
            self.connect(from, self.get_start(handler));
        }
    }

    fn add_loop_edges(&mut self, node: Node<'_>) {
        let (start, end, parts) = (self.get_start(node), self.get_end(node), get_loop_parts(node));
        let Some(body) = node.body() else { return self.connect(start, end) };
        // Only a literal has the same value in every build.
        let literal = parts
            .condition
            .last()
            .filter(|test| test.ignore_parentheses_and_casts().kind() == Kind::Literal);
        let value = match parts.condition.is_empty() && !parts.is_range_based {
            true => Some(true),
            false => literal.and_then(|test| test.constant()).map(|it| it != Number::Integer(0)),
        };
        let initialized = self.connect_sequence(start, parts.init);
        let stepped = self.connect_sequence(self.get_end(body), parts.step);
        let mut tested = vec![self.connect_sequence(stepped, parts.condition.iter().copied())];
        match parts.condition.first() {
            _ if get_keyword(node) == "do" => self.connect(initialized, self.get_start(body)),
            Some(&condition) => self.connect(initialized, self.get_start(condition)),
            None => tested.push(initialized),
        }
        for point in tested {
            if value != Some(false) {
                self.connect(point, self.get_start(body));
            }
            if value != Some(true) {
                self.connect(point, end);
            }
        }
    }

    fn add_switch_edges(&mut self, node: Node<'_>) {
        let end = self.get_end(node);
        let tested = self.connect_sequence(self.get_start(node), node.children_as(Role::Operand));
        let nodes = node.walk(|inner| {
            inner == node || inner.kind() != Kind::Switch && evaluates_children(inner)
        });
        let mut has_default = false;
        for label in nodes.filter(|label| label.kind() == Kind::Label) {
            if matches!(get_keyword(label), "case" | "default") {
                has_default |= get_keyword(label) == "default";
                self.connect(tested, self.get_start(label));
            }
        }
        node.body().into_iter().for_each(|body| self.connect(self.get_end(body), end));
        if !has_default {
            self.connect(tested, end);
        }
    }
}

/// Returns the first and the last statement of each sequence in `function` that a build can omit.
fn find_optional_statements(function: Node<'_>) -> Vec<(Node<'_>, Node<'_>)> {
    let mut sequences = IndexMap::new();
    for block in get_evaluated_nodes(function).filter(|it| it.kind() == Kind::Block) {
        for statement in block.children() {
            let (start, position) = (block.position(), statement.position());
            for condition in find_conditions_after(function.program, start, position) {
                let key = (block.id, condition.branch);
                sequences.entry(key).or_insert((statement, statement)).1 = statement;
            }
        }
    }
    sequences.into_values().collect()
}
