//! The limits on one rendering, and the errors that report them.

use minijinja::ErrorKind;

/// Instructions that one rendering may take.
pub(super) const FUEL: u64 = 1_000_000;

/// Bytes that one rendering, or one text on the way to it, may have.
pub(super) const MAX_TEXT_BYTES: usize = 1 << 20;

pub(super) struct Bounded(pub Vec<u8>);

impl std::io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_TEXT_BYTES {
            return Err(std::io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub(super) fn describe(error: &minijinja::Error) -> String {
    match error.kind() {
        ErrorKind::OutOfFuel => format!("the template takes more than {FUEL} steps"),
        ErrorKind::WriteFailure => too_long(),
        kind => error.detail().map_or_else(|| kind.to_string(), str::to_owned),
    }
}

pub(super) fn too_long() -> String {
    format!("the template makes a text of more than {} MiB", MAX_TEXT_BYTES >> 20)
}
