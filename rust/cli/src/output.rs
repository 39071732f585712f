//! Standard output and the exit status.

use miette::{IntoDiagnostic, Result};
use std::io::Write;

/// How a command that could run came out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Clean,
    /// `check` found something, a change was refused, or a test failed.
    Attention,
}

/// Writes to standard output. A reader that has had enough, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> Result<Status> {
    match std::io::stdout().write_all(bytes).and_then(|()| std::io::stdout().flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(error).into_diagnostic()
        }
        _ => Ok(Status::Clean),
    }
}
