//! A switch for tests, which show that verification alone refuses what the ops otherwise prevent:
//! missing parentheses and braces, captured names, and overloads that take each other's calls.

use std::sync::atomic::{AtomicBool, Ordering};

static ARE_DISABLED: AtomicBool = AtomicBool::new(false);

/// Has no effect in a release build.
pub fn disable_predictions() {
    ARE_DISABLED.store(true, Ordering::Relaxed);
}

pub(crate) fn are_disabled() -> bool {
    cfg!(debug_assertions) && ARE_DISABLED.load(Ordering::Relaxed)
}
