//! After a rewrite, a generated program compiles and makes the same launches but for the changes
//! asked for.

use crate::batch::{apply_rules, count_faults, format_source, plan_batches, split_programs};
use crate::trace::is_expected;
use cudaxform_tests::generator::{AddressFlowTracer, Lowering, PRELUDE, Plan, Program};
use cudaxform_tests::{Project, checkout, clang, toolkit};

#[derive(Debug, Default)]
struct Totals {
    programs: usize,
    launches: usize,
    compiled_by_nvcc: usize,
    through_plugin: usize,
    with_packs: usize,
    refused: usize,
    refused_with_packs: usize,
}

/// Returns what the project's program prints when it is linked to the recorder.
fn record_trace(project: &Project, recorder: &str, plan: Plan) -> String {
    // Clang registers the kernels only if it has device code to embed, and any file will do.
    let embed = ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", "rules.toml"];
    let path = format!("--cuda-path={}", toolkit());
    let host = [&[&path, "--cuda-host-only", "-w", "-c", "main.cu"], &embed[..]].concat();
    let compiled = match plan.route {
        AddressFlowTracer::Clang => project.run(clang(), &host),
        AddressFlowTracer::Nvcc => project.nvcc(&["-w", "-c", "main.cu"]),
        AddressFlowTracer::Plugin => project.plugin(&[], &host),
    };
    compiled.assert_exit_code(0);
    project.run(clang(), &["main.o", recorder, "-o", "main"]).assert_exit_code(0);
    project.run(project.root.join("main"), &[]).assert_exit_code(0).stdout
}

/// Whether `after` has the kernels, chevrons and comments that it should, which no trace shows.
fn keeps_text(before: &str, after: &str, plan: Plan, is_refused: bool) -> bool {
    let count_both = |marker| [before, after].map(|text| text.matches(marker).count());
    let [kernels, chevrons, line_comments, block_comments] =
        ["__global__", "<<<", "//", "/*"].map(count_both);
    let has_expected_chevrons = match plan.lowering {
        Lowering::Keep => chevrons[1] == chevrons[0],
        // A macro stays as it is if all its uses are replaced.
        _ => is_refused || after.lines().all(|it| it.starts_with("#define") || !it.contains("<<<")),
    };
    has_expected_chevrons
        && kernels[1] == kernels[0]
        && block_comments[1] == block_comments[0]
        && line_comments[1] >= line_comments[0]
}

/// Returns the number of programs with a fault.
fn check_batch(
    project: &Project,
    programs: &[Program],
    plan: Plan,
    recorder: &str,
    totals: &mut Totals,
) -> usize {
    let refusals = match plan.route {
        AddressFlowTracer::Plugin => vec![String::new(); programs.len()],
        _ => apply_rules(project, plan.is_idempotent()),
    };
    let (after, trace) = (project.read("main.cu"), record_trace(project, recorder, plan));
    let results = split_programs(&after).zip(trace.split("program\n").skip(1));
    let mut fault_count = 0;
    for ((program, refusals), (after, trace)) in programs.iter().zip(refusals).zip(results) {
        let (is_refused, is_predicted) = (!refusals.is_empty(), plan.predicts_refusals());
        totals.programs += 1;
        totals.launches += program.launches.len();
        totals.compiled_by_nvcc += usize::from(plan.route == AddressFlowTracer::Nvcc);
        totals.through_plugin += usize::from(plan.route == AddressFlowTracer::Plugin);
        totals.with_packs += usize::from(!is_predicted);
        totals.refused += usize::from(is_refused);
        totals.refused_with_packs += usize::from(is_refused && !is_predicted);
        if is_refused && is_predicted && !program.obstructed {
            fault_count += 1;
            println!("REFUSED with no cause, {plan:?}\n{refusals}{}", program.text);
        } else if !is_expected(program, trace, plan, is_refused)
            || !keeps_text(&program.text, after, plan, is_refused)
        {
            fault_count += 1;
            println!("WRONG, {plan:?}\n{refusals}{after}{trace}");
        }
    }
    fault_count
}

#[test]
fn rewritten_programs_make_the_launches_asked_for() {
    let tools = Project::with(&[]);
    let (recorder, include) = (checkout().join("tests/recorder.cpp"), toolkit().join("include"));
    tools
        .run(clang(), &["-c", recorder.as_str(), "-isystem", include.as_str()])
        .assert_exit_code(0);
    let recorder = tools.root.join("recorder.o");
    let (seed, batches) = plan_batches(200, 10);
    let (mut totals, mut fault_count) = (Totals::default(), 0);
    for (batch_index, indices) in batches.iter().enumerate() {
        let plan = Plan::generate(seed, batch_index);
        let programs: Vec<_> =
            indices.clone().map(|index| Program::generate(seed, index, plan)).collect();
        let texts = programs.iter().map(|program| program.text.as_str());
        let format_call =
            |index| format!("  puts(\"program\");\n  p{index}::run((cudaStream_t)9);\n");
        let source = format_source(PRELUDE, texts, indices.clone(), format_call);
        let name = format!("launches-{seed}-{}", indices.start);
        fault_count += count_faults(&name, &source, &plan.format_rules(), |project| {
            check_batch(project, &programs, plan, recorder.as_str(), &mut totals)
        });
    }
    println!("seed {seed}: {totals:?}");
    assert_eq!((fault_count, totals.programs), (0, batches.last().unwrap().end));
    // A refusal excuses a missing change, so the packs' results must not all rest on one.
    assert!(totals.refused_with_packs * 4 <= totals.with_packs * 3, "{totals:?}");
}
