//! The packs `textures`, `warp-sync` and `torch`: each result compiles with nvcc, and is stable.

use cudaxform_tests::{Project, checkout};

/// Applies `pack` to `source` as `main.cu`, and checks that a second run finds nothing.
fn migrate(pack: &str, source: &str, flags: &[&str]) -> Project {
    let rules = format!("version = 1\nuse = [\"builtin:{pack}\"]\n");
    let project = Project::with(&[("rules.toml", &rules), ("main.cu", source)]);
    project.database(&["main.cu"], flags);
    project
        .cudaxform(&["apply", "-p", "."])
        .assert_exit_code(0)
        .assert_output_contains(" 0 refused");
    project.cudaxform(&["check", "-p", "."]).assert_exit_code(0);
    let arguments = ["-arch=sm_80", "-Ofc=max", "-Werror=deprecated-declarations", "-c", "main.cu"];
    project.nvcc(&[flags, &arguments].concat()).assert_exit_code(0);
    project
}

#[track_caller]
fn assert_contains_all(project: &Project, expected_parts: &[&str]) {
    let result = project.read("main.cu");
    for expected in expected_parts {
        assert!(result.contains(expected), "`{expected}` is not in\n{result}");
    }
}

#[track_caller]
fn assert_refused(pack: &str, source: &str, expected_reason: &str) {
    let project = Project::with(&[("main.cu", source)]);
    let rules = format!("builtin:{pack}");
    project
        .cudaxform(&["apply", "--rules", &rules, "main.cu"])
        .assert_exit_code(1)
        .assert_output_contains(expected_reason);
    assert_eq!(project.read("main.cu"), source);
}

#[test]
fn texture_objects_reach_every_kernel_and_callee() {
    let project = migrate("textures", include_str!("../migrations/references.cu"), &[]);
    assert_contains_all(
        &project,
        &[
            "#define FETCH(i) tex1Dfetch<REAL>(weights, i)",
            "static TextureBinding<REAL, 1, cudaReadModeElementType> weights, biases;",
            "get_weight(int index, int scale, cudaTextureObject_t weights, cudaTextureObject_t biases)",
            "get_weight(threadIdx.x, 2, weights, biases)",
            "get_first(cudaTextureObject_t source)",
            "tex2D<float4>(colors, x, 0.5f)",
            "(out, ::weights.getObject(), ::biases.getObject(), ::images::colors.getObject(), ::pairs.getObject(), ::canvas.getObject());",
            "tex1Dfetch<int>(left_table, 0) + tex1Dfetch<int>(right_table, 0)",
            "static TextureBinding<int> qualified;",
            "tex1Dfetch<::Sample>(samples, 0)",
            "(pairs, ::pairs.getObject());",
            "(out, ::pairs.getObject());",
            "bind_all(TextureBinding<float, 1> &target",
        ],
    );
}

#[test]
fn texture_objects_follow_the_sampler_the_device_and_a_reset() {
    let project = migrate("textures", include_str!("../migrations/bindings.cu"), &[]);
    let recorder = checkout().join("tests/recorder.cpp");
    let runtime = checkout().join("tests/migrations/runtime.cpp");
    project.nvcc(&["-c", recorder.as_str(), runtime.as_str()]).assert_exit_code(0);
    project.run("g++", &["main.o", "recorder.o", "runtime.o"]).assert_exit_code(0);
    let output = project.run(project.root.join("a.out"), &[]).assert_exit_code(0).stdout;
    let events: Vec<_> = output.lines().filter_map(|line| line.split(" grid").next()).collect();
    let expected = [
        "create 1 at 0x40 width 0 filter 0 address 0",
        "synchronize",
        "destroy 1",
        "create 2 at 0x40 width 0 filter 0 address 1",
        "sample_early(2)",
        "create 3 at 0x1000 width 6 filter 0 address 1",
        "offset 8",
        "sample(0, 3)",
        "sample(0, 3)",
        "synchronize",
        "destroy 3",
        "create 4 at 0x1000 width 6 filter 1 address 1",
        "sample(0, 4)",
        "create 5 at 0x20 width 0 filter 1 address 1",
        "sample(0, 5)",
        "sample(0, 4)",
        "synchronize",
        "destroy 4",
        "create 6 at 0x20 width 0 filter 1 address 1",
        "synchronize",
        "destroy 6",
        "create 7 at 0x20 width 0 filter 1 address 1",
    ];
    assert_eq!(events, expected);
}

#[test]
fn a_texture_in_a_functor_is_refused() {
    let source = "texture<int> table;
struct Lookup { __device__ int operator()(int index) const { return tex1Dfetch(table, index); } };
";
    assert_refused(
        "textures",
        source,
        "`table` is needed in a constructor, destructor or operator",
    );
}

#[test]
fn a_launch_that_would_pass_another_files_texture_is_refused() {
    let project = Project::with(&[
        ("table.cuh", "texture<int> table;\n__global__ void read(int *out);\n"),
        (
            "read.cu",
            "#include \"table.cuh\"\n__global__ void read(int *out) { *out = tex1Dfetch(table, 0); }\n",
        ),
        ("main.cu", "#include \"table.cuh\"\nvoid run() { read<<<1, 1>>>(nullptr); }\n"),
    ]);
    let arguments = ["apply", "--rules", "builtin:textures", "read.cu", "main.cu"];
    project.cudaxform(&arguments).assert_exit_code(1).assert_output_contains("has its own `table`");
}

#[test]
fn an_extern_texture_is_one_object_in_all_files() {
    let project = Project::with(&[
        ("table.cuh", "extern texture<int> table;\n__global__ void read(int *out);\n"),
        (
            "read.cu",
            "#include \"table.cuh\"\ntexture<int> table;\n__global__ void read(int *out) { *out = tex1Dfetch(table, 0); }\n",
        ),
        ("main.cu", "#include \"table.cuh\"\nvoid run() { read<<<1, 1>>>(nullptr); }\n"),
    ]);
    project
        .cudaxform(&["apply", "--rules", "builtin:textures", "read.cu", "main.cu"])
        .assert_exit_code(0);
    assert!(project.read("table.cuh").contains("\nextern TextureBinding<int> table;"));
    assert!(project.read("read.cu").contains("\nTextureBinding<int> table;"));
    assert!(project.read("main.cu").contains("(nullptr, ::table.getObject())"));
}

#[test]
fn divergent_branches_vote_for_the_mask() {
    let project = migrate("warp-sync", include_str!("../migrations/shuffles.cu"), &[]);
    assert_contains_all(
        &project,
        &[
            "offset /= 2) value += __shfl_down_sync(lane_mask, value, offset);",
            "if (voteLaneMask(lane_mask_1, 0xffffffff, items[threadIdx.x] < 0)) return -1;",
            "unsigned lane_mask_3 = lane_mask_1;",
            "voteLaneMask(lane_mask_3, lane_mask_3, i < count); i += 32)",
            "if (voteLaneMask(lane_mask_3, lane_mask_3, items[i] == 0)) break;",
            "if (voteLaneMask(lane_mask_2, lane_mask_3, items[i] == 1)) continue;",
            "__shfl_sync(lane_mask_2, i, 0, 8)",
            "__shfl_sync(0xffffffff, count, 1)",
            "v += __shfl_down_sync(macro_lane_mask_1, v, 8);",
            "0xffffffff, lane < 16) ?",
            "0xffffffff, thread.lane < 8)",
            "0xffffffff, own_lane < 4)",
            "get_leader(int value, unsigned lane_mask)",
            "voteLaneMask(lane_mask_2, lane_mask_2, voteLaneMask(lane_mask_1, lane_mask_2, value > 0) &&",
            "value += __shfl_down_sync(lane_mask_3, value, step);",
            "__shfl_sync(lane_mask_1, count, 2)",
            "voteLaneMask(lane_mask_1, lane_mask_2, items[lane]++)) items[0] = sum_lanes(lane, lane_mask_1);",
            "if (blockIdx.x == 0) items[2] = find_first(items, neighbor) + __all_sync(0xffffffff, lane);",
            "voteLaneMask(lane_mask_4, 0xffffffff, lane < 4) && __any_sync(lane_mask_4, neighbor)",
        ],
    );
}

#[test]
fn a_mask_that_no_vote_gives_is_refused() {
    let source =
        "struct Rotate { __device__ int operator()(int x) const { return __shfl_up(x, 1); } };
__global__ void rotate(int *p) { if (threadIdx.x % 2) *p = Rotate()(*p); }
";
    assert_refused(
        "warp-sync",
        source,
        "only some lanes call this lambda, constructor or operator",
    );
    let source = "__global__ void scan(int *p) {
  for (int i = 0; i < 4; i++) { if (p[threadIdx.x]) { if (i) break; } *p = __ballot(i); }
}
";
    assert_refused("warp-sync", source, "no single `if` decides which lanes take this `break`");
    let source = "#define FOR_EACH(i, n) for (int i = threadIdx.x; i < (n); i += 32)
__global__ void vote(int *p, int n) { FOR_EACH(i, n) { p[i] = __ballot(p[i]); } }
";
    assert_refused("warp-sync", source, "a condition in the definition of this macro");
}

#[test]
fn an_extension_gets_current_names_the_stream_a_guard_and_checks() {
    let include = format!("-I{}", checkout().join("tests/migrations/torch"));
    let project = migrate("torch", include_str!("../migrations/extension.cu"), &[&include]);
    let result = project.read("main.cu");
    let includes = result.split("#ifndef").next().unwrap();
    assert!(!result.contains("THC"), "{result}");
    assert_eq!(includes.matches("CUDAContext.h").count(), 1, "{result}");
    assert_contains_all(
        &project,
        &[
            "TORCH_CHECK((x).is_cuda(), #x",
            "tensor->data_ptr<T>()",
            "device_guard(at::device_of(input));",
            "cudaMemcpyToSymbolAsync(factor, input.data_ptr<float>(), 4, 0, cudaMemcpyDefault, at::cuda::getCurrentCUDAStream());",
            "device_guard(at::device_of(source));",
            "device_guard(at::device_of(pointer ? *pointer : at::Tensor()));",
            "device_guard(at::device_of(bias));",
            "device_guard(at::device_of(cleared));",
            "cudaMemset2DAsync(nullptr, 4, 0, 4, 1, at::cuda::getCurrentCUDAStream());",
            "cudaStreamSynchronize(at::cuda::getCurrentCUDAStream());",
            "cudaFreeAsync(nullptr, at::cuda::getCurrentCUDAStream());",
            "!input.options().type_equal(shape.data().options())",
            "at::zeros(4, input.options())",
            "cudaMemsetAsync(flags, 0, 4, at::cuda::getCurrentCUDAStream())",
            "AT_DISPATCH_FLOATING_TYPES(input.scalar_type(),",
            ", 0, at::cuda::getCurrentCUDAStream()>>>(input.data_ptr<scalar_t>(), flags); C10_CUDA_KERNEL_LAUNCH_CHECK();",
            "copyOnCurrentStream(&flag, flags, 4, cudaMemcpyDeviceToHost);",
            "gradient.scalar_type() == at::kFloat",
            "(gradient.data_ptr<scalar_t>(), nullptr); }));",
        ],
    );
}

#[test]
fn a_launch_stays_in_order_with_work_that_cannot_move() {
    let source = "__constant__ int limit;
__global__ void clamp() {}
void launch() { clamp<<<1, 1>>>(); if (cudaGetLastError()) throw 1; }
void run(int value) { cudaMemcpyToSymbol(limit, &value, 4); }
void copy(int *to, int *from) { cudaMemcpy(to, from, 4, cudaMemcpyDefault); launch(); }
";
    let project = Project::with(&[("main.cu", source)]);
    project
        .cudaxform(&["apply", "--partial", "--rules", "builtin:torch", "main.cu"])
        .assert_output_contains("`cudaMemcpyToSymbol` relies on the default stream");
    let passed = "__global__ void fill() {}
void enqueue(cudaStream_t stream = 0) { fill<<<1, 1, 0, stream>>>(); }
void run() { cudaStream_t stream = 0; enqueue(stream); fill<<<1, 1>>>(); }
";
    assert_refused("torch", passed, "`enqueue` relies on the default stream");
    for holder in [
        "static cudaStream_t stream;",
        "struct Plan { cudaStream_t stream; } plan;\n#define stream plan.stream",
    ] {
        let held = format!(
            "{holder}\n__global__ void fill() {{}}\nvoid run() {{ fill<<<1, 1, 0, stream>>>(); fill<<<1, 1>>>(); }}\n"
        );
        assert_refused("torch", &held, "`stream` may hold the default stream");
    }
    let selected = "__global__ void fill() {}
void run(cudaStream_t other, bool is_own) { fill<<<1, 1, 0, is_own ? other : 0>>>(); fill<<<1, 1>>>(); }
";
    assert_refused("torch", selected, "may select the default stream");
    let assigned = "__global__ void fill() {}
void run() { cudaStream_t stream; stream = 0; fill<<<1, 1, 0, stream>>>(); fill<<<1, 1>>>(); }
";
    assert_refused("torch", assigned, "`stream` may hold the default stream");
    let returned = "__global__ void fill() {}
cudaStream_t get_stream() { return 0; }
void run() { fill<<<1, 1, 0, get_stream()>>>(); fill<<<1, 1>>>(); }
";
    assert_refused("torch", returned, "`get_stream` relies on the default stream");
    // The copy in `copy` must stay in order with the launch too.
    assert_eq!(project.read("main.cu"), source);
}

#[test]
fn a_vector_type_that_a_macro_pastes_blocks_its_other_uses() {
    let source = "#define DECLARE(T) void add(T##4);\nDECLARE(double)\ndouble4 sum;\n";
    assert_refused("cuda13", source, "a macro pastes `double4` together");
}
