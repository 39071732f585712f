//! Where the address of a function goes from one expression.

mod alias;
mod idle;
mod integer;
mod library;
mod optional;
mod state;

pub(crate) use alias::bound_field;
pub(crate) use library::IDENTITIES;

use crate::bridge::*;
use crate::index::Slot;
use crate::launcher::{Handling, Summary, takes_any_kernel};
use crate::{Entity, EntityId, Launch, Node, Program, Symbol, Syntax};
use alias::{aliased_by, returned_by};
use library::{carries, is_non_capturing_function};
use state::UNTRACEABLE;
pub(crate) use state::{AddressFlowTracer, AddressStorage};
pub use state::{Forwarding, Use};

impl AddressStorage {
    /// The expressions whose value comes from it.
    pub fn sources(self, program: &Program) -> Vec<Node<'_>> {
        let symbols = |id| program.entity(id).symbols();
        match self {
            AddressStorage::Entity(held) => symbols(held)
                .flat_map(|symbol| symbol.references().filter(move |&name| may_mean(name, symbol)))
                .collect(),
            AddressStorage::Result(function) => symbols(function)
                .flat_map(Symbol::mentions)
                .filter(|node| matches!(node.kind(), Kind::Call | Kind::Operator))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// What holds the same without any expression that copies it.
    pub fn aliases(self, program: &Program) -> Vec<AddressStorage> {
        let entities: Vec<EntityId> = match self {
            AddressStorage::Parameter(id, index) => {
                let declared = program.entity(id).declarations();
                declared
                    .filter_map(|node| Some(node.parameters().get(index)?.entity()?.id))
                    .collect()
            }
            AddressStorage::Entity(id) => {
                let fields =
                    program.index.get_table(Slot::FieldAliases, || alias::field_aliases(program));
                fields.get(&id).cloned().unwrap_or_default()
            }
            _ => Vec::new(),
        };
        entities.into_iter().map(AddressStorage::Entity).collect()
    }
}

/// False for an overload that the number of arguments rules out.
fn may_mean(name: Node<'_>, symbol: Symbol<'_>) -> bool {
    let call = name.parent().filter(|_| name.symbol().is_none() && name.role() == Role::Callee);
    call.is_none_or(|call| call.callees().contains(&symbol))
}

impl<'p> AddressFlowTracer<'p> {
    pub fn from(node: Node<'p>) -> AddressFlowTracer<'p> {
        let mut route = AddressFlowTracer::default();
        route.follow(node);
        route
    }

    pub fn follow(&mut self, start: Node<'p>) {
        let mut next = Some(start);
        while let Some(node) = next {
            next = node.parent().and_then(|parent| self.step(node, parent));
        }
    }

    fn escape(&mut self, node: Node<'p>, why: &'static str) -> Option<Node<'p>> {
        self.uses.push(Use::Escape { node, why });
        None
    }

    fn store(&mut self, program: &Program, holder: AddressStorage) -> Option<Node<'p>> {
        if self.probing {
            self.holders.push(holder);
        } else if let Some(idle) = idle::idle_holders(program, holder) {
            self.bystanders.extend(idle);
        } else {
            self.holders.push(holder);
            self.stored = true;
        }
        None
    }

    /// The address initialises a declaration, and so may be in any name that it binds.
    fn initialize(&mut self, declaration: Node<'p>) -> Option<Node<'p>> {
        // A launcher's own copy of its parameter is as good as the parameter.
        if let Some(names) = (self.depth > 0).then(|| names_of_copy(declaration)).flatten() {
            self.bystanders.push(declaration.entity()?.id);
            names.into_iter().for_each(|name| self.follow(name));
            return None;
        }
        let bindings = declaration.children().filter(|child| child.kind() == Kind::Variable);
        for each in bindings.filter(|binding| carries(binding.ty())).chain([declaration]) {
            self.store(each.program, AddressStorage::Entity(each.entity()?.id));
        }
        None
    }

    fn meet(&mut self, node: Node<'p>) {
        self.holders.push(AddressStorage::Expression(node.site()));
    }

    /// Records what `parent` does with the address in `node`. Returns the node that now has it.
    fn step(&mut self, node: Node<'p>, parent: Node<'p>) -> Option<Node<'p>> {
        let holds = parent.ty().holds_function();
        self.mixed |= matches!(parent.kind(), Kind::Conditional | Kind::InitList);
        match (parent.kind(), node.role()) {
            (Kind::Call, Role::Callee)
                if node.kind() == Kind::Member
                    && node.symbol().is_some_and(|s| s.is(SymbolFlag::System))
                    && node.symbol()?.kind() == SymbolKind::Function =>
            {
                self.meet(parent);
                carries(parent.ty()).then_some(parent)
            }
            // What one of the project's classes does with an address is followed from its fields.
            (Kind::Call, Role::Callee) if parent.calls_object() => None,
            (Kind::Call, Role::Callee) if has_explicit_object(parent) => {
                self.escape(node, "has an explicit object parameter, which its calls do not list")
            }
            (Kind::Call | Kind::Launch, Role::Callee) => {
                self.holders.push(AddressStorage::Callee(parent.site()));
                self.uses.push(Use::Call { node: parent, forwarded: None });
                None
            }
            (_, Role::Other) if library::is_template_argument(node) => self
                .escape(node, "is a template argument of a library, whose uses cannot be followed"),
            (_, Role::Argument) => self.pass(node, parent),
            (Kind::Broken, _) if optional::is_plain_launch(node, parent) => {
                self.uses.push(Use::Call { node: parent, forwarded: None });
                None
            }
            (Kind::Broken, _) if is_non_capturing_function(parent.anchor().text()) => None,
            (Kind::Broken, _) => self.escape(node, "is used in code that clang could not parse"),
            (Kind::FieldInit, _) if parent.symbol()?.is(SymbolFlag::System) => {
                let list = parent.parent()?;
                if parent.symbol()?.name() == "func" {
                    self.describe_node(node, list.parent()?.symbol())
                } else {
                    Some(list)
                }
            }
            (
                Kind::Variable | Kind::Field | Kind::Param | Kind::FieldInit | Kind::Declaration,
                _,
            ) => self.initialize(parent),
            (_, Role::Other | Role::Body) => None,
            (Kind::Cast, _) if holds => {
                self.meet(parent);
                self.stored |= parent.children().any(|child| child.role() == Role::Other);
                Some(parent)
            }
            (Kind::Cast, _)
                if matches!(parent.ty().get_builtin(), Builtin::Void | Builtin::Bool) =>
            {
                None
            }
            (Kind::Cast, _) if parent.ty().is_number() && integer::is_only_hashed(parent) => None,
            (Kind::Cast, _) if parent.ty().is_number() => {
                self.escape(node, "has its address turned into a number")
            }
            (Kind::Conditional, _) if node.index() == 0 => None,
            (Kind::Unary, _) if parent.word() == "!" => None,
            (Kind::Binary, _)
                if parent.ty().is_number() || (parent.word() == "," && node.index() == 0) =>
            {
                None
            }
            (Kind::Binary, _) if matches!(parent.word(), ".*" | "->*") => Some(parent),
            (Kind::Member, _)
                if !parent.symbol().is_some_and(|member| member.is(SymbolFlag::System)) =>
            {
                None
            }
            (Kind::Member, _) => {
                (carries(parent.ty()) || parent.role() == Role::Callee).then_some(parent)
            }
            (Kind::Paren | Kind::Cast | Kind::Unary | Kind::Binary | Kind::Conditional, _)
            | (Kind::Subscript | Kind::InitList | Kind::Pack | Kind::Construct, _) => Some(parent),
            (Kind::Assign, _) if node.index() == 0 => Some(parent),
            (Kind::Assign, _) => self.assign(node, parent.operand(0)?).and(Some(parent)),
            (Kind::Return, _)
                if !node.ty().holds_function()
                    && alias::has_unseen_calls(parent.enclosing_body()?) =>
            {
                self.escape(node, "is returned by a function whose calls cannot be followed")
            }
            (Kind::Return, _) => self
                .store(node.program, AddressStorage::Result(parent.enclosing_body()?.entity()?.id)),
            (Kind::Loop, _) if node.ty().shape() != TypeKind::Pointer => {
                let variable =
                    parent.children().filter(|child| child.kind() == Kind::DeclStatement).last()?;
                self.initialize(variable.children().next()?)
            }
            (Kind::Effect, _) if parent.anchor().text() == "delete" => None,
            (Kind::Effect, _) if holds => Some(parent),
            (Kind::If | Kind::Loop | Kind::Unevaluated | Kind::Lambda, _) => None,
            _ => self.escape(node, "has its address used in a way that cannot be followed"),
        }
    }

    fn assign(&mut self, value: Node<'p>, target: Node<'p>) -> Option<()> {
        self.assign_through(value, target, &mut Vec::new())
    }

    /// `aliases`: the references and pointers through which the store has come so far.
    fn assign_through(
        &mut self,
        value: Node<'p>,
        written: Node<'p>,
        aliases: &mut Vec<Symbol<'p>>,
    ) -> Option<()> {
        let target = written.through_addresses();
        match (target.kind(), target.symbol()) {
            (Kind::Member, Some(field))
                if field.is(SymbolFlag::System) && field.name() == "func" =>
            {
                self.describe_node(value, target.subtree().find_map(Node::variable));
            }
            (Kind::Name | Kind::Member, Some(symbol)) if !symbol.is(SymbolFlag::System) => {
                self.store(value.program, AddressStorage::Entity(symbol.entity().id));
                if !aliases.contains(&symbol) {
                    aliases.push(symbol);
                    for aliased in aliased_by(symbol, target) {
                        self.assign_through(value, aliased, aliases);
                    }
                }
            }
            (Kind::Subscript | Kind::Operator, _) => {
                return self.assign_through(value, target.children().next()?, aliases);
            }
            (Kind::Binary, _) if matches!(target.word(), "+" | "-") => {
                return self.assign_through(value, target.operand(0)?, aliases);
            }
            (Kind::Member, _) if carries(target.ty()) => {
                return self.assign_through(value, target.operand(0)?, aliases);
            }
            (Kind::Call, Some(accessor)) if !aliases.contains(&accessor) => {
                aliases.push(accessor);
                let returned = returned_by(target, accessor);
                if returned.is_empty() {
                    self.escape(value, UNTRACEABLE);
                }
                for place in returned {
                    self.assign_through(value, place, aliases);
                }
            }
            _ => {
                self.escape(value, UNTRACEABLE);
            }
        }
        Some(())
    }

    /// The address is the `func` of the graph node parameters in `record`.
    fn describe_node(&mut self, value: Node<'p>, record: Option<Symbol<'p>>) -> Option<Node<'p>> {
        let launches = record.into_iter().flat_map(|record| value.launches_given(record));
        let launches: Vec<_> =
            launches.filter(|launch| launch.field_values("func").contains(&value)).collect();
        if launches.is_empty() {
            return self
                .escape(value, "is put in node parameters that are not used in this function");
        }
        launches
            .into_iter()
            .for_each(|launch| self.launch_with_arrays(launch, launch.arrays_with(value)));
        None
    }

    fn launch_with_arrays(&mut self, launch: Launch<'p>, arrays: Vec<Node<'p>>) {
        if arrays.is_empty() {
            self.escape(
                launch.node,
                "is launched with arguments that are not set in this function",
            );
        }
        for array in arrays {
            self.meet(array);
            self.uses.push(Use::Array { launch, array });
        }
    }

    /// The address is an argument of `call`.
    fn pass(&mut self, node: Node<'p>, call: Node<'p>) -> Option<Node<'p>> {
        if let Some(launch) = call
            .launch()
            .filter(|launch| launch.syntax != Syntax::Chevrons && launch.callee() == Some(node))
        {
            if launch.syntax == Syntax::Configured {
                self.meet(call);
                let forwarded = Some(Forwarding { offset: 2, supplied: 0, exact: false });
                self.uses.push(Use::Call { node: call, forwarded });
            } else {
                self.launch_with_arrays(launch, launch.arrays());
            }
            return None;
        }
        let callees = call.callees();
        if callees.is_empty() {
            let name = call.child(Role::Callee).map_or("", Node::word);
            if !is_non_capturing_function(name) {
                self.escape(node, "is passed to a function that is not known here");
            }
        }
        let mut result = None;
        for callee in callees {
            if callee.is(SymbolFlag::System) {
                result = self.lend(node, call, callee).or(result);
            } else {
                let object = call.kind() == Kind::Operator && callee.is(SymbolFlag::Member);
                self.enter(node, call, callee.entity(), node.index().saturating_sub(object.into()));
            }
        }
        result
    }

    fn enter(&mut self, node: Node<'p>, call: Node<'p>, callee: Entity<'p>, index: usize) {
        let declared = callee.primary().map(Node::parameters).unwrap_or_default();
        let pack = declared.iter().position(|parameter| parameter.is(NodeFlag::Pack));
        let index = index.min(pack.unwrap_or(index));
        if index >= declared.len()
            || callee.definitions().next().is_none() && !declared[index].ty().holds_function()
        {
            self.escape(node, "is passed to a function whose body is not in view");
            return;
        }
        let summary = (!self.probing).then(|| Summary::of(callee, &declared, index, self.depth));
        let Some(Summary { handling, bystanders }) = summary.flatten() else {
            self.store(node.program, AddressStorage::Parameter(callee.id, index));
            return;
        };
        self.bystanders.extend(bystanders);
        match handling {
            Handling::Looks => {}
            Handling::Forwards(forwarding) => {
                self.meet(call);
                self.uses.push(Use::Call { node: call, forwarded: Some(forwarding) });
            }
            Handling::Launches { launch, array } => {
                let Some(launch) = node.program.node(launch).launch() else { return };
                let given = call.arguments().nth(array).filter(|array| array.tokens().is_some());
                self.launch_with_arrays(launch, Vec::from_iter(given));
            }
        }
    }
}

/// Whether the first argument is written before the callee, as for `f(this Self &self)`.
fn has_explicit_object(call: Node<'_>) -> bool {
    let object = call.arguments().next().and_then(Node::tokens);
    let name = call.child(Role::Callee).and_then(Node::name_token);
    object.zip(name).is_some_and(|(object, name)| {
        object.last.id < name.id && matches!(object.last.next().text(), "." | "->")
    })
}

/// The uses of a local variable that keeps its first value, and could hold any kernel.
fn names_of_copy(declaration: Node<'_>) -> Option<Vec<Node<'_>>> {
    let is_automatic =
        |symbol: &Symbol<'_>| symbol.is(SymbolFlag::Local) && !symbol.is(SymbolFlag::StaticStorage);
    let mentions = declaration.symbol().filter(is_automatic)?.mentions_in(declaration.root());
    let names: Vec<_> = mentions.filter(|name| !name.is_declaration()).collect();
    let is_copy = declaration.kind() == Kind::Variable
        && takes_any_kernel(declaration.as_written())
        && names.iter().all(|name| name.get_initializer_if_unmodified().is_some());
    is_copy.then_some(names)
}
