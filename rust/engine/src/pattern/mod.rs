//! Patterns: C++ with metavariables, parsed once at load and matched against facts.
//!
//! `parse` and `lower` turn text into a [`Term`]. `resolve` binds its names to a program's symbols,
//! `search` selects candidate nodes, and `matching` compares each with the term. `replace` turns a
//! `fix` into a template.

mod capture;
mod literal;
mod lower;
mod matching;
mod parse;
mod replace;
mod resolve;
mod search;
mod term;
mod types;

pub use capture::{Capture, Match, include_conversions, strip_transparent};
pub use literal::is_same_literal;
pub use parse::{check_fix_syntax, parse_pattern, parse_type};
pub use replace::{EMPTY_LIST, expand_condition, expand_template};
pub use resolve::{NameProblem, has_global_declaration};
pub use search::{Found, search};
pub use term::{
    Alternative, MetavariableKind, Pattern, PatternError, Term, TermKind, WILDCARD,
    is_builtin_type_word,
};
