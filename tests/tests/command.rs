//! The command as people use it.

use cudaxform_tests::scene::{ADD_TICK, one_rule};
use cudaxform_tests::{CommandOutput, Project, built};

const REPORT_CALLS: &str = "[[rule]]\nid = 'calls'\non = 'call'\nmessage = 'seen'\n";

#[test]
fn check_diff_and_apply_agree_and_settle() {
    let project = Project::stepping();
    let old = project.tree();
    project
        .cudaxform(&["check"])
        .assert_exit_code(1)
        .assert_output_contains(
            "step.cpp:2:6: warning: function `step` needs a change [cudaxform:r]",
        )
        .assert_output_contains("1 to change in 3 files, 0 refused; 2 files read, 0 not parsed");
    project
        .cudaxform(&["diff"])
        .assert_exit_code(0)
        .assert_output_contains("-  step(1);\n+  step(1, 7);\n");
    assert_eq!(project.tree(), old);
    project
        .cudaxform(&["apply"])
        .assert_exit_code(0)
        .assert_output_contains("1 changed in 3 files");
    project.cudaxform(&["check"]).assert_exit_code(0);
    assert_eq!(project.cudaxform(&["diff"]).assert_exit_code(0).stdout, "");
}

#[test]
fn the_database_is_found_named_or_done_without() {
    let project = Project::stepping();
    project.shell("mkdir build; mv compile_commands.json build; $0 check").assert_exit_code(1);
    project
        .shell("mv build out; $0 check")
        .assert_exit_code(2)
        .assert_output_contains("no compile_commands.json");
    project
        .cudaxform(&["check", "-p", "out"])
        .assert_exit_code(1)
        .assert_output_contains("in 3 files");
    project
        .cudaxform(&["check", "-p", "out/compile_commands.json"])
        .assert_exit_code(1)
        .assert_output_contains("in 3 files");
    project.cudaxform(&["check", "-p", "gone"]).assert_exit_code(2).assert_output_contains("gone");
    project
        .cudaxform(&["check", "gone.cpp"])
        .assert_exit_code(2)
        .assert_output_contains("cannot find gone.cpp");
    project.append("main.cpp", "int x = NEEDED;\n");
    project
        .cudaxform(&["check", "-p", "out", "--", "-DNEEDED=1"])
        .assert_output_contains("0 not parsed");
    project
        .cudaxform(&["apply", ".", "--", "-DNEEDED=1"])
        .assert_exit_code(0)
        .assert_output_contains("1 changed in 3 files");
}

#[test]
fn a_named_file_selects_matches_and_not_their_edits() {
    let project = Project::stepping();
    project
        .cudaxform(&["apply", "main.cpp"])
        .assert_exit_code(0)
        .assert_output_contains("0 changed");
    project
        .cudaxform(&["apply", "step.cpp"])
        .assert_exit_code(0)
        .assert_output_contains("1 changed in 3 files");
    assert!(project.read("main.cpp").contains("step(1, 7)"));
}

#[test]
fn without_a_database_other_files_that_a_change_reaches_are_edited() {
    let project = Project::stepping();
    project.shell("rm compile_commands.json; $0 apply step.cpp").assert_exit_code(0);
    assert!(project.read("main.cpp").contains("step(1, 7)"));
}

#[test]
fn a_change_that_would_leave_the_root_is_refused() {
    let project = Project::stepping();
    project.shell("mkdir lib; mv step.* lib").assert_exit_code(0);
    project.database(&["lib/step.cpp", "main.cpp"], &["-Ilib"]);
    let old = project.tree();
    project
        .cudaxform(&["apply", "--root", "lib"])
        .assert_exit_code(1)
        .assert_output_contains("main.cpp:3:")
        .assert_output_contains("outside");
    project
        .cudaxform(&["apply", "--root", "lib", "main.cpp"])
        .assert_exit_code(2)
        .assert_output_contains("outside the root");
    assert_eq!(project.tree(), old);
    project
        .shell("mkdir .git; cd lib; $0 diff")
        .assert_exit_code(0)
        .assert_output_contains("+++ b/lib/step.h");
}

#[test]
fn a_refusal_holds_back_everything_unless_partial() {
    let project = Project::stepping();
    project.append("step.cpp", "static int g(int n) { return n; }\n");
    let drop = "\n[[rule]]\nid = 'drop'\non = 'function'\nname = 'g'\nedit = [{ op = 'remove-param', name = 'n' }]";
    project.append("rules.toml", drop);
    let old = project.tree();
    project
        .cudaxform(&["apply"])
        .assert_exit_code(1)
        .assert_output_contains("step.cpp:3:30: refused: ")
        .assert_output_contains("help: ");
    assert_eq!(
        project.cudaxform(&["diff"]).assert_exit_code(1).assert_output_contains("--partial").stdout,
        ""
    );
    project
        .cudaxform(&["diff", "--partial"])
        .assert_exit_code(1)
        .assert_output_contains("+  step(1, 7);");
    assert_eq!(project.tree(), old);
    project
        .cudaxform(&["apply", "--partial"])
        .assert_exit_code(1)
        .assert_output_contains("1 changed in 3 files, 1 refused");
    assert!(
        project.read("step.cpp").ends_with("int tick) {}\nstatic int g(int n) { return n; }\n")
    );
}

#[test]
fn check_fails_on_a_file_that_it_could_not_read_in_full() {
    let project = Project::with(&[
        ("rules.toml", &one_rule("on = 'call'\nseverity = 'note'")),
        ("good.cpp", "int f(); int x = f();\n"),
        ("bad.cpp", "int y = ;\n"),
    ]);
    project.database(&["good.cpp", "bad.cpp"], &[]);
    project
        .cudaxform(&["check"])
        .assert_exit_code(1)
        .assert_output_contains("bad.cpp:1:9: not parsed: expected expression");
    project
        .cudaxform(&["check", "good.cpp"])
        .assert_exit_code(0)
        .assert_output_contains("good.cpp:1:18: note: ");
    project.write("rules.toml", "version = 1\nexclude = ['bad.cpp']");
    project.cudaxform(&["check"]).assert_exit_code(0);
}

#[test]
fn findings_of_rules_that_only_report_show_beside_a_patch_or_a_write() {
    let project = Project::stepping();
    project.append("rules.toml", REPORT_CALLS);
    for verb in ["diff", "apply"] {
        let ran =
            project.cudaxform(&[verb]).assert_exit_code(0).assert_output_contains("1 reported, 1 ");
        assert!(ran.stderr.contains("main.cpp:3:3: warning: seen [cudaxform:calls]"), "{ran:?}");
    }
}

#[test]
fn the_patch_the_plugin_and_apply_give_the_same_bytes() {
    let (source, header) = ("mes données/é a.cpp", "mes données/\"b\".h");
    let project = Project::with(&[("rules.toml", &one_rule(ADD_TICK))]);
    let write = || {
        project.write(header, b"\xEF\xBB\xBFvoid step(int n);");
        project.write(
            source,
            b"#include <\"b\".h>\r\n// \xE9\rvoid step(int n) {}\nvoid f() {\r\n\tstep(1); }",
        );
    };
    let both =
        |directory: &str| [source, header].map(|name| project.bytes(&format!("{directory}{name}")));
    write();
    project.database(&[source], &["-I", "mes données"]);
    let old = both("");
    project
        .plugin(&["mode=emit", "out=out"], &["-fsyntax-only", "-I", "mes données", source])
        .assert_exit_code(0);
    let emitted = both("out/");
    project
        .shell("rm -r out; git init -q; $0 diff | git -c core.autocrlf=false apply")
        .assert_exit_code(0);
    let patched = both("");
    write();
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert!(old[0] != patched[0] && old[1] != patched[1]);
    assert_eq!([&patched, &emitted], [&both(""); 2]);
}

#[test]
fn a_result_that_does_not_compile_is_not_written() {
    let project = Project::stepping();
    project.write("rules.toml", one_rule(&ADD_TICK.replace("\"7\"", "\"missing\"")));
    let old = project.tree();
    project
        .cudaxform(&["apply"])
        .assert_exit_code(1)
        .assert_output_contains("main.cpp:3:9: refused: error in the result")
        .assert_output_contains("missing");
    assert_eq!(project.tree(), old);
}

#[test]
fn a_new_error_is_not_hidden_by_one_that_the_rule_repairs() {
    let rule = |with: &str| {
        let edit = "{ op = 'add-include', header = '\"late.h\"' }";
        one_rule(&format!(
            "on = 'call'\nname = 'f'\nedit = [{edit}, {{ op = 'replace', with = '{with}' }}]"
        ))
    };
    let project = Project::with(&[
        ("rules.toml", &rule("missing")),
        ("late.h", "const int late = 1;\n"),
        ("a.cpp", "int f();\nint x = late;\nint y = f();\nint z = ;\n"),
    ]);
    project
        .cudaxform(&["apply", "a.cpp"])
        .assert_exit_code(1)
        .assert_output_contains("error in the result")
        .assert_output_contains("missing");
    project.write("rules.toml", rule("2"));
    project.cudaxform(&["apply", "a.cpp"]).assert_exit_code(0).assert_output_contains("1 changed");
}

#[test]
fn rules_that_never_settle_or_match_nothing_get_a_warning() {
    let project = Project::stepping();
    let non_idempotent = "on = 'call'\nedit = [{ op = 'replace', part = 'args[0]', with = '{{ call.args[0] }} + 1' }]";
    let idle = "[[rule]]\nid = 'a'\non = 'call'\nname = 'stpe'\n[[rule]]\nid = 'b'\non = 'call'\nfiles = 'scr'";
    project.write("rules.toml", one_rule(non_idempotent) + idle);
    project
        .cudaxform(&["apply"])
        .assert_exit_code(0)
        .assert_output_contains(
            "a second run would change this rule's own output again [cudaxform:r]",
        )
        .assert_output_contains("`name` matches nothing in this project [cudaxform:a]")
        .assert_output_contains("`files` matches nothing in this project [cudaxform:b]");
}

#[test]
fn rules_are_chosen_and_given_parameters() {
    let project = Project::stepping();
    let rules = one_rule(&ADD_TICK.replace("\"7\"", "\"{{ parameters.tick }}\""));
    project.write("rules.toml", rules + REPORT_CALLS + "[parameters]\ntick = { default = '0' }");
    project.cudaxform(&["check", "--only", "c*"]).assert_output_contains("1 reported, 0 to change");
    project.cudaxform(&["check", "--skip", "calls,r"]).assert_exit_code(0);
    project
        .cudaxform(&["check", "--only", "cals"])
        .assert_exit_code(2)
        .assert_output_contains("did you mean `calls`?");
    for value in ["256", "a == b", "true", "1.5f", "0x10", "'c'", "\"text\""] {
        let with = format!("tick={value}");
        project
            .cudaxform(&["diff", "--with", &with])
            .assert_output_contains(&format!("+  step(1, {value});"));
    }
    project
        .cudaxform(&["diff", "--with", "tik=1"])
        .assert_exit_code(2)
        .assert_output_contains("did you mean `tick`?");
    project
        .cudaxform(&["diff", "--with", "tick"])
        .assert_exit_code(2)
        .assert_output_contains("NAME=VALUE");
}

#[test]
fn a_parameter_takes_the_kind_of_its_default() {
    let project = Project::stepping();
    let message = "{{ parameters.n + 1 }} {{ 'on' if parameters.flag else 'off' }} {{ parameters.list | last }}";
    let parameters = "[parameters]\nn.default = 0\nflag.default = true\nlist.default = ['z']";
    project.write(
        "rules.toml",
        one_rule(&format!("on = 'call'\nmessage = \"{message}\"")) + parameters,
    );
    project
        .shell("$0 check --with n=4 --with flag=false --with list=a,b")
        .assert_output_contains(": 5 off b [");
    project
        .shell("$0 check --with n=many")
        .assert_exit_code(2)
        .assert_output_contains("takes a number");
}

#[test]
fn facts_are_json_or_one_line_for_a_person() {
    let project = Project::with(&[(
        "a.cu",
        "__global__ void k(int n) {}\nvoid f() { k<<<2, 64>>>(5); }\n\n",
    )]);
    let facts = project.cudaxform(&["facts", "a.cu"]).assert_exit_code(0).stdout;
    let facts: serde_json::Value = serde_json::from_str(&facts).unwrap();
    assert_eq!(facts["launches"][0]["kernel"]["name"], "k");
    for place in ["a.cu:2", "a.cu:2:12:"] {
        let ran = project
            .cudaxform(&["facts", place])
            .assert_exit_code(0)
            .assert_output_contains("on = \"launch\"  (a.cu:2:12)");
        assert!(!ran.assert_output_contains("launch.args[0]: ").stdout.contains("on = \"kernel\""));
    }
    project
        .cudaxform(&["facts", "a.cu:3"])
        .assert_exit_code(0)
        .assert_output_contains("no rule could match");
    project
        .cudaxform(&["facts", "b.cu:3"])
        .assert_exit_code(2)
        .assert_output_contains("cannot find b.cu");
}

#[test]
fn test_runs_the_examples_of_rules() {
    let example =
        |after: &str| format!("[[rule.test]]\nbefore = 'void step();'\nafter = '{after}'\n");
    let rules = one_rule(ADD_TICK) + &example("void step(int tick);");
    let project = Project::with(&[("rules.toml", &rules)]);
    project.cudaxform(&["test"]).assert_exit_code(0).assert_output_contains("1 passed, 0 failed");
    project.append("rules.toml", &example("void step(long tick);"));
    project
        .cudaxform(&["test"])
        .assert_exit_code(1)
        .assert_output_contains("rules.toml:10: ")
        .assert_output_contains("+void step(int tick);");
}

#[test]
fn explain_lists_and_describes() {
    let project =
        Project::with(&[("rules.toml", &one_rule("on = 'call'\nabout = 'Finds calls.'"))]);
    project
        .cudaxform(&["explain"])
        .assert_exit_code(0)
        .assert_output_contains("builtin:hoist-constants");
    project
        .cudaxform(&["explain", "hoist-constants"])
        .assert_exit_code(0)
        .assert_output_contains("namespace scope");
    project
        .cudaxform(&["explain", "rules.toml"])
        .assert_exit_code(0)
        .assert_output_contains("Finds calls.");
    project.cudaxform(&["explain", "ops"]).assert_exit_code(0).assert_output_contains("add-param");
    project
        .cudaxform(&["explain", "hoist"])
        .assert_exit_code(2)
        .assert_output_contains("did you mean `hoist-constants`?");
}

#[test]
fn only_a_terminal_gets_colours_and_a_progress_bar() {
    let project = Project::stepping();
    assert!(!project.cudaxform(&["diff"]).get_output_text().contains('\x1b'));
    let mut script = project.command("script");
    script.args(["-qec", &format!("'{}' diff", built("cudaxform")), "/dev/null"]);
    script.env_remove("NO_COLOR").env("TERM", "xterm");
    let ran = CommandOutput::of(&mut script)
        .assert_exit_code(0)
        .assert_output_contains("\x1b[32m+  step(1, 7);")
        .assert_output_contains("parsing ");
    let after_bar = ran.stdout.rsplit("parsing ").next().unwrap();
    assert!(after_bar.split("--- a/").next().unwrap().contains("\x1b[2K"), "{after_bar:?}");
}
