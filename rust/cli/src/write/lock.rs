//! Keeps runs on one tree apart, by locks on its directories, which leave no file behind.

use crate::report::note;
use camino::Utf8Path;
use std::fs::{File, TryLockError};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

pub struct Lock {
    _directories: Vec<File>,
}

impl Lock {
    /// The directories above are locked for reading, so that writers whose roots nest meet too.
    /// One that cannot be locked at all is passed over; writing still checks each file first.
    pub fn wait_for(root: &Utf8Path, access: Access) -> Lock {
        let mut directories: Vec<_> = root.ancestors().collect();
        directories.reverse();
        let locked = directories.into_iter().filter_map(|path| {
            let directory = File::open(path).ok()?;
            let alone = path == root && access == Access::Write;
            let attempt = if alone { directory.try_lock() } else { directory.try_lock_shared() };
            if matches!(attempt, Err(TryLockError::WouldBlock)) {
                note(&format!("waiting for another run in {path}"));
                if alone { directory.lock() } else { directory.lock_shared() }.ok()?;
            }
            Some(directory)
        });
        Lock { _directories: locked.collect() }
    }
}
