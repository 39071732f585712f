//! Plans, caches and runs the parses that a set of rules needs.
//!
//! A [`Session`] serves the command, the plugin and the editor. They differ in how its [`Parser`]
//! runs clang. Each module imports only earlier ones, in the order `cache`, `pch`, `workers`,
//! `plan`, `session`, `project`.

mod cache;
mod pch;
mod plan;
mod project;
mod session;
mod workers;

pub use cache::{Cache, Disk, FileContents, Input, Overlay, State, create_private_directory};
pub use pch::includes::closure;
pub use pch::{Preamble, Step};
pub use plan::{configure_compilations, default_root};
pub use project::{
    Project, ProjectOptions, Purpose, get_real_path, get_rule_dependencies, is_source,
    is_translation_unit, load_rules, load_rules_from, nearest_rules, open_helper_header,
    refuse_unread_sources,
};
pub use session::{
    CompilerError, EXECUTION_SPACES_MACRO, Error, ExternalTools, Port, Session, VerificationResult,
};
pub use workers::{
    Job, Parsed, Parser, Progress, Request, Toolchain, Workers, child, interrupt, map_in_order,
    wire,
};
