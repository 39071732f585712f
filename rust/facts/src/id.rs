//! Indices into a program's tables, with one type for each table.
//!
//! The records that the shim fills hold plain integers, which handles convert when they read them.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Add, Index, IndexMut, Range, Sub};

macro_rules! define_ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub(crate) u32);

        impl $name {
            pub const fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            pub const fn index(self) -> usize {
                self.0 as usize
            }

            /// Each id from the first of the table, to be zipped with its rows.
            pub fn iter_all() -> impl Iterator<Item = Self> + Clone {
                (0..).map(Self)
            }
        }

        impl From<$name> for u32 {
            fn from(id: $name) -> u32 {
                id.0
            }
        }

        impl<T> Index<$name> for Vec<T> {
            type Output = T;
            fn index(&self, id: $name) -> &T {
                &self[id.0 as usize]
            }
        }

impl<T> Index<$name> for [T] {
type Output = T;
fn index(&self, id: $name) -> &T {
&self[id.0 as usize]
}
}

        impl<T> IndexMut<$name> for Vec<T> {
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.0 as usize]
            }
        }
    )*};
}

define_ids! {
    FileId,
    /// An index in [`crate::Program::parses`].
    ParseId,
    /// Nodes are numbered in pre-order.
    NodeId,
    /// The tokens of a declaration are numbered in order.
    TokId,
    SymbolId,
    /// The index of the symbol that stands for the entity.
    EntityId,
    TypeId,
}

impl FileId {
    /// The file of built-in and command-line text.
    pub const NONE: FileId = FileId(0);
}

/// Arithmetic, for the tables whose order has a meaning.
macro_rules! define_offsets {
    ($($name:ident),*) => {$(
        impl $name {
            pub fn iter_range(
                range: Range<Self>,
            ) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
                (range.start.0..range.end.0).map(Self)
            }

            pub fn checked_sub(self, count: u32) -> Option<Self> {
                self.0.checked_sub(count).map(Self)
            }
        }

/// Templates carry these ids as text.
impl fmt::Display for $name {
fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
self.0.fmt(formatter)
}
}

        impl Add<u32> for $name {
            type Output = Self;
            fn add(self, count: u32) -> Self {
                Self(self.0 + count)
            }
        }

        impl Sub<u32> for $name {
            type Output = Self;
            fn sub(self, count: u32) -> Self {
                Self(self.0 - count)
            }
        }
    )*};
}

define_offsets!(NodeId, TokId);
