//! Rules and facts in, edits and diagnostics out. No clang, and no file is read or written.

mod audit;
mod change;
mod conditions;
mod difference;
mod edit;
mod fields;
mod files;
mod fixes;
mod includers;
mod includes;
mod locality;
mod matches;
mod ops;
mod outcome;
mod pattern;
mod pipeline;
mod predictions;
pub mod reference;
mod rules;
mod run;
mod scope;
mod select;
mod source_map;
mod splice;
mod syntax;
mod template;
mod text;
pub mod verify;

pub use fields::export::{FACTS_VERSION, export};
pub use fields::find_hip_switches;
pub use fixes::{FixId, Fixes};
pub use ops::Declarator;
pub use outcome::{
    Edit, Finding, Outcome, ParseRequests, Refusal, Rewrite, SourceLocation, Unmatched, patch,
};
pub use pipeline::{prepare, run, run_if_complete, run_with_rejections};
pub use predictions::disable_predictions;
pub use rules::file::{On, Parameter, Setting};
pub use rules::{
    Example, Expectation, HelperHeader, PACKS, Pack, ParseDepth, Platform, Rule, RuleError, Rules,
    Settings, Severity, StandIn,
};
pub use scope::Scope;
