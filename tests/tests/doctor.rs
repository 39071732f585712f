//! `cudaxform doctor` and `cudaxform init`.

use cudaxform_tests::{CommandOutput, Project, built, clang, toolkit};
use std::os::unix::fs::PermissionsExt;

fn doctor(project: &Project, variable: &str, value: &str) -> CommandOutput {
    CommandOutput::of(project.command(built("cudaxform")).arg("doctor").env(variable, value))
}

#[test]
fn it_names_what_it_found() {
    let ran = Project::with(&[]).cudaxform(&["doctor"]).assert_exit_code(0);
    let ran = ran
        .assert_output_contains(clang().as_str())
        .assert_output_contains(built("libcudaxform.so").as_str())
        .assert_output_contains("test-cache");
    ran.assert_output_contains(toolkit().canonicalize_utf8().unwrap().as_str())
        .assert_output_contains("read a kernel and its launch");
}

#[test]
fn a_missing_or_mismatched_part_gets_a_remedy() {
    let project = Project::with(&[
        ("old-clang", "#!/bin/sh\necho 'clang version 3.4.2'\n"),
        ("hollow/include/cuda_runtime_api.h", "#define CUDART_VERSION 13000\n"),
    ]);
    let executable = PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(project.root.join("old-clang"), executable).unwrap();
    for (variable, value, problem) in [
        ("CUDAXFORM_CLANG", "./nothing", "which is not there"),
        ("CUDAXFORM_CLANG", "./old-clang", "is clang 3.4.2"),
        ("CUDAXFORM_CLANG", "g++", "is not clang"),
        ("CUDA_PATH", "nothing", "not a CUDA toolkit"),
        ("CUDA_PATH", "hollow", "does not parse"),
    ] {
        doctor(&project, variable, value)
            .assert_exit_code(2)
            .assert_output_contains(problem)
            .assert_output_contains("help: ");
    }
}

#[test]
fn a_missing_or_damaged_plugin_gets_a_remedy() {
    let project = Project::with(&[]);
    project.run("cp", &[built("cudaxform").as_str(), "."]).assert_exit_code(0);
    let doctor = || project.run(project.root.join("cudaxform"), &["doctor"]).assert_exit_code(2);
    doctor().assert_output_contains("scripts/install");
    project.write("libcudaxform.so", "damaged");
    doctor().assert_output_contains("cannot load the plugin");
}

#[test]
fn it_works_without_a_cache() {
    let project = Project::with(&[("open/file", "")]);
    std::fs::set_permissions(project.root.join("open"), PermissionsExt::from_mode(0o777)).unwrap();
    doctor(&project, "CUDAXFORM_CACHE", "open")
        .assert_exit_code(0)
        .assert_output_contains("other users can write to it");
}

#[test]
fn init_writes_rules_that_pass_their_tests_and_never_overwrites() {
    let project = Project::with(&[]);
    project.cudaxform(&["init"]).assert_exit_code(0);
    project.cudaxform(&["test"]).assert_exit_code(0).assert_output_contains("2 passed");
    project.write("rules.toml", "mine");
    project.cudaxform(&["init"]).assert_exit_code(2).assert_output_contains("already there");
    assert_eq!(project.read("rules.toml"), "mine");
}
