//! Rearranges a function's parameters, and the arguments of its calls.

use super::arguments::{place_in, spell_default};
use crate::change::{Intent, Item, RefusalReason};
use crate::difference::Difference;
use crate::ops::{OpContext, OpResult};
use crate::text::{Piece, Text};
use cudaxform_facts::{Entity, Forwarding, Kind, List, Node, Tokens};

/// What one of the old positions holds after the change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    /// The parameter that had this index.
    Parameter(usize),
    /// A new parameter, whose text the op gives.
    New,
    Removed,
}

pub struct Layout {
    /// One for each parameter before any pack.
    pub slots: Vec<Slot>,
    /// The first position from which on all parameters keep their default arguments.
    first_default: usize,
}

/// The arguments of one call, by the index of their parameter.
pub struct Arguments<'p> {
    pub call: Node<'p>,
    pub list: List<'p>,
    pub forwarding: Option<Forwarding>,
    parameter_count: usize,
}

pub fn copy_tokens(tokens: Tokens<'_>) -> Text<'_> {
    Text(vec![Piece::Copy(tokens)])
}

/// `item`, which declares `parameter`, without its default argument.
pub fn strip_default<'p>(item: Tokens<'p>, parameter: Node<'p>) -> Tokens<'p> {
    let default = parameter.initializer().and_then(Node::tokens).filter(|it| item.contains(*it));
    let equals =
        default.and_then(|it| item.first.through(it.first).iter().rfind(|it| it.text() == "="));
    equals.map_or(item, |equals| item.first.through(equals.previous()))
}

impl Layout {
    pub fn new(function: Entity<'_>, slots: Vec<Slot>) -> Layout {
        let last_required = slots.iter().rposition(|slot| match *slot {
            Slot::Parameter(index) => function.default_argument(index).is_none(),
            Slot::New => true,
            Slot::Removed => false,
        });
        Layout { first_default: last_required.map_or(0, |position| position + 1), slots }
    }

    /// The positions whose parameter changes.
    pub fn get_changes(&self) -> impl Iterator<Item = (usize, Slot)> {
        let slots = self.slots.iter().copied().enumerate();
        slots.filter(|&(position, slot)| slot != Slot::Parameter(position))
    }
}

impl<'p> Arguments<'p> {
    pub fn new(
        call: Node<'p>,
        forwarding: Option<Forwarding>,
        parameter_count: usize,
    ) -> Result<Self, RefusalReason> {
        let reason = match call.kind() {
            Kind::Broken => "this call does not parse, so its arguments are unknown",
            _ => "this call has no list of arguments",
        };
        let list = call.list().filter(|_| call.kind() != Kind::Broken);
        let list = list.ok_or_else(|| RefusalReason::by_hand(call.position(), reason))?;
        Ok(Arguments { call, list, forwarding, parameter_count })
    }

    fn get_argument_index(&self, parameter: usize) -> usize {
        parameter.saturating_add_signed(self.forwarding.unwrap_or_default().offset)
    }

    /// The index in the written list, which is past its end for an omitted argument.
    pub fn get_item_index(&self, parameter: usize) -> Result<usize, RefusalReason> {
        if parameter < self.forwarding.unwrap_or_default().supplied {
            let reason =
                format!("the launcher itself supplies the argument of parameter {parameter}");
            return Err(RefusalReason::by_hand(self.call.position(), reason));
        }
        let [index, count] =
            [parameter, self.parameter_count].map(|it| self.get_argument_index(it));
        place_in(self.call, &self.list, index, count, false)
    }

    pub fn get_node(&self, parameter: usize) -> Option<Node<'p>> {
        let is_supplied = parameter < self.forwarding.unwrap_or_default().supplied;
        self.call.arguments().nth(self.get_argument_index(parameter)).filter(|_| !is_supplied)
    }

    pub fn is_omitted(&self, parameter: usize) -> bool {
        self.get_item_index(parameter).is_ok_and(|index| index >= self.list.items.len())
    }

    /// The argument as written, or else its default.
    pub fn spell_argument(&self, parameter: usize) -> Result<Text<'p>, RefusalReason> {
        match self.list.items.get(self.get_item_index(parameter)?) {
            Some(&item) => Ok(copy_tokens(item)),
            None => spell_default(self.call, parameter),
        }
    }
}

impl<'p> OpContext<'_, 'p> {
    /// Edits a list of parameters. `parameters` is empty where it can have no default arguments.
    pub(super) fn rearrange_parameters(
        &mut self,
        layout: &Layout,
        (list, parameters): (&List<'p>, &[Node<'p>]),
        new: &Text<'p>,
    ) {
        self.declare_difference(Difference::Retype);
        for (position, &slot) in layout.slots.iter().enumerate().take(list.items.len()) {
            let item = match slot {
                Slot::New => Item::Set(new.clone()),
                Slot::Removed => Item::RemoveAmongOthers,
                Slot::Parameter(index) => {
                    let Some(&item) = list.items.get(index) else { continue };
                    let parameter =
                        parameters.get(index).filter(|_| position < layout.first_default);
                    let tokens = parameter.map_or(item, |&it| strip_default(item, it));
                    if tokens == list.items[position] {
                        continue;
                    }
                    Item::Set(copy_tokens(tokens))
                }
            };
            self.add_intent(Intent::List { list: list.clone(), index: position, item });
        }
    }

    pub(super) fn rearrange_arguments(
        &mut self,
        layout: &Layout,
        arguments: &Arguments<'p>,
        new: &Text<'p>,
    ) -> OpResult {
        let is_required = |(position, slot): (usize, &Slot)| match *slot {
            Slot::Parameter(index) => {
                position < layout.first_default || !arguments.is_omitted(index)
            }
            slot => slot == Slot::New,
        };
        let last_written = layout.slots.iter().enumerate().rposition(is_required);
        for (position, &slot) in layout.slots.iter().enumerate().take(arguments.parameter_count) {
            let is_written = Some(position) <= last_written && slot != Slot::Removed;
            let item = match slot {
                _ if !is_written && arguments.is_omitted(position) => continue,
                Slot::New => Item::Set(new.clone()),
                Slot::Parameter(index) if index == position && !arguments.is_omitted(index) => {
                    continue;
                }
                Slot::Parameter(index) if is_written => Item::Set(arguments.spell_argument(index)?),
                _ => Item::RemoveAmongOthers,
            };
            let index = arguments.get_item_index(position)?;
            self.add_intent(Intent::List { list: arguments.list.clone(), index, item });
        }
        Ok(())
    }

    /// Refuses if the order in which the two arguments are evaluated may matter.
    pub(super) fn check_independent(
        &self,
        first: Option<Node<'p>>,
        second: Option<Node<'p>>,
    ) -> OpResult {
        match first.zip(second) {
            Some((first, second)) => self.check_interference(first, second),
            None => Ok(()),
        }
    }
}
