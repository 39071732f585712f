//! Parses files in clang processes, so that a crash or a hang costs only the file in hand.

use super::process::{Clang, WorkerFailure};
use crate::wire::{ParseRequest, SERVE};
use crate::{Input, Parsed, Parser, Request, State};
use camino::Utf8PathBuf;
use cudaxform_commands::{Compilation, Dialect};
use miette::{Result, miette};
use std::fs::File;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// The variables that add directories of headers which no command names.
pub const HEADER_PATHS: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];
/// The others that change what clang's driver does.
const DRIVER_SETTINGS: [&str; 2] = ["CCC_OVERRIDE_OPTIONS", "COMPILER_PATH"];

/// The clang that parses, and the plugin that it loads.
#[derive(Clone)]
pub struct Toolchain {
    pub clang: Utf8PathBuf,
    pub plugin: Utf8PathBuf,
    /// The major version of clang that the plugin was built for.
    pub clang_version: &'static str,
}

/// How a front end observes the progress of parses, and cancels them.
pub trait Progress: Send + Sync {
    fn add_jobs(&self, _job_count: usize) {}
    fn finish_job(&self) {}
    /// Called before the front end prints other text.
    fn clear(&self) {}
    fn is_cancelled(&self) -> bool {
        false
    }
}

pub struct Workers {
    toolchain: Toolchain,
    identity: String,
    threads: usize,
    timeout: Duration,
    idle: Mutex<Vec<Clang>>,
    progress: Box<dyn Progress>,
    /// Why the plugin does not load, which is no fault of any one file.
    mismatch: OnceLock<String>,
}

impl Workers {
    pub fn new(
        toolchain: Toolchain,
        threads: Option<NonZeroUsize>,
        timeout: u64,
        progress: Box<dyn Progress>,
    ) -> Workers {
        // A new GCC changes which C++ library clang picks, and its directory's listing with that.
        let compilers =
            std::fs::read_dir(format!("/usr/lib/gcc/{}-linux-gnu", std::env::consts::ARCH))
                .into_iter()
                .flatten()
                .flatten();
        let mut compilers: Vec<_> = compilers.map(|entry| entry.file_name()).collect();
        compilers.sort();
        let stamps = [&toolchain.clang, &toolchain.plugin].map(|path| State::of(path.as_str()));
        let variables: Vec<_> =
            HEADER_PATHS.iter().chain(&DRIVER_SETTINGS).map(std::env::var_os).collect();
        let identity = format!("{stamps:?} {compilers:?} {variables:?}");
        let threads = threads
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get);
        Workers {
            toolchain,
            identity,
            threads,
            timeout: Duration::from_secs(timeout),
            idle: Mutex::default(),
            progress,
            mismatch: OnceLock::new(),
        }
    }

    /// Clears the progress display, and fails if no parse could have worked.
    pub fn finish_batch(&self) -> Result<()> {
        self.progress.clear();
        let help = format!(
            "it was built for clang {}; point CUDAXFORM_CLANG at that one, or run `cudaxform doctor`",
            self.toolchain.clang_version
        );
        self.mismatch.get().map_or(Ok(()), |why| {
            Err(miette!(help = help, "{} cannot load the plugin: {why}", self.toolchain.clang))
        })
    }

    /// Ends the idle processes, each of which assumes that no system header has changed.
    pub fn stop_idle_processes(&self) {
        self.idle().clear();
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Clang>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn arguments(&self, compilation: &Compilation) -> Vec<String> {
        let language: &[&str] = match compilation.dialect {
            Dialect::C => &["-xc"],
            Dialect::Cxx | Dialect::NvccCuda => &["-xc++"],
            Dialect::ClangCuda => &["-xcuda", "--cuda-host-only", "-nocudalib"],
        };
        let fixed = ["--driver-mode=gcc", "-fsyntax-only", "-w", "-fno-crash-diagnostics"];
        let last = [
            format!("-fplugin={}", self.toolchain.plugin),
            format!("-fplugin-arg-cudaxform-{SERVE}"),
            compilation.file.to_string(),
        ];
        let first = fixed.iter().chain(language).map(|word| word.to_string());
        first.chain(compilation.flags.iter().cloned()).chain(last).collect()
    }

    fn exchange(&self, order: &ParseRequest) -> io::Result<Result<Parsed, String>> {
        let _delay = crate::interrupt::delay();
        let mut used = self.idle().pop();
        loop {
            crate::interrupt::fail_if_signalled()?;
            let is_fresh = used.is_none();
            let start = || Clang::start(&self.toolchain.clang, &order.arguments);
            let mut clang = used.take().map_or_else(start, Ok)?;
            return Ok(match clang.ask(order, self.timeout)? {
                Ok(Ok(parsed)) => {
                    let reusable = Some(clang).filter(|clang| clang.is(&self.toolchain.clang));
                    self.idle().extend(reusable);
                    Ok(parsed)
                }
                Err(WorkerFailure::TimedOut) => Err(format!(
                    "clang did not finish in {} s (see --timeout)",
                    self.timeout.as_secs()
                )),
                // What an earlier file did to the process is no fault of this one.
                _ if !is_fresh => continue,
                Ok(Err(why)) => Err(why),
                Err(WorkerFailure::Ended(status, said)) => Err(self.cause(status, &said)),
            });
        }
    }

    fn cause(&self, status: ExitStatus, said: &str) -> String {
        let error = said.lines().find_map(|line| Some(line.split_once("error: ")?.1));
        if let Some(why) = error.filter(|error| {
            error.starts_with("unable to load plugin")
                || error.starts_with("cudaxform: the command is")
        }) {
            let _ = self.mismatch.set(why.to_owned());
        }
        let crashed = || {
            format!(
                "clang {} ({status})",
                if status.success() { "gave no facts" } else { "crashed" }
            )
        };
        error.map_or_else(crashed, str::to_owned)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.idle().iter_mut().for_each(Clang::request_shutdown);
    }
}

/// Clang skips such a file or misreads it, and its errors do not say why.
fn reject_utf16(parsed: Parsed) -> Result<Parsed, String> {
    let is_utf16 = |input: &&Input| {
        let mut head = [0; 4];
        matches!(input.state, State::Stamp(_) | State::Content(..))
            && File::open(&input.path).and_then(|mut file| file.read_exact(&mut head)).is_ok()
            && matches!(head, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [_, 0, _, 0] | [0, _, 0, _])
    };
    let suspects = if parsed.unit.errors.is_empty() { &[] } else { &parsed.inputs[..] };
    match suspects.iter().find(is_utf16) {
        Some(file) => Err(format!("{} is UTF-16; save it as UTF-8", file.path)),
        None => Ok(parsed),
    }
}

impl Parser for Workers {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn parse(&self, compilation: &Compilation, request: &Request) -> Result<Parsed, String> {
        if let Some(why) = self.mismatch.get() {
            return Err(why.clone());
        }
        let order = ParseRequest {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            arguments: self.arguments(compilation),
            request: request.clone(),
        };
        self.exchange(&order)
            .map_err(|error| format!("cannot run {}: {error}", self.toolchain.clang))?
            .and_then(reject_utf16)
    }

    fn threads(&self) -> usize {
        self.threads
    }

    fn is_cancelled(&self) -> bool {
        self.progress.is_cancelled()
    }

    fn add_jobs(&self, job_count: usize) {
        self.progress.add_jobs(job_count);
    }

    fn finish_job(&self) {
        self.progress.finish_job();
    }
}
