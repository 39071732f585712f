//! What the checks of one verification round share.

use crate::Session;
use cudaxform_engine::Outcome;
use cudaxform_engine::verify::Verifier;

/// One attempt at verification.
pub(crate) struct Round<'r> {
    pub outcome: &'r Outcome,
    /// The indices of the parses that read an edited file.
    pub affected: Vec<usize>,
    pub rejects_whole_units: bool,
}

impl<'r> Round<'r> {
    pub fn create_verifier(&self, before: &'r Session<'_>, after: &'r Session<'_>) -> Verifier<'r> {
        let mut verifier = Verifier::new(&before.program, &after.program, self.outcome);
        verifier.rejects_whole_units = self.rejects_whole_units;
        verifier
    }
}
