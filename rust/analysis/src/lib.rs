//! Queries on a program that return yes, no or unknown. This crate knows no rule and no pack.
//!
//! Queries are free functions of the handles of `cudaxform_facts`. They cache their results with
//! `Program::memoize`.

mod answer;
pub mod builds;
pub mod calls;
pub mod conditionals;
pub mod control_flow;
pub mod cuda;
mod effects;
pub mod enumerations;
pub mod scopes;
pub mod values;

pub use answer::{Answer, Unknown};
pub use effects::{SideEffects, is_private_variable, is_pure_name, may_alias};
