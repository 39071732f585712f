//! What a compile through the launcher builds, prints and returns.

use crate::setup::*;
use cudaxform_tests::{CommandOutput, Project, built, clang, toolkit};

#[test]
fn cuda_keeps_its_names_and_lines() {
    let header = "__global__ void step(float *x) {}\n";
    let main = "#include \"step.cuh\"\nvoid go() { step<<<1, 1>>>(0); }\n\
        static_assert(__LINE__ == 3, \"\");\nconst char *file = \"<\" __FILE__ \">\";\n";
    let project = Project::with(&[
        ("rules.toml", "version = 1\nuse = [\"my rules/tick.toml\"]\n"),
        ("my rules/tick.toml", TICK),
        ("my src/step.cuh", header),
        ("my src/main.cu", main),
    ]);
    for compiler in cuda_compilers() {
        let mut command: Vec<_> = compiler.iter().map(String::as_str).collect();
        command.extend(["-g", "-MMD", "-MP", "-c", "my src/main.cu", "-o", "out.o"]);
        launch(&project, &command).assert_exit_code(0);
        let object = project.read("out.o");
        assert!(object.contains("_Z4stepPfi") && object.contains("<my src/main.cu>"));
        assert!(!object.contains("/proc/") && !object.contains("memfd"));
        project.run("readelf", &["--debug-dump=line", "out.o"]).assert_output_contains("step.cuh");

        // Make itself says whether the file is well formed, and what it depends on.
        project.write("Makefile", "include out.d\nout.o:\n\ttrue\n");
        project.run("make", &["-q", "out.o"]).assert_exit_code(0);
        for input in ["my src/step.cuh", &format!("{}/my rules/tick.toml", project.root)] {
            project.run("make", &["-q", "-W", input, "out.o"]).assert_exit_code(1);
        }
        assert!(!project.read("out.d").contains("cudaxform-needs"));
        std::fs::remove_file(project.root.join("out.d")).unwrap();
    }
}

#[test]
fn messages_name_the_users_lines() {
    let project = small_project();
    project.write("part.h", format!("{HEADER}#warning look\n"));
    project.write("main.cpp", format!("{MAIN}static_assert(sizeof(int) == 1);\n"));
    for compiler in ["g++", clang().as_str()] {
        launch(&project, &[compiler, "-c", "main.cpp"])
            .assert_exit_code(1)
            .assert_output_contains("part.h:4:")
            .assert_output_contains("main.cpp:3:");
    }
}

#[test]
fn a_refusal_stops_the_compile() {
    let rule = "edit = [{ op = \"refuse\", why = \"not today\" }]";
    let project = small_project();
    project
        .write("rules.toml", format!("version = 1\n[[rule]]\nid = \"no\"\non = \"call\"\n{rule}"));
    let ran = launch(&project, &["g++", "-c", "main.cpp"]).assert_exit_code(1);
    ran.assert_output_contains("main.cpp:2:").assert_output_contains("not today [cudaxform:no]");
    assert!(!project.root.join("main.o").exists());
}

#[test]
fn so_does_a_file_that_clang_crashes_on_unless_it_is_excluded() {
    let project = Project::with(&[("rules.toml", TICK), ("main.cpp", "int main() {}\n")]);
    script(&project, "crashing", "exit 70");
    let compile = || {
        let mut command = project.command(built("cudaxform"));
        command.env("CUDAXFORM_CLANG", project.root.join("crashing"));
        CommandOutput::of(command.args(["run", "--", "g++", "-c", "main.cpp"]))
    };
    compile().assert_exit_code(1).assert_output_contains("not parsed");
    project.write("rules.toml", format!("exclude = [\"main.cpp\"]\n{TICK}"));
    compile().assert_exit_code(0);
}

#[test]
fn findings_go_to_standard_error_and_only_errors_stop() {
    let project = small_project();
    for (severity, code) in [("warning", 0), ("error", 1)] {
        let rule =
            format!("id = \"look\"\non = \"call\"\nname = \"part\"\nseverity = \"{severity}\"");
        project.write("rules.toml", format!("{}[[rule]]\n{rule}", rules(1)));
        let ran = launch(&project, &["g++", "-E", "main.cpp"]).assert_exit_code(code);
        assert!(ran.stderr.contains("[cudaxform:look]"), "{ran:?}");
        assert!(
            !ran.get_output_text().contains("[cudaxform:value]")
                && !ran.stdout.contains("[cudaxform")
        );
    }
}

#[test]
fn links_queries_and_probes_need_no_rules() {
    let probe = "CMakeFiles/CMakeScratch/TryCompile-1/main.c";
    let project = Project::with(&[(probe, "int main() { return 5; }"), ("own.c", "")]);
    launch(&project, &["gcc", "--version"])
        .assert_exit_code(0)
        .assert_output_contains("Free Software");
    launch(&project, &["gcc", "-c", probe]).assert_exit_code(0);
    launch(&project, &["gcc", "main.o", "-o", "app"]).assert_exit_code(0);
    assert_eq!(exit_code(&project), 5);
    launch(&project, &["gcc", "-c", "missing.c"])
        .assert_exit_code(1)
        .assert_output_contains("missing.c");
    launch(&project, &["gcc", "-c", "own.c"])
        .assert_exit_code(2)
        .assert_output_contains("there is no rules.toml");
    launch(&project, &["./no-such-compiler"])
        .assert_exit_code(2)
        .assert_output_contains("cannot run ./no-such-compiler");
}

#[test]
fn a_build_outside_the_sources_finds_their_rules_and_root() {
    let project = Project::with(&[
        ("src/rules.toml", &rules(1)),
        ("src/part.h", HEADER),
        ("src/main.cpp", MAIN),
        ("src/other.cpp", "#include \"part.h\"\nint other() { return part(); }\n"),
        ("build/rules.toml", &rules(2)),
    ]);
    let build = |options: &[&str]| {
        let mut command = project.command(built("cudaxform"));
        command.current_dir(project.root.join("build")).arg("run").args(options);
        CommandOutput::of(command.args([
            "--",
            "g++",
            "../src/other.cpp",
            "../src/main.cpp",
            "-o",
            "../app",
        ]))
    };
    build(&[]).assert_exit_code(0);
    assert_eq!(exit_code(&project), 2);
    build(&["--rules=rules.toml"]).assert_exit_code(2).assert_output_contains("--root");
    build(&["--rules=rules.toml", "--root=../src"]).assert_exit_code(0);
    assert_eq!(exit_code(&project), 4);
}

#[test]
fn code_that_a_rule_moves_keeps_its_line_numbers() {
    let main = "template <int Actual, int Expected> struct At { static_assert(Actual == Expected, \"\"); enum { one = 1 }; };
#define HERE __LINE__
template <int N> __global__ void step(int, int) {}
void go() {
  step<At<HERE, 5>::one> // the callee moves behind the configuration
      <<<At<__LINE__, 6>::one,
         At<HERE, 7>::one>>>(
          At<__LINE__, 8>::one, /* a comment
          of two lines */

          At<HERE, 11>::one); static_assert(__LINE__ == 11, \"\");
  static_assert(__LINE__ == 12, \"\");
}
";
    for line_end in ["\n", "\r\n"] {
        let project = Project::with(&[("main.cu", &main.replace('\n', line_end))]);
        let nvcc = toolkit().join("bin/nvcc");
        let arguments = ["run", "--rules=builtin:launch-ex", "--", nvcc.as_str(), "-c", "main.cu"];
        project.cudaxform(&arguments).assert_exit_code(0);
        assert!(project.read("main.o").contains("cudaLaunchKernelEx"));
    }
}
