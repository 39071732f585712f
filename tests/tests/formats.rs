//! `check --format`, and `--format-code`.

use cudaxform_tests::Project;
use cudaxform_tests::scene::{ADD_TICK, one_rule};
use serde_json::{Value, json};

const ODD_FILE: &str = "src/é, 100%: a.cpp";

/// A finding with awkward text, a refusal, a file that does not parse and a name that matches nothing.
fn troubled() -> Project {
    let rules = r#"version = 1
[[rule]]
id = "calls"
on = "call"
name = "f"
severity = "note"
message = "100% {0} a[i](0)\n::error::\"q\""
[[rule]]
id = "drop"
on = "function"
name = "g"
edit = [{ op = "remove-param", name = "n" }]
[[rule]]
id = "idle"
on = "function"
name = "nowhere"
"#;
    let project = Project::with(&[
        ("rules.toml", rules),
        (".git/HEAD", ""),
        (ODD_FILE, "\u{feff}int f(); /* é😀 */ int x = f();\n"),
        ("src/g.cpp", "static int g(int n) {\n  return n;\n}\n"),
        ("src/bad.cpp", "\nint y = ;\n"),
    ]);
    project.database(&[ODD_FILE, "src/g.cpp", "src/bad.cpp"], &[]);
    project
}

fn report(project: &Project, format: &str) -> Value {
    serde_json::from_str(
        &project.cudaxform(&["check", "--format", format]).assert_exit_code(1).stdout,
    )
    .unwrap()
}

#[test]
fn json_holds_everything_with_columns_in_bytes() {
    let report = report(&troubled(), "json");
    assert_eq!(report["version"], 1);
    let finding = json!({
        "rule": "calls",
        "severity": "note",
        "message": "100% {0} a[i](0) ::error::\"q\"",
        "place": { "file": ODD_FILE, "line": 1, "column": 31, "offset": 33 },
        "fixable": false,
    });
    assert!(report["findings"].as_array().unwrap().contains(&finding), "{report:#}");
    let refusal = &report["refusals"][0];
    assert_eq!([&refusal["place"]["line"], &refusal["match"]["line"]], [2, 1]);
    assert_eq!(report["not_parsed"][0]["file"], "src/bad.cpp");
    assert_eq!(report["not_parsed"][0]["message"], "expected expression");
    assert_eq!(report["unmatched"], json!([{ "rule": "idle", "key": "name" }]));
}

#[test]
fn sarif_escapes_text_and_counts_columns_in_utf16() {
    let log = report(&troubled(), "sarif");
    let run = &log["runs"][0];
    assert_eq!([&log["version"], &run["columnKind"]], ["2.1.0", "utf16CodeUnits"]);
    let results = run["results"].as_array().unwrap();
    let result = |rule: &str| results.iter().find(|result| result["ruleId"] == rule).unwrap();
    assert_eq!(result("calls")["message"]["text"], "100% {{0}} a\\[i\\](0) ::error::\"q\"");
    let location = json!({
        "artifactLocation": { "uri": "src/%C3%A9%2C%20100%25%3A%20a.cpp", "uriBaseId": "SRCROOT" },
        "region": { "startLine": 1, "startColumn": 28 },
    });
    assert_eq!(result("calls")["locations"][0]["physicalLocation"], location);
    assert_eq!(result("drop")["level"], "error");
    assert_eq!(result("drop")["relatedLocations"][0]["physicalLocation"]["region"]["startLine"], 1);
    assert_eq!(result("cudaxform:not-parsed")["level"], "error");
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(results.iter().all(|result| rules.iter().any(|rule| rule["id"] == result["ruleId"])));
}

#[test]
fn github_gets_one_command_a_line_with_paths_from_the_repository() {
    let ran = troubled()
        .cudaxform(&["check", "--format", "github", "--root", "src"])
        .assert_exit_code(1)
        .assert_output_contains("::notice file=src/é%2C 100%25%3A a.cpp,line=1,col=27,title=calls::100%25 {0} a[i](0) ::error::\"q\"\n")
        .assert_output_contains("::error file=src/g.cpp,line=2,col=10,title=drop::refused: ")
        .assert_output_contains("::error file=src/bad.cpp,line=2,col=9,title=cudaxform%3Anot-parsed::")
        .assert_output_contains("::warning title=idle::`name` matches nothing");
    assert_eq!(ran.stdout.lines().count(), 5, "{}", ran.stdout);
    assert!(!ran.stderr.contains("::"), "{}", ran.stderr);
}

#[test]
fn format_code_follows_the_project_on_changed_lines_alone() {
    for line_end in ["\n", "\r\n"] {
        let untouched = "#include \"z.h\"\n#include \"a.h\"\nint   ugly ( ) { return   1 ; }\n\n";
        let text = |rest: &str| format!("{untouched}{rest}").replace('\n', line_end);
        let project = Project::with(&[
            ("rules.toml", &one_rule(ADD_TICK)),
            ("src/.clang-format", "SpaceBeforeParens: Always\nColumnLimit: 24\n"),
            ("src/a.h", ""),
            ("src/z.h", ""),
            ("src/a.cpp", &text("void step(int   number);\n")),
        ]);
        project
            .cudaxform(&["diff", "--format-code", "src"])
            .assert_exit_code(0)
            .assert_output_contains("+void step (int number,");
        project.cudaxform(&["apply", "--format-code", "src"]).assert_exit_code(0);
        assert_eq!(
            project.read("src/a.cpp"),
            text("void step (int number,\n           int tick);\n")
        );
    }
}

#[test]
fn it_is_the_formatted_text_that_is_verified() {
    let source = "void step(int n); static_assert(__LINE__ == 1, \"moved\");\n";
    let project = Project::with(&[("rules.toml", &one_rule(ADD_TICK)), ("a.cpp", source)]);
    project
        .cudaxform(&["apply", "--format-code", "a.cpp"])
        .assert_exit_code(1)
        .assert_output_contains("error in the result");
    project.write(".clang-format", "NoSuchKey: 1\n");
    project
        .cudaxform(&["apply", "--format-code", "a.cpp"])
        .assert_exit_code(2)
        .assert_output_contains("NoSuchKey");
    assert_eq!(project.read("a.cpp"), source);
    project.cudaxform(&["apply", "a.cpp"]).assert_exit_code(0);
}
