//! Where one rule rewrites a whole launch from its slots, the slots are what other rules set.

use super::OwnedIntent;
use crate::change::{Intent, Item, Rank};
use crate::text::{Piece, Text};
use cudaxform_facts::{Node, Role, Tok};
use rustc_hash::{FxHashMap, FxHashSet};

/// A launch's `<<<`, and the index of a slot.
type Slot<'p> = (Tok<'p>, usize);

fn slot_of(node: Node<'_>) -> Option<Slot<'_>> {
    let slot = Some(node.converted()).filter(|slot| slot.role() == Role::Config)?;
    Some((slot.parent()?.name_token()?, slot.index()))
}

pub fn slots_into_replacements(requested: &mut Vec<OwnedIntent<'_>>) {
    let replacers = requested.iter().filter_map(|(owner, intent)| match intent {
        Intent::Replace { rank: Rank::Match, home, .. } if home.text() == "<<<" => {
            Some((owner.change, *home))
        }
        _ => None,
    });
    let replacers: FxHashSet<_> = replacers.collect();
    let settings =
        requested.iter().filter(|_| !replacers.is_empty()).filter_map(|(_, intent)| match intent {
            Intent::List { list, index, item: Item::Set(text) } => {
                Some(((list.open, *index), text.clone()))
            }
            _ => None,
        });
    let settings: FxHashMap<_, _> = settings.collect();
    let mut folded = FxHashSet::default();
    for (owner, intent) in requested.iter_mut().filter(|_| !settings.is_empty()) {
        let (Intent::Replace { text, .. }
        | Intent::Suffix { text, .. }
        | Intent::List { item: Item::Insert(text), .. }) = intent
        else {
            continue;
        };
        let pieces = std::mem::take(&mut text.0).into_iter().flat_map(|piece| {
            let Piece::Code { node, operand } = piece else { return vec![piece] };
            let slot =
                slot_of(node).filter(|(launch, _)| replacers.contains(&(owner.change, *launch)));
            let Some((slot, new)) = slot.and_then(|slot| settings.get_key_value(&slot)) else {
                return vec![piece];
            };
            folded.insert(*slot);
            if operand { Text::from("(").then(new.clone()).then(")").0 } else { new.0.clone() }
        });
        text.0 = pieces.collect();
    }
    requested.retain(|(_, intent)| match intent {
        // Two rules that set one slot differently must still meet, and be refused.
        Intent::List { list, index, item: Item::Set(text) } => {
            !folded.contains(&(list.open, *index)) || settings[&(list.open, *index)] != *text
        }
        Intent::List { list, item: Item::Fill(_), .. } => {
            !(0..4).any(|index| folded.contains(&(list.open, index)))
        }
        _ => true,
    });
}
