//! Each file is parsed as its real compiler parses it: standard, macros and include order.

use cudaxform_tests::{Project, checkout};
use std::os::unix::fs::PermissionsExt;

const RULES: &str = r#"version = 1
[[rule]]
id = "tick"
on = "kernel"
edit = [{ op = "add-param", decl = "int tick", value = "7" }]
"#;

/// Applies the rules to `source`, which must parse, and compiles the result with nvcc.
fn apply_and_compile(source: &str, flags: &[&str], launch_count: usize) {
    let project = Project::with(&[("rules.toml", RULES), ("main.cu", source)]);
    project.database(&["main.cu"], flags);
    project
        .cudaxform(&["apply"])
        .assert_exit_code(0)
        .assert_output_contains("0 refused; 1 file read, 0 not parsed");
    assert_eq!(project.read("main.cu").matches(", 7)").count(), launch_count);
    project.nvcc(&[flags, &["-c", "main.cu"]].concat()).assert_exit_code(0);
}

#[test]
fn cxx20_code_is_rewritten() {
    let source = "#include <compare>
#include <concepts>
struct Size { int x, y; auto operator<=>(const Size &) const = default; };
consteval int get_block_size() { return 64; }
template <class T> concept Small = requires(T value) { value + 1; } && sizeof(T) <= 4;
template <Small T> __global__ void fill(T value) {}
template <class T> requires std::floating_point<T> __global__ void scale(T value) {}
__global__ void resize(Size size) {}
void run(std::integral auto value) { fill<<<1, get_block_size()>>>(value); }
int main() {
  []<class T>(T value) { scale<<<1, 1>>>(value); }(1.f);
  if (Size{.x = 1, .y = 2} < Size{}) resize<<<1, 1>>>({.x = 3, .y = 4});
  run(1);
}
";
    apply_and_compile(source, &["-std=c++20"], 3);
}

#[test]
fn a_launch_that_a_trait_would_deselect_is_an_obstacle() {
    let source = "#include <type_traits>
__global__ void k(float *) {}
template <class K> void run(K kernel) {
  if constexpr (std::is_invocable_v<K, float *>) kernel<<<1, 1>>>(nullptr);
}
void f() { run(k); }
";
    let project = Project::with(&[("rules.toml", RULES), ("main.cu", source)]);
    project
        .cudaxform(&["apply", "main.cu"])
        .assert_exit_code(1)
        .assert_output_contains("would make this launch");
}

#[test]
fn every_standard_is_read() {
    let source = "#include <vector>\n__global__ void k(int) {}\nvoid f() { k<<<1, 1>>>(1); }\n";
    let project = Project::with(&[("rules.toml", RULES), ("main.cu", source)]);
    for year in [11, 14, 23] {
        let standard = format!("-std=c++{year}");
        let diff = project.cudaxform(&["diff", "main.cu", "--", &standard]);
        diff.assert_output_contains("(1, 7)").assert_output_contains("0 not parsed");
    }
}

#[test]
fn the_project_sees_the_macros_of_nvcc_and_of_the_host_compiler() {
    let source = r#"#define EXPECT_GCC static_assert(__GNUC__ >= 7, "");
EXPECT_GCC
#include <vector>
EXPECT_GCC
#ifdef __clang__
#error the host compiler is GCC
#endif
__global__ void k(int) {
#if __CUDA_ARCH__ == 900 && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
#error sm_90a has its feature macro
#endif
}
void f() { k<<<1, 1>>>(1); }
"#;
    apply_and_compile(source, &["-gencode=arch=compute_90a,code=sm_90a"], 1);
}

#[test]
fn what_only_nvcc_accepts_is_read() {
    let source = "#include <cuda_bf16.h>
#include <cuda_fp16.h>
template <class T> struct Tile {
  using element = T;
  template <int N> static __device__ void load(T *, int) {}
};
template <class T> __device__ void allocate() {}
template <class T, int N> __global__ void k(T *data, int n) {
  using Alias = Tile<T>;
  Tile<T>::load<N>(data, n);
  Alias::load<2>(data, n);
  allocate<Alias::element>();
  n += sizeof(Alias::element);
  __half2 pair;
  pair = {0, 0};
  __nv_bfloat162 other;
  other = {};
  float2 narrowed = {n, n};
}
void f(float *data) { k<float, 4><<<1, 1>>>(data, 1); }
";
    apply_and_compile(source, &["-w"], 1);
}

#[test]
fn traits_of_extended_lambdas_have_their_values() {
    let source = r#"#define BOTH __host__ __device__
template <class F> __global__ void k(F) {}
template <int Space, class F> void run(F f) {
  static_assert(__nv_is_extended_device_lambda_closure_type(F) == (Space == 1), "");
  static_assert(__nv_is_extended_host_device_lambda_closure_type(F) == (Space == 2), "");
  if constexpr (Space != 0) k<<<1, 1>>>(f);
}
template <class T> void forward(T value) { run<1>([=] __device__() { return value; }); }
void f() { run<0>([] {}); run<2>([] BOTH(int) {}); forward(1); }
"#;
    apply_and_compile(source, &["--extended-lambda"], 1);
}

#[test]
fn a_builtin_of_nvcc_in_a_library_template_invalidates_no_caller() {
    let source = "template <int N> __global__ void k(cudaSurfaceObject_t surface) {
  surf2Dwrite(1.0f, surface, N, 0);
}
template <int N, class> void run() { k<N><<<1, 1>>>(0); k<N + 1><<<1, 1>>>(0); }
void f() { run<1, int>(); run<1, char>(); }
";
    let project = Project::with(&[("main.cu", source)]);
    project
        .cudaxform(&["check", "--rules=builtin:grid-slice", "main.cu"])
        .assert_output_contains("0 not parsed");
}

fn write_script(project: &Project, name: &str, body: &str) {
    project.write(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(project.root.join(name), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn a_wrapper_is_asked_once_unless_the_project_supplies_it() {
    let tools = Project::with(&[("include/wrapped.h", "int wrapped = FROM_WRAPPER;\n")]);
    let project = Project::with(&[("rules.toml", RULES), ("main.cpp", "#include <wrapped.h>\n")]);
    let log = tools.root.join("log");
    let body = format!("echo run >>{log}; exec g++ -I{}/include -DFROM_WRAPPER \"$@\"", tools.root);
    for (owner, summary) in [(&project, "1 not parsed"), (&tools, "0 not parsed")] {
        write_script(owner, "mpicxx", &body);
        let arguments = [owner.root.join("mpicxx").as_str(), "-c", "main.cpp"].map(String::from);
        let entry = serde_json::json!([{ "directory": project.root, "file": "main.cpp", "arguments": arguments }]);
        project.write("compile_commands.json", entry.to_string());
        project.cudaxform(&["check"]).assert_output_contains(summary);
        project.cudaxform(&["check"]).assert_output_contains(summary);
    }
    assert_eq!(tools.read("log"), "run\n");
}

#[test]
fn a_script_named_nvcc_leads_to_its_toolkit() {
    let tools = Project::with(&[]);
    let other = checkout().join(".toolkits/cuda-12");
    write_script(&tools, "nvcc", &format!("exec {other}/bin/nvcc \"$@\""));
    let source =
        "static_assert(CUDART_VERSION / 1000 == 12 && __CUDACC_VER_MAJOR__ == 12, \"\");\n";
    let project = Project::with(&[("rules.toml", RULES), ("main.cu", source)]);
    let arguments = [tools.root.join("nvcc").as_str(), "-c", "main.cu"].map(String::from);
    let entry = serde_json::json!([{ "directory": project.root, "file": "main.cu", "arguments": arguments }]);
    project.write("compile_commands.json", entry.to_string());
    project.cudaxform(&["check"]).assert_exit_code(0).assert_output_contains("0 not parsed");
}

#[test]
fn a_cross_compile_is_read_without_its_compiler() {
    let project = Project::with(&[("rules.toml", RULES), ("main.cu", "int value;\n")]);
    project.database(&["main.cu"], &["-ccbin=s390x-linux-gnu-g++", "-Xcompiler=-march=z15"]);
    project.cudaxform(&["check"]).assert_exit_code(0).assert_output_contains("0 not parsed");
}
