//! Finds out whether a precompiled header, which may hold too much, changed a parse.

use super::files::{Ids, PRELUDE, Reached};
use super::header::Header;
use super::system::Precompiled;
use crate::reader::Reader;
use cudaxform_driver::Request;
use cudaxform_facts::{Kind, ParseError, RawSymbol, SourceEntryKind, Unit};
use rustc_hash::FxHashSet;

/// What the check needs of the preamble between the system headers and the file.
#[derive(Clone, Copy)]
pub struct PreambleLayer<'a> {
    pub header: &'a Header,
    /// Whether it defines a macro that the system's headers mention.
    pub configures: bool,
}

/// Whether `error` is for want of a declaration, which no additional header can cause.
fn lacks_declaration(error: &ParseError) -> bool {
    let prefixes =
        ["err_undeclared_", "err_unknown_typename", "err_no_member", "err_ovl_no_viable_"];
    error.is_missing_header()
        || error.id.contains("incomplete")
        || prefixes.iter().any(|it| error.id.starts_with(it))
}

impl Precompiled {
    /// Whether a parse would have gone the same way had each header been read where it is included:
    /// it names nothing from a header too early, configures no header too late, and has no error
    /// until it has included them all. With `accepts_any_error`, one that no header causes may come earlier.
    pub fn changed_nothing(
        &self,
        unit: &Unit,
        reader: &Reader,
        request: &Request,
        preamble: Option<PreambleLayer<'_>>,
    ) -> bool {
        if self.early.is_empty() {
            return true;
        }
        let mut ids = Ids::default();
        let early: FxHashSet<_> = self.early.iter().collect();
        // A header without a guard is read a second time, and then clashes with itself.
        if reader.faulty.iter().any(|path| early.contains(&ids.of(path))) {
            return false;
        }
        let project: FxHashSet<_> = unit
            .files
            .iter()
            .skip(1)
            .filter(|file| !file.system)
            .map(|file| ids.of(&file.path))
            .collect();
        let own_edges = ids
            .edges(reader.inclusions.iter())
            .into_iter()
            .filter(|(from, _)| !project.contains(from));
        let known =
            self.header.edges.iter().filter(|edge| edge.0 != PRELUDE || !early.contains(&edge.1));
        let known = known.chain(preamble.iter().flat_map(|preamble| &preamble.header.edges));
        let mut reached = Reached::from_prelude(known.clone().copied().chain(own_edges));
        let errors_are_its_own = || {
            let mut reached = Reached::from_prelude(known.clone().copied());
            let mut ids = Ids::default();
            let sound = &reader.inclusions[..reader.before_error.unwrap_or(0)];
            let sound = sound.iter().filter(|each| !each.found.is_empty());
            sound.for_each(|each| reached.add(ids.of(&each.found)));
            early.iter().all(|file| reached.files.contains(file))
        };
        let mut steps_left = request.preamble.as_ref().map_or(0, |plan| plan.steps.len());
        let text = |id: u32| unit.texts[id as usize].as_str();
        let files: Vec<_> = unit.files.iter().map(|file| ids.of(&file.path)).collect();
        let is_visible = |symbol: &RawSymbol, reached: &Reached| {
            let mut space = &unit.spaces[symbol.span.space as usize];
            while matches!(space.kind, SourceEntryKind::Body | SourceEntryKind::Argument) {
                space = &unit.spaces[space.begin.space as usize];
            }
            let file = &files[space.file as usize];
            !early.contains(file) || reached.files.contains(file)
        };
        // The architecture is set after the headers on purpose: for the host they declare the most.
        let mut configured = request
            .defines
            .keys()
            .filter(|&name| !request.host_macros.contains_key(name))
            .any(|name| name != "__CUDA_ARCH__" && self.header.has_identifier(name));
        let in_order = unit.nodes.iter().all(|node| {
            let symbol = &unit.symbols[node.symbol as usize];
            match node.kind {
                Kind::MacroDefinition => configured |= self.header.is_configured_by(node, unit),
                Kind::MacroUse => return is_visible(symbol, &reached),
                Kind::Include => {
                    let file = ids.of(text(symbol.qualified_name));
                    if configured && early.contains(&file) && !reached.files.contains(&file) {
                        return false;
                    }
                    reached.add(file);
                    steps_left = steps_left.saturating_sub(1);
                    configured |= steps_left == 0 && preamble.is_some_and(|each| each.configures);
                }
                _ => {}
            }
            true
        });
        // The macros that open a branch often make it repeat a definition. Errors there are not
        // reported, and a name that means a header's definition instead is found below.
        let opens_branch = request.defines.keys().any(|name| name != "__CUDA_ARCH__");
        let is_harmless = |error: &ParseError| {
            lacks_declaration(error) || opens_branch && error.id == "err_redefinition"
        };
        // No preload causes a header to be missing, and the other errors follow from that.
        in_order
            && (unit.errors.first().is_none_or(ParseError::is_missing_header)
                || request.accepts_any_error && unit.errors.iter().all(is_harmless)
                || errors_are_its_own())
            && unit.symbols.iter().all(|symbol| is_visible(symbol, &reached))
    }
}
