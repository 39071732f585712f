//! The functions of one name that are declared together. A database of many programs can have
//! thousands called `kernel`, of which no two meet.

use crate::bridge::*;
use crate::index::Slot;
use crate::memo_table::MemoTable;
use crate::{Entity, ParseId, Program, Symbol, SymbolId};
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Namesakes {
    of_system: Vec<SymbolId>,
    by_parse: FxHashMap<ParseId, Vec<SymbolId>>,
}

impl Namesakes {
    fn of(program: &Program, name: &str) -> Namesakes {
        let mut found = Namesakes::default();
        for symbol in program.symbols_named(name).filter(|it| it.kind() == SymbolKind::Function) {
            if symbol.entity().any(SymbolFlag::System) {
                found.of_system.push(symbol.id);
                continue;
            }
            for parse in symbol.entity().parses() {
                found.by_parse.entry(parse).or_default().push(symbol.id);
            }
        }
        found
    }
}

impl<'p> Entity<'p> {
    /// The functions of a name that it [meets](Entity::meets), in order.
    pub fn functions_met(self, name: &str) -> impl Iterator<Item = Symbol<'p>> + use<'p> {
        let program = self.program;
        let find = || Arc::new(Namesakes::of(program, name));
        let all = program
            .text_id(name)
            .map(|id| program.index.get_table(Slot::Namesakes, MemoTable::default).get(id, find));
        let all = all.unwrap_or_default();
        let declared = self.parses().into_iter().flat_map(|parse| all.by_parse.get(&parse));
        let mut ids: Vec<_> = declared.flatten().chain(&all.of_system).copied().collect();
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().map(|id| program.symbol(id))
    }
}
