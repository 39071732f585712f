//! Precompiled headers: the system's, and above them a preamble of the project's.

mod check;
mod files;
mod header;
mod preamble;
mod store;
mod system;

pub use header::is_own;
pub use preamble::PrecompiledPreamble;
pub use store::Store;
