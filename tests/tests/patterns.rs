//! Patterns on the command line, their errors, and how their names are resolved.

use cudaxform_tests::Project;

const SOURCE: &str = "namespace left { int scale(int); }
namespace right { int scale(int); int shift(int); }
int run(int *p, int n) {
  cudaMemcpy(p, &n, 4, cudaMemcpyDefault);
  return left::scale(n) + right::scale(n) + right::shift(-n);
}
";

#[test]
fn a_pattern_on_the_command_line_searches_and_rewrites() {
    let project = Project::with(&[("main.cu", SOURCE)]);
    project
        .cudaxform(&["check", "-e", "shift($x)", "--debug-pattern", "main.cu"])
        .assert_exit_code(1)
        .assert_output_contains("main.cu:5:45: warning: `right::shift(-n)` matches")
        .assert_output_contains("Metavariable `x`");
    let options = ["--type", "x=int", "--where", "x.variable == 'n'", "main.cu"];
    project
        .cudaxform(&[&["apply", "-e", "-$x", "--fix", "~$x + 1"], &options[..]].concat())
        .assert_exit_code(0);
    assert_eq!(project.read("main.cu"), SOURCE.replace("-n", "~n + 1"));
}

#[test]
fn a_name_matches_through_a_library_macro_that_renames_it() {
    let project = Project::with(&[("main.cu", SOURCE)]);
    let (pattern, fix) = ("cudaMemcpy($$$all)", "cudaMemcpyAsync($$$all)");
    let flag = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM";
    project
        .cudaxform(&["apply", "-e", pattern, "--fix", fix, "main.cu", "--", flag])
        .assert_exit_code(0);
    assert_eq!(project.read("main.cu"), SOURCE.replace("cudaMemcpy(", "cudaMemcpyAsync("));
}

#[test]
fn unknown_and_ambiguous_names_are_reported() {
    let project = Project::with(&[("main.cu", SOURCE)]);
    let check = |pattern| project.cudaxform(&["check", "-e", pattern, "main.cu"]);
    check("shfit($x)")
        .assert_exit_code(0)
        .assert_output_contains("names `shfit`")
        .assert_output_contains("nearest names are `right::shift`");
    check("::shift($x)").assert_exit_code(0).assert_output_contains("names `::shift`");
    check("scale($x)").assert_exit_code(1).assert_output_contains("`left::scale`, `right::scale`");
}

#[test]
fn mistakes_are_errors_at_load() {
    let project = Project::with(&[("main.cu", SOURCE)]);
    let cases: [(&[&str], &str); 7] = [
        (&["f($x +)"], "the pattern does not parse"),
        (&["f($expression)"], "templates already have"),
        (&["f($x)", "--fix", "g($x"], "the fix does not parse: `(` is not closed"),
        (&["f($x)", "--fix", "g($y)"], "no metavariable `$y`"),
        (&["f($$$x)", "--fix", "g($x)"], "spells this `$$$x`"),
        (&["f($x)", "--type", "y=int"], "unknown metavariable `y`"),
        (&["f($x)", "--where", "x.valeu"], "did you mean `value`"),
    ];
    for (arguments, expected) in cases {
        project
            .cudaxform(&[&["check", "main.cu", "-e"], arguments].concat())
            .assert_exit_code(2)
            .assert_output_contains(expected);
    }
}
