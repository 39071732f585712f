//! The CMake package, with real builds.

use camino::Utf8PathBuf;
use cudaxform_tests::{CommandOutput, Project, built, checkout, clang, toolkit};

const LISTS: &str = r#"cmake_minimum_required(VERSION 3.20)
project(solver C CXX CUDA)
find_package(cudaxform 0.1 REQUIRED)
add_subdirectory(src)
"#;
const TARGET: &str = r#"add_executable(app kernel.cu main.cpp plain.c)
cudaxform_target(app RULES ../rules.toml)
target_include_directories(app PRIVATE "../my include")
set_target_properties(app PROPERTIES CUDA_SEPARABLE_COMPILATION ON CXX_COMPILER_LAUNCHER
                      "sh;${CMAKE_SOURCE_DIR}/log.sh")
"#;
const KERNEL: &str = r#"#include "step.cuh"
#include "value.h"
__global__ void step(float *x) {}
void go() { step<<<1, 1>>>(0); }
int from_cuda(void) { return value(); }
"#;
const VALUE: &str = r#"#pragma once
#ifdef __cplusplus
extern "C" {
#endif
int from_c(void);
int from_cuda(void);
static inline int value(void) { return 0; }
#ifdef __cplusplus
}
#endif
"#;
const RULES: &str = r#"version = 1
use = ["used.toml"]
[[rule]]
id = "tick"
on = "kernel"
edit = [{ op = "add-param", decl = "int tick", value = "7" }]
"#;
const MAIN: &str =
    "#include \"value.h\"\nint main() { return value() + from_c() + from_cuda(); }\n";

fn value_rule(number: u32) -> String {
    let edit = format!("edit = [{{ op = \"replace\", with = \"{number}\" }}]");
    format!("version = 1\n[[rule]]\nid = \"value\"\non = \"call\"\nname = \"value\"\n{edit}\n")
}

/// A project in `my project`, with cudaxform installed beside it.
struct Build {
    project: Project,
    cmake: Utf8PathBuf,
}

impl Build {
    fn new(cmake: Utf8PathBuf, files: &[(&str, &str)]) -> Build {
        let build = Build { project: Project::with(&[]), cmake };
        files.iter().for_each(|(name, text)| build.write(name, text));
        let from = built("cudaxform").parent().unwrap().to_owned();
        let install = checkout().join("scripts/install");
        build.project.run(install, &["--from", from.as_str(), "my prefix"]).assert_exit_code(0);
        build
    }

    fn write(&self, name: &str, text: &str) {
        self.project.write(&format!("my project/{name}"), text);
    }

    fn cmake(&self, arguments: &[&str]) -> CommandOutput {
        let mut command = self.project.command(&self.cmake);
        command.env("CMAKE_PREFIX_PATH", self.project.root.join("my prefix")).env_remove("CXX");
        // Clang looks for nvlink on PATH.
        let path = format!("{}:{}/bin", std::env::var("PATH").unwrap(), toolkit());
        command.env("LIBRARY_PATH", toolkit().join("lib")).env("PATH", path);
        CommandOutput::of(
            command.env("CCACHE_DIR", self.project.root.join("ccache")).args(arguments),
        )
    }

    fn configure(&self, options: &[&str]) -> CommandOutput {
        self.cmake(&[&["-S", "my project", "-B", "build"], options].concat())
    }

    /// Builds, and returns the names of the sources that were compiled.
    fn compiled(&self) -> Vec<String> {
        let said = self.cmake(&["--build", "build"]).assert_exit_code(0).stdout;
        let objects = said.lines().filter(|line| line.contains("Building"));
        let names = objects.filter_map(|line| line.rsplit('/').next()?.strip_suffix(".o"));
        let mut names: Vec<_> = names.map(str::to_owned).collect();
        names.sort();
        names
    }

    fn run(&self, program: &str) -> CommandOutput {
        self.project.run(self.project.root.join("build").join(program), &[])
    }
}

fn builds_and_rebuilds(cmake: Utf8PathBuf, generator: &str, cuda: &[&str]) {
    let build = Build::new(
        cmake,
        &[
            ("CMakeLists.txt", LISTS),
            ("rules.toml", RULES),
            ("used.toml", &value_rule(1)),
            ("log.sh", "touch \"$0.ran\"\nexec \"$@\"\n"),
            ("my include/value.h", VALUE),
            ("my include/step.cuh", "__global__ void step(float *x);\n"),
            ("src/CMakeLists.txt", TARGET),
            ("src/kernel.cu", KERNEL),
            ("src/main.cpp", MAIN),
            ("src/plain.c", "#include \"value.h\"\nint from_c(void) { return value(); }\n"),
        ],
    );
    build
        .configure(&[&["-G", generator, "-DCMAKE_CUDA_ARCHITECTURES=80"], cuda].concat())
        .assert_exit_code(0);
    let all = ["kernel.cu", "main.cpp", "plain.c"];
    assert_eq!(build.compiled(), all);
    build.run("src/app").assert_exit_code(3);
    assert!(build.project.read("build/src/app").contains("_Z4stepPfi"));
    assert!(build.project.root.join("my project/log.sh.ran").exists());
    assert_eq!(build.project.read("my project/src/kernel.cu"), KERNEL);
    assert_eq!(build.compiled(), [""; 0]);

    build.write("used.toml", &value_rule(2));
    assert_eq!(build.compiled(), all);
    build.run("src/app").assert_exit_code(6);

    build.write("my include/step.cuh", "__global__ void step(float *x); // changed\n");
    assert_eq!(build.compiled(), ["kernel.cu"]);
    assert_eq!(build.compiled(), [""; 0]);
}

fn with_nvcc(generator: &str) {
    let nvcc = format!("-DCMAKE_CUDA_COMPILER={}/bin/nvcc", toolkit());
    builds_and_rebuilds(
        "cmake".into(),
        generator,
        &[&nvcc, "-DCMAKE_CUDA_COMPILER_LAUNCHER=ccache"],
    );
}

fn with_clang(generator: &str) {
    let compiler = format!("-DCMAKE_CUDA_COMPILER={}", clang());
    let root = format!("-DCUDAToolkit_ROOT={}", toolkit());
    builds_and_rebuilds(checkout().join(".toolkits/bin/cmake"), generator, &[&compiler, &root]);
}

#[test]
fn nvcc_under_ninja() {
    with_nvcc("Ninja");
}

#[test]
fn nvcc_under_make() {
    with_nvcc("Unix Makefiles");
}

#[test]
fn clang_under_ninja() {
    with_clang("Ninja");
}

#[test]
fn clang_under_make() {
    with_clang("Unix Makefiles");
}

fn plain_lists(lines: &str) -> String {
    let head = "cmake_minimum_required(VERSION 3.20)\nproject(plain C)\n";
    format!("{head}find_package(cudaxform REQUIRED)\nadd_executable(app main.c)\n{lines}\n")
}

fn plain_build() -> Build {
    let main = "static int value(void) { return 0; }\nint main(void) { return value(); }\n";
    let files = [("main.c", main), ("1.toml", &value_rule(1)), ("2.toml", &value_rule(2))];
    Build::new("cmake".into(), &files)
}

#[test]
fn make_rebuilds_when_a_target_gains_changes_or_loses_its_rules() {
    let build = plain_build();
    for number in [0, 1, 2, 0] {
        let call = format!("cudaxform_target(app RULES {number}.toml)");
        build.write("CMakeLists.txt", &plain_lists(if number > 0 { &call } else { "" }));
        build.configure(&["-G", "Unix Makefiles"]).assert_exit_code(0);
        assert_eq!(build.compiled(), ["main.c"]);
        build.run("app").assert_exit_code(number);
    }
}

#[test]
fn a_precompiled_header_is_rewritten_too() {
    for compiler in ["gcc".to_owned(), clang().as_str().replace("clang++", "clang")] {
        let build = plain_build();
        let part = "#pragma once\nint value(void);\nstatic int part(void) { return value(); }\n";
        build.write("part.h", part);
        build.write("main.c", "int value(void) { return 0; }\nint main(void) { return part(); }\n");
        let lines = "target_precompile_headers(app PRIVATE <stdio.h> part.h)";
        let lines = format!("{lines}\ncudaxform_target(app RULES 2.toml)");
        build.write("CMakeLists.txt", &plain_lists(&lines));
        build
            .configure(&["-G", "Ninja", &format!("-DCMAKE_C_COMPILER={compiler}")])
            .assert_exit_code(0);
        build.compiled();
        build.run("app").assert_exit_code(2);
    }
}

#[test]
fn the_added_targets_check_diff_and_apply() {
    let build = plain_build();
    build.write("CMakeLists.txt", &plain_lists("cudaxform_add_targets(RULES 2.toml)"));
    build.configure(&["-G", "Ninja"]).assert_exit_code(0);
    let target = |name| build.cmake(&["--build", "build", "--target", name]);
    target("cudaxform-check")
        .assert_exit_code(1)
        .assert_output_contains("main.c:2:")
        .assert_output_contains("[cudaxform:value]");
    target("cudaxform-diff")
        .assert_exit_code(0)
        .assert_output_contains("+int main(void) { return 2; }");
    target("cudaxform-apply").assert_exit_code(0);
    assert!(build.project.read("my project/main.c").contains("return 2;"));
    target("cudaxform-check").assert_exit_code(0);
}

#[test]
fn a_wrong_call_fails_with_a_remedy() {
    let build = plain_build();
    build.project.write("outside.c", "");
    build.write("custom.cu", "");
    let fine = "cudaxform_target(app RULES 1.toml)";
    for (lines, remedy) in [
        ("cudaxform_target(nothing RULES 1.toml)", "Call it after add_executable()"),
        ("cudaxform_target(app 1.toml)", "expected `RULES <file>"),
        ("cudaxform_target(app RULES 3.toml)", "cudaxform init"),
        ("cudaxform_target(app RULES 1.toml ROOT nowhere)", "Correct ROOT"),
        ("add_library(i INTERFACE)\ncudaxform_target(i RULES 1.toml)", "compiles nothing"),
        (&format!("{fine}\n{fine}"), "pull the others in"),
        (&format!("{fine}\ntarget_sources(app PRIVATE ../outside.c)"), "Add `ROOT <directory>`"),
        (
            "cudaxform_add_targets(RULES 1.toml)\ncudaxform_add_targets(RULES 2.toml)",
            "Call it once",
        ),
        (&format!("{fine}\ntarget_sources(app PRIVATE custom.cu)"), "in its custom command"),
        ("find_package(cudaxform 99 REQUIRED)", "compatible with requested version"),
    ] {
        build.write("CMakeLists.txt", &plain_lists(lines));
        let said = build.configure(&[]).assert_exit_code(1).stderr;
        assert!(said.split_whitespace().collect::<Vec<_>>().join(" ").contains(remedy), "{said}");
    }
}

#[test]
fn findcuda_targets_are_rewritten_and_follow_their_rules() {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(legacy CXX)\nfind_package(CUDA REQUIRED)\n\
        find_package(cudaxform REQUIRED)\ncuda_add_executable(app gpu/main.cu)\n\
        cudaxform_target(app RULES rules.toml)\n";
    let main = "static int value() { return 0; }\nint main() { return value(); }\n";
    let build = Build::new("cmake".into(), &[("CMakeLists.txt", lists), ("gpu/main.cu", main)]);
    build.write("rules.toml", &value_rule(1));
    build
        .configure(&["-G", "Ninja", &format!("-DCUDA_TOOLKIT_ROOT_DIR={}", toolkit())])
        .assert_exit_code(0);
    assert_eq!(build.compiled(), ["app_generated_main.cu"]);
    build.run("app").assert_exit_code(1);

    build.write("rules.toml", &value_rule(2));
    assert_eq!(build.compiled(), ["app_generated_main.cu"]);
    build.run("app").assert_exit_code(2);
    assert_eq!(build.compiled(), [""; 0]);
}
