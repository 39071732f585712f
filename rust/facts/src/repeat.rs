//! The objects that lvalues are parts of, and loops that launch a grid in parts.

use crate::bridge::*;
use crate::{Node, Symbol};

impl<'p> Node<'p> {
    /// The name of the variable that this lvalue is, or is a part of, with no pointer between.
    pub fn object(self) -> Option<Node<'p>> {
        let whole = self.operand(0);
        match self.kind() {
            Kind::Name => Some(self),
            Kind::Paren => whole?.object(),
            Kind::Member | Kind::Subscript => {
                whole.filter(|whole| whole.ty().shape() != TypeKind::Pointer)?.object()
            }
            _ => None,
        }
    }

    /// The largest lvalue that this name's variable holds, as in `name.field[index]`.
    pub fn accessed_part(self) -> Node<'p> {
        self.ancestors().take_while(|outer| outer.object() == Some(self)).last().unwrap_or(self)
    }

    /// Whether this use of a variable writes to it, or hands out its address to be written.
    pub fn may_change_object(self) -> bool {
        let part = self.accessed_part();
        match part.ty().shape() {
            TypeKind::Array => !part.converted_type().element().is_const(),
            _ => !part.only_reads(),
        }
    }

    /// `for (Parts part(whole); part.next();)` around a launch of `part`: one launch, in effect.
    pub fn launches_parts(self) -> bool {
        let cursor = || {
            let mut head = self.children_as(Role::Operand);
            let variable = head.next()?.children().find(|it| it.kind() == Kind::Variable)?;
            let is_cursor = head.next()?.kind() == Kind::Call && head.next().is_none();
            variable.symbol().filter(|_| is_cursor && variable.ty().shape() == TypeKind::Record)
        };
        let gives_grid = |cursor: Symbol<'p>| {
            let launches = self.subtree().filter_map(Node::launch);
            let mut grids = launches.filter_map(|it| it.slot(0).or(it.node.arguments().next()));
            grids.any(|grid| cursor.mentions_in(grid).next().is_some())
        };
        self.kind() == Kind::Loop && cursor().is_some_and(gives_grid)
    }
}
