//! The `streams` pack keeps each ordering of a generated program, under a model of the runtime.
//!
//! `CUDAXFORM_SEED` and `CUDAXFORM_PROGRAMS` choose the programs.

use cudaxform_tests::generator::streams::{PRELUDE, generate_program};
use cudaxform_tests::{Project, checkout, clang, toolkit};

/// Programs share a translation unit, since reading CUDA's headers costs more than they do.
const BATCH_SIZE: u64 = 40;
const RULES: &str = "version = 1\nuse = [{ from = \"builtin:streams\", with = { keeps_device = \"start_program\" } }]\n";

fn get_setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

fn create_project(seed: u64, changes_device: bool) -> Project {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (mut text, mut calls) = (PRELUDE.to_owned(), String::new());
    for index in 0..BATCH_SIZE {
        text +=
            &format!("namespace p{index} {{\n{}}}\n", generate_program(&mut rng, changes_device));
        calls += &format!("reset(); p{index}::run(); cudaDeviceSynchronize();\n");
    }
    let reset = "start_program(); cudaDeviceSynchronize(); turn = 0;
        cudaStreamCreateWithFlags(&blocking, 0); cudaStreamCreateWithFlags(&non_blocking, 1);";
    text += &format!("static void reset() {{ {reset} }}\nint main() {{\n{calls}}}\n");
    Project::with(&[("main.cu", &text), ("rules.toml", RULES)])
}

/// Returns the lines that `tests/streams/runtime.cpp` prints, by program.
fn run_model(project: &Project, uses_plugin: bool) -> Vec<Vec<String>> {
    let cuda_path = format!("--cuda-path={}", toolkit());
    let flags = [&cuda_path, "--cuda-host-only", "-w", "-c", "main.cu"];
    let compiled =
        if uses_plugin { project.plugin(&[], &flags) } else { project.run(clang(), &flags) };
    compiled.assert_exit_code(0);
    if !project.root.join("runtime.o").exists() {
        let runtime = checkout().join("tests/streams/runtime.cpp");
        project
            .run(clang(), &[&format!("-I{}/include", toolkit()), "-c", runtime.as_str()])
            .assert_exit_code(0);
    }
    project.run(clang(), &["main.o", "runtime.o", "-o", "main"]).assert_exit_code(0);
    let trace = project.run(project.root.join("main"), &[]).assert_exit_code(0).stdout;
    trace.split("program\n").skip(1).map(|it| it.lines().map(str::to_owned).collect()).collect()
}

/// Returns the indices of the first program and operation that has lost a predecessor.
fn find_lost_ordering(before: &[Vec<String>], after: &[Vec<String>]) -> Option<(usize, usize)> {
    let loses_predecessor = |(old, new): (&String, &String)| {
        let [old, new] = [old, new].map(|line| line.split_once(' ').unwrap().1.bytes());
        old.zip(new).any(|(old, new)| old > new)
    };
    before.iter().zip(after).enumerate().find_map(|(program, (old, new))| {
        assert_eq!(old.len(), new.len(), "the operation count of p{program}");
        Some((program, old.iter().zip(new).position(loses_predecessor)?))
    })
}

fn count_default_operations(trace: &[Vec<String>]) -> usize {
    trace.iter().flatten().filter(|line| line.starts_with("0 ")).count()
}

fn assert_order_is_kept(project: &Project, before: &[Vec<String>], after: &[Vec<String>]) {
    if let Some((program, operation)) = find_lost_ordering(before, after) {
        let text = project.read("main.cu");
        let text = text.split("namespace ").nth(program + 1).unwrap();
        let [before, after] = [before, after].map(|trace| trace[program][..=operation].join("\n"));
        panic!("operation {operation} of {text}\nbefore:\n{before}\nafter:\n{after}");
    }
}

#[test]
fn generated_programs_keep_their_order() {
    let seed = get_setting("CUDAXFORM_SEED", 0);
    for batch in 0..get_setting("CUDAXFORM_PROGRAMS", 3 * BATCH_SIZE).div_ceil(BATCH_SIZE) {
        let project = create_project(seed << 32 | batch, batch % 3 == 2);
        let before = run_model(&project, false);
        let bridge = ["bridge=synchronize", "bridge=event", "bridge=synchronize", "bridge=refuse"]
            [batch as usize % 4];
        let arguments = [
            "apply",
            "--partial",
            "--rules=builtin:streams",
            "--with=keeps_device=*",
            "--with",
            bridge,
            "main.cu",
        ];
        let output = project.cudaxform(&arguments);
        assert!(matches!(output.code, Some(0 | 1)), "{}", output.get_output_text());
        let after = run_model(&project, false);
        assert_order_is_kept(&project, &before, &after);
        // A move can remove the conflict for which another was refused.
        if bridge == "bridge=refuse" {
            continue;
        }
        assert!(count_default_operations(&after) < count_default_operations(&before));
        let result = project.read("main.cu");
        project.cudaxform(&arguments);
        let second = project.read("main.cu");
        let diff = similar::TextDiff::from_lines(&result, &second);
        assert!(
            second == result,
            "a second run changes:\n{}",
            diff.unified_diff().context_radius(40)
        );
    }
}

#[test]
fn the_plugin_keeps_the_order_and_the_model_detects_a_missing_bridge() {
    let main = format!(
        "{PRELUDE}void run(cudaStream_t stream) {{ k<<<1, 1>>>(); }}
int main() {{
  start_program();
  cudaStreamCreateWithFlags(&non_blocking, cudaStreamNonBlocking);
  cudaDeviceSynchronize();
  k<<<1, 1>>>();
  run(non_blocking);
  k<<<1, 1>>>();
}}
"
    );
    let project = Project::with(&[("main.cu", &main), ("rules.toml", RULES)]);
    let before = run_model(&project, false);
    let after = run_model(&project, true);
    assert_order_is_kept(&project, &before, &after);
    assert_eq!(count_default_operations(&after), 2);
    project.cudaxform(&["apply", "main.cu"]).assert_exit_code(0);
    let result = project.read("main.cu");
    for (bridge, operation) in
        [("cudaStreamSynchronize(0);", 1), ("cudaStreamSynchronize(stream);", 2)]
    {
        project.write("main.cu", result.replace(bridge, ""));
        assert_eq!(find_lost_ordering(&before, &run_model(&project, false)), Some((0, operation)));
    }
}

/// Returns a call of each function to which `header` gives a per-thread form, and that has no
/// stream parameter.
fn find_implicit_stream_calls(header: &str, result_type: &str) -> Vec<String> {
    let text = std::fs::read_to_string(toolkit().join("include").join(header)).unwrap();
    let lines =
        text.lines().filter(|line| line.contains("_API_PTDS(") || line.contains("_API_PTSZ("));
    let names =
        lines.filter_map(|line| line.trim().strip_prefix("#define ")?.split_whitespace().next());
    let calls =
        names.filter(|name| name.starts_with("cu") && !name.contains("Get")).filter_map(|name| {
            let parameters =
                text.split_once(&format!("{result_type} {name}("))?.1.split_once(");")?.0;
            let arguments = vec!["{}"; parameters.split(',').count()].join(", ");
            let has_stream =
                parameters.contains("cudaStream_t") || parameters.contains("CUstream ");
            (!has_stream).then(|| format!("{name}({arguments})"))
        });
    calls.collect()
}

#[test]
fn each_call_with_an_implicit_stream_in_the_toolkit_stays_in_order() {
    let mut calls = find_implicit_stream_calls("cuda_runtime_api.h", "CUDARTAPI");
    calls.extend(find_implicit_stream_calls("cuda.h", "CUDAAPI"));
    // A launch is a match of the pack itself.
    calls.retain(|call| !call.starts_with("cudaLaunchKernel"));
    assert!(calls.len() > 30, "{calls:?}");
    let mut main = "#include <cuda.h>\n__global__ void k() {}\n".to_owned();
    for (index, call) in calls.iter().enumerate() {
        main += &format!("void f{index}(cudaStream_t s) {{ k<<<1, 1>>>(); {call}; }}\n");
    }
    let project = Project::with(&[("main.cu", &main), ("rules.toml", RULES)]);
    project.cudaxform(&["apply", "main.cu"]).assert_exit_code(0);
    for line in project.read("main.cu").lines().filter(|line| line.starts_with("void f")) {
        let is_moved = line.contains("Async(");
        assert!(is_moved || line.contains(">>>(); cudaStreamSynchronize(s);"), "{line}");
    }
}

#[test]
fn work_stays_if_it_relies_on_a_move_that_is_refused() {
    let main = "__global__ void k() {}
void step() { k<<<1, 1>>>(); }
void step(cudaStream_t) {}
void first(cudaStream_t s) { step(); cudaStreamSynchronize(s); }
void second(cudaStream_t s) { k<<<2, 1>>>(); }
cudaStream_t a, b;
int main() { first(a); second(b); }
";
    let project = Project::with(&[("main.cu", main), ("rules.toml", RULES)]);
    project
        .cudaxform(&["apply", "--partial", "main.cu"])
        .assert_exit_code(1)
        .assert_output_contains("this overload");
    assert_eq!(project.read("main.cu"), main);
}

#[test]
fn a_c_caller_and_its_header_still_compile() {
    let main = "extern \"C\" {\n#include \"step.h\"\n}\n__global__ void k() {}
void step() { k<<<1, 1>>>(); }\nvoid run(cudaStream_t s) { step(); }\n";
    let caller = "#include \"step.h\"\nvoid restart(void) { step(); }\n";
    let files = [
        ("main.cu", main),
        ("caller.c", caller),
        ("step.h", "void step(void);\n"),
        ("rules.toml", RULES),
    ];
    let project = Project::with(&files);
    project.database(&["main.cu", "caller.c"], &[]);
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert!(project.read("caller.c").contains("step(0)"));
    project.run("gcc", &["-std=c11", "-Wall", "-Werror", "-c", "caller.c"]).assert_exit_code(0);
    project.nvcc(&["-c", "main.cu"]).assert_exit_code(0);
}

#[test]
fn a_blocking_call_keeps_its_wait_and_its_error() {
    let main = "__global__ void k() {}
cudaError_t run(int *device, cudaStream_t s) {
  int *pinned;
  cudaMallocHost(&pinned, 4);
  k<<<1, 1>>>();
  cudaMemset(device, 0, 4);
  cudaMemset(pinned + 1, 0, 4);
  return cudaMemcpy(pinned, device, 4, cudaMemcpyDeviceToHost);
}
";
    let expected = "  k<<<1, 1, 0, s>>>();
  cudaMemsetAsync(device, 0, 4, s);
  cudaMemsetAsync(pinned + 1, 0, 4, s);
  cudaStreamSynchronize(s);
  return cudaxform_synchronize(cudaMemcpyAsync(pinned, device, 4, cudaMemcpyDeviceToHost, s), s);
";
    for default_stream in ["legacy", "per-thread"] {
        let project = Project::with(&[("main.cu", main), ("rules.toml", RULES)]);
        project.database(&["main.cu"], &["-default-stream", default_stream]);
        project.cudaxform(&["apply"]).assert_exit_code(0);
        assert!(project.read("main.cu").contains(expected), "{}", project.read("main.cu"));
    }
}

#[test]
fn only_the_legacy_default_stream_orders_a_blocking_stream() {
    let main = "__global__ void k() {}
int main() { k<<<1, 1>>>(); cudaStream_t s; cudaStreamCreate(&s); k<<<2, 1>>>(); }\n";
    for (default_stream, needs_bridge) in [("legacy", false), ("per-thread", true)] {
        let project = Project::with(&[("main.cu", main), ("rules.toml", RULES)]);
        project.database(&["main.cu"], &["-default-stream", default_stream]);
        project.cudaxform(&["apply"]).assert_exit_code(0).assert_output_contains("1 changed");
        assert_eq!(project.read("main.cu").contains("cudaStreamSynchronize(0)"), needs_bridge);
    }
}

#[test]
fn a_library_handle_on_the_same_stream_needs_no_bridge() {
    let header = "int cublasSetStream(void *, cudaStream_t);\nint cublasSscal(void *);\n";
    let main = "#include <blas.h>\n__global__ void k() {}
void bound(void *handle, cudaStream_t s) { cublasSetStream(handle, s); k<<<1, 1>>>(); cublasSscal(handle); }
void unbound(void *handle, cudaStream_t s) { k<<<2, 1>>>(); cublasSscal(handle); }\n";
    let project =
        Project::with(&[("main.cu", main), ("lib/blas.h", header), ("rules.toml", RULES)]);
    project.database(&["main.cu"], &["-isystem", "lib"]);
    project.cudaxform(&["apply"]).assert_exit_code(0);
    let result = project.read("main.cu");
    assert!(result.contains("k<<<1, 1, 0, s>>>(); cublasSscal"), "{result}");
    assert!(
        result.contains("k<<<2, 1, 0, s>>>(); cudaStreamSynchronize(s); cublasSscal"),
        "{result}"
    );
}

#[test]
#[ignore = "needs a GPU, and nvcc on the PATH"]
fn results_are_the_same_on_a_gpu() {
    let source = std::fs::read_to_string(checkout().join("tests/streams/gpu.cu")).unwrap();
    let run_on_gpu = |bridge: Option<&str>| {
        let project = Project::with(&[("main.cu", &source)]);
        if let Some(bridge) = bridge {
            project
                .cudaxform(&["apply", "--rules", "builtin:streams", "--with", bridge, "main.cu"])
                .assert_exit_code(0);
        }
        project.run("nvcc", &["-arch=native", "main.cu"]).assert_exit_code(0);
        project.run(project.root.join("a.out"), &[]).assert_exit_code(0).stdout
    };
    let expected = run_on_gpu(None);
    for bridge in ["bridge=synchronize", "bridge=event"] {
        assert_eq!(run_on_gpu(Some(bridge)), expected, "{bridge}");
    }
}
