//! Which call gave an object its contents, as `query(&info, device)` gives `info`.

use crate::bridge::*;
use crate::{Entity, Node, NodeId, Symbol, Type};

/// A piece of memory that an expression reads or writes.
#[derive(Clone, Copy)]
struct MemoryLocation<'p> {
    ty: &'p str,
    /// None if it is reached through a pointer or a reference.
    name: Option<Symbol<'p>>,
}

impl<'p> Node<'p> {
    /// The call that was last handed the address of this object, or this pointer, on every path to
    /// here. None unless all its arguments, written here, would name and give what they did there.
    pub fn filled_by(self) -> Option<Node<'p>> {
        let (object, body) = (self.ignore_parentheses_and_casts(), self.enclosing_body()?);
        let key = object.subtree().find_map(Node::symbol)?;
        let call = key.mentions_among(body.id..self.id).rev().find_map(|mention| {
            let mut around = std::iter::once(mention).chain(mention.ancestors());
            let argument = around.find(|outer| outer.hands_over(object))?;
            argument.parent().filter(|call| call.kind() == Kind::Call)
        })?;
        let between = call.code_before(self)?;
        let arguments = || call.children_as(Role::Argument);
        let is_repeatable = arguments().flat_map(Node::subtree).all(|part| {
            let runs_code = matches!(part.kind(), Kind::Call | Kind::Effect | Kind::Broken)
                || part.is(NodeFlag::CallsConstructor)
                || (part.kind() == Kind::Operator && part.word() != "]" && part.word() != "[");
            !runs_code && !part.is_write() && !part.ty().is_volatile() && self.sees(part)
        });
        let cells: Vec<_> = arguments().flat_map(Node::subtree).flat_map(Node::cells).collect();
        let pointee =
            (object.ty().shape() == TypeKind::Pointer).then(|| MemoryLocation::behind(object.ty()));
        let called = between.iter().filter(|node| node.kind() == Kind::Call);
        let functions = called.flat_map(|call| call.functions_reached());
        let bodies: indexmap::IndexSet<_> = functions.flat_map(Entity::bodies).collect();
        let code = || between.iter().copied().chain(bodies.iter().flat_map(|body| body.subtree()));
        let lasts = |cell: MemoryLocation<'p>| {
            let exposed = cell.is_address_escaped(body);
            !cell.is_changed_by_lambda(body) && !code().any(|node| node.may_change(cell, exposed))
        };
        (is_repeatable && cells.into_iter().chain(pointee).all(lasts)).then_some(call)
    }

    /// Whether this is an argument through which a function can write `object`.
    fn hands_over(self, object: Node<'p>) -> bool {
        let core = self.ignore_parentheses_and_casts();
        let given = match core.operand(0) {
            Some(inner) if core.kind() == Kind::Unary && core.word() == "&" => {
                inner.ignore_parentheses_and_casts()
            }
            _ => core,
        };
        self.role() == Role::Argument
            && is_writable_pointer(self.converted_type())
            && given.subtree().map(Node::meaning).eq(object.subtree().map(Node::meaning))
    }

    fn meaning(self) -> (Kind, Option<Symbol<'p>>, &'p str, &'p str) {
        (self.kind(), self.symbol(), self.word(), self.value_text())
    }

    /// Whether the name of another node, written here, would mean the same.
    fn sees(self, name: Node<'p>) -> bool {
        let is_named = matches!(name.kind(), Kind::Name | Kind::Member)
            && name.tokens().is_some_and(|tokens| tokens.first == tokens.last);
        !is_named || {
            let local = self.locals_in_scope().into_iter().find(|each| each.word() == name.word());
            local.and_then(Node::symbol) == name.symbol().filter(|s| s.is(SymbolFlag::Local))
        }
    }

    /// All that may run after this call and before `later`; None if the call may not have run.
    fn code_before(self, later: Node<'p>) -> Option<Vec<Node<'p>>> {
        let mut inner = self;
        let shared = loop {
            let outer = inner.parent().filter(|outer| outer.always_runs(inner))?;
            if outer.contains(later) {
                break outer;
            }
            inner = outer;
        };
        // Within one expression, only these operators put their operands in order.
        let is_ordered = shared.kind() != Kind::Call && !shared.is(NodeFlag::Expression)
            || shared.kind() == Kind::Conditional
            || matches!(shared.word(), "&&" | "||" | ",");
        let repeats = |outer: &Node<'p>| outer.kind() == Kind::Loop && !outer.runs_once();
        let around = later.ancestors().take_while(|&outer| outer != shared);
        let ends = around.filter(|outer| repeats(outer) || outer.is(NodeFlag::Expression));
        let first = self.ancestors().take_while(|outer| outer.is(NodeFlag::Expression)).last();
        let ids = first.unwrap_or(self).id..ends.last().unwrap_or(later).end();
        let code = NodeId::iter_range(ids)
            .map(|id| self.program.node(id))
            .filter(|&node| !self.contains(node));
        let code: Vec<_> = code.collect();
        let is_entry = |node: &Node<'p>| {
            let switch = node.ancestors().find(|outer| outer.kind() == Kind::Switch);
            node.symbol().is_some() || switch.is_none_or(|switch| switch.contains(self))
        };
        let is_entered = code.iter().filter(|node| node.kind() == Kind::Label).any(is_entry);
        (is_ordered && !is_entered).then_some(code)
    }

    /// Whether a child has run whenever what follows it, inside or after this node, runs.
    fn always_runs(self, child: Node<'p>) -> bool {
        match self.kind() {
            Kind::Block | Kind::DeclStatement | Kind::Label => true,
            Kind::Paren | Kind::Cast | Kind::Unary | Kind::Assign => true,
            Kind::Call | Kind::Construct | Kind::Operator => true,
            Kind::Variable => !self.symbol().is_some_and(|s| s.is(SymbolFlag::StaticStorage)),
            Kind::Binary => child.index() == 0 || !matches!(self.word(), "&&" | "||"),
            Kind::Conditional => child.index() == 0,
            Kind::If | Kind::Switch => child.role() == Role::Operand,
            Kind::Loop => self.runs_once() && self.subtree().all(|node| node.kind() != Kind::Jump),
            _ => false,
        }
    }

    /// What this one node denotes and, for `->`, the object around that.
    fn cells(self) -> impl Iterator<Item = MemoryLocation<'p>> {
        let pointer = self.operand(0).map(Node::ty).filter(|ty| ty.shape() == TypeKind::Pointer);
        let whole = pointer.filter(|_| self.kind() == Kind::Member).map(MemoryLocation::behind);
        self.cell().into_iter().chain(whole)
    }

    fn cell(self) -> Option<MemoryLocation<'p>> {
        let is_named = matches!(self.kind(), Kind::Name | Kind::Member);
        let is_indirect = matches!(self.kind(), Kind::Subscript | Kind::Call | Kind::Operator)
            || (self.kind() == Kind::Unary && self.word() == "*");
        let name = self.symbol().filter(|_| is_named).filter(|symbol| {
            symbol.declaration_near(self).is_none_or(|own| own.ty().shape() != TypeKind::Reference)
        });
        let is_object = name.is_none_or(|symbol| symbol.kind() != SymbolKind::Function);
        (self.is(NodeFlag::LValue) && is_object && (is_named || is_indirect))
            .then(|| MemoryLocation { ty: self.ty().canonical(), name })
    }

    fn may_change(self, cell: MemoryLocation<'p>, exposed: bool) -> bool {
        let written = self.cell().filter(|own| own.ty == cell.ty && !self.only_reads());
        let is_written = written.is_some_and(|own| match (own.name, cell.name) {
            (Some(own), Some(other)) => own.entity() == other.entity(),
            (Some(_), None) => {
                self.enclosing_body().is_none_or(|body| own.is_address_escaped(body))
            }
            (None, _) => exposed,
        });
        let runs_unseen = || match self.kind() {
            Kind::Call => self.may_write_unseen(cell),
            // A destructor has no node at all, so the project's own classes are not looked into.
            Kind::Construct | Kind::Operator => {
                self.symbol().is_some_and(|function| !function.is(SymbolFlag::System))
            }
            _ => false,
        };
        is_written || (exposed && runs_unseen())
    }

    /// Whether a call runs code that is not in view and could reach a cell.
    fn may_write_unseen(self, cell: MemoryLocation<'p>) -> bool {
        let Some(function) = self.callees().first().map(|callee| callee.entity()) else {
            return true;
        };
        let reaches = |argument: Node<'p>| {
            is_writable_pointer(argument.converted_type())
                && argument.ignore_parentheses_and_casts().word() != "&"
                && argument.ignore_parentheses_and_casts().ty().element().canonical() == cell.ty
        };
        match function.any(SymbolFlag::System) {
            true => self.children_as(Role::Argument).any(reaches),
            false => function.bodies().next().is_none() || function.any(SymbolFlag::Virtual),
        }
    }
}

fn is_writable_pointer(ty: Type<'_>) -> bool {
    ty.shape() == TypeKind::Pointer && !ty.element().is_const()
}

impl<'p> MemoryLocation<'p> {
    fn behind(pointer: Type<'p>) -> MemoryLocation<'p> {
        MemoryLocation { ty: pointer.element().canonical(), name: None }
    }

    fn local(self) -> Option<Symbol<'p>> {
        self.name.filter(|name| name.is(SymbolFlag::Local) && !name.is(SymbolFlag::StaticStorage))
    }

    fn writers(self, body: Node<'p>) -> impl Iterator<Item = Node<'p>> {
        let mentions = self.local().into_iter().flat_map(move |name| name.mentions_in(body.root()));
        mentions.filter(|node| node.kind() == Kind::Name && !node.only_reads())
    }

    /// Whether code that does not name it could write it. A library keeps no address.
    fn is_address_escaped(self, body: Node<'p>) -> bool {
        let stays_inside = |name: Node<'p>| {
            name.parent().is_some_and(|parent| {
                let callee = parent.parent().and_then(Node::symbol);
                let is_lent = parent.word() == "&" && parent.role() == Role::Argument;
                parent.is_write() || (is_lent && callee.is_some_and(|f| f.is(SymbolFlag::System)))
            })
        };
        self.local().is_none() || !self.writers(body).all(stays_inside)
    }

    fn is_changed_by_lambda(self, body: Node<'p>) -> bool {
        self.writers(body).any(|writer| writer.enclosing_body() != Some(body))
    }
}
