//! Finds a program's nodes by kind, symbol and source range, without a search.

use crate::bridge::*;
use crate::index::Slot;
use crate::index::{Index, KINDS};
use crate::memo_table::MemoTable;
use crate::{Node, Program, Site};
use rustc_hash::FxBuildHasher;
use std::any::{self, Any};
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

impl Program {
    /// Brings the lists in line with the nodes, of which only the last may have come or gone.
    pub(crate) fn relist(&mut self) {
        self.lists.update(&self.nodes);
        self.lists.by_symbol.resize(self.symbols.len(), Vec::new());
        self.index = Index::default();
    }

    /// Builds the slowest of the tables that any edit needs, so that a spare core can.
    pub fn prepare_for_edits(&self) {
        self.nodes_of(Kind::Name).take(1).for_each(|name| drop(name.find_nodes_at_same_location()));
        for (_, source) in self.project_sources() {
            source.lexed();
        }
        self.explicit_instantiations("");
    }

    /// Caches one value of type `T` for each `key`, until the program changes. Each query needs a
    /// result type of its own. `compute` may call this method again.
    pub fn memoize<T: Any + Send + Sync>(
        &self,
        key: impl Into<u32>,
        compute: impl FnOnce() -> T,
    ) -> Arc<T> {
        let results: &MemoTable<Arc<dyn Any + Send + Sync>, _> =
            self.index.get_table(Slot::Analyses, MemoTable::default);
        let value = results.get((any::TypeId::of::<T>(), key.into()), || Arc::new(compute()));
        value.downcast().expect("the key includes the type")
    }

    /// Caches one value of type `T` for the whole program.
    pub fn memoize_global<T: Any + Send + Sync>(&self, compute: impl FnOnce() -> T) -> Arc<T> {
        self.memoize(0_u32, compute)
    }

    /// The nodes of one kind that come from the same text, in order.
    pub(crate) fn at_site(&self, kind: Kind, site: Site) -> impl Iterator<Item = Node<'_>> {
        let ids = &self.lists.by_kind[kind.repr as usize];
        let tables = self.index.get_table(Slot::BySite, || vec![OnceLock::<Chains>::new(); KINDS]);
        let chains = tables[kind.repr as usize]
            .get_or_init(|| Chains::of(ids.iter().map(|&id| self.node(id).site())));
        chains.near(site).map(|index| self.node(ids[index])).filter(move |node| node.site() == site)
    }
}

/// The indices of a list of sites, linked by hash. A map with a list for each of some hundred
/// thousand sites is slow to build.
#[derive(Clone)]
struct Chains {
    first: Vec<u32>,
    next: Vec<u32>,
}

const END: u32 = u32::MAX;

impl Chains {
    fn of(sites: impl DoubleEndedIterator<Item = Site> + ExactSizeIterator) -> Chains {
        let count = sites.len();
        let mut chains =
            Chains { first: vec![END; count.next_power_of_two()], next: vec![END; count] };
        for (index, site) in sites.enumerate().rev() {
            let bucket = chains.bucket(site);
            chains.next[index] = std::mem::replace(&mut chains.first[bucket], index as u32);
        }
        chains
    }

    fn bucket(&self, site: Site) -> usize {
        FxBuildHasher.hash_one(site) as usize & (self.first.len() - 1)
    }

    /// Rising indices, among which are all that have this site.
    fn near(&self, site: Site) -> impl Iterator<Item = usize> {
        let link = |index: u32| (index != END).then_some(index as usize);
        let first = link(self.first[self.bucket(site)]);
        std::iter::successors(first, move |&index| link(self.next[index]))
    }
}
