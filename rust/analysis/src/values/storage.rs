//! The declared things that hold a value, with the expressions that read and write them.

use super::arithmetic::{include_parentheses, strip_parentheses};
use crate::Unknown;
use crate::calls::find_uses;
use cudaxform_facts::{
    Entity, EntityId, Forwarding, Kind, Node, NodeFlag, NodeId, Number, Program, Role, Symbol,
    SymbolFlag, SymbolKind, Type, TypeKind, Use,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Storage<'p> {
    /// A variable or a field.
    Variable(Entity<'p>),
    Parameter(Entity<'p>, usize),
    Result(Entity<'p>),
}

/// The uses of functions whose address is taken, by node.
#[derive(Default)]
struct IndirectUses {
    /// By call, a function that it reaches through a pointer or a launcher.
    calls: FxHashMap<NodeId, (EntityId, Forwarding)>,
    /// By element of an array of arguments, the kernels and their parameters.
    elements: FxHashMap<NodeId, Vec<(EntityId, usize)>>,
}

fn get_indirect_uses(program: &Program) -> Arc<IndirectUses> {
    program.memoize_global(|| {
        let (mut found, mut visited) = (IndirectUses::default(), FxHashSet::default());
        for function in program.nodes_of(Kind::Function).filter_map(Node::entity) {
            if !function.get_signature_group_id().is_some_and(|id| visited.insert(id)) {
                continue;
            }
            for usage in find_uses(function) {
                match usage {
                    Use::Call { node, forwarded }
                        if forwarded.is_some() || node.callees().is_empty() =>
                    {
                        found.calls.insert(node.id, (function.id, forwarded.unwrap_or_default()));
                    }
                    Use::Array { array, .. } => {
                        for index in 0..function.arity().unwrap_or(0) {
                            for element in find_array_elements(array, index).unwrap_or_default() {
                                found
                                    .elements
                                    .entry(element.id)
                                    .or_default()
                                    .push((function.id, index));
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
        found
    })
}

/// The `&` expressions that may be element `index` of an array of arguments.
pub fn find_array_elements(array: Node<'_>, index: usize) -> Result<Vec<Node<'_>>, Unknown> {
    let unknown = |node| {
        Unknown::new(
            node,
            format!("the variable behind element {index} of this array of arguments is not known"),
        )
    };
    let mut elements =
        Vec::from_iter(array.array_initializer().and_then(|list| list.operand(index)));
    let mentions = array.variable().into_iter().flat_map(|it| it.mentions_in(array.root()));
    for subscript in mentions.filter_map(Node::parent).filter(|it| it.kind() == Kind::Subscript) {
        let Some(value) = subscript.assigned_value() else { continue };
        let position =
            subscript.operand(1).and_then(Node::constant).ok_or_else(|| unknown(subscript))?;
        elements.extend((position == Number::Integer(index as i128)).then_some(value));
    }
    let addresses: Vec<_> = elements
        .into_iter()
        .map(Node::ignore_parentheses_and_casts)
        .filter(|it| !it.is_null())
        .collect();
    match addresses.iter().find(|it| it.kind() != Kind::Unary || it.word() != "&") {
        Some(&other) => Err(unknown(other)),
        None if addresses.is_empty() => Err(unknown(array)),
        None => Ok(addresses),
    }
}

/// The parameters that take their argument from the variable behind `address`.
pub fn find_array_parameters(address: Node<'_>) -> Vec<Storage<'_>> {
    let (program, uses) = (address.program, get_indirect_uses(address.program));
    let parameters = uses.elements.get(&address.id).into_iter().flatten();
    parameters.map(|&(id, index)| Storage::Parameter(program.entity(id), index)).collect()
}

pub fn is_thrown(value: Node<'_>) -> bool {
    value.parent().is_some_and(|it| it.kind() == Kind::Effect && it.anchor().text() == "throw")
}

/// Whether `argument` is thrown, or goes through a launcher that converts nothing.
pub fn needs_exact_type(argument: Node<'_>) -> bool {
    let uses = get_indirect_uses(argument.program);
    let call = argument.parent().filter(|_| argument.role() == Role::Argument);
    is_thrown(argument)
        || call.and_then(|call| uses.calls.get(&call.id)).is_some_and(|(_, forwarding)| {
            forwarding.exact
                && argument.index() as isize - forwarding.offset >= forwarding.supplied as isize
        })
}

/// The declarations that share their specifiers with `declaration`, in order and with itself.
pub fn find_sibling_declarators(declaration: Node<'_>) -> Vec<Node<'_>> {
    let get_start = |node: Node<'_>| node.tokens().map(|tokens| tokens.first.id);
    let is_sibling =
        |node: &Node<'_>| node.is_declaration() && get_start(*node) == get_start(declaration);
    if let Some(parent) = declaration.parent() {
        return parent.children().filter(is_sibling).collect();
    }
    let program = declaration.program;
    let earlier = std::iter::successors(Some(declaration), |node| {
        program.try_node(node.id.checked_sub(1)?).map(Node::root).filter(is_sibling)
    });
    let all = std::iter::successors(earlier.last(), |node| {
        program.try_node(node.id + node.subtree().count() as u32).filter(is_sibling)
    });
    all.collect()
}

impl<'p> Storage<'p> {
    pub fn of_declaration(declaration: Node<'p>) -> Option<Storage<'p>> {
        match declaration.kind() {
            Kind::Param => {
                Some(Storage::Parameter(declaration.owner()?.entity()?, declaration.index()))
            }
            Kind::Variable | Kind::Field => declaration.entity().map(Storage::Variable),
            Kind::Function => declaration.entity().map(Storage::Result),
            _ => None,
        }
    }

    /// The storage of the project that `expression` reads.
    pub fn of_expression(expression: Node<'p>) -> Option<Storage<'p>> {
        let node = strip_parentheses(expression);
        let symbol = node.symbol().filter(|symbol| !symbol.is(SymbolFlag::System));
        match (node.kind(), symbol.map(Symbol::kind)) {
            (Kind::Name, Some(SymbolKind::Param)) => {
                Storage::of_declaration(symbol?.declaration_near(node)?)
            }
            (
                Kind::Name | Kind::Member | Kind::FieldInit,
                Some(SymbolKind::Variable | SymbolKind::Field),
            ) => Some(Storage::Variable(symbol?.entity())),
            (Kind::Call, Some(SymbolKind::Function)) => Some(Storage::Result(symbol?.entity())),
            _ => None,
        }
    }

    /// The storage of the project that `value` is assigned to, initialises or is passed to.
    pub fn find_target(value: Node<'p>) -> Option<Storage<'p>> {
        let parent = value.parent()?;
        match (parent.kind(), value.role()) {
            (Kind::Variable | Kind::Field | Kind::Param, Role::Init) => {
                Storage::of_declaration(parent)
            }
            (Kind::FieldInit, Role::Init) => Storage::of_expression(parent),
            (Kind::InitList, _) if parent.ty().is_number() => Storage::find_target(parent),
            (Kind::Assign, _)
                if value.index() == 1
                    && matches!(parent.word(), "=" | "+=" | "-=" | "*=" | "|=") =>
            {
                Storage::of_expression(parent.operand(0)?)
            }
            (Kind::Return, _) => Storage::of_declaration(parent.enclosing_body()?),
            (Kind::Call | Kind::Launch | Kind::Construct | Kind::Operator, Role::Argument) => {
                let (program, index) = (value.program, value.index());
                if let Some(&(id, forwarding)) = get_indirect_uses(program).calls.get(&parent.id)
                    && let Some(index) = index.checked_add_signed(-forwarding.offset)
                    && index >= forwarding.supplied
                {
                    return Some(Storage::Parameter(program.entity(id), index));
                }
                let callee =
                    parent.callees().first().filter(|it| !it.is(SymbolFlag::System))?.entity();
                let object_count =
                    usize::from(parent.kind() == Kind::Operator && callee.any(SymbolFlag::Member));
                let storage = Storage::Parameter(callee, index.checked_sub(object_count)?);
                storage.get_declarations().first().map(|_| storage)
            }
            _ => None,
        }
    }

    /// The variable or field, or else the function.
    pub fn get_entity(self) -> Entity<'p> {
        let (Storage::Variable(entity) | Storage::Parameter(entity, _) | Storage::Result(entity)) =
            self;
        entity
    }

    /// Its declarations as written, the primary one first.
    pub fn get_declarations(self) -> Vec<Node<'p>> {
        let (entity, primary) = (self.get_entity(), self.get_entity().primary());
        let all =
            primary.into_iter().chain(entity.declarations().filter(|&it| Some(it) != primary));
        match self {
            Storage::Parameter(_, index) => {
                all.filter_map(|it| it.parameters().get(index).copied()).collect()
            }
            _ => all.collect(),
        }
    }

    pub fn get_type(self) -> Option<Type<'p>> {
        let declaration = *self.get_declarations().first()?;
        Some(if let Storage::Result(_) = self {
            declaration.converted_type()
        } else {
            declaration.ty()
        })
    }

    pub fn get_value_type(self) -> Option<Type<'p>> {
        self.get_type().map(Type::without_reference)
    }

    /// Whether its type is `auto`, or it is the result of a lambda that declares none.
    pub fn is_deduced(self) -> bool {
        self.get_declarations().first().is_some_and(|declaration| {
            let is_auto = declaration
                .type_tokens()
                .is_some_and(|all| all.iter().any(|it| it.text() == "auto"));
            let is_capture = declaration.parent().is_some_and(|it| it.kind() == Kind::Lambda);
            (is_capture || declaration.is_lambda() || is_auto) && !self.has_trailing_type()
        })
    }

    pub fn has_trailing_type(self) -> bool {
        let Storage::Result(function) = self else { return false };
        let close = function.primary().and_then(Node::parameter_list).map(|list| list.close);
        let tokens = std::iter::successors(close, |token| Some(token.next()));
        tokens.take_while(|it| !matches!(it.text(), "{" | ";" | "")).any(|it| it.text() == "->")
    }

    /// The expressions that name it or, for a result, the calls.
    pub fn find_references(self) -> Vec<Node<'p>> {
        let mut references: Vec<_> = match self {
            Storage::Variable(entity) => entity.symbols().flat_map(Symbol::references).collect(),
            Storage::Parameter(function, index) => (function.all_declarations())
                .filter_map(|it| Some(it.parameters().get(index)?.symbol()?.mentions_in(it)))
                .flatten()
                .filter(|node| node.kind() == Kind::Name)
                .collect(),
            Storage::Result(function) => {
                let mentions = function.symbols().flat_map(Symbol::mentions);
                mentions.filter(|node| node.kind() == Kind::Call).collect()
            }
        };
        references.retain(|node| node.is_most_instantiated());
        references
    }

    /// The assignments, increments and decrements of it.
    pub fn find_writes(self) -> Vec<Node<'p>> {
        let targets = self.find_references().into_iter().map(include_parentheses);
        targets
            .filter_map(|it| {
                it.parent().filter(|outer| outer.is_write() && outer.operand(0) == Some(it))
            })
            .collect()
    }

    /// The initialisers, assigned values, arguments or returned values.
    pub fn find_stored_values(self) -> Vec<Node<'p>> {
        let entity = self.get_entity();
        let mentions = || entity.symbols().flat_map(Symbol::mentions);
        let mut values: Vec<_> = match self {
            Storage::Variable(_) => mentions().filter_map(|node| node.child(Role::Init)).collect(),
            Storage::Parameter(_, index) => {
                let calls = find_uses(entity).into_iter().filter_map(|usage| match usage {
                    Use::Call { node, forwarded } => {
                        let Forwarding { offset, supplied, .. } = forwarded.unwrap_or_default();
                        node.arguments()
                            .nth(index.checked_add_signed(offset)?)
                            .filter(|_| index >= supplied)
                    }
                    _ => None,
                });
                let is_unnamed =
                    |it: &Node<'p>| matches!(it.kind(), Kind::Construct | Kind::Operator);
                let arguments = mentions().filter(is_unnamed).flat_map(Node::arguments);
                let defaults =
                    self.get_declarations().into_iter().filter_map(|it| it.child(Role::Init));
                calls
                    .chain(defaults)
                    .chain(arguments.filter(|&it| Storage::find_target(it) == Some(self)))
                    .collect()
            }
            Storage::Result(_) => (entity.bodies())
                .flat_map(|body| body.walk(move |it| it == body || it.kind() != Kind::Function))
                .filter(|node| node.kind() == Kind::Return)
                .filter_map(|node| node.operand(0))
                .collect(),
        };
        let assigned = self.find_writes().into_iter().filter_map(|write| write.operand(1));
        values.extend(assigned.filter(|&value| Storage::find_target(value) == Some(self)));
        for value in &mut values {
            if value.kind() == Kind::InitList && value.ty().is_number() {
                *value = value.operand(0).unwrap_or(*value);
            }
        }
        values.retain(|it| {
            it.is_most_instantiated() && it.is(NodeFlag::Expression) && it.tokens().is_some()
        });
        values
    }

    /// Whether it is a reference that a temporary copy of its object cannot serve: one that is
    /// written through, or that outlives the expression that binds it.
    pub fn is_alias(self) -> bool {
        let is_retained = |reference: Node<'p>| {
            let node = include_parentheses(reference);
            let target =
                Storage::find_target(node).filter(|it| !matches!(it, Storage::Parameter(..)));
            node.parent().is_some_and(|it| it.kind() == Kind::Unary && it.word() == "&")
                || !node.is(NodeFlag::Loaded)
                    && target
                        .and_then(Storage::get_type)
                        .is_some_and(|it| it.shape() == TypeKind::Reference)
        };
        self.get_type().is_some_and(|ty| {
            ty.shape() == TypeKind::Reference
                && !ty.is_dependent()
                && (!ty.element().is_const()
                    || !matches!(self, Storage::Parameter(..))
                    || self.find_references().into_iter().any(is_retained))
        })
    }

    /// Whether it is incremented or decremented.
    pub fn is_counter(self) -> bool {
        self.find_writes().iter().any(|write| {
            let value = write.operand(1).filter(|_| write.word() == "=");
            value.is_none_or(|value| {
                value.subtree().any(|it| Storage::of_expression(it) == Some(self))
            })
        })
    }
}
