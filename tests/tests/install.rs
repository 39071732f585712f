//! Each way to install gives a command that works outside the checkout.

use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_tests::{CommandOutput, Project, built, checkout, toolkit};
use std::os::unix::fs::PermissionsExt;

const RULES: &str = r#"version = 1
[[rule]]
id = "value"
on = "call"
name = "value"
edit = [{ op = "replace", with = "4" }]
"#;
const MAIN: &str = "static int value(void) { return 0; }\nint main(void) { return value(); }\n";

fn project() -> Project {
    Project::with(&[("rules.toml", RULES), ("main.c", MAIN)])
}

fn build_directory() -> Utf8PathBuf {
    built("cudaxform").parent().unwrap().to_owned()
}

fn script(project: &Project, name: &str, last: &str) -> CommandOutput {
    project
        .run(checkout().join("scripts").join(name), &["--from", build_directory().as_str(), last])
}

fn assert_rewrites(project: &Project, command: &str) {
    let command = project.root.join(command);
    project
        .run(&command, &["diff", "main.c"])
        .assert_exit_code(0)
        .assert_output_contains("+int main(void) { return 4; }");
    project.run(&command, &["run", "--", "gcc", "main.c", "-o", "app"]).assert_exit_code(0);
    project.run(project.root.join("app"), &[]).assert_exit_code(4);
}

#[test]
fn an_installation_can_be_moved_and_linked_to() {
    let project = project();
    script(&project, "install", "first place").assert_exit_code(0);
    std::fs::rename(project.root.join("first place"), project.root.join("moved")).unwrap();
    std::os::unix::fs::symlink("moved/bin/cudaxform", project.root.join("link")).unwrap();
    assert_rewrites(&project, "link");
    project
        .run(project.root.join("link"), &["doctor"])
        .assert_output_contains("moved/lib/libcudaxform.so");
}

#[test]
fn the_scripts_reject_what_they_cannot_use() {
    let project = project();
    let install = checkout().join("scripts/install");
    project.run(&install, &[]).assert_exit_code(2).assert_output_contains("usage");
    project
        .run(&install, &["--from", ".", "prefix"])
        .assert_exit_code(1)
        .assert_output_contains("is not there");
    script(&project, "package", "--what").assert_exit_code(2).assert_output_contains("usage");
}

#[test]
fn the_tarball_the_wheel_and_the_deb_hold_a_working_tool() {
    let project = project();
    let made = script(&project, "package", "out").assert_exit_code(0).stdout;
    let [tarball, wheel, deb] = made.lines().collect::<Vec<_>>().try_into().unwrap();
    assert_wheel_is_self_contained(&project.root.join(wheel));
    project
        .run("tar", &["-xf", tarball, "--one-top-level=tar", "--strip-components=1"])
        .assert_exit_code(0);
    project.run("dpkg-deb", &["--extract", deb, "deb"]).assert_exit_code(0);
    project.run("dpkg-deb", &["--field", deb, "Depends"]).assert_output_contains("clang-");
    for prefix in ["tar", "deb/usr"] {
        assert_rewrites(&project, &format!("{prefix}/bin/cudaxform"));
        assert!(
            project.root.join(prefix).join("lib/cmake/cudaxform/cudaxformConfig.cmake").exists()
        );
    }
}

/// Installs `wheel`, and uses it with no clang and no toolkit in the environment.
fn assert_wheel_is_self_contained(wheel: &Utf8Path) {
    let kernel = "#include <cstddef>\nstatic int value() { return 0; }\n\
        __global__ void kernel(std::size_t) {}\nvoid start() { kernel<<<1, 1>>>(value()); }\n";
    let project = Project::with(&[("rules.toml", RULES), ("main.c", MAIN), ("kernel.cu", kernel)]);
    project.run("/usr/bin/python3", &["-m", "venv", "--without-pip", "venv"]).assert_exit_code(0);
    let install = ["--python", "venv/bin/python", "install", "--no-index", wheel.as_str()];
    project.run(checkout().join(".toolkits/venv/bin/pip"), &install).assert_exit_code(0);
    let frontend = "venv/lib/cudaxform/bin/clang";
    let libraries = project.run("ldd", &[frontend]).assert_exit_code(0).stdout;
    assert!(!libraries.contains("libLLVM") && !libraries.contains("libclang"), "{libraries}");
    let run_installed = |arguments: &[&str]| {
        let mut command = project.command(project.root.join("venv/bin/cudaxform"));
        CommandOutput::of(command.args(arguments).env_clear().env("PATH", "/nonexistent"))
    };
    run_installed(&["check", "main.c", "--", "-std=c77"])
        .assert_exit_code(1)
        .assert_output_contains("invalid value 'c77'");
    run_installed(&["apply", "main.c"]).assert_exit_code(0).assert_output_contains("1 changed");
    if !Utf8Path::new("/usr/local/cuda").exists() {
        run_installed(&["apply", "kernel.cu"])
            .assert_exit_code(2)
            .assert_output_contains("pip install nvidia-cuda-runtime");
    }
    // The layout that NVIDIA's wheels have.
    let packages = "import site; print(site.getsitepackages()[0])";
    let packages = project.run(project.root.join("venv/bin/python"), &["-c", packages]).stdout;
    let nvidia = Utf8Path::new(packages.trim()).join("nvidia");
    std::fs::create_dir(&nvidia).unwrap();
    std::os::unix::fs::symlink(toolkit(), nvidia.join("cu13")).unwrap();
    run_installed(&["doctor"]).assert_exit_code(0).assert_output_contains(frontend);
    run_installed(&["apply", "kernel.cu"])
        .assert_exit_code(0)
        .assert_output_contains("0 not parsed");
    assert!(project.read("kernel.cu").contains("kernel<<<1, 1>>>(4)"));
}

/// Configures and builds a project that fetches the checkout.
fn fetch_content(project: &Project, options: &[&str]) {
    let lists = format!(
        r#"cmake_minimum_required(VERSION 3.20)
project(user C)
include(FetchContent)
FetchContent_Declare(cudaxform SOURCE_DIR "{}")
FetchContent_MakeAvailable(cudaxform)
add_executable(app main.c)
cudaxform_target(app RULES rules.toml)
"#,
        checkout()
    );
    project.write("CMakeLists.txt", lists);
    let configure = ["-B", "build", "-G", "Ninja", "-DCUDAXFORM_CARGO_PROFILE=dev"];
    project.run("cmake", &[&configure, options].concat()).assert_exit_code(0);
    project.run("cmake", &["--build", "build"]).assert_exit_code(0);
    project.run(project.root.join("build/app"), &[]).assert_exit_code(4);
    project
        .run("cmake", &["--build", "build"])
        .assert_exit_code(0)
        .assert_output_contains("no work to do");
}

/// A script stands in for cargo, and delivers what is already built.
#[test]
fn fetch_content_builds_the_command_before_the_target() {
    let project = project();
    let deliver = "for target; do :; done\nmkdir -p \"$target\"\nln -s";
    project.write(
        "cargo",
        format!("#!/bin/sh\n{deliver} '{}' \"$target/debug\"\n", build_directory()),
    );
    let cargo = project.root.join("cargo");
    std::fs::set_permissions(&cargo, PermissionsExt::from_mode(0o755)).unwrap();
    fetch_content(&project, &[&format!("-DCUDAXFORM_CARGO={cargo}")]);
}

#[test]
#[ignore = "builds the workspace again"]
fn fetch_content_with_cargo() {
    let target = format!("-DCUDAXFORM_CARGO_TARGET_DIR={}", build_directory().parent().unwrap());
    fetch_content(&project(), &[&target]);
}

#[test]
#[ignore = "builds the last commit from scratch"]
fn cargo_install_from_git() {
    let project = project();
    let mut cargo = project.command(env!("CARGO"));
    cargo.args(["install", "--debug", "--locked", "--root", "prefix", "--git"]);
    cargo.arg(format!("file://{}", checkout()));
    CommandOutput::of(&mut cargo).assert_exit_code(0);
    assert_rewrites(&project, "prefix/bin/cudaxform");
    let mut doctor = project.command(project.root.join("prefix/bin/cudaxform"));
    doctor.arg("doctor").env("CUDAXFORM_CACHE", "off").env("TMPDIR", &project.root);
    CommandOutput::of(&mut doctor)
        .assert_exit_code(0)
        .assert_output_contains(&format!("{}/cudaxform-", project.root));
}

#[test]
fn cargo_install_needs_no_package_name() {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.current_dir(checkout()).args([
        "metadata",
        "--no-deps",
        "--offline",
        "--format-version=1",
    ]);
    let metadata: serde_json::Value =
        CommandOutput::of(&mut cargo).assert_exit_code(0).stdout.parse().unwrap();
    let has_program = |package: &&serde_json::Value| {
        let mut targets = package["targets"].as_array().unwrap().iter();
        targets.any(|target| target["kind"][0] == "bin" || target["kind"][0] == "example")
    };
    let packages = metadata["packages"].as_array().unwrap().iter().filter(has_program);
    assert_eq!(packages.map(|package| &package["name"]).collect::<Vec<_>>(), ["cudaxform"]);
}
