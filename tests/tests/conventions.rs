//! New text follows the project's checks, headers and layout.

use cudaxform_tests::Project;

const KERNEL: &str = "__global__ void k() {}\n";
const CHECK: &str = "#define CHECK(call) do { if (call) throw 1; } while (0)\n";
const HELPER_RULES: &str = "version = 1
helper_header = \"include/helpers.cuh\"
use = [{ from = \"builtin:check-launches\", with = { exit_in_libraries = true } }]\n";

fn apply_pack(pack: &str, options: &[&str], main: &str) -> String {
    let project = Project::with(&[("main.cu", main)]);
    let rules = format!("--rules=builtin:{pack}");
    project.cudaxform(&[&["apply", &rules, "main.cu"], options].concat()).assert_exit_code(0);
    project.read("main.cu")
}

#[test]
fn the_projects_check_is_found_and_its_header_is_included() {
    let project = Project::with(&[
        ("include/check.h", &format!("#pragma once\n{CHECK}")),
        ("src/start.cu", "#include \"../include/check.h\"\nvoid start() { CHECK(cudaFree(0)); }\n"),
        ("src/run.cu", &format!("{KERNEL}void run() {{\n  k<<<1, 1>>>();\n}}\n")),
    ]);
    project.cudaxform(&["apply", "--rules=builtin:check-launches", "src"]).assert_exit_code(0);
    let expected = format!(
        "#include \"../include/check.h\"\n{KERNEL}void run() {{\n  k<<<1, 1>>>();\n  CHECK(cudaGetLastError());\n}}\n"
    );
    assert_eq!(project.read("src/run.cu"), expected);
}

#[test]
fn the_function_behind_another_files_check_macro_is_used() {
    let header = "#pragma once\nvoid check(cudaError_t error, const char *file, int line);\n";
    let main = "#include \"check.h\"\n#define check(e) (check(e, __FILE__, __LINE__))
void start() { check(cudaSetDevice(0)); }\n";
    let other = "#include \"check.h\"\nvoid stop() { cudaFree(0); }\n";
    let project = Project::with(&[("check.h", header), ("main.cu", main), ("other.cu", other)]);
    project
        .cudaxform(&["apply", "--rules=builtin:check-calls", "main.cu", "other.cu"])
        .assert_exit_code(0);
    assert_eq!(
        project.read("other.cu"),
        other.replace("cudaFree(0)", "check(cudaFree(0), __FILE__, __LINE__)")
    );
}

#[test]
fn a_check_macro_that_is_a_block_precedes_no_else_and_shares_a_wait() {
    let main = "void verify(cudaError_t error, int line) { if (error) exit(line); }
#define VERIFY(call) { verify((call), __LINE__); }
void run(int *p, int *h) {
  VERIFY(cudaMemcpy(p, h, 4, cudaMemcpyHostToDevice));
  VERIFY(cudaMemcpy(p + 1, h, 4, cudaMemcpyHostToDevice));
  if (h) cudaFree(p); else return;
  cudaFree(0);
}\n";
    let expected = main
        .replace("cudaFree(p)", "verify(cudaFree(p), __LINE__)")
        .replace("cudaFree(0)", "VERIFY(cudaFree(0))");
    assert_eq!(apply_pack("check-calls", &[], main), expected);
    let result = apply_pack("streams", &["--with=entry=run"], main);
    assert_eq!(result.matches("Synchronize").count(), 1, "{result}");
    assert!(result.contains("  VERIFY(cudaStreamSynchronize(stream));\n  if (h)"), "{result}");
}

#[test]
fn a_check_that_is_defined_later_or_in_one_build_is_not_used() {
    let run = "void run() { k<<<1, 1>>>(); }\n";
    let start = "void start() { CHECK(cudaFree(0)); }\n";
    let conditional = format!("{KERNEL}#ifndef RELEASE\n{CHECK}{start}#endif\n{run}");
    for main in [format!("{KERNEL}{run}{CHECK}{start}"), conditional] {
        let result = apply_pack("check-launches", &[], &main);
        assert!(result.contains("(); CUDAXFORM_CHECK(cudaGetLastError());"), "{result}");
    }
}

#[test]
fn a_helper_takes_the_files_style_and_repeats_no_include() {
    let main = format!(
        "#include <cstdio>\n\n{KERNEL}int main(int n, char **)\n{{\n\tk<<<n, 1>>>();\n}}\n"
    );
    let result = apply_pack("check-launches", &[], &main);
    assert!(!result.contains("<stdio.h>"), "{result}");
    assert!(result.contains("(dim3 grid)\n{\n\tconst cudaError_t"), "{result}");
    assert!(
        result.ends_with(">>>();\n\tCUDAXFORM_CHECK(cudaxform_launch_error(n));\n}\n"),
        "{result}"
    );
}

#[test]
fn the_built_in_check_exits_only_in_an_application() {
    let library = format!("{KERNEL}void run(int n) {{ cudaFree(0); k<<<n, 1>>>(); }}\n");
    for pack in ["check-launches", "check-calls"] {
        let result = apply_pack(pack, &[], &library);
        assert!(result.contains("fprintf") && !result.contains("exit"), "{result}");
        let result = apply_pack(pack, &[], &format!("{library}int main() {{}}\n"));
        assert!(result.contains("exit(EXIT_FAILURE)"), "{result}");
    }
}

#[test]
fn new_braces_follow_the_files_style() {
    for (open, expected) in [(" {", "if (a) { // Rare.\n"), ("\n  {", "if (a) // Rare.\n  {\n")] {
        let main = format!(
            "{CHECK}{KERNEL}void run(bool a) {{\n  while (a){open}\n    a = !a;\n  }}\n  if (a) // Rare.\n    k<<<1, 1>>>();\n}}\n"
        );
        let result = apply_pack("check-launches", &["--with=check=CHECK"], &main);
        let body = "    k<<<1, 1>>>();\n    CHECK(cudaGetLastError());\n  }\n}\n";
        assert!(result.ends_with(&format!("{expected}{body}")), "{result}");
    }
}

#[test]
fn continuation_lines_stay_aligned() {
    let format_source = |body: &str| format!("{CHECK}void run(void *p) {{\n{body}}}\n");
    let before = "  cudaMemset(p, 0,\n             4);\n  cudaMemset(p, 0,\n      4);\n";
    let after =
        "  CHECK(cudaMemset(p, 0,\n                   4));\n  CHECK(cudaMemset(p, 0,\n      4));\n";
    let result = apply_pack("check-calls", &["--with=check=CHECK"], &format_source(before));
    assert_eq!(result, format_source(after));

    let main = "int long_name(int a,\n              int b) { return a + b; }\n";
    let rules =
        "version = 1\n[[rule]]\nid = 'r'\non = 'function'\nedit = [{ op = 'rename', to = 'f' }]";
    let project = Project::with(&[("main.cu", main), ("rules.toml", rules)]);
    project.cudaxform(&["apply", "main.cu"]).assert_exit_code(0);
    assert_eq!(project.read("main.cu"), "int f(int a,\n      int b) { return a + b; }\n");
}

#[test]
fn a_list_that_outgrows_the_files_column_limit_is_wrapped() {
    let comments = format!("// {}\n", "x".repeat(75)).repeat(5);
    let name = "p".repeat(26);
    let head = format!("{comments}void C(cudaError_t);\nvoid run(void *{name}) {{\n");
    let before = format!("{head}  cudaMemcpy({name}, {name}, 4, {{}});\n}}\n");
    let after = format!("{head}  C(cudaMemcpy({name}, {name}, 4, {{}}));\n}}\n");
    assert_eq!(apply_pack("check-calls", &["--with=check=C"], &before), after);
    let before = before.replace(", 4,", ", 4096,");
    let after = after.replace(", 4, ", &format!(", 4096,\n{}", " ".repeat(15)));
    assert_eq!(apply_pack("check-calls", &["--with=check=C"], &before), after);
}

#[test]
fn helpers_are_written_once_to_the_helper_header() {
    let source = format!("static {KERNEL}static void run() {{ k<<<1, 1>>>(); }}\n");
    let project =
        Project::with(&[("rules.toml", HELPER_RULES), ("a.cu", &source), ("src/b.cu", &source)]);
    project.database(&["a.cu", "src/b.cu"], &[]);
    project
        .cudaxform(&["diff", "--verify"])
        .assert_exit_code(0)
        .assert_output_contains("--- /dev/null\n+++ b/include/helpers.cuh");
    assert!(!project.root.join("include").exists());
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert!(project.read("a.cu").starts_with("#include \"include/helpers.cuh\"\nstatic"));
    assert!(project.read("src/b.cu").starts_with("#include \"../include/helpers.cuh\"\nstatic"));

    project.write("a.cu", project.read("a.cu") + "void more(int n) { k<<<n, 1>>>(); }\n");
    project.cudaxform(&["apply"]).assert_exit_code(0).assert_output_contains("1 changed");
    let header = project.read("include/helpers.cuh");
    for definition in ["#define CUDAXFORM_CHECK(", "cudaxform_launch_error(dim3"] {
        assert_eq!(header.matches(definition).count(), 1, "{header}");
    }
    assert_eq!(project.read("a.cu").matches('#').count(), 1);
    project.nvcc(&["-Ofc=max", "-c", "a.cu"]).assert_exit_code(0);
}

#[test]
fn a_helper_header_outside_the_root_is_an_error() {
    let rules = HELPER_RULES.replace("include/", "../");
    let project = Project::with(&[("rules.toml", &rules), ("main.cu", KERNEL)]);
    project
        .cudaxform(&["apply", "main.cu"])
        .assert_exit_code(2)
        .assert_output_contains("`helper_header` is");
}

#[test]
fn a_caller_is_not_edited_if_the_new_default_is_its_value() {
    let rules = "version = 1\n[[rule]]\nid = 'r'\non = 'function'\nname = 'f'
        edit = [{ op = 'add-param', decl = 'int level = 0', value = '0' }]";
    let main = "void f() {}\nvoid (*pointer)() = f;\nvoid run() { f(); pointer(); }\n";
    let project = Project::with(&[("main.cu", main), ("rules.toml", rules)]);
    project.cudaxform(&["apply", "main.cu"]).assert_exit_code(0);
    let expected =
        "void f(int level = 0) {}\nvoid (*pointer)(int) = f;\nvoid run() { f(); pointer(0); }\n";
    assert_eq!(project.read("main.cu"), expected);
    project.cudaxform(&["check", "main.cu"]).assert_exit_code(0);
}

#[test]
fn nvtx_keeps_the_macros_of_windows_from_std_max() {
    let main = format!(
        "#include <algorithm>\n{KERNEL}void run(int n) {{ k<<<std::max(n, 1), 1>>>(); }}\n"
    );
    let result = apply_pack("nvtx", &[], &main);
    assert!(
        result.find("#define NOMINMAX").unwrap() < result.find("#include <nvtx3").unwrap(),
        "{result}"
    );
    assert!(!apply_pack("nvtx", &[], &main.replace("std::max(n, 1)", "n")).contains("NOMINMAX"));
}

#[test]
fn nvtx_ranges_compile_with_and_without_their_switch() {
    let main = "template <class T> __global__ void k(T) {}
template <class T> void run(T value) { k<<<1, 1>>>(value); }
void start() { run(1); run(1.0); }\n";
    for option in ["--with=scope=function", "--with=instances=true"] {
        let result = apply_pack("nvtx", &[option, "--with=switch=USE_NVTX"], main);
        assert_eq!(result.matches("__PRETTY_FUNCTION__").count(), 1, "{result}");
        let project = Project::with(&[("main.cu", &result)]);
        for (flag, has_nvtx) in [("-DUSE_NVTX", true), ("-UUSE_NVTX", false)] {
            let arguments = ["--cuda-host-only", "-w", flag, "-S", "-o-", "main.cu"];
            let cuda_path = format!("--cuda-path={}", cudaxform_tests::toolkit());
            let output =
                project.run(cudaxform_tests::clang(), &[&[&*cuda_path], &arguments[..]].concat());
            assert_eq!(output.assert_exit_code(0).stdout.contains("nvtxRangePushA"), has_nvtx);
        }
    }
}

#[test]
fn nvtx_ranges_in_host_device_functions_compile_and_settle() {
    let main = "__global__ void k() {}
__host__ __device__ void guarded() {
#ifndef __CUDA_ARCH__
   k<<<1, 1>>>();
#endif
}
__host__ __device__ void unguarded() {
  k<<<2, 1>>>();
}\n";
    for (scope, expected) in [
        (
            "--with=scope=launch",
            [
                "  nvtxRangePushA(\"k\");\n   k<<<1",
                "CUDAXFORM_ON_HOST(nvtxRangePushA(\"k\"));\n  k<<<2",
            ],
        ),
        (
            "--with=scope=function",
            [
                "ON_HOST(CUDAXFORM_SCOPED_RANGE(\"guarded\"));",
                "ON_HOST(CUDAXFORM_SCOPED_RANGE(\"unguarded\"));",
            ],
        ),
    ] {
        let project = Project::with(&[("main.cu", main)]);
        project.database(&["main.cu"], &["-rdc=true"]);
        project.cudaxform(&["apply", "--rules=builtin:nvtx", scope]).assert_exit_code(0);
        let result = project.read("main.cu");
        assert!(expected.iter().all(|it| result.contains(it)), "{result}");
        project.nvcc(&["-rdc=true", "-c", "main.cu"]).assert_exit_code(0);
        project.cudaxform(&["check", "--rules=builtin:nvtx", scope]).assert_exit_code(0);
    }
}

#[test]
fn nvtx_follows_the_programs_header_and_else_tests_the_version_in_the_helper_header() {
    let run = format!("{KERNEL}void run() {{ k<<<1, 1>>>(); }}\n");
    let project = Project::with(&[
        ("run.cu", &run),
        ("main.cu", "#include <nvToolsExt.h>\nvoid run();\nint main() { run(); }\n"),
        ("library/nvToolsExt.h", "int nvtxRangePushA(const char *), nvtxRangePop();\n"),
    ]);
    project.database(&["run.cu", "main.cu"], &["-isystem", "library"]);
    project.cudaxform(&["apply", "--rules=builtin:nvtx"]).assert_exit_code(0);
    assert!(project.read("run.cu").starts_with("#include <nvToolsExt.h>\n"));

    let project = Project::with(&[("run.cu", &run)]);
    project
        .cudaxform(&["apply", "--rules=builtin:nvtx", "--helper-header=helpers.h", "run.cu"])
        .assert_exit_code(0);
    assert!(
        project
            .read("helpers.h")
            .contains("#if CUDART_VERSION >= 10000\n#include <nvtx3/nvToolsExt.h>\n#else")
    );
}
