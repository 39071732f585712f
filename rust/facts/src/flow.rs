//! Joins functions with the pointers that hold them and the calls that go through those.

use crate::bridge::*;
use crate::program::Interned;
use crate::route::{AddressFlowTracer, AddressStorage, bound_field};
use crate::sets::UnionFind;
use crate::{Entity, EntityId, Node, NodeId, Program, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(crate) struct Members {
    pub entities: Vec<EntityId>,
    pub types: Vec<NodeId>,
    pub sources: Vec<NodeId>,
    pub object_calls: Vec<NodeId>,
    pub bystanders: Interned<EntityId>,
    pub results: Vec<EntityId>,
}

#[derive(Default)]
pub(crate) struct Flow {
    pub circle_of: FxHashMap<EntityId, u32>,
    pub circles: FxHashMap<u32, Members>,
}

#[derive(Default)]
struct Builder {
    holders: Interned<AddressStorage>,
    sets: UnionFind,
    sources: Vec<(u32, NodeId)>,
    object_calls: Vec<(u32, NodeId)>,
    types: Vec<(u32, NodeId)>,
    bystanders: Vec<(u32, EntityId)>,
    /// The holders that some route leads to.
    reached: FxHashSet<AddressStorage>,
    /// How many of the holders have been spread.
    followed: usize,
}

impl Builder {
    fn id(&mut self, holder: AddressStorage) -> u32 {
        self.holders.insert_full(holder).0 as u32
    }

    fn join(&mut self, one: u32, other: AddressStorage) {
        let other = self.id(other);
        self.sets.join(one, other);
    }

    /// Notes each written function type, and each alias of one, with what it is the type of.
    fn add_types(&mut self, program: &Program) {
        for list in program.nodes_of(Kind::Parameters).filter(|list| !list.is(NodeFlag::Instance)) {
            let own = list
                .parent()
                .is_some_and(|f| f.kind() == Kind::Function && f.parameter_node() == Some(list));
            if let Some(holder) = typed_by(list).filter(|_| !own) {
                let holder = self.id(holder);
                self.types.push((holder, list.id));
            }
        }
        let aliases =
            program.nodes_of(Kind::Declaration).filter(|alias| alias.ty().holds_function());
        for alias in aliases.filter_map(Node::symbol).collect::<FxHashSet<_>>() {
            let id = self.id(AddressStorage::Entity(alias.entity().id));
            let names = alias.mentions().filter(|node| node.kind() == Kind::TypeName);
            names.filter_map(typed_by).for_each(|holder| self.join(id, holder));
        }
    }

    /// Joins a field whose type is a template's argument with what has that class as its type.
    fn add_generic_fields(&mut self, program: &Program) {
        let fields = program
            .nodes_of(Kind::Field)
            .filter(|field| field.is(NodeFlag::Instance) && field.ty().holds_function());
        let fields = fields.filter_map(|field| Some((field.entity()?, field.parent()?.symbol()?)));
        for (field, class) in fields.collect::<Interned<_>>() {
            if field.declarations().any(|written| !written.ty().holds_function()) {
                let id = self.id(AddressStorage::Entity(field.id));
                let names = class.mentions().filter(|name| {
                    name.kind() == Kind::TypeName
                        && name.parent().is_some_and(|owner| owner.ty().holds_function())
                });
                names.filter_map(typed_by).for_each(|holder| self.join(id, holder));
            }
        }
    }

    /// Joins each name of a structured binding with what it is a part of.
    fn add_bindings(&mut self, program: &Program) {
        for binding in program.nodes_of(Kind::Variable).filter(|node| node.ty().holds_function()) {
            let whole = binding.parent().filter(|whole| whole.kind() == Kind::Variable);
            let Some((whole, own)) = whole.zip(binding.entity()) else { continue };
            let id = self.id(AddressStorage::Entity(own.id));
            let source =
                if whole.ty().holds_function() { Some(whole) } else { bound_field(binding) };
            if let Some(source) = source.and_then(Node::entity) {
                self.join(id, AddressStorage::Entity(source.id));
            }
        }
    }

    /// Follows the expressions that make a holder, or an address, out of nothing that is known.
    fn add_other_sources(&mut self, program: &Program) {
        let casts = program.nodes_of(Kind::Cast).filter(|cast| {
            cast.ty().holds_function()
                && cast.is_most_instantiated()
                && cast.operand(0).is_some_and(|operand| !operand.ty().holds_function())
        });
        let made =
            [Kind::Effect, Kind::Construct].into_iter().flat_map(|kind| program.nodes_of(kind));
        let made = made.filter(|node| {
            node.ty().holds_function()
                && node.is_most_instantiated()
                && node.children().any(|child| child.role() == Role::Other)
        });
        for source in casts.chain(made) {
            let holder = AddressStorage::Expression(source.site());
            if !self.reached.contains(&holder) {
                let id = self.id(holder);
                self.follow(id, source);
            }
        }
    }

    fn follow(&mut self, id: u32, source: Node<'_>) {
        self.sources.push((id, source.id));
        let route = AddressFlowTracer::from(source);
        self.bystanders.extend(route.bystanders.into_iter().map(|entity| (id, entity)));
        for holder in route.holders {
            self.reached.insert(holder);
            self.join(id, holder);
        }
    }

    fn spread_all(&mut self, program: &Program) {
        while self.followed < self.holders.len() {
            self.spread(program, self.followed as u32);
            self.followed += 1;
        }
    }

    /// Follows every use of a holder, which may find more holders.
    fn spread(&mut self, program: &Program, id: u32) {
        let holder = self.holders[id as usize];
        if let AddressStorage::Entity(held) = holder {
            let held = Entity { program, id: held };
            for declaration in held.all_declarations() {
                if let Some(function) = declaration.owner().and_then(Node::entity) {
                    self.join(
                        id,
                        AddressStorage::Parameter(function.id, declaration.as_written().index()),
                    );
                }
            }
            // An overloaded `()` is called without being named.
            let mentions = held.symbols().flat_map(Symbol::mentions);
            for call in mentions.filter(|node| node.calls_object() && node.is_most_instantiated()) {
                self.join(id, AddressStorage::Callee(call.site()));
                self.object_calls.push((id, call.id));
            }
        }
        holder.aliases(program).into_iter().for_each(|alias| self.join(id, alias));
        for source in holder.sources(program) {
            // A template parameter is one with the functions that its instances put in its place.
            if source.kind() == Kind::Name
                && (source.is(NodeFlag::InTemplateDefinition) || source.is(NodeFlag::Instance))
                && source.child(Role::Other).is_none_or(|c| c.kind() != Kind::Candidate)
            {
                self.join(id, AddressStorage::Expression(source.site()));
            }
            if source.is_most_instantiated() {
                self.follow(id, source);
            }
        }
    }
}

/// What a written type is the type of.
fn typed_by(part: Node<'_>) -> Option<AddressStorage> {
    let owner = part.parent()?;
    Some(match owner.kind() {
        Kind::Function => AddressStorage::Result(owner.entity()?.id),
        _ if owner.is_declaration() => AddressStorage::Entity(owner.entity()?.id),
        // Explicit template arguments meet the function's arguments in the call.
        _ if owner.role() == Role::Callee && owner.kind() != Kind::Cast => {
            AddressStorage::Expression(owner.parent()?.site())
        }
        _ => AddressStorage::Expression(owner.site()),
    })
}

impl Flow {
    pub fn of(program: &Program) -> Flow {
        let mut builder = Builder::default();
        builder.add_types(program);
        for symbol in program.get_symbols() {
            let addressed = || symbol.references().any(|name| name.role() != Role::Callee);
            if symbol.kind() == SymbolKind::Function
                && (!symbol.is(SymbolFlag::System) || addressed())
            {
                builder.id(AddressStorage::Entity(symbol.entity().id));
            }
        }
        builder.add_generic_fields(program);
        builder.add_bindings(program);
        builder.spread_all(program);
        builder.add_other_sources(program);
        builder.spread_all(program);
        let Builder { holders, mut sets, sources, object_calls, types, bystanders, .. } = builder;
        let mut flow = Flow::default();
        for (id, holder) in (0..).zip(holders) {
            if let AddressStorage::Result(function) = holder {
                flow.circles.entry(sets.find(id)).or_default().results.push(function);
            }
            if let AddressStorage::Entity(entity) = holder {
                flow.circle_of.insert(entity, sets.find(id));
                flow.circles.entry(sets.find(id)).or_default().entities.push(entity);
            }
        }
        for (holder, node) in sources {
            flow.circles.entry(sets.find(holder)).or_default().sources.push(node);
        }
        for (holder, node) in object_calls {
            flow.circles.entry(sets.find(holder)).or_default().object_calls.push(node);
        }
        for (holder, entity) in bystanders {
            flow.circles.entry(sets.find(holder)).or_default().bystanders.insert(entity);
        }
        for (holder, node) in types {
            flow.circles.entry(sets.find(holder)).or_default().types.push(node);
        }
        flow
    }
}
