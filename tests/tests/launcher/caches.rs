//! Compiler caches and dependency files.

use crate::setup::*;
use cudaxform_tests::{CommandOutput, Project, built, checkout, clang};
use std::os::unix::fs::symlink;

#[test]
fn dependencies_name_the_rules_wherever_they_go() {
    let project = small_project();
    let expected = format!("main.o: main.cpp part.h {}/rules.toml", project.root);
    let words =
        |text: &str| text.replace("\\\n", "").split_whitespace().collect::<Vec<_>>().join(" ");
    for rules in [rules(1), TICK.to_owned()] {
        project.write("rules.toml", rules);
        assert_eq!(
            words(&launch(&project, &["g++", "-MM", "main.cpp"]).assert_exit_code(0).stdout),
            expected
        );
        for (flags, file) in [
            (&["-MM", "-MF", "a.d"][..], "a.d"),
            (&["-MM", "-o", "b.d"], "b.d"),
            (&["-c", "-Wp,-MMD,c.d"], "c.d"),
            (&["-c", "-MMD"], "main.d"),
            (&["-c", "-Wp,-MMD,d.d,-MT,main.o,-DUNUSED,-v"], "d.d"),
            (&["-c", "-Xpreprocessor", "-MMD", "-Xpreprocessor", "e.d"], "e.d"),
            (&["-c", "-Wp,-MM", "-Wp,-MF", "-Wp,f.d"], "f.d"),
            (&["-c", "-Wp,-MMD,g.d", "-MMD", "-MF", "unused.d"], "g.d"),
            (&["-c", "--write-user-dependencies", "-MFh.d"], "h.d"),
            (&["-c", "-MMD", "-dumpdir", "i-"], "i-main.d"),
        ] {
            launch(&project, &[&["g++", "main.cpp"], flags].concat()).assert_exit_code(0);
            assert_eq!(words(&project.read(file)), expected, "{flags:?}");
        }
        project.write("j.d", "other.o: other.cpp\n");
        launch(&project, &["env", "DEPENDENCIES_OUTPUT=j.d", "g++", "-c", "main.cpp"])
            .assert_exit_code(0);
        assert_eq!(words(&project.read("j.d")), format!("other.o: other.cpp {expected}"));
        let options = ["-dependency-file", "k.d", "-MT", "main.o"].map(|word| ["-Xclang", word]);
        launch(&project, &[&[clang().as_str(), "-c", "main.cpp"], options.as_flattened()].concat())
            .assert_exit_code(0);
        assert_eq!(words(&project.read("k.d")), expected);
    }
}

#[test]
fn ccache_hits_until_a_rule_changes() {
    let tool = built("cudaxform");
    let orders: [&[&str]; 2] =
        [&[tool.as_str(), "run", "--", "ccache"], &["ccache", tool.as_str(), "run", "--"]];
    for (order, mode) in orders.iter().flat_map(|order| {
        ["CCACHE_DIRECT", "CCACHE_NODIRECT", "CCACHE_DEPEND"].map(|mode| (order, mode))
    }) {
        let project = small_project();
        let ccache = |words: &[&str]| {
            let mut command = project.command(words[0]);
            command.args(&words[1..]).env("CCACHE_DIR", project.root.join("ccache")).env(mode, "1");
            // Otherwise files this young are never looked up directly.
            command.env("CCACHE_SLOPPINESS", "include_file_mtime,include_file_ctime");
            CommandOutput::of(&mut command).assert_exit_code(0)
        };
        // In front, ccache hashes GCC's executable, whose `__TIME__` turns off the depend mode.
        let can_hit = order[0] != "ccache" || mode != "CCACHE_DEPEND";
        for (run_count, number) in (1..).zip([1, 1, 2, 2]) {
            let misses = if can_hit { number } else { run_count };
            project.write("rules.toml", rules(number));
            ccache(&[order, &["g++", "-MD", "-c", "main.cpp", "-o", "main.o"][..]].concat());
            project.run("g++", &["main.o", "-o", "app"]).assert_exit_code(0);
            assert_eq!(exit_code(&project), 2 * number as i32, "{order:?} {mode}");
            assert_eq!(project.read("main.d").matches("rules.toml").count(), 1);
            ccache(&["ccache", "--print-stats"])
                .assert_output_contains(&format!("\ncache_miss\t{misses}\n"));
        }
    }
}

#[test]
fn ccache_in_front_notices_another_compiler() {
    for mode in ["CCACHE_DIRECT", "CCACHE_NODIRECT", "CCACHE_DEPEND"] {
        let project = small_project();
        let (tool, path) = (built("cudaxform"), std::env::var("PATH").unwrap());
        for (version, miss_count) in [("1", 1), ("1", 1), ("10", 2)] {
            if miss_count == 2 || !project.root.join("bin").exists() {
                script(&project, "bin/g++-99", &format!("# {version}\nexec g++ \"$@\""));
            }
            let mut command = project.command("ccache");
            command.args([tool.as_str(), "run", "--", "g++-99", "-MD", "-c", "main.cpp"]);
            command.env("PATH", format!("{}/bin:{path}", project.root));
            command.env("CCACHE_DIR", project.root.join("ccache")).env(mode, "1");
            command.env("CCACHE_SLOPPINESS", "include_file_mtime,include_file_ctime");
            CommandOutput::of(&mut command).assert_exit_code(0);
            let statistics = project.run("ccache", &["-d", "ccache", "--print-stats"]);
            statistics.assert_output_contains(&format!("\ncache_miss\t{miss_count}\n"));
        }
    }
}

#[test]
fn ccache_reuses_no_object_of_the_plugin_after_a_rule_changes() {
    let plugin = format!("-fplugin={}", built("libcudaxform.so"));
    for mode in ["CCACHE_DIRECT", "CCACHE_NODIRECT", "CCACHE_DEPEND"] {
        let project = small_project();
        for number in [1, 2] {
            project.write("rules.toml", rules(number));
            let mut command = project.command("ccache");
            command.arg(cudaxform_tests::clang()).args([&plugin, "-MD", "-c", "main.cpp"]);
            command.env("CCACHE_DIR", project.root.join("ccache")).env(mode, "1");
            CommandOutput::of(&mut command).assert_exit_code(0);
            project.run("g++", &["main.o", "-o", "app"]).assert_exit_code(0);
            assert_eq!(exit_code(&project), 2 * number as i32, "{mode}");
        }
    }
}

#[test]
fn nvcc_from_path_brings_its_toolkit_and_works_behind_ccache() {
    let source = "#if __CUDACC_VER_MAJOR__ == 12 && CUDART_VERSION < 13000\n\
        __global__ void step(float *x) {}\n#else\n#error the toolkit of CUDA_PATH\n#endif\n";
    let project = Project::with(&[("main.cu", source)]);
    let path = format!("{}/.toolkits/cuda-12/bin:{}", checkout(), std::env::var("PATH").unwrap());
    for (kind, symbol) in [("int", "_Z4stepPfi"), ("long", "_Z4stepPfl"), ("int", "_Z4stepPfi")] {
        project.write("rules.toml", TICK.replace("int tick", &format!("{kind} tick")));
        let mut command = project.command(built("cudaxform"));
        command.env("PATH", &path).env("CCACHE_DIR", project.root.join("ccache"));
        CommandOutput::of(command.args(["run", "--", "ccache", "nvcc", "-c", "main.cu"]))
            .assert_exit_code(0);
        assert!(project.read("main.o").contains(symbol));
    }
    project
        .run("ccache", &["-d", "ccache", "--print-stats"])
        .assert_output_contains("\ncache_miss\t2\n");
}

#[test]
fn dependencies_name_rule_files_through_their_symlinks() {
    let project = small_project();
    project.write("v1/value.toml", rules(1));
    project.write("top.toml", "version = 1\nuse = [\"current/value.toml\"]\n");
    symlink("v1", project.root.join("current")).unwrap();
    symlink("top.toml", project.root.join("link.toml")).unwrap();
    let output = project.cudaxform(&["run", "--rules=link.toml", "--", "g++", "-MM", "main.cpp"]);
    let output = output
        .assert_exit_code(0)
        .assert_output_contains("/link.toml")
        .assert_output_contains("/current/value.toml");
    assert!(!output.stdout.contains("top.toml"), "{}", output.stdout);
}

#[test]
fn sccache_compiles_only_files_that_are_not_rewritten() {
    let project = small_project();
    project.write("plain.cpp", "int plain;\n");
    // Like the real one, it runs the compiler without LD_PRELOAD.
    script(&project, "bin/sccache", "echo cached; LD_PRELOAD= exec \"$@\"");
    symlink("sccache", project.root.join("bin/g++")).unwrap();
    for compiler in
        [&["bin/sccache", "g++"][..], &["env", "A=1", "bin/sccache", "g++"], &["bin/g++"]]
    {
        let output =
            launch(&project, &[compiler, &["main.cpp", "-o", "app"]].concat()).assert_exit_code(0);
        assert_eq!((output.stdout.as_str(), exit_code(&project)), ("", 2));
    }
    launch(&project, &["bin/sccache", "g++", "-MD", "-c", "plain.cpp"])
        .assert_exit_code(0)
        .assert_output_contains("cached");
    assert!(project.read("plain.d").contains("rules.toml"));
}
