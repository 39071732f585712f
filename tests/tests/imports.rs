//! The check of imports that `scripts/lint` runs.

use cudaxform_tests::{Project, checkout};

fn check_imports(dependency: &str, second_module: &str) -> cudaxform_tests::CommandOutput {
    let project = Project::with(&[
        ("engine/Cargo.toml", &format!("[dependencies]\n{dependency}.workspace = true\n")),
        ("engine/src/lib.rs", "mod first;\nmod second;\npub use first::First;\n"),
        ("engine/src/first.rs", "pub struct First(crate::second::Second);\n"),
        ("engine/src/second.rs", second_module),
    ]);
    project.run(checkout().join("scripts/check-imports.py"), &["."])
}

#[test]
fn a_cycle_and_an_upward_dependency_are_rejected() {
    let acyclic = "// use crate::First;\npub struct Second;\n";
    check_imports("cudaxform-facts", acyclic).assert_exit_code(0);
    check_imports("cudaxform-driver", acyclic)
        .assert_exit_code(1)
        .assert_output_contains("upward import: engine depends on driver");
    check_imports("cudaxform-facts", "use crate::First;\npub struct Second(Box<First>);\n")
        .assert_exit_code(1)
        .assert_output_contains("import cycle");
}
