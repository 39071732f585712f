//! Shared processes and skipped bodies change no answer, and the cache notices
//! all that can change a parse.

use cudaxform_tests::scene::one_rule;
use cudaxform_tests::{CommandOutput, Project, built};
use std::os::unix::fs::PermissionsExt;

const RULES: &str = r#"version = 1
[[rule]]
id = "block"
on = "launch"
message = "block={{ launch.block.value }}."
"#;

#[test]
fn a_file_that_crashes_clang_costs_the_others_in_that_process_nothing() {
    let project = Project::with(&[
        ("rules.toml", &one_rule("on = 'function'")),
        ("a.cpp", "void before();\n"),
        ("b.cpp", "#pragma clang __debug crash\n"),
        ("c.cpp", "void after();\n"),
        ("d.cpp", "void last();\n"),
    ]);
    let ran = project.cached("off", &["check", "-j1", "."]);
    let ran = ran
        .assert_output_contains("b.cpp:1:1: not parsed: clang crashed")
        .assert_output_contains("4 files read, 1 not parsed");
    ran.assert_output_contains("`before`")
        .assert_output_contains("`after`")
        .assert_output_contains("`last`");
}

#[test]
fn skipping_library_bodies_changes_no_rewrite_and_they_are_read_when_they_matter() {
    let main = "#include <iterator>
struct Cell { int value; int *begin() { return &value; } int *end() { return &value + 1; } int twice() { return 2 * value; } };
int f(Cell cell) { return *std::begin(cell) + cell.twice(); }
";
    let rename = |name: &str, more: &str| {
        format!(
            "version = 1\n[[rule]]\nid = \"r\"\non = \"function\"\nname = \"{name}\"\n{more}\nedit = [{{ op = \"rename\", to = \"other\" }}]\n"
        )
    };
    let project = Project::with(&[("main.cpp", main)]);
    let diff = |rules: String| {
        project.write("rules.toml", rules);
        project.cudaxform(&["diff", "main.cpp"])
    };
    let skipped = diff(rename("f", "")).assert_exit_code(0);
    assert_eq!(
        skipped.stdout,
        diff(rename("f", "where = \"function.builtins is defined\"")).stdout
    );
    diff(rename("Cell::twice", "")).assert_exit_code(0).assert_output_contains("cell.other()");
    diff(rename("Cell::begin", ""))
        .assert_exit_code(1)
        .assert_output_contains("is used by `std::begin` in a system header");
}

#[test]
fn every_input_of_a_parse_is_watched() {
    let main = "#include <size.h>\n__global__ void k() {}\nvoid f() { k<<<1, SIZE>>>(); }\n";
    let project = Project::with(&[
        ("rules.toml", RULES),
        ("main.cu", main),
        ("system/size.h", "#define SIZE 1\n"),
        ("own/other.h", ""),
    ]);
    let check = |more: &[&str], environment: &[(&str, &str)], block: u32| {
        let mut command = project.command(built("cudaxform"));
        command.env("CUDAXFORM_CACHE", ".cache").envs(environment.iter().copied());
        CommandOutput::of(
            command.args(["check", "main.cu", "--", "-Iown", "-isystem", "system"]).args(more),
        )
        .assert_output_contains(&format!("block={block}."));
    };
    check(&[], &[], 1);
    project.write("system/size.h", "#define SIZE 2\n");
    check(&[], &[], 2);
    project.write("path/size.h", "#define SIZE 3\n");
    check(&[], &[("CPATH", "path")], 3);
    project.write("own/size.h", "#ifndef SIZE\n#define SIZE 4\n#endif\n");
    check(&[], &[], 4);
    check(&["-DSIZE=5"], &[], 5);
    project.write("own/size.h", "#define SIZE 6\n");
    check(&[], &[], 6);
    // A header that shadows one of the precompiled prelude.
    project.write("main.cu", main.replace("<size.h>", "<string.h>"));
    check(&["-DSIZE=7"], &[], 7);
    project.write("own/string.h", "#include_next <string.h>\n#undef SIZE\n#define SIZE 8\n");
    check(&["-DSIZE=7"], &[], 8);
}

#[test]
fn the_cache_is_used_private_mended_and_cleaned() {
    let project = Project::with(&[
        ("rules.toml", RULES),
        ("main.cu", "__global__ void k() {}\nvoid f() { k<<<1, 9>>>(); }\n"),
    ]);
    let check =
        || project.cached(".cache", &["check", "main.cu"]).assert_output_contains("block=9.");
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(check))));
    assert_eq!(project.root.join(".cache").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let written = || project.cache_entries("facts")[0].metadata().unwrap().modified().unwrap();
    let first = written();
    project.write("rules.toml", RULES.replace("\"block\"", "\"renamed\""));
    check().assert_output_contains("renamed");
    assert_eq!(written(), first);
    for entry in [project.cache_entries("facts"), project.cache_entries("pch")].concat() {
        let mut bytes = std::fs::read(&entry).unwrap();
        bytes.iter_mut().skip(100).step_by(50).for_each(|byte| *byte ^= 0x55);
        std::fs::write(entry, bytes).unwrap();
    }
    check();
    project.write(".cache/mine.txt", "kept");
    project.cached(".cache", &["clean"]).assert_exit_code(0);
    assert_eq!(project.root.join(".cache").read_dir().unwrap().count(), 1);
}
