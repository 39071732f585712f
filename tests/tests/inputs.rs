//! Sources and databases as people have them.

use cudaxform_tests::scene::one_rule;
use cudaxform_tests::{Project, toolkit};
use serde_json::json;

const RULE: &str = r#"on = "kernel"
edit = [{ op = "add-param", decl = "int tick", value = "7" }]
[[rule]]
id = "after"
on = "launch"
edit = [{ op = "insert-after", text = "done();" }]"#;

const BEFORE: &str = "void done(); // @
static __global__ void k(/* @ */ int n) {}
void f() {
  /* @ */ k<<<1, 1>>>(2); // @
}
";
const AFTER: &str = "void done(); // @
static __global__ void k(/* @ */ int n, int tick) {}
void f() {
  /* @ */ k<<<1, 1>>>(2, 7); // @
  done();
}
";

type Save = fn(&str) -> Vec<u8>;

fn commented(text: &str, comment: &[u8]) -> Vec<u8> {
    text.split('@').map(str::as_bytes).collect::<Vec<_>>().join(comment)
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_way_to_save_a_source_gives_the_same_rewrite() {
    let ways: [(&str, Save); 12] = [
        ("plain", |text| text.into()),
        ("crlf", |text| text.replace('\n', "\r\n").into()),
        ("cr", |text| text.replace('\n', "\r").into()),
        ("mixed", |text| text.replacen('\n', "\r\n", 2).into()),
        ("bom", |text| format!("\u{feff}{text}").into()),
        ("latin-1", |text| commented(text, b"caf\xE9 \xFF")),
        ("gbk", |text| commented(text, b"\xC4\xDA\xBA\xCB\x81\x5C\x81\x7B")),
        // The second byte of some characters is a backslash.
        ("shift-jis", |text| commented(text, b"\x95\x5C\x8E\xA6")),
        ("tabs", |text| text.replace("  ", "\t").into()),
        ("no last newline", |text| text.trim_end().into()),
        ("continuation", |text| {
            text.replace("void k", "void \\\n k").replace("void f", "vo\\\r\nid f").into()
        }),
        ("données à part/é", |text| text.into()),
    ];
    let project = Project::with(&[("rules.toml", &one_rule(RULE))]);
    for (name, save) in ways {
        project.write(&format!("{name}.cu"), save(BEFORE));
    }
    project
        .cudaxform(&["apply", "."])
        .assert_exit_code(0)
        .assert_output_contains("0 refused; 12 files read, 0 not parsed");
    let shown = |bytes: Vec<u8>| bytes.escape_ascii().to_string();
    for (name, save) in ways {
        assert_eq!(shown(project.bytes(&format!("{name}.cu"))), shown(save(AFTER)), "{name}");
    }
}

#[test]
fn utf16_is_named_as_the_cause() {
    for mark in ["\u{feff}", ""] {
        for name in ["rules.toml", "compile_commands.json", "main.cpp", "step.h"] {
            let project = Project::stepping();
            project.write(name, utf16(&format!("{mark}{}", project.read(name))));
            let before = project.tree();
            let ran = project
                .cudaxform(&["apply"])
                .assert_output_contains("UTF-16")
                .assert_output_contains(name);
            assert_ne!(ran.code, Some(0), "{name}");
            assert_eq!(project.tree(), before);
        }
    }
}

#[test]
fn databases_are_read_as_generators_and_editors_write_them() {
    let project = Project::stepping();
    project.append("main.cpp", "#if WAY == 2\nvoid g() { step(WAY); }\n#endif\n");
    let (nvcc, build) = (toolkit().join("bin/nvcc"), project.root.join("build"));
    let entries = json!([
        { "directory": build, "file": "../step.cpp", "command": "c++ -I.. \"-DS=\\\"a b\\\"\" -o s.o -c ../step.cpp" },
        { "directory": "..", "file": "main.cpp", "arguments": [nvcc, "-DWAY=1", "-c", "main.cpp"] },
        { "directory": "..", "file": "main.cpp", "arguments": [nvcc, "-DWAY=2", "-c", "main.cpp"], "output": "m.o" },
        { "directory": build, "file": "gone.cu", "command": "nvcc -c gone.cu" },
    ]);
    project
        .write("build/compile_commands.json", format!("\u{feff}{entries:#}").replace('\n', "\r\n"));
    project
        .cudaxform(&["apply", "-p", "build"])
        .assert_exit_code(0)
        .assert_output_contains("gone.cu")
        .assert_output_contains("1 changed in 3 files");
    assert!(project.read("main.cpp").contains("step(WAY, 7)"));
    for (text, message) in
        [("[{]", "line 1"), ("", "compile_commands.json"), ("[]", "no source file")]
    {
        project.write("build/compile_commands.json", text);
        project
            .cudaxform(&["check", "-p", "build"])
            .assert_exit_code(2)
            .assert_output_contains(message);
    }
}
