//! The `hip` pack, judged by clang with the headers of HIP.

use cudaxform_tests::{CommandOutput, Project, built, checkout, clang};

const APPLY: [&str; 3] = ["apply", "--rules", "builtin:hip"];

/// Checks the host and device passes of HIP, with the headers of its runtime.
fn compile_as_hip(project: &Project, arguments: &[&str]) -> CommandOutput {
    let root = checkout().join(".toolkits/hip");
    let paths = [format!("--rocm-path={root}"), format!("-isystem{root}/include")];
    let mut command = project.command(clang());
    command.args(["-xhip", "-nogpulib", "--offload-arch=gfx942", "-std=c++17", "-fsyntax-only"]);
    CommandOutput::of(command.args(paths).args(arguments))
}

/// Ports `main.cu` of a project that needs more of ROCm than is installed, and returns the result.
fn port_unchecked(project: &Project, flags: &[&str]) -> (CommandOutput, String) {
    project.database(&["main.cu"], flags);
    let mut command = project.command(built("cudaxform"));
    let ran = CommandOutput::of(command.env("CUDAXFORM_TARGET", &project.root).args(APPLY))
        .assert_exit_code(0);
    (ran, project.read("main.cu"))
}

/// Ports the project, and checks that a second run has nothing left to do.
fn port_project(project: &Project, units: &[&str]) -> CommandOutput {
    project.database(units, &[]);
    let ran = project.cudaxform(&APPLY).assert_exit_code(0);
    project.cudaxform(&APPLY).assert_exit_code(0).assert_output_contains("0 changed in 0 files");
    ran
}

#[test]
fn a_project_compiles_as_hip() {
    let common = r#"#pragma once
#ifdef __DRIVER_TYPES_H__
#define CHECK(call) do { cudaError_t e = (call); if (e != cudaSuccess) puts(cudaGetErrorString(e)); } while (0)
#endif
#define NEVER_USED(event) cudaEventCreate(&event)
#ifdef TIMING
#include "timing.h"
#endif
inline __host__ __device__ void operator+=(float2 &a, float2 b) { a.x += b.x; a.y += b.y; }
"#;
    let main = r#"#include <cstdio>
#include "common.h"
#include <cuda_runtime.h>
#include "part.cu"
__host__ __device__ int side() {
#if __CUDA_ARCH__ >= 300
  return threadIdx.x;
#else
  return getchar();
#endif
}
template <class T> __global__ void k(T *p) { p[min(blockDim.x, 4u)] += make_float2(side(), 0); }
template <class T> void never_instantiated(T *p) { cudaFree(p); }
void cudaFoo(float2 *p, cudaStream_t s, cudaGraph_t g, cudaGraphExec_t x) {
  CHECK(cudaMallocHost(&p, 8));
  CHECK(cudaFuncSetCacheConfig(k<float2>, cudaFuncCachePreferL1));
  CHECK(cudaGraphInstantiate(&x, g, 0));
  k<< <1, 64, 0, s>> >(p);
}
"#;
    let project = Project::with(&[
        ("common.h", common),
        ("main.cu", main),
        ("part.cu", "__global__ void part(int *p) { *p = blockIdx.x; }\n"),
        ("timing.h", "inline void wait() { cudaDeviceSynchronize(); }\n"),
        ("unbuilt.cu", "#include \"common.h\"\nvoid g() { CHECK(cudaDeviceReset()); }\n"),
    ]);
    port_project(&project, &["main.cu", "part.cu"])
        .assert_output_contains("the result parses in 1 of 1 file");
    compile_as_hip(&project, &["-DTIMING", "main.cu", "part.cu", "unbuilt.cu"]).assert_exit_code(0);
    assert!(project.read("main.cu").contains("void cudaFoo("));
    assert!(project.read("common.h").contains("hipEventCreate(&event)"));
}

#[test]
fn errors_in_either_pass_and_in_the_templates_of_hip_fail_the_run() {
    let host_call = "int h();
__host__ __device__ int side() {
#ifdef __CUDA_ARCH__
  return h();
#else
  return 0;
#endif
}
__global__ void k() { side(); }
";
    let host_branch = "#ifndef __CUDA_ARCH__\nfloat f(float x) { return rsqrtf(x); }\n#endif\n";
    let pasted = "#define VOTE(kind) __##kind##_sync(~0u, 1)\n__global__ void k() { VOTE(any); }\n";
    let narrowing = "void f(long count) { int counts[] = {count}; }\n";
    let sources =
        [("a.cu", host_call), ("b.cu", host_branch), ("c.cu", pasted), ("d.cu", narrowing)];
    let project = Project::with(&sources);
    project.database(&sources.map(|(name, _)| name), &[]);
    project.cudaxform(&APPLY).assert_exit_code(1).assert_output_contains("parses in 0 of 4 files");
}

#[test]
fn the_result_is_parsed_with_the_macro_that_selects_a_shim() {
    let main = "#ifdef USE_HIP
#include <hip/hip_runtime.h>
#else
#include <cuda_runtime.h>
#endif
void f(void *p) { cudaFree(p); }
";
    let project = Project::with(&[("main.cu", main)]);
    port_project(&project, &["main.cu"]).assert_output_contains("parses in 1 of 1 file");
}

#[test]
fn the_calls_of_cuda_13_take_the_arguments_of_hip() {
    let main =
        "void f(cudaGraph_t g, cudaGraphNode_t *n, float *p, cudaMemLocation at, cudaStream_t s) {
  cudaGraphAddDependencies(g, n, n + 1, NULL, 1);
  cudaMemPrefetchAsync(p, 4, at, 0, s);
  cudaMemAdvise(p, 4, cudaMemAdviseSetReadMostly, at);
}
";
    let project = Project::with(&[("main.cu", main)]);
    let mut command = project.command(built("cudaxform"));
    command.env("CUDA_PATH", checkout().join(".toolkits/cuda-13"));
    CommandOutput::of(command.args(APPLY).arg("main.cu"))
        .assert_exit_code(0)
        .assert_output_contains("parses in 1 of 1 file");
    let device = "at.type == hipMemLocationTypeDevice ? at.id : hipCpuDeviceId";
    let result = project.read("main.cu");
    assert!(result.contains(&format!("hipMemPrefetchAsync(p, 4, {device}, s);")), "{result}");
    assert!(result.contains("hipGraphAddDependencies(g, n, n + 1, 1);"), "{result}");
}

#[test]
fn what_is_left_is_counted_and_holds_nothing_back() {
    let main = "__global__ void k(int *p) { *p = __vadd2(*p, 0); }
void f(int *p) { cudaFree(p); cudaFree(p); }
";
    let project = Project::with(&[("main.cu", main)]);
    project.database(&["main.cu"], &[]);
    project
        .cudaxform(&APPLY)
        .assert_exit_code(1)
        .assert_output_contains("main.cu:2:34: not yet HIP: use of undeclared identifier '__vadd2'")
        .assert_output_contains("  hip-names: 2 changed\n")
        .assert_output_contains("  hip-unconverted: 1 reported\n");
}

#[test]
fn a_stub_for_builds_without_cuda_is_renamed_with_its_uses() {
    let main = "#ifdef NO_GPU\n#define cudaFree(p) free(p)\n#endif\nvoid f(void *p) { cudaFree(p); }\n#if 0\ncudaFree\n#endif\n";
    let project = Project::with(&[("main.cu", main)]);
    port_project(&project, &["main.cu"]);
    let expected =
        format!("#include <hip/hip_runtime.h>\n{}", main.replacen("cudaFree", "hipFree", 2));
    assert_eq!(project.read("main.cu"), expected);
}

#[test]
fn a_name_that_the_project_has_taken_is_an_obstacle() {
    let project = Project::with(&[("main.cu", "void hipFree(int *p) { cudaFree(p); }\n")]);
    project.database(&["main.cu"], &[]);
    project
        .cudaxform(&APPLY)
        .assert_exit_code(1)
        .assert_output_contains("main.cu:1:6: refused: `cudaFree` would become `hipFree`");
}

#[test]
fn a_header_that_host_files_share_settles() {
    let header = "#include <cuda_runtime.h>
#ifndef __CUDACC__
inline int min(int a, int b) { return a < b ? a : b; }
#endif
inline void operator-=(uint2 &a, uint2 b) { a.x -= b.x; a.y -= b.y; }
inline unsigned least(uint2 a) { return min(a.x, a.y); }
";
    let user = "#include \"shared.h\"\n";
    let project = Project::with(&[("shared.h", header), ("a.cu", user), ("b.cpp", user)]);
    let apply = [&APPLY[..], &["a.cu", "b.cpp"]].concat();
    project.cudaxform(&apply).assert_exit_code(0).assert_output_contains("parses in 2 of 2 files");
    assert!(project.read("shared.h").contains("portable_min(a.x, a.y)"));
    project.cudaxform(&apply).assert_exit_code(0).assert_output_contains("0 changed in 0 files");
}

#[test]
fn the_driver_api_and_calls_with_other_arguments_compile() {
    let main = "#include <cuda.h>
__device__ int total;
__global__ void k(int) {}
void f(float *p, size_t n, cudaEvent_t e, cudaFuncAttributes *a, CUfunction function) {
  k<< <1, 1>> >(0);
  memset(p, 0, n);
  cudaEventCreate(&e, cudaEventDisableTiming);
  cudaMallocPitch(&p, &n, 4, 4);
  cudaFuncGetAttributes(a, k);
  cudaMemcpyToSymbolAsync(total, p, 4);
  CUstream stream;
  CUdeviceptr buffer;
  CUresult result = cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  if (result == CUDA_SUCCESS) cuMemAlloc(&buffer, n);
  cuMemcpyHtoD(buffer, p, n);
  cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
}
";
    let project = Project::with(&[("main.cu", main)]);
    port_project(&project, &["main.cu"]).assert_output_contains("parses in 1 of 1 file");
    let result = project.read("main.cu");
    for expected in [
        "hipEventCreateWithFlags(&e, hipEventDisableTiming);",
        "hipMemcpyToSymbolAsync(total, p, 4, 0, hipMemcpyHostToDevice);",
        "hipError_t result = hipStreamCreateWithFlags(&stream, hipStreamNonBlocking);",
        "if (result == hipSuccess) hipMalloc(&buffer, n);",
        "hipModuleLaunchKernel(function,",
    ] {
        assert!(result.contains(expected), "`{expected}` is not in:\n{result}");
    }
}

#[test]
fn libraries_are_ported_with_the_casts_that_they_need() {
    let cublas = "#include <cuda_fp16.h>
#include <library_types.h>
typedef struct cublasContext *cublasHandle_t;
int cublasHgemm(cublasHandle_t, int, int, int, int, int, const __half *, ...);
typedef enum { CUBLAS_OP_N } cublasOperation_t;
int cublasLtMatmulDescSetAttribute(void *, int attribute, const void *value, int size);
int cublasGemmEx(cublasHandle_t, cudaDataType c_type, cudaDataType compute_type, int algorithm);
";
    let main = "#include <cublas_v2.h>
#include <cub/block/block_reduce.cuh>
#include <curand.h>
#include <nvtx3/nvToolsExt.h>
using Reduce = cub::WarpReduce<float>;
struct Options { cublasOperation_t transpose; };
int set(int TRANSA, int value) { return cublasLtMatmulDescSetAttribute(0, TRANSA, &value, 4); }
void f(cublasHandle_t handle, const __half *alpha, curandGenerator_t generator) {
  nvtxRangePushA(\"f\");
  cublasHgemm(handle, 0, 0, 1, 1, 1, alpha);
  cublasGemmEx(handle, CUDA_R_32F, CUDA_R_32F, 0);
  curandDestroyGenerator(generator);
}
";
    let library = Project::with(&[("cublas_v2.h", cublas)]);
    let project = Project::with(&[("main.cu", main)]);
    let (ran, result) = port_unchecked(&project, &["-isystem", library.root.as_str()]);
    ran.assert_output_contains("`WarpReduce` spans 64 lanes")
        .assert_output_contains("`cublasOperation_t` that is initialised to zero")
        .assert_output_contains("the values of `TRANSA` have other numbers");
    for expected in [
        "#include <hipblas/hipblas.h>\n#include <hipcub/hipcub.hpp>\n#include <hiprand/hiprand.h>\n",
        "#include <hip/hip_fp16.h>",
        "hipcub::WarpReduce<float>",
        "roctxRangePushA(\"f\");",
        "hipblasHgemm(handle, 0, 0, 1, 1, 1, (const hipblasHalf *)alpha);",
        "hipblasGemmEx(handle, HIP_R_32F, HIPBLAS_COMPUTE_32F, 0);",
        "hiprandDestroyGenerator(generator);",
    ] {
        assert!(result.contains(expected), "`{expected}` is not in:\n{result}");
    }
}

const WARP_CODE: &str = "#define SUM(value) __shfl_down_sync(0xffffffff, value, 16)
template <class T> __device__ T broadcast(T value) { return __shfl_sync(~0u, value, 0); }
__global__ void __launch_bounds__(256, 2) k(int *p) {
  __shared__ int counts[256 / 32];
  unsigned mask = __ballot_sync(__activemask(), *p > 0);
  counts[threadIdx.x / warpSize] = __popc(mask) + SUM(*p) + broadcast(__ldcs(p));
#if __CUDA_ARCH__ >= 300
  __syncwarp(mask);
  *p = __reduce_add_sync(mask, *p) + __match_any_sync(mask, *p) + __shfl_up_sync(mask, 1.f, 1, 8);
  *p = __match_all_sync(mask, *p, counts) + __uni_sync(mask, 1) + __shfl_xor_sync(mask, 1., 1);
#endif
}
";

#[test]
fn intrinsics_with_32_bit_masks_compile_in_both_passes() {
    let project = Project::with(&[("main.cu", WARP_CODE)]);
    port_project(&project, &["main.cu"]);
    compile_as_hip(&project, &["main.cu"]).assert_exit_code(0);
    assert!(project.read("main.cu").contains("LAUNCH_BOUNDS_IN_BLOCKS(256, 2) k("));
}

#[test]
fn each_half_of_a_wavefront_votes_on_its_own() {
    let main = "__device__ unsigned vote(int p) { return __ballot_sync(~0u, p); }
__device__ int any_all(int p) { return __any_sync(0xff, p) * 2 + __all_sync(0xff, p); }
";
    // The predicate of each lane is its bit in `votes`.
    let runtime = "#define __device__
const unsigned long long votes = 0x000000ff00000f00;
unsigned lane;
unsigned __lane_id() { return lane; }
unsigned long long __ballot(int p) { return !p == !(votes >> lane & 1) ? votes : ~votes; }
";
    let driver = "#include <cstdio>
#include \"main.cu\"
int main() { for (lane = 0; lane < 64; lane += 32) printf(\"%x %d;\", vote(votes >> lane & 1), any_all(votes >> lane & 1)); }
";
    let project = Project::with(&[("main.cu", main)]);
    port_project(&project, &["main.cu"]);
    project.write("mock/hip/hip_runtime.h", runtime);
    project.write("driver.cpp", driver);
    project
        .run("g++", &["-D__HIPCC__", "-Imock", "driver.cpp", "-o", "driver"])
        .assert_exit_code(0);
    assert_eq!(project.run(project.root.join("driver"), &[]).stdout, "f00 0;ff 3;");
}

#[test]
fn a_shim_and_the_names_that_it_defines_are_left_alone() {
    let shim = "#pragma once
#if defined(__CUDACC__) && !defined(USE_HIP)
#include <cuda_runtime.h>
#define gpuFree cudaFree
#else
#include <hip/hip_runtime.h>
#define gpuFree hipFree
#define cudaMalloc hipMalloc
typedef hipStream_t cudaStream_t;
#endif
";
    let main = "#include \"shim.h\"
#if defined(__CUDACC__) || defined(__HIPCC__)
__global__ void k(int *p) { *p = warpSize; }
void f(void **p, cudaStream_t) { cudaMalloc(p, 4); gpuFree(*p); cudaDeviceSynchronize(); }
#endif
";
    let project = Project::with(&[("shim.h", shim), ("main.cu", main)]);
    port_project(&project, &["main.cu"]);
    assert_eq!(project.read("shim.h"), shim);
    assert_eq!(project.read("main.cu"), main.replace("cudaDeviceSync", "hipDeviceSync"));
}

#[test]
fn one_source_builds_for_both_platforms() {
    let host = "#pragma once
#ifndef NO_GPU
#include <cuda_runtime.h>
#endif
inline void create(cudaEvent_t *e) { cudaEventCreate(e, cudaEventDisableTiming); }
#ifdef __CUDACC__
__device__ inline int side() { return threadIdx.x; }
#endif
";
    let main = format!("#include \"../host.h\"\n{WARP_CODE}__global__ void g() {{ side(); }}\n");
    let project = Project::with(&[("host.h", host), ("src/main.cu", &main)]);
    project.database(&["src/main.cu"], &[]);
    let apply = [&APPLY[..], &["--with", "header=include/gpu.h"]].concat();
    project.cudaxform(&apply).assert_exit_code(0).assert_output_contains("parses in 1 of 1 file");
    project.cudaxform(&apply).assert_exit_code(0).assert_output_contains("0 changed in 0 files");
    assert!(!project.read("include/gpu.h").contains("cudaFree"));
    assert!(project.read("host.h").contains("cudaEventCreateWithFlags(e, cudaEventDisableTiming)"));

    project.write("src/main.cu", project.read("src/main.cu") + "void f() { cudaFree(0); }\n");
    project.cudaxform(&apply).assert_exit_code(0).assert_output_contains("1 changed in 1 file");
    compile_as_hip(&project, &["src/main.cu"]).assert_exit_code(0);
    project.nvcc(&["-ptx", "src/main.cu"]).assert_exit_code(0);
}

#[test]
fn the_header_respects_feature_test_macros_and_fallbacks() {
    let host = "#define _GNU_SOURCE
#include <cuda_runtime.h>
#include <string.h>
const char *describe(char *buffer) { return strerror_r(cudaGetLastError(), buffer, 64); }
";
    let main = "#ifndef CUDART_PI_F
#define CUDART_PI_F 3.14f
#endif
#ifndef CUDART_CB
#define CUDART_CB
#endif
float CUDART_CB get_pi() { return CUDART_PI_F; }
";
    for options in [&["--with", "header=gpu.h"][..], &[]] {
        let project = Project::with(&[("host.c", host), ("main.cu", main)]);
        let apply = [&APPLY[..], options, &["host.c", "main.cu"]].concat();
        project.cudaxform(&apply).assert_exit_code(0).assert_output_contains("in 2 of 2 files");
        assert!(project.read("host.c").starts_with("#define _GNU_SOURCE\n"));
    }
}

#[test]
fn the_generator_pairs_names_and_compares_signatures() {
    let cuda = "#define CUDART_VERSION 13000
typedef enum { CU_MODE_FAST = 1, CU_MODE_EXACT = 2 } CUmode;
typedef struct CUctx_st *CUcontext;
int cuCtxPush(CUcontext context, CUmode mode);
int cudaCopy(const char *source, int count);
int cudaResize(int rows, int columns);
int cudaOnly();
";
    let hip = "#define HIP_VERSION_MAJOR 7
#define HIP_VERSION_MINOR 1
typedef enum { hipModeFast = 10, hipModeExact = 20 } hipMode_t;
typedef struct ihipCtx_t *hipCtx_t;
int hipCtxPush(hipCtx_t context, hipMode_t mode);
int hipCopy(char *source, int count);
int hipResize(int columns, int rows);
";
    let rules = r#"version = 1
        use = ["tables.toml"]
        [[rule]]
        id = "print"
        on = "file"
        message = """{{ tables.names.CUcontext }} {{ tables.names.CU_MODE_EXACT }} {{ tables.casts['cudaCopy/0'] }} \
          {{ tables.renumbered | list }} {{ 'cudaOnly' in tables.missing }} {{ tables.signatures.cudaResize }}""""#;
    let project = Project::with(&[
        ("cuda/include/cuda_runtime_api.h", cuda),
        ("cuda/include/cuda_runtime.h", "#include <cuda_runtime_api.h>\n"),
        ("rocm/include/hip/hip_version.h", hip),
        ("rocm/include/hip/hip_runtime.h", "#include <hip/hip_version.h>\n"),
        ("rules.toml", rules),
        ("main.cpp", "int main() {}\n"),
    ]);
    let script = checkout().join("scripts/hip-tables.py");
    let arguments = ["-B", script.as_str(), "cuda", "--rocm", "rocm", "--output", "tables.toml"];
    project.run(checkout().join(".toolkits/venv/bin/python"), &arguments).assert_exit_code(0);
    project.cudaxform(&["check", "main.cpp"]).assert_output_contains(
        "hipCtx_t hipModeExact char * ['CUmode'] True parameter 1 is `columns`, not `rows`",
    );
}

#[test]
fn a_host_file_gets_only_the_headers_that_it_had() {
    let shared = "#ifndef __CUDACC__\nstruct float3 { float x, y, z; };\n#endif\n";
    let files = [
        ("shared.h", shared),
        ("main.cu", "#include \"shared.h\"\n__global__ void k(int *p) { *p = warpSize; }\n"),
        ("cpu.cpp", "#include \"shared.h\"\nfloat get_x(float3 v) { return v.x; }\n"),
        ("host.cpp", "#include <cuda_runtime.h>\nvoid release(void *p) { cudaFree(p); }\n"),
    ];
    let project = Project::with(&files);
    let apply = [&APPLY[..], &["--with=header=gpu.h", "main.cu", "cpu.cpp", "host.cpp"]].concat();
    project.cudaxform(&apply).assert_exit_code(0).assert_output_contains("in 3 of 3 files");
    // The generated branch is not taken for a shim, with which `warpSize` would stay.
    project.write(
        "host.cpp",
        project.read("host.cpp") + "int get(cudaDeviceProp p) { return p.warpSize; }\n",
    );
    project.cudaxform(&apply).assert_exit_code(0);
    assert!(project.read("host.cpp").contains("return 32 /* warpSize */;"));
}

#[test]
fn a_helper_for_a_file_that_a_body_includes_precedes_that_body() {
    let main =
        "__global__ void k(float *p) {\n  float v = *p;\n#include \"body.inc\"\n  *p = v;\n}\n";
    for options in [&["--with=header=gpu.h"][..], &[]] {
        let project =
            Project::with(&[("main.cu", main), ("body.inc", "v += __shfl_xor_sync(~0u, v, 1);\n")]);
        let apply = [&APPLY[..], options, &["main.cu"]].concat();
        project.cudaxform(&apply).assert_exit_code(0).assert_output_contains("in 1 of 1 file");
        assert!(!project.read("body.inc").contains('#'));
    }
}

#[test]
fn what_differs_for_a_host_compiler_is_reported() {
    let project = Project::with(&[
        (
            "api.h",
            "#include <cuda_runtime_api.h>\nstruct Body { float mass; float4 position; float2 *forces; };\n",
        ),
        ("plain.c", "#include \"api.h\"\nfloat get_x(float4 v) { return v.x; }\n"),
        ("user.cpp", "extern \"C\" {\n#include \"api.h\"\n}\n"),
        (
            "sum.cpp",
            "#include <cuda_fp16.h>\nstruct __align__(4) Scale { half2 bias; };\nvoid add(half *p) { p[0] = p[1] + p[2]; }\n",
        ),
    ]);
    let apply = |files: &[&str]| project.cudaxform(&[&APPLY[..], files].concat());
    let ran = apply(&["plain.c", "user.cpp"]).assert_exit_code(1);
    ran.assert_output_contains("not yet HIP")
        .assert_output_contains("hip-unconverted-linkage: 1 reported")
        .assert_output_contains("hip-different-layouts: 1 reported");
    apply(&["sum.cpp"])
        .assert_output_contains("hip-unconverted-qualifiers: 1 reported")
        .assert_output_contains("hip-different-host-types: 1 reported")
        .assert_output_contains("hip-different-host-operators: 1 reported");
}

#[test]
fn a_device_branch_of_a_template_is_read_with_each_includer() {
    let header = "#if __CUDA_ARCH__ >= 600\n#define ROW_COUNT 2\n#endif\n";
    let template = "template <class T> __device__ void load(T *p) {\n#ifdef __CUDA_ARCH__\n  *p = __ldcg(p + 1);\n#endif\n}\n";
    let includes = "#include \"rows.h\"\n#include \"load.h\"\n";
    let user = format!("{includes}__global__ void k(float *p) {{ load(p); }}\n");
    let project = Project::with(&[
        ("rows.h", header),
        ("load.h", template),
        ("a.cu", includes),
        ("b.cu", &user),
    ]);
    project.database(&["a.cu", "b.cu"], &[]);
    project.cudaxform(&APPLY).assert_output_contains("HIP has no `__ldcg` for `float`");
    assert!(project.read("rows.h").contains("(__HIP_DEVICE_COMPILE__ * 600) >= 600"));
}
