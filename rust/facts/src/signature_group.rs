//! All that shares one signature, and what must change with it.

use crate::bridge::*;
use crate::flow::Flow;
use crate::index::Slot;
use crate::route::AddressFlowTracer;
use crate::{Entity, Node, NodeId, Use};
use rustc_hash::FxHashSet;

/// All that shares one signature, so that none of it can change alone.
pub struct SignatureGroup<'p> {
    /// The same for every function of the signature group.
    pub id: u32,
    pub functions: Vec<Entity<'p>>,
    /// The variables, fields, parameters and aliases that hold them, or merely see them.
    pub pointers: Vec<Entity<'p>>,
    /// The functions that return one of the addresses.
    pub accessors: Vec<Entity<'p>>,
    /// The parameter lists in the types of those, of casts and of results.
    pub types: Vec<Node<'p>>,
    /// The expressions whose value is one of the addresses, with the holder that each names.
    sources: Vec<Node<'p>>,
    /// The calls of objects whose `()` is one of the functions.
    object_calls: Vec<Node<'p>>,
}

impl<'p> Entity<'p> {
    fn flow(self) -> &'p Flow {
        self.program.index.get_table(Slot::Flow, || Flow::of(self.program))
    }

    /// None for a library function that is only ever called.
    pub fn get_signature_group_id(self) -> Option<u32> {
        self.flow().circle_of.get(&self.id).copied()
    }

    pub fn get_signature_group(self) -> Option<SignatureGroup<'p>> {
        let (program, id) = (self.program, self.get_signature_group_id()?);
        let members = &self.flow().circles[&id];
        let entities = members.entities.iter().chain(&members.bystanders);
        let entities = entities.map(|&id| program.entity(id));
        let (functions, pointers) =
            entities.partition(|entity| entity.symbol().kind() == SymbolKind::Function);
        let nodes = |ids: &[NodeId]| ids.iter().map(|&id| program.node(id)).collect();
        Some(SignatureGroup {
            id,
            functions,
            pointers,
            accessors: members.results.iter().map(|&id| program.entity(id)).collect(),
            types: nodes(&members.types),
            sources: nodes(&members.sources),
            object_calls: nodes(&members.object_calls),
        })
    }
}

impl<'p> SignatureGroup<'p> {
    /// Each call, launch and escape, once.
    pub fn uses(&self) -> Vec<Use<'p>> {
        let mut seen = FxHashSet::default();
        let strangers = self.sources.iter().filter(|source| {
            source.kind() == Kind::Cast
                && source.ignore_parentheses_and_casts().kind() != Kind::Literal
        });
        let why = "may be a function that does not change, and shares a pointer with one that does";
        let strangers = strangers.map(|&node| Use::Escape { node, why });
        let uses = self
            .sources
            .iter()
            .flat_map(|&source| AddressFlowTracer::from(source).uses)
            .chain(strangers)
            .chain(self.object_calls.iter().map(|&node| Use::Call { node, forwarded: None }));
        let node = |each: &Use<'p>| match *each {
            Use::Call { node, .. } | Use::Escape { node, .. } => node,
            Use::Array { array, .. } => array,
        };
        uses.filter(|each| seen.insert(node(each))).collect()
    }

    /// The places that put a function into a pointer, or share a call with another function.
    pub fn references_to(&self, function: Entity<'p>) -> impl Iterator<Item = Node<'p>> {
        let names =
            move |source: &Node<'p>| source.candidates().any(|symbol| symbol.entity() == function);
        let mut found: Vec<_> = self.sources.iter().copied().filter(names).collect();
        found.sort_by_key(|node| (node.role() == Role::Callee, !node.is(NodeFlag::Instance)));
        found.into_iter()
    }
}
