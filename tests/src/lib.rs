//! What the end-to-end tests share: a scratch project, and the programs to run in it.
//!
//! `scripts/test` builds the product and sets `CUDA_PATH` and `CUDAXFORM_CLANG`.

pub mod fixture;
pub mod generator;
pub mod in_process;
pub mod scene;

use camino::{Utf8Path, Utf8PathBuf};
use std::ffi::OsStr;
use std::process::Command;

pub fn checkout() -> &'static Utf8Path {
    Utf8Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A file of the product, built with the same profile as the tests.
pub fn built(name: &str) -> Utf8PathBuf {
    let path = Utf8Path::new(env!("CUDAXFORM_PROFILE_DIRECTORY")).join(name);
    assert!(path.exists(), "{path} is not built; run scripts/test");
    path
}

fn setting(name: &str) -> Utf8PathBuf {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run scripts/test")).into()
}

/// The number in the environment variable `name`, or else `default`.
pub fn get_setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

pub fn toolkit() -> Utf8PathBuf {
    setting("CUDA_PATH")
}

pub fn clang() -> Utf8PathBuf {
    setting("CUDAXFORM_CLANG")
}

/// The flag for the C++ standard in `CUDAXFORM_TEST_STANDARD`, such as `20`, if that is set.
fn get_standard_flag() -> Option<String> {
    std::env::var("CUDAXFORM_TEST_STANDARD").ok().map(|year| format!("-std=c++{year}"))
}

/// Spells chevrons and dynamic shared memory as `tests/grid/cpu.h` requires.
pub fn translate_for_cpu(cuda: &str) -> String {
    let mut parts = cuda.split("<<<").peekable();
    let mut text = String::new();
    while let Some(part) = parts.next() {
        let start = part.rfind(' ').filter(|_| parts.peek().is_some());
        let (before, callee) = part.split_at(start.unwrap_or(part.len()));
        text += before;
        if start.is_some() {
            text += &format!(" cpu::launch([&](auto... all) {{ {callee}(all...); }}, ");
        }
    }
    text.replace(">>>", ")").replace("extern __shared__", "extern")
}

/// What a program did.
#[derive(Debug)]
pub struct CommandOutput {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    pub fn of(command: &mut Command) -> CommandOutput {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        CommandOutput {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    pub fn get_output_text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> CommandOutput {
        assert_eq!(self.code, Some(code), "{}", self.get_output_text());
        self
    }

    #[track_caller]
    pub fn assert_output_contains(self, text: &str) -> CommandOutput {
        assert!(
            self.get_output_text().contains(text),
            "`{text}` is not in:\n{}",
            self.get_output_text()
        );
        self
    }
}

/// A directory that is removed when the test ends.
pub struct Project {
    pub root: Utf8PathBuf,
    _directory: tempfile::TempDir,
}

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Project {
        let directory = tempfile::Builder::new().prefix("project").tempdir().unwrap();
        let root = Utf8PathBuf::try_from(directory.path().canonicalize().unwrap()).unwrap();
        let project = Project { root, _directory: directory };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.root.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.bytes(name)).into_owned()
    }

    /// Writes a compile_commands.json in which nvcc compiles each of `units`.
    pub fn database(&self, units: &[&str], flags: &[&str]) {
        let nvcc = toolkit().join("bin/nvcc");
        let entries = units.iter().map(|unit| {
            let arguments = [&[nvcc.as_str(), "-arch=sm_80"], flags, &["-c", unit]].concat();
            serde_json::json!({ "directory": self.root, "file": unit, "arguments": arguments })
        });
        self.write("compile_commands.json", serde_json::Value::from_iter(entries).to_string());
    }

    /// Tests share a cache beside the build, and leave the user's alone.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .envs(get_standard_flag().map(|flag| ("NVCC_PREPEND_FLAGS", flag)))
            .env("HIP_PATH", checkout().join(".toolkits/hip"))
            .env("CUDAXFORM_CACHE", built("cudaxform").with_file_name("test-cache"));
        command
    }

    pub fn run(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> CommandOutput {
        CommandOutput::of(self.command(program).args(arguments))
    }

    pub fn cudaxform(&self, arguments: &[&str]) -> CommandOutput {
        self.run(built("cudaxform"), arguments)
    }

    pub fn nvcc(&self, arguments: &[&str]) -> CommandOutput {
        self.run(toolkit().join("bin/nvcc"), &[&["-arch=sm_80"], arguments].concat())
    }

    /// Runs clang with the plugin, which gets each `KEY=VALUE` of `options`.
    pub fn plugin(&self, options: &[&str], arguments: &[&str]) -> CommandOutput {
        CommandOutput::of(self.plugin_command(options).args(arguments))
    }

    pub fn plugin_command(&self, options: &[&str]) -> Command {
        let mut command = self.command(clang());
        command.args([
            &format!("--cuda-path={}", toolkit()),
            "--cuda-gpu-arch=sm_80",
            "-Wno-unknown-cuda-version",
        ]);
        command.args(get_standard_flag());
        command.arg(format!("-fplugin={}", built("libcudaxform.so")));
        command.args(options.iter().map(|option| format!("-fplugin-arg-cudaxform-{option}")));
        command
    }
}
