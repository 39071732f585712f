//! The plugin in a user's own compile.

use cudaxform_tests::Project;
use serde_json::{Value, json};

const ADD_TICK: &str = r#"version = 1
[[rule]]
id = "tick"
on = "kernel"
edit = [{ op = "add-param", decl = "int tick", value = "7" }]
"#;
const PTX: [&str; 4] = ["--cuda-device-only", "-S", "-o", "-"];

fn facts(source: &str) -> Value {
    let project = Project::with(&[("main.cu", source)]);
    let cccl = format!("-isystem{}/include/cccl", cudaxform_tests::toolkit());
    let ran = project.plugin(&["mode=facts"], &[&cccl, "-fsyntax-only", "main.cu"]);
    serde_json::from_str(&ran.stdout)
        .unwrap_or_else(|error| panic!("{error}: {}", ran.get_output_text()))
}

#[test]
fn all_four_slots_give_their_variables() {
    let facts = facts(
        "__global__ void k(int, int = 2) {}
         #define ID(x) x
         void f(int n, unsigned long bytes, cudaStream_t queue) {
           const dim3 Dg(n, 2);
           k<<<dim3(Dg), ID((n)), (int)bytes, static_cast<cudaStream_t>(queue)>>>(n++);
         }",
    );
    assert_eq!(facts["version"], 1);
    let launch = &facts["launches"][0];
    let variables =
        ["grid", "block", "shared", "stream"].map(|slot| &launch[slot]["variable"]["name"]);
    assert_eq!(variables, ["Dg", "n", "bytes", "queue"]);
    assert_eq!(launch["grid"]["y"]["value"], 2);
    assert_eq!(launch["block"]["text"], "ID((n))");
    let block =
        ["category", "parenthesized", "converted_to_prvalue"].map(|field| &launch["block"][field]);
    assert_eq!(block, [&json!("lvalue"), &json!(true), &json!(true)]);
    assert_eq!(launch["args"][0]["has_side_effects"], true);
    assert_eq!(
        (&launch["args"][1]["written"], &launch["args"][1]["value"]),
        (&json!(false), &json!(2))
    );
    assert_eq!((&launch["line"], &launch["function"]["name"]), (&json!(5), &json!("f")));
}

#[test]
fn every_kind_of_fact_is_printed() {
    let facts = facts(
        "#include <cooperative_groups.h>
         #define RUN(k) k<<<1, 1>>>(nullptr, nullptr)
         template <class T> __global__ void __launch_bounds__(64) copy(T *to, T *__restrict__ from) {
           __managed__ int rejected;
           *to = from[cooperative_groups::this_thread_block().group_index().x];
           __syncthreads();
         }
         void (*table[])(int *, int *) = {copy<int>};
         void f(cudaDeviceProp &p) {
           RUN(copy<float>);
           (*table[0])<<<1, 1>>>(nullptr, nullptr);
           p.major = cudaGetLastError();
         }",
    );
    let kernel = &facts["kernels"][0];
    assert_eq!(kernel["instantiations"], json!(["copy<float>", "copy<int>"]));
    assert_eq!(kernel["attributes"], json!(["__global__", "__launch_bounds__(64)"]));
    assert_eq!(
        (&kernel["builtins"], &kernel["barriers"]),
        (&json!(["blockIdx"]), &json!(["__syncthreads"]))
    );
    assert_eq!([0, 1].map(|index| &kernel["params"][index]["read_only"]), [false, true]);
    assert_eq!(
        (&facts["variables"][0]["space"], &facts["variables"][0]["local"]),
        (&json!("managed"), &json!(true))
    );
    let [direct, indirect] = [0, 1].map(|index| &facts["launches"][index]);
    assert_eq!((&direct["in_macro"], &direct["expanded"]["line"]), (&json!(true), &json!(10)));
    assert_eq!(
        (&indirect["kernel"], &indirect["callee"]["text"]),
        (&Value::Null, &json!("(*table[0])"))
    );
    let named = |kind: &str, name: &str| {
        facts[kind].as_array().unwrap().iter().find(|fact| fact["name"] == name).unwrap().clone()
    };
    assert_eq!(named("calls", "cudaGetLastError")["result_used"], true);
    assert_eq!(named("references", "major")["assigned"], true);
    assert_eq!(named("references", "RUN")["kind"], "macro");
    assert_eq!(named("includes", "cooperative_groups.h")["angled"], true);
}

#[test]
fn host_and_device_compile_the_same_rewritten_header() {
    let header =
        "__global__ void k(int *out) {\n#if __CUDA_ARCH__ >= 700\n  *out = 1;\n#endif\n}\n";
    let main = "#include \"k.cuh\"\nvoid f() { k<<<1, 1>>>(nullptr); }\n";
    let project =
        Project::with(&[("rules.toml", ADD_TICK), ("src/k.cuh", header), ("src/main.cu", main)]);
    project
        .plugin(&[], &[&PTX[..], &["src/main.cu"]].concat())
        .assert_exit_code(0)
        .assert_output_contains(".entry _Z1kPii(");
    project.plugin(&[], &["-c", "-MD", "src/main.cu"]).assert_exit_code(0);
    project.run("nm", &["-C", "main.o"]).assert_output_contains("k(int*, int)");
    let dependencies = project.read("main.d");
    assert!(dependencies.starts_with("main.o: src/main.cu") && dependencies.contains("rules.toml"));
    assert_eq!(project.read("src/k.cuh"), header);
}

#[test]
fn lines_stay_the_users() {
    let rules = r#"version = 1
        use = ["builtin:check-launches", "builtin:launch-ex", "builtin:hoist-constants"]"#;
    let main = "__global__ void k(int, int) {}
void f() {
  __constant__ int table[] = {
    1, 2};
  k<<<1, 1>>>(table[0], // first
              2);
  static_assert(__LINE__ == 7, \"\");
  int unused;
}
__global__ void last(int *p) { *p = 1; }
";
    let project = Project::with(&[("rules.toml", rules), ("main.cu", main)]);
    let ran =
        project.plugin(&[], &[&PTX[..], &["-g", "-Wall", "main.cu"]].concat()).assert_exit_code(0);
    let ran = ran.assert_output_contains("main.cu:8:7: warning: unused variable");
    let last = ran.stdout.split(".entry _Z4lastPi").nth(1).unwrap();
    assert!(
        last.lines().any(|line| line.trim().starts_with(".loc") && line.contains(" 10 ")),
        "{last}"
    );
}

#[test]
fn only_the_error_that_a_rule_repairs_goes_unreported() {
    let main = "void f() {\n  __device__ int counter;\n  undeclared();\n}\n";
    let project = Project::with(&[("main.cu", main)]);
    let ran =
        project.plugin(&["rules=builtin:hoist-constants"], &["-c", "main.cu"]).assert_exit_code(1);
    let ran = ran.assert_output_contains("main.cu:3:3: error: use of undeclared identifier");
    assert_eq!(ran.stderr.matches("error:").count(), 1, "{}", ran.stderr);
}

#[test]
fn messages_are_printed_once_for_all_passes() {
    let rules = format!("{ADD_TICK}[[rule]]\nid = \"seen\"\non = \"launch\"\n");
    let project = Project::with(&[
        ("rules.toml", &rules),
        ("good.cu", "__global__ void k() {}\nvoid f() { k<<<1, 1>>>(); }\n"),
        ("bad.cu", "__global__ void k(float tick) {}\n"),
    ]);
    let compile = |file| project.plugin(&[], &["--cuda-gpu-arch=sm_90", "-fsyntax-only", file]);
    assert_eq!(
        compile("good.cu").assert_exit_code(0).stderr.matches("[cudaxform:seen]").count(),
        1
    );
    let refused = compile("bad.cu")
        .assert_exit_code(1)
        .assert_output_contains("bad.cu:1:25: error: `k` already has");
    assert_eq!(refused.stderr.matches("[cudaxform:tick]").count(), 1);
}

#[test]
fn a_change_that_other_files_could_miss_is_left_to_the_command() {
    let main = "extern \"C\" __global__ void k(int) {}\nvoid f() { k<<<1, 1>>>(1); }\n";
    let by_launches = ADD_TICK.replace("edit =", "where = \"kernel.launches\"\nedit =");
    let project =
        Project::with(&[("rules.toml", ADD_TICK), ("other.toml", &by_launches), ("main.cu", main)]);
    project.plugin(&[], &["-fsyntax-only", "main.cu"]).assert_exit_code(0);
    project
        .plugin(&["rules=other.toml"], &["-fsyntax-only", "main.cu"])
        .assert_exit_code(1)
        .assert_output_contains("use the `cudaxform` command");
}

#[test]
fn mistakes_in_options_and_rules_are_named() {
    let typo = ADD_TICK.replace("edit =", "where = \"kernel.parms\"\nedit =");
    let main = "__global__ void k() {}\n";
    let project =
        Project::with(&[("rules.toml", ADD_TICK), ("typo.toml", &typo), ("main.cu", main)]);
    let run = |options: &[&str]| {
        project
            .plugin(options, &["--cuda-host-only", "-fsyntax-only", "main.cu"])
            .assert_exit_code(1)
    };
    run(&["rules=typo.toml"])
        .assert_output_contains("typo.toml:5:17")
        .assert_output_contains("did you mean `params`?");
    run(&["mode=patch"]).assert_output_contains("unknown mode `patch`");
    run(&["mode=emit", "out=."]).assert_output_contains("would overwrite the source file");
    assert_eq!(project.read("main.cu"), main);
}

#[test]
fn a_crash_in_the_analysis_is_an_error_and_not_a_missed_rewrite() {
    let main = "#if __CUDA_ARCH__ == 800\n#pragma clang __debug crash\nk;\n#endif\n__global__ void k() {}\n";
    let project = Project::with(&[("rules.toml", ADD_TICK), ("main.cu", main)]);
    let ran = project.plugin(&[], &["--cuda-host-only", "-fsyntax-only", "main.cu"]);
    ran.assert_exit_code(1)
        .assert_output_contains("cudaxform: clang crashed while reading the file");
}

#[test]
fn a_rule_cannot_read_the_launches_of_a_kernel_that_a_header_declares() {
    let rules = r#"version = 1
        [[rule]]
        id = "bounds"
        on = "kernel"
        where = "kernel.launches | length == 1"
        edit = [{ op = "add-attribute", attribute = "__launch_bounds__(32)" }]"#;
    let source = "__global__ void k() {}\nvoid run() { k<<<1, 32>>>(); }\n";
    let project = Project::with(&[
        ("rules.toml", rules),
        ("k.cuh", "__global__ void k();\n"),
        ("alone.cu", source),
        ("shared.cu", &format!("#include \"k.cuh\"\n{source}")),
    ]);
    project
        .plugin(&[], &[&PTX[..], &["alone.cu"]].concat())
        .assert_exit_code(0)
        .assert_output_contains(".maxntid 32");
    let ran = project.plugin(&[], &["--cuda-host-only", "-fsyntax-only", "shared.cu"]);
    ran.assert_exit_code(1).assert_output_contains("other files may have more of them");
}
