//! Messages about `#if` branches that no compile command enables.

use crate::change::RefusalReason;
use cudaxform_facts::{Condition, Node, Parse, Position, Program, Solution, flags};

/// Returns the macro definitions that enable the skipped branch at `position`.
fn find_definitions(program: &Program, position: Position) -> Solution {
    let parses = program.parses_of(position.file).iter().map(|&it| &program.parses[it]);
    let skipped = parses.filter(|parse| !parse.speculative).flat_map(|parse| &parse.skipped);
    let ranges =
        skipped.filter(|(file, it)| *file == position.file && it.contains(&position.offset));
    let start = ranges.map(|(_, range)| range.start).min().unwrap_or(usize::MAX);
    let mut conditions = program.source(position.file).conditions_at(position.offset);
    conditions.retain(|condition| condition.branch >= start);
    Condition::joint_solutions(&conditions, &[]).into_iter().next().unwrap_or_default()
}

/// `has_failed`: a parse with `definitions` has errors, so a compile command with them would too.
fn format_remedy(definitions: &Solution, has_failed: bool) -> String {
    let flags = flags(definitions);
    let repair = match (has_failed, flags.is_empty()) {
        (true, true) => "correct that error".to_owned(),
        (true, false) => format!("correct the error that {flags} causes"),
        (false, true) => "add a compile command that enables this branch".to_owned(),
        (false, false) => format!("add a compile command with {flags}"),
    };
    match definitions.iter().find(|(_, value)| value.is_some()) {
        Some((name, _)) => format!(
            "if no build defines `{name}`, pass `--never-defined {name}` or list it in `never_defined`; otherwise {repair}"
        ),
        None => repair,
    }
}

/// Returns the remedy for text at `position`, in a branch that could not be parsed.
pub fn get_branch_remedy(program: &Program, position: Position) -> String {
    let parses = program.parses_of(position.file).iter().map(|&it| &program.parses[it]);
    let has_failed = parses.filter(|it| it.speculative).any(|parse| !parse.errors.is_empty());
    format_remedy(&find_definitions(program, position), has_failed)
}

/// Returns the start of each branch that `parse` compiles and that the build of its file skips.
fn find_enabled_branches(program: &Program, parse: &Parse) -> Vec<Position> {
    let built =
        program.parses.iter().find(|it| !it.speculative && it.files.first() == parse.files.first());
    let skipped = built.into_iter().flat_map(|built| &built.skipped);
    let starts = skipped.filter(|(file, _)| !program.source(*file).system).map(|(file, range)| {
        Position { file: *file, offset: program.source(*file).next_line(range.start) }
    });
    let is_compiled = |start: &Position| {
        !parse.skipped.iter().any(|(file, it)| *file == start.file && it.contains(&start.offset))
    };
    starts.filter(is_compiled).collect()
}

/// Completes `reason` for `node`, which has an error only in the parse of an inactive branch.
pub fn create_branch_obstacle(node: Node<'_>, reason: &str) -> RefusalReason {
    let (program, position) = (node.program, node.position());
    let mut parses = program.parses_of(position.file).iter().map(|&it| &program.parses[it]);
    let parse =
        parses.find(|it| it.speculative && it.node_ranges.iter().any(|ids| ids.contains(&node.id)));
    let get_distance =
        |other: Position| (other.file != position.file, other.offset.abs_diff(position.offset));
    let errors = parse.into_iter().flat_map(|parse| &parse.errors);
    let error =
        errors.min_by_key(|(at, _)| get_distance(*at)).map(|(_, text)| format!(" ({text})"));
    let mut branches = parse.map_or_else(Vec::new, |parse| find_enabled_branches(program, parse));
    branches.sort_by_key(|&start| get_distance(start));
    let mut solutions = branches.into_iter().map(|start| find_definitions(program, start));
    let definitions = solutions.find(|it| !it.is_empty()).unwrap_or_default();
    let cause = match definitions.is_empty() {
        true => "under the macros of another branch".to_owned(),
        false => format!("with {}, which another branch needs", flags(&definitions)),
    };
    let reason = format!("{reason} {cause}{}", error.unwrap_or_default());
    RefusalReason::new(position, reason, format_remedy(&definitions, true))
}
