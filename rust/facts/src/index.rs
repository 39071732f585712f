//! The tables that a program derives from its records.

use crate::NodeId;
use crate::bridge::Kind;
use crate::bridge::RawNode;
use std::any::Any;
use std::sync::OnceLock;

pub(crate) const KINDS: usize = Kind::File.repr as usize + 1;

/// Nodes in order. These lists grow with the program, so one more parse costs only its own nodes.
pub(crate) struct Lists {
    pub by_kind: [Vec<NodeId>; KINDS],
    pub by_symbol: Vec<Vec<NodeId>>,
    pub listed: usize,
}

impl Default for Lists {
    fn default() -> Lists {
        Lists { by_kind: [const { Vec::new() }; KINDS], by_symbol: Vec::new(), listed: 0 }
    }
}

impl Lists {
    /// Follows `nodes`, of which only the last may have come or gone.
    pub fn update(&mut self, nodes: &[RawNode]) {
        let Lists { by_kind, by_symbol, listed } = self;
        if nodes.len() < *listed {
            for list in by_kind.iter_mut().chain(&mut *by_symbol) {
                list.truncate(list.partition_point(|&id| id.index() < nodes.len()));
            }
        }
        for (id, node) in (*listed as u32..).map(NodeId).zip(nodes.iter().skip(*listed)) {
            by_kind[node.kind.repr as usize].push(id);
            if node.symbol != 0 {
                if by_symbol.len() <= node.symbol as usize {
                    by_symbol.resize(node.symbol as usize + 1, Vec::new());
                }
                by_symbol[node.symbol as usize].push(id);
            }
        }
        *listed = nodes.len();
    }
}

/// One for each table of [`Index`]. The module that builds a table also defines its type.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Analyses,
    ByName,
    BySite,
    Changing,
    Entities,
    Expansions,
    Extents,
    FieldAliases,
    Flow,
    IdleHolders,
    Instantiations,
    IntegerHolders,
    IntegerToFunctionCasts,
    Launches,
    LibraryUses,
    Macros,
    Namesakes,
    Neighbours,
    Owners,
    ParsesByFile,
    Reached,
    Scopes,
    Settings,
    SkippedWords,
    Summaries,
}

/// Each table is built when first requested, so a run pays only for what its rules read.
#[derive(Default)]
pub(crate) struct Index([OnceLock<Box<dyn Any + Send + Sync>>; SLOT_COUNT]);

const SLOT_COUNT: usize = Slot::Summaries as usize + 1;

impl Index {
    pub fn get_table<T: Any + Send + Sync>(&self, slot: Slot, build: impl FnOnce() -> T) -> &T {
        let table = self.0[slot as usize].get_or_init(|| Box::new(build()));
        table.downcast_ref().expect("each slot has one type")
    }
}

pub(crate) fn group<T: Clone>(keys: usize, pairs: impl Iterator<Item = (usize, T)>) -> Vec<Vec<T>> {
    let mut table = vec![Vec::new(); keys];
    pairs.for_each(|(key, value)| table[key].push(value));
    table
}
