//! What nvcc compiles, cudaxform reads: also where clang's CUDA mode would not.

use cudaxform_tests::{Project, checkout};

const RULES: &str = r#"version = 1
[[rule]]
id = "tick"
on = "kernel"
edit = [{ op = "add-param", decl = "int tick", value = "7" }]
"#;

const SOURCE: &str = r#"#include <map>
#include <omp.h>
#include <vector>
#define OPEN <<<
#define CLOSE >>>
#define BOTH __host__ __device__
#define BY_VALUE [=] BOTH
#define CONFIGURE(grid, block) << < grid, block >> >
struct Counter { __device__ Counter() : count(0) {} int count; };
__device__ __noinline__ float load(const float *p) { return __ldcs(p); }
__global__ void child(int n) {}
__global__ void __launch_bounds__(128) parent(float *out, int n) {
  __shared__ Counter counter;
  __stcs(out, load(out) + min(n, 4) + counter.count);
  asm volatile("st.global.u32 [%1], %0;" ::"r"(n) "l"(out) : "memory");
  asm("mov.f32 %0, %1;" : "=f"(*out) : "f"(load(out)));
#if __CUDA_ARCH__ >= 700
  __nv_atomic_add(out, 1.0f, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
  child<<<1, 1>>>(n);
#endif
}
template <class F> __global__ void each(F f) { f(1); }
template <class... Config> void run(Config... config) { child<<<config...>>>(1); }
template <class... Rest> void run_two(Rest... rest) { child<<<2, rest...>>>(2); }
int main(int n, char **) {
  std::map<int, std::vector<std::vector<int>>> nested;
  int sizes[n] = {0};
  if (!isfinite(max(1.0f, 2.0f)) || time(nullptr) < clock()) return 1;
  parent << < 1, n >> 1 >> > (nullptr, sizes[0]);
  child OPEN 1, n < 2 ? 1 : 2 CLOSE(3);
  child CONFIGURE(1, 1)(4);
  each<<<1, 1>>>([=] __device__(int i) { return n + i; });
  each<<<1, 1>>>([] BOTH(int) {});
  each<<<1, 1>>>(BY_VALUE(int) { return n; });
  child<<<{1, 2}, {3, 4}>>>(5);
  run(dim3(1), 2, 0);
  run_two(3);
}
"#;

#[test]
fn ordinary_nvcc_code_is_read_and_rewritten_with_both_toolkits() {
    for toolkit in ["cuda-12", "cuda-13"] {
        let project = Project::with(&[("rules.toml", RULES), ("main.cu", SOURCE)]);
        let nvcc = checkout().join(".toolkits").join(toolkit).join("bin/nvcc");
        let command = [
            nvcc.as_str(),
            "-arch=sm_80",
            "-rdc=true",
            "--extended-lambda",
            "-Xcompiler=-fopenmp",
            "-c",
            "main.cu",
        ];
        let entry = serde_json::json!([{ "directory": project.root, "file": "main.cu", "arguments": command }]);
        project.write("compile_commands.json", entry.to_string());
        project
            .cudaxform(&["apply"])
            .assert_exit_code(0)
            .assert_output_contains("0 refused; 1 file read, 0 not parsed");
        let result = project.read("main.cu");
        assert_eq!(result.matches(", 7);").count(), 10);
        assert_eq!(result.replace(", 7);", ");").replace(", int tick", ""), SOURCE);
        project.run(&nvcc, &command[1..]).assert_exit_code(0);
    }
}

#[test]
fn a_kernel_may_use_what_only_the_device_has_and_its_real_errors_still_count() {
    let source = "#ifdef __CUDA_ARCH__
__device__ void store(float *out) { *out = 1; }
#endif
template <class T> __global__ void fill(T *out) { store(out); }
void run(float *out) { fill<<<1, 1>>>(out); }
";
    let project = Project::with(&[("rules.toml", RULES), ("main.cu", source)]);
    project
        .cudaxform(&["apply", "main.cu"])
        .assert_exit_code(0)
        .assert_output_contains("1 changed")
        .assert_output_contains("0 not parsed");
    project.nvcc(&["-c", "main.cu"]).assert_exit_code(0);
    project.write("main.cu", source.replace("store(out)", "store(out, 2)"));
    project
        .cudaxform(&["check", "main.cu"])
        .assert_exit_code(1)
        .assert_output_contains("main.cu:4:51: not parsed");
}

#[test]
fn calls_in_cxx23_declarations_are_changed_or_refused() {
    let rules = "version = 1\n[[rule]]\nid = 'a'\non = 'function'\nname = '*get'\n\
        edit = [{ op = 'remove-param', name = 'unused' }]";
    let changed = "constexpr bool get(int unused) { return true; }
template <class T> requires(get(1)) struct Tile { explicit(get(2)) Tile(T) {} };
Tile<int> tile(1);\n";
    let refused = "struct Tile { int get(this Tile, int unused, int b) { return b; } };
int f(Tile tile) { return tile.get(1, 2); }\n";
    let apply = |source| {
        let project = Project::with(&[("rules.toml", rules), ("main.cu", source)]);
        (project.cudaxform(&["apply", "main.cu", "--", "-std=c++23"]), project.read("main.cu"))
    };
    assert!(apply(changed).1.contains("requires(get()) struct Tile { explicit(get())"));
    apply(refused).0.assert_exit_code(1).assert_output_contains("explicit object parameter");
}
