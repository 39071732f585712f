//! Declarations that a library's header is read with, so that code for another version of it parses.

use super::Problem;
use super::file::StandInEntry;
use super::rule::Surroundings;
use crate::template::{Binding, Templates, Usage};
use camino::Utf8Path;
use minijinja::context;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StandIn {
    header: String,
    before: String,
    unless: Option<String>,
    text: String,
}

impl StandIn {
    pub(super) fn new(
        entry: StandInEntry,
        file: &Surroundings<'_>,
        templates: &mut Templates,
    ) -> Result<StandIn, Problem> {
        let StandInEntry { header, before, unless, text } = entry;
        let (parameters, tables) = (&file.parameters, &file.tables);
        let bindings = [Binding::table("parameters", parameters), Binding::table("tables", tables)];
        let rendered = templates.add(text.get_ref(), Usage::Message, &bindings).and_then(|each| {
            templates.render(&each, || context! { parameters, tables }).map_err(Problem::new)
        });
        let text = rendered.map_err(|problem| problem.at(text.span()))?;
        Ok(StandIn { header, before, unless, text: format!("\n{text}\n") })
    }

    /// A system header's text with those of `all` that it needs; None if it needs none.
    pub fn add_to(all: &[StandIn], path: &Utf8Path, original: &[u8]) -> Option<Vec<u8>> {
        let last = |text: &String| memchr::memmem::rfind(original, text.as_bytes());
        let needed = all.iter().filter(|each| {
            path.ends_with(&each.header) && each.unless.as_ref().and_then(last).is_none()
        });
        let mut places: Vec<_> =
            needed.filter_map(|each| Some((last(&each.before)?, each))).collect();
        places.sort_by_key(|&(offset, _)| offset);
        let mut bytes = places.first().map(|_| original.to_vec())?;
        for (offset, each) in places.into_iter().rev() {
            bytes.splice(offset..offset, each.text.bytes());
        }
        Some(bytes)
    }
}
