//! Edits that nest and overlap compose to what each asks for, in any order, or nothing is written.

use cudaxform_tests::Project;
use fastrand::Rng;

const FUNCTIONS: usize = 3;
const CASES: u64 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Edit {
    Rename,
    AddParameter,
    /// Of this argument.
    Double(usize),
    Negate,
    Swap,
}

const EDITS: [Edit; 6] =
    [Edit::Rename, Edit::AddParameter, Edit::Double(0), Edit::Double(1), Edit::Negate, Edit::Swap];

/// Each edit with the function that it is for.
type Plan = [(usize, Edit)];

fn rule(&(function, edit): &(usize, Edit)) -> String {
    let replace = |with: &str| format!("op = 'replace', with = '{with}'");
    let (on, op) = match edit {
        Edit::Rename => ("function", format!("op = 'rename', to = 'renamed{function}'")),
        Edit::AddParameter => ("function", "op = 'add-param', decl = 'int c', value = '0'".into()),
        Edit::Double(index) => {
            let with = replace(&format!("2 * {{{{ call.args[{index}] }}}}"));
            ("call", format!("{with}, part = 'args[{index}]'"))
        }
        Edit::Negate => ("call", replace("(0 - {{ call }})")),
        Edit::Swap => {
            ("call", replace("{{ call.callee }}({{ call.args[1] }}, {{ call.args[0] }})"))
        }
    };
    let id = format!("{edit:?}-{function}").replace(['(', ')'], "").to_lowercase();
    format!("[[rule]]\nid = '{id}'\non = '{on}'\nname = 'f{function}'\nedit = [{{ {op} }}]\n")
}

/// An expression, and its value once the plan is carried out.
fn expression(rng: &mut Rng, depth: u32, plan: &Plan) -> (String, i64) {
    if depth == 0 || rng.u8(..6) == 0 {
        let value = rng.i64(1..9);
        return (value.to_string(), value);
    }
    let [(left, a), (right, b)] = [(); 2].map(|()| expression(rng, depth - 1, plan));
    let Some(function) = rng.bool().then(|| rng.usize(..FUNCTIONS)) else {
        return (format!("{left} + {right}"), a + b);
    };
    let has = |edit| plan.contains(&(function, edit));
    let [a, b] = [(0, a), (1, b)].map(|(index, value)| value << u8::from(has(Edit::Double(index))));
    let (a, b) = if has(Edit::Swap) { (b, a) } else { (a, b) };
    let value = 3 * a + 5 * b + function as i64;
    let gap = [" ", "", "\n    ", " /* , */ "][rng.usize(..4)];
    (format!("f{function}({left},{gap}{right})"), if has(Edit::Negate) { -value } else { value })
}

/// A swap writes the whole call again, which leaves no place for other edits of its list or itself.
fn may_clash(plan: &Plan) -> bool {
    let swapped = |function: &usize| plan.contains(&(*function, Edit::Swap));
    plan.iter()
        .any(|(function, edit)| swapped(function) && !matches!(edit, Edit::Swap | Edit::Rename))
}

#[test]
fn edits_compose_in_any_order_or_nothing_is_written() {
    let (mut written, mut refused) = (0, 0);
    for seed in 0..CASES {
        let mut rng = Rng::with_seed(seed);
        let all = (0..FUNCTIONS).flat_map(|function| EDITS.map(|edit| (function, edit)));
        let mut plan: Vec<_> =
            all.filter(|(_, edit)| rng.u8(..8) < if *edit == Edit::Swap { 1 } else { 3 }).collect();
        let (mut source, mut checks) = (String::new(), String::from("#include \"main.cpp\"\n"));
        for function in 0..FUNCTIONS {
            source += &format!(
                "constexpr int f{function}(int a, int b) {{ return 3 * a + 5 * b + {function}; }}\n"
            );
        }
        for index in 0..6 {
            let (text, value) = expression(&mut rng, 4, &plan);
            source += &format!("constexpr int value{index} = {text};\n");
            checks += &format!("static_assert(value{index} == {value});\n");
        }
        let project = Project::with(&[("checks.inc", &checks)]);
        let [first, second] = [(); 2].map(|()| {
            rng.shuffle(&mut plan);
            project.write("main.cpp", &source);
            project.write(
                "rules.toml",
                format!("version = 1\n{}", String::from_iter(plan.iter().map(rule))),
            );
            (project.cudaxform(&["apply", "main.cpp"]), project.read("main.cpp"))
        });
        assert_eq!((first.0.code, &first.1), (second.0.code, &second.1), "{plan:?}");
        if first.0.code == Some(0) {
            let compiled =
                project.run("g++", &["-std=c++17", "-fsyntax-only", "-xc++", "checks.inc"]);
            assert_eq!(
                compiled.code,
                Some(0),
                "{plan:?}\n{source}\n{}\n{}",
                first.1,
                compiled.stderr
            );
            written += 1;
        } else {
            assert!(
                may_clash(&plan) && first.1 == source,
                "{plan:?}\n{source}\n{}",
                first.0.get_output_text()
            );
            first.0.assert_exit_code(1).assert_output_contains("refused: ");
            refused += 1;
        }
    }
    assert!(written >= CASES / 2 && refused > 0, "{written} written, {refused} refused");
}

#[test]
fn a_statement_follows_a_launch_whose_macro_use_is_replaced() {
    let source = "#define LAUNCH(kernel, list) kernel<<<1, 1>>> list
__global__ void k(int) {}
void mark();
void run() { LAUNCH(k, (1)); }
";
    let rules = r#"version = 1
use = ["builtin:launch-ex"]
[[rule]]
id = "mark"
on = "launch"
edit = [{ op = "insert-before", text = "mark();" }]
"#;
    let project = cudaxform_tests::Project::with(&[("main.cu", source), ("rules.toml", rules)]);
    project.database(&["main.cu"], &[]);
    project.cudaxform(&["apply"]).assert_exit_code(0);
    let result = project.read("main.cu");
    let body = result.split_once("void run()").unwrap().1;
    assert!(body.contains("mark();") && body.contains("cudaLaunchKernelEx"), "{result}");
}
