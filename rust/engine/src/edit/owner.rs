//! Which change each intent and each fault belongs to.

use crate::change::{Intent, RefusalReason};

/// Which op of which change wants something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Owner {
    pub(super) change: usize,
    pub(super) step: usize,
}

pub(super) type OwnedIntent<'p> = (Owner, Intent<'p>);

#[derive(Default)]
pub(super) struct Faults(pub Vec<(usize, RefusalReason)>);

impl Faults {
    pub(super) fn add(
        &mut self,
        changes: impl IntoIterator<Item = usize>,
        obstacle: &RefusalReason,
    ) {
        self.0.extend(changes.into_iter().map(|change| (change, obstacle.clone())));
    }
}

pub(super) const INSTANCES_DIFFER: &str =
    "the template instances or build configurations that share this text need different edits";

/// Adds a text to those for one place, unless another instance of a template already did.
pub(super) fn add_once<T: PartialEq>(
    all: &mut Vec<(Owner, T)>,
    owner: Owner,
    new: T,
) -> Result<(), &'static str> {
    match all.iter().find(|(earlier, _)| *earlier == owner) {
        Some((_, earlier)) if *earlier != new => Err(INSTANCES_DIFFER),
        Some(_) => Ok(()),
        None => {
            all.push((owner, new));
            Ok(())
        }
    }
}
