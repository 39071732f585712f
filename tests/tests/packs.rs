//! The built-in packs: their own tests, and all of them together.

use cudaxform_engine::PACKS;
use cudaxform_tests::Project;

#[test]
fn every_pack_passes_its_own_tests() {
    let project = Project::with(&[]);
    for pack in PACKS {
        let examples = pack.load().examples;
        let name = format!("builtin:{}", pack.name);
        project
            .cudaxform(&["test", "--rules", &name])
            .assert_exit_code(0)
            .assert_output_contains(&format!("{} passed, 0 failed", examples.len()));
    }
}

#[test]
fn packs_compose_compile_and_settle() {
    let rules = r#"version = 1
        use = ["builtin:streams", "builtin:nvtx", "builtin:check-launches", "builtin:launch-ex"]"#;
    let main = "template <class T> __global__ void k(T *p, int n = 2) {}
#define RUN(p) k<<<4, 32>>>(p)
#define TIMED(work) do { work; } while (0)
void inner(float *p, int mode) {
  switch (mode) {
  case 0:
    k<<<1, 32>>>(p);
    break;
  case 1: k<<<2, 32>>>(p, 3);
  default:
    if (mode > 2)
      k<<<3, 32>>>(p);
    else
      RUN(p);
  }
}
void outer(float *p, cudaStream_t queue) {
  inner(p, 1);
  TIMED((k<<<5, 32>>>(p)));
}
";
    let project = Project::with(&[("rules.toml", rules), ("main.cu", main)]);
    project.cudaxform(&["apply", "main.cu"]).assert_exit_code(0);
    let result = project.read("main.cu");
    for part in
        ["cudaLaunchKernelEx(", "launch_config.stream =", "nvtxRangePop();", "cudaGetLastError()"]
    {
        assert_eq!(result.matches(part).count(), 5, "{part} in\n{result}");
    }
    assert!(!result.contains(".stream = 0"), "{result}");
    project.nvcc(&["-c", "main.cu"]).assert_exit_code(0);
    project.cudaxform(&["check", "main.cu"]).assert_exit_code(0);
}

#[test]
fn launch_ex_keeps_the_arguments_as_written_and_follows_the_files_indentation() {
    let rules = r#"version = 1
        use = ["builtin:launch-ex"]
        [[rule]]
        id = "tick"
        on = "kernel"
        edit = [{ op = "add-param", decl = "int tick", value = "7" }]"#;
    let main = "__global__ void k(float *p, int n) {}
void f() {
\tk<<<1, 2>>>(0, // none
#ifdef WIDE
\t\t64
#else
\t\t32
#endif
\t);
}
";
    let expected = "__global__ void k(float *p, int n, int tick) {}
void f() {
\t{
\t\tcudaLaunchConfig_t launch_config = {};
\t\tlaunch_config.gridDim = 1;
\t\tlaunch_config.blockDim = 2;
\t\tlaunch_config.stream = 0;
\t\tcudaLaunchKernelEx(&launch_config, k, nullptr, // none
#ifdef WIDE
\t\t64
#else
\t\t32
#endif
\t, 7);
\t}
}
";
    let project = Project::with(&[("rules.toml", rules), ("main.cu", main)]);
    project.cudaxform(&["apply", "main.cu"]).assert_exit_code(0);
    assert_eq!(project.read("main.cu"), expected);
}

#[test]
fn a_check_in_a_file_that_does_not_change_still_counts() {
    let main = "void check();\n__global__ void k() {}\nvoid f() {\n  k<<<1, 1>>>();\n  k<<<2, 1>>>();\n  check();\n}\n";
    let project = Project::with(&[
        ("main.cu", main),
        ("check.cu", "void check() { if (cudaGetLastError()) throw 1; }\n"),
    ]);
    let ran =
        project.cudaxform(&["apply", "--rules", "builtin:check-launches", "main.cu", "check.cu"]);
    let ran = ran.assert_exit_code(0).assert_output_contains("1 changed in 1 file");
    assert!(!ran.get_output_text().contains("second run"), "{}", ran.get_output_text());
}

#[test]
fn packs_settle_on_launches_that_are_not_statements() {
    let rules = r#"version = 1
        use = ["builtin:nvtx", "builtin:check-launches", "builtin:launch-ex"]"#;
    let main = "__global__ void k() {}
void cast() { (void)k<<<1, 32>>>(); }
void tail() { return k<<<2, 32>>>(); }
";
    let project = Project::with(&[("rules.toml", rules), ("main.cu", main)]);
    project.cudaxform(&["apply", "main.cu"]).assert_exit_code(0);
    let result = project.read("main.cu");
    for part in ["cudaLaunchKernelEx(", "nvtxRangePop();", "cudaGetLastError()"] {
        assert_eq!(result.matches(part).count(), 2, "{part} in\n{result}");
    }
    project.cudaxform(&["check", "main.cu"]).assert_exit_code(0);
}

#[test]
fn launch_checks_compile_in_c_and_in_device_lambdas() {
    let rules = r#"version = 1
        use = [{ from = "builtin:check-launches", with = { check = "CHECK" } }]"#;
    let cuda = "#define CHECK(call) do { if (call) throw 1; } while (0)
#define ON_DEVICE __device__
__global__ void child() {}
template <class Body> __global__ void parent(Body body) { body(); }
void run() {
  auto body = [] ON_DEVICE() { child<<<1, 1>>>(); };
  parent<<<1, 1>>>(body);
}
";
    let c = "#include <cuda_runtime_api.h>
void run(const void *kernel, dim3 grid) { cudaLaunchKernel(kernel, grid, grid, 0, 0, 0); }
";
    let project = Project::with(&[("rules.toml", rules), ("main.cu", cuda), ("plain.c", c)]);
    let flags = ["-rdc=true", "--extended-lambda"];
    project.database(&["main.cu"], &flags);
    project
        .cudaxform(&["apply", "-p", ".", "main.cu"])
        .assert_exit_code(0)
        .assert_output_contains("2 changed");
    assert_eq!(project.read("main.cu").matches(" CHECK(cudaGetLastError())").count(), 1);
    project.nvcc(&[flags[0], flags[1], "-c", "main.cu"]).assert_exit_code(0);

    project.database(&["plain.c"], &[]);
    let arguments = ["apply", "-p", ".", "--rules", "builtin:check-launches", "plain.c"];
    project.cudaxform(&arguments).assert_exit_code(0).assert_output_contains("1 changed");
    project.nvcc(&["-c", "plain.c"]).assert_exit_code(0);
}
