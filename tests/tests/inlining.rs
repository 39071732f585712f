//! A differential test of new text: rules inline small functions into generated statements, and
//! the program must print the same before and after, in both of its builds.
//!
//! `CUDAXFORM_SEED` and `CUDAXFORM_PROGRAMS` choose the statements.

use cudaxform_tests::{Project, clang, get_setting};
use fastrand::Rng;

/// Statements share a translation unit, to save the start of a compiler for each.
const BATCH_SIZE: u64 = 150;

/// Each function's name and body, in which `A`, `B` and `C` are its parameters.
const FUNCTIONS: [(&str, &str); 11] = [
    ("subtract", "A-B"),
    ("multiply", "A*B"),
    ("shift", "A<<(B&7)"),
    ("either", "A|B"),
    ("invert", "~A"),
    ("square", "A * A"),
    ("select", "A ? B : C"),
    ("second", "(void)A, B"),
    ("identity", "A"),
    ("reverse", "B - A"),
    ("doubled", "TWICE(A)"),
];

const PRELUDE: &str = r#"extern "C" int printf(const char *, ...);
#define TWICE(x) x + x
#define RUN(statement) statement
#ifdef OTHER
#define WIDTH 3u + 4u
#define GUARD if (x & 1)
#define TRACE ++ticks
#else
#define WIDTH 5u
#define GUARD
#define TRACE
#endif
unsigned ticks, total;
unsigned tick(unsigned value) { ++ticks; return value; }
unsigned traced(unsigned value) { TRACE; return value; }
void store(unsigned value) { total = total * 31 + value; }
void flush() { total ^= total >> 3; }
void emit(unsigned value) { store(value); flush(); }
void record(unsigned value) { store(value); flush(); }
"#;

const STATEMENT_RULES: &str = r#"version = 1
[[rule]]
id = "emit"
on = "call"
name = "emit"
edit = [{ op = "replace", with = "store({{ call.args[0] }}); flush();" }]
[[rule]]
id = "record"
on = "call"
name = "record"
edit = [
  { op = "replace", part = "callee", with = "store" },
  { op = "insert-after", text = "flush();" },
]
"#;

fn get_parameters(body: &str) -> Vec<char> {
    ['A', 'B', 'C'].into_iter().filter(|&name| body.replace("TWICE", "").contains(name)).collect()
}

fn create_rules() -> String {
    let rules = FUNCTIONS.iter().map(|(name, body)| {
        let mut text = body.replace("TWICE", "\0");
        for (index, parameter) in get_parameters(body).into_iter().enumerate() {
            text = text.replace(parameter, &format!("{{{{ call.args[{index}] }}}}"));
        }
        let edit = format!("{{ op = 'replace', with = '{}' }}", text.replace('\0', "TWICE"));
        format!("[[rule]]\nid = '{name}'\non = 'call'\nname = '{name}'\nedit = [{edit}]\n")
    });
    STATEMENT_RULES.to_owned() + &rules.collect::<String>()
}

fn generate_expression(rng: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        let leaves = ["x", "y", "x", "y", "7u", "WIDTH", "tick(x)", "traced(y)"];
        return leaves[rng.usize(..leaves.len())].to_owned();
    }
    let (choice, (name, body)) = (rng.u32(..8), FUNCTIONS[rng.usize(..FUNCTIONS.len())]);
    let mut generate_operand = || {
        let operand_depth = rng.u32(..depth);
        generate_expression(rng, operand_depth)
    };
    match choice {
        0 => format!("{} * {}", generate_operand(), generate_operand()),
        1 => format!("{} - {}", generate_operand(), generate_operand()),
        2 => format!("~{}", generate_operand()),
        _ => {
            let arguments: Vec<_> =
                get_parameters(body).iter().map(|_| generate_operand()).collect();
            format!("{name}({})", arguments.join(", "))
        }
    }
}

fn generate_statement(rng: &mut Rng) -> String {
    let callee = if rng.bool() { "emit" } else { "record" };
    let call = format!("{callee}({})", generate_expression(rng, 3));
    match rng.u32(..8) {
        0 => format!("if (x & 2) {call}; else store(1);"),
        1 => format!("for (int i = 0; i < 2; ++i) {call};\n  flush();"),
        2 => format!("GUARD {call};"),
        3 => format!("\n#ifdef OTHER\n  if (y & 1)\n#endif\n  {call};"),
        4 => format!("if (y & 2) RUN({call});"),
        5 => format!("switch (x & 1) {{ case 0: {call}; default: store(2); }}"),
        _ => call + ";",
    }
}

fn generate_source(rng: &mut Rng, statement_count: u64) -> String {
    let mut source = PRELUDE.to_owned();
    for (name, body) in FUNCTIONS {
        let parameters: Vec<_> =
            get_parameters(body).iter().map(|it| format!("unsigned {it}")).collect();
        source += &format!("unsigned {name}({}) {{ return {body}; }}\n", parameters.join(", "));
    }
    let mut calls = String::new();
    for number in 0..statement_count {
        let statement = generate_statement(rng);
        source += &format!("void run{number}(unsigned x, unsigned y) {{\n  {statement}\n}}\n");
        calls += &format!("    run{number}(x, x * 3 / 2);\n");
        calls +=
            &format!("    printf(\"run{number} %u %u\\n\", total, ticks), total = ticks = 0;\n");
    }
    format!("{source}int main() {{\n  for (unsigned x = 0; x < 4; ++x) {{\n{calls}  }}\n}}\n")
}

fn run_builds(project: &Project) -> String {
    let outputs = ["-UOTHER", "-DOTHER"].map(|flag| {
        project.run(clang(), &["-w", flag, "main.cpp", "-o", "program"]).assert_exit_code(0);
        project.run(project.root.join("program"), &[]).assert_exit_code(0).stdout
    });
    outputs.concat()
}

#[test]
fn inlined_functions_compute_the_same_in_every_build() {
    let (seed, count) =
        (get_setting("CUDAXFORM_SEED", 1), get_setting("CUDAXFORM_PROGRAMS", BATCH_SIZE));
    let mut rng = Rng::with_seed(seed);
    for _ in 0..count.div_ceil(BATCH_SIZE) {
        let source = generate_source(&mut rng, BATCH_SIZE);
        let project = Project::with(&[("rules.toml", &create_rules()), ("main.cpp", &source)]);
        let expected = run_builds(&project);
        let output = project.cudaxform(&["apply", "--partial", "main.cpp"]).get_output_text();
        let result = project.read("main.cpp");
        for line in output.lines().filter(|line| line.contains(": refused: ")) {
            assert!(line.contains("side effect"), "{line}\n{output}");
        }
        let count_calls = |text: &str| -> usize {
            FUNCTIONS.iter().map(|(name, _)| text.matches(&format!("{name}(")).count()).sum()
        };
        assert!(
            2 * count_calls(&result) < count_calls(&source),
            "most calls must be inlined:\n{output}"
        );
        for (expected, actual) in expected.lines().zip(run_builds(&project).lines()) {
            let show_function = |text: &str| {
                let head = format!("void {}(", expected.split(' ').next().unwrap());
                text[text.find(&head).unwrap()..].split("\nvoid").next().unwrap().to_owned()
            };
            assert!(
                actual == expected,
                "seed {seed}:\n{}\nbecame\n{}",
                show_function(&source),
                show_function(&result)
            );
        }
    }
}
