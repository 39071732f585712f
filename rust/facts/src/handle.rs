//! Handles to a program's records, and the ways to get them.

use crate::bridge::Kind;
use crate::index::Slot;
use crate::{EntityId, NodeId, Parse, Program, SymbolId, TokId, TypeId};

/// Declares a cheap handle that is equal to another of the same index.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $id:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'p> {
            pub program: &'p Program,
            pub id: $id,
        }

        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.id == other.id
            }
        }

        impl Eq for $name<'_> {}

        impl std::hash::Hash for $name<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.id.hash(state);
            }
        }
    };
}

handle!(Node, NodeId);
handle!(Tok, TokId);
handle!(Symbol, SymbolId);
handle!(Type, TypeId);
handle!(
    /// Symbols that are renamed or changed as one: redeclarations, what the linker joins, and
    /// overrides.
    Entity,
    EntityId
);

impl Tok<'_> {
    /// False for the token that stands for none.
    pub fn exists(self) -> bool {
        self.id.0 != 0
    }
}

impl Type<'_> {
    /// False for the type that stands for none.
    pub fn exists(self) -> bool {
        self.id.0 != 0
    }
}

impl Program {
    pub fn node(&self, id: NodeId) -> Node<'_> {
        Node { program: self, id }
    }

    pub fn try_node(&self, id: NodeId) -> Option<Node<'_>> {
        (id.index() < self.nodes.len()).then(|| self.node(id))
    }

    pub fn symbol(&self, id: SymbolId) -> Symbol<'_> {
        Symbol { program: self, id }
    }

    pub fn entity(&self, id: EntityId) -> Entity<'_> {
        Entity { program: self, id }
    }

    pub fn token(&self, id: TokId) -> Tok<'_> {
        Tok { program: self, id }
    }

    /// The tokens of the parses.
    pub fn tokens(&self) -> impl Iterator<Item = Tok<'_>> {
        let end = self.written.as_ref().map_or(self.tokens.len(), |written| written.tokens);
        (1..end as u32).map(|id| self.token(TokId(id)))
    }

    /// The nodes of the parses.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        let end = self.written.as_ref().map_or(self.nodes.len(), |written| written.nodes);
        (0..end as u32).map(|id| self.node(NodeId(id)))
    }

    pub fn nodes_of(&self, kind: Kind) -> impl Iterator<Item = Node<'_>> {
        self.lists.by_kind[kind.repr as usize].iter().map(|&id| self.node(id))
    }

    /// The root of each tree of `parse`.
    pub fn get_roots<'p>(&'p self, parse: &'p Parse) -> impl Iterator<Item = Node<'p>> {
        parse.node_ranges.iter().flat_map(move |range| {
            let next =
                move |root: &Node<'p>| (root.end() < range.end).then(|| self.node(root.end()));
            std::iter::successors(Some(self.node(range.start)), next)
        })
    }

    pub fn get_symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        (1..self.symbols.len() as u32).map(|id| self.symbol(SymbolId(id)))
    }

    /// Every symbol of one unqualified name.
    pub fn symbols_named(&self, name: &str) -> impl Iterator<Item = Symbol<'_>> {
        let table = self.index.get_table(Slot::ByName, || {
            let mut pairs: Vec<(u32, SymbolId)> =
                self.symbols.keys().map(|it| it.name).zip(SymbolId::iter_all()).collect();
            pairs.sort_unstable();
            pairs
        });
        let name = self.text_id(name);
        let start = table.partition_point(|&(other, _)| Some(other) < name);
        let pairs = table[start..].iter().take_while(move |&&(other, _)| Some(other) == name);
        pairs.map(|&(_, id)| self.symbol(id))
    }
}
