//! Stored results, and the files that they depend on.

mod disk;
mod input;
mod overlay;
mod store;

pub use disk::{Disk, LARGEST_SOURCE, Text};
pub use input::{Input, State};
pub use overlay::{FileContents, Overlay};
pub(crate) use store::Table;
pub use store::{Cache, create_private_directory};
