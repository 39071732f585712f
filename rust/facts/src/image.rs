//! A program in the form in which it is stored, so that a later run need not merge it again.

use crate::bridge::*;
use crate::index::Lists;
use crate::{Program, Source};
use camino::Utf8Path;
use std::sync::Arc;

// SAFETY: both are `repr(C)` with no padding, and hold only integers; `cxx` wraps one for an enum.
unsafe impl bytemuck::Zeroable for RawNode {}
unsafe impl bytemuck::Pod for RawNode {}
unsafe impl bytemuck::Zeroable for Token {}
unsafe impl bytemuck::Pod for Token {}
const _: () = assert!(size_of::<RawNode>() == 40 && size_of::<Token>() == 16);

/// Stored nodes with their lists, which can be built while the other tables are read.
pub struct ListedNodes(Vec<RawNode>, Lists);

impl ListedNodes {
    pub fn new(nodes: Vec<RawNode>) -> ListedNodes {
        let mut lists = Lists::default();
        lists.update(&nodes);
        ListedNodes(nodes, lists)
    }
}

impl Program {
    /// The two largest tables. Serializing a program leaves them out, as they are best kept raw.
    pub fn bulk(&self) -> (&[RawNode], &[Token]) {
        (&self.nodes, &self.tokens)
    }

    /// Makes a deserialized program whole. `read` gives the bytes of each of the project's files.
    pub fn restored(
        mut self,
        (ListedNodes(nodes, lists), tokens): (ListedNodes, Vec<Token>),
        read: impl Fn(&Utf8Path) -> Option<Arc<[u8]>>,
    ) -> Option<Program> {
        (self.nodes, self.lists, self.tokens) = (nodes, lists, tokens);
        for source in self.sources.values_mut().filter(|source| !source.system) {
            *source = Source::new(source.path.clone(), read(&source.path)?, false);
        }
        self.relist();
        Some(self)
    }
}
