//! The position of a parameter that is added or removed.

use crate::ops::Declarator;

/// One parameter of a function that has `count` now.
#[derive(Clone, Copy)]
pub struct Parameter<'d> {
    pub index: usize,
    pub count: usize,
    /// None if it is removed.
    pub added: Option<&'d Declarator>,
}

impl Parameter<'_> {
    pub(super) fn is_appended(&self) -> bool {
        self.added.is_some() && self.index == self.count
    }

    /// The same change to a function that has `count` parameters.
    pub(super) fn among(self, count: usize) -> Self {
        Parameter { index: if self.is_appended() { count } else { self.index }, count, ..self }
    }
}
