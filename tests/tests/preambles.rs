//! Preambles, and the stored program of a project that has them, change no answer.

use cudaxform_tests::scene::one_rule;
use cudaxform_tests::{CommandOutput, Project};

const COMMON: &str = "#include <vector>
#ifndef WIDTH
#define WIDTH 1
#endif
#define RUN(kernel, ...) kernel<<<WIDTH, 32>>>(__VA_ARGS__)
template <class T> __global__ void fill(T *out, T value) { *out = value; }
template <class T> struct Box {
  std::vector<std::vector<T>> rows;
  void early(T *out) { RUN(fill<T>, out, T(1)); }
  friend void befriended(Box &, T *out) { fill<<<5, 5>>>(out, T(5)); }
  void late(T *out) { fill<<<2, WIDTH>>>(out, T(2)); }
};
inline void start(int *out) { Box<int>().early(out); }
__global__ void linked(int value);
struct Owner { Box<short> box; };
struct Base { virtual ~Base(); };
";

/// Headers large enough to be parsed once for all files, and files that start in every way.
fn with_preambles() -> (Project, Vec<&'static str>) {
    let filler = format!("/*{}*/\n", " ".repeat(100_000));
    let usual = |name: &str| {
        format!("#include \"common.h\"\nvoid {name}(int *out) {{ Box<int>().late(out); }}\n")
    };
    let list =
        |name: &str| format!("#include \"list.h\"\nvoid {name}() {{ listed<<<1, 1>>>(); }}\n");
    let files = [
        ("common.h", format!("#pragma once\n{COMMON}{filler}")),
        ("list.h", format!("#include <vector>\n__global__ void listed();\n{filler}")),
        ("own.h", "#ifndef OWN_H\n#define OWN_H\n#include \"common.h\"\nint own;\n#endif\n".into()),
        ("wide.h", "#ifndef WIDTH\n#define WIDTH 7\n#include \"common.h\"\n#endif\n".into()),
        ("a.cu", usual("a")),
        ("b.cu", usual("b") + "__global__ void linked(int value) {}\nBase::~Base() {}\n"),
        (
            "c.cu",
            usual("c")
                + "template struct Box<long>;\nvoid k(Box<short> &b, short *out) { befriended(b, out); }\n",
        ),
        (
            "inner.cu",
            "#include \"own.h\"\nvoid d(float *out) { RUN(fill, out, 1.f); RUN(linked, own); }\n"
                .into(),
        ),
        ("wide.cu", "#include \"wide.h\"\nvoid e(char *out) { Box<char>().late(out); }\n".into()),
        ("f.cu", list("f")),
        ("g.cu", list("g")),
        ("h.cu", list("h")),
        (
            "twice.cu",
            list("i")
                + "namespace again {\n#include \"list.h\"\n}\nvoid j() { again::listed<<<1, 1>>>(); }\n",
        ),
    ];
    let project = Project::with(&[]);
    files.iter().for_each(|(name, text)| project.write(name, text));
    (
        project,
        files.map(|(name, _)| name).into_iter().filter(|name| name.ends_with(".cu")).collect(),
    )
}

#[test]
fn facts_are_the_same_with_and_without_preambles() {
    let (project, sources) = with_preambles();
    let facts = |cache, sources: &[&str]| {
        project.cached(cache, &[&["facts"], sources].concat()).assert_exit_code(0).get_output_text()
    };
    let exact = facts("off", &sources);
    assert!(exact.contains("again::listed") && exact.contains("fill<char>"), "{exact}");
    for _ in ["cold", "warm"] {
        assert_eq!(facts(".cache", &sources), exact);
    }
    assert_eq!(project.cache_entries("unit").len(), 2);
    // For host and device, all but wide.cu, whose guard the preamble tests, and twice.cu.
    let continues = |entry: &&camino::Utf8PathBuf| {
        project.run("grep", &["-q", "[.]unit", entry.as_str()]).code == Some(0)
    };
    assert_eq!(
        project.cache_entries("facts").iter().filter(continues).count(),
        2 * (sources.len() - 2)
    );
    for entry in [project.cache_entries("unit"), project.cache_entries("survey")].concat() {
        std::fs::write(entry, "damaged").unwrap();
    }
    assert_eq!(facts(".cache", &sources), exact);
    for edited in ["inner.cu", "common.h"] {
        project.append(
            edited,
            "void more(short *out);\ninline void later(short *out) { Box<short>().early(out); }\n"
                .replace("later", &edited[..3])
                .as_str(),
        );
        assert_eq!(facts(".cache", &["inner.cu"]), facts("off", &["inner.cu"]));
    }
}

#[test]
fn a_stored_project_stands_for_its_files_until_one_changes() {
    let (project, sources) = with_preambles();
    let facts = |cache| {
        project
            .cached(cache, &[&["facts"], &sources[..]].concat())
            .assert_exit_code(0)
            .get_output_text()
    };
    let forget = |ending| project.cache_entries(ending).iter().try_for_each(std::fs::remove_file);
    let exact = facts("off");
    assert_eq!(facts(".cache"), exact);
    forget("facts").unwrap();
    assert_eq!(facts(".cache"), exact);
    assert!(project.cache_entries("facts").is_empty());
    for ending in ["survey", "nodes", "tokens", "tables"] {
        let [entry] = &project.cache_entries(ending)[..] else { panic!("no single .{ending}") };
        let mut bytes = std::fs::read(entry).unwrap();
        bytes.iter_mut().skip(20).step_by(16).for_each(|byte| *byte ^= 1);
        std::fs::write(entry, bytes).unwrap();
        assert_eq!(facts(".cache"), exact, "{ending}");
    }
    for (file, text) in [
        ("h.cu", "void last() { listed<<<3, 3>>>(); }\n"),
        ("own.h", "inline void owned() { linked<<<4, 4>>>(4); }\n"),
    ] {
        let before = facts(".cache");
        project.append(file, text);
        let after = facts(".cache");
        assert!(after != before && after == facts("off"), "{file}");
    }
}

#[test]
fn a_file_that_a_change_reaches_is_edited_and_its_own_kernels_are_not() {
    let (project, _) = with_preambles();
    project.append("f.cu", "__global__ void listed() {}\n");
    project.append("g.cu", "__global__ void other() {}\n");
    let edit = "edit = [{ op = 'add-param', decl = 'int tick', value = '0' }]";
    project.write("rules.toml", one_rule(&format!("on = 'kernel'\n{edit}")));
    let diff = |cache| project.cached(cache, &["diff", "--partial", "f.cu", "--"]);
    let exact =
        diff("off").assert_output_contains("+void g() { listed<<<1, 1>>>(0); }").get_output_text();
    assert!(!exact.contains("other(int"), "{exact}");
    assert_eq!(diff(".cache").get_output_text(), exact);
}

#[test]
fn the_steps_of_a_build_share_a_preamble_and_get_the_same_facts() {
    let (project, _) = with_preambles();
    for source in ["a.cu", "b.cu", "c.cu", "inner.cu", "wide.cu"] {
        let facts = |cache| {
            let mut command = project.plugin_command(&["mode=facts"]);
            let cccl = format!("-isystem{}/include/cccl", cudaxform_tests::toolkit());
            command.env("CUDAXFORM_CACHE", cache).args([&cccl, "-fsyntax-only", source]);
            CommandOutput::of(&mut command).assert_exit_code(0).stdout
        };
        assert_eq!(facts(".cache"), facts("off"), "{source}");
    }
    assert!(!project.cache_entries("unit").is_empty());
}

#[test]
fn a_result_is_checked_against_the_rewritten_preamble() {
    let (project, _) = with_preambles();
    let apply = |declaration: &str| {
        let edit = format!("edit = [{{ op = 'add-param', decl = '{declaration}', value = '0' }}]");
        project.write("rules.toml", one_rule(&format!("on = 'kernel'\nname = 'fill'\n{edit}")));
        project.cached(".cache", &["apply", "a.cu"])
    };
    apply("Unknown tick").assert_exit_code(1).assert_output_contains("unknown type name 'Unknown'");
    apply("int tick").assert_exit_code(0);
    assert!(project.read("common.h").contains("fill<<<2, WIDTH>>>(out, T(2), 0);"));
    apply("int tick").assert_exit_code(0).assert_output_contains("0 changed");
}
