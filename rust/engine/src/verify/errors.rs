//! Finds the errors that the original did not have, and the changes that may have caused them.

use super::comparison::{Comparison, Fault, get_start};
use crate::change::RefusalReason;
use crate::source_map::RegionKind;
use cudaxform_facts::{Kind, Node, NodeFlag, Parse, Position, Program, SuppressedError};
use rustc_hash::{FxHashMap, FxHashSet};

/// An error of the result, at its position in a project file of the result.
pub struct NewError {
    pub position: Position,
    pub message: String,
}

/// A file of the original, and the start of a line in it.
type Line = Position;

fn get_line(program: &Program, position: Position) -> Line {
    let source = program.source(position.file);
    let offset = if source.system { 0 } else { source.line_at(position.offset).start };
    Position { offset, ..position }
}

fn is_in_library(program: &Program, error: &SuppressedError) -> bool {
    program.source(error.position.file).system
}

/// The errors of `parse` in system headers that `baseline` does not have at the same position.
pub fn find_library_errors<'p>(
    (program, parse): (&'p Program, &'p Parse),
    (baseline_program, baseline): (&'p Program, &'p Parse),
) -> impl Iterator<Item = &'p SuppressedError> {
    let get_key = |program: &'p Program, error: &'p SuppressedError| {
        (program.source(error.position.file).path.as_path(), error.position.offset, &error.id)
    };
    let known = baseline.suppressed_errors.iter().map(|error| get_key(baseline_program, error));
    let known: FxHashSet<_> = known.collect();
    (parse.suppressed_errors.iter()).filter(move |error| {
        is_in_library(program, error) && !known.contains(&get_key(program, error))
    })
}

fn get_project_errors<'p>(
    program: &'p Program,
    parse: &'p Parse,
) -> impl Iterator<Item = (Position, &'p str)> {
    let suppressed = parse.suppressed_errors.iter().filter(|error| !is_in_library(program, error));
    let suppressed = suppressed.map(|error| (error.position, error.message.as_str()));
    parse.errors.iter().map(|(position, message)| (*position, message.as_str())).chain(suppressed)
}

impl<'p> Comparison<'p> {
    /// The errors of `new` in project files that `baseline`, a parse of the original text, lacks.
    /// An error may be worded differently once names have changed, but it stays on its line.
    pub fn find_project_errors(
        &mut self,
        (program, baseline): (&Program, &Parse),
        new: &'p Parse,
    ) -> Vec<NewError> {
        let mut counts_by_line = FxHashMap::<Line, usize>::default();
        let mut positions = FxHashSet::default();
        for (position, _) in get_project_errors(program, baseline) {
            let Some(file) = self.original.file(&program.source(position.file).path) else {
                continue;
            };
            positions.insert(Position { file, ..position });
            *counts_by_line.entry(Position { file, ..get_line(program, position) }).or_default() +=
                1;
        }
        let mut errors = Vec::new();
        for (position, message) in get_project_errors(self.result, new) {
            let line = self.locate(position).map(|old| get_line(self.original, old));
            let is_copy = self
                .new_tokens
                .get_origin(position)
                .position
                .is_some_and(|old| positions.contains(&old));
            match line.and_then(|line| counts_by_line.get_mut(&line)) {
                Some(count @ 1..) => *count -= 1,
                _ if is_copy => {}
                _ => errors.push(NewError { position, message: message.to_owned() }),
            }
        }
        // Where no build compiles the text, errors are expected, and only their number tells.
        let is_worse = get_project_errors(self.result, new).count()
            > get_project_errors(program, baseline).count();
        if !is_worse && (baseline.failed || baseline.speculative && !baseline.errors.is_empty()) {
            errors.clear();
        }
        errors
    }

    /// Errors cascade, so only those with the most direct cause count: new text at the error, then
    /// edits of its expression, then edits of the declarations that its line names, then
    /// edits of its function.
    pub fn blame_errors(&mut self, old: &'p Parse, errors: &[NewError]) -> Vec<Fault> {
        let main_file = get_start(old);
        let mut faults = Vec::new();
        for NewError { position, message } in errors {
            let region = self.new_tokens.get_origin(*position).region;
            let region = region.map(|id| self.edits.source_map.get_region(id));
            // Text that an edit copies from elsewhere, such as a default argument, is new there.
            let author = region.and_then(|region| match region.kind {
                RegionKind::Splice => {
                    let edit = self.edits.source_map.get_region(region.parent?);
                    let is_in_place = edit.file == region.file
                        && edit.range.start <= region.range.end
                        && region.range.start <= edit.range.end;
                    (!is_in_place).then_some(edit)
                }
                _ => Some(region),
            });
            let reason = match self.quote_line(*position) {
                line if line.is_empty() => format!("error in the result: {message}"),
                line => format!("error in the result: {message}: `{line}`"),
            };
            let remedy = "correct the rule's text, or narrow the rule with `where`";
            faults.push(Fault {
                obstacle: RefusalReason::new(
                    self.locate(*position).unwrap_or(main_file),
                    reason,
                    remedy,
                ),
                suspects: author.map_or_else(Vec::new, |region| region.changes.clone()),
            });
        }
        let is_unexplained =
            |faults: &[Fault]| faults.iter().all(|fault| fault.suspects.is_empty());
        if is_unexplained(&faults) {
            let nodes_by_line = self.find_nodes_on_lines(old, &faults);
            let get_nodes =
                |fault: &Fault| &nodes_by_line[&get_line(self.original, fault.obstacle.at)];
            for fault in &mut faults {
                let Position { file, offset } = fault.obstacle.at;
                let line = self.original.source(file).line_at(offset);
                fault.suspects = self.edits.find_changes(
                    Position { file, offset: line.start }..=Position { file, offset: line.end },
                );
                let nodes = get_nodes(fault).iter();
                fault.suspects.extend(nodes.flat_map(|&node| self.edits.find_changes_in(node)));
            }
            if is_unexplained(&faults) {
                for fault in &mut faults {
                    let symbols = get_nodes(fault).iter().filter_map(|node| node.symbol());
                    fault.suspects =
                        symbols.flat_map(|symbol| self.edits.find_changes_of(symbol)).collect();
                }
            }
            if is_unexplained(&faults) {
                for fault in &mut faults {
                    let bodies = get_nodes(fault)
                        .iter()
                        .filter_map(|node| node.enclosing_function()?.body());
                    fault.suspects =
                        bodies.take(1).flat_map(|body| self.edits.find_changes_in(body)).collect();
                }
            }
        }
        if is_unexplained(&faults) {
            faults.truncate(1);
        } else {
            faults.retain(|fault| !fault.suspects.is_empty());
        }
        faults
    }

    fn find_nodes_on_lines(
        &self,
        parse: &'p Parse,
        faults: &[Fault],
    ) -> FxHashMap<Line, Vec<Node<'p>>> {
        let get_line = |position| get_line(self.original, position);
        let mut nodes_by_line: FxHashMap<_, _> =
            faults.iter().map(|fault| (get_line(fault.obstacle.at), Vec::new())).collect();
        let nodes = self.original.get_roots(parse).flat_map(Node::subtree);
        for node in nodes.filter(|node| {
            node.is(NodeFlag::Expression) || matches!(node.kind(), Kind::TypeName | Kind::MacroUse)
        }) {
            if let Some(nodes) = nodes_by_line.get_mut(&get_line(node.position())) {
                nodes.push(node);
            }
        }
        nodes_by_line
    }
}
