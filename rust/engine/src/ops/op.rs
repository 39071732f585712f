//! The description of an op and of its keys.

use super::context::{OpContext, OpResult};
use crate::rules::{On, Property};

pub struct Op {
    pub name: &'static str,
    pub about: &'static str,
    pub on: &'static [On],
    pub keys: &'static [Key],
    pub properties: &'static [Property],
    /// A name that the templates of the rule's later edits can use.
    pub binds: Option<&'static str>,
    pub(super) run: for<'p> fn(&mut OpContext<'_, 'p>) -> OpResult,
}

pub struct Key {
    pub name: &'static str,
    pub form: Form,
    pub required: bool,
    pub about: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Code,
    /// Rendered at each use of a function, where it also sees `launch` and `call`.
    CodeAtUse,
    Declaration,
    Message,
    Index,
    /// An array of distinct identifiers.
    Names,
    Flag,
    Part,
}
