//! The grid packs, by running a program before and after them.

use cudaxform_tests::{CommandOutput, Project, checkout, translate_for_cpu};

const FILES: [&str; 3] = ["kernels.cuh", "kernels.cu", "main.cu"];
const PACKS: [&str; 2] = ["builtin:grid-slice", "builtin:grid-stride"];
const MOST_BLOCKS: u32 = 4;

fn copy_of(names: &[&str]) -> Project {
    let project = Project::with(&[]);
    for name in names {
        project.write(name, std::fs::read(checkout().join("tests/grid").join(name)).unwrap());
    }
    project
}

fn original() -> Project {
    let project = copy_of(&FILES);
    project.database(&FILES[1..], &["-std=c++17"]);
    project
}

fn transformed(pack: &str) -> Project {
    let (project, limit) = (original(), format!("max_blocks={MOST_BLOCKS}"));
    let run =
        |verb| project.cudaxform(&[verb, "--rules", pack, "--with", &limit]).assert_exit_code(0);
    run("apply");
    run("check");
    project
}

/// Runs the program with each `wrong.0` in its text replaced by `wrong.1`.
fn on_cpu(project: &Project, wrong: Option<(&str, &str)>) -> CommandOutput {
    let mut found = wrong.is_none();
    for name in FILES {
        let mut text = project.read(name);
        if let Some((right, wrong)) = wrong {
            found |= text.contains(right);
            text = text.replace(right, wrong);
        }
        project.write(&format!("cpu/{name}"), translate_for_cpu(&text));
    }
    assert!(found, "{wrong:?} finds nothing to spoil");
    let harness = checkout().join("tests/grid/cpu.h");
    let all = format!("#include \"{harness}\"\n#include \"kernels.cu\"\n#include \"main.cu\"\n");
    project.write("cpu/all.cpp", all);
    project.run("g++", &["-std=c++17", "cpu/all.cpp", "-o", "cpu/program"]).assert_exit_code(0);
    project.run(project.root.join("cpu/program"), &[])
}

/// The harness lists the size of each launch.
fn largest_launch(ran: &CommandOutput) -> u32 {
    ran.stderr.lines().map(|blocks| blocks.parse().unwrap()).max().unwrap()
}

fn keeps_the_results(pack: &str, mistakes: &[(&str, &str)]) {
    let (before, project) = (on_cpu(&original(), None).assert_exit_code(0), transformed(pack));
    assert_eq!(before.stdout.matches(": failed").count(), 7, "{}", before.stdout);
    let after = on_cpu(&project, None).assert_exit_code(0);
    assert_eq!(after.stdout, before.stdout);
    assert_eq!((largest_launch(&before), largest_launch(&after)), (42, MOST_BLOCKS));
    let left_alone =
        "void left_alone(unsigned *out) { out[thread_number<unsigned>()] = block_number(); }";
    assert!(project.read("kernels.cu").contains(left_alone));
    project
        .nvcc(&["-std=c++17", "-Werror=all-warnings", "-c", "kernels.cu", "main.cu"])
        .assert_exit_code(0);
    for &mistake in mistakes {
        let spoiled = on_cpu(&project, Some(mistake));
        assert_ne!(spoiled.stdout, before.stdout, "the harness misses {mistake:?}");
    }
}

#[test]
fn slices_give_the_same_results() {
    let mistakes = [
        (" + block_offset.z", ""),
        ("gridDim = logical_grid", "gridDim = ::gridDim"),
        ("(out, out_once,", "(out, *out,"),
    ];
    keeps_the_results("builtin:grid-slice", &mistakes);
}

#[test]
fn strides_give_the_same_results() {
    let mistakes = [("[&, out, left, steps]", "[&, out, left]"), ("__syncthreads();\n  }", "}")];
    keeps_the_results("builtin:grid-stride", &mistakes);
}

#[test]
fn a_barrier_after_a_divergent_return_is_refused_and_fails_in_the_harness() {
    let (uniform, divergent) = ("if (blockIdx.x % 5 == 2)", "if (threadIdx.x % 5 == 2)");
    let output = on_cpu(&transformed(PACKS[1]), Some((uniform, divergent)));
    output
        .assert_exit_code(1)
        .assert_output_contains("threads wait at different barrier instructions");
    let project = original();
    project.write("kernels.cu", project.read("kernels.cu").replace(uniform, divergent));
    project
        .cudaxform(&["apply", "--rules", PACKS[1]])
        .assert_exit_code(1)
        .assert_output_contains("may skip this barrier");
    project.cudaxform(&["apply", "--rules", PACKS[0]]).assert_exit_code(0);
}

#[test]
fn unsound_kernels_are_refused_at_the_obstacle_and_stay_as_they_are() {
    let (project, library) = (copy_of(&["refused.cu"]), checkout().join("tests/grid"));
    project.database(
        &["refused.cu"],
        &["-arch=sm_90", "--extended-lambda", "-isystem", library.as_str()],
    );
    let before = project.read("refused.cu");
    for pack in PACKS {
        let said = project
            .cudaxform(&["apply", "--partial", "--rules", pack])
            .assert_exit_code(1)
            .get_output_text();
        for (number, line) in (1..).zip(before.lines()) {
            let Some((_, words)) = line.split_once("// refused: ") else { continue };
            let place = format!("refused.cu:{number}:");
            let names = |line: &str| line.starts_with(&place) && line.contains(words);
            assert!(said.lines().any(names), "{place} {words} is not in\n{said}");
        }
        assert_eq!(project.read("refused.cu"), before);
    }
}

#[test]
fn a_lambda_and_a_callee_with_a_definition_in_each_branch_receive_the_position() {
    let source = "#ifdef OTHER
__device__ int get() { return gridDim.x; }
#else
__device__ int get() { return blockIdx.x; }
#endif
__global__ void first(int *out) { [out] { *out = blockIdx.y + get(); }(); }
__global__ void second(int *out) {
#ifdef OTHER
  *out = get();
#endif
}
";
    let project = Project::with(&[("main.cu", source)]);
    project.cudaxform(&["apply", "--rules", "builtin:grid-slice", "main.cu"]).assert_exit_code(0);
    let result = project.read("main.cu");
    assert_eq!(result.matches("int get(uint3 blockIdx, dim3 gridDim)").count(), 2, "{result}");
    assert_eq!(result.matches("get(blockIdx, gridDim)").count(), 2, "{result}");
    assert!(result.contains("[blockIdx, gridDim, out]"), "{result}");
}

#[test]
fn unusual_forms_are_transformed_and_compile() {
    for pack in PACKS {
        let project = copy_of(&["accepted.cu"]);
        project.database(&["accepted.cu"], &["-std=c++17"]);
        project
            .cudaxform(&["apply", "--rules", pack])
            .assert_exit_code(0)
            .assert_output_contains("10 changed");
        assert!(project.read("accepted.cu").contains("int row(uint3 blockIdx)"));
        assert!(project.read("accepted.cu").contains("int get_tile(uint3 blockIdx)"));
        project.cudaxform(&["check", "--rules", pack]).assert_exit_code(0);
        project.nvcc(&["-std=c++17", "-c", "accepted.cu"]).assert_exit_code(0);
    }
}

#[test]
fn a_macro_keeps_the_argument_that_its_new_text_reads() {
    let main = "#define RUN(part) k<<<part, 1>>>()\n__global__ void k() {}\nvoid f() { RUN(9); }\n";
    let ran =
        Project::with(&[("main.cu", main)]).cudaxform(&["diff", "--rules", PACKS[0], "main.cu"]);
    ran.assert_exit_code(1).assert_output_contains("needs its old value");
}

#[test]
fn other_packs_work_on_the_same_launches() {
    let main = "int nvtxRangePushA(const char *), nvtxRangePop();
__global__ void k(int *p) { p[blockIdx.x] = 1; }
void inner(int **p) { k<<<5000, 32>>>(*p); }
void outer(int **p, cudaStream_t queue) { inner(p); }
";
    for pack in PACKS {
        let others = r#""builtin:streams", "builtin:check-launches", "builtin:launch-ex",
            { from = "builtin:nvtx", with = { header = "" } }"#;
        let rules = format!("version = 1\nuse = [\"{pack}\", {others}]");
        let project = Project::with(&[("rules.toml", &rules), ("main.cu", main)]);
        project.cudaxform(&["apply", "main.cu"]).assert_exit_code(0);
        let result = project.read("main.cu");
        assert!(result.contains(".stream = stream") && result.contains("cudaGetLastError"));
        let grids = [".gridDim = slice.part", ".gridDim = cudaxform::capped(5000, 1024)"];
        assert!(grids.iter().any(|grid| result.contains(grid)), "{result}");
        project.cudaxform(&["check", "main.cu"]).assert_exit_code(0);
    }
}

#[test]
#[ignore = "needs a GPU, and nvcc and compute-sanitizer on the PATH"]
fn results_are_the_same_on_a_gpu() {
    let on_gpu = |project: Project| {
        let flags = ["-std=c++17", "-arch=native", "-lineinfo", "kernels.cu", "main.cu"];
        project.run("nvcc", &flags).assert_exit_code(0);
        for tool in ["memcheck", "racecheck", "synccheck"] {
            // The program launches invalid grids on purpose.
            let quiet = ["--report-api-errors=no", "--error-exitcode=1", "./a.out"];
            project
                .run("compute-sanitizer", &[&["--tool", tool], &quiet[..]].concat())
                .assert_exit_code(0);
        }
        project.run(project.root.join("a.out"), &[]).assert_exit_code(0).stdout
    };
    let before = on_gpu(original());
    for pack in PACKS {
        assert_eq!(on_gpu(transformed(pack)), before, "{pack}");
    }
}
