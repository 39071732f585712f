//! Programs share a translation unit, since reading CUDA's headers costs more than they do.

use cudaxform_tests::{Project, fixture, get_setting};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

const SEPARATOR: &str = "// program\n";

/// Returns the seed, and the indices of the programs in each batch. A short run has smaller
/// batches, so that it still has `min_batch_count` sets of rules.
pub fn plan_batches(default_count: u64, min_batch_count: usize) -> (u64, Vec<Range<usize>>) {
    let count = get_setting("CUDAXFORM_PROGRAMS", default_count) as usize;
    let size = (count / min_batch_count).clamp(1, 50);
    let batches = (0..count).step_by(size).map(|first| first..count.min(first + size));
    (get_setting("CUDAXFORM_SEED", 1), batches.collect())
}

/// `format_call` gives the statements that run the program with that index.
pub fn format_source<'a>(
    prelude: &str,
    programs: impl Iterator<Item = &'a str>,
    indices: Range<usize>,
    format_call: impl Fn(usize) -> String,
) -> String {
    let programs: String = programs.flat_map(|text| [SEPARATOR, text]).collect();
    let calls: String = indices.map(format_call).collect();
    format!("{prelude}{programs}{SEPARATOR}int main() {{\n{calls}}}\n")
}

pub fn split_programs(source: &str) -> impl Iterator<Item = &str> {
    source.split(SEPARATOR).skip(1)
}

/// Rewrites `main.cu`. Returns, for each program, the refusals that point into it.
pub fn apply_rules(project: &Project, is_idempotent: bool) -> Vec<String> {
    let before = project.read("main.cu");
    project.database(&["main.cu"], &[]);
    let output = project.cudaxform(&["apply", "--partial"]);
    assert!(matches!(output.code, Some(0 | 1)), "{}", output.get_output_text());
    let faults = [": not parsed: ", "nothing was w"];
    for fault in faults.into_iter().chain(is_idempotent.then_some("own output again")) {
        assert!(
            !output.get_output_text().contains(fault),
            "`{fault}` is in:\n{}",
            output.get_output_text()
        );
    }
    let lines: Vec<_> = before.split_inclusive('\n').collect();
    let mut refusals = vec![String::new(); split_programs(&before).count()];
    for ((_, line), reasons) in fixture::refusals(&output) {
        let refusal = format!("{:?}: {reasons:?}\n", lines[line - 1]);
        let count = lines[..line].iter().filter(|&&text| text == SEPARATOR).count();
        assert!(count > 0, "a refusal points into the prelude: {refusal}");
        refusals[count - 1] += &refusal;
    }
    // A failed verification that no change accounts for refuses all in the translation unit.
    if output.get_output_text().contains(" 0 changed in 0 files") {
        let all = refusals.concat();
        refusals.fill(all);
    }
    refusals
}

/// Runs `check` on a project with `source` and `rules`, and returns its number of faults.
/// If there are any, both files are kept under `name`.
pub fn count_faults(
    name: &str,
    source: &str,
    rules: &str,
    check: impl FnOnce(&Project) -> usize,
) -> usize {
    let project = Project::with(&[("main.cu", source), ("rules.toml", rules)]);
    let fault_count = catch_unwind(AssertUnwindSafe(|| check(&project))).unwrap_or(1);
    if fault_count > 0 {
        let stem = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(format!("{stem}.cu"), source).unwrap();
        std::fs::write(format!("{stem}.toml"), rules).unwrap();
        println!("{fault_count} faults in {stem}.cu");
    }
    fault_count
}
