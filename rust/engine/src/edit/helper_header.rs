//! The one header that holds all generated helpers, if the rule file names one.

use crate::outcome::{Edit, Rewrite};
use crate::rules::HelperHeader;
use cudaxform_facts::lex::words;

const PROLOGUE: &str = "// Helpers that cudaxform has generated.\n#pragma once\n";

/// Only a helper with a guard can be in a header that any file may include.
pub fn is_shareable(helper: &str) -> bool {
    helper.starts_with("#ifndef ")
}

impl HelperHeader {
    /// A helper is identified by its first line.
    pub(super) fn contains_helper(&self, helper: &str) -> bool {
        let expected = words(helper.lines().next().unwrap_or("").as_bytes());
        let text = self.text.as_deref().unwrap_or_default();
        text.split(|&byte| byte == b'\n').any(|line| words(line) == expected)
    }

    /// Returns the rewrite that appends `definitions`, and creates the header if it does not exist.
    pub(super) fn create_rewrite(&self, definitions: &str) -> Rewrite {
        let original = self.text.clone().unwrap_or_default();
        let prefix = match original.last() {
            None => PROLOGUE,
            Some(b'\n') => "",
            Some(_) => "\n",
        };
        let is_crlf = original.ends_with(b"\r\n");
        let text = format!("{prefix}\n{definitions}\n");
        let text = if is_crlf { text.replace('\n', "\r\n") } else { text }.into_bytes();
        let edits = vec![Edit { range: original.len()..original.len(), text }];
        Rewrite { path: self.path.clone(), original, edits }
    }
}
