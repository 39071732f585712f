//! The clang plugin: `clang++ -fplugin=libcudaxform.so`.
//!
//! In a user's compile it runs the rules on one file. For the command, it parses files and
//! hands back their facts.

mod arguments;
mod bridge;
mod dialect;
mod entry;
mod frontend;
mod modes;
mod options;
mod parse;
mod precompiled;
mod reader;
mod relay;
mod server;
