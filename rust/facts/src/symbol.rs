//! Declared things.

use crate::Symbol;
use crate::bridge::*;
use crate::{Node, NodeId, Position};

impl<'p> Symbol<'p> {
    fn entry(self) -> (&'p RawSymbol, &'p u16) {
        self.program.symbols.get_index(self.id.index()).expect("a handle is in its program")
    }

    pub fn kind(self) -> SymbolKind {
        self.entry().0.kind
    }

    pub fn is(self, flag: SymbolFlag) -> bool {
        self.entry().1 & flag.repr != 0
    }

    pub fn name(self) -> &'p str {
        self.program.text(self.entry().0.name)
    }

    /// For a header, its path.
    pub fn qualified_name(self) -> &'p str {
        self.program.text(self.entry().0.qualified_name)
    }

    /// The namespaces and classes around it, with a trailing `::`.
    pub fn scope(self) -> &'p str {
        self.qualified_name().strip_suffix(self.name()).unwrap_or("")
    }

    pub fn signature(self) -> &'p str {
        self.program.text(self.entry().0.signature)
    }

    /// For a function, the name of each parameter, which may be empty, and then any `...`.
    pub fn get_parameter_names(self) -> Vec<&'p str> {
        let Some(primary) = self.entity().primary() else {
            let names = self.program.text(self.entry().0.parameter_names);
            return names.split_terminator(',').collect();
        };
        let last = primary.parameter_list().and_then(|list| list.items.last().copied());
        let ellipsis = last.map(|item| item.first.text()).filter(|text| *text == "...");
        primary.parameters().into_iter().map(Node::word).chain(ellipsis).collect()
    }

    /// The name in its first declaration.
    pub fn get_span(self) -> Span {
        self.entry().0.span
    }

    /// Where it is first declared.
    pub fn position(self) -> Position {
        self.program.position(self.entry().0.span)
    }

    /// Its declarations and uses; a call mentions its function as well as the callee does.
    pub fn mentions(self) -> impl Iterator<Item = Node<'p>> {
        self.program.mentions(self.id).iter().map(|&id| self.program.node(id))
    }

    /// Its mentions inside one node, such as one instance of a template.
    pub fn mentions_in(self, scope: Node<'p>) -> impl DoubleEndedIterator<Item = Node<'p>> {
        self.mentions_among(scope.id..scope.end())
    }

    /// Its mentions in `start`, and after that in the same tree.
    pub fn mentions_from(self, start: Node<'p>) -> impl Iterator<Item = Node<'p>> {
        self.mentions_among(start.id..start.root().end())
    }

    pub(crate) fn mentions_among(
        self,
        ids: std::ops::Range<NodeId>,
    ) -> impl DoubleEndedIterator<Item = Node<'p>> {
        let all = self.program.mentions(self.id);
        let bound = |limit: NodeId| all.partition_point(|&id| id < limit);
        all[bound(ids.start)..bound(ids.end)].iter().map(|&id| self.program.node(id))
    }

    /// The expressions that name it.
    pub fn references(self) -> impl Iterator<Item = Node<'p>> {
        self.mentions().filter_map(|node| match node.kind() {
            Kind::Name | Kind::Member => Some(node),
            Kind::Candidate => node.parent().filter(|name| name.is(NodeFlag::Expression)),
            _ => None,
        })
    }

    /// Its declaration as seen from `user`: in the same instance, if it is local to one.
    pub fn declaration_near(self, user: Node<'p>) -> Option<Node<'p>> {
        let declares = |node: &Node<'p>| node.is_declaration();
        let near = self.mentions_in(user.root()).find(declares);
        let defines = |node: &Node<'p>| node.is(NodeFlag::Definition);
        near.or_else(|| self.mentions().find(defines)).or_else(|| self.mentions().find(declares))
    }
}
