//! New text in a macro's body may need the old value of an argument that its change replaces.

use super::draft::{Draft, Form, Part};
use super::{Faults, OwnedIntent};
use crate::change::{Intent, Item, Rank, RefusalReason};
use cudaxform_facts::Tokens;
use rustc_hash::FxHashSet;

/// The slots that come from macros and get new text, each with the change that wants that.
pub fn slots<'p>(requested: &[OwnedIntent<'p>]) -> Vec<(usize, Tokens<'p>)> {
    let slots = requested.iter().filter_map(|(owner, intent)| match intent {
        Intent::List { list, index, item: Item::Set(_) } => {
            Some((owner.change, *list.items.get(*index)?))
        }
        Intent::Replace { tokens, rank: Rank::Slot, .. } => Some((owner.change, *tokens)),
        _ => None,
    });
    slots.filter(|(_, tokens)| tokens.first.in_macro()).collect()
}

pub fn check(slots: &[(usize, Tokens<'_>)], drafts: &[(Draft, Vec<usize>)], faults: &mut Faults) {
    let (mut replaced, mut copied) = (FxHashSet::default(), FxHashSet::default());
    for (draft, owners) in drafts.iter().filter(|_| !slots.is_empty()) {
        if draft.form == Form::Replacement(Rank::Slot) {
            replaced.insert((draft.file, &draft.range));
        }
        for part in &draft.parts {
            if let Part::Copy { file, range, .. } = part {
                copied.extend(owners.iter().map(|&change| (change, *file, range)));
            }
        }
    }
    for &(change, tokens) in slots {
        let writings = tokens.get_spelling_ranges();
        let (gone, kept): (Vec<_>, Vec<_>) =
            writings.iter().partition(|each| replaced.contains(&(each.file, &each.range)));
        let mut parameters = kept.iter().filter(|each| each.context.in_definition);
        if gone.iter().any(|each| each.context.in_argument())
            && parameters.any(|each| copied.contains(&(change, each.file, &each.range)))
        {
            let reason = "this argument of a macro must change, and new text in the macro needs its old value";
            let remedy =
                "rename the macro's parameters that the new text spells, or split the macro";
            faults.add([change], &RefusalReason::new(tokens.first.position(), reason, remedy));
        }
    }
}
