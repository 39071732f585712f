//! Decides, for all operations together, which of them move and what each needs.

use super::actions::Action;
use super::batching::find_next_copy;
use super::boundaries::{Boundary, find_boundaries};
use super::events::{Event, EventFinder, NameFilter};
use super::graph::{HostGraph, has_unseen_callers};
use super::handle_updates::{HandleUpdate, plan_handle_updates};
use super::hoisting::find_bridge_anchors;
use super::library::{get_copy_kind, is_default};
use super::obstacle::Obstacle;
use super::order::{Conflicts, OrderProblem};
use super::pinned::PointerTracer;
use super::scope::StreamScope;
use super::supply::{Suppliers, Supply};
use super::unmoved::UnmovedWork;
use super::validity::{Fact, Validity};
use super::values::{Origins, StreamValues};
use crate::cuda::checks::is_repeated_by_check;
use crate::cuda::status::get_base_name;
use crate::{Answer, SideEffects};
use cudaxform_facts::{Entity, Kind, Node, NodeFlag, Program, Role, Site, UnionFind};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

/// How one operation leaves the default stream.
#[derive(Default)]
pub struct Move<'p> {
    /// The operations of a group rely on each other for their order. All of them move, or none.
    pub group: u32,
    /// Earlier work, on another stream, that the operation must be made to wait for.
    pub earlier_work: Option<Node<'p>>,
    /// Later work, on another stream, that must be made to wait for the operation.
    pub later_work: Option<Node<'p>>,
    /// Another call in the same statement that may queue work before the operation does.
    pub earlier_call: Option<Node<'p>>,
    /// The same, after it.
    pub later_call: Option<Node<'p>>,
    /// It is a copy or a fill that blocks the host, which its asynchronous form does not.
    pub blocks_host: bool,
    pub handle_update: HandleUpdate,
    /// An `if` or a loop around the operation. The bridges go around that instead.
    pub bridge_anchor: Option<Node<'p>>,
}

pub struct StreamPlan<'p> {
    suppliers: Suppliers<'p>,
    groups: FxHashMap<Node<'p>, u32>,
    blocking_sites: FxHashSet<Site>,
    handles: FxHashMap<Site, HandleUpdate>,
    obstacles: FxHashMap<Node<'p>, Obstacle>,
    conflicts: Conflicts<'p>,
    bridge_anchors: FxHashMap<Node<'p>, Node<'p>>,
    /// The nodes that may queue work, themselves or in a callee.
    working_calls: FxHashSet<Node<'p>>,
    /// The work that does not move, in the scope of an entry or else beside work that does, with the reason.
    pub unmoved_work: Vec<(Node<'p>, String)>,
    pub boundaries: Vec<Boundary<'p>>,
}

impl<'p> StreamPlan<'p> {
    /// Only the launches and calls in `selected` may move. `is_partial`: only one file is in view.
    pub fn compute(
        program: &'p Program,
        selected: &FxHashSet<Node<'p>>,
        mut scope: StreamScope<'p>,
        is_partial: bool,
        keeps_device: NameFilter,
        effects: &SideEffects,
    ) -> StreamPlan<'p> {
        let is_open = has_unseen_callers(program, is_partial);
        let values = StreamValues::compute(program, is_open);
        let graph = HostGraph::build(program, &EventFinder::new(program, is_partial, keeps_device));
        scope.add_callees(&graph);
        let validity = Validity::compute(program, &graph, &values, &scope);
        let steps = graph.procedures.iter().flat_map(|procedure| &procedure.steps);
        let working_steps = steps.clone().filter(|step| {
            matches!(
                step.action,
                Action::Call { .. }
                    | Action::Event(Event::Work { .. } | Event::BlockingWork | Event::UnknownWork)
            )
        });
        let working_calls = working_steps.map(|step| step.node).collect();
        let operations: IndexSet<_> = steps
            .filter(|step| match step.action {
                Action::Event(Event::Work { stream, .. }) => is_default(stream),
                Action::Event(event) => event == Event::BlockingWork,
                _ => false,
            })
            .map(|step| step.node)
            .filter(|&node| selected.contains(&node) && scope.contains(node))
            .collect();
        let suppliers = Suppliers::compute(&operations, &values, &validity, scope);
        let (groups, blocking_sites, handles, obstacles, conflicts) = Default::default();
        let mut plan = StreamPlan {
            suppliers,
            groups,
            blocking_sites,
            handles,
            obstacles,
            conflicts,
            bridge_anchors: FxHashMap::default(),
            working_calls,
            unmoved_work: Vec::new(),
            boundaries: Vec::new(),
        };
        let movable = plan.find_movable(&operations, &validity);
        plan.assign_groups(&movable, &values);
        let mut tracer = PointerTracer::new(program, is_open);
        let blocking =
            plan.groups.keys().filter(|&&node| blocks_host(node, &mut tracer) != Answer::No);
        plan.blocking_sites = blocking.map(|node| node.site()).collect();
        let moved = plan
            .groups
            .keys()
            .map(|&node| (node, plan.blocking_sites.contains(&node.site())))
            .collect();
        let problem = OrderProblem {
            graph: &graph,
            values: &values,
            suppliers: &plan.suppliers,
            moved: &moved,
            groups: &plan.groups,
            gained: &plan.find_gained_parameters(&values),
            is_multi_device: validity.is_multi_device,
        };
        plan.conflicts = problem.find_conflicts(program);
        plan.merge_dependent_groups();
        plan.batch_copies();
        plan.hoist_bridges(
            program,
            &graph.procedures.iter().flat_map(|it| &it.steps).map(|it| it.node).collect(),
        );
        let have_same_stream = |a, b| plan.have_same_stream(a, b);
        plan.handles = plan_handle_updates(
            &plan.working_calls,
            &plan.groups,
            &plan.get_scope().entries,
            &have_same_stream,
            effects,
        );
        plan.unmoved_work = plan.find_unmoved_work(program, &graph);
        let staying = plan.unmoved_work.iter().map(|&(node, _)| node).collect();
        plan.boundaries = find_boundaries(&graph, &plan.suppliers, &plan.groups, &staying);
        plan
    }

    fn find_unmoved_work(
        &self,
        program: &'p Program,
        graph: &HostGraph<'p>,
    ) -> Vec<(Node<'p>, String)> {
        let (scope, unmoved) = (self.get_scope(), UnmovedWork::new(program));
        let procedures = graph.procedures.iter().filter(|procedure| {
            scope.has_entries()
                || procedure.steps.iter().any(|it| self.groups.contains_key(&it.node))
        });
        let steps = procedures.flat_map(|it| &it.steps).filter(|it| {
            scope.contains(it.node)
                && !self.groups.contains_key(&it.node)
                && !self.obstacles.contains_key(&it.node)
        });
        steps.filter_map(|step| Some((step.node, unmoved.explain(step)?))).collect()
    }

    pub fn get_scope(&self) -> &StreamScope<'p> {
        &self.suppliers.scope
    }

    pub fn get_moved_operations(&self) -> impl Iterator<Item = Node<'p>> {
        self.groups.keys().copied()
    }

    /// Returns the constructors that must wait for their work, since the caller of an entry cannot
    /// know of it.
    pub fn get_waiting_constructors(&self) -> impl Iterator<Item = Node<'p>> {
        self.conflicts.constructors.iter().copied()
    }

    /// Returns the entries that gain a parameter.
    pub fn get_receiving_entries(&self) -> impl Iterator<Item = Entity<'p>> {
        self.get_scope().entries.iter().copied().filter(|&it| self.can_receive(it))
    }

    /// Returns the last statement of `definition` before which a declaration is in the scope of all
    /// code that uses the function's stream, and is outside loops.
    pub fn find_first_user(&self, definition: Node<'p>) -> Option<Node<'p>> {
        let is_user = |&node: &Node<'p>| {
            matches!(node.kind(), Kind::Call | Kind::Launch)
                && node.find_nodes_at_same_location().any(|it| self.working_calls.contains(&it))
        };
        let mut users = definition.subtree().filter(is_user);
        let first = users.next()?;
        let last = users.last().unwrap_or(first);
        let path: Vec<_> = std::iter::once(first)
            .chain(first.ancestors())
            .take_while(|&it| it != definition)
            .collect();
        let steps = path.windows(2).rev().take_while(|step| {
            matches!(step[1].kind(), Kind::Block | Kind::If)
                && step[1].contains(last)
                && step[0].role() == Role::Body
                && !step[1].anchor().in_macro()
        });
        steps.filter(|step| step[1].kind() == Kind::Block).last().map(|step| step[0])
    }

    /// Whether some call of `function` has no stream to pass to it.
    pub fn has_caller_without_stream(&self, function: Entity<'p>) -> bool {
        let mut calls = self.suppliers.receivers.get(&function).into_iter().flatten();
        calls.any(|&call| matches!(self.suppliers.get_supply(call), Supply::None))
    }

    fn have_same_stream(&self, first: Node<'p>, second: Node<'p>) -> bool {
        match (self.suppliers.get_supply(first), self.suppliers.get_supply(second)) {
            (Supply::Variable(a), Supply::Variable(b)) => a == b,
            (Supply::Parameter(a), Supply::Parameter(b)) => a == b,
            _ => false,
        }
    }

    /// A parameter names the stream outside the statement too. `steps` are the nodes with an action.
    fn hoist_bridges(&mut self, program: &'p Program, steps: &FxHashSet<Node<'p>>) {
        let is_parameter = |operation| match self.suppliers.get_supply(operation) {
            Supply::Variable(it) => it.kind() == Kind::Param,
            // An expression may be valid only under the condition around the operation.
            Supply::Parameter(function) => {
                self.get_scope().get_stream_expression(function).is_none()
            }
            _ => false,
        };
        let has_bridge = |it: &Node<'p>| {
            [&self.conflicts.earlier, &self.conflicts.later]
                .iter()
                .any(|all| all.contains_key(&it.site()))
        };
        let operations =
            self.groups.keys().copied().filter(has_bridge).filter(|&it| is_parameter(it));
        let shares_stream = |operation, node| {
            !steps.contains(&node)
                || self.groups.contains_key(&node) && self.have_same_stream(operation, node)
        };
        self.bridge_anchors = find_bridge_anchors(program, operations, shares_stream);
    }

    /// A copy does not block the host if the one in the next statement does.
    fn batch_copies(&mut self) {
        let is_blocking = |node: Node<'p>| {
            self.groups.contains_key(&node) && self.blocking_sites.contains(&node.site())
        };
        let last_copies = self.groups.keys().filter(|&&copy| {
            is_blocking(copy)
                && !find_next_copy(copy, is_blocking)
                    .is_some_and(|next| self.have_same_stream(copy, next))
        });
        self.blocking_sites = last_copies.map(|copy| copy.site()).collect();
    }

    /// Whether `operation` is a copy or a fill in a function that launches on its own parameter or field.
    fn is_stray_copy(&self, operation: Node<'p>) -> bool {
        let Supply::Variable(stream) = self.suppliers.get_supply(operation) else { return false };
        let is_copy =
            operation.symbol().is_some_and(|it| it.qualified_name().starts_with("cudaMem"));
        let Some((stream, function)) = stream
            .symbol()
            .filter(|_| is_copy && stream.kind() != Kind::Variable)
            .zip(operation.enclosing_function())
        else {
            return false;
        };
        stream
            .mentions_in(function)
            .any(|name| name.converted().parent().and_then(Node::launch).is_some())
    }

    /// Returns `None` if `operation` stays on the default stream.
    pub fn get_move(&self, operation: Node<'p>) -> Result<Option<Move<'p>>, Obstacle> {
        if let Some(obstacle) = self.obstacles.get(&operation) {
            return Err(obstacle.clone());
        }
        if let Some(&group) =
            self.groups.get(&operation).filter(|_| is_repeated_by_check(operation))
        {
            // The statements that the first expansion adds serve this one too.
            return Ok(Some(Move { group, ..Move::default() }));
        }
        let site = operation.site();
        let expression = operation.ancestors().take_while(|it| it.is(NodeFlag::Expression)).last();
        let nodes = || {
            expression
                .unwrap_or(operation)
                .subtree()
                .filter(|it| *it != operation && self.working_calls.contains(it))
        };
        Ok(self.groups.get(&operation).map(|&group| Move {
            group,
            earlier_work: self.conflicts.earlier.get(&site).copied(),
            later_work: self.conflicts.later.get(&site).copied(),
            earlier_call: nodes().find(|it| !it.contains(operation)),
            later_call: nodes().find(|&it| !operation.contains(it)),
            blocks_host: self.blocking_sites.contains(&site),
            bridge_anchor: self.bridge_anchors.get(&operation).copied(),
            handle_update: self.handles.get(&site).copied().unwrap_or_default(),
        }))
    }

    /// Returns the declaration of the stream that an operation, or a call on the way to one, uses.
    pub fn get_variable(&self, user: Node<'p>) -> Result<Option<Node<'p>>, Obstacle> {
        match self.suppliers.get_supply(user) {
            Supply::Variable(declaration) => Ok(Some(declaration)),
            Supply::Unusable(obstacle) => Err(obstacle),
            Supply::None | Supply::Parameter(_) => Ok(None),
        }
    }

    /// Whether a caller of `function`, direct or not, has a stream to pass to it.
    pub fn can_receive(&self, function: Entity<'p>) -> bool {
        self.suppliers.receivers.contains_key(&function)
    }

    /// Returns the operations that have a usable stream, and records the obstacles of the others.
    fn find_movable(
        &mut self,
        operations: &IndexSet<Node<'p>>,
        validity: &Validity<'p>,
    ) -> Vec<Node<'p>> {
        let mut movable = IndexSet::new();
        for &node in operations {
            let capture = validity.get_facts(node).find_map(|fact| match fact {
                Fact::Capturing(witness) => Some(witness.0),
                _ => None,
            });
            let device_change = validity.get_facts(node).find_map(|fact| match fact {
                Fact::LeftEntryDevice(witness) => Some(witness.0),
                _ => None,
            });
            let obstacle = match (self.suppliers.get_supply(node), capture) {
                (Supply::None, _) => self.suppliers.find_unused_wrapper(node),
                (Supply::Unusable(obstacle), _) => Some(obstacle),
                (Supply::Parameter(_), _) if device_change.is_some() => {
                    device_change.map(|call| Obstacle::device_change(call, "the entry's stream"))
                }
                (_, Some(call)) => Some(Obstacle::by_hand(
                    call,
                    "this capture may be in progress, and the work would join its graph",
                )),
                _ => {
                    movable.insert(node);
                    None
                }
            };
            // Without a launch that moves, a copy has no reason to, and stays in silence.
            let is_requested = node.launch().is_some() || self.suppliers.scope.has_entries();
            self.obstacles.extend(obstacle.filter(|_| is_requested).map(|it| (node, it)));
        }
        // Instances and builds share the text of an operation.
        let (all, some): (Vec<Node<'p>>, Vec<Node<'p>>) = movable.iter().partition(|node| {
            node.find_nodes_at_same_location()
                .all(|it| !it.is_most_instantiated() || movable.contains(&it))
        });
        let reason =
            "this launch has a stream in only some of the instances or builds that share its text";
        self.obstacles.extend(
            some.into_iter()
                .filter(|it| it.launch().is_some())
                .map(|it| (it, Obstacle::by_hand(it, reason))),
        );
        all
    }

    /// Groups the operations that may get the same stream. Without entries, only groups
    /// with a launch or a stray copy move.
    fn assign_groups(&mut self, movable: &[Node<'p>], values: &StreamValues) {
        let get_source = |user| match self.suppliers.get_supply(user) {
            Supply::Variable(declaration) => declaration.entity().map(|it| values.get_class(it)),
            Supply::Parameter(function) => Some(function.id),
            _ => None,
        };
        let mut sets = UnionFind::default();
        for (function, calls) in &self.suppliers.receivers {
            calls
                .iter()
                .filter_map(|&call| get_source(call))
                .for_each(|it| sets.join(function.id, it));
        }
        for &node in movable {
            let sources: Vec<_> = node
                .find_nodes_at_same_location()
                .filter(|it| it.is_most_instantiated())
                .filter_map(get_source)
                .collect();
            sources.windows(2).for_each(|pair| sets.join(pair[0], pair[1]));
        }
        self.groups = movable
            .iter()
            .filter_map(|&node| Some((node, sets.find(get_source(node)?.into()))))
            .collect();
        // A wait for the default stream may be a bridge from an earlier run.
        let is_wait =
            |node: Node<'p>| node.symbol().map(get_base_name) == Some("cudaStreamSynchronize");
        let launches = self.groups.iter().filter(|&(&node, _)| {
            self.suppliers.scope.has_entries() && !is_wait(node)
                || node.launch().is_some()
                || self.is_stray_copy(node)
        });
        let launching: FxHashSet<_> = launches.map(|(_, &group)| group).collect();
        self.groups.retain(|_, group| launching.contains(group));
    }

    /// An operation with no bridge before it moves only if the earlier work that it relies on does.
    fn merge_dependent_groups(&mut self) {
        let mut sets = UnionFind::default();
        for &(operation, group) in &self.conflicts.dependencies {
            if !self.conflicts.earlier.contains_key(&operation.site()) {
                sets.join(self.groups[&operation], group);
            }
        }
        self.groups.values_mut().for_each(|group| *group = sets.find(*group));
    }

    /// Returns the functions that gain a parameter, each with the kinds of stream passed for it.
    fn find_gained_parameters(&self, values: &StreamValues) -> FxHashMap<Entity<'p>, Origins> {
        let get_function = |user| match self.suppliers.get_supply(user) {
            Supply::Parameter(function) => Some(function),
            _ => None,
        };
        let mut functions: IndexSet<_> =
            self.groups.keys().copied().filter_map(get_function).collect();
        let (mut callees, mut worklist, mut next) =
            (FxHashMap::<_, Vec<_>>::default(), Vec::new(), 0);
        while let Some(&function) = functions.get_index(next) {
            next += 1;
            worklist.extend(
                self.suppliers.scope.is_entry(function).then_some((function, Origins::ANY)),
            );
            for &call in &self.suppliers.receivers[&function] {
                match self.suppliers.get_supply(call) {
                    Supply::Parameter(caller) => {
                        functions.insert(caller);
                        callees.entry(caller).or_default().push(function);
                    }
                    Supply::Variable(it) => {
                        worklist.extend(it.entity().map(|it| (function, values.get_origins(it))))
                    }
                    _ => worklist.push((function, Origins::NULL)),
                }
            }
        }
        let mut gained: FxHashMap<_, _> =
            functions.iter().map(|&it| (it, Origins::default())).collect();
        while let Some((function, origins)) = worklist.pop() {
            let known = gained.entry(function).or_default();
            if !known.contains(origins) {
                *known = known.union(origins);
                worklist.extend(
                    callees.get(&function).into_iter().flatten().map(|&callee| (callee, origins)),
                );
            }
        }
        gained
    }
}

/// Whether a synchronous copy or fill blocks the host. A copy within the device does not.
fn blocks_host<'p>(operation: Node<'p>, tracer: &mut PointerTracer<'p>) -> Answer {
    let callee = operation.callees().first().copied().filter(|_| operation.kind() == Kind::Call);
    match callee.map_or("", get_base_name) {
        name if name.ends_with("Async") => Answer::No,
        name if name.starts_with("cudaMemset") => {
            operation.arguments().next().map_or(Answer::No, |pointer| tracer.is_pinned(pointer))
        }
        name => (name.starts_with("cudaMemcpy")
            && get_copy_kind(operation) != Some("cudaMemcpyDeviceToDevice"))
        .into(),
    }
}
