//! Headers outside the root are libraries, whichever flag finds them.

use cudaxform_tests::Project;

const RULES: &str = r#"version = 1
[[rule]]
id = "tick"
on = "kernel"
edit = [{ op = "add-param", decl = "int tick", value = "7" }]
"#;

/// A project whose `main.cu` is compiled with `-I` for the library, then for its own `include`.
fn create_project(library: &Project, files: &[(&str, &str)]) -> Project {
    let project = Project::with(&[&[("rules.toml", RULES)], files].concat());
    project.database(&["main.cu"], &[&format!("-I{}", library.root), "-Iinclude"]);
    project
}

#[test]
fn a_library_may_use_the_same_name_and_gives_no_facts() {
    let header = "namespace lib {
template <class T> void copy(T value) { value.copy(); }
#ifdef OTHER
inline void unused() { copy(1); }
#endif
}
__global__ void library_kernel();
";
    let library = Project::with(&[("lib.h", header)]);
    let relative = format!("\"../{}/lib.h\"", library.root.file_name().unwrap());
    for name in ["<lib.h>", &relative] {
        let source = format!(
            "__global__ void copy() {{}}\n#include {name}\nvoid f() {{ copy<<<1, 1>>>(); }}\n"
        );
        let project = create_project(&library, &[("main.cu", &source)]);
        assert!(
            !project.cudaxform(&["facts"]).assert_exit_code(0).stdout.contains("library_kernel")
        );
        project.cudaxform(&["apply"]).assert_exit_code(0).assert_output_contains("1 changed");
    }
}

#[test]
fn a_library_that_uses_the_kernel_is_an_obstacle() {
    let uses = [
        "inline void helper() { kernel<<<1, 1>>>(); }",
        "static void (*pointer)() = kernel;",
        "#define CAT(a, b) a##b\ninline void helper() { CAT(ker, nel)<<<1, 1>>>(); }",
        "#ifndef __clang__\ninline void helper() { kernel<<<1, 1>>>(); }\n#endif",
    ];
    for header in uses {
        let library = Project::with(&[("outer.h", "#include \"uses.h\"\n"), ("uses.h", header)]);
        let source = "__global__ void kernel() {}\n#include <outer.h>\n";
        let project = create_project(&library, &[("main.cu", source)]);
        project
            .cudaxform(&["apply"])
            .assert_exit_code(1)
            .assert_output_contains("`kernel` is used by");
    }
}

#[test]
fn a_library_that_declares_the_kernel_in_a_function_is_an_obstacle() {
    let headers = [
        ("inline void run() { extern __global__ void k(); k<<<1, 1>>>(); }", 1),
        ("namespace lib { extern int k; inline int get() { return k; } }", 0),
    ];
    for (header, exit_code) in headers {
        let library = Project::with(&[("lib.h", header)]);
        let source = "#include <lib.h>\n__global__ void k() {}\n";
        let project = create_project(&library, &[("main.cu", source)]);
        let expected = ["1 changed", "`k` is used by the library header"][exit_code as usize];
        project.cudaxform(&["apply"]).assert_exit_code(exit_code).assert_output_contains(expected);
    }
}

#[test]
fn a_library_template_that_reads_the_address_from_a_member_is_an_obstacle() {
    let header = "template <class T> void run(T t) { t.kernel<<<1, 1>>>(); }
template <class T> void run_erased(T t) { cudaLaunchKernel((void *)t.get(), 1, 1, nullptr, 0, 0); }
";
    let library = Project::with(&[("lib.h", header)]);
    for user in [
        "struct S { void (*kernel)(); };\nvoid f() { run(S{k}); }",
        "struct S { auto get() { return k; } };\nvoid f() { run_erased(S{}); }",
    ] {
        let source = format!("#include <lib.h>\n__global__ void k() {{}}\n{user}\n");
        let project = create_project(&library, &[("main.cu", &source)]);
        project.cudaxform(&["apply"]).assert_exit_code(1).assert_output_contains("is used by `run");
    }
}

#[test]
fn a_library_that_calls_a_method_only_on_the_device_is_an_obstacle() {
    let header = "template <class T> __device__ void run(T t) {
#if __CUDA_ARCH__ >= 800
  t.step();
#endif
}";
    let source = "#include <lib.h>
struct Op { __device__ void step() {} };
__global__ void k() { run(Op()); }
";
    let library = Project::with(&[("lib.h", header)]);
    let project = create_project(&library, &[("main.cu", source)]);
    let rule = "on = 'function'\nname = 'Op::step'\nedit = [{ op = 'rename', to = 'advance' }]";
    project.write("rules.toml", format!("version = 1\n[[rule]]\nid = 'rename'\n{rule}\n"));
    project.cudaxform(&["apply"]).assert_exit_code(1).assert_output_contains("is used by `run");
}

#[test]
fn a_pragma_does_not_make_a_library_of_a_header() {
    let header = "#pragma GCC system_header\n__global__ void k() {}\n";
    let files = [("k.h", header), ("main.cu", "#include \"k.h\"\nvoid f() { k<<<1, 1>>>(); }\n")];
    let project = create_project(&Project::with(&[]), &files);
    project
        .cudaxform(&["apply"])
        .assert_exit_code(0)
        .assert_output_contains("1 changed in 2 files");
}

#[test]
fn the_order_of_include_directories_is_kept() {
    let library = Project::with(&[("shared/config.h", "#define SIZE 1\n")]);
    let files = [
        ("include/shared/config.h", "#error the library comes first\n"),
        ("main.cu", "#include <shared/config.h>\n"),
    ];
    create_project(&library, &files)
        .cudaxform(&["check"])
        .assert_exit_code(0)
        .assert_output_contains("0 not parsed");
}

#[test]
fn a_header_of_the_project_stays_its_own_behind_a_library() {
    let library = Project::with(&[("lib.h", "#include <kernels.h>\n")]);
    for name in ["lib.h", "link.h"] {
        let source = format!("#include <{name}>\nvoid f() {{ k<<<1, 1>>>(); }}\n");
        let files = [("include/kernels.h", "__global__ void k() {}\n"), ("main.cu", &source)];
        let project = create_project(&library, &files);
        if name == "link.h" {
            let target = project.root.join("include/kernels.h");
            std::os::unix::fs::symlink(target, library.root.join(name)).unwrap();
        }
        project.cudaxform(&["apply"]).assert_exit_code(0);
        assert_eq!(project.read("include/kernels.h"), "__global__ void k(int tick) {}\n");
    }
}

#[test]
fn a_python_environment_under_the_root_is_a_library() {
    let header = "__global__ void library_kernel() {}\n";
    let path = ".venv/lib/site-packages/lib/include/lib.h";
    let files = [("rules.toml", RULES), (path, header), ("main.cu", "#include <lib.h>\n")];
    let project = Project::with(&files);
    project.database(&["main.cu"], &["-I.venv/lib/site-packages/lib/include"]);
    project.cudaxform(&["apply"]).assert_exit_code(0).assert_output_contains("0 changed");
}

#[test]
fn a_launch_in_nested_dispatch_macros_gains_slots_and_arguments() {
    let header = "#define CASE(T, A, ...) case sizeof(T): { using A = T; return __VA_ARGS__(); }
#define SWITCH(size, ...) [&] { switch (size) { __VA_ARGS__ } }()
#define DISPATCH(size, A, ...) SWITCH(size, CASE(int, A, __VA_ARGS__) CASE(long, A, __VA_ARGS__))
";
    let library = Project::with(&[("dispatch.h", header)]);
    let source = "#include <dispatch.h>
template <class T, class U> __global__ void k(T, U) {}
void f(int size, cudaStream_t s) {
  DISPATCH(size, X, [&] { DISPATCH(size, Y, [&] { k<<<1, 2>>>(X(), Y()); }); });
}
";
    let project = create_project(&library, &[("main.cu", source)]);
    let stream_rule =
        "[[rule]]\nid = 's'\non = 'launch'\nedit = [{ op = 'set-config', stream = 's' }]";
    project.write("rules.toml", format!("{RULES}{stream_rule}"));
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert!(project.read("main.cu").contains("k<<<1, 2, 0, s>>>(X(), Y(), 7);"));
}

#[test]
fn a_member_that_a_library_tests_for_is_not_renamed() {
    let rules = r#"version = 1
[[rule]]
id = "rename"
on = "function"
name = "*::step"
edit = [{ op = "rename", to = "advance" }]
"#;
    let trait_for = |name| {
        format!(
            "template <class T, class = void> struct has {{ static const int value = 0; }};
template <class T> struct has<T, decltype(void(&T::{name}))> {{ static const int value = 1; }};
template <class T> int run(T) {{ return has<T>::value; }}"
        )
    };
    let concept = "template <class T> concept Steps = requires(T t) { t.step(); };
template <class T> int run(const T &) { return Steps<T>; }";
    let overloads = "template <class T> auto test(T *t) -> decltype(t->step()) { return 1; }
inline int test(...) { return 0; }
template <class T> int run(T t) { return test(&t); }";
    let source = "#include <lib.h>
#include <vector>
struct Base { int step() { return 1; } };
struct A : Base {};
int f(std::vector<A> &all) { all.resize(1); return run(A{}); }
";
    let cases = [
        (trait_for("step"), 1),
        (trait_for("advance"), 1),
        (concept.to_owned(), 1),
        (overloads.to_owned(), 1),
        (trait_for("other"), 0),
    ];
    for (header, exit_code) in cases {
        let library = Project::with(&[("lib.h", &header)]);
        let project = Project::with(&[("rules.toml", rules), ("main.cu", source)]);
        project.database(&["main.cu"], &[&format!("-I{}", library.root), "-std=c++20"]);
        let expected = ["1 changed", "tests whether this class has a member"][exit_code as usize];
        project.cudaxform(&["apply"]).assert_exit_code(exit_code).assert_output_contains(expected);
    }
}

#[test]
fn a_function_that_a_library_tests_for_keeps_its_interface() {
    let header = "template <class T> concept Hooked = requires(T t) { hook(t, 1); };
template <class F> concept Binary = requires(F f) { f(1, 2); };";
    let rename = r#"op = "rename", to = "changed""#;
    let add = r#"op = "add-param", decl = "int z", value = "0""#;
    let probed = "tests whether a function `hook` accepts its argument";
    let cases = [
        ("struct S {}; int hook(S, int) { return Hooked<S>; }", rename, 1, probed),
        ("enum E {}; int hook(const E &, int) { return Hooked<E>; }", add, 1, probed),
        ("struct S {}; int hook(int, int) { return Hooked<S>; }", add, 0, "1 changed"),
        ("int hook(int, int) { return Binary<decltype(&hook)>; }", add, 1, "the other branch"),
        ("int hook(int, int) { return Binary<decltype(&hook)>; }", rename, 0, "1 changed"),
    ];
    let library = Project::with(&[("lib.h", header)]);
    for (code, edit, exit_code, expected) in cases {
        let rules = format!(
            "version = 1\n[[rule]]\nid = 'r'\non = 'function'\nname = 'hook'\nedit = [{{ {edit} }}]"
        );
        let source = format!("#include <lib.h>\n{code}\n");
        let project = Project::with(&[("rules.toml", &rules), ("main.cu", &source)]);
        project.database(&["main.cu"], &[&format!("-I{}", library.root), "-std=c++20"]);
        project.cudaxform(&["apply"]).assert_exit_code(exit_code).assert_output_contains(expected);
    }
}

#[test]
fn a_launch_macro_of_a_library_gains_the_argument_at_its_use() {
    let library = Project::with(&[("lib.h", "#define LAUNCH(k, ...) k<<<1, 1>>>(__VA_ARGS__)\n")]);
    let source = "#include <lib.h>\n__global__ void k(int) {}\nvoid f() { LAUNCH(k, 1); }\n";
    let project = create_project(&library, &[("main.cu", source)]);
    project
        .cudaxform(&["diff", "--verify"])
        .assert_exit_code(0)
        .assert_output_contains("LAUNCH(k, 1, 7);");
}

#[test]
fn a_member_that_a_library_tests_for_keeps_its_signature() {
    let header =
        "template <class T> auto has_size(int) -> decltype(T::size(1), true) { return true; }
template <class T> bool has_size(long) { return false; }
";
    let source =
        "#include <lib.h>\nstruct P { static void size(int) {} };\nbool b = has_size<P>(0);\n";
    let library = Project::with(&[("lib.h", header)]);
    let project = create_project(&library, &[("main.cu", source)]);
    project.write("rules.toml", RULES.replace("kernel", "function"));
    project.cudaxform(&["apply"]).assert_exit_code(1).assert_output_contains("has a member `size`");
}

#[test]
fn members_that_a_library_may_need_are_not_renamed() {
    let header = "template <class P> void solve(P problem) {
#ifdef LIB_PROFILE
  problem.profile();
#endif
#ifndef __clang__
  problem.tune();
#endif
}
template <class P> void unreached(P problem) {
#ifdef LIB_PROFILE
  problem.other();
#endif
}
template <class T> struct Traits { static int cost() { return 0; } };
";
    let source = "#include <lib.h>
struct Problem { void profile() {} void tune() {} void other() {} };
template <> struct Traits<Problem> { static int cost() { return 1; } };
int main() { solve(Problem()); }
";
    let library = Project::with(&[("lib.h", header)]);
    let project = create_project(&library, &[("main.cu", source)]);
    let rule = "on = 'function'\nname = '*::*'\nedit = [{ op = 'rename', to = 'new_{{ function.name }}' }]";
    project.write("rules.toml", format!("version = 1\n[[rule]]\nid = 'rename'\n{rule}\n"));
    (project.cudaxform(&["apply", "--partial"]).assert_exit_code(1))
        .assert_output_contains("`Problem::profile` is used by the library header")
        .assert_output_contains("a specialization of the library's `Traits`");
    assert_eq!(project.read("main.cu"), source.replace("other", "new_other"));
}

#[test]
fn a_directory_of_the_project_may_be_a_system_directory_in_another_command() {
    let project = Project::with(&[
        ("rules.toml", RULES),
        ("include/k.cuh", "__global__ void k();\n"),
        ("k.cu", "#include <k.cuh>\n__global__ void k() {}\n"),
        ("main.cu", "#include <k.cuh>\nint main() { k<<<1, 1>>>(); }\n"),
    ]);
    let entries = [("k.cu", "-I"), ("main.cu", "-isystem ")].map(|(file, flag)| {
        let command = format!("nvcc {flag}include -c {file}");
        serde_json::json!({ "directory": project.root.as_str(), "file": file, "command": command })
    });
    project.write("compile_commands.json", serde_json::json!(entries).to_string());
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert!(project.read("main.cu").contains("k<<<1, 1>>>(7)"));
}

#[test]
fn a_function_that_a_library_receives_as_a_template_argument_can_be_renamed() {
    let header = "template <auto function, class T> int call(T value) { return function(value); }";
    let source =
        "#include <lib.h>\nstruct S {};\nint hook(S) { return 0; }\nint x = call<&hook>(S());\n";
    let library = Project::with(&[("lib.h", header)]);
    let project = create_project(&library, &[("main.cu", source)]);
    for (edit, exit_code) in
        [("'add-param', decl = 'int z', value = '0'", 1), ("'rename', to = 'run'", 0)]
    {
        let rule = format!("id = 'r'\non = 'function'\nname = 'hook'\nedit = [{{ op = {edit} }}]");
        project.write("rules.toml", format!("version = 1\n[[rule]]\n{rule}\n"));
        project.cudaxform(&["apply"]).assert_exit_code(exit_code);
    }
    assert_eq!(project.read("main.cu"), source.replace("hook", "run"));
}
