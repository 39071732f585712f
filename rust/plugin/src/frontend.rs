//! One run of clang's front end, inside this process.

use crate::bridge::{self, MacroPair, ParseOptions};
use crate::dialect::{self, macros};
use crate::reader::Reader;
use cudaxform_driver::{Parsed, State};
use cudaxform_facts::ParseError;
use cudaxform_facts::{LibraryBodies, Located, Unit};
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// Tells this build of the plugin, in this build of clang, from any other.
pub fn identity() -> &'static str {
    static IDENTITY: LazyLock<String> = LazyLock::new(|| {
        let mappings = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        let paths = mappings.lines().filter_map(|line| Some(&line[line.find('/')?..]));
        let parts: BTreeSet<_> = paths
            .filter(|path| {
                path.contains("cudaxform") && path.contains(".so")
                    || path.contains("libclang")
                    || path.contains("bin/clang")
            })
            .collect();
        format!("{:?}", parts.into_iter().map(State::of).collect::<Vec<_>>())
    });
    &IDENTITY
}

pub fn read(
    arguments: Vec<String>,
    prelude: String,
    borrowed: &[Located],
    reader: &mut Reader,
) -> Parsed {
    let request = &reader.request;
    let library_bodies = match (request.libraries, request.library_uses) {
        (false, _) => LibraryBodies::Skipped,
        (true, false) => LibraryBodies::Reached,
        (true, true) => LibraryBodies::AfterProject,
    };
    let swapped_macros = macros::get_swapped_macros(request).into_iter();
    let swapped_macros = swapped_macros.map(|(name, shadow)| MacroPair { name, shadow }).collect();
    let options = ParseOptions { arguments, prelude, swapped_macros, library_bodies, borrowed };
    let mut unit = bridge::parse(&options, reader);
    let inputs = reader.finish(&mut unit);
    Parsed { unit, inputs, preamble: None, encoded_response: None }
}

/// Keeps the errors that the project's real compiler would have too. One with no place is about
/// the command line or a header that every file needs, and leaves no facts worth having.
pub fn accept_errors(unit: &mut Unit) -> Result<(), String> {
    let mut placeless = unit.errors.iter().filter(|error| error.span.space == 0);
    let is_fatal = |error: &ParseError| {
        unit.files.is_empty()
            || error.is_missing_header()
            || ["pch", "ast_file", "module_file"].iter().any(|word| error.id.contains(word))
    };
    if let Some(error) = placeless.find(|error| is_fatal(error)) {
        return Err(error.message.clone());
    }
    let Unit { errors, suppressed_errors, files, spaces, .. } = unit;
    let in_project = |space: u32| space != 0 && !files[spaces[space as usize].file as usize].system;
    errors.retain(|error| !dialect::is_dialect_error(&error.id));
    suppressed_errors.extend(errors.extract_if(.., |error| {
        !in_project(error.span.space) || dialect::is_tolerated_error(&error.id)
    }));
    Ok(())
}
