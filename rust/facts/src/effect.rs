//! How an expression is used: as the target of a write, or for its value.

use crate::Node;
use crate::bridge::*;

impl<'p> Node<'p> {
    /// An assignment, increment or decrement of its first child.
    pub fn is_write(self) -> bool {
        let word = self.word();
        let assigns = word.ends_with('=') && !matches!(word, "==" | "!=" | "<=" | ">=");
        matches!(self.kind(), Kind::Assign | Kind::Unary | Kind::Operator)
            && (assigns || matches!(word, "++" | "--"))
    }

    /// This expression, or the constructor that the compiler put around it.
    pub fn converted(self) -> Node<'p> {
        self.ancestors().take_while(|outer| outer.is(NodeFlag::Implicit)).last().unwrap_or(self)
    }

    /// Whether something uses the value of this expression.
    pub fn result_used(self) -> bool {
        match self.parent() {
            Some(parent) if parent.kind() == Kind::Paren => parent.result_used(),
            Some(parent) if parent.word() == "," => self.index() == 1 && parent.result_used(),
            _ if self.role() == Role::Body => {
                let yields =
                    self.ancestors().nth(1).is_some_and(|outer| outer.kind() == Kind::Effect);
                yields && self.next_sibling().is_none()
            }
            _ => true,
        }
    }
}
