//! Small projects for tests of the command itself, and ways to look at what it did to them.

use crate::{Project, built, clang};
use camino::Utf8PathBuf;
use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// A rule file with one rule, `r`, that has these lines.
pub fn one_rule(lines: &str) -> String {
    format!("version = 1\n[[rule]]\nid = \"r\"\n{lines}\n")
}

pub const ADD_TICK: &str = r#"on = "function"
name = "step"
edit = [{ op = "add-param", decl = "int tick", value = "7" }]"#;

impl Project {
    /// Plain C++, which parses quickly: a rule that changes `step.h`, `step.cpp` and `main.cpp`.
    pub fn stepping() -> Project {
        let project = Project::with(&[
            ("rules.toml", &one_rule(ADD_TICK)),
            ("step.h", "void step(int n);\n"),
            ("step.cpp", "#include \"step.h\"\nvoid step(int n) {}\n"),
            ("main.cpp", "#include \"step.h\"\nint main() {\n  step(1);\n}\n"),
        ]);
        project.database(&["step.cpp", "main.cpp"], &[]);
        project
    }

    /// Every file in the project, hidden ones too.
    pub fn tree(&self) -> BTreeMap<String, String> {
        let found =
            self.run("find", &[".", "-type", "f", "-printf", "%P\\0"]).assert_exit_code(0).stdout;
        found.split_terminator('\0').map(|name| (name.to_owned(), self.read(name))).collect()
    }

    /// Runs the command with a cache of its own, or `off`.
    pub fn cached(&self, cache: &str, arguments: &[&str]) -> crate::CommandOutput {
        let mut command = self.command(crate::built("cudaxform"));
        crate::CommandOutput::of(command.env("CUDAXFORM_CACHE", cache).args(arguments))
    }

    /// Those in `.cache` that have this ending.
    pub fn cache_entries(&self, ending: &str) -> Vec<Utf8PathBuf> {
        let all = self.root.join(".cache").read_dir_utf8().unwrap();
        let paths = all.map(|entry| entry.unwrap().into_path());
        paths.filter(|path| path.extension() == Some(ending)).collect()
    }

    pub fn append(&self, name: &str, text: &str) {
        self.write(name, [self.bytes(name), text.into()].concat());
    }

    pub fn set_mode(&self, name: &str, mode: u32) {
        std::fs::set_permissions(self.root.join(name), PermissionsExt::from_mode(mode)).unwrap();
    }

    /// Writes a stand-in for clang, which runs these shell commands first.
    pub fn clang_after(&self, commands: &str) -> Utf8PathBuf {
        self.write("clang.txt", format!("#!/bin/sh\n{commands}\nexec '{}' \"$@\"\n", clang()));
        // A file that this process had open for writing could be busy when another thread forks.
        self.run("install", &["-m755", "clang.txt", "clang"]).assert_exit_code(0);
        self.root.join("clang")
    }

    /// The command, heeding signals even if these tests run in the background or under `nohup`.
    pub fn with_default_signals(&self, arguments: &[&str]) -> Command {
        let mut command = self.command("env");
        command.arg("--default-signal").arg(built("cudaxform")).args(arguments);
        command
    }

    /// The command with no cache, so that each parse runs `clang`.
    pub fn cudaxform_on(&self, clang: &Utf8PathBuf, arguments: &[&str]) -> Command {
        let mut command = self.with_default_signals(arguments);
        command.env("CUDAXFORM_CLANG", clang).env("CUDAXFORM_CACHE", "off");
        command
    }

    /// Runs a shell command line, in which `$0` is cudaxform.
    pub fn shell(&self, line: &str) -> crate::CommandOutput {
        self.run("bash", &["-c", line, built("cudaxform").as_str()])
    }
}
