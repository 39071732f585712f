//! `cudaxform record`, with real builds.

use cudaxform_tests::{CommandOutput, Project, built, clang, toolkit};
use serde_json::Value;
use std::os::unix::fs::{PermissionsExt, symlink};

const MAIN: &str = "int get_part();\nint main() { return get_part(); }\n";
const PART: &str = "int get_part() { return 0; }\n";
const KERNEL: &str = "__global__ void fill() {}\nint get_part() { fill<<<1, 1>>>(); return 0; }\n";

fn create_project() -> Project {
    Project::with(&[("main.cpp", MAIN), ("part.cpp", PART)])
}

fn record_script(project: &Project, script: &str) -> CommandOutput {
    let mut command = project.command(built("cudaxform"));
    command.env("CCACHE_DIR", project.root.join("ccache")).env("NVCC", toolkit().join("bin/nvcc"));
    CommandOutput::of(command.args(["record", "--", "sh", "-ec", script]))
}

fn write_script(project: &Project, name: &str, body: &str) {
    project.write(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(project.root.join(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// Each entry as its `keys` joined by ` | `, with paths relative to the project.
fn summarize_entries(project: &Project, database: &str, keys: &[&str]) -> Vec<String> {
    let entries: Vec<Value> = serde_json::from_str(&project.read(database)).unwrap();
    let format_value = |value: &Value| match value.as_array() {
        Some(items) => items.iter().flat_map(Value::as_str).collect::<Vec<_>>().join(" "),
        None => value.as_str().unwrap_or("none").to_owned(),
    };
    let format_entry = |entry: &Value| {
        let values: Vec<_> = keys.iter().map(|key| format_value(&entry[key])).collect();
        values.join(" | ").replace(&format!("{}/", project.root), "")
    };
    entries.iter().map(format_entry).collect()
}

fn get_compile_outputs(project: &Project) -> Vec<String> {
    summarize_entries(project, "compile_commands.json", &["file", "output"])
}

/// Without the compiler's directory, which depends on the machine.
fn get_compile_commands(project: &Project) -> Vec<String> {
    let strip_directory = |command: String| {
        let (compiler, arguments) = command.split_once(' ').unwrap();
        format!("{} {arguments}", compiler.rsplit('/').next().unwrap())
    };
    let commands = summarize_entries(project, "compile_commands.json", &["arguments"]);
    commands.into_iter().map(strip_directory).collect()
}

fn get_links(project: &Project) -> Vec<String> {
    summarize_entries(project, "link_commands.json", &["output", "inputs"])
}

#[test]
fn an_nvcc_build_is_recorded_without_internal_commands_and_can_be_checked() {
    let makefile = format!(
        "app: main.o kernel.o\n\t{0} -L{1}/lib $^ -o $@\n\
         kernel.o: kernel.cu\n\t{0} -M $< -o kernel.d\n\t{0} -arch=sm_80 -dc $<\n",
        toolkit().join("bin/nvcc"),
        toolkit()
    );
    let project =
        Project::with(&[("Makefile", &makefile), ("main.cpp", MAIN), ("kernel.cu", KERNEL)]);
    record_script(&project, "NVCC_APPEND_FLAGS=-DLAST make -j2").assert_exit_code(0);
    assert_eq!(get_compile_outputs(&project), ["kernel.cu | kernel.o", "main.cpp | main.o"]);
    assert_eq!(get_compile_commands(&project)[0], "nvcc -arch=sm_80 -dc kernel.cu -DLAST");
    assert_eq!(get_links(&project), ["app | main.o kernel.o"]);
    project
        .cudaxform(&["check", "--rules=builtin:check-launches"])
        .assert_exit_code(1)
        .assert_output_contains("kernel.cu:2:");
}

#[test]
fn incremental_builds_replace_only_their_own_entries() {
    let project = create_project();
    record_script(&project, "g++ -DOLD -c main.cpp part.cpp; ar rc lib.a main.o part.o")
        .assert_exit_code(0);
    record_script(&project, "g++ -DNEW -c part.cpp; ar -r -s lib.a part.o").assert_exit_code(0);
    record_script(&project, "g++ -fPIC -c part.cpp -o pic.o").assert_exit_code(0);
    record_script(&project, "echo [] > compile_commands.json")
        .assert_exit_code(0)
        .assert_output_contains("0 compile commands recorded");
    assert_eq!(
        get_compile_commands(&project),
        ["g++ -DOLD -c main.cpp", "g++ -DNEW -c part.cpp", "g++ -fPIC -c part.cpp -o pic.o"]
    );
    assert_eq!(get_links(&project), ["lib.a | main.o part.o"]);

    record_script(&project, "rm main.cpp pic.o lib.a; g++ -c part.cpp; ar qc lib.a part.o")
        .assert_exit_code(0);
    assert_eq!(get_compile_outputs(&project), ["part.cpp | part.o"]);
    assert_eq!(get_links(&project), ["lib.a | part.o"]);
}

#[test]
fn entries_of_another_generator_are_kept_behind_a_symlink() {
    let project = create_project();
    let entries = r#"[{"directory": "..", "file": "main.cpp", "command": "c++ -c main.cpp"},
                      {"directory": "..", "file": "part.cpp", "command": "c++ -c part.cpp"}]"#;
    project.write("build/compile_commands.json", entries);
    symlink("build/compile_commands.json", project.root.join("compile_commands.json")).unwrap();
    record_script(&project, "g++ -c part.cpp").assert_exit_code(0);
    assert_eq!(
        summarize_entries(&project, "build/compile_commands.json", &["file", "command"]),
        ["part.cpp | none", "main.cpp | c++ -c main.cpp"]
    );
}

#[test]
fn a_command_that_compiles_and_links_is_split_for_clang_tidy() {
    let project = create_project();
    project.write("extra.s", "");
    record_script(&project, "g++ -Werror main.cpp extra.s part.cpp -L . -lm -Wl,-z,now -o app")
        .assert_exit_code(0);
    assert_eq!(
        get_compile_commands(&project),
        ["g++ -c -Werror main.cpp -o app", "g++ -c -Werror part.cpp -o app"]
    );
    assert_eq!(get_compile_outputs(&project), ["main.cpp | app", "part.cpp | app"]);
    assert_eq!(get_links(&project), ["app | main.cpp extra.s part.cpp"]);
    let clang_tidy = clang().canonicalize_utf8().unwrap().with_file_name("clang-tidy");
    if clang_tidy.exists() {
        let checks = "--checks=-*,clang-diagnostic-*,misc-unused-parameters";
        let output = project.run(clang_tidy, &["-p", ".", checks, "main.cpp"]).assert_exit_code(0);
        assert_eq!(output.get_output_text(), "");
    }
}

#[test]
fn libraries_resolve_to_the_outputs_of_earlier_links() {
    let project = create_project();
    let script = "mkdir lib; g++ -fPIC -c main.cpp part.cpp; ld -r part.o -o merged.o
        g++ -shared part.o -Wl,-soname,main.o -o lib/libpart.so.1; ln -s libpart.so.1 lib/libpart.so
        gcc-ar rcs lib/libpart.a merged.o; ar t lib/libpart.a
        g++ main.o -lpart -Llib -o dynamic
        g++ main.o -Llib -Wl,-Bstatic -l part -Wl,-Bdynamic -o static
        g++ main.o -Wl,--whole-archive,lib/libpart.a,--no-whole-archive
        g++ -dumpversion; touch all.h; g++ all.h -o all.h.gch";
    record_script(&project, script).assert_exit_code(0);
    let expected = [
        "a.out | main.o lib/libpart.a",
        "dynamic | main.o lib/libpart.so.1",
        "lib/libpart.a | merged.o",
        "lib/libpart.so.1 | part.o",
        "merged.o | part.o",
        "static | main.o lib/libpart.a",
    ];
    assert_eq!(get_links(&project), expected);
}

#[test]
fn response_files_are_expanded_before_the_build_deletes_them() {
    let project = create_project();
    project.write("flags.rsp", "'-DTEXT=a b' @nested.rsp");
    project.write("nested.rsp", "-c main.cpp");
    project.write("nvcc.rsp", "-DFIRST -c part.cpp");
    project.write("host.rsp", "-DHOST");
    project.write("link.rsp", "main.o part.o");
    let script = "g++ @flags.rsp; $NVCC --options-file nvcc.rsp
        $NVCC -Xcompiler @host.rsp -c part.cpp -o second.o; g++ @link.rsp -o app; rm *.rsp";
    record_script(&project, script).assert_exit_code(0);
    let expected = [
        "g++ -DTEXT=a b -c main.cpp",
        "nvcc -DFIRST -c part.cpp",
        "nvcc -Xcompiler -DHOST -c part.cpp -o second.o",
    ];
    assert_eq!(get_compile_commands(&project), expected);
    assert_eq!(get_links(&project), ["app | main.o part.o"]);
}

#[test]
fn launchers_and_wrappers_are_recorded_as_the_compiler() {
    let project = create_project();
    project.write("rules.toml", "version = 1\nuse = [\"builtin:check-launches\"]\n");
    write_script(&project, "wrapper/c++", "exec g++ -DWRAPPED \"$@\"");
    write_script(&project, "remote/cc", "true");
    let script = format!(
        "ccache g++ -c part.cpp -o 1.o; ccache g++ -c part.cpp -o 2.o; ccache --print-stats
        mkdir bin; ln -s $(command -v ccache) bin/g++; PATH=$PWD/bin:$PATH g++ -c part.cpp -o 3.o
        wrapper/c++ -c part.cpp -o 4.o; {} run -- g++ -c part.cpp -o 5.o
        env -i PATH=$PATH CPATH=include $(command -v g++) -c part.cpp -o 6.o; remote/cc -c main.cpp",
        built("cudaxform")
    );
    record_script(&project, &script)
        .assert_exit_code(0)
        .assert_output_contains("\ncache_miss\t1\n");
    let expected = [
        "cc -c main.cpp",
        "g++ -c part.cpp -o 1.o",
        "g++ -c part.cpp -o 2.o",
        "g++ -c part.cpp -o 3.o",
        "g++ -DWRAPPED -c part.cpp -o 4.o",
        "g++ -c part.cpp -o 5.o",
        "g++ -c part.cpp -o 6.o -Iinclude",
    ];
    assert_eq!(get_compile_commands(&project), expected);
    assert!(!project.read("compile_commands.json").contains(&format!("{}/bin", project.root)));
}

#[test]
fn probes_and_queries_are_not_entries() {
    let project = create_project();
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\n\
        include(CheckIncludeFile)\ncheck_include_file(stdio.h HAS_STDIO)\n";
    project.write("CMakeLists.txt", lists);
    let script = "cmake -B build; g++ --version; g++ -E main.cpp; g++ -MM main.cpp
        g++ -c main.cpp -o /dev/null; echo 'int main() {}' | tee conftest.c test.c | gcc -xc - -o piped
        gcc conftest.c -o conftest; gcc -c test.c; gcc test.o -o test; rm test*";
    record_script(&project, script)
        .assert_exit_code(0)
        .assert_output_contains("the build compiled nothing");
    assert_eq!(get_compile_outputs(&project), [""; 0]);
    assert_eq!(get_links(&project), [""; 0]);
}

#[test]
fn a_failed_or_terminated_build_keeps_its_status_and_its_entries() {
    let project = create_project();
    project.write("broken.cpp", "int x = ;\n");
    record_script(&project, "g++ -c broken.cpp || exit 7").assert_exit_code(7);
    record_script(&project, "g++ -c part.cpp; kill $PPID; exec sleep 60")
        .assert_exit_code(128 + 15);
    project.cudaxform(&["record", "g++", "-c", "main.cpp"]).assert_exit_code(0);
    assert_eq!(get_compile_outputs(&project).len(), 3);
}

#[test]
fn bad_arguments_are_reported_before_the_build_runs() {
    let project = create_project();
    project
        .cudaxform(&["record", "--", "no-such-tool"])
        .assert_exit_code(2)
        .assert_output_contains("cannot run no-such-tool");
    project
        .cudaxform(&["record", "-p", "main.cpp", "--", "true"])
        .assert_exit_code(2)
        .assert_output_contains("is a file");
    project.write("compile_commands.json", "{");
    record_script(&project, "touch built")
        .assert_exit_code(2)
        .assert_output_contains("is malformed");
    assert!(!project.root.join("built").exists());
    project.cudaxform(&["record", "-p", "new/directory", "--", "true"]).assert_exit_code(0);
    assert_eq!(project.read("new/directory/compile_commands.json"), "[]\n");
}
