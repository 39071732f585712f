//! Compares what `tests/recorder.cpp` prints with the launches that a plan should give.

use cudaxform_tests::generator::{Grid, Launch, MAX_BLOCKS, Plan, Program};
use std::collections::HashMap;
use std::iter::Peekable;

/// Whether `trace` is right. If the program has a refusal, a change may be left out, but whole.
pub fn is_expected(program: &Program, trace: &str, plan: Plan, is_refused: bool) -> bool {
    let Some(lines) = restore_grids(trace, plan, is_refused) else { return false };
    let mut lines = lines.iter().map(String::as_str).peekable();
    let mut arities = HashMap::new();
    // Only the exact plans say that a statement is never refused.
    let is_optional = is_refused && !plan.predicts_refusals();
    let mut open_range_count = 0;
    let mut launches = program.launches.iter().peekable();
    while let Some(launch) = launches.next() {
        let has_range = plan.nvtx && !launch.is_graph_node;
        let before = [("effect", launch.effect), ("announce", plan.announce), ("push", has_range)];
        // `check-launches` may clear an error that the program has handled.
        let before = [&before[..], &[("check", plan.check)]].concat();
        let mut markers = take_markers(&mut lines, &before);
        let printed = lines.next().unwrap_or_default();
        let choices = if is_refused { 0..8 } else { 7..8 };
        let mut choices = choices.map(|bits| [bits & 1, bits >> 1 & 1, bits >> 2]);
        let Some(choice) = choices.find(|&choice| format_launch(launch, choice) == printed) else {
            return false;
        };
        let arity = launch.arguments[choice[1]].len();
        // With a refusal, an equal line may be the program's own next launch.
        let is_ambiguous =
            is_refused && launches.peek().is_some_and(|next| next.grid == launch.grid);
        let is_repeated = plan.grid == Grid::Repeat
            && (!is_ambiguous || lines.clone().filter(|line| *line == printed).count() == 3)
            && lines.next_if_eq(&printed).is_some();
        let has_check = plan.check && !launch.is_graph_node && !launch.is_result_used;
        let after = [("synchronize", plan.synchronize), ("check", has_check), ("pop", has_range)];
        markers.retain(|&marker| marker != "check");
        markers.extend(take_markers(&mut lines, &after));
        let mut expected = before[..3].iter().chain(&after).filter(|(_, is_expected)| *is_expected);
        if !is_optional && !expected.all(|(marker, _)| markers.contains(marker)) {
            return false;
        }
        open_range_count += i32::from(markers.contains(&"push"));
        open_range_count -= i32::from(markers.contains(&"pop"));
        if *arities.entry(&launch.names[0]).or_insert(arity) != arity
            || plan.grid == Grid::Repeat && !is_repeated && !is_refused
            || markers.contains(&"effect") != launch.effect
            || open_range_count != 0
        {
            return false;
        }
    }
    lines.next().is_none()
}

/// Takes the next lines that are among the markers flagged in `expected`, each once.
fn take_markers<'a>(
    lines: &mut Peekable<impl Iterator<Item = &'a str>>,
    expected: &[(&str, bool)],
) -> Vec<&'a str> {
    let mut taken = Vec::new();
    while let Some(line) =
        lines.next_if(|&it| expected.contains(&(it, true)) && !taken.contains(&it))
    {
        taken.push(line);
    }
    taken
}

/// The three indices choose the old (0) or the new (1) name, arguments and stream.
fn format_launch(launch: &Launch, [name, arguments, stream]: [usize; 3]) -> String {
    let arguments: Vec<_> = launch.arguments[arguments].iter().map(i64::to_string).collect();
    let (name, grid, stream) = (&launch.names[name], launch.grid, launch.streams[stream]);
    format!("{name}({}) grid {grid} block 2 shared 0 stream {stream}", arguments.join(", "))
}

/// Replaces the launches of a grid pack by those that they stand for. None if they do not cover
/// each logical block once.
fn restore_grids(trace: &str, plan: Plan, is_refused: bool) -> Option<Vec<String>> {
    let (mut lines, mut covered_count) = (Vec::new(), 0);
    for line in trace.lines() {
        let Some((call, configuration)) = line.split_once(") grid ") else {
            lines.push(line.to_owned());
            continue;
        };
        let ((name, arguments), (grid, rest)) =
            (call.split_once('(')?, configuration.split_once(' ')?);
        let (dimensions, arguments): (Vec<_>, Vec<_>) =
            arguments.split(", ").partition(|it| it.starts_with('{'));
        let dimensions: Vec<usize> =
            dimensions.iter().flat_map(|it| it.trim_matches(['{', '}']).parse()).collect();
        let grid: usize = grid.parse().ok()?;
        let full_grid = match (plan.grid, &dimensions[..]) {
            (Grid::Keep | Grid::Repeat, []) => grid,
            (_, []) if is_refused => grid,
            (Grid::Stride, &[full]) if grid == full.min(MAX_BLOCKS) => full,
            (Grid::Slice, &[offset, full]) if offset == covered_count && grid <= MAX_BLOCKS => {
                covered_count += grid;
                if covered_count != full {
                    continue;
                }
                std::mem::take(&mut covered_count)
            }
            _ => return None,
        };
        lines.push(format!("{name}({}) grid {full_grid} {rest}", arguments.join(", ")));
    }
    (covered_count == 0).then_some(lines)
}
