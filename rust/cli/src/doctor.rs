//! `doctor`: says what the command would work with, and tries it.

use crate::output::{Status, print};
use crate::toolchain::create_workers;
use crate::toolchain::{self, LLVM};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::{Toolkit, from_flags};
use cudaxform_driver::{Cache, Session, create_private_directory};
use miette::{IntoDiagnostic, Result, bail, miette};
use std::process::Command;

const SAMPLE: &str = "#include <cstdio>
__global__ void probe(float *x) { x[threadIdx.x] = 0; }
void start(float *x) { probe<<<1, 32>>>(x); }
";

pub fn run() -> Result<Status> {
    say(&format!("cudaxform {}, built for clang {LLVM}", env!("CARGO_PKG_VERSION")))?;
    let parts = [
        line("clang", clang())?,
        line("plugin", toolchain::plugin().map(Utf8PathBuf::into_string))?,
        line("toolkit", toolkit())?,
    ];
    say(&format!("{:8} {}", "cache", cache()))?;
    if parts.contains(&false) || !line("parse", parse())? {
        bail!("cudaxform cannot work until that is mended");
    }
    Ok(Status::Clean)
}

fn say(line: &str) -> Result<()> {
    print(format!("{line}\n").as_bytes()).map(drop)
}

/// Prints what was found of one part. Returns whether that is in order.
fn line(part: &str, found: Result<String>) -> Result<bool> {
    match &found {
        Ok(text) => say(&format!("{part:8} {text}"))?,
        Err(problem) => {
            say(&format!("{part:8} problem: {problem}"))?;
            if let Some(remedy) = problem.help() {
                say(&format!("{:8} help: {remedy}", ""))?;
            }
        }
    }
    Ok(found.is_ok())
}

fn clang() -> Result<String> {
    let clang = toolchain::clang()?;
    let help = format!(
        "install clang-{LLVM} and point CUDAXFORM_CLANG at it, or build cudaxform again with LLVM_CONFIG set to the llvm-config of your clang"
    );
    let output = Command::new(&clang).arg("--version").output();
    let output = output.map_err(|error| miette!(help = &help, "cannot run {clang}: {error}"))?;
    let banner = String::from_utf8_lossy(&output.stdout);
    let version =
        banner.split_once("clang version ").and_then(|(_, rest)| rest.split_whitespace().next());
    match version {
        Some(version) if version.split('.').next() == Some(LLVM) => {
            Ok(format!("{clang} ({version})"))
        }
        Some(version) => {
            bail!(help = help, "{clang} is clang {version}, and the plugin needs {LLVM}");
        }
        None => {
            bail!(help = help, "{clang} is not clang");
        }
    }
}

fn toolkit() -> Result<String> {
    let help =
        "set CUDA_PATH to the directory that holds include/cuda_runtime.h, or put nvcc on PATH";
    if let Ok(named) = std::env::var("CUDA_PATH")
        && !named.is_empty()
        && Toolkit::at(&named).is_none()
    {
        bail!(help = help, "CUDA_PATH names `{named}`, which is not a CUDA toolkit");
    }
    let Some(Toolkit { root, version: (major, minor, _), .. }) = Toolkit::find() else {
        bail!(help = Toolkit::REMEDY, "no CUDA toolkit was found");
    };
    Ok(format!("{root} (CUDA {major}.{minor}), unless a compile command names another"))
}

/// Without a cache the command is slower, and no less right.
fn cache() -> String {
    let Some(directory) = Cache::location() else { return "off".to_owned() };
    match create_private_directory(&directory).map(|()| Cache::open()) {
        Ok(cache) => {
            format!(
                "{directory} ({})",
                indicatif::HumanBytes(cache.map_or(0, |cache| cache.size()))
            )
        }
        Err(why) => {
            format!(
                "{directory} is not used: {why}; set CUDAXFORM_CACHE to a directory of your own"
            )
        }
    }
}

fn parse() -> Result<String> {
    let _delay = cudaxform_driver::interrupt::delay();
    let scratch = tempfile::Builder::new().prefix("cudaxform").tempdir().into_diagnostic()?;
    let directory = <&Utf8Path>::try_from(scratch.path()).into_diagnostic()?;
    let file = directory.join("probe.cu");
    std::fs::write(&file, SAMPLE).into_diagnostic()?;
    let workers = create_workers(None, 60)?;
    // A cached answer would prove nothing.
    let mut session = Session::new(&*workers, None);
    let read = session
        .read(vec![from_flags(directory, &file, &[""; 0])?], cudaxform_engine::ParseDepth::Device);
    workers.finish_batch()?;
    read?;
    let help = "check that g++ and its C++ headers are installed, and that the toolkit is whole";
    if let Some((_, message)) = session.errors().into_values().next() {
        bail!(help = help, "a small CUDA file does not parse: {message}");
    }
    if session.program.nodes_of(cudaxform_facts::Kind::Launch).next().is_none() {
        bail!(help = help, "the launch in a small CUDA file was not found");
    }
    Ok("read a kernel and its launch".to_owned())
}
