//! The rules, sources and commands that these tests share.

use cudaxform_tests::{CommandOutput, Project, clang, toolkit};
use std::os::unix::fs::PermissionsExt;

/// Makes `value()` return the number. A program exits with its sum over all the places it is in.
pub fn rules(number: u32) -> String {
    format!(
        r#"version = 1
[[rule]]
id = "value"
on = "call"
name = "value"
edit = [{{ op = "replace", with = "{number}" }}]
"#
    )
}

pub const TICK: &str = r#"version = 1
[[rule]]
id = "tick"
on = "kernel"
edit = [{ op = "add-param", decl = "int tick", value = "7" }]
"#;
pub const HEADER: &str =
    "#pragma once\ninline int value() { return 0; }\ninline int part() { return value(); }\n";
pub const MAIN: &str = "#include \"part.h\"\nint main() { return part() + value(); }\n";

pub fn small_project() -> Project {
    Project::with(&[("rules.toml", &rules(1)), ("part.h", HEADER), ("main.cpp", MAIN)])
}

pub fn launch(project: &Project, command: &[&str]) -> CommandOutput {
    project.cudaxform(&[&["run", "--"], command].concat())
}

pub fn exit_code(project: &Project) -> i32 {
    project.run(project.root.join("app"), &[]).code.unwrap()
}

pub fn script(project: &Project, name: &str, text: &str) {
    project.write(name, format!("#!/bin/sh\n{text}\n"));
    std::fs::set_permissions(project.root.join(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// The CUDA compilers, each with the flags that it needs.
pub fn cuda_compilers() -> [Vec<String>; 2] {
    let path = format!("--cuda-path={}", toolkit());
    [
        vec![toolkit().join("bin/nvcc").into(), "-arch=sm_80".into()],
        vec![clang().into(), path, "--cuda-gpu-arch=sm_80".into(), "-w".into()],
    ]
}
