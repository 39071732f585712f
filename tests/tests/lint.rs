//! `check` in CI: baselines, conditions and messages.

use cudaxform_tests::Project;

fn create_project(rule: &str, main: &str) -> Project {
    let rules = format!("version = 1\n[[rule]]\nid = 'r'\n{rule}");
    Project::with(&[("rules.toml", &rules), ("main.cu", main)])
}

#[test]
fn only_findings_that_the_baseline_lacks_fail() {
    let call = "  cudaFree(0);\n";
    let project = Project::with(&[("main.cu", &format!("void run() {{\n{call}}}\n"))]);
    let arguments = ["check", "--rules=builtin:check-calls", "--baseline=known.json", "main.cu"];
    project.cudaxform(&arguments).assert_exit_code(2).assert_output_contains("--update-baseline");
    project.cudaxform(&[&arguments[..], &["--update-baseline"]].concat()).assert_exit_code(0);

    project.write("main.cu", format!("// Moved.\n\nvoid run() {{\n  {call}}}\n"));
    project.cudaxform(&arguments).assert_exit_code(0).assert_output_contains("1 in the baseline");

    project.write("main.cu", format!("void run(void *p) {{\n  cudaFree(p);\n{call}{call}}}\n"));
    let output = project
        .cudaxform(&arguments)
        .assert_exit_code(1)
        .assert_output_contains("main.cu:2:3")
        .assert_output_contains("main.cu:4:3");
    assert_eq!(output.stdout.lines().count(), 2, "{}", output.stdout);

    project.write("known.json", "[");
    project.cudaxform(&arguments).assert_exit_code(2).assert_output_contains("is not a baseline");
}

#[test]
fn conditions_have_regular_expressions_loops_and_parents() {
    let rule = r#"on = "call"
        where = "call.name is matching('^get_[0-9]$') and call.in_loop"
        message = "{{ call.name | regex_replace('get_(.)', '$1') }} in {{ call.parent.node_kind }}""#;
    let main = "int get_1(), get_2(), get_3(), get_4(), get_5(), get_10();
void run() {
  for (int i = get_1(); i < get_2(); ++i) { get_3(); get_10(); [] { get_4(); }; }
  do { get_5(); } while (0);
}\n";
    let output = create_project(rule, main).cudaxform(&["check", "main.cu"]);
    let output = output
        .assert_exit_code(1)
        .assert_output_contains("2 in binary")
        .assert_output_contains("3 in block");
    assert_eq!(output.stdout.lines().count(), 2, "{}", output.stdout);

    let project = create_project("on = 'call'\nwhere = \"call.name is matching('(')\"", "");
    project
        .cudaxform(&["check", "main.cu"])
        .assert_exit_code(2)
        .assert_output_contains("not a valid regular expression");
}

#[test]
fn an_unmatched_name_suggests_the_qualified_name() {
    let project =
        create_project("on = 'function'\nname = 'step'", "namespace fluid { void step() {} }\n");
    project.cudaxform(&["check", "main.cu"]).assert_output_contains("did you mean `fluid::step`?");
}

#[test]
fn a_message_that_quotes_code_is_one_line() {
    let rule = "on = 'call'\nmessage = '`{{ call.text }}`'";
    let project = create_project(rule, "void f(int, int) {\n  f(1,\n    2);\n}\n");
    project.cudaxform(&["check", "main.cu"]).assert_output_contains("`f(1, 2)` [cudaxform:r]");
}

#[test]
fn a_branch_that_cannot_compile_is_resolved_by_never_defined() {
    let rule = "on = 'kernel'\nedit = [{ op = 'remove-param', name = 'unused' }]";
    let main = "__global__ void k(int unused) {}
#ifdef USE_MPI
void run() { k<<<1, 1>>>(missing); }
#endif\n";
    let project = create_project(rule, main);
    let output = project.cudaxform(&["diff", "main.cu"]).assert_exit_code(1);
    let output = output
        .assert_output_contains("undeclared identifier 'missing'")
        .assert_output_contains("`--never-defined USE_MPI`");
    assert!(!output.stderr.contains("add a compile command"), "{}", output.stderr);
    project
        .cudaxform(&["diff", "--never-defined", "USE_MPI", "main.cu"])
        .assert_exit_code(0)
        .assert_output_contains("k() {}");
}
