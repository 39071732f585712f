//! Parse jobs, and the clang processes and other child processes that run for a session.

pub mod child;
pub mod interrupt;
mod job;
mod parallel;
mod pool;
mod process;
pub mod wire;

pub use job::{Job, Parsed, Parser, Request};
pub use parallel::map_in_order;
pub use pool::{HEADER_PATHS, Progress, Toolchain, Workers};
