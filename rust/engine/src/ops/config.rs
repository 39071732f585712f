//! Setting the slots of a launch.

use super::context::Sharers;
use super::{OpContext, OpResult};
use crate::change::{Intent, Item, Rank, RefusalReason, When};
use crate::text::Text;
use cudaxform_facts::{Launch, SLOTS, SymbolFlag, Syntax, TypeKind};

pub fn set<'p>(work: &mut OpContext<'_, 'p>) -> OpResult {
    let Some(launch) = work.node.launch() else { return Ok(()) };
    for (slot, name) in SLOTS.into_iter().enumerate() {
        let text = work.text(name)?;
        let old = launch.slot(slot).map(|old| old.written());
        if text.is_empty()
            || old.and_then(|old| old.tokens()).is_some_and(|tokens| text.is_written_as(tokens))
        {
            continue;
        }
        work.evaluate(&text, old);
        let (list, index) = match launch.syntax {
            Syntax::Chevrons => (launch.node.chevrons(), slot),
            Syntax::Array => (launch.node.list(), [1, 2, 4, 5][slot]),
            _ => {
                set_field(work, launch, slot, text)?;
                continue;
            }
        };
        let list = list.filter(|list| list.pack.is_none_or(|pack| index < pack));
        let reason = || {
            RefusalReason::by_hand(
                launch.node.position(),
                format!("the {name} of this launch may be in a pack"),
            )
        };
        let list = list.ok_or_else(reason)?;
        for omitted in list.items.len()..index {
            work.add_intent(Intent::List {
                list: list.clone(),
                index: omitted,
                item: Item::Fill(
                    if SLOTS.get(omitted) == Some(&"block") { "1" } else { "0" }.into(),
                ),
            });
        }
        work.add_intent(Intent::List { list, index, item: Item::Set(text) });
    }
    Ok(())
}

fn set_field<'p>(
    work: &mut OpContext<'_, 'p>,
    launch: Launch<'p>,
    slot: usize,
    text: Text<'p>,
) -> OpResult {
    let (Some(field), node) = (launch.field_name(slot), launch.node) else { return Ok(()) };
    let is_own = |record: &cudaxform_facts::Symbol<'p>| {
        record.is(SymbolFlag::Local)
            && record
                .declaration_near(node)
                .is_some_and(|declared| declared.ty().shape() == TypeKind::Record)
    };
    let reason = || {
        RefusalReason::by_hand(
            node.position(),
            "this launch's configuration is not a variable of this function",
        )
    };
    let record = launch.record().filter(is_own).ok_or_else(reason)?;
    let key = (work.change.rule, record.id, node.root().id);
    let sharers = work.registry.sharers.entry(key).or_insert_with(|| {
        let launches: Vec<_> = node
            .launches_given(record)
            .filter(|other| other.record() == Some(record))
            .map(|other| other.node)
            .collect();
        let unmatched = launches.iter().filter(|other| !work.matched.contains(other));
        Sharers {
            several: launches.iter().any(|&other| other != node),
            unmatched: unmatched.map(|other| other.id).collect(),
        }
    });
    let is_shared = sharers.several;
    let mut unmatched = sharers.unmatched.iter().filter_map(|&id| node.program.node(id).launch());
    if let Some(other) =
        unmatched.find(|other| other.field_values(field) == launch.field_values(field))
    {
        return Err(RefusalReason::by_hand(
            other.node.position(),
            format!(
                "this launch shares `{}` with one that changes, and does not change itself",
                record.name()
            ),
        ));
    }
    match launch.slot(slot).and_then(|old| old.written().tokens()).filter(|_| !is_shared) {
        Some(tokens) => work.add_intent(Intent::Replace {
            tokens,
            home: tokens.last.next(),
            text,
            rank: Rank::Slot,
        }),
        None => {
            let text = Text::from(format!("{}.{field} = ", record.name())).then(text).then(";");
            work.add_statement(node, When::Before, text, false)?;
        }
    }
    Ok(())
}
