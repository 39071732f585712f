//! A run on a few files of a database reads only what it must, and gives what reading all gives.

use cudaxform_tests::scene::one_rule;
use cudaxform_tests::{CommandOutput, Project, built};

const ADD: &str = "on = 'kernel'\nedit = [{ op = 'add-param', decl = 'int tick', value = '0' }]";
const OWN: &str = "__global__ void step(int n) {}\nvoid run() { step<<<1, 1>>>(1); }\n";
const BYSTANDERS: usize = 10;

/// Runs on the first file, with and without the shortcut, and checks how many files it reads.
#[track_caller]
fn diff(rule: &str, files: &[(&str, &str)], read: Option<usize>) -> CommandOutput {
    let project = Project::with(files);
    project.write("rules.toml", one_rule(rule));
    let others: Vec<_> = (0..BYSTANDERS).map(|index| format!("other{index}.cu")).collect();
    for (index, name) in others.iter().enumerate() {
        project.write(name, format!("__global__ void other{index}() {{}}\n"));
    }
    let names = files.iter().map(|(name, _)| *name).chain(others.iter().map(String::as_str));
    let units: Vec<_> = names.filter(|name| name.ends_with(".cu")).collect();
    project.database(&units, &[]);
    let run = |variable: &str| {
        let mut command = project.command(built("cudaxform"));
        CommandOutput::of(command.env(variable, "absent").args(["diff", "--partial", files[0].0]))
    };
    let (narrow, whole) = (run("UNUSED"), run("CPATH"));
    let count = |read: usize| format!("; {read} file{} read", if read == 1 { "" } else { "s" });
    let expected =
        whole.get_output_text().replace(&count(units.len()), &count(read.unwrap_or(units.len())));
    assert!(whole.get_output_text().contains(&count(units.len())), "{}", whole.get_output_text());
    assert_eq!((narrow.code, narrow.get_output_text()), (whole.code, expected));
    narrow
}

#[test]
fn a_file_that_nothing_else_uses_is_read_alone() {
    diff(ADD, &[("a.cu", OWN)], Some(1)).assert_output_contains("step<<<1, 1>>>(1, 0)");
    let report = "on = 'launch'\nmessage = '{{ launch.kernel.name }} on {{ launch.grid.x }}'";
    diff(report, &[("a.cu", OWN)], Some(1)).assert_output_contains("step on 1");
}

#[test]
fn every_way_to_use_a_name_brings_its_file_in() {
    let users = [
        "__global__ void step(int);\nvoid b() { step<<<2, 2>>>(2); }\n",
        "#define NAME(a, b) a##b\n__global__ void NAME(st, ep)(int);\nvoid b() { NAME(st, ep)<<<2, 2>>>(2); }\n",
        "#define NAME(a, b, c, d) a##b##c##d\n__global__ void NAME(s, t, e, p)(int);\nvoid b() { NAME(s, t, e, p)<<<2, 2>>>(2); }\n",
        "#include \"user.h\"\n",
        "#define USER \"user.h\"\n#include USER\n",
    ];
    for user in users {
        let files = [("a.cu", OWN), ("b.cu", user), ("user.h", users[0])];
        diff(ADD, &files, Some(2)).assert_output_contains("<<<2, 2>>>(2, 0)");
    }
}

#[test]
fn an_obstacle_in_another_file_is_found() {
    let lookup = "#include <cuda.h>\nvoid b(CUfunction *f, CUmodule m) { cuModuleGetFunction(f, m, \"_Z4stepi\"); }\n";
    diff(ADD, &[("a.cu", OWN), ("b.cu", lookup)], None)
        .assert_output_contains("is looked up by this string");
    let generated = "#include \"generated.h\"\n";
    diff(ADD, &[("a.cu", OWN), ("b.cu", generated)], None)
        .assert_output_contains("what was not read could use");
    let conditional = format!("#if __cplusplus > 1\n{generated}#endif\n");
    diff(ADD, &[("a.cu", OWN), ("b.cu", &conditional)], None)
        .assert_output_contains("what was not read could use");
}

#[test]
fn other_expansions_of_an_edited_macro_count() {
    let files = [
        ("a.cu", "#include \"go.h\"\nstatic __global__ void k() {}\nvoid a() { GO(k); }\n"),
        ("b.cu", "#include \"go.h\"\nstatic __global__ void j() {}\nvoid b() { GO(j); }\n"),
        ("go.h", "#define GO(kernel) kernel<<<1, 1>>>()\n"),
    ];
    diff(ADD, &files, None).assert_exit_code(1).assert_output_contains("refused");
}

#[test]
fn what_looks_further_reads_all() {
    let caller = ("b.cu", "void run();\nvoid outer() { run(); }\n");
    let callers = "on = 'function'\nmessage = 'by {{ function.callers | join }}'";
    diff(callers, &[("a.cu", OWN), caller], None).assert_output_contains("by outer");
    let definition = ("b.cu", "void later(int named) {}\n");
    let parameters = "on = 'param'\nmessage = 'is {{ param.name }}'";
    diff(parameters, &[("a.cu", "void later(int);\n"), definition], None)
        .assert_output_contains("cudaxform: 0 to change");
    let held = "__global__ void step(int n) {}\nvoid (*held)(int) = step;\n";
    diff(ADD, &[("a.cu", held)], None).assert_output_contains("(*held)(int, int");
}

#[test]
fn an_address_that_leaves_the_file_untyped_is_followed() {
    let files = [
        (
            "a.cu",
            "static __global__ void step(int n) {}\nconst void *get() { return (const void *)step; }\n",
        ),
        (
            "b.cu",
            "const void *get();\nvoid b(int n) { void *args[] = {&n}; cudaLaunchKernel(get(), 1, 1, args, 0, 0); }\n",
        ),
    ];
    diff(ADD, &files, None).assert_output_contains("b.cu");
}

#[test]
fn whatever_a_rule_edits_brings_in_its_other_declarations_and_uses() {
    let widen = "on = 'variable'\nedit = [{ op = 'replace', part = 'type', with = 'long' }]";
    let files = [("a.cu", "int counter;\n"), ("b.cu", "extern int counter;\n")];
    diff(widen, &files, Some(2)).assert_output_contains("+extern long counter;");
    let files = [
        ("a.cu", "__global__ void step(int tick) {}\n"),
        ("b.cu", "__global__ void step(int tick);\nvoid b(int frame) { step<<<1, 1>>>(frame); }\n"),
    ];
    diff(ADD, &files, None).assert_output_contains("something other than");
}

#[test]
fn values_from_other_files_count() {
    let files = [
        ("a.cu", "#include \"size.h\"\n__global__ void k() {}\nvoid a() { k<<<1, size>>>(); }\n"),
        ("b.cu", "#include \"size.h\"\nconst int size = 256;\n"),
        ("size.h", "extern const int size;\n"),
    ];
    diff("on = 'launch'\nmessage = 'of {{ launch.block.size }}'", &files, None)
        .assert_output_contains("of 256");
    let files = [
        (
            "a.cu",
            "cudaLaunchConfig_t make();\n__global__ void k() {}\nvoid a() { cudaLaunchConfig_t c = make(); cudaLaunchKernelEx(&c, k); }\n",
        ),
        (
            "b.cu",
            "cudaStream_t own;\ncudaLaunchConfig_t make() { cudaLaunchConfig_t c = {}; c.stream = own; return c; }\n",
        ),
    ];
    let stream = "on = 'launch'\nmessage = 'is {{ 1 if launch.on_default_stream else 0 }}'";
    diff(stream, &files, None).assert_output_contains("is 0");
}

#[test]
fn a_name_that_is_nowhere_is_still_warned_of() {
    let named = |name: &str| format!("name = '{name}'\n{ADD}");
    diff(&named("stpe"), &[("a.cu", OWN)], None).assert_output_contains("warning");
    assert!(
        !diff(&named("other3"), &[("a.cu", OWN)], Some(1)).get_output_text().contains("warning")
    );
}
