//! Finds the orderings that the default stream gives, and that moving work off it would lose.
//!
//! A fact is work that may still be running. A moved operation conflicts with such work, before
//! or after it, unless CUDA orders the two streams itself or they are surely the same stream.

use super::events::Event;
use super::graph::{HostGraph, Procedure};
use super::identity::{AccessPath, Root, get_object_root};
use super::library::{get_runtime_name, is_default};
use super::solver::{CallEdge, Context, Problem, Witness, solve};
use super::supply::{Suppliers, Supply};
use super::values::{
    Origins, StreamValues, get_object, has_per_thread_default, is_automatic, is_default_stream,
};
use cudaxform_facts::{Entity, Kind, Node, Program, Site, SymbolFlag};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stream<'p> {
    Default,
    /// No path: it cannot be named here.
    Other(Option<AccessPath<'p>>, Origins),
}

const UNKNOWN_STREAM: Stream<'_> = Stream::Other(None, Origins::ANY);

/// The operations that a fact stands for. Without joins, each step would see each earlier branch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source<'p> {
    Operation(Node<'p>),
    /// An index in [`State::joins`].
    Join(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pending<'p> {
    stream: Stream<'p>,
    /// The operation, if it moves.
    moved: Option<Source<'p>>,
    /// The work is pending, on the default stream, only if the move of this group is refused.
    refused_group: Option<u32>,
    witness: Witness<'p>,
}

/// By the site of a moved operation: other work that it must stay ordered with.
#[derive(Default)]
pub struct Conflicts<'p> {
    pub earlier: FxHashMap<Site, Node<'p>>,
    pub later: FxHashMap<Site, Node<'p>>,
    /// Operations that would conflict with earlier work of a group, if that did not move.
    pub dependencies: Vec<(Node<'p>, u32)>,
    /// The constructors of the entries' classes that may return with work on the default stream.
    pub constructors: IndexSet<Node<'p>>,
}

/// A variant of a procedure is one that is passed a stream for the parameter that it gains.
pub struct OrderProblem<'a, 'p> {
    pub graph: &'a HostGraph<'p>,
    pub values: &'a StreamValues,
    pub suppliers: &'a Suppliers<'p>,
    /// By operation that moves: whether the host still waits for it.
    pub moved: &'a FxHashMap<Node<'p>, bool>,
    /// By operation that moves: its group.
    pub groups: &'a FxHashMap<Node<'p>, u32>,
    /// By function that gains a parameter: what callers pass.
    pub gained: &'a FxHashMap<Entity<'p>, Origins>,
    /// A wait then covers only one device.
    pub is_multi_device: bool,
}

struct State<'a, 'p> {
    input: OrderProblem<'a, 'p>,
    is_per_thread: bool,
    conflicts: Conflicts<'p>,
    /// By step at which paths join, and by stream: the sources whose facts arrive there.
    joins: IndexMap<(Context, usize, Stream<'p>), Vec<Source<'p>>>,
    later_conflicts: IndexMap<Source<'p>, Node<'p>>,
}

impl<'p> OrderProblem<'_, 'p> {
    pub fn find_conflicts(self, program: &Program) -> Conflicts<'p> {
        let graph = self.graph;
        let mut state = State {
            input: self,
            is_per_thread: has_per_thread_default(program),
            conflicts: Conflicts::default(),
            joins: IndexMap::new(),
            later_conflicts: IndexMap::new(),
        };
        solve(graph, &mut state);
        let mut next = 0;
        while let Some((&source, &work)) = state.later_conflicts.get_index(next) {
            next += 1;
            match source {
                Source::Operation(node) => state.conflicts.later.extend([(node.site(), work)]),
                Source::Join(index) => {
                    state.later_conflicts.extend(state.joins[index].iter().map(|&it| (it, work)));
                }
            }
        }
        state.conflicts
    }
}

impl<'p> State<'_, 'p> {
    fn get_body(&self, context: Context) -> Node<'p> {
        self.input.graph.procedures[context.procedure].body
    }

    fn has_stream_expression(&self, function: Entity<'p>) -> bool {
        self.input.suppliers.scope.get_stream_expression(function).is_some()
    }

    /// Returns the stream that `user` is given, as an operation that moves or as a call.
    fn get_supplied_stream(&self, context: Context, user: Node<'p>) -> Stream<'p> {
        match self.input.suppliers.get_supply(user) {
            Supply::Variable(declaration) => {
                let origins = declaration
                    .entity()
                    .map_or(Origins::ANY, |it| self.input.values.get_origins(it));
                Stream::Other(AccessPath::from_declaration(declaration), origins)
            }
            // A lambda may be called from anywhere, so it has only one variant.
            Supply::Parameter(function)
                if context.variant || self.get_body(context).is_lambda() =>
            {
                let origins = self.input.gained.get(&function).copied().unwrap_or(Origins::ANY);
                Stream::Other(Some(AccessPath::from_root(Root::Gained(function))), origins)
            }
            _ => Stream::Default,
        }
    }

    fn get_written_stream(&self, expression: Option<Node<'p>>) -> Stream<'p> {
        match expression.filter(|&it| !is_default_stream(it)) {
            Some(it) => Stream::Other(
                AccessPath::from_expression(it),
                self.input.values.get_expression_origins(it),
            ),
            None => Stream::Default,
        }
    }

    /// Whether work that moves to `target` loses an ordering with work on `other`.
    fn is_order_lost(&self, target: Stream<'p>, other: Stream<'p>, is_other_moved: bool) -> bool {
        let Stream::Other(path, origins) = target else { return false };
        let is_ordered_with_default =
            !self.is_per_thread && !origins.contains(Origins::NON_BLOCKING);
        match other {
            _ if origins == Origins::NULL => false,
            Stream::Default | Stream::Other(_, Origins::NULL) => !is_ordered_with_default,
            Stream::Other(other_path, _) if path.is_some() && path == other_path => false,
            Stream::Other(_, other_origins) => {
                is_other_moved || other_origins != Origins::NON_BLOCKING
            }
        }
    }

    /// Records the conflicts between `pending` and the work of `node` that follows it.
    fn check_order(
        &mut self,
        pending: Pending<'p>,
        node: Node<'p>,
        stream: Stream<'p>,
        is_moved: bool,
    ) {
        if let Some(earlier) =
            pending.moved.filter(|_| self.is_order_lost(pending.stream, stream, is_moved))
        {
            self.later_conflicts.entry(earlier).or_insert(node);
        }
        if is_moved && self.is_order_lost(stream, pending.stream, pending.moved.is_some()) {
            self.conflicts.earlier.entry(node.site()).or_insert(pending.witness.0);
        }
    }

    fn transfer_work(
        &mut self,
        context: Context,
        node: Node<'p>,
        written: Option<Node<'p>>,
        waits: bool,
        fact: Option<Pending<'p>>,
    ) -> Vec<Pending<'p>> {
        let keeps_waiting = self.input.moved.get(&node).copied();
        let stream = match keeps_waiting {
            Some(_) => self.get_supplied_stream(context, node),
            None => self.get_written_stream(written),
        };
        let is_moved = keeps_waiting.is_some() && stream != Stream::Default;
        let group = self.input.groups.get(&node).copied().filter(|_| is_moved);
        let Some(pending) = fact else {
            // A copy that the host waits for needs no bridge after it.
            let moved =
                (is_moved && keeps_waiting == Some(false)).then_some(Source::Operation(node));
            let own = Pending { stream, moved, refused_group: None, witness: Witness(node) };
            let unmoved =
                Pending { stream: Stream::Default, moved: None, refused_group: group, ..own };
            let own = (!is_moved || moved.is_some()).then_some(own);
            return own.into_iter().chain(group.and(Some(unmoved))).filter(|_| !waits).collect();
        };
        match pending.refused_group {
            None => self.check_order(pending, node, stream, is_moved),
            Some(other) if is_moved && self.is_order_lost(stream, Stream::Default, false) => {
                self.conflicts.dependencies.push((node, other));
            }
            Some(_) => {}
        }
        let is_same = matches!((stream, pending.stream), (Stream::Other(Some(a), _), Stream::Other(Some(b), _)) if a == b && a.is_exact());
        let covers_all = (is_moved || waits && is_default(written) && !self.is_per_thread)
            && !self.input.is_multi_device;
        let is_covered = covers_all
            || (waits || is_moved) && is_same
            || waits
                && stream == Stream::Default
                && pending.stream == stream
                && !self.input.is_multi_device;
        self.keep_unless(pending, is_covered)
    }

    fn keep_unless(&self, pending: Pending<'p>, is_covered: bool) -> Vec<Pending<'p>> {
        Vec::from_iter((!is_covered).then_some(pending))
    }

    /// Returns pairs of paths, in the caller and in the callee, that name the same stream or object.
    fn find_bindings(&self, edge: CallEdge<'p>) -> Vec<(Stream<'p>, AccessPath<'p>)> {
        let callee = self.get_body(edge.callee);
        let from_object = |object| {
            Some(Stream::Other(Some(AccessPath::from_root(get_object_root(object)?)), Origins::ANY))
        };
        let mut bindings = Vec::new();
        if let Some(function) =
            callee.entity().filter(|&it| edge.callee.variant && !self.has_stream_expression(it))
        {
            bindings.push((
                self.get_supplied_stream(edge.caller, edge.node),
                AccessPath::from_root(Root::Gained(function)),
            ));
        }
        if edge.node.kind() != Kind::Call && edge.node.kind() != Kind::Construct
            || edge.node.callees().len() > 1
        {
            return bindings;
        }
        bindings.extend(
            get_object(edge.node)
                .and_then(from_object)
                .map(|it| (it, AccessPath::from_root(Root::This))),
        );
        for (argument, parameter) in edge.node.arguments().zip(callee.parameters()) {
            let Some(variable) = parameter.entity() else { continue };
            let outer = match super::values::is_stream(parameter.ty()) {
                true => Some(self.get_written_stream(Some(argument))),
                false => from_object(argument),
            };
            bindings.extend(outer.map(|it| (it, AccessPath::from_root(Root::Variable(variable)))));
        }
        bindings
    }

    /// Whether `path` means something else inside `callee` than in its caller.
    fn is_scoped_to(path: AccessPath<'p>, callee: Node<'p>) -> bool {
        match path.root {
            Root::This => {
                !callee.is_lambda() && callee.symbol().is_some_and(|it| it.is(SymbolFlag::Member))
            }
            Root::Gained(function) => callee.entity() == Some(function),
            Root::Variable(it) | Root::Pool(it) => {
                is_automatic(it) && it.symbol().mentions_in(callee).any(Node::is_declaration)
            }
        }
    }
}

fn get_event_record(source: Source<'_>) -> Option<Node<'_>> {
    let Source::Operation(call) = source else { return None };
    get_runtime_name(call.symbol()?)?.starts_with("EventRecord").then_some(call)
}

/// Returns `path` with `to` in place of its prefix `from`.
fn rebase_path<'p>(
    path: AccessPath<'p>,
    from: AccessPath<'p>,
    to: AccessPath<'p>,
) -> Option<AccessPath<'p>> {
    match path.field {
        _ if path == from => Some(to),
        Some(_) if from == AccessPath::from_root(path.root) && to.field.is_none() => {
            Some(AccessPath { root: to.root, ..path })
        }
        _ => None,
    }
}

impl<'p> Problem<'p> for State<'_, 'p> {
    type Fact = Pending<'p>;

    fn get_initial_facts(&mut self, procedure: &Procedure<'p>) -> Vec<Pending<'p>> {
        let pending = Pending {
            stream: UNKNOWN_STREAM,
            moved: None,
            refused_group: None,
            witness: Witness(procedure.body),
        };
        Vec::from_iter(procedure.has_unseen_callers.then_some(pending))
    }

    fn finish(&mut self, procedure: &Procedure<'p>, fact: Pending<'p>) {
        if procedure.has_unseen_callers {
            self.check_order(fact, procedure.body, UNKNOWN_STREAM, false);
        }
        if fact.stream == Stream::Default
            && fact.refused_group.is_none()
            && self.needs_exit_facts(procedure)
        {
            self.conflicts.constructors.insert(procedure.body);
        }
    }

    fn needs_exit_facts(&self, procedure: &Procedure<'p>) -> bool {
        self.input.suppliers.scope.is_entry_constructor(procedure.body)
    }

    fn get_variant(&mut self, caller: Context, call: Node<'p>, callee: usize) -> bool {
        let function = self.input.graph.procedures[callee].body.entity();
        function.is_some_and(|it| {
            self.input.gained.contains_key(&it)
                && (self.has_stream_expression(it)
                    || self.get_supplied_stream(caller, call) != Stream::Default)
        })
    }

    fn is_variant_root(&self, procedure: &Procedure<'p>) -> bool {
        procedure.body.entity().is_some_and(|it| self.input.suppliers.scope.is_entry(it))
    }

    fn transfer(
        &mut self,
        context: Context,
        node: Node<'p>,
        event: Event<'p>,
        fact: Option<Pending<'p>>,
    ) -> Vec<Pending<'p>> {
        match (event, fact) {
            (Event::Work { stream, waits }, _) => {
                self.transfer_work(context, node, stream, waits, fact)
            }
            (Event::BlockingWork, Some(pending)) => {
                self.transfer_work(context, node, None, false, fact);
                vec![pending]
            }
            (Event::Callback, _) if !self.input.graph.has_working_callback => Vec::from_iter(fact),
            (Event::UnknownWork | Event::Callback, None) => {
                vec![Pending {
                    stream: UNKNOWN_STREAM,
                    moved: None,
                    refused_group: None,
                    witness: Witness(node),
                }]
            }
            (Event::UnknownWork | Event::Callback, Some(pending)) => {
                self.check_order(pending, node, UNKNOWN_STREAM, false);
                Vec::new()
            }
            (Event::WaitForDevice, Some(pending)) => {
                self.keep_unless(pending, !self.input.is_multi_device)
            }
            (Event::WaitForPool(pool), Some(pending)) => {
                let is_element = matches!(pending.stream, Stream::Other(Some(path), _) if path.root == Root::Pool(pool));
                self.keep_unless(pending, is_element)
            }
            (Event::WaitForRecord, Some(pending)) => {
                let get_event = |call: Node<'p>| {
                    let name = call.arguments().next()?.ignore_parentheses_and_casts();
                    name.symbol().filter(|_| name.kind() == Kind::Name)
                };
                let record = pending.moved.and_then(get_event_record);
                self.keep_unless(
                    pending,
                    record.and_then(get_event).is_some_and(|it| Some(it) == get_event(node)),
                )
            }
            (
                Event::Write { target, .. } | Event::Declare(target) | Event::Construct(target),
                Some(pending),
            ) => match pending.stream {
                Stream::Other(Some(path), origins) if path.mentions(target) => {
                    vec![Pending { stream: Stream::Other(None, origins), ..pending }]
                }
                _ => vec![pending],
            },
            _ => Vec::from_iter(fact),
        }
    }

    fn join(&mut self, context: Context, step: usize, fact: Pending<'p>) -> Pending<'p> {
        let Some(source) = fact.moved.filter(|&it| get_event_record(it).is_none()) else {
            return fact;
        };
        let entry = self.joins.entry((context, step, fact.stream));
        let moved = Some(Source::Join(entry.index()));
        entry.or_default().push(source);
        Pending { moved, ..fact }
    }

    fn enter(&mut self, edge: CallEdge<'p>, fact: Pending<'p>) -> Vec<Pending<'p>> {
        let Stream::Other(Some(path), origins) = fact.stream else { return vec![fact] };
        let mut bindings = self.find_bindings(edge).into_iter();
        let renamed = bindings.find_map(|(outer, inner)| match outer {
            Stream::Other(Some(outer), _) if outer.is_exact() => rebase_path(path, outer, inner),
            _ => None,
        });
        let path = renamed
            .or(Some(path).filter(|&it| !State::is_scoped_to(it, self.get_body(edge.callee))));
        vec![Pending { stream: Stream::Other(path, origins), ..fact }]
    }

    fn leave(&mut self, edge: CallEdge<'p>, fact: Pending<'p>) -> Vec<Pending<'p>> {
        let Stream::Other(Some(path), origins) = fact.stream else { return vec![fact] };
        if !State::is_scoped_to(path, self.get_body(edge.callee)) {
            return vec![fact];
        }
        let is_reassigned = matches!(path.root, Root::Variable(it) if path.field.is_none() && self.input.values.is_written(it));
        let mut bindings = self.find_bindings(edge).into_iter().filter(|_| !is_reassigned);
        let renamed = bindings.find_map(|(outer, inner)| match outer {
            Stream::Other(Some(outer), _) if path != inner => {
                Some(Stream::Other(Some(rebase_path(path, inner, outer)?), origins))
            }
            _ => (path == inner).then_some(outer),
        });
        vec![Pending { stream: renamed.unwrap_or(Stream::Other(None, origins)), ..fact }]
    }
}
