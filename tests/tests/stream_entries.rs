//! The `streams` pack from named entries, through Thrust and libraries with handles.

use cudaxform_tests::Project;

const KERNEL: &str = "__global__ void k() {}\n";
const CUBLAS: &str = "typedef struct cublasContext *cublasHandle_t;
int cublasSetStream(cublasHandle_t, cudaStream_t);
int cublasGetStream(cublasHandle_t, cudaStream_t *);
int cublasCreate(cublasHandle_t *);
int cublasSetWorkspace(cublasHandle_t);
typedef int cufftHandle;
int cufftSetStream(cufftHandle, cudaStream_t), cufftExecC2C(cufftHandle);
int cublasSscal(cublasHandle_t);\n";

fn create_project(main: &str) -> Project {
    Project::with(&[("main.cu", &format!("{KERNEL}{main}")), ("library/cublas_v2.h", CUBLAS)])
}

fn create_arguments<'a>(options: &[&'a str]) -> Vec<&'a str> {
    [&["apply", "--rules=builtin:streams", "main.cu"], options, &["--", "-isystem", "library"]]
        .concat()
}

/// Applies the pack twice to `before`, and compares the words of each result with `expected`.
#[track_caller]
fn assert_result(options: &[&str], before: &str, expected: &str) {
    let project = create_project(before);
    let normalize = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    for _ in 0..2 {
        project.cudaxform(&create_arguments(options)).assert_exit_code(0);
        assert_eq!(normalize(&project.read("main.cu")), normalize(&format!("{KERNEL}{expected}")));
    }
}

#[test]
fn only_the_entry_and_its_callees_move() {
    assert_result(
        &["--with=entry=run"],
        "void step() { k<<<1, 1>>>(); }
        void run(int count = 1) { step(); }
        void other(cudaStream_t s) { k<<<2, 1>>>(); step(); run(); }",
        "void step(cudaStream_t stream = nullptr) { k<<<1, 1, 0, stream>>>(); }
        void run(int count = 1, cudaStream_t stream = nullptr) { step(stream); }
        void other(cudaStream_t s) { k<<<2, 1>>>(); step(); run(); }",
    );
}

#[test]
fn the_stream_may_be_a_variable_a_field_or_a_call() {
    let head = "struct Context { cudaStream_t queue; }; cudaStream_t get_stream();
        void run(Context &context, cudaStream_t a, cudaStream_t b)";
    for (stream, body) in [
        ("b", "k<<<1, 1, 0, b>>>();"),
        ("context.queue", "k<<<1, 1, 0, context.queue>>>();"),
        ("get_stream()", "cudaStream_t stream = get_stream(); k<<<1, 1, 0, stream>>>();"),
    ] {
        let options = ["--with=entry=run", &format!("--with=stream={stream}")];
        assert_result(
            &options,
            &format!("{head} {{ k<<<1, 1>>>(); }}"),
            &format!("{head} {{ {body} }}"),
        );
    }
}

#[test]
fn an_entry_keeps_its_order_with_work_that_cannot_move() {
    assert_result(
        &["--with=entry=run", "--with=keeps_device=unknown"],
        "void unknown(); void run() { unknown(); k<<<1, 1>>>(); unknown(); }",
        "void unknown(); void run(cudaStream_t stream = nullptr) { unknown(); cudaStreamSynchronize(0);
        k<<<1, 1, 0, stream>>>(); cudaStreamSynchronize(stream); unknown(); }",
    );
}

#[test]
fn an_unmatched_entry_and_a_change_of_device_are_refused() {
    let project = create_project(
        "namespace lib { void run() { for (int i : {0, 1}) { cudaSetDevice(i); k<<<1, 1>>>(); } } }",
    );
    project
        .cudaxform(&create_arguments(&["--with=entry=run"]))
        .assert_exit_code(1)
        .assert_output_contains("did you mean `lib::run`?");
    project
        .cudaxform(&create_arguments(&["--with=entry=lib::*"]))
        .assert_exit_code(1)
        .assert_output_contains("may change the device");
}

#[test]
fn a_handle_gets_the_stream_and_is_reset_for_work_that_stays() {
    let head =
        "#include <cublas_v2.h>\ncublasHandle_t h; void start() { cublasCreate(&h); } void run(";
    let before = format!("{head}) {{ cublasSscal(h); cublasSscal(h); k<<<1, 1>>>(); }}");
    let format_result = |reset: &str| {
        format!(
            "{head}cudaStream_t stream = nullptr) {{ cublasSetStream(h, stream);
            cublasSscal(h); cublasSscal(h); {reset} k<<<1, 1, 0, stream>>>(); }}"
        )
    };
    assert_result(&["--with=entry=run"], &before, &format_result(""));
    let other = "void other() { cublasSscal(h); }";
    let expected = format_result("cublasSetStream(h, 0);") + other;
    assert_result(&["--with=entry=run"], &(before + other), &expected);
}

#[test]
fn a_callers_handle_gets_its_own_stream_back_before_a_bridge() {
    assert_result(
        &["--with=entry=run"],
        "#include <cublas_v2.h>\nvoid unknown();
        void run(cublasHandle_t h) { cublasSscal(h); unknown(); }",
        "#include <cublas_v2.h>\nvoid unknown();
        void run(cublasHandle_t h, cudaStream_t stream = nullptr) {
          cudaStream_t handle_stream; cublasGetStream(h, &handle_stream); cublasSetStream(h, stream);
          cublasSscal(h); cublasSetStream(h, handle_stream); cudaStreamSynchronize(stream); unknown(); }",
    );
}

#[test]
fn a_handle_is_restored_before_its_check_returns() {
    let project = create_project(
        "#include <cublas_v2.h>\n#define TRY(call) if (call) return 1
        int run(cublasHandle_t h) { TRY(cublasSscal(h)); return 0; }",
    );
    project.cudaxform(&create_arguments(&["--with=entry=run"])).assert_exit_code(0);
    let result = project.read("main.cu");
    let expected =
        "TRY(cudaxform_restore_stream(cublasSscal(h), cublasSetStream, h, handle_stream));";
    assert!(result.contains(expected), "{result}");
}

#[test]
fn a_header_keeps_its_documentation_and_alignment_and_alone_has_the_default() {
    let parameters = "void run(const float * values,\n         int           count,\n         int           stride";
    let project = Project::with(&[
        ("run.h", &format!("/**\n * @param count  Rows.\n */\n{parameters});\n")),
        ("run.cu", &format!("{KERNEL}{parameters}) {{ k<<<1, 1>>>(); }}\n")),
        ("main.cpp", "#include \"run.h\"\nint main() { run(0, 0, 0); }\n"),
    ]);
    project.database(&["run.cu", "main.cpp"], &[]);
    project
        .cudaxform(&["apply", "--rules=builtin:streams", "--with=entry=run"])
        .assert_exit_code(0);
    let parameters = format!("{parameters},\n         cudaStream_t  stream");
    let header = project.read("run.h");
    assert!(header.ends_with(&format!("\n/**\n * @param count  Rows.\n * @param stream CUDA stream on which the work runs.\n */\n{parameters} = nullptr);\n")), "{header}");
    assert!(project.read("run.cu").contains(&format!("{parameters}) {{")));
}

#[test]
fn consecutive_copies_share_a_wait_unless_one_reads_the_result_of_another() {
    assert_result(
        &[],
        "void run(float *h, float *d, int *size, cudaStream_t s) {
          int n;
          k<<<1, 1, 0, s>>>();
          cudaMemcpy(&n, size, 4, cudaMemcpyDeviceToHost);
          cudaMemcpy(h, d, n, cudaMemcpyDeviceToHost);
          cudaMemcpy(h + 1, d, 4, cudaMemcpyDeviceToHost);
        }",
        "void run(float *h, float *d, int *size, cudaStream_t s) {
          int n;
          k<<<1, 1, 0, s>>>();
          cudaMemcpyAsync(&n, size, 4, cudaMemcpyDeviceToHost, s);
          cudaStreamSynchronize(s);
          cudaMemcpyAsync(h, d, n, cudaMemcpyDeviceToHost, s);
          cudaMemcpyAsync(h + 1, d, 4, cudaMemcpyDeviceToHost, s);
          cudaStreamSynchronize(s);
        }",
    );
}

#[test]
fn host_code_that_reads_a_thrust_container_waits_for_the_stream() {
    let head = "#include <thrust/device_vector.h>\n#include <vector>
        struct Mesh { thrust::device_vector<int> ids; };
        void take(Mesh mesh) {}
        void run(thrust::device_vector<int> &v, Mesh &a, Mesh &b, int *host, cudaStream_t s)";
    let reads = [
        "for (int x : v) *host += x;",
        "std::copy(v.begin(), v.end(), host);",
        "std::vector<int> all(v.begin(), v.end());",
        "Mesh copy = a;",
        "b = a;",
        "take(a);",
    ];
    let format_source = |launch: &str| {
        format!("{head} {{ {} }}", reads.map(|it| format!("{launch} {it}")).join(" "))
    };
    assert_result(
        &[],
        &format_source("k<<<1, 1>>>();"),
        &format_source("k<<<1, 1, 0, s>>>(); cudaStreamSynchronize(s);"),
    );
}

#[test]
fn thrust_algorithms_on_the_device_get_a_policy() {
    let head = "#include <thrust/device_vector.h>\n#include <thrust/execution_policy.h>\n#include <thrust/fill.h>
        int run(thrust::device_ptr<int> d, int *raw, int *host";
    assert_result(
        &["--with=entry=run"],
        &format!(
            "{head}) {{
          thrust::fill(d, d + 4, 0);
          thrust::fill(thrust::device, raw, raw + 4, 0);
          k<<<1, 1>>>();
          thrust::fill(host, host + 4, 0);
          thrust::device_vector<int> values(4);
          k<<<2, 1>>>();
          values.resize(8);
          k<<<3, 1>>>();
          return d[0];
        }}"
        ),
        &format!(
            "{head}, cudaStream_t stream = nullptr) {{
          thrust::fill(thrust::cuda::par.on(stream), d, d + 4, 0);
          thrust::fill(thrust::cuda::par.on(stream), raw, raw + 4, 0);
          k<<<1, 1, 0, stream>>>();
          thrust::fill(host, host + 4, 0);
          thrust::device_vector<int> values(4);
          k<<<2, 1, 0, stream>>>();
          cudaStreamSynchronize(stream);
          values.resize(8);
          k<<<3, 1, 0, stream>>>();
          cudaStreamSynchronize(stream);
          return d[0];
        }}"
        ),
    );
}

#[test]
fn a_policy_in_a_variable_gets_the_stream_or_has_it() {
    let head = "#include <thrust/execution_policy.h>\n#include <thrust/fill.h>
        void run(int *p, cudaStream_t s) {
          auto device = thrust::device; auto host = thrust::host; auto own = thrust::cuda::par.on(s);";
    let tail = "thrust::fill(host, p, p + 4, 0); thrust::fill(own, p, p + 4, 0); }";
    assert_result(
        &[],
        &format!("{head} thrust::fill(device, p, p + 4, 0); k<<<1, 1>>>(); {tail}"),
        &format!("{head} thrust::fill(device.on(s), p, p + 4, 0); k<<<1, 1, 0, s>>>(); {tail}"),
    );
}

#[test]
fn a_handle_from_a_getter_is_evaluated_once_for_each_call() {
    let head = "#include <cublas_v2.h>
        cublasHandle_t get_handle() { static cublasHandle_t h; if (!h) cublasCreate(&h); return h; } void run(";
    let format_call = |name: &str| {
        format!(
            "cublasHandle_t {name} = get_handle(); cublasSetStream({name}, stream); cublasSscal({name});"
        )
    };
    assert_result(
        &["--with=entry=run"],
        &format!("{head}) {{ cublasSscal(get_handle()); cublasSscal(get_handle()); }}"),
        &format!(
            "{head}cudaStream_t stream = nullptr) {{ {} {} }}",
            format_call("current_handle"),
            format_call("current_handle_2")
        ),
    );
}

#[test]
fn work_that_stays_is_reported_with_the_reason() {
    let project = create_project(
        "#include <cublas_v2.h>
        void configure(cublasHandle_t h) { cublasSetWorkspace(h); }
        struct Buffer { Buffer() { cudaMemset(this, 0, 1); } };
        void launch(cudaStream_t s = 0) { k<<<2, 1, 0, s>>>(); }
        void run(cublasHandle_t h) { Buffer buffer; launch(); k<<<1, 1>>>(); cublasSscal(h); }",
    );
    project
        .cudaxform(&create_arguments(&["--with=entry=run"]))
        .assert_exit_code(0)
        .assert_output_contains(
            "`cublasSetStream` would discard the workspace that is set at main.cu:3",
        )
        .assert_output_contains("`launch` is passed the default stream")
        .assert_output_contains("`cudaMemset` stays on the default stream, since a constructor");
}

#[test]
fn an_overload_for_a_class_is_told_apart_from_a_kernel_for_a_pointer() {
    let head = "struct Data { float *values; }; __global__ void scale(const void *, int, float) {} void scale(Data &data, float factor";
    assert_result(
        &["--with=entry=scale"],
        &format!("{head}) {{ scale<<<1, 1>>>(data.values, 1u, factor); }}"),
        &format!(
            "{head}, cudaStream_t stream = nullptr) {{ scale<<<1, 1, 0, stream>>>(data.values, 1u, factor); }}"
        ),
    );
}

#[test]
fn a_handle_stays_set_only_if_all_its_sources_and_users_are_in_view() {
    let head = "#include <cublas_v2.h>\ncublasHandle_t h; void start() { cublasCreate(&h); }
        void run(cudaStream_t s) { k<<<1, 1>>>(); cublasSscal(h); }";
    for (other, expected) in [
        ("void use(cublasHandle_t); void later() { use(h); }", "cublasSetStream(h, 0);"),
        ("auto *scale = cublasSscal;", "cublasSetStream(h, 0);"),
        ("void adopt(cublasHandle_t own) { h = own; }", "cublasSetStream(h, handle_stream);"),
    ] {
        let project = create_project(&format!("{head} {other}"));
        project.cudaxform(&create_arguments(&[])).assert_exit_code(0);
        assert!(project.read("main.cu").contains(expected), "{}", project.read("main.cu"));
    }
}

#[test]
fn a_callers_plan_keeps_its_stream() {
    let project = create_project(
        "#include <cublas_v2.h>\nvoid run(cufftHandle plan, cudaStream_t s) { k<<<1, 1>>>(); cufftExecC2C(plan); }",
    );
    project
        .cudaxform(&create_arguments(&[]))
        .assert_exit_code(0)
        .assert_output_contains("`cufftExecC2C` stays on the stream of its handle");
    assert!(project.read("main.cu").contains("cudaStreamSynchronize(s); cufftExecC2C(plan);"));
}

#[test]
fn a_local_must_not_hide_the_new_parameter_of_an_entry() {
    let source = "__global__ void k() {}\nvoid run() { for (int stream = 0; stream < 2; ++stream) k<<<1, 1>>>(); }\n";
    let project = Project::with(&[("main.cu", source)]);
    project
        .cudaxform(&["diff", "--rules", "builtin:streams", "--with", "entry=run", "main.cu"])
        .assert_exit_code(1)
        .assert_output_contains("would hide the new parameter `stream`");
}
