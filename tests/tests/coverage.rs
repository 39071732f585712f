//! A source that was not read is never a success.

use cudaxform_tests::{CommandOutput, Project, built};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

const ADD_PARAMETER: &str = r#"version = 1
[[rule]]
id = "tick"
on = "function"
name = "advance"
edit = [{ op = "add-param", decl = "int tick", value = "7" }]
"#;
const CHECK_LAUNCHES: &str = "--rules=builtin:check-launches";
const KERNEL: &str = "__global__ void fill() {}\nvoid advance() { fill<<<1, 1>>>(); }\n";
const CALLER: &str = "void advance();\nvoid run() { advance(); }\n";
const OMITTED: &str = "refused: the compilation database has no command for this file";

fn create_project(files: &[(&str, &str)], database: &[&str]) -> Project {
    let project = Project::with(files);
    project.write("rules.toml", ADD_PARAMETER);
    if !database.is_empty() {
        project.database(database, &["-Iinclude"]);
    }
    project
}

/// Runs without root's permission to read every file.
fn run_unprivileged(project: &Project, arguments: &[&str]) -> CommandOutput {
    if project.root.metadata().unwrap().uid() != 0 {
        return project.cudaxform(arguments);
    }
    let mut command = project.command("setpriv");
    command.arg("--bounding-set=-dac_override,-dac_read_search").arg(built("cudaxform"));
    CommandOutput::of(command.args(arguments))
}

#[test]
fn a_cuda_source_that_the_database_omits_fails_every_verb_until_it_is_excluded() {
    let project = create_project(&[("host.cpp", CALLER), ("gpu/fill.cu", KERNEL)], &["host.cpp"]);
    for verb in ["check", "diff", "apply"] {
        project
            .cudaxform(&[verb, CHECK_LAUNCHES])
            .assert_exit_code(1)
            .assert_output_contains(&format!("gpu/fill.cu:1:1: {OMITTED}"));
        project.cudaxform(&[verb, CHECK_LAUNCHES, "--exclude=gpu/**"]).assert_exit_code(0);
    }
    project
        .cudaxform(&["check", CHECK_LAUNCHES, "--format=sarif"])
        .assert_exit_code(1)
        .assert_output_contains("gpu/fill.cu");
    project.cudaxform(&["check", CHECK_LAUNCHES, "host.cpp"]).assert_exit_code(0);
    project
        .cudaxform(&["check", CHECK_LAUNCHES, "gpu"])
        .assert_exit_code(1)
        .assert_output_contains(OMITTED);
    project.cudaxform(&["apply", CHECK_LAUNCHES, "gpu/fill.cu"]).assert_exit_code(0);
    assert_ne!(project.read("gpu/fill.cu"), KERNEL);
}

#[test]
fn a_selected_header_that_only_an_omitted_source_includes_is_not_a_success() {
    let files =
        [("host.cpp", CALLER), ("fill.cuh", KERNEL), ("fill.cu", "#include \"fill.cuh\"\n")];
    let project = create_project(&files, &["host.cpp"]);
    project
        .cudaxform(&["check", CHECK_LAUNCHES, "fill.cuh"])
        .assert_exit_code(1)
        .assert_output_contains("fill.cu:1:1");
}

#[test]
fn generated_ignored_included_and_irrelevant_sources_are_not_omissions() {
    let files = [
        ("main.cu", "#if 0\n#include \"part.cu\"\n#endif\n"),
        ("part.cu", "int part;\n"),
        ("out/CMakeCache.txt", ""),
        ("out/_deps/fill.cu", KERNEL),
        (".gitignore", "scratch\n"),
        ("scratch/fill.cu", KERNEL),
    ];
    let project = create_project(&files, &["main.cu"]);
    project.cudaxform(&["check", CHECK_LAUNCHES]).assert_exit_code(0);
    project.write("unrelated.cu", "__global__ void other() {}\n");
    project.cudaxform(&["check"]).assert_exit_code(0);

    project.run("sh", &["-c", "git init -q && git add -f scratch"]).assert_exit_code(0);
    project.cudaxform(&["check"]).assert_exit_code(1).assert_output_contains("scratch/fill.cu:1:1");
}

#[test]
fn an_omitted_definition_changes_with_its_handwritten_declaration() {
    let project = create_project(&[("host.cpp", CALLER), ("fill.cu", KERNEL)], &["host.cpp"]);
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert!(project.read("host.cpp").contains("advance(7)"));
    assert!(project.read("fill.cu").contains("void advance(int tick)"));
}

#[test]
fn an_unbuilt_program_with_its_own_header_is_named_and_left_unchanged() {
    let definition = "#include \"advance.h\"\nvoid advance() {}\n";
    let files = [
        ("include/advance.h", "void advance();\n"),
        ("src/advance.cu", definition),
        ("old/include/advance.h", "void advance();\n"),
        ("old/src/advance.cu", definition),
        ("old/src/main.cpp", "int main() {}\n"),
    ];
    let project = create_project(&files, &["src/advance.cu"]);
    project
        .cudaxform(&["apply"])
        .assert_exit_code(0)
        .assert_output_contains("other programs only: old/src/advance.cu");
    assert_eq!(project.read("include/advance.h"), "void advance(int tick);\n");
    assert_eq!(project.read("old/src/advance.cu"), definition);
    project.cudaxform(&["check"]).assert_exit_code(1).assert_output_contains(OMITTED);
}

#[test]
fn a_directory_operand_includes_symlinked_and_ignored_sources() {
    let files = [
        ("src/define.cpp", "void advance() {}\n"),
        ("src/ignored/caller.cpp", &CALLER.replace("run", "run_ignored")),
        ("file.cpp", &CALLER.replace("run", "run_file")),
        ("shared/caller.cpp", CALLER),
        (".gitignore", "ignored\n"),
    ];
    let project = create_project(&files, &[]);
    let links =
        [("../file.cpp", "file.cpp"), ("../shared", "shared"), (".", "cycle"), ("gone", "notes")];
    for (target, name) in links {
        symlink(target, project.root.join("src").join(name)).unwrap();
    }
    project.cudaxform(&["apply", "src"]).assert_exit_code(0).assert_output_contains("4 files read");
    for name in ["src/ignored/caller.cpp", "file.cpp", "shared/caller.cpp"] {
        assert!(project.read(name).contains("advance(7)"), "{name}");
    }
}

#[test]
fn a_directory_operand_selects_symlinked_sources_of_the_database() {
    let project =
        create_project(&[("shared/fill.cu", KERNEL), ("src/empty.h", "")], &["src/fill.cu"]);
    symlink("../shared/fill.cu", project.root.join("src/fill.cu")).unwrap();
    project
        .cudaxform(&["check", CHECK_LAUNCHES, "src"])
        .assert_exit_code(1)
        .assert_output_contains("shared/fill.cu:2:");
}

#[test]
fn a_source_of_a_directory_operand_that_cannot_be_read_is_an_error() {
    let definition = "void advance() {}\n";
    let files = [("src/define.cpp", definition), ("src/private/caller.cpp", CALLER)];
    let project = create_project(&files, &[]);
    let set_mode = |name: &str, mode| {
        std::fs::set_permissions(project.root.join(name), PermissionsExt::from_mode(mode)).unwrap();
    };
    for name in ["src/private", "src/private/caller.cpp"] {
        set_mode(name, 0);
        let failed = run_unprivileged(&project, &["apply", "src"]);
        let excluded = run_unprivileged(&project, &["diff", "src", "--exclude=src/private/**"]);
        set_mode(name, 0o755);
        failed.assert_exit_code(2).assert_output_contains(&format!("{name}: Permission denied"));
        excluded.assert_exit_code(0);
    }
    let outside = Project::with(&[("caller.cpp", CALLER)]);
    for (target, cause) in [("caller.cpp", "outside the root"), ("gone.cpp", "No such file")] {
        symlink(outside.root.join(target), project.root.join("src/link.cpp")).unwrap();
        project
            .cudaxform(&["apply", "src"])
            .assert_exit_code(2)
            .assert_output_contains("src/link.cpp")
            .assert_output_contains(cause);
        std::fs::remove_file(project.root.join("src/link.cpp")).unwrap();
    }
    assert_eq!(project.read("src/define.cpp"), definition);

    project.database(&["src/define.cpp"], &[]);
    set_mode("src/private", 0);
    let refused = run_unprivileged(&project, &["apply"]);
    set_mode("src/private", 0o755);
    refused.assert_exit_code(1).assert_output_contains("src/private:1:1: refused");
}
