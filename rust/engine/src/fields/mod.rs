//! The facts as rules see them. One table of fields serves the load-time check, the templates,
//! the JSON output and the reference manual.

mod callee;
mod catalog;
mod common;
mod declarations;
mod dependency;
mod device;
pub mod export;
mod expressions;
mod fact;
mod hip;
mod launch_check;
mod locality;
mod memo;
mod object;
mod patterns;
mod project_check;
mod tracking;
mod uses;
mod written;

pub use callee::{apply_trait, is_overloaded};
pub use dependency::{Dependency, DependencyLog};
use fact::fields;
pub use fact::{Fact, FactKind, Field, Need, RenderContext, Ty};
pub use hip::find_hip_switches;
pub use launch_check::is_in_noexcept;
pub use locality::{has_record, is_defined_elsewhere};
pub use memo::Memo;
pub use project_check::select_wait_check;
pub use written::{get_match_key, token_key};
