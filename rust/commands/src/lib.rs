//! Reads compilation databases and compiler command lines, and says how to parse each file.
//!
//! ```text
//! database entry ─▶ argv ─▶ Command (what each argument is) ─▶ Compilation (flags for clang)
//! ```
//!
//! Only flags known to be harmless are passed on, and [`Prober`] runs no program that the project
//! supplies, so a database that came with someone else's project is safe to read.

mod architectures;
mod argument;
mod command;
mod compilation;
mod compiler_cache;
mod database;
mod dialect;
mod error;
mod flags;
mod gcc;
mod launcher;
mod libraries;
mod linkage;
mod nvcc;
mod nvcc_macros;
mod options_file;
mod paths;
mod preprocessor_options;
mod probe;
mod recording;
mod target;
mod toolkit;
mod translation;
mod warnings;

pub use argument::{Argument, Dependency, OtherArgument, Role, SearchList};
pub use command::Command;
pub use compilation::{Compilation, Compilers, Libraries};
pub use compiler_cache::is_run_by_compiler_cache;
pub use database::{Database, read_database};
pub use dialect::{Dialect, Driver};
pub use error::Error;
pub use libraries::share_project_directories;
pub use linkage::{LINK_DATABASE, Linkage, Outputs};
pub use paths::RealPaths;
pub use probe::{Probe, Prober};
pub use recording::{BuildStep, CompileEntry, Invocation, LinkEntry, Tool, is_configure_probe};
pub use target::{TARGET_VARIABLE, Target};
pub use toolkit::Toolkit;
pub use translation::{from_command, from_flags};
pub use warnings::FatalWarnings;
