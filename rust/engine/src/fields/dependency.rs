//! The log of what the fields that were read depend on.

use cudaxform_facts::NodeId;
use indexmap::IndexSet;
use std::sync::{Mutex, PoisonError};

/// A `NodeId` is that of a declaration or an expression.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dependency {
    /// Every use of what the node declares. `is_absence`: the value says that there is none.
    Uses { declaration: NodeId, is_absence: bool },
    /// The definitions that an expression or a type is made of.
    Definitions(NodeId),
    /// The same for a function.
    Body(NodeId),
    /// The attributes of a declaration.
    Attributes(NodeId),
    /// Each call that sets or reads the runtime's last error.
    LastError,
}

/// The dependencies of the fields that were read since the last call of `take`.
#[derive(Default)]
pub struct DependencyLog(Mutex<IndexSet<Dependency>>);

impl DependencyLog {
    pub fn take(&self) -> IndexSet<Dependency> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(super) fn extend(&self, dependencies: impl IntoIterator<Item = Dependency>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(dependencies);
    }
}
