//! Under rules that should not alter a result, generated kernels compute the same on the CPU
//! harness before and after the rewrite.

use crate::batch::{apply_rules, count_faults, format_source, plan_batches, split_programs};
use cudaxform_tests::generator::device_code::{PRELUDE, generate_program};
use cudaxform_tests::{Project, checkout, clang, translate_for_cpu};

const RULE_SETS: [&str; 8] = [
    r#"use = [{ from = "builtin:grid-slice", with = { max_blocks = 3 } }]"#,
    r#"use = [{ from = "builtin:grid-stride", with = { max_blocks = 3 } }]"#,
    r#"rule = [
  { id = "add", on = "function", name = "*::f*", edit = [{ op = "add-param", decl = "float weight", value = "0.5f" }] },
  { id = "remove", on = "function", name = "*::f*", edit = [{ op = "remove-param", name = "drop" }] },
  { id = "rename", on = "function", name = "*::f*", edit = [{ op = "rename", to = "g{{ function.name }}" }] },
]"#,
    r#"rule = [
  { id = "pass", on = "call", name = "scale", where = "call.args | length == 1", edit = [
    { op = "pass-down", decl = "Pair context", default = "Pair()" },
    { op = "add-argument", value = "{{ passed }}" },
  ] },
  { id = "capture", on = "param", where = "param.name == 'b'", edit = [{ op = "rename", to = "i" }] },
  { id = "shadow", on = "variable", where = "variable.name == 'sum'", edit = [{ op = "rename", to = "cell" }] },
]"#,
    r#"rule = [
  { id = "ends", on = "kernel", edit = [
    { op = "insert-at-start", text = "touch();" },
    { op = "insert-at-end", text = "touch();" },
  ] },
  { id = "const", on = "param", where = "param.name == 'a' and not param.modified", edit = [{ op = "add-attribute", attribute = "const" }] },
  { id = "inline", on = "function", name = "*::f*", edit = [{ op = "remove-attribute", attribute = "inline" }] },
  { id = "before", on = "call", name = "scale", edit = [{ op = "insert-before", text = "touch();" }] },
]"#,
    r#"rule = [
  { id = "scale", pattern = "scale($x)", types = { x = "unsigned" }, fix = "3u * $x" },
  { id = "double", pattern = "$x * 2u", types = { x = "unsigned" }, fix = "$x + $x" },
]"#,
    r#"rule = [
  { id = "reorder", on = "function", name = "*::f*_1", edit = [{ op = "reorder-params", order = ["b", "a"] }] },
  { id = "bundle", on = "function", name = "*::f*_2", edit = [{ op = "bundle-params", names = ["a", "b"], decl = "Operands operands" }] },
  { id = "template", on = "function", name = "*::f*_3", edit = [{ op = "param-to-template", name = "drop" }] },
]"#,
    r#"rule = [
  { id = "retype", on = "param", where = "param.name == 'drop'", edit = [{ op = "set-type", to = "unsigned long" }] },
  { id = "argument", on = "call", name = "*::f*_*", edit = [{ op = "set-argument", name = "drop", value = "8" }] },
]"#,
];

/// Returns a line for each program of `main.cu`, from the build that `definition` selects.
fn run_on_cpu(project: &Project, definition: &str) -> String {
    project.write("cpu.cpp", translate_for_cpu(&project.read("main.cu")));
    let harness = checkout().join("tests/grid/cpu.h");
    let flags = ["-std=c++17", "-w", "-D__managed__=", definition, "-include", harness.as_str()];
    project.run(clang(), &[&flags[..], &["cpu.cpp", "-o", "cpu"]].concat()).assert_exit_code(0);
    project.run(project.root.join("cpu"), &[]).assert_exit_code(0).stdout
}

/// Returns the numbers of programs that have changed, and of those that give another result.
fn check_batch(project: &Project, programs: &[String], definition: &str) -> (usize, usize) {
    let expected = run_on_cpu(project, definition);
    let refusals = apply_rules(project, false);
    let (after, actual) = (project.read("main.cu"), run_on_cpu(project, definition));
    assert_eq!([expected.lines().count(), actual.lines().count()], [programs.len(); 2]);
    let (mut changed_count, mut fault_count) = (0, 0);
    let texts = programs.iter().zip(split_programs(&after)).zip(refusals);
    for (((before, after), refusals), (expected, actual)) in
        texts.zip(expected.lines().zip(actual.lines()))
    {
        changed_count += usize::from(before != after);
        if actual != expected {
            fault_count += 1;
            println!("WRONG with {definition}: {actual}, expected {expected}\n{refusals}{after}");
        }
    }
    assert!(changed_count > 0 || programs.len() < 10, "no program has changed");
    (changed_count, fault_count)
}

#[test]
fn rewritten_kernels_compute_the_same_results() {
    let (seed, batches) = plan_batches(15 * RULE_SETS.len() as u64, RULE_SETS.len());
    let (mut fault_count, mut changed_counts) = (0, [0; RULE_SETS.len()]);
    for (batch_index, indices) in batches.iter().enumerate() {
        let programs: Vec<_> = indices.clone().map(|index| generate_program(seed, index)).collect();
        let format_call = |index| format!("  p{index}::run();\n  print_state();\n");
        let texts = programs.iter().map(String::as_str);
        let source = format_source(PRELUDE, texts, indices.clone(), format_call);
        let (round, rule_index) = (batch_index / RULE_SETS.len(), batch_index % RULE_SETS.len());
        // The compile command never defines `OTHER`.
        let definition = ["-DOTHER", "-UOTHER"][round % 2];
        let name = format!("device-code-{seed}-{}", indices.start);
        let rules = format!("version = 1\n{}\n", RULE_SETS[rule_index]);
        fault_count += count_faults(&name, &source, &rules, |project| {
            let (changed_count, fault_count) = check_batch(project, &programs, definition);
            changed_counts[rule_index] += changed_count;
            fault_count
        });
    }
    let share = batches.last().unwrap().end / RULE_SETS.len();
    println!(
        "seed {seed}: of about {share} programs for each set of rules, {changed_counts:?} changed"
    );
    assert_eq!(fault_count, 0);
    assert!(changed_counts.iter().all(|count| count * 3 >= share), "{changed_counts:?}");
}
