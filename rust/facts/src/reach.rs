//! What a function reaches through the functions that it calls.

use crate::bridge::*;
use crate::index::Slot;
use crate::memo_table::MemoTable;
use crate::{Entity, EntityId, Launch, Node, NodeId, Program, Symbol, SymbolId, TypeId, Use};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

const BUILTINS: [&str; 5] = ["threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"];
const REGISTERS: [(&str, &str); 4] =
    [("%tid", "threadIdx"), ("%ctaid", "blockIdx"), ("%ntid", "blockDim"), ("%nctaid", "gridDim")];

pub struct Reach<'p> {
    /// The function itself, then the functions and global variables that it reaches.
    pub entities: IndexSet<Entity<'p>>,
    /// The text of the inline assembly on the way.
    pub assembly: Vec<String>,
    /// False if a call goes through a pointer, or to a body that was not read.
    pub complete: bool,
    /// The project's code that may run: functions, default arguments and initialisers of fields.
    pub roots: IndexSet<Node<'p>>,
    /// The types whose objects have been met.
    classes: FxHashSet<TypeId>,
}

#[derive(Default)]
pub(crate) struct LibraryUses {
    by_user: FxHashMap<SymbolId, Vec<SymbolId>>,
    by_used: FxHashMap<SymbolId, Vec<(SymbolId, LinkKind)>>,
}

/// What is one step from a function. Rules walk the call graph again for each match.
pub(crate) struct Neighbours {
    callers: IndexSet<EntityId>,
    callees: IndexSet<EntityId>,
    launches: Vec<NodeId>,
}

/// A [`Reach`] without its tie to the program.
pub(crate) struct Reached {
    entities: Vec<EntityId>,
    assembly: Vec<String>,
    complete: bool,
    roots: Vec<NodeId>,
}

impl Program {
    fn library_uses(&self) -> &LibraryUses {
        self.index.get_table(Slot::LibraryUses, || {
            let mut uses = LibraryUses::default();
            for link in self
                .links
                .iter()
                .filter(|link| matches!(link.kind, LinkKind::Uses | LinkKind::Receives))
            {
                let (from, to) = (SymbolId(link.from), SymbolId(link.to));
                uses.by_user.entry(from).or_default().push(to);
                uses.by_used.entry(to).or_default().push((from, link.kind));
            }
            uses
        })
    }
}

impl<'p> Entity<'p> {
    /// The functions of system headers whose bodies use this, each with how.
    pub fn get_library_users(self) -> impl Iterator<Item = (Symbol<'p>, LinkKind)> {
        let users = &self.program.library_uses().by_used;
        let links = self.symbols().filter_map(|symbol| users.get(&symbol.id)).flatten();
        links.map(|&(user, kind)| (self.program.symbol(user), kind))
    }

    /// Whether a library's template would test for this member or function under `name`.
    pub fn is_probed_as(self, name: &str) -> bool {
        let program = self.program;
        let get_types = |kind: LinkKind| {
            let links = program.links.iter().filter(move |link| link.kind == kind);
            let links = links
                .filter(move |link| program.symbol(SymbolId(link.to)).qualified_name() == name);
            links.map(|link| program.symbol(SymbolId(link.from)))
        };
        if self.any(SymbolFlag::Member) {
            let class = self.symbol().scope().strip_suffix("::");
            return get_types(LinkKind::Probes).any(|ty| Some(ty.qualified_name()) == class);
        }
        let parameters = self.primary().map(Node::parameters).unwrap_or_default();
        get_types(LinkKind::ProbesFunction).any(|probed| {
            parameters.iter().map(|parameter| parameter.ty()).any(|ty| {
                ty.has_component(|it| it.get_qualified_name() == probed.qualified_name())
                    || (ty.is_dependent() && probed.scope().starts_with(self.symbol().scope()))
            })
        })
    }

    /// Whether the body of this library function has a `while`, a `goto` or a `for` with no step.
    pub fn has_uncounted_loop(self) -> bool {
        let used = self.program.library_uses().by_user.get(&self.symbol().id).into_iter().flatten();
        let mut symbols = used.map(|&id| self.program.symbol(id));
        symbols.any(|symbol| symbol.kind() == SymbolKind::Other && symbol.name() == "while")
    }

    fn neighbours(self) -> Arc<Neighbours> {
        let uses = self.symbols().flat_map(Symbol::mentions).filter(|node| !node.is_declaration());
        let find = || Neighbours {
            callers: uses
                .filter_map(|node| Some(node.enclosing_function()?.entity()?.id))
                .collect(),
            callees: self.bodies().flat_map(called_in).map(|callee| callee.id).collect(),
            launches: self.bodies().flat_map(launches_in).map(|launch| launch.id).collect(),
        };
        self.program
            .index
            .get_table(Slot::Neighbours, MemoTable::default)
            .get(self.id, || Arc::new(find()))
    }

    /// The functions whose bodies name this one, and those that name them, and so on.
    pub fn callers(self) -> Vec<Entity<'p>> {
        closure([self].into(), |near| &near.callers).into_iter().skip(1).collect()
    }

    /// The launches that it or any of its callers makes, directly or through other functions.
    pub fn launches_nearby(self) -> Vec<Node<'p>> {
        let callers = closure([self].into(), |near| &near.callers);
        closure(callers, |near| &near.callees).into_iter().flat_map(Entity::own_launches).collect()
    }

    fn own_launches(self) -> Vec<Node<'p>> {
        self.neighbours().launches.iter().map(|&id| self.program.node(id)).collect()
    }

    fn is_only_declared(self) -> bool {
        let is_given = |node: Node<'p>| {
            node.is(NodeFlag::Definition) || node.tokens().is_some_and(|all| all.last.text() == "0")
        };
        !self.any(SymbolFlag::System)
            && self.declarations().next().is_some()
            && !self.declarations().any(is_given)
    }

    /// The launches that may run this kernel, by its name or through a pointer.
    pub fn possible_launches(self) -> Vec<Launch<'p>> {
        let uses = self
            .get_signature_group()
            .map(|signature_group| signature_group.uses())
            .unwrap_or_default();
        let launches = uses.into_iter().filter_map(|each| match each {
            Use::Call { node, .. } => node.launch(),
            Use::Array { launch, .. } => Some(launch),
            Use::Escape { .. } => None,
        });
        launches.collect()
    }

    pub fn reach(self) -> Reach<'p> {
        let program = self.program;
        let known = program.index.get_table(Slot::Reached, MemoTable::default).get(self.id, || {
            let Reach { entities, assembly, complete, roots, .. } = self.find_reach();
            let entities = entities.iter().map(|entity| entity.id).collect();
            let roots = roots.iter().map(|root| root.id).collect();
            Arc::new(Reached { entities, assembly, complete, roots })
        });
        Reach {
            entities: known.entities.iter().map(|&id| program.entity(id)).collect(),
            assembly: known.assembly.clone(),
            complete: known.complete,
            roots: known.roots.iter().map(|&id| program.node(id)).collect(),
            classes: FxHashSet::default(),
        }
    }

    fn find_reach(self) -> Reach<'p> {
        let program = self.program;
        let libraries = self.parses().iter().any(|&parse| program.parses[parse].libraries);
        let (assembly, roots, classes) = Default::default();
        let entities = IndexSet::from([self]);
        let mut reach = Reach { entities, assembly, complete: true, roots, classes };
        let mut next = 0;
        while let Some(&entity) = reach.entities.get_index(next) {
            next += 1;
            if entity.symbol().kind() != SymbolKind::Function {
                continue;
            }
            if entity.any(SymbolFlag::System) {
                reach.complete &= libraries;
                let used =
                    program.library_uses().by_user.get(&entity.symbol().id).into_iter().flatten();
                used.for_each(|&used| reach.add(program.symbol(used)));
            } else if entity != self && entity.is_kernel() {
                // A launched kernel runs in a grid of its own.
            } else {
                reach.complete &= !entity.is_only_declared();
                entity.bodies().for_each(|body| reach.enter(body));
                let templates =
                    entity.definitions().filter(|definition| !definition.is_most_instantiated());
                templates.flat_map(find_discarded_branches).for_each(|branch| reach.enter(branch));
            }
        }
        reach
    }
}

impl<'p> Node<'p> {
    /// `step<2>` for the declaration or a mention of that instance of a function; else empty.
    pub fn instance_name(self) -> &'p str {
        self.value_text()
    }

    /// The launches in this code and in the functions that it reaches.
    pub fn launches_reached(self) -> Vec<Node<'p>> {
        let reached = self.functions_reached().into_iter().flat_map(Entity::own_launches);
        launches_in(self).chain(reached.filter(|&launch| !self.contains(launch))).collect()
    }

    /// The functions that this code calls, directly or through the project's own functions.
    pub fn functions_reached(self) -> IndexSet<Entity<'p>> {
        closure(called_in(self).collect(), |near| &near.callees)
    }
}

/// Returns the branches of `if constexpr` that no instance has. Another build may instantiate them.
fn find_discarded_branches(template: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let is_discarded = |node: Node<'_>| {
        node.role() == Role::Body
            && node.parent().is_some_and(|it| it.kind() == Kind::If)
            && node.is_most_instantiated()
    };
    template.walk(move |node| !is_discarded(node)).filter(move |&node| is_discarded(node))
}

fn called_in(code: Node<'_>) -> impl Iterator<Item = Entity<'_>> {
    let calls = code.subtree().filter(|node| node.kind() == Kind::Call);
    calls.flat_map(Node::callees).map(Symbol::entity)
}

fn launches_in(code: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    code.subtree().filter(|node| node.launch().is_some())
}

/// Adds the functions that any number of such steps lead to.
fn closure(
    mut functions: IndexSet<Entity<'_>>,
    step: fn(&Neighbours) -> &IndexSet<EntityId>,
) -> IndexSet<Entity<'_>> {
    let mut next = 0;
    while let Some(&function) = functions.get_index(next) {
        next += 1;
        functions.extend(step(&function.neighbours()).iter().map(|&id| Entity { id, ..function }));
    }
    functions
}

impl<'p> Reach<'p> {
    /// Every node of the project's code that may run.
    pub fn code(&self) -> impl Iterator<Item = Node<'p>> {
        self.roots.iter().flat_map(|root| root.subtree())
    }

    /// The calls that go through a pointer, or to a body that was not read.
    pub fn unfollowed(&self) -> impl Iterator<Item = Node<'p>> {
        let calls = self.code().filter(|node| match node.kind() {
            Kind::Call => node.is_most_instantiated(),
            Kind::Operator | Kind::Construct => node.symbol().is_some(),
            _ => false,
        });
        calls.filter(|call| {
            let callees = call.callees();
            callees.is_empty() || callees.iter().any(|callee| callee.entity().is_only_declared())
        })
    }

    fn enter(&mut self, code: Node<'p>) {
        if self.roots.insert(code) {
            code.subtree().for_each(|node| self.visit(node));
        }
    }

    /// A library may call a lambda that the host gave the kernel, and its type does not say which.
    fn enter_given_lambdas(&mut self) {
        let kernel = self.entities[0];
        let mut parameters = kernel.bodies().flat_map(Node::parameters);
        if parameters.any(|parameter| parameter.ty().has_component(|ty| ty.is_closure())) {
            let code =
                kernel.callers().into_iter().flat_map(Entity::bodies).flat_map(Node::subtree);
            let lambdas = code.filter(|node| node.kind() == Kind::Lambda);
            lambdas.for_each(|lambda| self.enter(lambda));
        }
    }

    fn visit(&mut self, node: Node<'p>) {
        let is_object = matches!(node.ty().shape(), TypeKind::Record | TypeKind::Array);
        if is_object
            && self.classes.insert(node.ty().id)
            && self.entities[0].execution_space() != "host"
        {
            for member in node.members_of_class().into_iter().filter(|it| it.runs_unnamed()) {
                match member.symbol().filter(|_| member.kind() == Kind::Function) {
                    Some(function) => self.add(function),
                    None => self.enter(member),
                }
            }
        }
        let is_handed_on = node.role() == Role::Argument
            && node.ty().has_component(|ty| ty.is_closure())
            && node.parent().and_then(Node::symbol).is_some_and(|it| it.is(SymbolFlag::System));
        if is_handed_on && self.entities[0].is_kernel() {
            self.enter_given_lambdas();
        }
        match node.kind() {
            Kind::DefaultArgument => node.defaulted().into_iter().for_each(|it| self.enter(it)),
            Kind::Asm => {
                // Adjacent string literals are one, and may split the name of a register.
                let tokens = node.tokens().into_iter().flat_map(|tokens| tokens.iter());
                let text = tokens.map(|token| token.text()).collect::<String>();
                self.assembly.push(text.replace("\"\"", ""));
            }
            Kind::Call if node.callees().is_empty() && node.is_most_instantiated() => {
                self.complete = false
            }
            Kind::Name
            | Kind::Member
            | Kind::Candidate
            | Kind::Call
            | Kind::Operator
            | Kind::Construct => {
                node.symbol().into_iter().for_each(|symbol| self.add(symbol));
            }
            _ => {}
        }
    }

    fn add(&mut self, symbol: Symbol<'p>) {
        match symbol.kind() {
            SymbolKind::Other if symbol.name() == "asm" => {
                self.assembly.push(symbol.qualified_name().to_owned())
            }
            SymbolKind::Variable if symbol.is(SymbolFlag::Local) => {}
            SymbolKind::Function | SymbolKind::Variable => {
                self.entities.insert(symbol.entity());
            }
            _ => {}
        }
    }

    fn library_symbols(&self) -> impl Iterator<Item = Symbol<'p>> {
        self.entities
            .iter()
            .map(|entity| entity.symbol())
            .filter(|symbol| symbol.is(SymbolFlag::System))
    }

    /// `threadIdx` and its kin, also where assembly reads their registers.
    pub fn builtins(&self) -> Vec<&'static str> {
        let in_assembly = |builtin: &str| {
            let registers = REGISTERS.iter().filter(|(_, name)| *name == builtin);
            registers
                .into_iter()
                .any(|(register, _)| self.assembly.iter().any(|text| text.contains(register)))
        };
        let named =
            |builtin: &str| self.library_symbols().any(|symbol| symbol.qualified_name() == builtin);
        BUILTINS.into_iter().filter(|builtin| named(builtin) || in_assembly(builtin)).collect()
    }

    /// `__syncthreads` and its kin, and the `sync` of each kind of cooperative group.
    pub fn barriers(&self) -> Vec<&'p str> {
        let barriers = self.library_symbols().filter(|symbol| {
            let name = symbol.name();
            let group = name == "sync"
                && symbol.is(SymbolFlag::Member)
                && !symbol.scope().contains("details");
            group || name.starts_with("__syncthreads") || name == "__syncwarp"
        });
        barriers.map(Symbol::qualified_name).collect::<IndexSet<_>>().into_iter().collect()
    }
}
