//! What following an address has found so far.

use crate::{EntityId, Launch, Node, Site};

pub(super) const UNTRACEABLE: &str = "has its address stored where it cannot be followed";

/// Something that holds or passes on addresses.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum AddressStorage {
    Entity(EntityId),
    Parameter(EntityId, usize),
    Result(EntityId),
    /// A cast, or a call whose arguments several addresses meet in.
    Expression(Site),
    /// What one call calls, in any instance. A launcher is not one with the kernels it is given.
    Callee(Site),
}

/// How the arguments of a launcher's call become those of the kernel.
#[derive(Clone, Copy, Default)]
pub struct Forwarding {
    /// Argument `index + offset` is for parameter `index`.
    pub offset: isize,
    /// How many parameters, from the first, get their arguments from the launcher itself.
    pub supplied: usize,
    /// Nothing converts the arguments, so each must have its parameter's exact type.
    pub exact: bool,
}

/// Something that must change when a function's parameters do.
#[derive(Clone, Copy)]
pub enum Use<'p> {
    /// A call or launch. `forwarded`: the arguments reach the function through a template's pack.
    Call { node: Node<'p>, forwarded: Option<Forwarding> },
    /// A launch that takes pointers to its arguments. The array may be given to a launcher.
    Array { launch: Launch<'p>, array: Node<'p> },
    /// The address goes where it cannot be followed.
    Escape { node: Node<'p>, why: &'static str },
}

#[derive(Default)]
pub(crate) struct AddressFlowTracer<'p> {
    pub holders: Vec<AddressStorage>,
    pub uses: Vec<Use<'p>>,
    /// The address is kept in one of the holders, not only passed through them.
    pub stored: bool,
    /// How many launchers deep this is.
    pub depth: u32,
    /// The variables that get the address and need not change, as far as the facts show.
    pub bystanders: Vec<EntityId>,
    /// Another address may take its place on the way, as in `fast ? kernel : other`.
    pub mixed: bool,
    /// Every holder on the way is listed, whatever it does with the address.
    pub probing: bool,
}
