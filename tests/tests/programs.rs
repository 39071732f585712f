//! An obstacle holds back the changes of its own programs, and of no other.

use cudaxform_tests::Project;
use serde_json::json;

const RULES: &str = r#"version = 1
[[rule]]
id = "tick"
on = "kernel"
edit = [{ op = "add-param", decl = "int tick", value = "7" }]
"#;

const DEFINITION: &str = "__global__ void k() {}\n";
const CALLER: &str = "__global__ void k();\nint main() { k<<<1, 1>>>(); }\n";
const UNPARSED: &str = "#include \"generated.h\"\nint main() { k<<<1, 1>>>(); }\n";

fn create_project(files: &[(&str, &str)]) -> Project {
    let project = Project::with(&[&[("rules.toml", RULES)], files].concat());
    let units = files.iter().map(|(name, _)| *name).filter(|name| name.ends_with(".cu"));
    project.database(&Vec::from_iter(units), &[]);
    project
}

/// The files that `apply --partial` changes.
fn get_changed_files<'a>(project: &Project, files: &[(&'a str, &str)]) -> Vec<&'a str> {
    project.cudaxform(&["apply", "--partial"]);
    files.iter().filter(|(name, text)| project.read(name) != *text).map(|file| file.0).collect()
}

#[test]
fn two_sources_that_define_main_are_two_programs() {
    let whole = format!("{DEFINITION}int main() {{ k<<<1, 1>>>(); }}\n");
    let files = [("first.cu", whole.as_str()), ("second.cu", UNPARSED)];
    assert_eq!(get_changed_files(&create_project(&files), &files), ["first.cu"]);
}

#[test]
fn a_source_belongs_to_the_nearest_main() {
    let files = [
        ("a/kernel.cu", DEFINITION),
        ("a/main.cu", CALLER),
        ("b/kernel.cu", DEFINITION),
        ("b/main.cu", UNPARSED),
    ];
    assert_eq!(get_changed_files(&create_project(&files), &files), ["a/kernel.cu", "a/main.cu"]);
}

#[test]
fn a_source_with_no_main_near_it_may_be_in_any_program() {
    let files = [("a/main.cu", CALLER), ("b/main.cu", UNPARSED), ("shared/kernel.cu", DEFINITION)];
    assert_eq!(get_changed_files(&create_project(&files), &files), [""; 0]);
}

#[test]
fn a_symbol_draws_its_definition_into_the_program() {
    let library = format!("{DEFINITION}void helper() {{}}\n");
    let user = format!("void helper();\nvoid use() {{ helper(); }}\n{UNPARSED}");
    let files = [("a/kernel.cu", library.as_str()), ("a/main.cu", CALLER), ("b/main.cu", &user)];
    assert_eq!(get_changed_files(&create_project(&files), &files), [""; 0]);
}

#[test]
fn a_header_that_was_not_found_may_be_the_declaring_one() {
    let files = [
        ("a/generated.h", "__global__ void k();\n"),
        ("a/kernel.cu", "#include \"generated.h\"\n__global__ void k() {}\nint main() {}\n"),
        ("b/main.cu", UNPARSED),
    ];
    assert_eq!(get_changed_files(&create_project(&files), &files), [""; 0]);
}

#[test]
fn a_crash_holds_back_what_its_headers_declare_and_no_other_program() {
    let user = "#include \"k.h\"\nint main() { k<<<1, 1>>>(); }\n";
    let crashing = format!("#pragma clang __debug crash\n{user}");
    let files = [
        ("a/k.h", DEFINITION),
        ("a/main.cu", user),
        ("b/k.h", DEFINITION),
        ("b/crash.cu", &crashing),
        ("b/main.cu", user),
    ];
    assert_eq!(get_changed_files(&create_project(&files), &files), ["a/k.h", "a/main.cu"]);
}

#[test]
fn a_host_source_that_the_database_omits_follows_the_change() {
    let files = [("kernel.cu", DEFINITION), ("host.cpp", "void k();\n")];
    assert_eq!(get_changed_files(&create_project(&files), &files), ["kernel.cu", "host.cpp"]);
}

#[test]
fn one_file_does_not_change_an_address_that_it_only_exports() {
    for holder in [
        "void (*pointer)() = k;",
        "void *get() { return (void *)k; }",
        "void get(void **out) { *out = (void *)k; }",
        "#include \"plan.h\"\nvoid init(Plan &plan) { plan.kernel = (void *)k; }",
    ] {
        let project = create_project(&[("kernel.cu", &format!("{DEFINITION}{holder}\n"))]);
        project.write("plan.h", "struct Plan { void *kernel; };\n");
        let ran = project.plugin(&[], &["--cuda-host-only", "-c", "kernel.cu"]);
        ran.assert_exit_code(1)
            .assert_output_contains("gives the function's address to other files");
    }
}

#[test]
fn one_file_does_not_launch_an_address_that_it_imports() {
    let sources = [
        "extern void (*pointer)();\nvoid run() { pointer<<<1, 1>>>(); }\n",
        "void (*get())();\nvoid run() { auto kernel = get(); kernel<<<1, 1>>>(); }\n",
    ];
    for source in sources {
        let project = create_project(&[("user.cu", source)]);
        let ran = project.plugin(&[], &["--cuda-host-only", "-c", "user.cu"]);
        ran.assert_exit_code(1).assert_output_contains("supplies a kernel from another file");
    }
}

#[test]
fn an_omitted_source_that_pastes_the_name_follows_the_change() {
    let header = "__global__ void add_kernel();\n#define KERNEL(name) name##_kernel\n";
    let kernel = "#include \"k.h\"\n__global__ void add_kernel() {}\nint main() {}\n";
    let project = create_project(&[("k.h", header), ("kernel.cu", kernel)]);
    let users =
        [("own", "#define CAT(a, b) a##b", "CAT(add_, kernel)"), ("shared", "", "KERNEL(add)")];
    for (directory, definition, name) in users {
        let source =
            format!("#include \"../k.h\"\n{definition}\nint main() {{ {name}<<<1, 1>>>(); }}\n");
        project.write(&format!("{directory}/main.cu"), &source);
    }
    let patch = project.cudaxform(&["diff"]);
    patch
        .assert_exit_code(0)
        .assert_output_contains("CAT(add_, kernel)<<<1, 1>>>(7)")
        .assert_output_contains("KERNEL(add)<<<1, 1>>>(7)");
}

#[test]
fn an_omitted_program_follows_a_function_that_it_does_not_define() {
    let project = create_project(&[("kernel.cu", DEFINITION)]);
    project.write("test/main.cu", CALLER);
    project.write("other/main.cu", CALLER);
    project.write("other/kernel.cu", DEFINITION);
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert!(project.read("test/main.cu").contains("k<<<1, 1>>>(7)"));
    assert_eq!(project.read("other/main.cu"), CALLER);
}

#[test]
fn the_template_of_a_generated_source_is_changed_or_is_an_obstacle() {
    let kernel = "#include \"k.h\"\n__global__ void k() {}\n";
    let project = create_project(&[("k.h", "__global__ void k();\n"), ("kernel.cu", kernel)]);
    project.write("run.cu.in", "#include \"k.h\"\nvoid run() { k<<<@GRID@, 1>>>(); }\n");
    project.cudaxform(&["apply"]).assert_exit_code(1).assert_output_contains("run.cu.in:2:");
    project.write(
        "run.cu.in",
        "#include \"k.h\"\nconst char *run() { k<<<1, 1>>>(); return \"@NAME@\"; }\n",
    );
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert!(project.read("run.cu.in").contains("k<<<1, 1>>>(7)"));
}

#[test]
fn link_commands_decide_where_there_are_any() {
    let files = [
        ("a/kernel.cu", DEFINITION),
        ("a/main.cu", CALLER),
        ("b/kernel.cu", DEFINITION),
        ("b/main.cu", UNPARSED),
    ];
    let project = create_project(&files);
    let create_link = |output: &str, inputs: &[&str]| {
        let inputs: Vec<_> = inputs.iter().map(|name| project.root.join(name)).collect();
        json!({ "directory": project.root, "arguments": [], "output": project.root.join(output), "inputs": inputs })
    };
    let links = [
        create_link("b.a", &["b/kernel.cu"]),
        create_link("first", &["a/main.cu", "b.a"]),
        create_link("second", &["b/main.cu", "a/kernel.cu"]),
    ];
    project.write("link_commands.json", json!(links).to_string());
    assert_eq!(get_changed_files(&project, &files), ["a/main.cu", "b/kernel.cu"]);
}

#[test]
fn an_unbuilt_header_is_read_with_the_includer_that_declares_its_names() {
    let project = create_project(&[
        ("k.cuh", DEFINITION),
        ("main.cu", "#include \"k.cuh\"\nint main() {}\n"),
        ("run.cuh", "inline void run() { k<<<1, 1>>>(); }\n"),
    ]);
    project
        .write("bench/main.cu", "#include \"../k.cuh\"\n#include \"../run.cuh\"\nint main() {}\n");
    project.cudaxform(&["apply"]).assert_exit_code(0);
    assert!(project.read("run.cuh").contains("k<<<1, 1>>>(7)"));
}

#[test]
fn a_shared_declaration_does_not_carry_a_change_beyond_the_files_of_its_rule() {
    let files = [
        ("a/k.cu", DEFINITION),
        ("a/main.cu", CALLER),
        ("b/k.cu", DEFINITION),
        ("b/main.cu", CALLER),
    ];
    let project = create_project(&files);
    project.write("rules.toml", format!("{RULES}files = [\"a/**\"]\n"));
    project.write("tools/run.cu", "__global__ void k();\nvoid run() { k<<<1, 1>>>(); }\n");
    project.cudaxform(&["apply"]).assert_exit_code(1).assert_output_contains("could also mean");
    assert_eq!(project.read("b/k.cu"), DEFINITION);
}

#[test]
fn nothing_in_a_build_directory_is_edited() {
    let project = create_project(&[("main.cu", DEFINITION)]);
    project.write("build/CMakeCache.txt", "");
    let write_database = |file: &str| {
        project.write(&format!("build/{file}"), DEFINITION.replace(" k(", " other("));
        let entries = [file, "../main.cu"].map(|file| {
            let directory = project.root.join("build");
            serde_json::json!({ "directory": directory, "file": file, "arguments": ["nvcc", "-c", file] })
        });
        project.write("compile_commands.json", serde_json::json!(entries).to_string());
    };
    write_database("generated.cu");
    project
        .cudaxform(&["apply"])
        .assert_exit_code(1)
        .assert_output_contains("in a build directory");
    std::fs::remove_file(project.root.join("build/generated.cu")).unwrap();
    project
        .cudaxform(&["apply"])
        .assert_exit_code(1)
        .assert_output_contains("build the project first");
    write_database("_deps/library.cu");
    project.cudaxform(&["apply"]).assert_exit_code(0).assert_output_contains("1 changed in 1 file");
}

#[test]
fn a_c_program_that_the_database_omits_follows_a_function_that_it_imports() {
    let files = [
        ("kernel.cu", "extern \"C\" int api(int n) { return n; }\n"),
        ("api.h", "int api(int n);\n"),
        ("main.c", "#include \"api.h\"\nint main(void) { return api(0); }\n"),
    ];
    let project = create_project(&files);
    project
        .write("rules.toml", RULES.replace("on = \"kernel\"", "on = \"function\"\nname = \"api\""));
    assert_eq!(get_changed_files(&project, &files), ["kernel.cu", "api.h", "main.c"]);
}

#[test]
fn an_overload_in_another_file_of_the_program_must_not_get_the_same_symbol() {
    let rival = "__global__ void k(int) {} // cudaxform: ignore\nint main() {}\n";
    let project = create_project(&[("kernel.cu", DEFINITION), ("main.cu", rival)]);
    project.cudaxform(&["apply"]).assert_exit_code(1).assert_output_contains("the same symbol");
    project.write("kernel.cu", format!("{DEFINITION}int main() {{}}\n"));
    project.cudaxform(&["apply"]).assert_exit_code(0);
}

#[test]
fn one_file_refuses_what_its_header_does_not_show_to_others() {
    for (header, definition, expected) in [
        (
            "extern \"C\" __global__ void k();",
            "__global__ void k() {} // cudaxform: ignore",
            "is ignored",
        ),
        ("__global__ void k(int a, int b);", "__global__ void k(int b, int a) {}", "another index"),
    ] {
        let source = format!("#include \"k.h\"\n{definition}\n");
        let project = create_project(&[("k.h", header), ("kernel.cu", &source)]);
        let ran = project.plugin(&[], &["--cuda-host-only", "-c", "kernel.cu"]);
        ran.assert_exit_code(1).assert_output_contains(expected);
    }
}

#[test]
fn a_generated_file_and_a_wrapped_symbol_are_obstacles() {
    for (other, expected) in [
        (format!("// Generated. DO NOT EDIT.\n{CALLER}"), "is generated"),
        ("extern \"C\" void __wrap_k() {}\n".to_owned(), "`--wrap`"),
    ] {
        let project = create_project(&[("kernel.cu", DEFINITION), ("other.cu", &other)]);
        project.cudaxform(&["apply"]).assert_exit_code(1).assert_output_contains(expected);
    }
}

#[test]
fn a_binding_in_another_language_holds_back_a_function_with_c_linkage() {
    let project = create_project(&[("kernel.cu", &format!("extern \"C\" {DEFINITION}"))]);
    project.write("run.py", "module.get_function('k')\n");
    project.cudaxform(&["apply", "--partial"]).assert_exit_code(1).assert_output_contains("run.py");
    project
        .cudaxform(&["apply", "--exclude", "*.py"])
        .assert_exit_code(0)
        .assert_output_contains("1 changed");
}

#[test]
fn the_template_of_a_host_source_follows_the_change() {
    let files = [
        ("k.h", "void k();\n"),
        ("k.cpp", "#include \"k.h\"\nvoid k() {}\n"),
        ("m.cpp.in", "#include \"k.h\"\nvoid f() { k(); }\n"),
    ];
    let project = Project::with(&files);
    project
        .write("rules.toml", RULES.replace("on = \"kernel\"", "on = \"function\"\nname = \"k\""));
    project.database(&["k.cpp"], &[]);
    assert_eq!(get_changed_files(&project, &files), ["k.h", "k.cpp", "m.cpp.in"]);
}

#[test]
fn one_file_does_not_split_the_state_of_an_inline_function() {
    let header = "inline int next() { static int count; return ++count; }\n";
    let project = create_project(&[("k.h", header), ("kernel.cu", "#include \"k.h\"\n")]);
    project.write(
        "rules.toml",
        RULES.replace("on = \"kernel\"", "on = \"function\"\nfiles = [\"*.h\"]"),
    );
    let ran = project.plugin(&[], &["--cuda-host-only", "-c", "kernel.cu"]);
    ran.assert_exit_code(1).assert_output_contains("has a static variable");
}

#[test]
fn an_omitted_source_that_does_not_spell_the_name_may_hold_a_change_back() {
    let header = "#define LAUNCH(kernel) kernel<<<1, 1>>>()\nextern \"C\" __global__ void k();\n";
    let main = format!("#include \"k.h\"\n{DEFINITION}int main() {{ LAUNCH(k); }}\n");
    let rename = "op = \"rename\", to = \"other\"";
    for (edit, code) in [
        (None, "#include \"../k.h\"\n__global__ void other() {}\nint main() { LAUNCH(other); }"),
        (
            Some(rename),
            "#include \"../k.h\"\nextern \"C\" __global__ void other() {}\nint main() {}",
        ),
        (Some(rename), "int find(const char *);\nint main() { return find(\"k\"); }"),
    ] {
        let project = create_project(&[("k.h", header), ("main.cu", &main)]);
        let add = "op = \"add-param\", decl = \"int tick\", value = \"7\"";
        let rules =
            RULES.replace("\non =", "\nname = \"k\"\non =").replace(add, edit.unwrap_or(add));
        project.write("rules.toml", rules);
        project.write("tools/tool.cu", code);
        project.cudaxform(&["apply"]).assert_exit_code(1).assert_output_contains("1 refused");
    }
}

#[test]
fn without_a_database_a_source_that_includes_the_named_one_follows() {
    let user = "#include \"k.cu\"\nint main() { k<<<1, 1>>>(); }\n";
    let project = Project::with(&[("rules.toml", RULES), ("k.cu", DEFINITION), ("m.cu", user)]);
    project.cudaxform(&["apply", "k.cu"]).assert_exit_code(0);
    assert_eq!(project.read("m.cu"), user.replace(">>>()", ">>>(7)"));
}
