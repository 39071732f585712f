//! Rewritten headers, however the compiler reaches them.

use crate::setup::*;
use cudaxform_tests::{Project, built, clang, toolkit};
use std::os::unix::fs::symlink;

#[test]
fn a_header_is_rewritten_however_it_is_reached() {
    let project = Project::with(&[("rules.toml", &rules(1))]);
    let places = ["src/beside", "up", "absolute", "real/linked", "my inc/listed", "forced"];
    for (index, place) in places.iter().enumerate() {
        let text = format!(
            "\u{feff}#pragma once\r\nint value();\r\nint f{index}() {{ return value(); }}\r\n"
        );
        project.write(&format!("{place}.h"), text);
    }
    symlink("real", project.root.join("link")).unwrap();
    symlink("../real/linked.h", project.root.join("src/alias.h")).unwrap();
    project.write("options", "-I'my inc' -include forced.h");
    let main = format!(
        r#"#include "beside.h"
#include "../up.h"
#include "{}/absolute.h"
#include "../link/linked.h"
#include "alias.h"
#define LISTED <listed.h>
#include LISTED
int value() {{ return 0; }}
int main() {{ return f0() + f1() + f2() + f3() + f4() + f5() + value(); }}
"#,
        project.root
    );
    project.write("src/my main.cpp", &main);
    for compiler in ["g++", clang().as_str()] {
        launch(&project, &[compiler, "@options", "src/my main.cpp", "-o", "app"])
            .assert_exit_code(0);
        assert_eq!(exit_code(&project), 7, "{compiler}");
    }
    assert_eq!(project.read("src/my main.cpp"), main);
    assert!(project.read("up.h").contains("return value();"));
}

#[test]
fn a_header_that_only_the_real_compiler_reads_is_never_built_as_it_was() {
    let project = small_project();
    let main = "#include \"part.h\"\n#if !__has_builtin(__builtin_assume)\n#include \"gcc.h\"\n#endif\nint main() {}\n";
    project.write("main.cpp", main);
    project.write("gcc.h", "inline int other() { return value(); }\n");
    launch(&project, &["g++", "-c", "main.cpp"])
        .assert_exit_code(1)
        .assert_output_contains("gcc.h:1")
        .assert_output_contains("rules did not see");
    launch(&project, &[clang().as_str(), "-c", "main.cpp"]).assert_exit_code(0);
    project.write("gcc.h", "inline int other() { return 0; }\n");
    launch(&project, &["g++", "-c", "main.cpp"]).assert_exit_code(0);
}

#[test]
fn nor_is_such_a_header_when_a_macro_names_it() {
    let project = small_project();
    let branch = "#define QUOTE(x) #x\n#if !__has_builtin(__builtin_assume)\n#include QUOTE(my gcc.h)\n#endif\n";
    project.write("main.cpp", format!("{MAIN}{branch}"));
    let nvcc = toolkit().join("bin/nvcc");
    for compiler in ["g++", nvcc.as_str()] {
        let compile = || launch(&project, &[compiler, "-MD", "-c", "main.cpp", "-o", "main.o"]);
        project.write("my gcc.h", "inline int other() { return value(); }\n");
        compile().assert_exit_code(1).assert_output_contains("rules did not see");
        project.write("my gcc.h", "inline int other() { return 0; }\n");
        compile().assert_exit_code(0);
    }
}

#[test]
fn a_compiler_that_would_read_the_originals_fails() {
    let project = small_project();
    script(&project, "bare/g++", "LD_PRELOAD= exec g++ \"$@\"");
    launch(&project, &["bare/g++", "-c", "main.cpp"])
        .assert_exit_code(1)
        .assert_output_contains("dynamically-linked-compiler");

    script(&project, "saving/g++", "sed -i 's/main/ main/' main.cpp && exec g++ \"$@\"");
    launch(&project, &["saving/g++", "-c", "main.cpp", "-o", "main.o"])
        .assert_exit_code(2)
        .assert_output_contains("was replaced");
    assert!(!project.root.join("main.o").exists());

    launch(&project, &[built("cudaxform").as_str(), "run", "--", "g++", "-c", "main.cpp"])
        .assert_exit_code(2)
        .assert_output_contains("twice");
}

#[test]
fn a_precompiled_header_does_not_bring_back_the_original() {
    let project = small_project();
    project.run("g++", &["-x", "c++-header", "-w", "part.h"]).assert_exit_code(0);
    launch(&project, &["g++", "-include", "part.h", "main.cpp", "-o", "app"]).assert_exit_code(0);
    assert_eq!(exit_code(&project), 2);

    std::fs::remove_file(project.root.join("part.h.gch")).unwrap();
    let clang = clang();
    project.run(&clang, &["-x", "c++-header", "part.h", "-o", "all.pch"]).assert_exit_code(0);
    launch(&project, &[clang.as_str(), "-include-pch", "all.pch", "-c", "main.cpp"])
        .assert_exit_code(1)
        .assert_output_contains("has been modified");
}

#[test]
fn more_headers_are_rewritten_than_files_can_be_open() {
    let project = small_project();
    let mut main = "int value() { return 0; }\n".to_owned();
    for index in 0..100 {
        project.write(&format!("{index}.h"), format!("#pragma once\nint part{index} = value();\n"));
        main += &format!("#include \"{index}.h\"\n#include \"./{index}.h\"\n");
    }
    let terms: Vec<_> = (0..100).map(|index| format!("part{index}")).collect();
    project.write("main.cpp", format!("{main}int main() {{ return {}; }}\n", terms.join(" + ")));
    std::fs::create_dir(project.root.join("tmp")).unwrap();
    for compiler in ["g++".into(), clang()] {
        let script = format!("ulimit -n 64; TMPDIR=$PWD/tmp $0 run -- {compiler} main.cpp -o app");
        project.run("sh", &["-c", &script, built("cudaxform").as_str()]).assert_exit_code(0);
        assert_eq!(exit_code(&project), 100);
        assert_eq!(project.root.join("tmp").read_dir().unwrap().count(), 0);
    }
}
