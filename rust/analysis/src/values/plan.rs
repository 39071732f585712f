//! A request to change types, and the changes that it needs.

use super::arithmetic::is_integer;
use super::storage::Storage;
use crate::Unknown;
use cudaxform_facts::{Node, Tok, Type, TypeKind};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Seed<'p> {
    Storage(Storage<'p>),
    /// An operation that must be computed in the new type.
    Expression(Node<'p>),
}

impl<'p> Seed<'p> {
    pub fn get_type(self) -> Option<Type<'p>> {
        match self {
            Seed::Storage(storage) => storage.get_value_type(),
            Seed::Expression(node) => Some(node.ty()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Follow {
    /// Only what cannot have another type than a seed.
    Required,
    /// Also what passes a value to a seed, or takes its value.
    Values,
    /// Also the bounds of an index, but neither factors nor what is provably small. Each keeps its
    /// signedness.
    Indices,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TypeClass {
    Integer { bits: u32, is_signed: bool },
    Floating,
    Other,
}

pub struct NewType {
    pub spelling: String,
    pub canonical: String,
    pub class: TypeClass,
    /// For an integer, the type of the same width and the other signedness.
    pub counterpart: String,
}

impl NewType {
    pub fn is_signed(&self) -> bool {
        !matches!(self.class, TypeClass::Integer { is_signed: false, .. })
    }

    /// Whether `ty` is this type, or a reference to it.
    pub fn is_same_as(&self, ty: Type<'_>) -> bool {
        ty.without_reference().canonical() == self.canonical
    }

    pub fn get_spelling(&self, is_signed: bool) -> &str {
        if is_signed == self.is_signed() { &self.spelling } else { &self.counterpart }
    }
}

pub struct Request<'a, 'p> {
    pub seeds: Vec<Seed<'p>>,
    pub new_type: &'a NewType,
    /// The seeds are integers, and the new type is at least as wide.
    pub is_widening: bool,
    pub follow: Follow,
    /// Whether the caller would edit the declarations of a storage that is not a seed.
    pub is_editable: &'a dyn Fn(Storage<'p>) -> bool,
}

impl<'p> Request<'_, 'p> {
    /// Whether `ty` is an integer type that is narrower than the new one.
    pub(super) fn is_narrow(&self, ty: Type<'_>) -> bool {
        let TypeClass::Integer { bits, .. } = self.new_type.class else { return false };
        self.is_widening && is_integer(ty) && ty.bits() < bits
    }

    pub(super) fn has_new_type(&self, storage: Storage<'p>) -> bool {
        storage.get_type().is_some_and(|ty| self.new_type.is_same_as(ty))
    }

    /// Whether `storage` has the type `old`, or another one that is too narrow.
    pub(super) fn has_old_type(&self, old: Type<'p>, storage: Storage<'p>) -> bool {
        storage.get_value_type().is_some_and(|ty| {
            let is_same = match (ty.shape(), old.shape()) {
                (TypeKind::Pointer, TypeKind::Pointer) => ty.element().is_same_as(old.element()),
                _ => ty.is_same_as(old),
            };
            match self.is_widening {
                true => self.is_narrow(ty) && (is_same || ty.bits() >= 32),
                false => is_same && !ty.is_dependent(),
            }
        })
    }
}

pub enum ExpressionEdit<'p> {
    Cast {
        operand: Node<'p>,
        ty: String,
    },
    /// Gives an explicit cast another type.
    Recast {
        cast: Node<'p>,
        ty: String,
    },
    /// Gives a token of a format string other conversions.
    Format {
        token: Tok<'p>,
        text: String,
    },
}

/// Changes that are right only together.
#[derive(Default)]
pub struct Component<'p> {
    /// Each with its new type.
    pub storages: indexmap::IndexMap<Storage<'p>, String>,
    pub edits: Vec<ExpressionEdit<'p>>,
    pub obstacles: Vec<Unknown>,
    /// The obstacles that an explicit cast removes.
    pub truncations: Vec<Unknown>,
    /// The uses of an `unsigned` that may have wrapped below zero, and that depend on its width.
    pub wraps: Vec<Unknown>,
}

pub struct Plan<'p> {
    pub components: Vec<Component<'p>>,
    pub component_of: FxHashMap<Seed<'p>, usize>,
}
