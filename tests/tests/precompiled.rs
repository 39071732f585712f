//! Precompiled system headers change no answer.

use cudaxform_tests::Project;

/// How many files are noted as changed by their precompiled headers.
fn misfits(project: &Project) -> usize {
    project.cache_entries("misfit").len()
}

/// Each file would be read wrongly if the precompiled header that they share were simply trusted.
#[test]
fn facts_are_the_same_with_and_without_precompiled_headers() {
    let plain = "#include <algorithm>\n#include <cassert>\n#include <limits.h>\n#include <vector>\n#include <unistd.h>\nint size = std::vector<int>(3).size();\n";
    let files = [
        ("a.cpp", plain),
        ("b.cpp", plain),
        ("c.cpp", plain),
        ("tests.cpp", "#ifdef _UNISTD_H\nint early;\n#endif\n#include <unistd.h>\n"),
        ("wrapped.cpp", "extern \"C\" {\n#include <unistd.h>\n}\nint id = getpid();\n"),
        ("own.cpp", "extern \"C\" int pause();\nint result = pause();\n"),
        ("clash.cpp", "#include <cstddef>\nusing namespace std;\nint vector, copy = vector;\n"),
        (
            "configures.cpp",
            "#define _GLIBCXX_VECTOR\n#include <vector>\nstd::vector<int> absent;\n",
        ),
    ];
    let project = Project::with(&files);
    let arguments: Vec<_> = ["facts"].into_iter().chain(files.map(|(name, _)| name)).collect();
    let exact = project.cached("off", &arguments);
    assert!(
        exact.stdout.contains("\"pause\"") && exact.stderr.contains("configures.cpp:3"),
        "{}",
        exact.stderr
    );
    for _ in ["cold", "warm"] {
        assert_eq!(project.cached(".cache", &arguments).get_output_text(), exact.get_output_text());
    }
    assert_eq!(project.cache_entries("pch").len(), 1);
}

#[test]
fn errors_are_the_same_with_precompiled_headers_and_a_misfit_is_tried_once() {
    let project = Project::with(&[
        ("late.cpp", "#include <vector>\nstd::vector<int> known;\nint wrong = unknown;\n"),
        (
            "early.cpp",
            "#include <cstddef>\nint n = sizeof(std::vector<int>) + x;\n#include <vector>\n",
        ),
    ]);
    let facts = |cache, file| project.cached(cache, &["facts", file]).get_output_text();
    assert!(facts("off", "late.cpp").contains("'unknown'"));
    assert_eq!(facts(".cache", "late.cpp"), facts("off", "late.cpp"));
    let before = misfits(&project);
    for _ in ["tried", "passed over"] {
        project.append("early.cpp", "// edited\n");
        assert!(facts("off", "early.cpp").contains("no member named 'vector'"));
        assert_eq!(facts(".cache", "early.cpp"), facts("off", "early.cpp"));
        assert_eq!((before, misfits(&project)), (0, 1));
    }
}

#[test]
fn a_large_library_is_precompiled_for_the_few_files_that_use_it() {
    let project = Project::with(&[
        ("system/small.h", "#pragma once\n"),
        ("own.h", "#include <small.h>\n#define USE_LARGE\n#define MAX(a, b) a\n"),
    ]);
    let mut parts = String::new();
    for part in 0..60 {
        project.write(&format!("system/large/{part}.h"), "#pragma once\n");
        parts += &format!("#include <large/{part}.h>\n");
    }
    let library = "template <int MAX> struct Limit {};\n#ifndef PICK\n#define PICK(a) a\n#endif\n";
    project.write(
        "system/large/all.h",
        format!("#pragma once\n{parts}{library}constexpr int picked = PICK(1);\n"),
    );
    let user = "#include \"own.h\"\n#ifdef USE_LARGE\n#include <large/all.h>\n#endif\nint f(int), n = f(picked);\n";
    for index in 0..30 {
        project.write(
            &format!("src/{index}.cpp"),
            if index < 6 { user } else { "#include \"own.h\"\n" },
        );
    }
    let facts = |cache| {
        project
            .cached(cache, &["facts", "src", "--", "-I.", "-isystem", "system"])
            .assert_exit_code(0)
            .get_output_text()
    };
    assert_eq!(facts(".cache"), facts("off"));
    assert_eq!((project.cache_entries("pch").len(), misfits(&project)), (2, 0));
    project.write("src/0.cpp", format!("#define PICK(a) 7\n{user}"));
    assert_eq!(facts(".cache"), facts("off"));
    assert_eq!(misfits(&project), 1);
}

#[test]
fn a_macro_that_a_later_header_defines_again_does_not_spoil_the_precompiled_one() {
    let main =
        "#include <stdio.h>\nint start = SEEK_SET;\n#include <fcntl.h>\nint again = SEEK_SET;\n";
    let project = Project::with(&[("a.cpp", main)]);
    let facts =
        |cache| project.cached(cache, &["facts", "a.cpp"]).assert_exit_code(0).get_output_text();
    assert_eq!(facts(".cache"), facts("off"));
    assert_eq!(misfits(&project), 0);
}

#[test]
fn a_system_header_without_a_guard_is_read_once() {
    let project = Project::with(&[
        ("system/bare.h", "inline int row() { return 1; }\n"),
        ("a.cpp", "#include <bare.h>\nint first = row();\n"),
    ]);
    let facts = |cache| {
        project.cached(cache, &["facts", "a.cpp", "--", "-isystem", "system"]).get_output_text()
    };
    assert!(facts("off").contains("\"row\""));
    assert_eq!(facts(".cache"), facts("off"));
}

#[test]
fn the_counter_continues_after_a_precompiled_header() {
    let library = Project::with(&[("lib.h", "#pragma once\nconstexpr int first = __COUNTER__;\n")]);
    let source =
        "#include <lib.h>\n#include <vector>\nstatic_assert(__COUNTER__ == first + 1, \"\");\n";
    let files = ["a.cpp", "b.cpp", "c.cpp"].map(|name| (name, source));
    let project = Project::with(&files);
    project.database(&files.map(|(name, _)| name), &["-isystem", library.root.as_str()]);
    for _ in ["cold", "warm"] {
        let output = project.cached(".cache", &["facts"]).assert_exit_code(0);
        assert!(!output.stderr.contains("static assertion"), "{}", output.stderr);
    }
    assert!(!project.cache_entries("pch").is_empty());
    assert_eq!(misfits(&project), 0);
}
