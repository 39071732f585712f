//! `cudaxform lsp`, with headless Neovim as its client and the set-up that the manual gives.

use cudaxform_tests::{CommandOutput, Project, built, checkout};

const RULES: &str = r#"version = 1
[[rule]]
id = "tick"
on = "kernel"
name = "step*"
edit = [{ op = "add-param", decl = "int tick", value = "0" }]
"#;
const HEADER: &str = "__global__ void step(float *cells, int count);\n";
const KERNELS: &str = r#"#include "kernels.cuh"
/* é😀 */ __global__ void step(float *cells, int count) { cells[0] = 1; }
"#;
const MAIN: &str = "\u{feff}#include \"kernels.cuh\"\r\n\
    void run(float *cells) { /* 😀 */ step<<<1, 1>>>(cells, 4); }\r\n\
    static void step(int) {}\r\n";

fn create_project() -> Project {
    let project = Project::with(&[
        ("rules.toml", RULES),
        ("my src/kernels.cuh", HEADER),
        ("my src/kernels.cu", KERNELS),
        ("my src/main.cu", MAIN),
    ]);
    project.database(&["my src/kernels.cu", "my src/main.cu"], &[]);
    project
}

/// Runs the Lua of `scenario`, which has the helpers of editor/client.lua.
fn run_scenario(project: &Project, scenario: &str) {
    let manual = std::fs::read_to_string(checkout().join("docs/editor.md")).unwrap();
    let setup = manual.split("```lua").nth(1).unwrap().split("```").next().unwrap();
    let helpers = include_str!("../editor/client.lua");
    project.write("scenario.lua", format!("{setup}\n{helpers}\n{scenario}\nstop_server()\n"));
    let neovim = std::env::var("CUDAXFORM_TEST_NEOVIM")
        .unwrap_or_else(|_| checkout().join(".toolkits/neovim/bin/nvim").into());
    let path =
        format!("{}:{}", built("cudaxform").parent().unwrap(), std::env::var("PATH").unwrap());
    let mut command = project.command(neovim);
    command.args(["--clean", "--headless", "-n", "-l", "scenario.lua"]).env("PATH", path);
    CommandOutput::of(command.env("XDG_STATE_HOME", project.root.join(".state")))
        .assert_exit_code(0);
}

#[test]
fn findings_follow_unsaved_text_and_a_fix_reaches_every_file() {
    let project = create_project();
    run_scenario(
        &project,
        r#"
open_file("my src/kernels.cu")
local finding = wait_for_diagnostics(1)[1]
assert_equal({ finding.code, finding.lnum, finding.col, finding.end_col }, { "tick", 1, 29, 33 })
replace_text("/*", "__global__ void step_new() {}\n/*")
wait_for_diagnostics(2)

move_cursor("step(")
apply_code_action("Fix tick")
assert_contains(get_text("my src/kernels.cu"), "step(float *cells, int count, int tick) {")
assert_contains(get_text("my src/kernels.cu"), "step_new() {}")
assert_contains(get_text("my src/kernels.cuh"), "int count, int tick);")
assert_contains(get_text("my src/main.cu"), "/* 😀 */ step<<<1, 1>>>(cells, 4, 0); }")
assert_equal(wait_for_diagnostics(1)[1].lnum, 1)
"#,
    );
    assert_eq!(
        [project.read("my src/kernels.cu"), project.read("my src/main.cu")],
        [KERNELS, MAIN]
    );
}

#[test]
fn unsaved_rules_show_their_errors_and_a_refusal_names_its_obstacle() {
    run_scenario(
        &create_project(),
        r#"
open_file("rules.toml")
replace_text('"kernel"', '"kernal"')
local problem = wait_for_diagnostics(1)[1]
assert_equal({ problem.lnum, problem.col }, { 3, 5 })
assert_contains(problem.message, "did you mean `kernel`?")
replace_text('"kernal"', '"kernel"')
wait_for_diagnostics(0)

replace_text('"add-param", decl = "int tick", value = "0"', '"remove-param", name = "cells"')
open_file("my src/kernels.cu")
wait_for_diagnostics(2)
local refusal = vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })[1]
assert_contains(refusal.message, "refused: ")
local obstacle = refusal.user_data.lsp.relatedInformation[1].location
assert_equal({ obstacle.uri, obstacle.range.start }, { vim.uri_from_bufnr(0), { line = 1, character = 58 } })

open_file("rules.toml")
replace_text("step", "nowhere")
assert_equal(wait_for_diagnostics(1)[1].lnum, 4)
"#,
    );
}

#[test]
fn rename_changes_one_overload_and_its_signature() {
    let project = create_project();
    std::fs::remove_file(project.root.join("rules.toml")).unwrap();
    run_scenario(
        &project,
        r#"
open_file("my src/main.cu")
move_cursor("4")
assert_equal(send_request("textDocument/prepareRename", {}).result, nil)
move_cursor("step<<<")
assert_equal(rename_at_cursor("advance"), "step")
assert_contains(get_text("my src/main.cu"), "advance<<<1, 1>>>(cells, 4); }\nstatic void step(int)")

open_file("my src/kernels.cuh")
move_cursor("count")
assert_contains(send_request("textDocument/rename", { newName = "advance(int count)" }).err.message, "refused at my src/kernels.cu:2:")
assert_equal(rename_at_cursor("update(bool wrap = true, float *cells, int tick = 7)"), "advance(float *cells, int count)")
vim.cmd("wall")
"#,
    );
    assert_eq!(
        project.read("my src/kernels.cuh"),
        "__global__ void update(bool wrap, float *cells, int tick);\n"
    );
    assert_eq!(
        project.read("my src/main.cu"),
        MAIN.replace("step<<<1, 1>>>(cells, 4)", "update<<<1, 1>>>(true, cells, 7)")
    );
}

#[test]
fn a_signature_gets_another_order_and_another_type() {
    run_scenario(
        &create_project(),
        r#"
open_file("my src/kernels.cuh")
move_cursor("count")
rename_at_cursor("step(long count, float *cells)")
assert_contains(get_text("my src/kernels.cu"), "step(long count, float *cells) {")
assert_contains(get_text("my src/main.cu"), "step<<<1, 1>>>(4, cells);")
"#,
    );
}

#[test]
fn a_signature_keeps_the_braces_of_a_value_and_needs_agreeing_names() {
    let project = create_project();
    project.write("my src/kernels.cuh", "__global__ void step(float *cells, int total);\n");
    run_scenario(
        &project,
        r#"
open_file("my src/kernels.cuh")
move_cursor("total")
assert_contains(send_request("textDocument/rename", { newName = "step(float *cells, long total)" }).err.message, "names its parameters differently")
rename_at_cursor('step(float *cells, int total, const char *text = "{{1}}")')
assert_contains(get_text("my src/main.cu"), '(cells, 4, "{{1}}");')
"#,
    );
}

#[test]
fn a_fix_creates_the_helper_header() {
    let project = create_project();
    let rules = r##"version = 1
helper_header = "my src/helpers.cuh"
[[rule]]
id = "mark"
on = "launch"
edit = [
  { op = "insert-before", text = "MARK();" },
  { op = "add-helper", text = "#ifndef MARK\n#define MARK() (void)0\n#endif" },
]
"##;
    project.write("rules.toml", rules);
    run_scenario(
        &project,
        r#"
open_file("my src/main.cu")
wait_for_diagnostics(1)
move_cursor("step<<<")
apply_code_action("Fix mark")
assert_contains(get_text("my src/main.cu"), '#include "helpers.cuh"')
assert_contains(get_text("my src/helpers.cuh"), '#define MARK()')
"#,
    );
}

#[test]
fn a_fix_that_fails_verification_is_not_applied_and_no_database_is_needed() {
    let rules = "version = 1\n[[rule]]\nid = 'old'\npattern = 'old($x)'\nfix = 'narrow($x)'\n";
    let source = "int old(const char *), old(int), narrow(int);\n\
        int a = old(1);\nint b = old(\"text\");\nint c = old(3);\n";
    run_scenario(
        &Project::with(&[("rules.toml", rules), ("a.cpp", source)]),
        r#"
open_file("a.cpp")
wait_for_diagnostics(3)
move_cursor("int b")
local range = vim.lsp.util.make_range_params(0, "utf-16").range
local actions = send_request("textDocument/codeAction", { range = range, context = { diagnostics = {} } }).result
assert_contains(send_request("codeAction/resolve", actions[1]).err.message, "refused at a.cpp:3:")
apply_code_action("Fix all 3 findings of old")
assert_contains(get_text("a.cpp"), 'a = narrow(1);\nint b = old("text");\nint c = narrow(3);')
"#,
    );
}
