//! The op `param-to-template`.

mod conversion;
mod instances;
mod uses;

use super::declarations::check_deduction;
use super::layout::{Layout, Slot};
use crate::change::RefusalReason;
use crate::ops::{OpContext, OpResult};
use conversion::Conversion;
use cudaxform_facts::{Node, Symbol};
use rustc_hash::FxHashSet;

pub fn convert_to_template<'p>(work: &mut OpContext<'_, 'p>) -> OpResult {
    let (function, list) = work.function()?;
    let names = [work.string("name")?];
    let [index] = work.find_parameters(&names)?[..] else { return Ok(()) };
    let slots = (0..list.pack.unwrap_or(list.items.len()))
        .map(|each| if each == index { Slot::Removed } else { Slot::Parameter(each) });
    let (layout, ty) = (Layout::new(function, slots.collect()), work.node.parameters()[index].ty());
    let conversion = Conversion { function, name: names[0].clone(), index, ty, layout };
    conversion.check_function(work.node)?;
    check_deduction(function, index)?;
    let sites = work.claim_sites(&names, &[index])?;
    if let Some(instantiation) = sites.instantiations.first() {
        let reason = format!("this explicit instantiation has no value for `{}`", names[0]);
        return Err(RefusalReason::by_hand(instantiation.name.position(), reason));
    }
    for (declaration, list) in &sites.declarations {
        conversion.convert_declaration(work, *declaration, list);
    }
    let mut converted = FxHashSet::default();
    for usage in sites.uses {
        converted.extend(conversion.convert_use(work, usage)?.map(Node::site));
    }
    let mut references = function.symbols().flat_map(Symbol::references);
    let unconverted =
        references.find(|it| it.is_most_instantiated() && !converted.contains(&it.site()));
    match unconverted.filter(|_| !sites.declarations.is_empty()) {
        Some(name) => Err(conversion.report_address(name)),
        None => Ok(()),
    }
}
