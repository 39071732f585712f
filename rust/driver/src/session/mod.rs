//! Runs the planned parses into a program, runs rules on that, and verifies the result.

mod device_calls;
mod fetch;
mod read;
mod round;
mod snapshot;
mod state;
mod target;
mod verify;

pub use device_calls::EXECUTION_SPACES_MACRO;
pub use state::{Error, Session};
pub use target::Port;
pub use verify::{CompilerError, ExternalTools, VerificationResult};
