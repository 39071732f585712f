//! The project's headers that a file starts with, precompiled on top of the system's, with their
//! facts. The file's own `#include` lines then find them read already.

use super::check::PreambleLayer;
use super::files::{FileId, Ids};
use super::header::Header;
use super::system::Precompiled;
use crate::arguments::Arguments;
use crate::dialect::Patches;
use crate::frontend::{accept_errors, read};
use crate::reader::Reader;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_driver::{Cache, Parsed, Preamble, Request, State, Step};
use cudaxform_facts::{File, Kind, Located, Unit};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct PrecompiledPreamble {
    pub header: Header,
    /// The cache's entry with its unit.
    pub facts: Utf8PathBuf,
    tokens: Vec<Located>,
    patches: FxHashMap<Utf8PathBuf, Patches>,
    /// Whether it defines a macro that the system's headers mention.
    configures: bool,
    /// What each of the steps that it holds found.
    found: Vec<Found>,
}

/// A file, and the directory in which its own includes are looked for.
type Found = [FileId; 2];

fn found(path: &str) -> Found {
    let directory = Utf8Path::new(path).parent().map_or("", Utf8Path::as_str);
    [path, directory].map(|path| Ids::default().of(path))
}

impl PrecompiledPreamble {
    pub fn get_layer(&self) -> PreambleLayer<'_> {
        PreambleLayer { header: &self.header, configures: self.configures }
    }

    pub fn build(
        cache: &Cache,
        entry: &Utf8Path,
        base: &Precompiled,
        flags: Vec<String>,
        prelude: &str,
        request: &Request,
    ) -> Option<PrecompiledPreamble> {
        let plan = request.preamble.as_ref()?;
        let mut reader = Reader::new(request).ok()?;
        let line = |step: &Step| match step {
            Step::Header { path, .. } => format!("#include \"{path}\"\n"),
            Step::System(name) => format!("#include <{name}>\n"),
            Step::Entered(_) | Step::Preloaded => String::new(),
        };
        reader.main_text = Some(plan.steps.iter().map(line).collect());
        reader.read_once = plan.headers().map(Utf8Path::to_owned).collect();
        let (header, mut unit) =
            Header::build(cache, entry, flags, prelude.to_owned(), &mut reader)?;
        accept_errors(&mut unit).ok()?;
        if !unit.errors.is_empty() || !base.changed_nothing(&unit, &reader, request, None) {
            return None;
        }
        let is_main = |includer: &str| includer == super::header::SOURCE;
        let own = reader.inclusions.iter().filter(|each| is_main(&each.includer));
        let found = own.map(|each| found(&each.found)).collect();
        let configures = unit.nodes.iter().any(|node| base.header.is_configured_by(node, &unit));
        forget_main_file(&mut unit);
        let facts = cache.path(&unit, "unit");
        cache.put(&facts, &unit);
        let Reader { mut tokens, patches, .. } = reader;
        tokens.sort_unstable_by_key(|token| token.location);
        Some(PrecompiledPreamble { header, facts, tokens, patches, configures, found })
    }

    /// Parses the rest of `source`. None if the preamble turns out not to be its start.
    pub fn continue_parse(
        &self,
        base: &Precompiled,
        arguments: &Arguments,
        source: &[String],
        request: &Request,
    ) -> Option<(Parsed, Reader)> {
        let (plan, mut reader) = (request.preamble.as_ref()?, Reader::new(request).ok()?);
        reader.patches = self.patches.clone();
        // The preamble has the macros of the command line, and may have changed them.
        let flags =
            [&arguments.rest, &arguments.include_directories, source, &self.header.arguments()];
        let mut parsed = read(flags.concat(), String::new(), &self.tokens, &mut reader);
        parsed.preamble = Some(self.facts.clone());
        parsed.inputs.push(self.header.inputs.clone());
        accept_errors(&mut parsed.unit).ok()?;
        self.fits(plan, base, &parsed, &reader).then_some((parsed, reader))
    }

    /// Whether the file did start as planned, so that the preamble is what it would have read.
    fn fits(&self, plan: &Preamble, base: &Precompiled, parsed: &Parsed, reader: &Reader) -> bool {
        let Some(main) = parsed.unit.files.get(1) else { return false };
        let mut ids = Ids::default();
        let edges = ids.edges(reader.inclusions.iter());
        let mut open = ids.of(&main.path);
        let (mut steps, mut held) = (plan.steps.iter().peekable(), self.found.iter());
        let is_own = |path: &Utf8Path| {
            let mut states = parsed.inputs.iter().map(|input| &input.state);
            states.any(|state| matches!(state, State::Content(real, _) if real == path))
        };
        if self.header.times_included(open) > 0 {
            return false;
        }
        for (inclusion, &(includer, file)) in reader.inclusions.iter().zip(&edges) {
            let Some(step) = steps.next_if(|_| includer == open) else { continue };
            let is_held = |held: Option<&Found>| held == Some(&found(&inclusion.found));
            let is_as_planned = match step {
                Step::Preloaded => base.header.times_included(file) > 0,
                Step::System(_) => is_held(held.next()),
                Step::Header { path, is_guarded } => {
                    let again = edges.iter().filter(|(_, other)| *other == file).count();
                    is_held(held.next())
                        && is_own(path)
                        && (*is_guarded || (self.header.times_included(file), again) == (1, 1))
                }
                Step::Entered(path) => {
                    open = file;
                    file == ids.of(path.as_str()) && self.header.times_included(file) == 0
                }
            };
            if !is_as_planned {
                return false;
            }
        }
        steps.next().is_none()
            && !plan.guards.iter().any(|name| self.header.has_identifier(name))
            && self.header.is_kept()
    }
}

/// The lines that include the preamble's headers are in no file of the project.
fn forget_main_file(unit: &mut Unit) {
    let Unit { files, nodes, tokens, spaces, .. } = unit;
    files[1] = File { path: String::new(), system: true };
    let file = |token: u32| spaces[tokens[token as usize].span.space as usize].file;
    nodes.retain(|node| node.kind != Kind::Include || file(node.first) != 1);
}
