//! The language server: findings as you type, fixes as code actions, and refactorings of functions.
//!
//! Each analysis is a driver session on the unsaved text, so it reports what `cudaxform check`
//! would, and each edit is verified as `cudaxform apply` would verify it.

mod code_actions;
mod diagnostics;
mod documents;
mod edits;
mod inbox;
mod positions;
mod refactor;
mod server;
mod signature;
mod uri;
mod workspace;

pub use server::serve;
pub use uri::encode_path;
pub use workspace::Configuration;
