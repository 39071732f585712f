//! Which of the warnings that a rewrite can cause stop a build.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FatalWarnings {
    /// Variables and functions that no other file can name, and that nothing reads.
    pub unused_declaration: bool,
    pub unused_parameter: bool,
}

impl FatalWarnings {
    /// `words` are the arguments of nvcc and of its host compiler.
    pub fn from_words(words: &[String]) -> FatalWarnings {
        let has_word = |word: &str| words.iter().any(|other| other == word);
        // nvcc's own front end reports unused declarations by default.
        let is_fatal_in_nvcc =
            words.iter().any(|word| word.split([',', '=']).any(|it| it == "all-warnings"));
        let has_part = |names: &[&str]| {
            words
                .iter()
                .flat_map(|word| word.split([',', '=']))
                .any(|it| names.contains(&it.trim_start_matches('-')))
        };
        let is_promoted = has_part(&["promote_warnings"])
            || has_part(&["diag-error", "diag_error", "nv_diag_error"])
                && has_part(&["177", "550", "declared_but_not_referenced", "set_but_not_used"]);
        let is_fatal = |names: &[&str]| {
            let has_flag =
                |prefix: &str| names.iter().any(|name| has_word(&format!("{prefix}{name}")));
            (has_flag("-Werror=") || has_flag("-W") && (has_word("-Werror") || is_fatal_in_nvcc))
                && !has_word(&format!("-Wno-{}", names[0]))
                && !has_word(&format!("-Wno-error={}", names[0]))
        };
        FatalWarnings {
            unused_declaration: is_fatal_in_nvcc
                || is_promoted
                || is_fatal(&["unused-variable", "unused", "all"]),
            unused_parameter: is_fatal(&["unused-parameter", "extra"]),
        }
    }
}
