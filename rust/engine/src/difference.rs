//! The differences between the original and the result that a change intends.

use std::ops::RangeInclusive;

use cudaxform_facts::{Node, NodeId, Position};

/// Verification refuses every difference that no change declares. Wrapping needs no declaration:
/// it is what the source map's insertions may do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// The uses of `name` within `range` may bind to something else, and a conditional directive
    /// there that tests `name` may select another branch. No `range` means everywhere.
    Rebind { name: String, range: Option<RangeInclusive<Position>> },
    /// Expressions may get other types and values, in the units that read the edited text.
    Retype,
    /// An exception to `Retype`: what replaces the expression `node` must have its type.
    SameType { node: NodeId },
    /// Another exception: the operands that the change copies must keep their implicit conversions.
    SameConversions,
    /// Where the change writes one of these names and there is a global one, it must mean that.
    GlobalNames(Vec<String>),
}

impl Difference {
    pub fn rebind_everywhere(name: &str) -> Difference {
        Difference::Rebind { name: name.to_owned(), range: None }
    }

    pub fn rebind_within(name: &str, node: Node<'_>) -> Difference {
        let position = node.position();
        let (first, last) = (node.tokens())
            .map_or((position, position), |all| (all.first.position(), all.last.position()));
        let range = first.min(position)..=last.max(position);
        Difference::Rebind { name: name.to_owned(), range: Some(range) }
    }
}
