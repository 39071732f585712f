//! The casts and format strings that keep the value of each expression when its operands' types
//! change. Without them, `int x = threadIdx.x - 1` would become 4294967295 in a `long`.

mod conversions;
mod formats;
mod operations;
mod planner;
mod uses;

use super::closure::Closure;
use super::plan::{ExpressionEdit, Seed};
use planner::Planner;

/// Each edit comes with the index of a member that needs it.
pub fn plan_casts<'p>(closure: &mut Closure<'_, 'p>) -> Vec<(usize, ExpressionEdit<'p>)> {
    let members: Vec<_> =
        closure.members.iter().map(|(&seed, &is_signed)| (seed, is_signed)).collect();
    let (results, casts, recasts, formats) = Default::default();
    let mut planner = Planner { closure, member: 0, results, casts, recasts, formats };
    for (member, (seed, is_signed)) in members.into_iter().enumerate() {
        planner.member = member;
        match seed {
            Seed::Expression(node) => planner.visit_context(node),
            Seed::Storage(storage) => planner.visit_storage(storage, is_signed),
        }
    }
    let casts = planner
        .casts
        .into_iter()
        .map(|(operand, (member, ty))| (member, ExpressionEdit::Cast { operand, ty }));
    let formats = planner.formats.into_iter().map(|(token, (member, conversions))| {
        let mut text = token.text().to_owned();
        for (start, (end, conversion)) in conversions.into_iter().rev() {
            text.replace_range(start..end, &conversion);
        }
        (member, ExpressionEdit::Format { token, text })
    });
    casts.chain(planner.recasts).chain(formats).collect()
}
