//! The fixes in `check --format sarif` and `check --export-fixes`.

use cudaxform_tests::{Project, clang};
use serde_json::Value;

const RULES: &str = r#"version = 1
[[rule]]
id = "tick"
on = "function"
name = "step*"
edit = [{ op = "add-param", decl = "int tick", value = "0" }]
[[rule]]
id = "trace"
on = "call"
name = "work"
edit = [
  { op = "insert-before", text = "begin();" },
  { op = "insert-after", text = "end();" },
  { op = "add-include", header = "\"trace.h\"" },
]
[[rule]]
id = "broken"
pattern = "old($x)"
fix = "undeclared($x)"
"#;
const SOURCE: &str = r#"#include "step.h"
#define CALL(f) f(1)
void work(int);
void step_a(int) {}
void step_b(int) {}
void run() {
  /* é😀 */ step(1);
  CALL(step_a);
  CALL(step_b);
  work(1);
  work(2);
}
"#;

fn create_project() -> Project {
    let project = Project::with(&[
        ("rules.toml", RULES),
        ("step.h", "inline void step(int n) {}\r\n"),
        ("trace.h", "void begin(), end();\n"),
        ("a.cpp", SOURCE),
        ("b.cpp", "int old(int), x = old(1);\n"),
    ]);
    project.database(&["a.cpp", "b.cpp"], &[]);
    project
}

fn apply_sarif_fix(project: &Project, fix: &Value) {
    for change in fix["artifactChanges"].as_array().unwrap() {
        let name = change["artifactLocation"]["uri"].as_str().unwrap();
        let mut text: Vec<u16> = project.read(name).encode_utf16().collect();
        for replacement in change["replacements"].as_array().unwrap().iter().rev() {
            let get_number =
                |key: String| replacement["deletedRegion"][key].as_u64().unwrap() as usize - 1;
            let [start, end] = ["start", "end"].map(|side| {
                let lines = text.split_inclusive(|&unit| unit == u16::from(b'\n'));
                let line_start: usize =
                    lines.take(get_number(format!("{side}Line"))).map(<[u16]>::len).sum();
                line_start + get_number(format!("{side}Column"))
            });
            text.splice(
                start..end,
                replacement["insertedContent"]["text"].as_str().unwrap().encode_utf16(),
            );
        }
        project.write(name, String::from_utf16(&text).unwrap());
    }
}

#[test]
fn each_sarif_fix_is_whole_without_the_others() {
    let output =
        create_project().cudaxform(&["check", "--format", "sarif"]).assert_exit_code(1).stdout;
    let log: Value = output.parse().unwrap();
    let results = log["runs"][0]["results"].as_array().unwrap();
    let fixable = results.iter().filter(|result| result.get("fixes").is_some());
    let mut summaries = Vec::new();
    for result in fixable {
        let project = create_project();
        apply_sarif_fix(&project, &result["fixes"][0]);
        project.run("g++", &["-fsyntax-only", "a.cpp"]).assert_exit_code(0);
        let text = project.read("a.cpp") + &project.read("step.h");
        let counts = ["int tick", "begin();", "end();"].map(|added| text.matches(added).count());
        summaries.push((result["ruleId"].as_str().unwrap(), counts));
    }
    // One edit of the macro serves two functions. Two calls share only an include.
    let expected =
        [("tick", [2, 0, 0]), ("trace", [0, 1, 1]), ("trace", [0, 1, 1]), ("tick", [1, 0, 0])];
    assert_eq!(summaries, expected);
}

#[test]
fn clang_apply_replacements_gives_the_result_of_apply() {
    let (exported, applied) = (create_project(), create_project());
    exported
        .cudaxform(&["check", "--export-fixes", "fixes.yaml"])
        .assert_exit_code(1)
        .assert_output_contains("refused");
    let tool = clang().canonicalize_utf8().unwrap().with_file_name("clang-apply-replacements");
    exported.run(tool, &["."]).assert_exit_code(0);
    applied.cudaxform(&["apply", "--partial"]).assert_exit_code(1);
    assert_ne!(exported.read("a.cpp"), SOURCE);
    for name in ["a.cpp", "b.cpp", "step.h"] {
        assert_eq!(exported.read(name), applied.read(name));
    }
}

#[test]
fn a_fix_that_a_report_cannot_hold_is_named() {
    let project = Project::with(&[]);
    project.write("a.cu", b"int f(const char *, int);\nint x = f(\"\xe9\", 1) + f(\"\", 2);\n");
    let rule = ["-e", "f($text, $n)", "--fix", "$n * f($text, 0)"];
    project
        .cudaxform(&[&["check", "--export-fixes", "fixes.yaml", "a.cu"], &rule[..]].concat())
        .assert_output_contains("the report omits the fix at");
}

#[test]
fn a_fix_includes_the_one_that_declares_its_name() {
    let rules = r#"version = 1
[[rule]]
id = "declare"
on = "function"
name = "step"
edit = [{ op = "add-param", decl = "float dt", value = "1" }]
[[rule]]
id = "use"
pattern = "0.25f"
fix = "dt"
"#;
    let project =
        Project::with(&[("rules.toml", rules), ("a.cpp", "float step() { return 0.25f; }\n")]);
    let output = project.cudaxform(&["check", "--format", "sarif", "a.cpp"]);
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let results = report["runs"][0]["results"].as_array().unwrap().iter();
    let fixes: Vec<_> = results.filter_map(|result| result.get("fixes")).collect();
    assert_eq!(fixes.len(), 1);
    assert_eq!(fixes[0][0]["artifactChanges"][0]["replacements"].as_array().unwrap().len(), 2);
}

#[test]
fn the_matches_of_a_new_type_share_one_fix() {
    let rules = "version = 1\n[[rule]]\nid = 'r'\non = 'param'\nedit = [{ op = 'set-type', to = 'double *' }]";
    let source = "void inner(float *p) {}\nvoid outer(float *p) { inner(p); }\n";
    let project = Project::with(&[("rules.toml", rules), ("a.cpp", source)]);
    let output = project.cudaxform(&["check", "--format", "sarif", "a.cpp"]);
    assert_eq!(output.stdout.matches("artifactChanges").count(), 1);
}

#[test]
fn a_fix_beside_an_empty_macro_argument_is_not_exported() {
    let source =
        "#define APPLY(x, suffix) x suffix\nint old(), fresh();\nint x = APPLY(old(), );\n";
    let project = Project::with(&[("a.cpp", source)]);
    project
        .cudaxform(&[
            "check",
            "--export-fixes",
            "fixes.yaml",
            "-e",
            "old()",
            "--fix",
            "fresh()",
            "a.cpp",
        ])
        .assert_output_contains("an empty macro argument");
    assert!(!project.read("fixes.yaml").contains("ReplacementText"));
}
