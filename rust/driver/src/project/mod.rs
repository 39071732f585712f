//! A whole project: its compile commands, its sources and rules, and the sessions on it.

mod coverage;
mod helper_header;
mod open;
mod rule_files;
mod run;
mod source_tree;

pub use coverage::{Purpose, refuse_unread_sources};
pub use helper_header::open_helper_header;
pub use open::{Project, ProjectOptions, get_real_path};
pub use rule_files::{get_rule_dependencies, load_rules, load_rules_from, nearest_rules};
pub use source_tree::{is_source, is_translation_unit};
