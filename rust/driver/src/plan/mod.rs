//! Decides which parses the rules need: architectures, inactive branches and unbuilt files.

pub mod architectures;
mod branches;
mod compilers;
mod library_uses;
mod nearby;
mod omitted;
mod planner;
mod root;
pub(crate) mod spellings;
mod unbuilt;
mod unparsed_uses;

pub use compilers::configure_compilations;
pub use nearby::Nearby;
pub use planner::Planner;
pub use root::default_root;
pub use unbuilt::NameIndex;
