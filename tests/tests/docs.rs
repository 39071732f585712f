//! The manual's examples run, and its generated parts are current.

use cudaxform_engine::reference;
use cudaxform_tests::{CommandOutput, Project, built, checkout, clang, toolkit};

/// Writes each block that names a file, and runs each `console` block: a line after a command must
/// be among the lines that it printed, and a command with none must succeed.
fn run_examples(page: &str) {
    let project = Project::with(&[]);
    let text = std::fs::read_to_string(checkout().join(page)).unwrap();
    let real_clang = which(&project, clang().as_str());
    let path = format!(
        "{}:{}:{}",
        built("cudaxform").parent().unwrap(),
        real_clang.rsplit_once('/').unwrap().0,
        std::env::var("PATH").unwrap()
    );
    let with_plugin = format!(
        "{} --cuda-path={} --cuda-gpu-arch=sm_80 -fplugin={}",
        clang(),
        toolkit(),
        built("libcudaxform.so")
    );
    let mut commands = 0;
    for block in text.split("```").skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap();
        if let Some((_, name)) = info.split_once(' ') {
            project.write(name, body);
        }
        for example in format!("\n{body}").split("\n$ ").skip(1).filter(|_| info == "console") {
            let (line, shown) = example.split_once('\n').unwrap_or((example, ""));
            let mut shell = project.command("bash");
            let ran = CommandOutput::of(
                shell.args(["-c", line]).env("PATH", &path).env("CLANG", &with_plugin),
            );
            let said = ran.get_output_text();
            for expected in shown.lines() {
                assert!(
                    said.lines().any(|line| line == expected),
                    "{page}: `{line}` lacks\n{expected}\nin\n{said}"
                );
            }
            assert!(!shown.is_empty() || ran.code == Some(0), "{page}: `{line}` failed:\n{said}");
            commands += 1;
        }
    }
    assert!(commands > 0, "{page} has no examples");
}

fn which(project: &Project, program: &str) -> String {
    let found = project.run("sh", &["-c", r#"realpath "$(command -v "$0")""#, program]);
    found.assert_exit_code(0).stdout.trim().to_owned()
}

#[test]
fn the_tutorial_runs() {
    run_examples("docs/tutorial.md");
}

#[test]
fn the_cookbook_passes_its_tests() {
    let path = checkout().join("docs/cookbook.toml");
    let project = Project::with(&[]);
    project
        .cudaxform(&["test", "--rules", path.as_str()])
        .assert_exit_code(0)
        .assert_output_contains("21 passed, 0 failed");
}

#[test]
fn the_plugin_page_runs() {
    run_examples("docs/plugin.md");
}

#[test]
fn the_readme_shows_what_the_example_rules_do() {
    let read = |name: &str| std::fs::read_to_string(checkout().join(name)).unwrap();
    let project = Project::with(&[
        ("rules.toml", &read("rules.toml")),
        ("heat.cu", &read("docs/example/heat.cu")),
    ]);
    let patch = project.cudaxform(&["diff", "heat.cu"]).assert_exit_code(0).stdout;
    let added: Vec<_> =
        patch.lines().filter(|line| line.starts_with('+') && !line.starts_with("+++")).collect();
    assert_eq!(added.len(), 4);
    added
        .iter()
        .for_each(|line| assert!(read("README.md").contains(line), "the README lacks {line}"));
}

fn assert_current(name: &str, update: impl FnOnce(&str) -> String) {
    let path = checkout().join(name);
    let old = std::fs::read_to_string(&path).unwrap_or_default();
    let new = update(&old);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, new).unwrap();
    } else {
        assert!(old == new, "{name} is stale; run `UPDATE_DOCS=1 scripts/test --test docs`");
    }
}

#[test]
fn generated_text_is_current() {
    assert_current("docs/rules.schema.json", |_| reference::schema());
    let parts = [
        ("docs/rules.md", "filters", reference::filters()),
        ("docs/rules.md", "ops", reference::ops()),
        ("docs/patterns.md", "patterns", reference::patterns()),
        ("docs/facts.md", "facts", reference::facts()),
        ("docs/packs.md", "packs", reference::packs()),
    ];
    for (page, part, text) in parts {
        assert_current(page, |old| {
            let start = format!("<!-- generated: {part} -->\n");
            let (before, rest) = old.split_once(&start).unwrap();
            format!("{before}{start}{text}{}", &rest[rest.find("<!-- end -->").unwrap()..])
        });
    }
}
