//! `record`: runs a build, and writes the compilation and link databases of what it ran.

mod databases;
mod trace;

use crate::output::Status;
use crate::report::note;
use camino::Utf8PathBuf;
use cudaxform_commands::{BuildStep, Invocation, Tool};
use databases::{Databases, Recording};
use miette::{Result, miette};
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::{fs, io, process};
use trace::Children;

#[derive(clap::Args)]
pub struct Record {
    /// The directory in which to write compile_commands.json and link_commands.json
    #[arg(short = 'p', value_name = "BUILD_DIR", default_value = ".")]
    output_directory: Utf8PathBuf,
    /// The build command and its arguments
    #[arg(trailing_var_arg = true, required = true, value_name = "BUILD_COMMAND")]
    command: Vec<OsString>,
}

/// Returns only an error; otherwise the process exits with the build's status.
pub fn run(arguments: &Record) -> Result<Status> {
    // An unusable database is reported before the build, which may take long.
    let earlier = Databases::read(&arguments.output_directory)?;
    let mut build = process::Command::new(&arguments.command[0]);
    build.args(&arguments.command[1..]);
    // LeakSanitizer aborts a traced process, such as a code generator built with ASan.
    let mut sanitizer_options = std::env::var_os("LSAN_OPTIONS").unwrap_or_default();
    sanitizer_options.push(":detect_leaks=0");
    build.env("LSAN_OPTIONS", sanitizer_options);

    let mut recording = Recording::default();
    let status = trace::run_traced(build, |pid| record_process(pid, &mut recording))?;
    let summary = earlier.update(&arguments.output_directory, recording)?;
    note(&summary);
    process::exit(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
}

/// Adds the process `pid`, which is stopped at the start of its program, if it is a build step.
fn record_process(pid: i32, recording: &mut Recording) -> Children {
    // A process that was killed meanwhile has no files under /proc, and builds nothing.
    let Ok(mut argv) = read_strings(pid, "cmdline") else { return Children::Trace };
    let executable = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    let executable = executable.to_string_lossy();
    let first_argument = argv.get(1).map(String::as_str);
    let classify = |program: &str| Tool::from_program(program, first_argument);
    let (tool, is_script) = if let Some(tool) = argv.first().and_then(|name| classify(name)) {
        (tool, false)
    } else if let Some(tool) = classify(&executable).filter(|_| !argv.is_empty()) {
        argv[0] = executable.into_owned();
        (tool, false)
    } else if let Some(index) = find_compiler_script(pid, &argv) {
        argv.drain(..index);
        (Tool::Compiler, true)
    } else {
        return Children::Trace;
    };
    let program = argv[0].clone();
    match read_build_step(pid, argv, tool) {
        Ok(step) => recording.add_step(step, is_script),
        Err(error) => note(&format!("warning: a command of {program} is not recorded: {error}")),
    }
    // A wrapper script may add flags, so the compiler that it starts has the exact ones.
    if is_script { Children::Trace } else { Children::Ignore }
}

/// The index in an interpreter's `argv` of the script that it runs, if that is named as a compiler.
fn find_compiler_script(pid: i32, argv: &[String]) -> Option<usize> {
    let is_compiler = |word: &String| Tool::from_program(word, None) == Some(Tool::Compiler);
    let index = argv.iter().take(3).position(is_compiler)?;
    // The kernel names a process after the script, cut to 15 bytes.
    let process_name = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?;
    argv[index].rsplit('/').next()?.starts_with(process_name.trim_end()).then_some(index)
}

fn read_build_step(pid: i32, argv: Vec<String>, tool: Tool) -> Result<BuildStep> {
    let directory = fs::read_link(format!("/proc/{pid}/cwd"))
        .and_then(|path| Utf8PathBuf::try_from(path).map_err(io::Error::other))
        .map_err(|error| miette!("cannot read its working directory: {error}"))?;
    let variables = read_strings(pid, "environ").unwrap_or_default();
    let pairs = variables.iter().filter_map(|variable| variable.split_once('='));
    let environment = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    Ok(Invocation { directory, argv, environment }.get_build_step(tool)?)
}

/// The NUL-terminated strings of `/proc/PID/NAME`.
fn read_strings(pid: i32, name: &str) -> io::Result<Vec<String>> {
    let bytes = fs::read(format!("/proc/{pid}/{name}"))?;
    Ok(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
}
