//! Finds the events and the calls in host code, also the calls that no expression names.

use super::classes::{ClassIndex, is_smart_pointer};
use super::events::{Event, EventFinder, get_unresolved_method};
use super::library::get_runtime_name;
use super::values::get_object;
use crate::control_flow::syntax::{
    get_evaluated_nodes, get_jump_target, get_keyword, get_loop_parts,
};
use cudaxform_facts::{
    Entity, Kind, Node, NodeFlag, Role, Symbol, SymbolFlag, SymbolKind, TypeKind, Use,
};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

/// The functions of a library that call no member of the objects that they are given.
#[rustfmt::skip]
const ACCESSORS: &[&str] = &[
    "at", "back", "begin", "capacity", "cbegin", "cend", "data", "empty", "end", "forward", "front",
    "get", "operator bool", "operator!=", "operator*", "operator+", "operator++", "operator-",
    "operator->", "operator==", "operator[]", "rbegin", "ref", "rend", "size", "value",
];

#[derive(Clone)]
pub enum Action<'p> {
    /// The entry, the exit, or a point where paths join.
    None,
    Event(Event<'p>),
    /// Runs one of these procedures. `is_optional`: it may run none.
    Call {
        targets: Vec<usize>,
        is_optional: bool,
    },
}

/// For a node of a template, returns that of an instance, if any instance has it.
pub fn get_instance(node: Node<'_>) -> Node<'_> {
    match node.is_most_instantiated() {
        true => node,
        false => {
            node.find_nodes_at_same_location().find(|it| it.is_most_instantiated()).unwrap_or(node)
        }
    }
}

pub struct ActionFinder<'a, 'p> {
    finder: &'a EventFinder,
    bodies: IndexSet<Node<'p>>,
    /// By call: the procedures that it may reach through a pointer.
    indirect_targets: FxHashMap<Node<'p>, Vec<usize>>,
    /// By unqualified name.
    methods: FxHashMap<&'p str, Vec<usize>>,
    /// The operators that are not members.
    free_operators: Vec<usize>,
    classes: ClassIndex<'p>,
}

impl<'a, 'p> ActionFinder<'a, 'p> {
    pub fn new(finder: &'a EventFinder, bodies: IndexSet<Node<'p>>) -> Self {
        let (mut methods, mut free_operators) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for (index, function) in
            bodies.iter().enumerate().filter_map(|(index, it)| Some((index, it.symbol()?)))
        {
            if function.is(SymbolFlag::Member) {
                methods.entry(function.name()).or_default().push(index);
            } else if function.is(SymbolFlag::Special) {
                free_operators.push(index);
            }
        }
        let (classes, indirect_targets) = (ClassIndex::new(bodies.clone()), FxHashMap::default());
        ActionFinder { finder, bodies, indirect_targets, methods, free_operators, classes }
    }

    fn get_indices(&self, bodies: impl Iterator<Item = Node<'p>>) -> Vec<usize> {
        bodies.filter_map(|body| self.bodies.get_index_of(&body)).collect()
    }

    /// Fills `indirect_targets`. Returns, by procedure, whether its address leaves the project.
    pub fn resolve_pointers(&mut self) -> Vec<bool> {
        let mut is_escaped = vec![false; self.bodies.len()];
        let mut visited = FxHashSet::default();
        let functions: IndexSet<_> = self.bodies.iter().filter_map(|body| body.entity()).collect();
        for function in functions.into_iter().filter(|function| function.is_addressed()) {
            let signature_group = function
                .get_signature_group_id()
                .filter(|&id| visited.insert(id))
                .and_then(|_| function.get_signature_group());
            let Some(signature_group) = signature_group else { continue };
            let targets =
                self.get_indices(signature_group.functions.iter().flat_map(|it| it.bodies()));
            for each in signature_group.uses() {
                match each {
                    Use::Call { node, .. } => {
                        self.indirect_targets.entry(node).or_default().extend(&targets)
                    }
                    _ => targets.iter().for_each(|&target| is_escaped[target] = true),
                }
            }
        }
        is_escaped
    }

    /// Returns the local variables, temporaries and deleted objects that `node` destroys.
    fn find_destroyed_objects(node: Node<'p>) -> Vec<Node<'p>> {
        match node.kind() {
            Kind::Block | Kind::Loop | Kind::If => {
                let statements = node.children().filter(|it| it.kind() == Kind::DeclStatement);
                statements.flat_map(Node::children).collect()
            }
            Kind::Return | Kind::Jump => {
                let scope = get_jump_target(node)
                    .filter(|it| node.kind() == Kind::Jump && it.contains(node));
                let scope = scope.or(node.enclosing_body());
                let mut locals = node.locals_in_scope();
                locals.retain(|&local| scope.is_some_and(|scope| scope.contains(local)));
                locals
            }
            _ if node.is(NodeFlag::Expression) && node.role() == Role::Body
                || node.kind() == Kind::DeclStatement =>
            {
                node.walk(|it| it.kind() != Kind::Lambda)
                    .filter(|it| it.is(NodeFlag::DestroysTemporary))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn find_actions(&mut self, body: Node<'p>) -> Vec<(Node<'p>, Action<'p>)> {
        let mut actions = Vec::new();
        for written in get_evaluated_nodes(body).skip(1) {
            let node = get_instance(written);
            let mut events = self.finder.find_events(node);
            let (targets, is_optional) = self.find_targets(node);
            if !targets.is_empty() && node.callees().is_empty() && !self.finder.is_partial {
                events.retain(|&event| !matches!(event, Event::UnknownWork | Event::OpaqueCall));
            }
            let mut unnamed = self.find_unnamed_calls(node, !targets.is_empty(), &mut events);
            let mut own: Vec<_> = events.into_iter().map(Action::Event).collect();
            unnamed.retain(|it| !targets.contains(it));
            own.extend(
                (!unnamed.is_empty())
                    .then_some(Action::Call { targets: unnamed, is_optional: true }),
            );
            own.extend((!targets.is_empty()).then_some(Action::Call { targets, is_optional }));
            let objects = ActionFinder::find_destroyed_objects(node).into_iter();
            for object in
                objects.filter(|it| matches!(it.ty().shape(), TypeKind::Record | TypeKind::Array))
            {
                let members = self.classes.get_members(object.ty(), object);
                own.extend(
                    members
                        .destructors
                        .iter()
                        .map(|&it| Action::Call { targets: vec![it], is_optional: true }),
                );
            }
            // The variable of a range-based `for` gets a new value after each iteration.
            let is_loop_body = node.role() == Role::Body
                && node.parent().is_some_and(|it| it.kind() == Kind::Loop);
            let head = node
                .parent()
                .filter(|_| is_loop_body)
                .into_iter()
                .flat_map(|it| it.children_as(Role::Operand));
            let variables = head
                .flat_map(Node::subtree)
                .filter(|it| it.kind() == Kind::Variable && it.initializer().is_none());
            own.extend(variables.flat_map(|it| self.finder.find_events(it)).map(Action::Event));
            actions.extend(own.into_iter().map(|action| (written, action)));
        }
        actions
    }

    /// Returns the members of classes that `node` may run without naming them, and adds the events
    /// that they imply. `has_body`: its own callee is a procedure.
    fn find_unnamed_calls(
        &mut self,
        node: Node<'p>,
        has_body: bool,
        events: &mut Vec<Event<'p>>,
    ) -> Vec<usize> {
        let library_callee = node
            .symbol()
            .filter(|it| it.is(SymbolFlag::System) && it.kind() == SymbolKind::Function);
        match node.kind() {
            Kind::Call | Kind::Construct | Kind::Operator if let Some(callee) = library_callee => {
                self.find_library_callbacks(node, callee)
            }
            Kind::Effect if get_keyword(node) == "delete" => {
                let pointer = node.operand(0).unwrap_or(node);
                self.classes.get_members(pointer.ty(), node).destructors.clone()
            }
            Kind::Loop => {
                let parts = get_loop_parts(node);
                let range = parts.init.last().filter(|_| parts.is_range_based);
                range.map_or_else(Vec::new, |it| {
                    self.classes.get_members(it.ty(), node).operators.clone()
                })
            }
            Kind::Operator if node.word() == "=" && !has_body => {
                let members = self.classes.get_members(node.ty(), node);
                events.extend(members.has_device_container.then_some(Event::BlockingWork));
                members.assignments.clone()
            }
            Kind::Construct | Kind::InitList => {
                self.find_construction_calls(node, has_body, events)
            }
            _ if node.is(NodeFlag::CallsConstructor) => {
                self.find_construction_calls(node, false, events)
            }
            _ => Vec::new(),
        }
    }

    /// A constructor also runs those of its bases and fields, and the initializers of its fields.
    fn find_construction_calls(
        &mut self,
        node: Node<'p>,
        has_body: bool,
        events: &mut Vec<Event<'p>>,
    ) -> Vec<usize> {
        let (ty, members) = (node.ty(), self.classes.get_members(node.ty(), node));
        let is_copy = !matches!(node.kind(), Kind::Construct | Kind::InitList)
            || node.arguments().any(|it| it.ty().get_qualified_name() == ty.get_qualified_name());
        if is_copy
            && !has_body
            && (members.has_device_container || ty.get_class_name() == Some("device_vector"))
        {
            events.push(Event::BlockingWork);
        }
        let class = ty.get_class_name().unwrap_or_default();
        let is_other_overload = |index: usize| has_body && self.bodies[index].word() == class;
        let mut targets: Vec<_> =
            members.constructors.iter().copied().filter(|&it| !is_other_overload(it)).collect();
        if !is_copy {
            events.extend(
                members
                    .stream_fields
                    .iter()
                    .filter(|_| node.kind() == Kind::Construct)
                    .map(|&it| Event::Construct(it)),
            );
            for part in members.initializers.iter().flat_map(|it| it.subtree()) {
                let is_work = |it: &Event<'p>| {
                    matches!(it, Event::Work { .. } | Event::BlockingWork | Event::UnknownWork)
                };
                events.extend(
                    self.finder.find_events(part).iter().any(is_work).then_some(Event::UnknownWork),
                );
                targets.extend(self.find_targets(part).0);
            }
        }
        targets
    }

    /// A library's template may construct, assign, compare, call or destroy what it is given.
    fn find_library_callbacks(&mut self, call: Node<'p>, callee: Symbol<'p>) -> Vec<usize> {
        let is_accessor = ACCESSORS.contains(&callee.name()) && !callee.scope().contains("map")
            || callee.name() == "move" && call.arguments().count() == 1;
        if is_accessor || callee.is(SymbolFlag::ExternC) || get_runtime_name(callee).is_some() {
            return Vec::new();
        }
        // The object that a constructor or a factory returns is destroyed where its lifetime ends.
        let is_creation = call.kind() == Kind::Construct || callee.name().starts_with("make_");
        let mut targets = IndexSet::<usize>::new();
        for operand in get_object(call).into_iter().chain(call.arguments()).chain([call]) {
            let members = self.classes.get_members(operand.ty(), call);
            targets.extend(
                members
                    .constructors
                    .iter()
                    .chain(members.destructors.iter().filter(|_| !is_creation)),
            );
            if !is_smart_pointer(operand.ty()) && !(is_creation && call.arguments().count() < 2) {
                targets.extend(members.assignments.iter().chain(&members.operators));
            }
        }
        // An algorithm finds these by argument-dependent look-up.
        let is_algorithm =
            !callee.is(SymbolFlag::Member) && callee.is(SymbolFlag::Template) && !is_creation;
        targets.extend(self.free_operators.iter().filter(|_| is_algorithm));
        targets.into_iter().collect()
    }

    /// Returns the procedures that `node` may call, and whether it may call none of them.
    pub fn find_targets(&self, node: Node<'p>) -> (Vec<usize>, bool) {
        match node.kind() {
            // A library that is given the lambda may run it at once.
            Kind::Lambda if node.role() != Role::Callee => {
                let operators = node
                    .children()
                    .filter(|it| it.kind() == Kind::Function)
                    .filter_map(Node::entity);
                (self.get_indices(operators.flat_map(Entity::bodies)), true)
            }
            Kind::Call if let Some(name) = get_unresolved_method(node) => {
                (self.methods.get(name).cloned().unwrap_or_default(), true)
            }
            Kind::Call | Kind::Construct | Kind::Operator => {
                let instance = node.child(Role::Callee).map_or("", Node::instance_name);
                let is_meant = |body: &Node<'p>| {
                    instance.is_empty() || [instance, ""].contains(&body.instance_name())
                };
                let bodies = node
                    .callees()
                    .into_iter()
                    .flat_map(|callee| callee.entity().all_declarations());
                match self.get_indices(bodies.filter(is_meant)) {
                    direct if direct.is_empty() => {
                        (self.indirect_targets.get(&node).cloned().unwrap_or_default(), false)
                    }
                    direct => (direct, false),
                }
            }
            _ => (Vec::new(), false),
        }
    }
}
