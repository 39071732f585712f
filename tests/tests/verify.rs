//! Verification: the parse of the result against that of the original.

use cudaxform_tests::scene::one_rule;
use cudaxform_tests::{CommandOutput, Project, built};

/// A rule on the `kind` of fact called `name`, with one op.
fn make_rule(kind: &str, name: &str, op: &str) -> String {
    format!("on = '{kind}'\nname = '{name}'\nedit = [{{ {op} }}]")
}

fn rename(kind: &str, name: &str, to: &str) -> String {
    make_rule(kind, name, &format!("op = 'rename', to = '{to}'"))
}

fn replace_call(name: &str, with: &str) -> String {
    make_rule("call", name, &format!("op = 'replace', with = '{with}'"))
}

fn retype(name: &str, with: &str) -> String {
    make_rule("variable", name, &format!("op = 'replace', part = 'type', with = '{with}'"))
}

fn insert_at_start(kind: &str, name: &str, text: &str) -> String {
    make_rule(kind, name, &format!("op = 'insert-at-start', text = '{text}'"))
}

fn create_project(file: &str, source: &str, rule: &str) -> Project {
    let project = Project::with(&[("rules.toml", &one_rule(rule)), (file, source)]);
    project.database(&[file], &["-std=c++17"]);
    project
}

#[track_caller]
fn assert_refused(file: &str, source: &str, rule: &str, expected: &str) {
    let project = create_project(file, source, rule);
    project.cudaxform(&["apply", "--partial"]).assert_exit_code(1).assert_output_contains(expected);
    assert_eq!(project.read(file), source);
}

#[track_caller]
fn assert_rewritten(file: &str, source: &str, rule: &str) {
    let project = create_project(file, source, rule);
    project.cudaxform(&["apply"]).assert_exit_code(0).assert_output_contains(" 0 not parsed");
    assert_ne!(project.read(file), source);
}

/// With the ops' own checks off, `diff` shows that the fault is made, and `apply` refuses it.
#[track_caller]
fn assert_refused_without_predictions(source: &str, rule: &str, faulty_text: &str, expected: &str) {
    let project = create_project("a.cpp", source, rule);
    let run = |verb| {
        let mut command = project.command(built("cudaxform"));
        CommandOutput::of(
            command.env("CUDAXFORM_TEST_WITHOUT_PREDICTIONS", "1").args([verb, "--partial"]),
        )
    };
    run("diff").assert_exit_code(0).assert_output_contains(faulty_text);
    run("apply")
        .assert_exit_code(1)
        .assert_output_contains("refused: after the change, ")
        .assert_output_contains(expected);
    assert_eq!(project.read("a.cpp"), source);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build keeps its predictions")]
fn verification_alone_refuses_missing_parentheses() {
    let add_one = replace_call("next", "{{ call.args[0] }} + 1");
    let double = replace_call("next", "({{ call.args[0] }} * 2)");
    for (expression, rule, faulty_text) in [
        ("b * next(a)", &add_one, "b * a + 1"),
        ("next(a) * b", &add_one, "a + 1 * b"),
        ("b - next(a)", &add_one, "b - a + 1"),
        ("-next(a)", &add_one, "-a + 1"),
        ("(char)next(a)", &add_one, "(char)a + 1"),
        ("SQUARE(next(a))", &add_one, "SQUARE(a + 1)"),
        ("next(a + b)", &double, "(a + b * 2)"),
        ("next(a ? b : 3)", &double, "(a ? b : 3 * 2)"),
        ("next(a << b)", &double, "(a << b * 2)"),
        ("next(SUM(a, b))", &double, "(SUM(a, b) * 2)"),
    ] {
        let source = format!(
            "#define SQUARE(x) x * x\n#define SUM(x, y) x + y\nint next(int);\n\
             int f(int a, int b) {{ return {expression}; }}\n"
        );
        assert_refused_without_predictions(&source, rule, faulty_text, "another operator");
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build keeps its predictions")]
fn verification_alone_refuses_missing_braces() {
    for (statement, with, faulty_text) in [
        ("if (a) old();", "one(); two()", "if (a) one(); two();"),
        ("while (a--) old();", "one(); two()", "while (a--) one(); two();"),
        ("if (a) old(); else two();", "if (a > 1) one()", "if (a) if (a > 1) one(); else"),
    ] {
        let source = format!("void old(), one(), two();\nvoid f(int a) {{ {statement} }}\n");
        let rule = replace_call("old", with);
        assert_refused_without_predictions(&source, &rule, faulty_text, "a branch or loop");
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "a release build keeps its predictions")]
fn verification_alone_refuses_captured_names() {
    let remove = make_rule("function", "f", "op = 'remove-param', name = 'unused'")
        + "\nwhere = 'function.params | length == 2'";
    for (source, rule, faulty_text, expected) in [
        (
            "int total;\nint f() { int count = 1; return total + count; }\n",
            rename("variable", "total", "count"),
            "count + count",
            "instead of the variable `total`",
        ),
        (
            "int total;\nint f() { int count = 1; return total + count; }\n",
            rename("variable", "count", "total"),
            "total + total",
            "the variable `total` at a.cpp:2",
        ),
        (
            "int size;\nstruct Box { int length; int get() { return size; } };\n",
            rename("variable", "size", "length"),
            "return length",
            "the field `Box::length`",
        ),
        (
            "int wide(long), narrow(int);\nint f() { return wide(1); }\n",
            rename("function", "narrow", "wide"),
            "wide(long), wide(int)",
            "of type `int (int)`",
        ),
        (
            "int total;\ntemplate <class T> T f(T count) { return total + count; }\n",
            rename("variable", "total", "count"),
            "count + count",
            "the parameter `count`",
        ),
        (
            "int total;\n#define limit other\nint other;\nint f() { return total; }\n",
            rename("variable", "total", "limit"),
            "return limit",
            "the macro `limit`",
        ),
        (
            "int f(long n, int unused) { return 1; }\nint f(int n) { return 2; }\nint x = f(3, 4);\n",
            remove,
            "x = f(3)",
            "of type `int (int)`",
        ),
    ] {
        assert_refused_without_predictions(source, &rule, faulty_text, expected);
    }
}

#[test]
fn inserted_text_does_not_change_the_meaning_of_other_text() {
    let source = "int count;\nint f() { return count; }\n";
    let rule = insert_at_start("function", "f", "int count = 0;");
    assert_refused("a.cpp", source, &rule, "a.cpp:2:18: refused: after the change, `count`");
    let include = make_rule("function", "f", "op = 'add-include', header = 'new.h'");
    for (header, source, expected) in [
        ("#define FAST\n", "#ifdef FAST\nint g();\n#endif\n", "another branch"),
        ("#define count 0\n", "int g() { return count; }\n", "the macro `count`"),
        ("int pick(int);\n", "int g() { return pick(1); }\n", "of type `int (int)`"),
        (
            "#pragma pack(1)\n",
            "struct S { char c; int i; };\nint n = sizeof(S);\n",
            "`5` instead of `8`",
        ),
    ] {
        let source = format!("#include \"old.h\"\nvoid f() {{}}\n{source}");
        let project = create_project("a.cpp", &source, &include);
        project.write("old.h", "extern int count;\nint pick(long);\n");
        project.write("new.h", header);
        project.cudaxform(&["apply"]).assert_exit_code(1).assert_output_contains(expected);
    }
}

#[test]
fn a_new_type_may_select_another_overload_of_a_library_only() {
    let library = "#include <cmath>\nvoid f() { float x = 2; auto y = std::sqrt(x) + sizeof x; }\n";
    assert_rewritten("a.cpp", library, &retype("x", "double"));
    let own = "void show(float), show(double);\nvoid f() { float x = 2; show(x); }\n";
    assert_refused("a.cpp", own, &retype("x", "double"), "of type `void (double)`");
}

#[test]
fn members_follow_a_replaced_base_class() {
    let source = "struct Old { int size; };\nstruct New { int size; };\n\
        struct Box : Old { int get() { return size; } };\n";
    assert_rewritten(
        "a.cpp",
        source,
        &make_rule("reference", "Old", "op = 'replace', with = 'New'"),
    );
}

const SORTING: &str = "#include <algorithm>\n#include <deque>\n#include <set>\n#include <vector>\n\
    void f() {\n  std::vector<int> items;\n  std::fill(items.begin(), items.end(), 1);\n}\n";

#[test]
fn an_error_in_a_library_template_counts_where_it_is_instantiated() {
    assert_rewritten("a.cpp", SORTING, &retype("items", "std::deque<int>"));
    let rule = retype("items", "std::set<int>");
    assert_refused("a.cpp", SORTING, &rule, "a.cpp:7:8: refused: error in the result");
    // The instance stays, and what it calls changes.
    let source = "#include <algorithm>\nstruct Less { bool operator()(int first, int second); };\n\
        void f(int *items) { std::sort(items, items + 2, Less()); }\n";
    let rule = make_rule("param", "first", "op = 'replace', part = 'type', with = 'int *'");
    assert_refused("a.cpp", source, &rule, "instantiated from here");
}

#[test]
fn an_error_that_the_original_may_have_counts_when_it_is_new() {
    let source = "void f(int n) {\n  goto end;\n  int old = 0;\nend:;\n}\nvoid g() {}\n";
    assert_rewritten("a.cpp", source, &insert_at_start("function", "f", "++n;"));
    let rule = insert_at_start("function", "g", "goto end; int skipped = 0; end:;");
    assert_refused("a.cpp", source, &rule, "cannot jump from this goto");
}

#[test]
fn only_the_change_at_fault_is_refused() {
    let source = "int count;\nint a() { return 1; }\nint b() { return count; }\nint c(int count) { return 3; }\n";
    let project =
        create_project("a.cpp", source, &insert_at_start("function", "*", "int count = 0;"));
    project.cudaxform(&["apply"]).assert_exit_code(1).assert_output_contains("nothing was written");
    assert_eq!(project.read("a.cpp"), source);
    project
        .cudaxform(&["apply", "--partial"])
        .assert_exit_code(1)
        .assert_output_contains("1 changed in 1 file, 2 refused");
    assert_eq!(project.read("a.cpp"), source.replace("{ return 1", "{ int count = 0; return 1"));
}

const CAPTURING: &str =
    "#include <stdlib.h>\nint scale(char c) { return c; }\nint x = scale(-3);\n";

#[test]
fn builds_are_verified_too() {
    let project = create_project("a.cpp", CAPTURING, &rename("function", "scale", "abs"));
    let expected = "`scale` would refer to the library function `abs`";
    project.plugin(&[], &["-c", "a.cpp"]).assert_exit_code(1).assert_output_contains(expected);
    project
        .cudaxform(&["run", "--", "g++", "-c", "a.cpp"])
        .assert_exit_code(1)
        .assert_output_contains(expected);
    assert!(!project.root.join("a.o").exists());
}

#[test]
fn a_second_verification_parses_nothing() {
    let project = create_project("a.cpp", CAPTURING, &rename("function", "scale", "widen"));
    let clang = project.clang_after("echo \"$*\" >> clang.log");
    let run = || {
        let mut command = project.command(built("cudaxform"));
        command.env("CUDAXFORM_CLANG", &clang).env("CUDAXFORM_CACHE", ".cache");
        CommandOutput::of(command.args(["diff", "--verify"]))
            .assert_exit_code(0)
            .assert_output_contains("widen(-3)");
        project.read("clang.log")
    };
    assert_eq!(run(), run());
}

const KERNEL: &str = "#include <algorithm>\n#include <cstdio>\n#include <cassert>\n\
    void log_on_host();\n__device__ void log_on_device();\n__global__ void step(float *x) {}\n";

#[test]
fn new_device_code_calls_no_host_function() {
    for (text, callee) in [
        ("log_on_host();", "log_on_host"),
        ("puts(\"step\");", "puts"),
        ("[] { log_on_host(); }();", "log_on_host"),
        ("cudaMemcpy(x, x, 1, cudaMemcpyDefault);", "cudaMemcpy"),
        ("x[0] = std::min(x[1], x[2]);", "std::min"),
    ] {
        let expected = format!("calls the host function `{callee}` from the device code of `step`");
        assert_refused("a.cu", KERNEL, &insert_at_start("kernel", "step", text), &expected);
    }
    let text = "log_on_device(); printf(\"%d\", min(1, threadIdx.x)); __syncthreads(); dim3 size(2); \
        x[0] = std::sqrt(x[1]) + std::pow(x[1], 2) + std::abs(x[2]); \
        memcpy(x, x + 1, sizeof(decltype(puts(\"\")))); atomicAdd(x, std::move(x[3])); __builtin_expect(size.x, 0); assert(x); free(malloc(1)); __half2float(__half(x[2]));";
    let source = format!("#include <cuda_fp16.h>\n{KERNEL}");
    let project = create_project("a.cu", &source, &insert_at_start("kernel", "step", text));
    project.cudaxform(&["apply"]).assert_exit_code(0).assert_output_contains("1 changed");
    project.nvcc(&["-rdc=true", "-c", "a.cu"]).assert_exit_code(0);
}

#[test]
fn a_new_branch_for_the_device_is_parsed() {
    let text = "\"#ifdef __CUDA_ARCH__\\nmissing();\\n#endif\"";
    let rule = make_rule("kernel", "step", &format!("op = 'insert-at-start', text = {text}"));
    assert_refused(
        "a.cu",
        "__global__ void step() {\n}\n",
        &rule,
        "undeclared identifier 'missing'",
    );
}

#[test]
fn the_compiler_refuses_what_only_it_rejects() {
    let source = "__global__ void fits() {}\n__global__ void step() {}\n";
    let rule = insert_at_start(
        "kernel",
        "*",
        "{{ \"throw 1;\" if kernel.name == \"step\" else \"__syncthreads();\" }}",
    );
    let project = create_project("a.cu", source, &rule);
    project.database(&["a.cu"], &["-o", "a.o", "-MD", "-MF", "a.d", "--keep"]);
    let before = project.tree();
    project
        .cudaxform(&["apply", "--verify=compiler"])
        .assert_exit_code(1)
        .assert_output_contains("a.cu:2:")
        .assert_output_contains("exception handling");
    assert_eq!(project.tree(), before);
    project.cudaxform(&["apply", "--verify=compiler", "--partial"]).assert_exit_code(1);
    assert_eq!(project.read("a.cu"), source.replace("fits() {}", "fits() { __syncthreads();}"));
    project
        .cudaxform(&["apply", "--verify=compiler", "a.cu", "--", "-DX"])
        .assert_exit_code(2)
        .assert_output_contains("compile_commands.json");
}

#[test]
fn a_variable_keeps_its_last_use_where_warnings_are_errors() {
    let source = "__global__ void fill(float *p, int pitch) { *p = 1; }
void run(float *p, int n) { int bytes = n * 4; fill<<<1, 1>>>(p, bytes); }
";
    let rule = make_rule("kernel", "fill", "op = 'remove-param', name = 'pitch'");
    for flags in [
        &["-Werror", "all-warnings"],
        &["-Xcompiler", "-Wall,-Werror"],
        &["--diag-error", "177"],
        &["-Xcudafe", "--diag_error=177"],
    ] {
        let project = create_project("a.cu", source, &rule);
        project.database(&["a.cu"], flags);
        project
            .cudaxform(&["apply"])
            .assert_exit_code(1)
            .assert_output_contains("`bytes` would be unused");
        project.write("a.cu", source.replace("int bytes", "[[maybe_unused]] int bytes"));
        project.cudaxform(&["apply"]).assert_exit_code(0);
    }
    assert_rewritten("a.cu", source, &rule);
    for pragma in ["nv_diag_error 177", "GCC diagnostic error \"-Wunused-variable\""] {
        let project = create_project("a.cu", &format!("#pragma {pragma}\n{source}"), &rule);
        project.cudaxform(&["apply"]).assert_exit_code(1).assert_output_contains("would be unused");
    }
}

#[test]
fn a_new_parameter_of_a_host_function_must_not_cause_a_fatal_warning() {
    let source = "__global__ void fill() {}\nvoid run() {}\n";
    for (name, declaration, exit_code) in
        [("run", "int tick", 1), ("run", "[[maybe_unused]] int tick", 0), ("fill", "int tick", 0)]
    {
        let edit = format!("op = 'add-param', decl = '{declaration}', value = '0'");
        let project = create_project("a.cu", source, &make_rule("function", name, &edit));
        project.database(&["a.cu"], &["-Xcompiler", "-Wextra,-Werror"]);
        project.cudaxform(&["apply"]).assert_exit_code(exit_code);
    }
}

#[test]
fn each_argument_of_a_target_macro_is_rewritten() {
    let source = "#include <nv/target>
__host__ __device__ int get(int x) { return x; }
__host__ __device__ int f() { NV_IF_TARGET(NV_IS_DEVICE, (return get(1);), (return get(2);)); }
";
    let rule = make_rule("function", "get", "op = 'rename', to = 'fetch'");
    let project = create_project("a.cu", source, &rule);
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert_eq!(project.read("a.cu"), source.replace("get(", "fetch("));
}

#[test]
fn a_weak_definition_changes_with_the_one_that_replaces_it() {
    let rule = make_rule("function", "get_size", "op = 'remove-param', name = 'device'");
    let weak = "__attribute__((weak)) int get_size(int device, int n) { return 1; }\n";
    let project = create_project("a.cu", weak, &rule);
    project.cudaxform(&["run", "--", "nvcc", "-c", "a.cu"]).assert_output_contains("is weak");
    project.write("b.cu", "int get_size(int, int n) { return n; }\n");
    project.database(&["a.cu", "b.cu"], &[]);
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert_eq!(project.read("b.cu"), "int get_size(int n) { return n; }\n");
}

#[test]
fn a_new_parameter_is_checked_against_device_branches() {
    let rule = make_rule("kernel", "step", "op = 'add-param', decl = 'Tick tick', value = '7'");
    let source = "using Tick = int;
__device__ int tick;
#ifdef __CUDA_ARCH__
#define NOW tick
#else
#define NOW 0
#endif
__global__ void step(int *p) { *p = NOW; }
";
    assert_refused("a.cu", source, &rule, "would hide this `tick`");
    let source = "#ifndef __CUDA_ARCH__\nusing Tick = int;\n#endif\n__global__ void step() {}\n";
    assert_refused("a.cu", source, &rule, "unknown type name 'Tick'");
}

#[test]
fn one_file_refuses_a_change_that_others_would_link_without() {
    let remove = "op = 'remove-param', name = 'unused'";
    let cases = [
        (
            "struct B { virtual void f(int unused); };",
            "struct D : B { void f(int unused) override {} };",
            "D::f",
        ),
        (
            "struct B { virtual void f(int); };",
            "struct D : B { void f(int unused) override {} };",
            "*::f",
        ),
        ("extern \"C\" void f(int);", "extern \"C\" void f(int unused) {}", "f"),
        ("extern \"C\" void f(int);", "void g() { f(1); }", "f"),
    ];
    for (header, code, name) in cases {
        let source = format!("#include \"a.h\"\n{code}\n");
        let project = create_project("a.cpp", &source, &make_rule("function", name, remove));
        project.write("a.h", header);
        let output = project.cudaxform(&["run", "--", "g++", "-c", "a.cpp"]);
        output.assert_exit_code(1).assert_output_contains("would still link");
    }
}
