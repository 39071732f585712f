//! Where numbers flow, how large they can be, and what must change with a type.

mod arithmetic;
mod casts;
mod closure;
mod constraints;
mod format;
mod guards;
mod indices;
mod layout;
mod pins;
mod plan;
mod precision;
mod range;
mod signs;
mod sinks;
mod storage;
mod uses;

pub use arithmetic::is_integer;
pub use indices::{is_index, is_reduced_index, may_overflow};
pub use plan::{Component, ExpressionEdit, Follow, NewType, Plan, Request, Seed, TypeClass};
pub use precision::{Precision, find_needed_precision, find_rounded_comparison};
pub use storage::{Storage, find_sibling_declarators};

/// Finds all that must change with `request`.
pub fn plan_type_change<'p>(request: &Request<'_, 'p>) -> Plan<'p> {
    let mut closure = closure::Closure::compute(request);
    let edits = casts::plan_casts(&mut closure);
    closure.into_plan(edits)
}
