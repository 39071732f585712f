//! Pairs the nodes of a tree in the result with their counterparts in the original.

use super::comparison::Comparison;
use super::tokens::{Provenance, TokenId, TokenTracer};
use cudaxform_facts::{Kind, Node, NodeFlag, Tok};
use rustc_hash::FxHashMap;

/// A token that belongs to `node` and to none of its children. None for an implicit node.
pub fn get_own_token(node: Node<'_>) -> Option<Tok<'_>> {
    if node.kind() == Kind::Candidate || node.is(NodeFlag::Implicit) {
        return None;
    }
    if let Some(name) = node.name_token() {
        return Some(name);
    }
    let tokens = node.tokens()?;
    let mut own = tokens.first;
    for child in node.children().filter_map(Node::tokens) {
        if (child.first.id..=child.last.id).contains(&own.id) {
            own = child.last.next();
        }
    }
    (own.exists() && own.id <= tokens.last.id).then_some(own)
}

pub fn identify_node(tracer: &mut TokenTracer<'_>, node: Node<'_>) -> Option<TokenId> {
    tracer.trace(get_own_token(node)?.span()).id
}

/// Nodes of the original by their own token. A macro that uses an argument twice gives several.
#[derive(Default)]
pub struct NodeTable<'p> {
    /// The index in `entries` of the last node with each token.
    heads: FxHashMap<TokenId, usize>,
    /// Each node, with the index of the previous one that has its token.
    entries: Vec<(Node<'p>, Option<usize>)>,
}

impl<'p> NodeTable<'p> {
    pub fn new(tracer: &mut TokenTracer<'p>, nodes: impl Iterator<Item = Node<'p>>) -> Self {
        let mut table = NodeTable::default();
        for node in nodes {
            if let Some(id) = identify_node(tracer, node) {
                let previous = table.heads.insert(id, table.entries.len());
                table.entries.push((node, previous));
            }
        }
        table
    }

    pub fn find_nodes(&self, id: Option<TokenId>) -> impl Iterator<Item = Node<'p>> + Clone {
        let head = id.and_then(|id| self.heads.get(&id).copied());
        std::iter::successors(head, |&index| self.entries[index].1)
            .map(|index| self.entries[index].0)
    }
}

/// A tree of the result, and the trees of the original that have the same root.
pub struct TreePair<'p> {
    pub root: Node<'p>,
    pub old_nodes: NodeTable<'p>,
    /// By node of the result, counted from `root`, the provenance of its own token.
    provenances: Vec<Option<Provenance>>,
}

impl<'p> TreePair<'p> {
    pub fn new(comparison: &mut Comparison<'p>, root: Node<'p>, old_roots: &[Node<'p>]) -> Self {
        let old_nodes = old_roots.iter().flat_map(|root| root.subtree());
        let old_nodes = NodeTable::new(&mut comparison.old_tokens, old_nodes);
        let trace = |node| Some(comparison.new_tokens.trace(get_own_token(node)?.span()));
        TreePair { root, old_nodes, provenances: root.subtree().map(trace).collect() }
    }

    pub fn get_index(&self, node: Node<'p>) -> usize {
        node.id.index() - self.root.id.index()
    }

    /// None for an implicit node.
    pub fn get_provenance(&self, node: Node<'p>) -> Option<Provenance> {
        self.provenances[self.get_index(node)]
    }

    pub fn get_id(&self, node: Node<'p>) -> Option<TokenId> {
        self.get_provenance(node)?.id
    }

    pub fn is_inserted(&self, node: Node<'p>) -> bool {
        self.get_provenance(node).is_some_and(|provenance| provenance.id.is_none())
    }

    pub fn find_counterparts(&self, node: Node<'p>) -> impl Iterator<Item = Node<'p>> + Clone {
        self.old_nodes.find_nodes(self.get_id(node))
    }
}
