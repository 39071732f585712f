//! Rule files as people write them, and ones that must not get far.

use cudaxform_tests::scene::one_rule;
use cudaxform_tests::{CommandOutput, Project};

/// With 1 GiB of memory and 10 seconds of processor time.
fn capped(project: &Project, verb: &str) -> CommandOutput {
    project.shell(&format!("ulimit -c 0 -d 1048576 -t 10; $0 {verb}"))
}

fn load(rules: &str) -> CommandOutput {
    capped(&Project::with(&[("rules.toml", rules)]), "explain rules.toml")
}

#[test]
fn a_file_from_a_windows_editor_gives_the_same_result() {
    let project = Project::with(&[("src/a.cpp", "void g(), a(), b();\nvoid f() {\n  g();\n}\n")]);
    let rule = "on = 'call'\nfiles = 'src\\*.cpp'\nedit = [{ op = 'insert-after', text = '''\na();\nb();''' }]";
    let save =
        |name, text: &str| project.write(name, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    save("rules.toml", "version = 1 # é\nuse = ['team\\common.toml']");
    save("team/common.toml", &one_rule(rule));
    project.cudaxform(&["apply", "src"]).assert_exit_code(0);
    assert_eq!(
        project.read("src/a.cpp"),
        "void g(), a(), b();\nvoid f() {\n  g();\n  a();\n  b();\n}\n"
    );
    project.write("rules.toml", b"version = 1\n# caf\xE9\n");
    project
        .cudaxform(&["check", "src"])
        .assert_exit_code(2)
        .assert_output_contains("line 2")
        .assert_output_contains("save it as UTF-8");
}

#[test]
fn a_mistake_is_pointed_at_with_the_nearest_name() {
    let mistakes = [
        ("on = 'call'\nwher = 'true'", "5:1", "did you mean `where`?"),
        ("on = 'Launch'", "4:6", "did you mean `launch`?"),
        ("on = 'call'\nedit = [{ op = 'renam', to = 'x' }]", "5:16", "did you mean `rename`?"),
        ("on = 'call'\nedit = [{ op = 'replace', wiht = 'x' }]", "5:27", "did you mean `with`?"),
        ("on = 'launch'\nwhere = 'launch.kernel.parms'", "5:24", "did you mean `params`?"),
        ("on = 'call'\nwhere = 'call.args | lenght'", "5:22", "did you mean `length`?"),
        ("on = 'call'\nmessage = '{{ cal.name }}'", "5:15", "did you mean `call`?"),
        ("on = 'call'\nedit = { op = 'hoist' }", "5:8", "edit = [{ ... }]"),
        ("on = 'call'\nfiles = \"src\\tests\"", "5:9", "separate directories with `/`"),
        ("on = 'call'\nwhere = 'call.name }} 1'", "5:20", "without `{{ }}`"),
        ("on = 'call'\nwhere = '{{ call.name }}'", "5:9", "without `{{ }}`"),
        ("on = “call”", "4:6", "quot"),
    ];
    for (lines, place, help) in mistakes {
        load(&one_rule(lines))
            .assert_exit_code(2)
            .assert_output_contains(&format!("rules.toml:{place}]"))
            .assert_output_contains(help);
    }
    load("version = 1\nuse = ['builtin:hoist-constant']")
        .assert_exit_code(2)
        .assert_output_contains(":2:8]")
        .assert_output_contains("`hoist-constants`?");
    load("version = 2\nnovelty = true")
        .assert_exit_code(2)
        .assert_output_contains("upgrade cudaxform");
    load("[[rule]]\nid = 'a'\non = 'call'")
        .assert_exit_code(2)
        .assert_output_contains("version = 1");
    let project = Project::with(&[
        ("rules.toml", "version = 1\nuse = [{ from = 'b.toml', with = { chek = 'x' } }]"),
        ("b.toml", "version = 1\nparameters.check.default = ''"),
    ]);
    project
        .cudaxform(&["test"])
        .assert_exit_code(2)
        .assert_output_contains("rules.toml:2:8]")
        .assert_output_contains("did you mean `check`?");
}

#[test]
fn only_rule_files_are_read_or_quoted() {
    let project = Project::with(&[("key", "private"), ("keys.toml", "private = 'private'")]);
    project.shell("ln -s key link.toml; mkfifo pipe.toml").assert_exit_code(0);
    for name in ["key", "keys.toml", "link.toml", "pipe.toml"] {
        project.write("rules.toml", format!("version = 1\nuse = ['{name}']"));
        let said = capped(&project, "test")
            .assert_exit_code(2)
            .assert_output_contains("rules.toml:2:8]")
            .get_output_text();
        assert!(!said.contains("private"), "{said}");
    }
    assert!(
        !project
            .shell("ln -sf key rules.toml; $0 test")
            .assert_exit_code(2)
            .get_output_text()
            .contains("private")
    );
    let steering =
        load("version = 1\n\"\\u001b[2J\" = 1 # \x1b[2J").assert_exit_code(2).get_output_text();
    assert!(!steering.contains('\x1b'), "{steering:?}");
}

#[test]
fn use_cannot_loop_or_blow_up() {
    let project = Project::with(&[
        ("rules.toml", "version = 1\nuse = ['b.toml']"),
        ("b.toml", "version = 1\nuse = ['./rules.toml']"),
    ]);
    capped(&project, "test")
        .assert_exit_code(2)
        .assert_output_contains("rules.toml -> b.toml -> rules.toml");
    for level in 0..40 {
        let next = level + 1;
        project.write(
            &format!("{level}.toml"),
            format!("version = 1\nuse = ['{next}.toml', '{next}.toml']"),
        );
    }
    project.write("40.toml", "version = 1\nparameters.n.default = 0");
    capped(&project, "test --rules 0.toml")
        .assert_exit_code(2)
        .assert_output_contains("nests more than 32 deep");
    capped(&project, "test --rules 10.toml").assert_exit_code(0);
    let uses: String =
        (0..2000).map(|n| format!("{{ from = '40.toml', with.n = {n} }},\n")).collect();
    project.write("rules.toml", format!("version = 1\nuse = [{uses}]"));
    capped(&project, "test").assert_exit_code(2).assert_output_contains("more than 1000 files");
}

#[test]
fn oversized_rules_get_a_short_error() {
    let many = |count, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    let table = many(5000, |n| format!("k{n} = 'v'\n"));
    let users = many(500, |n| format!("[[rule]]\nid = 'r{n}'\non = 'call'\ntable = 't'\n"));
    let condition = |text: String| one_rule(&format!("on = 'call'\nwhere = '{text}'"));
    let cases = [
        (format!("version = 1\n#{}", "x".repeat(5 << 20)), "larger than 4 MiB"),
        (format!("version = 1\n[tables.t]\n{table}{users}"), "table entries"),
        (format!("version = 1\nx = [{}]", "{a.b=1},".repeat(500_000)), "braces and dots"),
        (format!("version = 1\nexclude = [{}]", "'a',".repeat(30_000)), "globs"),
        (format!("version = 1\nexclude = ['{}']", "{a,".repeat(1000)), "braces"),
        (format!("version = 1\n{} = 1", "x".repeat(1 << 20)), "rules.toml:2: unknown key"),
        (format!("version = 1\nuse = {}", "[".repeat(100_000)), "rules.toml:2: "),
        (condition("x".repeat(70_000)), "64 KiB"),
        (condition("1+".repeat(30_000) + "1"), "rules.toml:5: "),
        (condition("(".repeat(30_000)), "rules.toml:5: "),
        (condition("not ".repeat(15_000) + "1"), "rules.toml:5: "),
        (condition("-".repeat(60_000) + "1"), "rules.toml:5: "),
        (condition("1<(".repeat(40) + "1" + &")<1".repeat(40)), "rules.toml:5"),
    ];
    let is_short_error = |ran: &CommandOutput| ran.code == Some(2) && ran.stderr.len() < 4000;
    let runs = cases.iter().map(|(rules, message)| (*message, &rules[..70], load(rules)));
    let failures: Vec<_> = runs
        .filter(|(message, _, ran)| !is_short_error(ran) || !ran.stderr.contains(message))
        .collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_runaway_template_is_stopped() {
    let doubled = |step: &str| {
        format!("{{% set a = ['x'] %}}{}", format!("{{% set a = {step} %}}").repeat(50))
    };
    let templates = [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}".to_owned(),
        "{{ range(999999999) | list }}".to_owned(),
        "{{ 'x' * 99999999999 }}".to_owned(),
        doubled("a ~ a"),
        doubled("a + a"),
        doubled("[a, a]") + "{{ a }}",
        doubled("[a, a]") + "{{ a | string }}",
        doubled("{1: a, 2: a}") + "{{ a | string }}",
    ];
    let project = Project::stepping();
    let runs = templates.iter().map(|template| {
        project.write("rules.toml", one_rule(&format!("on = 'call'\nmessage = \"{template}\"")));
        (&template[template.len().saturating_sub(40)..], capped(&project, "diff"))
    });
    let failures: Vec<_> = runs.filter(|(_, ran)| !matches!(ran.code, Some(1 | 2))).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}
