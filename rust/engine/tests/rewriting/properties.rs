//! Generated constant expressions, whose values clang computes before and after a rewrite.

use cudaxform_facts::Kind;
use cudaxform_tests::in_process::{parse_source, rewrite_source};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

const SAMPLE_COUNT: usize = 40;

/// The same samples in every run.
fn generate_samples(strategy: impl Strategy<Value = String>) -> Vec<String> {
    let mut runner = TestRunner::deterministic();
    (0..SAMPLE_COUNT).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// Nests `forms`, in which `@` and `#` stand for operands, above `leaves`.
fn nest_forms(leaves: &'static [&str], forms: &'static [&str]) -> impl Strategy<Value = String> {
    select(leaves).prop_map(str::to_owned).prop_recursive(4, 24, 2, move |inner| {
        (select(forms), inner.clone(), inner)
            .prop_map(|(form, first, second)| form.replace('@', &first).replace('#', &second))
    })
}

/// The value of each variable `result...`, in order.
fn evaluate_results(source: &str) -> Vec<String> {
    let program = parse_source(source);
    let results = program.nodes_of(Kind::Variable).filter(|it| it.word().starts_with("result"));
    let values: Vec<_> =
        results.map(|it| format!("{:?}", it.initializer().unwrap().constant().unwrap())).collect();
    assert_eq!(values.len(), SAMPLE_COUNT);
    values
}

#[track_caller]
fn assert_same_results(rule: &str, source: &str, expected_source: &str) {
    let result = rewrite_source(rule, source).unwrap();
    assert_ne!(result, source);
    assert_eq!(evaluate_results(&result), evaluate_results(expected_source), "{result}");
}

fn generate_expressions() -> String {
    let forms = &[
        "mix(@, #)",
        "mix(@, #)",
        "@ + #",
        "@ - #",
        "@ * #",
        "@ & #",
        "@ ^ #",
        "(@)",
        "- @",
        "~ @",
        "@ ? # : 5u",
        "BARE(@)",
        "SAFE(@)",
        "unsigned(@ < #)",
    ];
    let samples = generate_samples(nest_forms(&["2u", "7u", "SUM"], forms)).into_iter().enumerate();
    let results = samples.map(|(index, it)| format!("constexpr unsigned result{index} = {it};\n"));
    let prelude = "#define SUM 1u + 2u
#define BARE(x) x * 3u
#define SAFE(x) ((x) * 3u)
constexpr unsigned mix(unsigned a, unsigned b) { return OPERATION; }
";
    prelude.to_owned() + &results.collect::<String>()
}

#[test]
fn inlining_a_function_keeps_each_value() {
    for operation in ["$a - $b", "$a * $b", "$a | $b", "$a ? $b : $a", "~$a + $b"] {
        let source = generate_expressions().replace("OPERATION", &operation.replace('$', ""));
        let rule = format!("pattern = 'mix($a, $b)'\nfix = '{operation}'");
        assert_same_results(&rule, &source, &source);
    }
}

#[test]
fn changing_a_signature_or_a_name_keeps_each_value() {
    let source = generate_expressions().replace("OPERATION", "a * 3u + 1u");
    let edits = [
        r#"op = "add-param", decl = "int extra", value = "2 - 1""#,
        r#"op = "add-param", decl = "int extra", value = "3", at = 1"#,
        r#"op = "remove-param", name = "b""#,
        r#"op = "rename", to = "blend""#,
    ];
    for edit in edits {
        let rule = format!("on = 'function'\nname = 'mix'\nedit = [{{ {edit} }}]");
        assert_same_results(&rule, &source, &source);
    }
}

/// `step_body` defines the function whose calls the rules match.
fn generate_statements(step_body: &str) -> String {
    let leaves = &["step(n);", "n += 3;", "STEP;", "WRAPPED(step(n));", "{}"];
    let forms = &[
        "if (n & 1) @",
        "if (n & 2) @ else #",
        "{ @ # }",
        "for (int i = 0; i < 2; ++i) @",
        "do @ while (false);",
        "switch (n & 1) { case 0: @ break; default: # }",
    ];
    let samples = generate_samples(nest_forms(leaves, forms)).into_iter().enumerate();
    let functions = samples.map(|(index, it)| {
        format!(
            "constexpr unsigned f{index}(unsigned n) {{ {it} return n; }}
constexpr unsigned result{index} = f{index}(0) + 5 * f{index}(1) + 11 * f{index}(2);\n"
        )
    });
    format!(
        "#define STEP step(n)
#define WRAPPED(call) do {{ call; }} while (false)
constexpr void mark(unsigned &n) {{ n = n * 7 + 1; }}
constexpr void step(unsigned &n) {{ {step_body} }}
{}",
        functions.collect::<String>()
    )
}

#[test]
fn an_inserted_statement_runs_exactly_when_its_match_does() {
    let source = generate_statements("n += 5;");
    let cases = [
        (r#"op = "insert-before", text = "mark(n);""#, "mark(n); n += 5;"),
        (r#"op = "insert-after", text = "mark(n);""#, "n += 5; mark(n);"),
        (r#"op = "insert-after", text = "if (n & 4) mark(n);""#, "n += 5; if (n & 4) mark(n);"),
        (r#"op = "replace", with = "mark(n); mark(n);""#, "mark(n); mark(n);"),
    ];
    for (edit, step_body) in cases {
        let rule = format!("on = 'call'\nname = 'step'\nedit = [{{ {edit} }}]");
        assert_same_results(&rule, &source, &generate_statements(step_body));
    }
}
