//! Regular expressions in templates.

use minijinja::{Error, ErrorKind};
use regex::Regex;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// Bounds the memory of a rule that computes a pattern for each match.
const MAX_CACHED_PATTERNS: usize = 256;

/// Returns `pattern` compiled, or an error of one line.
pub fn compile_regex(pattern: &str) -> Result<Regex, String> {
    thread_local!(static CACHE: RefCell<FxHashMap<String, Regex>> = RefCell::default());
    CACHE.with_borrow_mut(|cache| {
        if let Some(regex) = cache.get(pattern) {
            return Ok(regex.clone());
        }
        let regex = Regex::new(pattern).map_err(|error| {
            let text = error.to_string();
            let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("`{pattern}` is not a valid regular expression: {cause}")
        })?;
        if cache.len() < MAX_CACHED_PATTERNS {
            cache.insert(pattern.to_owned(), regex.clone());
        }
        Ok(regex)
    })
}

pub fn get_regex(pattern: &str) -> Result<Regex, Error> {
    compile_regex(pattern).map_err(|message| Error::new(ErrorKind::InvalidOperation, message))
}
