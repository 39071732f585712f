//! Which declarations, in any number of files, are one thing.

use crate::Entity;
use crate::bridge::*;
use crate::index::Slot;
use crate::index::group;
use crate::node::DECLARATIONS;
use crate::sets::UnionFind;
use crate::{EntityId, Node, NodeId, ParseId, Program, Symbol, SymbolId, TokId};
use rustc_hash::FxHashMap;

pub(crate) struct Entities {
    leader: Vec<EntityId>,
    members: Vec<Vec<SymbolId>>,
    /// By leader: its declarations as written, and those in instances.
    declarations: [Vec<Vec<NodeId>>; 2],
}

impl Entities {
    fn of(program: &Program) -> Entities {
        let mut sets = UnionFind::default();
        let mut at_site = FxHashMap::default();
        let kinds = [Kind::Function, Kind::Variable, Kind::Declaration];
        // Instances repeat their template's symbol and token.
        let mut last_names = vec![TokId::default(); program.symbols.len()];
        for node in kinds.into_iter().flat_map(|kind| program.nodes_of(kind)) {
            let Some((symbol, name)) = node.symbol().zip(node.name_token()) else { continue };
            if std::mem::replace(&mut last_names[symbol.id], name.id) != name.id {
                let first = at_site.entry((node.site(), symbol.name())).or_insert(symbol.id);
                sets.join(symbol.id, *first);
            }
        }
        join_imports(program, &mut sets);
        for link in program.links.iter().filter(|link| link.kind == LinkKind::Overrides) {
            sets.join(link.from, link.to);
        }
        let leader: Vec<EntityId> =
            (0..program.symbols.len() as u32).map(|id| EntityId(sets.find(id))).collect();
        let members = group(
            leader.len(),
            leader.iter().map(|&leader| leader.index()).zip(SymbolId::iter_all()),
        );
        let mut declarations = [vec![Vec::new(); leader.len()], vec![Vec::new(); leader.len()]];
        for node in DECLARATIONS.into_iter().flat_map(|kind| program.nodes_of(kind)) {
            let table = &mut declarations[usize::from(node.is(NodeFlag::Instance))];
            if let Some(symbol) = node.symbol() {
                table[leader[symbol.id]].push(node.id);
            }
        }
        declarations.iter_mut().flatten().for_each(|ids| ids.sort_unstable());
        Entities { leader, members, declarations }
    }
}

/// Joins each declaration to the definitions that the linker could give it: those of its own
/// programs or, if those have none, all. Declarations that nothing defines are joined together.
fn join_imports(program: &Program, sets: &mut UnionFind) {
    let (definitions, mut undefined) = (program.collect_definitions(), FxHashMap::default());
    for (user, parse) in ParseId::iter_all().zip(&program.parses) {
        for &import in &parse.imports {
            let name = program.symbol(import).get_linker_name();
            let all = &definitions[&name];
            if all.is_empty() {
                sets.join(import, *undefined.entry(name).or_insert(import));
            }
            let is_unique = all.iter().all(|&(symbol, _)| symbol == all[0].0);
            let is_linked =
                |&&(_, parse): &&(SymbolId, ParseId)| is_unique || program.may_link(user, parse);
            let has_own = all.iter().any(|each| is_linked(&each));
            for &(symbol, _) in all.iter().filter(|each| !has_own || is_linked(each)) {
                sets.join(import, symbol);
            }
        }
    }
}

impl Program {
    fn entities(&self) -> &Entities {
        self.index.get_table(Slot::Entities, || Entities::of(self))
    }
}

impl<'p> Symbol<'p> {
    pub fn entity(self) -> Entity<'p> {
        Entity { program: self.program, id: self.program.entities().leader[self.id] }
    }
}

impl<'p> Node<'p> {
    pub fn entity(self) -> Option<Entity<'p>> {
        self.symbol().map(Symbol::entity)
    }

    /// For a call or a launch, the functions that it may call directly: one, once resolved.
    pub fn callees(self) -> Vec<Symbol<'p>> {
        let is_function = |symbol: &Symbol<'p>| symbol.kind() == SymbolKind::Function;
        if let Some(resolved) = self.symbol().filter(is_function) {
            return vec![resolved];
        }
        let all = self.child(Role::Callee).map(Node::named_functions).unwrap_or_default();
        if all.len() < 2 {
            return all;
        }
        let list = self.list().filter(|list| list.pack.is_none());
        let fits = |symbol: &Symbol<'p>| {
            list.as_ref().is_none_or(|list| symbol.entity().takes(list.items.len()))
        };
        if all.iter().any(fits) { all.into_iter().filter(fits).collect() } else { all }
    }

    /// Whether this is a call of the `()` of one of the project's classes or lambdas.
    pub fn calls_object(self) -> bool {
        self.kind() == Kind::Call
            && self.name_token().is_some()
            && self.symbol().is_some_and(|operator| !operator.is(SymbolFlag::System))
    }

    /// For a call, the default that it sees for an argument. An override or another file may
    /// give the same parameter another one.
    pub fn visible_default(self, index: usize) -> Option<Node<'p>> {
        let callee = *self.callees().first()?;
        let parses = self.program.parses_of(self.position().file);
        let visible = callee.entity().declarations().filter(|declaration| {
            let theirs = self.program.parses_of(declaration.position().file);
            declaration.symbol() == Some(callee)
                && theirs.iter().any(|parse| parses.contains(parse))
        });
        visible.filter_map(|declaration| declaration.parameters().get(index)?.initializer()).next()
    }

    /// The functions that this expression may name. A call that returns one names none.
    pub fn named_functions(self) -> Vec<Symbol<'p>> {
        let name = self.through_addresses();
        let is_name = matches!(name.kind(), Kind::Name | Kind::Member);
        name.candidates()
            .filter(|symbol| is_name && symbol.kind() == SymbolKind::Function)
            .collect()
    }

    /// `k` for `(&k)`, `*k` or `(void *)k`.
    pub fn through_addresses(self) -> Node<'p> {
        let core = self.ignore_parentheses_and_casts();
        let address = core.kind() == Kind::Unary && matches!(core.word(), "&" | "*" | "+");
        core.operand(0).filter(|_| address).map_or(core, Node::through_addresses)
    }
}

impl<'p> Entity<'p> {
    pub fn symbol(self) -> Symbol<'p> {
        self.program.symbol(SymbolId(self.id.0))
    }

    pub fn symbols(self) -> impl Iterator<Item = Symbol<'p>> {
        self.program.entities().members[self.id].iter().map(|&id| self.program.symbol(id))
    }

    pub fn any(self, flag: SymbolFlag) -> bool {
        self.symbols().any(|symbol| symbol.is(flag))
    }

    fn declared(self, in_instance: bool) -> impl Iterator<Item = Node<'p>> {
        let ids = &self.program.entities().declarations[usize::from(in_instance)][self.id];
        ids.iter().map(move |&id| self.program.node(id))
    }

    /// Its declarations in templates' instances too.
    pub fn all_declarations(self) -> impl Iterator<Item = Node<'p>> {
        self.declared(false).chain(self.declared(true))
    }

    /// Its declarations as written.
    pub fn declarations(self) -> impl Iterator<Item = Node<'p>> {
        self.declared(false)
    }

    /// How many parameters it has, unless a pack or an `#if` leaves that open.
    pub fn arity(self) -> Option<usize> {
        let primary = self.primary()?;
        let (list, count) = (primary.parameter_list()?, primary.parameters().len());
        let mut readings =
            primary.find_nodes_at_same_location().filter(|twin| !twin.is(NodeFlag::Instance));
        (list.pack.is_none() && readings.all(|twin| twin.parameters().len() == count))
            .then_some(list.items.len())
    }

    pub fn definitions(self) -> impl Iterator<Item = Node<'p>> {
        self.declarations().filter(|node| node.is(NodeFlag::Definition))
    }

    /// The definitions that say most: a template's instances, if it has any.
    pub fn bodies(self) -> impl Iterator<Item = Node<'p>> {
        self.all_declarations().filter(|node| node.body().is_some_and(Node::is_most_instantiated))
    }

    /// Its definition, or else a declaration; not a specialisation.
    pub fn primary(self) -> Option<Node<'p>> {
        self.declarations()
            .min_by_key(|node| (node.is(NodeFlag::Specialization), !node.is(NodeFlag::Definition)))
    }

    pub fn is_kernel(self) -> bool {
        self.declarations().any(|node| node.has_attribute("global"))
    }

    /// Where a function runs.
    pub fn execution_space(self) -> &'static str {
        let has = |word| self.declarations().any(|node| node.has_attribute(word));
        match (has("global"), has("device"), has("host")) {
            (true, ..) => "global",
            (_, true, true) => "host-device",
            (_, true, false) => "device",
            _ => "host",
        }
    }

    /// The default argument of a parameter, from whichever declaration gives it.
    pub fn default_argument(self, index: usize) -> Option<Node<'p>> {
        self.declarations().find_map(|node| node.parameters().get(index)?.initializer())
    }

    /// Whether a call could pass this many arguments.
    pub fn takes(self, count: usize) -> bool {
        let Some(list) = self.primary().and_then(Node::parameter_list) else { return true };
        let fixed = list.pack.unwrap_or(list.items.len());
        if count >= fixed {
            count == fixed || list.pack.is_some()
        } else {
            self.default_argument(count).is_some()
        }
    }

    /// The first argument of `__launch_bounds__`: in one instance or, given "", as written.
    pub fn launch_bound(self, instance: &str) -> Option<crate::Number> {
        let attributes = self
            .all_declarations()
            .filter(|node| [instance, ""].contains(&node.instance_name()))
            .flat_map(Node::children)
            .filter(|child| child.kind() == Kind::Attribute);
        let mut bounds = attributes.filter(|attribute| {
            attribute.tokens().is_some_and(|tokens| {
                tokens.iter().take(3).any(|token| token.text().contains("launch_bounds"))
            })
        });
        bounds.find_map(|attribute| attribute.children().next()?.constant())
    }

    /// Whether anything but a direct call or launch names it.
    pub fn is_addressed(self) -> bool {
        let launched = |name: Node<'p>| {
            let launch = name.ancestors().take(4).find_map(Node::launch);
            launch
                .and_then(|launch| launch.callee())
                .is_some_and(|callee| callee.through_addresses() == name)
        };
        self.symbols()
            .flat_map(Symbol::references)
            .any(|name| name.role() != Role::Callee && !launched(name))
    }

    /// The parses in which it is declared.
    pub fn parses(self) -> Vec<ParseId> {
        let files = self.declarations().map(|node| node.position().file);
        let mut parses: Vec<ParseId> =
            files.flat_map(|file| self.program.parses_of(file)).copied().collect();
        parses.sort_unstable();
        parses.dedup();
        parses
    }

    /// Whether the linker could give it to a translation unit.
    pub fn may_link_with(self, parse: ParseId) -> bool {
        self.any(SymbolFlag::External)
            && !self.any(SymbolFlag::Member)
            && self.parses().into_iter().any(|own| self.program.may_link(own, parse))
    }

    /// Whether one parse may declare both.
    pub fn meets(self, other: Entity<'p>) -> bool {
        let own = self.parses();
        other.any(SymbolFlag::System)
            || other.parses().iter().any(|parse| own.binary_search(parse).is_ok())
    }
}
