//! Addresses that serve only to tell kernels apart, as the keys of a cache do.

use super::{AddressFlowTracer, AddressStorage};
use crate::index::Slot;
use crate::memo_table::MemoTable;
use crate::program::Interned;
use crate::{EntityId, Program};

/// If a holder has no signature in its type, and nothing is ever called through it: it and all
/// that it hands addresses on to. The functions in such a holder need not change together.
pub(super) fn idle_holders(program: &Program, start: AddressStorage) -> Option<Vec<EntityId>> {
    let known = program.index.get_table(Slot::IdleHolders, MemoTable::default);
    known.get(start, || search(program, start))
}

fn search(program: &Program, start: AddressStorage) -> Option<Vec<EntityId>> {
    let mut holders = Interned::from_iter([start]);
    let (mut entities, mut next) = (Vec::new(), 0);
    while let Some(&holder) = holders.get_index(next) {
        next += 1;
        let declarations = |id| program.entity(id).all_declarations();
        let is_typed = match holder {
            AddressStorage::Entity(id) => {
                entities.push(id);
                declarations(id).any(|node| node.ty().holds_function())
            }
            // Its callers may be in files that are not in view.
            AddressStorage::Result(_) if holder.sources(program).is_empty() => return None,
            AddressStorage::Result(id) => {
                declarations(id).any(|node| node.converted_type().holds_function())
            }
            _ => false,
        };
        if is_typed {
            return None;
        }
        let mut route = AddressFlowTracer { probing: true, ..AddressFlowTracer::default() };
        for source in
            holder.sources(program).into_iter().filter(|source| source.is_most_instantiated())
        {
            route.follow(source);
        }
        if route.stored || !route.uses.is_empty() {
            return None;
        }
        holders.extend(route.holders.into_iter().chain(holder.aliases(program)));
    }
    Some(entities)
}
