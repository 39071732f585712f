//! Results that are meant for another toolkit than the project's.

use cudaxform_tests::{CommandOutput, Project, built, checkout};

/// Runs with CUDA 12 as the project's toolkit, and `target` as the directory of the other.
fn apply(project: &Project, target: &str, arguments: &[&str]) -> CommandOutput {
    let toolkits = checkout().join(".toolkits");
    let mut command = project.command(built("cudaxform"));
    command
        .env("CUDA_PATH", toolkits.join("cuda-12"))
        .env("CUDAXFORM_TARGET", toolkits.join(target));
    CommandOutput::of(command.arg("apply").args(arguments))
}

const TO_13: &str = r#"version = 1
target = "{% if parameters.only %}cuda-13{% endif %}"
parameters.only.default = true
parameters.to.default = "cudaLogsCurrent"
[[rule]]
id = "renamed"
on = "call"
name = "old"
edit = [{ op = "replace", with = "{{ parameters.to }}(nullptr, 0)" }]
[[rule]]
id = "left"
on = "call"
name = "cudaThreadExit"
"#;
const MAIN: &str = "void old();\nvoid f() { old(); }\n";

#[test]
fn a_result_is_parsed_with_its_target() {
    let project = Project::with(&[("rules.toml", TO_13), ("main.cu", MAIN)]);
    apply(&project, "cuda-13", &["main.cu", "--with", "only=false"])
        .assert_exit_code(1)
        .assert_output_contains("error in the result");
    apply(&project, "cuda-13", &["main.cu"])
        .assert_exit_code(0)
        .assert_output_contains("the result parses in 1 of 1 file");
    assert!(project.read("main.cu").contains("cudaLogsCurrent"));
}

#[test]
fn only_a_file_that_the_target_read_before_holds_back_the_write() {
    let unfinished = format!("{MAIN}void g() {{ cudaThreadExit(); }}\n");
    let project = Project::with(&[("rules.toml", TO_13), ("a.cu", MAIN), ("b.cu", &unfinished)]);
    apply(&project, "cuda-13", &["a.cu", "--with", "to=nothing"])
        .assert_exit_code(1)
        .assert_output_contains("error in the result");
    assert_eq!(project.read("a.cu"), MAIN);
    apply(&project, "cuda-13", &["a.cu", "b.cu"])
        .assert_exit_code(1)
        .assert_output_contains(
            "b.cu:3:12: not yet CUDA 13: use of undeclared identifier 'cudaThreadExit'",
        )
        .assert_output_contains("the result parses in 1 of 2 files")
        .assert_output_contains("  left: 1 reported\n  renamed: 2 changed\n");
}

#[test]
fn a_target_that_is_not_found_is_said_to_be() {
    let project = Project::with(&[("rules.toml", TO_13), ("main.cu", MAIN)]);
    apply(&project, "cuda-12", &["main.cu"])
        .assert_exit_code(0)
        .assert_output_contains("the result is not checked: it is for CUDA 13");
}

#[test]
fn an_unknown_target_is_an_error() {
    let project = Project::with(&[("rules.toml", "version = 1\ntarget = 'cuda'"), ("a.cu", "")]);
    project
        .cudaxform(&["check", "a.cu"])
        .assert_exit_code(2)
        .assert_output_contains("`cuda` is no target");
}
