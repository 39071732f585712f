//! What may be written through a parameter.

use crate::bridge::*;
use crate::{Entity, Node, NodeId, Type};
use rustc_hash::FxHashSet;

#[derive(Default)]
struct Search {
    /// The declarations that are being followed or were found harmless.
    visited: FxHashSet<NodeId>,
    /// Handing the pointer on without `const` counts as a write, whatever then happens to it.
    by_type: bool,
}

impl Search {
    fn drops_const(&self, holder: Type<'_>) -> bool {
        self.by_type
            && matches!(holder.shape(), TypeKind::Pointer | TypeKind::Reference)
            && !holder.element().is_const()
    }
}

impl<'p> Node<'p> {
    /// For a parameter: nothing is or may be written through it.
    pub fn is_read_only(self) -> bool {
        self.ty().is_number() || self.is_unwritten(Search::default())
    }

    /// For a parameter: it points to something without `const`, and could gain it on its own.
    pub fn could_point_to_const(self) -> bool {
        let search = Search { by_type: true, ..Search::default() };
        let is_single =
            self.ty().element().shape() != TypeKind::Pointer && !self.ty().holds_function();
        search.drops_const(self.ty())
            && is_single
            && self.ty().is_declarator()
            && self.is_unwritten(search)
    }

    fn is_unwritten(self, mut search: Search) -> bool {
        let function = self.owner().and_then(Node::entity);
        function.is_some_and(|function| !function.writes_through(self.index(), &mut search))
    }

    /// Whether this use may write what it points to or, if not `pointer`, the object itself.
    fn may_write(self, pointer: bool, search: &mut Search) -> bool {
        let Some(parent) = self.parent() else { return true };
        let shape = self.ty().shape();
        if !pointer && self.is(NodeFlag::Loaded) {
            return matches!(shape, TypeKind::Array | TypeKind::Pointer)
                && self.may_write(true, search);
        }
        let first = self.id == parent.id + 1;
        match parent.kind() {
            _ if parent.is_write() && first => !pointer || parent.may_write(true, search),
            Kind::Unevaluated | Kind::If | Kind::Block | Kind::Loop
                if pointer || shape != TypeKind::Array =>
            {
                false
            }
            Kind::Conditional if first => false,
            Kind::Cast if parent.ty().is_number() => parent.ty().bits() == 64 && pointer,
            Kind::Cast if search.drops_const(parent.ty()) => true,
            Kind::Paren | Kind::Cast | Kind::Conditional => parent.may_write(pointer, search),
            Kind::Binary => {
                parent.ty().shape() == TypeKind::Pointer && parent.may_write(true, search)
                    || parent.ty().is_dependent()
            }
            Kind::Unary if parent.word() == "!" => false,
            Kind::Unary => parent.may_write(parent.word() != "*", search),
            Kind::Member if parent.role() == Role::Callee => {
                !parent.symbol().is_some_and(|m| m.is(SymbolFlag::ConstMethod))
            }
            Kind::Subscript | Kind::Member => parent.may_write(false, search),
            Kind::Variable | Kind::Assign => {
                let alias = if parent.kind() == Kind::Assign {
                    parent.operand(0).and_then(Node::variable)
                } else {
                    parent.symbol()
                };
                let declared = alias
                    .filter(|alias| alias.is(SymbolFlag::Local))
                    .and_then(|alias| alias.declaration_near(self));
                declared.is_none_or(|declared| {
                    search.drops_const(declared.ty()) || declared.is_written_through(search)
                })
            }
            Kind::Call | Kind::Launch | Kind::Operator | Kind::Construct
                if self.role() == Role::Argument =>
            {
                let target =
                    if pointer { self.converted_type().element() } else { self.converted_type() };
                let own = parent
                    .symbol()
                    .filter(|f| !f.is(SymbolFlag::System) && parent.kind() != Kind::Operator);
                match own.filter(|_| !search.by_type) {
                    Some(function) if function.entity().bodies().next().is_some() => {
                        function.entity().writes_through(self.index(), search)
                    }
                    _ => !target.is_const(),
                }
            }
            _ => true,
        }
    }

    fn is_written_through(self, search: &mut Search) -> bool {
        let pointer = self.ty().shape() == TypeKind::Pointer;
        let uses = self.symbol().into_iter().flat_map(|symbol| symbol.mentions_in(self.root()));
        search.visited.insert(self.id)
            && uses
                .filter(|node| node.kind() == Kind::Name)
                .any(|name| name.may_write(pointer, search))
    }
}

impl Entity<'_> {
    fn writes_through(self, index: usize, search: &mut Search) -> bool {
        let mut bodies = self.bodies().peekable();
        bodies.peek().is_none()
            || bodies.any(|body| {
                body.parameters()
                    .get(index)
                    .is_none_or(|parameter| parameter.is_written_through(search))
            })
    }
}
